//! SQLite 3 databases, through the bundled library. A database's only table is the root; several are groups.

mod column;
mod database;
mod read;
mod sql;
#[cfg(test)]
mod tests;
mod write;

use tabgrid_core::{Capabilities, Kind, Registration, Structure, Types, inventory};

const TYPES: Types = Types::of(&[Kind::Bool, Kind::Int64, Kind::Float64, Kind::Text, Kind::Binary]).and(&[
    Kind::Date,
    Kind::Time,
    Kind::Timestamp,
    Kind::ZonedTimestamp,
]);

const HOLDS: Capabilities = Capabilities {
    structure: Structure::Tables,
    typed: false,
    appends: true,
    read_by: &["Python", "R", "Julia", "MATLAB", "DuckDB"],
    ..Capabilities::table(TYPES)
};

inventory::submit! {
    Registration::new("sqlite", "SQLite 3 database of tables", read::open)
        .extensions(&["sqlite", "sqlite3", "db"])
        .magic(&[b"SQLite format 3\0"])
        .read_options(&[("table", "read only this table or view")])
        .writer(write::create, HOLDS)
        .write_options(&[("table", "the name of a lone table; by default the file's name")])
        .editor(write::edit)
}
