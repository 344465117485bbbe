//! Excel workbooks (Office Open XML). A workbook's only sheet with values is the root; several are groups.

mod cells;
mod header;
mod read;
#[cfg(test)]
mod tests;
mod workbook;
mod write;

use tabgrid_core::{Capabilities, Kind, OptionDoc, Registration, Structure, Types, inventory};
use tabgrid_infer::Spelling;

/// Every number is a float, so wider integers are held only as far as they convert exactly.
const TYPES: Types = Types::of(&[Kind::Null, Kind::Bool, Kind::Int32, Kind::Float64, Kind::Text]).and(&[
    Kind::Date,
    Kind::Time,
    Kind::Timestamp,
    Kind::ZonedTimestamp,
]);

const HOLDS: Capabilities = Capabilities {
    structure: Structure::Tables,
    typed: false,
    read_by: &["Excel", "LibreOffice", "Python", "R", "MATLAB"],
    ..Capabilities::table(TYPES)
};

const READ_OPTIONS: &[OptionDoc] = &[
    ("sheet", "read only this sheet"),
    ("skip", "the number of rows above the table; by default titles are recognised"),
    ("header", "whether the table's first row holds names: `true` or `false`"),
    Spelling::NA,
    Spelling::DECIMAL,
    Spelling::THOUSANDS,
    Spelling::DATES,
];

inventory::submit! {
    Registration::new("xlsx", "Excel workbook, one table to a sheet", read::open)
        .extensions(&["xlsx", "xlsm"])
        .sniff(workbook::sniff)
        .read_options(READ_OPTIONS)
        .writer(write::create, HOLDS)
        .write_options(&[("sheet", "the name of a lone sheet; by default `Sheet1`")])
}
