//! How one value is laid out in a file, where Arrow cannot say it, and the conversion to Arrow and back.

mod decode;
mod encode;
mod numpy;
mod text;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
pub use text::{bytes_to_text, text_to_bytes};

use crate::values::type_name;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    pub const NATIVE: Self = if cfg!(target_endian = "little") { Self::Little } else { Self::Big };

    pub fn is_native(self) -> bool {
        self == Self::NATIVE
    }
}

/// What follows text that is shorter than its field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding {
    /// Zeros, all of which are dropped.
    Zeros,
    /// The text ends at the first zero.
    Terminated,
    Spaces,
}

/// A field of a [`StoredType::Compound`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    pub offset: usize,
    pub stored: StoredType,
}

/// The layout of one stored value. Types of one byte are always `Little`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoredType {
    /// One byte, zero for false.
    Bool,
    /// Of 1, 2, 4 or 8 bytes.
    Int {
        bytes: usize,
        signed: bool,
        order: ByteOrder,
    },
    /// IEEE 754, of 2, 4 or 8 bytes.
    Float {
        bytes: usize,
        order: ByteOrder,
    },
    /// Two floats, `bytes` together. In Arrow, a struct of `real` and `imag`.
    Complex {
        bytes: usize,
        order: ByteOrder,
    },
    /// NumPy's `datetime64`, or `timedelta64` when `span`: 64-bit counts of a `unit` such as `ns`, `D` or `10s`,
    /// with the lowest for null.
    Time {
        unit: String,
        span: bool,
        order: ByteOrder,
    },
    /// One byte of text; a zero is the empty text.
    Char,
    /// Text of `bytes` bytes, which the file marks as UTF-8 or not.
    FixedText {
        bytes: usize,
        padding: Padding,
        utf8: bool,
    },
    Utf32 {
        chars: usize,
        order: ByteOrder,
    },
    Opaque {
        bytes: usize,
        tag: String,
    },
    /// In Arrow, its integers. `name` is the type's own name, or empty.
    Enum {
        name: String,
        base: Box<StoredType>,
        members: Vec<(String, i128)>,
    },
    Compound {
        name: String,
        size: usize,
        members: Vec<Member>,
    },
    /// In Arrow, fixed-size lists inside each other.
    Array {
        shape: Vec<u64>,
        element: Box<StoredType>,
    },
    /// Text of any length. This type and those below have no fixed layout: their format decodes them.
    Text {
        utf8: bool,
    },
    /// Bytes of any length.
    Binary,
    List {
        name: String,
        element: Box<StoredType>,
    },
    /// A pointer to an object in the same file. In Arrow, that object's absolute path, or empty.
    Reference,
}

impl StoredType {
    /// The plainest little-endian layout of an Arrow type.
    pub fn of(data_type: &DataType) -> Result<Self> {
        let order = ByteOrder::Little;
        let bytes = data_type.primitive_width().unwrap_or(0);
        let time = |unit: &str, span| Self::Time { unit: unit.into(), span, order };
        Ok(match data_type {
            DataType::Boolean => Self::Bool,
            _ if data_type.is_integer() => Self::Int { bytes, signed: data_type.is_signed_integer(), order },
            _ if data_type.is_floating() => Self::Float { bytes, order },
            DataType::Timestamp(unit, _) => time(crate::values::unit_name(*unit), false),
            DataType::Duration(unit) => time(crate::values::unit_name(*unit), true),
            DataType::Date32 => time("D", false),
            DataType::Date64 => time("ms", false),
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Self::Text { utf8: true },
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Self::Binary,
            DataType::FixedSizeBinary(bytes) => Self::Opaque { bytes: *bytes as usize, tag: String::new() },
            DataType::List(item) | DataType::LargeList(item) => {
                Self::List { name: String::new(), element: Box::new(Self::of(item.data_type())?) }
            }
            DataType::FixedSizeList(item, size) => match Self::of(item.data_type())? {
                Self::Array { shape, element } => Self::Array { shape: [vec![*size as u64], shape].concat(), element },
                element => Self::Array { shape: vec![*size as u64], element: Box::new(element) },
            },
            DataType::Struct(fields) => {
                let members = fields.iter().map(|field| Ok((field.name().clone(), Self::of(field.data_type())?)));
                Self::packed(members.collect::<Result<Vec<_>>>()?)
            }
            _ => return Err(Error::refused(format!("{} cannot be stored in an array", type_name(data_type)))),
        })
    }

    /// A compound of these members with no gaps. A member of no fixed size takes 16 bytes.
    pub fn packed(members: impl IntoIterator<Item = (String, Self)>) -> Self {
        let mut size = 0;
        let place = |(name, stored): (String, Self)| {
            let offset = size;
            size += stored.size().unwrap_or(16);
            Member { name, offset, stored }
        };
        let members = members.into_iter().map(place).collect();
        Self::Compound { name: String::new(), size, members }
    }

    /// The bytes of one value; `None` if it, or anything inside it, has no fixed layout.
    pub fn size(&self) -> Option<usize> {
        match self {
            Self::Bool | Self::Char => Some(1),
            Self::Int { bytes, .. }
            | Self::Float { bytes, .. }
            | Self::Complex { bytes, .. }
            | Self::FixedText { bytes, .. }
            | Self::Opaque { bytes, .. } => Some(*bytes),
            Self::Time { .. } => Some(8),
            Self::Utf32 { chars, .. } => chars.checked_mul(4),
            Self::Enum { base, .. } => base.size(),
            Self::Compound { size, members, .. } => {
                members.iter().all(|it| it.stored.size().is_some()).then_some(*size)
            }
            Self::Array { shape, element } => {
                shape.iter().try_fold(element.size()?, |all, &n| all.checked_mul(n as usize))
            }
            Self::Text { .. } | Self::Binary | Self::List { .. } | Self::Reference => None,
        }
    }

    /// Whether the type has a null of its own.
    pub fn is_nullable(&self) -> bool {
        matches!(self, Self::Time { .. })
    }

    /// The Arrow type of its decoded values.
    pub fn data_type(&self) -> DataType {
        let item = |data_type| Arc::new(Field::new_list_field(data_type, true));
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int { bytes, signed, .. } => crate::values::integer_type(*bytes, *signed),
            Self::Float { bytes: 2, .. } => DataType::Float16,
            Self::Float { bytes: 4, .. } => DataType::Float32,
            Self::Float { .. } => DataType::Float64,
            Self::Complex { bytes, order } => Self::complex_parts(*bytes, *order).data_type(),
            Self::Time { unit, span, .. } => time_scale(unit, *span).0,
            Self::Char | Self::FixedText { .. } | Self::Utf32 { .. } | Self::Text { .. } | Self::Reference => {
                DataType::Utf8
            }
            Self::Opaque { bytes, .. } => DataType::FixedSizeBinary(*bytes as i32),
            Self::Binary => DataType::Binary,
            Self::Enum { base, .. } => base.data_type(),
            Self::Compound { members, .. } => DataType::Struct(fields_of(members)),
            Self::Array { shape, element } => shape
                .iter()
                .rev()
                .fold(element.data_type(), |inner, &size| DataType::FixedSizeList(item(inner), size as i32)),
            Self::List { element, .. } => DataType::List(item(element.data_type())),
        }
    }

    fn complex_parts(bytes: usize, order: ByteOrder) -> Self {
        Self::packed(["real", "imag"].map(|name| (name.to_owned(), Self::Float { bytes: bytes / 2, order })))
    }

    fn fixed_size(&self) -> Result<usize> {
        self.size().ok_or_else(|| Error::refused(format!("{} has no fixed size", type_name(&self.data_type()))))
    }
}

fn fields_of(members: &[Member]) -> Fields {
    members.iter().map(|member| Field::new(&member.name, member.stored.data_type(), true)).collect()
}

/// The Arrow type for a NumPy time unit, and how many of that type's ticks make one unit.
/// Dates in months or years have no fixed number, and give 0. Spans in them, and units below a nanosecond, stay counts.
fn time_scale(unit: &str, span: bool) -> (DataType, i64) {
    let name = unit.trim_start_matches(|c: char| c.is_ascii_digit());
    let multiple: i64 = unit[..unit.len() - name.len()].parse().unwrap_or(1).max(1);
    let (tick, ticks): (_, i64) = match name {
        "D" if !span => return (DataType::Date32, multiple),
        "W" if !span => return (DataType::Date32, multiple.saturating_mul(7)),
        "W" => (TimeUnit::Second, 7 * 86_400),
        "D" => (TimeUnit::Second, 86_400),
        "h" => (TimeUnit::Second, 3600),
        "m" => (TimeUnit::Second, 60),
        "s" => (TimeUnit::Second, 1),
        "ms" => (TimeUnit::Millisecond, 1),
        "us" => (TimeUnit::Microsecond, 1),
        "ns" => (TimeUnit::Nanosecond, 1),
        "M" | "Y" if !span => return (DataType::Date32, 0),
        _ => return (DataType::Int64, 1),
    };
    (if span { DataType::Duration(tick) } else { DataType::Timestamp(tick, None) }, ticks.saturating_mul(multiple))
}

/// The months in one `unit` of a `datetime64` that counts months or years.
fn months_in(unit: &str) -> i64 {
    let multiple: i64 = unit.trim_end_matches(['M', 'Y']).parse().unwrap_or(1).max(1);
    multiple.saturating_mul(if unit.ends_with('Y') { 12 } else { 1 })
}

/// Reverses the bytes of each value of `width` bytes, if `order` is not the machine's.
fn to_native(bytes: &mut [u8], width: usize, order: ByteOrder) {
    fn reverse<const N: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|value| value.reverse());
    }
    match width {
        _ if order.is_native() => {}
        2 => reverse::<2>(bytes),
        4 => reverse::<4>(bytes),
        8 => reverse::<8>(bytes),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use arrow::buffer::Buffer;
    use serde_json::{Value, json};

    use super::*;
    use crate::values::to_json;

    /// The values in `bytes`, once they are seen to encode back to the same bytes.
    fn read(stored: &StoredType, bytes: &[u8]) -> Value {
        let values = stored.decode(Buffer::from(bytes), bytes.len() / stored.size().unwrap()).unwrap();
        assert_eq!(stored.encode(&values).unwrap().as_slice(), bytes);
        (0..values.len()).map(|row| to_json(&values, row)).collect()
    }

    fn numpy(descr: &str) -> StoredType {
        let stored = StoredType::from_numpy(descr).unwrap();
        assert_eq!(stored.to_numpy().unwrap(), descr);
        stored
    }

    #[test]
    fn numbers_and_text_decode_and_encode_back() {
        assert_eq!(read(&numpy(">i2"), &[1, 0, 255, 254]), json!([256, -2]));
        assert_eq!(read(&numpy(">c8"), &[63, 128, 0, 0, 64, 0, 0, 0]), json!([{"real": 1.0, "imag": 2.0}]));
        assert_eq!(read(&numpy("|S3"), b"a\0bc\0\0"), json!(["a\0b", "c"]));
        assert_eq!(read(&numpy(">U2"), &[0, 0, 0, 0xe9, 0, 0, 0, 0]), json!(["é"]));
    }

    #[test]
    fn bytes_that_are_not_utf8_come_back_unchanged() {
        assert_eq!(read(&numpy("|S2"), b"\xe9a"), json!(["\u{10ffe9}a"]));
        read(&numpy("|S4"), "\u{10ffe9}".as_bytes());
    }

    #[test]
    fn times_keep_their_unit_and_their_null() {
        let ticks = |ticks: &[i64]| ticks.iter().flat_map(|tick| tick.to_le_bytes()).collect::<Vec<_>>();
        assert_eq!(read(&numpy("<M8[h]"), &ticks(&[25, i64::MIN])), json!(["1970-01-02T01:00:00", null]));
        assert_eq!(read(&numpy("<M8[M]"), &ticks(&[-1, 14])), json!(["1969-12-01", "1971-03-01"]));
    }

    #[test]
    fn a_compound_has_its_members_at_their_offsets() {
        let pair = StoredType::Array { shape: vec![2], element: Box::new(numpy("|u1")) };
        let stored = StoredType::packed([("flag".into(), StoredType::Bool), ("pair".into(), pair)]);
        assert_eq!(
            read(&stored, &[1, 2, 3, 0, 5, 6]),
            json!([{"flag": true, "pair": [2, 3]}, {"flag": false, "pair": [5, 6]}])
        );
    }

    #[test]
    fn text_is_never_cut_to_fit() {
        let long: arrow::array::ArrayRef = Arc::new(arrow::array::StringArray::from(vec!["abcd"]));
        assert_eq!(numpy("|S3").encode(&long).unwrap_err().cause(), "`abcd` does not fit text of 3 bytes");
    }
}
