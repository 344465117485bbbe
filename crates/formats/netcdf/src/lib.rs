//! NetCDF: the classic formats (CDF-1, CDF-2 and CDF-5), and NetCDF-4, which is a convention on HDF5.

mod classic;
mod dispatch;
mod enhanced;
mod kind;
mod names;
#[cfg(test)]
mod tests;
mod types;

use tabgrid_core::{AttributeSupport, Capabilities, Kind, OptionDoc, Registration, Structure, Types, inventory};

const EXTENSIONS: &[&str] = &["nc", "nc4", "cdf"];

const WRITE_OPTIONS: &[OptionDoc] =
    &[("kind", "netcdf4 (the default), netcdf4-classic, classic, 64bit-offset or cdf5")];

const TYPES: Types = Types::NUMBERS.and(&[
    Kind::Char,
    Kind::Text,
    Kind::FixedText,
    Kind::FixedBinary,
    Kind::Complex,
    Kind::List,
    Kind::Struct,
]);

const HOLDS: Capabilities = Capabilities {
    nested_types: TYPES.and(&[Kind::FixedList]),
    named_dimensions: true,
    attributes: AttributeSupport::Lists,
    chunked: true,
    codecs: &["gzip", "zstd", "blosc-lz4", "blosc-zstd"],
    usual_codecs: &["gzip"],
    appends: true,
    writes_regions: true,
    edits_attributes: true,
    partial_reads: true,
    read_by: &["Python", "R", "MATLAB", "Julia", "C", "Fortran", "Java", "NCO", "CDO", "GDAL"],
    ..Capabilities::grid(Structure::Tree, TYPES)
};

inventory::submit! {
    Registration::new("netcdf", "NetCDF, classic and version 4: variables on named dimensions", dispatch::open)
        .extensions(EXTENSIONS)
        .magic(&[b"CDF\x01", b"CDF\x02", b"CDF\x05"])
        .sniff(dispatch::sniff)
        .read_options(tabgrid_hdf5::READ_OPTIONS)
        .writer(dispatch::create, HOLDS)
        .write_options(WRITE_OPTIONS)
        .narrow(kind::narrow)
        .editor(dispatch::edit)
        .warm_up(tabgrid_hdf5::start)
}

#[cfg(test)]
tabgrid_conformance::suite!("netcdf");
