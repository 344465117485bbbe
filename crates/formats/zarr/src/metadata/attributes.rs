//! Attributes as JSON and back.

use serde_json::Value;
use tabgrid_core::arrow::array::AsArray;
use tabgrid_core::arrow::datatypes::{DataType, Float64Type};
use tabgrid_core::values::{cast_lossy, from_json};
use tabgrid_core::{Attribute, Attributes};

use super::json::{self, Object};

/// Where xarray keeps the dimension names of a version 2 array.
pub const DIMENSIONS: &str = "_ARRAY_DIMENSIONS";

pub fn read(stored: &Object) -> Attributes {
    stored.iter().map(|(name, value)| (name.clone(), read_one(value.clone()))).collect()
}

fn read_one(mut value: Value) -> Attribute {
    let floats = matches!(json::unmark(&mut value), (1.., 0)).then(|| from_json(&value, Some(&DataType::Float64)));
    match floats {
        Some(Ok((values, shape))) => Attribute::Array { values, shape, stored: None },
        _ => Attribute::from_json(value),
    }
}

pub fn write(attributes: &Attributes) -> Object {
    attributes.iter().map(|(name, attribute)| (name.clone(), write_one(attribute))).collect()
}

/// A float32 is written with all the digits of its exact value: readers take it as a float64, and a
/// `missing_value` must still equal the cells that hold it.
pub fn write_one(attribute: &Attribute) -> Value {
    fn replace(value: &mut Value, floats: &mut dyn Iterator<Item = Option<f64>>) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| replace(item, floats)),
            leaf => *leaf = floats.next().flatten().map_or(Value::Null, json::bare_float),
        }
    }
    let mut value = attribute.to_json();
    let floats = attribute.values().filter(|values| values.data_type().is_floating());
    if let Some(Ok(wide)) = floats.map(|values| cast_lossy(values, &DataType::Float64)) {
        replace(&mut value, &mut wide.as_primitive::<Float64Type>().iter());
    }
    value
}
