//! A table's names, Arrow types and column attributes as JSON, for formats whose own schema says less.

use arrow::datatypes::DataType;
use serde_json::{Map, Value, json};

use crate::{Attribute, Group, Variable};

/// The key of the file's metadata that holds the description.
pub const COLUMNS_KEY: &str = "tabgrid.columns";

impl Group {
    pub fn describe_columns(&self) -> String {
        let describe = |column: &Variable| {
            let texts = column.attributes.iter().map(|(key, value)| (key.clone(), value.to_text().into()));
            json!({"name": column.name, "type": column.data_type.to_string(), "attributes": texts.collect::<Map<_, _>>()})
        };
        self.variables.iter().map(describe).collect::<Value>().to_string()
    }

    /// Takes the description out of the attributes, and gives each column what it says.
    ///
    /// Another tool may have changed the columns since. So one is restored only if `is_stored_as` says that the
    /// described name and type would be stored as that column is.
    pub fn restore_columns(&mut self, is_stored_as: &dyn Fn(&str, &DataType, &Variable) -> bool) {
        let text = self.attributes.shift_remove(COLUMNS_KEY).map(|description| description.to_text());
        let described: Vec<Value> = text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        for (column, described) in self.variables.iter_mut().zip(&described) {
            let data_type = described["type"].as_str().and_then(|text| text.parse().ok());
            let Some((name, data_type)) = described["name"].as_str().zip(data_type) else { continue };
            if is_stored_as(name, &data_type, column) {
                let texts = described["attributes"].as_object().into_iter().flatten();
                let attributes = texts.filter_map(|(key, text)| Some((key.clone(), Attribute::text(text.as_str()?))));
                (column.name, column.data_type, column.attributes) = (name.into(), data_type, attributes.collect());
            }
        }
    }
}
