//! NetCDF's atomic types, their default fill values, and attributes in those types.

use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::arrow::buffer::Buffer;
use tabgrid_core::arrow::datatypes::DataType;
use tabgrid_core::values::{cast_exact, type_name};
use tabgrid_core::{Attribute, ByteOrder, Error, Kind, Result, StoredType, Variable, text_to_bytes};

use crate::kind::FileKind;

pub(crate) const FILL_VALUE: &str = "_FillValue";
pub(crate) const CHAR: u32 = 2;

/// Each type's code, its Arrow type, and its default fill value in big-endian bytes.
const ATOMIC: [(u32, DataType, &[u8]); 11] = [
    (1, DataType::Int8, &(-127i8).to_be_bytes()),
    (CHAR, DataType::Utf8, &[0]),
    (3, DataType::Int16, &(-32767i16).to_be_bytes()),
    (4, DataType::Int32, &(-2_147_483_647i32).to_be_bytes()),
    (5, DataType::Float32, &[0x7c, 0xf0, 0, 0]),
    (6, DataType::Float64, &[0x47, 0x9e, 0, 0, 0, 0, 0, 0]),
    (7, DataType::UInt8, &[0xff]),
    (8, DataType::UInt16, &[0xff; 2]),
    (9, DataType::UInt32, &[0xff; 4]),
    (10, DataType::Int64, &(i64::MIN + 2).to_be_bytes()),
    (11, DataType::UInt64, &(u64::MAX - 1).to_be_bytes()),
];

/// A type of fixed width that needs no definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Atomic(pub u32);

impl Atomic {
    pub fn with_code(code: u32) -> Option<Self> {
        (1..=ATOMIC.len() as u32).contains(&code).then_some(Self(code))
    }

    /// The type for numbers of this Arrow type; for text, char.
    pub fn of(data_type: &DataType) -> Option<Self> {
        ATOMIC.iter().find(|(_, known, _)| known == data_type).map(|(code, ..)| Self(*code))
    }

    pub fn data_type(self) -> DataType {
        ATOMIC[self.0 as usize - 1].1.clone()
    }

    pub fn default_fill(self) -> &'static [u8] {
        ATOMIC[self.0 as usize - 1].2
    }

    pub fn width(self) -> usize {
        self.default_fill().len()
    }

    pub fn stored(self, order: ByteOrder) -> StoredType {
        let (bytes, data_type) = (self.width(), self.data_type());
        let order = if bytes == 1 { ByteOrder::Little } else { order };
        match data_type {
            DataType::Utf8 => StoredType::Char,
            DataType::Float32 | DataType::Float64 => StoredType::Float { bytes, order },
            _ => StoredType::Int { bytes, signed: data_type.is_signed_integer(), order },
        }
    }
}

/// Sets a variable's fill value. Without a `_FillValue`, its type's default means "missing", bytes aside.
pub(crate) fn settle_fill(variable: &mut Variable) -> Result<()> {
    let atomic = Atomic::of(&variable.data_type).filter(|atomic| atomic.0 != CHAR);
    match (variable.attributes.get(FILL_VALUE), atomic) {
        (Some(declared), _) => {
            let values = declared.values().filter(|values| values.len() == 1);
            let fill = values.and_then(|values| cast_exact(values, &variable.data_type).ok());
            variable.layout.fill = fill.or(variable.layout.fill.take());
        }
        (None, Some(atomic)) if !matches!(variable.stored, Some(StoredType::Enum { .. })) => {
            variable.layout.fill = Some(atomic.stored(ByteOrder::Big).decode(Buffer::from(atomic.default_fill()), 1)?);
            if atomic.width() > 1 {
                variable.layout.details.set(tabgrid_core::DEFAULT_FILL, true);
            }
        }
        _ => {}
    }
    Ok(())
}

/// An attribute as NetCDF holds it.
#[derive(Clone)]
pub(crate) enum Held {
    Chars(Vec<u8>),
    Numbers(Atomic, ArrayRef),
    /// Strings, or a type that must be defined first. Only the enhanced model has these.
    Other(StoredType, ArrayRef),
}

impl Held {
    /// Numbers of a type that the kind lacks take the first of its types that holds them all.
    pub fn of(attribute: &Attribute, kind: FileKind) -> Result<Self> {
        let chars = || Ok(Self::Chars(text_to_bytes(&attribute.to_text()).into()));
        let Attribute::Array { values, stored, shape } = attribute else { return chars() };
        let stored = stored.clone().filter(|stored| stored.data_type() == *values.data_type());
        let (data_type, enhanced) = (values.data_type(), kind == FileKind::Enhanced);
        if let Some(text) = attribute.as_text() {
            let is_string = matches!(stored, Some(StoredType::Text { utf8: true })) || shape == &[1];
            if !(enhanced && is_string) || text.contains('\0') {
                return chars();
            }
        }
        if enhanced && matches!(stored, Some(StoredType::Enum { .. }))
            || !(data_type.is_numeric() || *data_type == DataType::Boolean)
        {
            return match stored.map_or_else(|| StoredType::of(data_type), Ok) {
                Ok(stored) if enhanced => Ok(Self::Other(stored, values.clone())),
                _ if values.is_empty() => Ok(Self::Chars(Vec::new())),
                _ => chars(),
            };
        }
        let wider = match data_type {
            DataType::Boolean => [DataType::Int8, DataType::Int8],
            DataType::Float16 => [DataType::Float32, DataType::Float32],
            _ => [DataType::Int32, DataType::Float64],
        };
        let held = [data_type.clone()].into_iter().chain(wider).filter(|it| kind.types().has(Kind::of(it, None)));
        let mut casts = held.filter_map(|it| Some(Self::Numbers(Atomic::of(&it)?, cast_exact(values, &it).ok()?)));
        casts.next().ok_or_else(|| {
            Error::refused(format!(
                "this kind of NetCDF has no type for the {} {}",
                type_name(data_type),
                attribute.to_json()
            ))
            .help("pass `--out-opt kind=netcdf4`")
        })
    }
}

/// An attribute that was read: NetCDF has only lists, and a list of one is taken for its item.
pub(crate) fn attribute(values: ArrayRef, stored: Option<StoredType>) -> Attribute {
    let shape = if values.len() == 1 { Vec::new() } else { vec![values.len() as u64] };
    Attribute::Array { values, shape, stored }
}
