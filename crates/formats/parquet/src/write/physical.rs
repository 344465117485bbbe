//! Turns Arrow values into the physical type that a column chunk has in the file's own schema.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, FixedSizeBinaryArray};
use arrow::datatypes::{DECIMAL256_MAX_PRECISION, DataType, Decimal256Type, Int64Type, TimeUnit, i256};
use parquet::basic::Type;
use parquet::schema::types::ColumnDescriptor;
use tabgrid_core::values::{cast_exact, plain_type, reinterpret, ticks_of};
use tabgrid_core::{Error, Result};

use crate::read::library::{DAY_NANOSECONDS, EPOCH_DAY, nanoseconds_in};

pub const INT96_BYTES: i32 = 12;

/// The bytes of one plain number; `None` for text.
pub fn width(column: &ColumnDescriptor) -> Option<usize> {
    match column.physical_type() {
        Type::INT32 | Type::FLOAT => Some(4),
        Type::INT64 | Type::DOUBLE => Some(8),
        _ => None,
    }
}

/// `values` as `column` stores them, given that it decodes to `decoded`.
pub fn lower(values: &ArrayRef, decoded: &DataType, column: &ColumnDescriptor) -> Result<ArrayRef> {
    use DataType as T;
    let values = cast_exact(values, decoded)?;
    let scale = match plain_type(decoded) {
        T::Decimal32(_, scale) | T::Decimal64(_, scale) | T::Decimal128(_, scale) | T::Decimal256(_, scale) => {
            Some(*scale)
        }
        _ => None,
    };
    let through = |between: DataType, bits: DataType| reinterpret(&cast_exact(&values, &between)?, &bits);
    match (column.physical_type(), decoded, scale) {
        (_, T::Null, _) => Ok(values),
        (Type::INT32, _, Some(scale)) => through(T::Decimal32(9, scale), T::Int32),
        (Type::INT64, _, Some(scale)) => through(T::Decimal64(18, scale), T::Int64),
        (_, _, Some(scale)) => {
            decimal_bytes(&cast_exact(&values, &T::Decimal256(DECIMAL256_MAX_PRECISION, scale))?, column)
        }
        (Type::INT32, T::Date64, _) => through(T::Date32, T::Int32),
        (Type::INT32, T::Int8 | T::Int16 | T::UInt8 | T::UInt16, _) => Ok(arrow::compute::cast(&values, &T::Int32)?),
        (Type::INT32, ..) => reinterpret(&values, &T::Int32),
        (Type::INT64, ..) => reinterpret(&values, &T::Int64),
        (Type::INT96, T::Timestamp(unit, _), _) => int96(&values, *unit),
        _ => Ok(values),
    }
}

/// Big-endian, in the column's width or else the fewest bytes.
fn decimal_bytes(values: &ArrayRef, column: &ColumnDescriptor) -> Result<ArrayRef> {
    let fixed = (column.physical_type() == Type::FIXED_LEN_BYTE_ARRAY).then(|| column.type_length());
    let encode = |value: i256| {
        let sign = if value.is_negative() { 0xFF } else { 0 };
        let bytes = value.to_be_bytes();
        let spare = bytes.windows(2).take_while(|pair| pair[0] == sign && pair[1] & 0x80 == sign & 0x80).count();
        let padding = fixed.map_or(Some(0), |width| (width as usize).checked_sub(bytes.len() - spare));
        let padding = padding.ok_or_else(|| Error::refused("a decimal has more digits than the column holds"))?;
        Ok([&vec![sign; padding], &bytes[spare..]].concat())
    };
    let encoded = values.as_primitive::<Decimal256Type>().iter().map(|value| value.map(encode).transpose());
    let encoded = encoded.collect::<Result<Vec<_>>>()?.into_iter();
    Ok(match fixed {
        Some(width) => Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(encoded, width)?),
        None => Arc::new(encoded.collect::<BinaryArray>()),
    })
}

/// The nanosecond of the day, then the Julian day.
fn int96(values: &ArrayRef, unit: TimeUnit) -> Result<ArrayRef> {
    let (tick, ticks) = (nanoseconds_in(unit), ticks_of(values)?);
    let encode = |ticks: i64| {
        let (day, time) = (ticks.div_euclid(DAY_NANOSECONDS / tick), ticks.rem_euclid(DAY_NANOSECONDS / tick) * tick);
        let day = i32::try_from(day + EPOCH_DAY).map_err(|_| Error::refused("a time is out of the range of INT96"))?;
        Ok([&time.to_le_bytes()[..], &day.to_le_bytes()].concat())
    };
    let encoded = ticks.as_primitive::<Int64Type>().iter().map(|ticks| ticks.map(encode).transpose());
    let encoded = encoded.collect::<Result<Vec<_>>>()?.into_iter();
    Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(encoded, INT96_BYTES)?))
}
