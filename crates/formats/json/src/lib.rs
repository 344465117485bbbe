//! JSON (RFC 8259) and JSON Lines as tables: each object is a row, and each key a column.
//!
//! `open` finds where the rows are, `survey` and `shape` choose a `plan` for each key, and `decode` parses
//! stretches of rows by those plans on all cores, a column at a time where they are `alike`.

mod alike;
mod canonical;
mod column;
mod cursor;
mod cut;
mod decode;
mod document;
mod marks;
mod members;
mod number;
mod open;
mod plan;
mod print;
mod rows;
mod shape;
mod sniff;
mod string;
mod survey;
mod table;
#[cfg(test)]
mod tests;
mod views;
mod write;

use tabgrid_core::{Capabilities, Kind, OptionDoc, Registration, inventory};
use tabgrid_infer::lines::TextFile;
use tabgrid_infer::{Spelling, TEXT_TYPES};

const HOLDS: Capabilities = Capabilities {
    typed: false,
    as_typed: Some(table::FAMILY),
    streams: true,
    read_by: &["Python", "R", "Julia", "JavaScript", "DuckDB", "Spark"],
    ..Capabilities::table(TEXT_TYPES.and(&[Kind::List, Kind::FixedList, Kind::Struct, Kind::Map]))
};

const NON_FINITE: OptionDoc = ("nonfinite", "NaN and the infinities: `words`, as Python writes them, or `null`");

inventory::submit! {
    Registration::new("json", "JSON array of objects, or one object that holds a table", open::open_json)
        .extensions(&["json"])
        .sniff(sniff::json)
        .read_options(&[
            ("orient", "how a file of one object holds its table: `row`, `records`, `table`, `split`, `columns`, `index` or `list`"),
            ("path", "the keys that lead to the array of rows, such as `result.items`"),
            Spelling::DATES,
            TextFile::ENCODING,
        ])
        .writer(write::create_json, HOLDS)
        .write_options(&[("orient", "`records` for an array of objects, or `lines`"), NON_FINITE])
}

inventory::submit! {
    Registration::new("jsonl", "JSON Lines: one object to a line", open::open_lines)
        .extensions(&["jsonl", "ndjson"])
        .sniff(sniff::lines)
        .read_options(&[Spelling::DATES, TextFile::ENCODING])
        .writer(write::create_lines, Capabilities { appends: true, ..HOLDS })
        .write_options(&[NON_FINITE])
        .editor(write::append_lines)
}
