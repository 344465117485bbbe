//! The `tabgrid` attribute: JSON text that says what a format could not. `docs/conventions.md` specifies it.

use serde_json::{Map, Value, json};
use tabgrid_core::values::to_json;
use tabgrid_core::{Attribute, Attributes, Dimension, Error, Group, Result};

use super::Fit;
use crate::cf::DEFAULT_FILL;

pub(super) const KEY: &str = "tabgrid";
const VERSION: u64 = 1;

pub(super) type Record = Map<String, Value>;

pub(super) fn store(record: Record, attributes: &mut Attributes) {
    if !record.is_empty() {
        let versioned: Record = std::iter::once(("version".into(), json!(VERSION))).chain(record).collect();
        attributes.insert(KEY.into(), Attribute::text(Value::Object(versioned).to_string()));
    }
}

/// The record among these attributes. An attribute of that name which is no record is the user's own.
pub(super) fn load(attributes: &Attributes) -> Result<Option<Record>> {
    let parsed =
        attributes.get(KEY).and_then(Attribute::as_text).and_then(|text| serde_json::from_str::<Record>(text).ok());
    match parsed.as_ref().and_then(|record| record.get("version")?.as_u64()) {
        Some(newer) if newer > VERSION => {
            Err(Error::refused(format!("its `{KEY}` attribute has version {newer}, and this tabgrid reads {VERSION}"))
                .help("upgrade tabgrid"))
        }
        Some(_) => Ok(parsed),
        None => Ok(None),
    }
}

/// The texts listed under `key`.
pub(super) fn texts<'a>(record: &'a Record, key: &str) -> Vec<&'a str> {
    record.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect()
}

/// What a format that is fed by regions would forget of a group.
pub(super) fn of_group(group: &Group, is_table: bool, fit: &Fit<'_>) -> Record {
    let mut record = Record::new();
    if fit.holds.holds_only_tables() || (is_table && fit.holds.keeps_tables()) {
        return record;
    }
    if is_table && !group.variables.is_empty() {
        record.insert("columns".into(), group.variables.iter().map(|column| column.name.as_str()).collect());
    }
    record.extend(unlimited(&group.dimensions, fit));
    let has_default =
        group.variables.iter().filter(|it| it.layout.details.get(DEFAULT_FILL).is_some() && !it.is_coordinate());
    let defaults: Record =
        has_default.filter_map(|it| Some((it.name.clone(), to_json(it.layout.fill.as_ref()?, 0)))).collect();
    if !defaults.is_empty() && !DEFAULT_FILL.starts_with(fit.format) {
        record.insert("default_fills".into(), defaults.into());
    }
    record
}

/// The entry that names the unlimited ones among these dimensions, for a format that would forget them.
pub(super) fn unlimited(dimensions: &[Dimension], fit: &Fit<'_>) -> Option<(String, Value)> {
    let names: Vec<&str> =
        dimensions.iter().filter(|it| it.unlimited && !it.anonymous).map(|it| it.name.as_str()).collect();
    (!fit.holds.marks_unlimited && !names.is_empty()).then(|| ("unlimited".into(), json!(names)))
}
