//! R's `saveRDS` format: one serialized object, usually compressed as a whole.
//!
//! A data frame is a table, an array is a variable, and a list is a group of those.

mod attributes;
mod object;
mod packing;
mod parse;
mod plan;
mod read;
mod serialize;
mod tree;
mod vector;
mod write;

use tabgrid_core::{AttributeSupport, Capabilities, Registration, Structure, inventory};
use tabgrid_rvector::{ReadSettings, TYPES};

const HOLDS: Capabilities = Capabilities {
    nulls: true,
    native_tables: true,
    named_dimensions: true,
    marks_unlimited: false,
    attributes: AttributeSupport::Lists,
    codecs: &["gzip"],
    usual_codecs: &["gzip"],
    streams: true,
    read_by: &["R", "Python"],
    ..Capabilities::grid(Structure::Tree, TYPES)
};

inventory::submit! {
    Registration::new("rds", "R's RDS: data frames, matrices, arrays, and lists of them", read::open)
        .extensions(&["rds"])
        .sniff(packing::sniff)
        .read_options(&[
            ReadSettings::ENCODING,
            ReadSettings::TIMES,
            ("row_names", "read a data frame's row names as a first column of this name"),
        ])
        .writer(write::create, HOLDS)
        .write_options(&[
            ("compress", "`bzip2` or `xz`, in place of `--compression`"),
            ("version", "the serialization version: 3 (the default), or 2 for R before 3.5"),
        ])
}

#[cfg(test)]
tabgrid_conformance::suite!("rds");
