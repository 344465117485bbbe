//! Apache Parquet: row groups of column chunks, then a footer that describes them.
//!
//! Flat columns of numbers and text go through this crate's own page codecs. The `parquet` crate
//! interprets the footer, handles every other column, and is what the tests compare those codecs with.

mod edit;
mod encoding;
mod footer;
mod pandas;
mod read;
mod schema;
#[cfg(test)]
mod tests;
mod thrift;
mod write;

use tabgrid_core::{AttributeSupport, Capabilities, Kind, Registration, Types, inventory};

const CODECS: &[&str] = &["zstd", "snappy", "gzip", "lz4"];
const LACKING: &[Kind] = &[Kind::Complex, Kind::FixedText, Kind::Char, Kind::Interval, Kind::RunEnds, Kind::Union];

const HOLDS: Capabilities = Capabilities {
    attributes: AttributeSupport::Text,
    row_groups: true,
    codecs: CODECS,
    usual_codecs: CODECS,
    streams: true,
    appends: true,
    edits_attributes: true,
    partial_reads: true,
    read_by: &["Python", "R", "Julia", "MATLAB", "Java", "Spark", "DuckDB"],
    ..Capabilities::table(Types::ALL.without(LACKING))
};

inventory::submit! {
    Registration::new("parquet", "Apache Parquet: a table stored by column, in row groups", read::open)
        .extensions(&["parquet", "parq", "pq"])
        .magic(&[footer::MAGIC, footer::ENCRYPTED])
        .read_options(&[("int96", "the unit of INT96 timestamps: ns (the default, but us for Spark's files), us or ms")])
        .writer(write::create, HOLDS)
        .editor(edit::begin)
}

#[cfg(test)]
tabgrid_conformance::suite!("parquet");
