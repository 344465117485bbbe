//! The parts of pandas' description of a table that depend on how its rows are stored.

use serde_json::Value;

pub const KEY: &str = "pandas";

pub struct Pandas(Value);

impl Pandas {
    pub fn parse(text: Option<&str>) -> Self {
        Self(text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default())
    }

    /// The categorical columns, each with whether it is ordered.
    pub fn categories(&self) -> impl Iterator<Item = (&str, bool)> {
        let columns = self.0["columns"].as_array().into_iter().flatten();
        columns.filter_map(|column| Some((categorical_name(column)?, column["metadata"]["ordered"] == true)))
    }

    /// The description for `rows` rows and these numbers of labels, if that is another one.
    pub fn updated(&self, rows: u64, labels: &dyn Fn(&str) -> Option<usize>) -> Option<String> {
        let mut new = self.0.clone();
        for index in items(&mut new, "index_columns").filter(|index| index["kind"] == "range") {
            if let (Some(start), Some(step)) = (index["start"].as_i64(), index["step"].as_i64()) {
                index["stop"] = start.saturating_add(step.saturating_mul(rows as i64)).into();
            }
        }
        for column in items(&mut new, "columns") {
            let count = categorical_name(column).and_then(labels);
            if let (Some(count), Some(stated)) = (count, column.pointer_mut("/metadata/num_categories")) {
                *stated = stated.as_u64().unwrap_or(0).max(count as u64).into();
            }
        }
        (new != self.0).then(|| new.to_string())
    }
}

fn items<'a>(description: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    description.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

fn categorical_name(column: &Value) -> Option<&str> {
    column["field_name"].as_str().or(column["name"].as_str()).filter(|_| column["pandas_type"] == "categorical")
}
