//! Reads values of the bare type `null` as items and fields.
//!
//! `arrow-avro` says that these cannot be null, and then fails on the first. So it is given an empty record
//! for each, which is stored as no bytes too, and those become nulls afterwards.

use arrow::array::{ArrayRef, new_null_array};
use arrow::datatypes::{DataType, Field};
use serde_json::{Value, json};
use tabgrid_core::Result;
use tabgrid_core::values::nested::{convert, map_children};

/// The schema of `row` with empty records for its bare nulls, if it has any.
pub fn stand_ins(row: &Value) -> Option<Value> {
    let (mut row, mut count) = (row.clone(), 0);
    replace_inside(&mut row, &mut count);
    (count > 0).then_some(row)
}

fn replace_inside(schema: &mut Value, count: &mut usize) {
    match schema {
        // A union's own `null` is read as it is.
        Value::Array(choices) => choices.iter_mut().for_each(|choice| replace_inside(choice, count)),
        Value::Object(parts) => {
            // It is never used, and may no longer be of its field's type.
            parts.remove("default");
            let is_field = !parts.contains_key("fields") && parts.contains_key("name");
            for (key, part) in parts {
                match key.as_str() {
                    "items" | "values" => replace(part, count),
                    "type" if is_field => replace(part, count),
                    "type" | "fields" => replace_inside(part, count),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

fn replace(schema: &mut Value, count: &mut usize) {
    if *schema != "null" && schema["type"] != "null" {
        return replace_inside(schema, count);
    }
    *count += 1;
    *schema = json!({"type": "record", "name": format!("tabgrid.null_{count}"), "fields": []});
}

/// The type in which each inner field of nulls may have them.
pub fn allowed_in(data_type: &DataType) -> DataType {
    map_children(data_type, |_, field: &Field| {
        let is_nullable = field.is_nullable() || field.data_type().is_null();
        field.clone().with_data_type(allowed_in(field.data_type())).with_nullable(is_nullable)
    })
}

/// The values with nulls wherever their `declared` type has them.
pub fn restored(values: &ArrayRef, declared: &DataType) -> Result<ArrayRef> {
    convert(values, declared, &mut |leaf, to| {
        Ok(if to.is_null() { new_null_array(to, leaf.len()) } else { leaf.clone() })
    })
}
