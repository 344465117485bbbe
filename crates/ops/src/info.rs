//! The tree of a dataset, without its values.

use serde_json::{Map, Value, json};
use tabgrid_core::values::{to_json, type_name};
use tabgrid_core::{Attributes, Context, Group, LinkTarget, Result, Source, StoredType, Variable};
use tabgrid_engine::{Dataset, Query};

/// Opens the dataset to look at its tree. The types of a large text file are checked against all of its rows.
pub fn info(query: &Query, context: &Context) -> Result<Dataset> {
    query.open(context)?.with_hard_links_followed()
}

/// The document that `info --json` prints.
pub fn info_json(dataset: &Dataset) -> Result<Value> {
    Ok(json!({
        "format": dataset.format.map(|format| format.name),
        "files": dataset.files.len(),
        "root": group(dataset.source.as_ref(), "", dataset.tree())?,
    }))
}

/// A variable's type as users know it: `complex128` and `char` rather than the Arrow types behind them.
pub fn dtype(variable: &Variable) -> String {
    match &variable.stored {
        Some(StoredType::Complex { bytes, .. }) => format!("complex{}", 8 * bytes),
        Some(StoredType::Char) => "char".into(),
        Some(StoredType::Reference) => "reference".into(),
        _ => type_name(&variable.data_type),
    }
}

fn attributes(attributes: &Attributes) -> Value {
    attributes.iter().map(|(name, value)| (name.clone(), value.to_json())).collect::<Map<_, _>>().into()
}

fn group(source: &dyn Source, path: &str, own: &Group) -> Result<Value> {
    let dimensions =
        own.dimensions.iter().map(|it| json!({"name": it.name, "size": it.size, "unlimited": it.unlimited}));
    let links = own.links.iter().map(|link| match &link.target {
        LinkTarget::Soft(target) => json!({"name": link.name, "kind": "soft", "target": target}),
        LinkTarget::Hard(target) => json!({"name": link.name, "kind": "hard", "target": target}),
        LinkTarget::External { file, path } => {
            json!({"name": link.name, "kind": "external", "file": file, "target": path})
        }
    });
    let children = own.groups.iter().map(|child| group(source, &tabgrid_core::join_path(path, &child.name), child));
    Ok(json!({
        "name": if path.is_empty() { "/" } else { &own.name },
        "attributes": attributes(&own.attributes),
        "dimensions": dimensions.collect::<Vec<_>>(),
        "variables": own.variables.iter().map(variable).collect::<Vec<_>>(),
        "row_groups": row_groups(source, path, own)?,
        "links": links.collect::<Vec<_>>(),
        "groups": children.collect::<Result<Vec<_>>>()?,
    }))
}

fn variable(variable: &Variable) -> Value {
    let layout = &variable.layout;
    let mut entry = json!({
        "name": variable.name,
        "dtype": dtype(variable),
        "shape": variable.dimensions.iter().map(|it| it.size).collect::<Vec<_>>(),
        "dimensions": variable.dimensions.iter().map(|it| it.name.as_str()).collect::<Vec<_>>(),
        "attributes": attributes(&variable.attributes),
        "chunks": layout.chunks,
        "shards": layout.shards,
        "codecs": layout.codecs.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "fill": layout.fill.as_ref().map(|fill| to_json(fill, 0)),
        "stored_bytes": layout.stored_bytes,
    });
    if let Some(StoredType::Enum { members, .. }) = &variable.stored {
        entry["members"] =
            members.iter().map(|(name, value)| (name.clone(), json!(value))).collect::<Map<_, _>>().into();
    }
    entry
}

fn row_groups(source: &dyn Source, path: &str, table: &Group) -> Result<Vec<Value>> {
    let mut entries: Vec<Value> =
        table.row_groups.iter().map(|it| json!({"rows": it.rows, "stored_bytes": it.stored_bytes})).collect();
    for (column, variable) in table.variables.iter().enumerate().filter(|_| !table.row_groups.is_empty()) {
        let Some(statistics) = source.statistics(path, column)? else { continue };
        for (at, (entry, nulls)) in entries.iter_mut().zip(&statistics.nulls).enumerate() {
            entry["statistics"][&variable.name] =
                json!({"min": to_json(&statistics.min, at), "max": to_json(&statistics.max, at), "nulls": nulls});
        }
    }
    Ok(entries)
}
