//! HDF5, as h5py, MATLAB, PyTables and the rest write it.
//!
//! libhdf5 keeps the tree and the chunk indexes, reading through a file driver of ours, so that local, remote and
//! journaled files take one path. Values bypass it: chunks are decoded and encoded on all cores, outside its lock.
//! The public items are for formats that are built on HDF5.

mod dataset;
mod library;
mod marks;
mod read;
#[cfg(test)]
mod tests;
mod values;
mod write;

pub use dataset::Dataset;
pub use library::space::{Extent, UNLIMITED};
pub use library::{c_text, lock, start};
pub use read::{Catalog, Hdf5Source, Scales, Strings, has_signature, root_has_attribute};
use tabgrid_core::{AttributeSupport, Capabilities, Kind, OptionDoc, Registration, Structure, Types, inventory};
pub use values::{Cells, Form, References};
pub use write::{Attachment, Writer, chunks_for, filters_for};

pub const EXTENSIONS: &[&str] = &["h5", "hdf5", "he5"];

pub const READ_OPTIONS: &[OptionDoc] =
    &[("wide_floats", "`round` takes the nearest float64 for a long double that has no exact one")];

const TYPES: Types = Types::NUMBERS.and(&[
    Kind::Bool,
    Kind::Float16,
    Kind::Complex,
    Kind::Text,
    Kind::FixedText,
    Kind::Char,
    Kind::Binary,
    Kind::FixedBinary,
    Kind::List,
    Kind::FixedList,
    Kind::Struct,
]);

const HOLDS: Capabilities = Capabilities {
    named_dimensions: true,
    attributes: AttributeSupport::Arrays,
    links: true,
    chunked: true,
    codecs: &["gzip", "zstd", "lz4", "blosc-lz4", "blosc-zstd"],
    usual_codecs: &["gzip"],
    appends: true,
    writes_regions: true,
    edits_attributes: true,
    partial_reads: true,
    read_by: &["Python", "R", "MATLAB", "Julia", "C", "Fortran", "Java"],
    ..Capabilities::grid(Structure::Tree, TYPES)
};

inventory::submit! {
    Registration::new("hdf5", "HDF5: typed arrays and attributes in a tree of groups", read::open)
        .extensions(EXTENSIONS)
        .sniff(read::sniff)
        .read_options(READ_OPTIONS)
        .writer(write::create, HOLDS)
        .editor(write::edit)
        .warm_up(start)
}

#[cfg(test)]
tabgrid_conformance::suite!("hdf5");
