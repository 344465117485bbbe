//! The one type that holds the values of two.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, TimeUnit};
use tabgrid_core::values::{integer_type, plain_type};

/// The narrowest type for values of `a` and of `b`, or `None` for unlike kinds. A 64-bit integer may still
/// not fit it, so values are cast exactly.
pub fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType as T;
    let width = |data_type: &DataType| data_type.primitive_width().unwrap_or(8);
    let is_bytes = |it: &DataType| matches!(it, T::Binary | T::LargeBinary | T::BinaryView | T::FixedSizeBinary(_));
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (T::Null, other) | (other, T::Null) => other.clone(),
        (T::Dictionary(_, a), T::Dictionary(_, b)) => T::Dictionary(Box::new(T::Int32), Box::new(common_type(a, b)?)),
        _ if plain_type(a) != a || plain_type(b) != b => common_type(plain_type(a), plain_type(b))?,
        _ if a.is_string() && b.is_string() => T::Utf8,
        _ if is_bytes(a) && is_bytes(b) => T::Binary,
        _ if a.is_integer() && b.is_integer() => {
            let signed = a.is_signed_integer() || b.is_signed_integer();
            let needs = |it: &DataType| if signed && it.is_unsigned_integer() { width(it) * 2 } else { width(it) };
            integer_type(needs(a).max(needs(b)), signed)
        }
        _ if a.is_decimal() || b.is_decimal() => common_decimal(a, b)?,
        _ if a.is_numeric() && b.is_numeric() => {
            let needs = |it: &DataType| if it.is_integer() { width(it) * 2 } else { width(it) };
            if needs(a).max(needs(b)) <= 4 { T::Float32 } else { T::Float64 }
        }
        (T::Timestamp(a, zone), T::Timestamp(b, other)) if zone.is_some() == other.is_some() => {
            T::Timestamp(*a.max(b), zone.clone())
        }
        (T::Date32 | T::Date64, T::Date32 | T::Date64) => T::Date64,
        (T::Date32 | T::Date64, time @ T::Timestamp(_, None))
        | (time @ T::Timestamp(_, None), T::Date32 | T::Date64) => time.clone(),
        (T::Duration(a), T::Duration(b)) => T::Duration(*a.max(b)),
        (T::Time32(a) | T::Time64(a), T::Time32(b) | T::Time64(b)) => T::Time64(*a.max(b).max(&TimeUnit::Microsecond)),
        (T::List(a) | T::LargeList(a), T::List(b) | T::LargeList(b)) => {
            T::List(Arc::new(Field::new_list_field(common_type(a.data_type(), b.data_type())?, true)))
        }
        (T::Struct(a), T::Struct(b)) => {
            let ours = a.iter().map(|field| {
                let other = b.find(field.name()).map_or(&T::Null, |(_, other)| other.data_type());
                Some(Field::new(field.name(), common_type(field.data_type(), other)?, true))
            });
            let theirs = b.iter().filter(|field| a.find(field.name()).is_none());
            T::Struct(
                ours.chain(theirs.map(|field| Some(field.as_ref().clone().with_nullable(true))))
                    .collect::<Option<_>>()?,
            )
        }
        _ => return None,
    })
}

fn common_decimal(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType as T;
    let digits = |it: &DataType| match it {
        T::Decimal32(all, scale) | T::Decimal64(all, scale) | T::Decimal128(all, scale) | T::Decimal256(all, scale) => {
            Some((i16::from(*all) - i16::from(*scale), *scale))
        }
        _ => it.is_integer().then_some((20, 0)),
    };
    let ((whole_a, scale_a), (whole_b, scale_b)) = (digits(a)?, digits(b)?);
    let scale = scale_a.max(scale_b);
    match u8::try_from(whole_a.max(whole_b) + i16::from(scale)).ok()? {
        all @ ..=38 => Some(T::Decimal128(all, scale)),
        all => Some(T::Decimal256(all.min(76), scale)),
    }
}

#[cfg(test)]
mod tests {
    use tabgrid_core::values::{parse_type, type_name};

    #[test]
    fn the_common_type_holds_both() {
        let common =
            |a, b| super::common_type(&parse_type(a).unwrap(), &parse_type(b).unwrap()).map(|it| type_name(&it));
        assert_eq!(common("uint8", "int8").unwrap(), "int16");
        assert_eq!(common("int32", "float32").unwrap(), "float64");
        assert_eq!(common("timestamp[s]", "timestamp[ns]").unwrap(), "timestamp[ns]");
        assert_eq!(common("timestamp[s]", "timestamp[s, UTC]"), None);
        assert_eq!(common("int8", "string"), None);
    }
}
