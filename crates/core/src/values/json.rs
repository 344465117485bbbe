//! Single values as JSON or text, and JSON as arrays. For attributes and messages, not for bulk data.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, StringArray, UInt64Array};
use arrow::datatypes::{DataType, Float64Type};
use arrow::util::display::array_value_to_string;
use serde_json::Value;

use super::{cast_exact, cast_lossy, plain_type, type_name};
use crate::{Error, Result};

/// One value as strict JSON. Times are ISO 8601 text; floats that JSON lacks are `"NaN"` and `"Infinity"`.
/// A float32 is written with the fewest digits that read back as the same float32.
pub fn to_json(values: &ArrayRef, row: usize) -> Value {
    let each = |items: ArrayRef| (0..items.len()).map(|item| to_json(&items, item)).collect();
    let shown = || array_value_to_string(values, row).unwrap_or_else(|error| error.to_string());
    match values.data_type() {
        _ if values.is_null(row) => Value::Null,
        DataType::Null => Value::Null,
        DataType::Boolean => values.as_boolean().value(row).into(),
        number if number.is_numeric() && !number.is_decimal() => match shown().as_str() {
            "inf" => "Infinity".into(),
            "-inf" => "-Infinity".into(),
            digits => serde_json::from_str(digits).unwrap_or_else(|_| digits.into()),
        },
        DataType::List(_) => each(values.as_list::<i32>().value(row)),
        DataType::LargeList(_) => each(values.as_list::<i64>().value(row)),
        DataType::ListView(_) => each(values.as_list_view::<i32>().value(row)),
        DataType::LargeListView(_) => each(values.as_list_view::<i64>().value(row)),
        DataType::FixedSizeList(..) => each(values.as_fixed_size_list().value(row)),
        DataType::Map(..) => each(Arc::new(values.as_map().value(row))),
        DataType::Union(..) => to_json(&values.as_union().value(row), 0),
        DataType::Struct(fields) => {
            let members = fields.iter().zip(values.as_struct().columns());
            Value::Object(members.map(|(field, column)| (field.name().clone(), to_json(column, row))).collect())
        }
        encoded @ (DataType::Dictionary(..) | DataType::RunEndEncoded(..)) => {
            cast_lossy(&values.slice(row, 1), plain_type(encoded))
                .map_or_else(|_| shown().into(), |plain| to_json(&plain, 0))
        }
        _ => shown().into(),
    }
}

/// One value for a message or a name: text as it is, and anything else as JSON.
pub fn to_text(values: &ArrayRef, row: usize) -> String {
    match to_json(values, row) {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// A JSON value, or even lists of them, as flat values and a shape.
///
/// With no `data_type`, the values must be all text, all booleans or all numbers. With one, they are converted
/// to it exactly, except that a decimal fraction takes the nearest float.
pub fn from_json(value: &Value, data_type: Option<&DataType>) -> Result<(ArrayRef, Vec<u64>)> {
    let unfit = || {
        let wanted = data_type.map_or_else(|| "one type".into(), type_name);
        Error::refused(format!("{value} is not an even list of {wanted}"))
    };
    let (mut leaves, mut shape) = (vec![value], Vec::new());
    while let Some(Value::Array(first)) = leaves.first() {
        let lists: Option<Vec<_>> =
            leaves.iter().map(|leaf| leaf.as_array().filter(|it| it.len() == first.len())).collect();
        shape.push(first.len() as u64);
        leaves = lists.ok_or_else(unfit)?.into_iter().flatten().collect();
    }
    fn all<'a, T, A: Array + From<Vec<T>> + 'static>(
        leaves: &[&'a Value],
        get: impl Fn(&'a Value) -> Option<T>,
    ) -> Option<ArrayRef> {
        Some(Arc::new(A::from(leaves.iter().map(|leaf| get(leaf)).collect::<Option<Vec<T>>>()?)))
    }
    let floating = data_type.is_some_and(DataType::is_floating);
    let float = |leaf: &Value| match leaf {
        Value::String(text) if floating => text.parse().ok(),
        Value::Number(number) if !number.is_f64() && number.as_f64()?.abs() > 2f64.powi(53) => None,
        _ => leaf.as_f64(),
    };
    let values = all::<_, Int64Array>(&leaves, Value::as_i64)
        .or_else(|| all::<_, UInt64Array>(&leaves, Value::as_u64))
        .or_else(|| all::<_, Float64Array>(&leaves, float))
        .or_else(|| all::<_, StringArray>(&leaves, Value::as_str))
        .or_else(|| all::<_, BooleanArray>(&leaves, Value::as_bool))
        .filter(|values| !values.is_empty() || data_type.is_some())
        .ok_or_else(unfit)?;
    let values = match data_type {
        Some(narrow) if floating && values.data_type() == &DataType::Float64 => {
            let finite = |values: &ArrayRef| {
                values.as_primitive::<Float64Type>().values().iter().filter(|x| x.is_finite()).count()
            };
            let rounded = cast_lossy(&values, narrow)?;
            if finite(&cast_lossy(&rounded, &DataType::Float64)?) == finite(&values) {
                rounded
            } else {
                return Err(unfit());
            }
        }
        Some(data_type) if values.is_empty() => arrow::array::new_empty_array(data_type),
        Some(data_type) => cast_exact(&values, data_type)?,
        None => values,
    };
    Ok((values, shape))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::Attribute;

    #[test]
    fn any_json_comes_back_from_an_attribute() {
        for value in [
            json!(1),
            json!([[1.5], [2.0]]),
            json!([1, "a"]),
            json!([[1], []]),
            json!({"a": null}),
            json!([]),
            json!(u64::MAX),
        ] {
            assert_eq!(Attribute::from_json(value.clone()).to_json(), value);
        }
    }

    #[test]
    fn a_float32_survives_as_its_shortest_digits() {
        let (values, _) = super::from_json(&json!([0.01, "NaN"]), Some(&arrow::datatypes::DataType::Float32)).unwrap();
        assert_eq!(Attribute::list(values).to_json(), json!([0.01, "NaN"]));
    }
}
