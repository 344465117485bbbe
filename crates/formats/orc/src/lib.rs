//! Apache ORC: stripes of column streams, then a footer that lists them.
//!
//! The streams are coded here. `orc-rust` 0.9 misreads the fractional times before 1970 that pyarrow writes,
//! and its writer panics on some runs of integers.

mod codec;
mod decode;
mod encode;
mod proto;
mod read;
mod runs;
mod schema;
mod tail;
#[cfg(test)]
mod tests;
mod times;
mod write;

use tabgrid_core::{AttributeSupport, Capabilities, Kind, Registration, Types, inventory};

const CODECS: &[&str] = &["zstd", "gzip", "snappy", "lz4"];

#[rustfmt::skip]
const TYPES: Types = {
    use Kind::*;
    Types::SIGNED.and(&[Bool, Float32, Float64, Decimal, Text, Binary, Date, Timestamp, ZonedTimestamp, Duration, List, Struct, Map])
};

const HOLDS: Capabilities = Capabilities {
    attributes: AttributeSupport::Text,
    row_groups: true,
    codecs: CODECS,
    usual_codecs: CODECS,
    streams: true,
    partial_reads: true,
    read_by: &["Java", "Spark", "Hive", "Python"],
    ..Capabilities::table(TYPES)
};

inventory::submit! {
    Registration::new("orc", "Apache ORC: a table stored by column, in stripes", read::open)
        .extensions(&["orc"])
        .sniff(tail::sniff)
        .read_options(&[("timestamps", "their unit: ns (the default), or us for years outside 1678 to 2261")])
        .writer(write::create, HOLDS)
}

#[cfg(test)]
tabgrid_conformance::suite!("orc");
