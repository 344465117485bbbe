//! Avro object container files: a header with the schema, then compressed blocks of records.
//!
//! This crate frames and compresses the blocks, so that they are handled on all cores. `arrow-avro` does the records.

mod codec;
mod container;
mod extent;
mod nulls;
mod read;
mod schema;
#[cfg(test)]
mod tests;
mod write;

use tabgrid_core::{AttributeSupport, Capabilities, Kind, Registration, Types, inventory};

#[rustfmt::skip]
const TYPES: Types = {
    use Kind::*;
    Types::of(&[
        Null, Bool, Int32, Int64, Float32, Float64, Decimal, Text, Binary, FixedBinary, Date, Time, Timestamp,
        ZonedTimestamp, Duration, List, Struct, Map,
    ])
};

const HOLDS: Capabilities = Capabilities {
    attributes: AttributeSupport::Text,
    codecs: &["gzip", "snappy", "zstd"],
    usual_codecs: &["gzip"],
    streams: true,
    read_by: &["Java", "Spark", "Python", "Go"],
    ..Capabilities::table(TYPES)
};

inventory::submit! {
    Registration::new("avro", "Apache Avro: a table stored by row, in compressed blocks", read::open)
        .extensions(&["avro"])
        .magic(&[container::MAGIC])
        .writer(write::create, HOLDS)
}

#[cfg(test)]
tabgrid_conformance::suite!("avro");
