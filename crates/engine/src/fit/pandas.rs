//! pandas' record of a table's index and types, which has to stay true as columns change.

use arrow::datatypes::DataType;
use serde_json::{Value, json};
use tabgrid_core::values::{type_name, unit_name};
use tabgrid_core::{Attribute, Group, Variable};

pub(crate) const KEY: &str = "pandas";

fn load(table: &Group) -> Option<Value> {
    serde_json::from_str(table.attributes.get(KEY)?.as_text()?).ok().filter(Value::is_object)
}

fn edit(table: &mut Group, change: impl FnOnce(&mut Value, &Group)) {
    let Some(mut record) = load(table) else { return };
    let before = record.clone();
    change(&mut record, table);
    if record != before {
        table.attributes.insert(KEY.into(), Attribute::text(record.to_string()));
    }
}

fn field_name(entry: &Value) -> &str {
    entry["field_name"].as_str().or(entry["name"].as_str()).unwrap_or_default()
}

/// The columns that hold the table's pandas index. An unnamed one is called `__index_level_0__`.
pub fn index_columns(table: &Group) -> Vec<String> {
    let record = load(table).unwrap_or_default();
    let names = record["index_columns"].as_array().into_iter().flatten().filter_map(Value::as_str);
    names.filter(|name| table.position(name).is_ok()).map(str::to_owned).collect()
}

/// The start and step of an index level that is a range with one number for each row.
fn range_over_rows(level: &Value, table: &Group) -> Option<(i64, i64)> {
    let [start, stop, step] = ["start", "stop", "step"].map(|key| level[key].as_i64());
    let span = stop?.checked_sub(start?)?;
    let rows = span.checked_div(step?)?.checked_add(i64::from(span % step? != 0))?;
    (u64::try_from(rows).ok()? == table.rows()?).then_some((start?, step?))
}

/// The name, start and step of the table's index, if that is a range with a name that no column has.
pub(super) fn named_range(table: &Group) -> Option<(String, i64, i64)> {
    let record = load(table).filter(|_| table.by_rows)?;
    let [level] = &record["index_columns"].as_array()?[..] else { return None };
    let name = level["name"].as_str().filter(|name| table.find_variable(name).is_none())?;
    range_over_rows(level, table).map(|(start, step)| (name.to_owned(), start, step))
}

/// Records that a new int64 column is the index.
pub(super) fn index_by_column(table: &mut Group, name: &str) {
    edit(table, |record, _| {
        record["index_columns"] = json!([name]);
        if let Some(entries) = record["columns"].as_array_mut() {
            entries.push(json!({"name": name, "field_name": name, "pandas_type": "int64", "numpy_type": "int64", "metadata": null}));
        }
    });
}

pub(crate) fn rename(table: &mut Group, renamed: &dyn Fn(&str) -> Option<String>) {
    edit(table, |record, _| {
        let rename = |name: &mut Value| {
            if let Some(new) = name.as_str().and_then(renamed) {
                *name = new.into();
            }
        };
        record["index_columns"].as_array_mut().into_iter().flatten().for_each(rename);
        for entry in record["columns"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            entry
                .iter_mut()
                .filter(|(key, _)| *key == "name" || *key == "field_name")
                .for_each(|(_, name)| rename(name));
        }
    });
}

/// Drops what the record says of columns and rows that are gone, and corrects what it says of changed types.
pub(crate) fn refresh(table: &mut Group) {
    edit(table, |record, table| {
        let columns: std::collections::HashMap<&str, &Variable> =
            table.variables.iter().map(|it| (it.name.as_str(), it)).collect();
        if let Some(index) = record["index_columns"].as_array_mut() {
            index.retain(|level| {
                level
                    .as_str()
                    .map_or_else(|| range_over_rows(level, table).is_some(), |name| columns.contains_key(name))
            });
        }
        if let Some(entries) = record["columns"].as_array_mut() {
            entries.retain(|entry| columns.contains_key(field_name(entry)));
            for entry in entries.iter_mut().filter(|entry| entry.is_object()) {
                let data_type = &columns[field_name(entry)].data_type;
                correct(entry, data_type);
            }
        }
    });
}

fn correct(entry: &mut Value, data_type: &DataType) {
    let said = entry["pandas_type"].as_str().unwrap_or_default().to_lowercase();
    let numpy = entry["numpy_type"].as_str().unwrap_or_default();
    let was_plain =
        ["int", "uint", "float", "bool", "unicode", "categorical"].iter().any(|kind| said.starts_with(kind));
    let (pandas_type, numpy_type, metadata) = match data_type {
        DataType::Dictionary(keys, _) if said != "categorical" => {
            let most = if keys.primitive_width() == Some(1) { 127 } else { 32_767 };
            ("categorical".into(), type_name(keys), json!({"num_categories": most, "ordered": false}))
        }
        // Some writers record a category and store its plain values.
        _ if said == "categorical" => return,
        _ if (data_type.is_integer() || data_type.is_floating()) && said != type_name(data_type) && was_plain => {
            let name = type_name(data_type);
            let masked = name.replace("uint", "UInt").replace("int", "Int").replace("float", "Float");
            (name.clone(), if numpy.starts_with(char::is_uppercase) { masked } else { name }, Value::Null)
        }
        _ if data_type.is_string() && !["unicode", "object", "mixed", "string", "bytes"].contains(&said.as_str()) => {
            ("unicode".into(), "object".into(), Value::Null)
        }
        DataType::Timestamp(unit, None) if was_plain => {
            ("datetime".into(), format!("datetime64[{}]", unit_name(*unit)), Value::Null)
        }
        DataType::Date32 if was_plain || said.starts_with("datetime") => ("date".into(), "object".into(), Value::Null),
        _ => return,
    };
    (entry["pandas_type"], entry["numpy_type"], entry["metadata"]) =
        (Value::String(pandas_type), Value::String(numpy_type), metadata);
}
