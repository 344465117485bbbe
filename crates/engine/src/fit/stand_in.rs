//! The nearest type among those that a format has.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use tabgrid_core::values::integer_type;
use tabgrid_core::{Kind, Types};

/// Whether `types` has text in any form.
pub(super) fn holds_text(types: Types) -> bool {
    [Kind::Text, Kind::FixedText, Kind::Char].into_iter().any(|kind| types.has(kind))
}

/// Whether a nested type that came with its own layout has only members of these kinds, text in any form.
pub(super) fn holds_stored(data_type: &DataType, types: Types) -> bool {
    match data_type {
        DataType::Struct(fields) => {
            (types.has(Kind::Struct) || types.has(Kind::Complex))
                && fields.iter().all(|it| holds_stored(it.data_type(), types))
        }
        DataType::FixedSizeList(item, _) | DataType::List(item) => {
            types.has(Kind::of(data_type, None)) && holds_stored(item.data_type(), types)
        }
        DataType::Utf8 => holds_text(types),
        other => types.has(Kind::of(other, None)),
    }
}

/// `data_type`, or the nearest type among `types` for the same values. Some values may still not fit it.
pub(super) fn stand_in(data_type: &DataType, types: Types, nested: Types) -> Option<DataType> {
    use DataType as T;
    let held = types.has(Kind::of(data_type, None));
    let inner = |field: &FieldRef| {
        let fitted = stand_in(field.data_type(), nested, nested)?;
        Some(Arc::new(Field::clone(field).with_data_type(fitted)))
    };
    let first = |candidates: &[DataType]| candidates.iter().find(|it| types.has(Kind::of(it, None))).cloned();
    match data_type {
        T::Struct(fields) if held => Some(T::Struct(fields.iter().map(inner).collect::<Option<_>>()?)),
        T::Map(entries, sorted) if held => {
            let T::Struct(pair) = entries.data_type() else { return None };
            let pair = T::Struct(pair.iter().map(inner).collect::<Option<_>>()?);
            Some(T::Map(Arc::new(Field::clone(entries).with_data_type(pair)), *sorted))
        }
        T::FixedSizeList(item, size) if held => Some(T::FixedSizeList(inner(item)?, *size)),
        T::LargeList(item) if held => Some(T::LargeList(inner(item)?)),
        T::ListView(_) | T::LargeListView(_) if types == Types::ALL => Some(data_type.clone()),
        T::List(item) | T::ListView(item) | T::LargeListView(item) | T::FixedSizeList(item, _) => {
            types.has(Kind::List).then_some(T::List(inner(item)?))
        }
        T::Dictionary(_, values) if held && stand_in(values, types, nested).as_ref() == Some(values) => {
            Some(data_type.clone())
        }
        T::Dictionary(_, values) => stand_in(values, types, nested),
        _ if held => Some(data_type.clone()),
        T::RunEndEncoded(_, values) => stand_in(values.data_type(), types, nested),
        T::Null => first(&[T::Int8, T::Int32, T::Int64, T::Float64, T::Utf8]),
        T::Boolean => first(&[T::Int8, T::UInt8, T::Int16, T::Int32, T::Int64, T::Float64, T::Utf8]),
        _ if data_type.is_integer() => {
            let width = data_type.primitive_width()?;
            let mut candidates: Vec<_> =
                [2, 4, 8].into_iter().filter(|bytes| *bytes > width).map(|bytes| integer_type(bytes, true)).collect();
            candidates.extend(if width < 8 {
                [T::Float64, T::Int32, T::Utf8]
            } else {
                [T::Int64, T::Int32, T::Float64]
            });
            // With nothing but doubles beside 32-bit integers, as in a spreadsheet, doubles hold more.
            first(&candidates).map(|it| {
                if it == T::Int32 && width > 4 && !types.has(Kind::Int16) {
                    first(&[T::Float64]).unwrap_or(it)
                } else {
                    it
                }
            })
        }
        T::Float16 | T::Float32 | T::Float64 => first(&[T::Float32, T::Float64]),
        T::Date32 | T::Date64 => first(&[T::Timestamp(TimeUnit::Millisecond, None), T::Utf8]),
        T::Timestamp(unit, Some(_)) => first(&[T::Timestamp(*unit, None), T::Utf8]),
        T::Timestamp(unit, None) => first(&[T::Timestamp(*unit, Some("UTC".into())), T::Utf8]),
        T::FixedSizeBinary(_) => first(&[T::Binary]),
        _ if data_type.is_decimal() || data_type.is_temporal() => {
            first(&[T::Utf8]).or_else(|| first(&[T::Float64]).filter(|_| data_type.is_decimal()))
        }
        _ => None,
    }
}
