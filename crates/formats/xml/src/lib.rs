//! XML 1.0 documents of records: each record element is a row, and its attributes and children are the columns.

mod column;
mod entities;
mod names;
mod read;
mod records;
mod shape;
#[cfg(test)]
mod tests;
mod tokens;
mod write;

use tabgrid_core::{Capabilities, Registration, inventory};
use tabgrid_infer::lines::TextFile;
use tabgrid_infer::{Spelling, TEXT_TYPES};

const HOLDS: Capabilities = Capabilities {
    typed: false,
    as_typed: Some(read::FAMILY),
    streams: true,
    read_by: &["Python", "R", "Java", "Spark", "Excel"],
    ..Capabilities::table(TEXT_TYPES)
};

inventory::submit! {
    Registration::new("xml", "XML with one element to a row", read::open)
        .extensions(&["xml"])
        .sniff(read::sniff)
        .read_options(&[
            ("record", "the name of the elements that are rows, at any depth; by default the root's children"),
            Spelling::NA,
            Spelling::DECIMAL,
            Spelling::DATES,
            TextFile::ENCODING,
        ])
        .writer(write::create, HOLDS)
        .write_options(&[("root", "the name of the root element: `data`"), ("record", "the name of each row's element: `row`")])
}
