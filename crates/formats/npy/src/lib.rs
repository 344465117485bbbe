//! NumPy's `.npy`, versions 1.0 to 3.0: a text header, then one uncompressed array.

mod descr;
mod edit;
mod header;
mod read;
mod write;

pub use header::Header;
pub use read::Arrays;
use tabgrid_core::{Capabilities, Kind, Registration, Structure, Types, inventory};

/// What one array can be.
pub const ARRAY: Capabilities = Capabilities {
    nested_types: Types::FIXED_WIDTH.and(&[Kind::Struct, Kind::FixedList]),
    marks_unlimited: false,
    partial_reads: true,
    read_by: &["Python", "Julia", "R", "C++"],
    ..Capabilities::grid(Structure::Array, Types::FIXED_WIDTH.and(&[Kind::Struct]))
};

const HOLDS: Capabilities = Capabilities { streams: true, appends: true, writes_regions: true, ..ARRAY };

inventory::submit! {
    Registration::new("npy", "NumPy's file of one array", read::open)
        .extensions(&["npy"])
        .magic(&[header::MAGIC])
        .writer(write::create, HOLDS)
        .editor(edit::begin)
}

#[cfg(test)]
tabgrid_conformance::suite!("npy");
