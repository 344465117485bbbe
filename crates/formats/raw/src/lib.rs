//! Flat binary: the bare values of one array, in C order. The user says what they are.

mod read;
mod write;

use tabgrid_core::{Capabilities, Kind, OptionDoc, Registration, Structure, Types, inventory};

const HOLDS: Capabilities = Capabilities {
    typed: false,
    streams: true,
    appends: true,
    writes_regions: true,
    marks_unlimited: false,
    partial_reads: true,
    read_by: &["anything that is told the type and the shape"],
    ..Capabilities::grid(Structure::Array, Types::NUMBERS.and(&[Kind::Bool, Kind::Float16, Kind::Complex]))
};

const READ_OPTIONS: &[OptionDoc] = &[
    ("dtype", "the type of the values, such as `<f8`, `>i2` or `float32`; required"),
    ("shape", "such as `10x20`; one size may be -1 to stand for the rest of the file"),
    ("offset", "the bytes before the first value"),
    ("order", "`C` (the default) or `F`, where the first dimension varies fastest"),
];

const WRITE_OPTIONS: &[OptionDoc] = &[
    ("dtype", "the type to write, such as `>f4`; the default is the values' own, little-endian"),
    ("shape", "for `put`: the shape of the target"),
    ("offset", "for an edit: the bytes before the target's first value"),
];

inventory::submit! {
    Registration::new("raw", "flat binary values with no header", read::open)
        .extensions(&["bin", "raw"])
        .read_options(READ_OPTIONS)
        .writer(write::create, HOLDS)
        .write_options(WRITE_OPTIONS)
        .editor(write::edit)
}

#[cfg(test)]
tabgrid_conformance::suite!("raw");
