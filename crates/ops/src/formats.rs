//! The formats built in, and what each can do.

use serde_json::{Map, Value, json};
use tabgrid_core::{OptionDoc, Registration, formats};

/// The document that `formats --json` prints: one entry per format.
pub fn describe_formats() -> Value {
    formats().iter().map(|format| describe(format)).collect()
}

fn describe(format: &Registration) -> Value {
    let options =
        |docs: &[OptionDoc]| docs.iter().map(|(key, help)| ((*key).to_owned(), json!(help))).collect::<Map<_, _>>();
    let word = |value: &dyn std::fmt::Debug| format!("{value:?}").to_lowercase();
    let capabilities = format.writer.map(|(_, holds)| {
        json!({
            "structure": word(&holds.structure),
            "types": holds.types.kinds().map(|kind| word(&kind)).collect::<Vec<_>>(),
            "typed": holds.typed,
            "nulls": holds.nulls,
            "ranks": [holds.ranks.0, holds.ranks.1],
            "named_dimensions": holds.named_dimensions,
            "attributes": word(&holds.attributes),
            "chunked": holds.chunked,
            "row_groups": holds.row_groups,
            "codecs": holds.codecs,
            "append": holds.appends,
            "region_writes": holds.writes_regions,
            "attribute_edits": holds.edits_attributes,
            "partial_reads": holds.partial_reads,
            "read_by": holds.read_by,
        })
    });
    json!({
        "name": format.name,
        "summary": format.summary,
        "extensions": format.extensions,
        "read": true,
        "write": format.writer.is_some(),
        "capabilities": capabilities,
        "read_options": options(format.read_options),
        "write_options": options(format.write_options),
    })
}
