//! What R stores for a vector, what its class makes of that, and the Arrow type that goes with both.

use arrow::array::timezone::Tz;
use arrow::datatypes::{DataType, TimeUnit};
use tabgrid_core::values::{plain_type, type_name};
use tabgrid_core::{ByteOrder, Error, Kind, Result, StoredType, Types};

/// `NA` among integers, logicals and factor codes.
pub const NA_INTEGER: i32 = i32::MIN;
/// `NA` among doubles is a NaN with 1954 in its low word.
pub(crate) const NA_DOUBLE: u64 = 0x7ff0_0000_0000_07a2;

/// R has no time without a zone. It gets this rare name for UTC, so that it shows the same and is known again.
const NO_ZONE: &str = "Etc/Universal";

/// The kinds that [`VectorType::of`] takes.
pub const TYPES: Types = {
    use Kind::*;
    Types::of(&[Bool, Int32, Int64, Float64, Text, Date, Time, Timestamp, ZonedTimestamp, Duration, Dictionary])
};

pub(crate) fn is_na(value: f64) -> bool {
    value.is_nan() && value.to_bits() as u32 == NA_DOUBLE as u32
}

/// How the elements are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Logical,
    Integer,
    Double,
    /// The bit64 package's integers, whose lowest value is `NA`.
    Integer64,
    Complex,
    Raw,
    Text,
}

impl Storage {
    pub fn stored(self, order: ByteOrder) -> StoredType {
        match self {
            Self::Logical | Self::Integer => StoredType::Int { bytes: 4, signed: true, order },
            Self::Double => StoredType::Float { bytes: 8, order },
            Self::Integer64 => StoredType::Int { bytes: 8, signed: true, order },
            Self::Complex => StoredType::Complex { bytes: 16, order },
            Self::Raw => StoredType::Int { bytes: 1, signed: false, order: ByteOrder::Little },
            Self::Text => StoredType::Text { utf8: true },
        }
    }

    /// The bytes of one element; 0 for text.
    pub fn width(self) -> usize {
        self.stored(ByteOrder::Little).size().unwrap_or(0)
    }
}

/// What the elements mean.
#[derive(Clone, Debug, PartialEq)]
pub enum Class {
    Plain,
    Factor,
    /// Days since 1970.
    Date,
    /// `POSIXct`: seconds since 1970, and R's name for the zone to show them in.
    Instant(String),
    /// `difftime`, in units of this many seconds.
    Span(f64),
    /// The time since midnight, in units of this many seconds.
    TimeOfDay(f64),
    /// 64-bit counts since 1970.
    Ticks(TimeUnit),
}

#[derive(Clone, Debug, PartialEq)]
pub struct VectorType {
    pub storage: Storage,
    pub class: Class,
}

impl VectorType {
    /// The vector that holds values of an Arrow type.
    pub fn of(data_type: &DataType) -> Result<Self> {
        let (storage, class) = match data_type {
            DataType::Boolean => (Storage::Logical, Class::Plain),
            DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::UInt8 | DataType::UInt16 => {
                (Storage::Integer, Class::Plain)
            }
            _ if data_type.is_integer() => (Storage::Integer64, Class::Plain),
            _ if data_type.is_floating() => (Storage::Double, Class::Plain),
            _ if data_type.is_string() => (Storage::Text, Class::Plain),
            DataType::Date32 | DataType::Date64 => (Storage::Double, Class::Date),
            DataType::Timestamp(_, zone) => {
                (Storage::Double, Class::Instant(r_zone(zone.as_deref().unwrap_or(NO_ZONE))))
            }
            DataType::Duration(_) => (Storage::Double, Class::Span(1.0)),
            DataType::Time32(_) | DataType::Time64(_) => (Storage::Double, Class::TimeOfDay(1.0)),
            DataType::Dictionary(_, values) if values.is_string() => (Storage::Integer, Class::Factor),
            DataType::Dictionary(..) => return Self::of(plain_type(data_type)),
            _ => return Err(Error::refused(format!("R has no vector of {}", type_name(data_type)))),
        };
        Ok(Self { storage, class })
    }

    pub fn data_type(&self) -> DataType {
        match (&self.class, self.storage) {
            (Class::Plain, Storage::Logical) => DataType::Boolean,
            (Class::Plain, storage) => storage.stored(ByteOrder::Little).data_type(),
            (Class::Factor, _) => DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8)),
            (Class::Date, _) => DataType::Date32,
            (Class::Instant(zone), _) if zone == NO_ZONE => DataType::Timestamp(TimeUnit::Microsecond, None),
            (Class::Instant(zone), _) => DataType::Timestamp(TimeUnit::Microsecond, Some(arrow_zone(zone).into())),
            (Class::Span(_), _) => DataType::Duration(TimeUnit::Microsecond),
            (Class::TimeOfDay(_), _) => DataType::Time64(TimeUnit::Microsecond),
            (Class::Ticks(unit), _) => DataType::Timestamp(*unit, Some("UTC".into())),
        }
    }
}

/// R takes a fixed offset only as a POSIX rule, which counts westwards: `+05:30` is `<+0530>-05:30`.
fn r_zone(zone: &str) -> String {
    let Some((sign @ ("+" | "-"), offset)) = zone.split_at_checked(1) else { return zone.into() };
    let digits = format!("{:0<4}", offset.chars().filter(char::is_ascii_digit).collect::<String>());
    format!("<{sign}{digits}>{}{}:{}", if sign == "+" { '-' } else { '+' }, &digits[..2], &digits[2..])
}

/// A zone only says how an instant is shown, so one that is blank or unknown is UTC.
fn arrow_zone(zone: &str) -> String {
    let offset = zone.strip_prefix('<').and_then(|rule| rule.split_once('>')?.0.split_at_checked(3));
    let zone = offset.map_or_else(|| zone.into(), |(hours, minutes)| format!("{hours}:{minutes:0<2}"));
    if zone.parse::<Tz>().is_ok() { zone } else { "UTC".into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_with_no_zone_comes_back_with_none() {
        let naive = DataType::Timestamp(TimeUnit::Microsecond, None);
        assert_eq!(VectorType::of(&naive).unwrap().data_type(), naive);
    }

    #[test]
    fn zones_come_back() {
        assert_eq!(r_zone("+05:30"), "<+0530>-05:30");
        for zone in ["+05:30", "-08:00", "Europe/Oslo", "UTC"] {
            assert_eq!(arrow_zone(&r_zone(zone)), zone);
        }
        assert_eq!(arrow_zone(""), "UTC");
    }
}
