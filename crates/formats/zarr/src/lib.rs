//! Zarr, versions 2 and 3, as zarr-python and xarray read and write it: a folder, a zip archive or a prefix in an
//! object store, with JSON metadata and one file per chunk or shard.

mod chunks;
mod codecs;
mod edit;
mod fetch;
mod metadata;
mod read;
mod store;
#[cfg(test)]
mod tests;
mod write;

use tabgrid_core::{AttributeSupport, Capabilities, Kind, OptionDoc, Registration, Structure, Types, inventory};

const HOLDS: Capabilities = Capabilities {
    nested_types: Types::FIXED_WIDTH,
    named_dimensions: true,
    marks_unlimited: false,
    attributes: AttributeSupport::Json,
    chunked: true,
    codecs: &["zstd", "gzip", "lz4", "blosc-lz4", "blosc-zstd"],
    usual_codecs: &["zstd", "gzip", "blosc-lz4", "blosc-zstd"],
    appends: true,
    writes_regions: true,
    edits_attributes: true,
    partial_reads: true,
    read_by: &["Python", "xarray", "R", "Julia", "JavaScript", "GDAL"],
    ..Capabilities::grid(Structure::Tree, Types::FIXED_WIDTH.and(&[Kind::Text, Kind::Binary, Kind::Struct]))
};

const WRITE_OPTIONS: &[OptionDoc] = &[
    ("version", "2 or 3 (the default)"),
    ("root", "`group` (the default), or `array` for a store that is one bare array"),
    (
        "shards",
        "store chunks together in shards of this shape or size: `time=100,lat=500`, `100,500`, `256MB` or `none`",
    ),
];

inventory::submit! {
    Registration::new("zarr", "Zarr 2 and 3: chunked arrays in a folder, zip archive or object store", read::open)
        .extensions(&["zarr"])
        .sniff(store::sniff)
        .writer(write::create, HOLDS)
        .write_options(WRITE_OPTIONS)
        .editor(edit::begin)
}

#[cfg(test)]
tabgrid_conformance::suite!("zarr");
