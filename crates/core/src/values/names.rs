//! The names of types, as `info` prints them and `--types` takes them.

use std::str::FromStr;

use arrow::datatypes::{DataType, TimeUnit};

use crate::{Error, Result};

const UNITS: [(&str, TimeUnit); 4] = [
    ("s", TimeUnit::Second),
    ("ms", TimeUnit::Millisecond),
    ("us", TimeUnit::Microsecond),
    ("ns", TimeUnit::Nanosecond),
];

/// The first name of a type is the one printed.
const NAMES: [(&str, DataType); 24] = [
    ("null", DataType::Null),
    ("bool", DataType::Boolean),
    ("int8", DataType::Int8),
    ("int16", DataType::Int16),
    ("int32", DataType::Int32),
    ("int64", DataType::Int64),
    ("uint8", DataType::UInt8),
    ("uint16", DataType::UInt16),
    ("uint32", DataType::UInt32),
    ("uint64", DataType::UInt64),
    ("float16", DataType::Float16),
    ("float32", DataType::Float32),
    ("float64", DataType::Float64),
    ("string", DataType::Utf8),
    ("binary", DataType::Binary),
    ("date", DataType::Date32),
    ("boolean", DataType::Boolean),
    ("int", DataType::Int64),
    ("float", DataType::Float64),
    ("double", DataType::Float64),
    ("str", DataType::Utf8),
    ("text", DataType::Utf8),
    ("timestamp", DataType::Timestamp(TimeUnit::Microsecond, None)),
    ("time", DataType::Time64(TimeUnit::Microsecond)),
];

pub fn unit_name(unit: TimeUnit) -> &'static str {
    UNITS.iter().find(|(_, other)| *other == unit).map_or("", |(name, _)| name)
}

/// The integer type of 1, 2, 4 or 8 bytes.
pub fn integer_type(bytes: usize, signed: bool) -> DataType {
    match (bytes, signed) {
        (1, true) => DataType::Int8,
        (2, true) => DataType::Int16,
        (4, true) => DataType::Int32,
        (_, true) => DataType::Int64,
        (1, false) => DataType::UInt8,
        (2, false) => DataType::UInt16,
        (4, false) => DataType::UInt32,
        (_, false) => DataType::UInt64,
    }
}

/// A type's name for people. Types that differ only in how Arrow holds them share one.
pub fn type_name(data_type: &DataType) -> String {
    use DataType as T;
    match data_type {
        T::LargeUtf8 | T::Utf8View => "string".into(),
        T::LargeBinary | T::BinaryView => "binary".into(),
        T::FixedSizeBinary(bytes) => format!("binary[{bytes}]"),
        T::Date64 => "date".into(),
        T::Timestamp(unit, None) => format!("timestamp[{}]", unit_name(*unit)),
        T::Timestamp(unit, Some(zone)) => format!("timestamp[{}, {zone}]", unit_name(*unit)),
        T::Time32(unit) | T::Time64(unit) => format!("time[{}]", unit_name(*unit)),
        T::Duration(unit) => format!("duration[{}]", unit_name(*unit)),
        T::Interval(_) => "interval".into(),
        T::Decimal32(digits, scale)
        | T::Decimal64(digits, scale)
        | T::Decimal128(digits, scale)
        | T::Decimal256(digits, scale) => {
            format!("decimal({digits}, {scale})")
        }
        T::Dictionary(_, values) if values.is_string() => "category".into(),
        T::Dictionary(_, values) => format!("category<{}>", type_name(values)),
        T::RunEndEncoded(_, values) => type_name(values.data_type()),
        T::List(item) | T::LargeList(item) | T::ListView(item) | T::LargeListView(item) => {
            format!("list<{}>", type_name(item.data_type()))
        }
        T::FixedSizeList(item, size) => format!("list<{}, {size}>", type_name(item.data_type())),
        T::Struct(fields) => {
            let members: Vec<_> =
                fields.iter().map(|it| format!("{}: {}", it.name(), type_name(it.data_type()))).collect();
            format!("struct<{}>", members.join(", "))
        }
        T::Map(entries, _) => type_name(entries.data_type()).replacen("struct", "map", 1),
        T::Union(..) => "union".into(),
        _ => NAMES
            .iter()
            .find(|(_, other)| other == data_type)
            .map_or_else(|| data_type.to_string(), |(name, _)| (*name).into()),
    }
}

/// Reads a name that [`type_name`] gives to a type that is not nested, a NumPy type such as `f4`,
/// or Arrow's own spelling of any type.
pub fn parse_type(text: &str) -> Result<DataType> {
    let text = text.trim();
    let lower = text.to_lowercase();
    let (name, rest) = text.split_once(['[', '(']).unwrap_or((text, ""));
    let arguments: Vec<&str> = rest.trim_end_matches([']', ')']).split(',').map(str::trim).collect();
    let unit = UNITS.iter().find(|(name, _)| *name == arguments[0]).map(|(_, unit)| *unit);
    let with_arguments = || match (name.to_lowercase().as_str(), unit, &arguments[1..]) {
        ("category", ..) => Some(DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8))),
        ("timestamp" | "datetime64", Some(unit), zone) => {
            Some(DataType::Timestamp(unit, zone.first().map(|&zone| zone.into())))
        }
        ("duration" | "timedelta64", Some(unit), []) => Some(DataType::Duration(unit)),
        ("time", Some(unit @ (TimeUnit::Second | TimeUnit::Millisecond)), []) => Some(DataType::Time32(unit)),
        ("time", Some(unit), []) => Some(DataType::Time64(unit)),
        ("decimal", _, [scale]) => {
            let (digits, scale) =
                (arguments[0].parse().ok().filter(|digits| (1..=76).contains(digits))?, scale.parse().ok()?);
            Some(if digits <= 38 { DataType::Decimal128(digits, scale) } else { DataType::Decimal256(digits, scale) })
        }
        _ => None,
    };
    let named = NAMES.iter().find(|(name, _)| *name == lower).map(|(_, data_type)| data_type.clone());
    named
        .or_else(with_arguments)
        .or_else(|| crate::StoredType::from_numpy(text).ok().map(|stored| stored.data_type()))
        .or_else(|| DataType::from_str(text).ok())
        .ok_or_else(|| Error::unknown("type", text, NAMES.iter().map(|(name, _)| *name).chain(["category"])))
}

#[cfg(test)]
mod tests {
    #[test]
    fn printed_names_are_read_back() {
        for name in ["float16", "category", "timestamp[ns, Europe/Paris]", "time[s]", "decimal(40, 2)", "duration[ms]"]
        {
            assert_eq!(super::type_name(&super::parse_type(name).unwrap()), name);
        }
    }
}
