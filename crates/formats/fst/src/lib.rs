//! The fst format of R's package of that name: hashed headers, then each column in small compressed blocks.

mod codec;
mod header;
mod kinds;
mod numbers;
mod packing;
mod read;
mod text;
mod write;

use tabgrid_core::{Capabilities, Feed, Registration, inventory};
use tabgrid_rvector::{ReadSettings, TYPES};

const HOLDS: Capabilities = Capabilities {
    feed: Feed::Regions,
    codecs: &["lz4", "zstd"],
    usual_codecs: &["lz4", "zstd"],
    partial_reads: true,
    read_by: &["R"],
    ..Capabilities::table(TYPES)
};

inventory::submit! {
    Registration::new("fst", "R's fst: one data frame, with random access to rows and columns", read::open)
        .extensions(&["fst"])
        .sniff(header::sniff)
        .read_options(&[ReadSettings::ENCODING, ReadSettings::TIMES])
        .writer(write::create, HOLDS)
}

#[cfg(test)]
tabgrid_conformance::suite!("fst");
