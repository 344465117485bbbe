//! Attributes: typed arrays with a shape, or JSON, in their order.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringArray};
use arrow::datatypes::DataType;
use indexmap::IndexMap;
use serde_json::Value;

use crate::StoredType;
use crate::values::{cast_lossy, from_json, to_json};

/// The attributes of a group or variable, in the file's order.
pub type Attributes = IndexMap<String, Attribute>;

/// The value of an attribute.
#[derive(Clone, Debug)]
pub enum Attribute {
    /// Typed values, flat in C order. An empty `shape` is a scalar.
    Array { values: ArrayRef, shape: Vec<u64>, stored: Option<StoredType> },
    /// What no array can hold: an object, a ragged or mixed list, or null.
    Json(Value),
}

impl Attribute {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::scalar(Arc::new(StringArray::from(vec![text.as_ref()])))
    }

    /// An attribute from an array of one value.
    pub fn scalar(value: ArrayRef) -> Self {
        Self::Array { values: value, shape: Vec::new(), stored: None }
    }

    pub fn list(values: ArrayRef) -> Self {
        Self::Array { shape: vec![values.len() as u64], values, stored: None }
    }

    /// Text, numbers, booleans and even lists of one of those become arrays; the rest stays JSON.
    pub fn from_json(value: Value) -> Self {
        match from_json(&value, None) {
            Ok((values, shape)) => Self::Array { values, shape, stored: None },
            Err(_) => Self::Json(value),
        }
    }

    /// The value as strict JSON, nested by its shape.
    pub fn to_json(&self) -> Value {
        fn nest(values: &mut dyn Iterator<Item = Value>, shape: &[u64]) -> Value {
            match shape.split_first() {
                None => values.next().unwrap_or(Value::Null),
                Some((&size, inner)) => (0..size).map(|_| nest(values, inner)).collect(),
            }
        }
        match self {
            Self::Json(value) => value.clone(),
            Self::Array { values, shape, .. } => nest(&mut (0..values.len()).map(|row| to_json(values, row)), shape),
        }
    }

    /// Text as it is, and anything else as JSON.
    pub fn to_text(&self) -> String {
        self.as_text().map_or_else(|| self.to_json().to_string(), str::to_owned)
    }

    pub fn values(&self) -> Option<&ArrayRef> {
        match self {
            Self::Array { values, .. } => Some(values),
            Self::Json(_) => None,
        }
    }

    /// The text, if the attribute is exactly one text value.
    pub fn as_text(&self) -> Option<&str> {
        let texts = self.values()?.as_string_opt::<i32>()?;
        (texts.len() == 1 && texts.is_valid(0)).then(|| texts.value(0))
    }

    /// The number, if the attribute is exactly one number.
    pub fn as_f64(&self) -> Option<f64> {
        let values = self.values().filter(|values| values.len() == 1 && values.data_type().is_numeric())?;
        let wide = cast_lossy(values, &DataType::Float64).ok()?;
        wide.as_any().downcast_ref::<Float64Array>()?.iter().next()?
    }
}

/// Equal types and bits. A scalar equals a list of one, since some formats cannot tell them apart.
impl PartialEq for Attribute {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array { values, shape, .. }, Self::Array { values: others, shape: other_shape, .. }) => {
                values == others && (shape == other_shape || values.len() <= 1)
            }
            (Self::Json(value), Self::Json(other)) => value == other,
            _ => false,
        }
    }
}

/// Whether the attribute only records the types of a table for pandas, Arrow or Parquet.
pub fn describes_types(name: &str) -> bool {
    name == "pandas" || name.starts_with("ARROW:") || name.starts_with("PARQUET:")
}
