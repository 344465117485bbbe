//! Fixed-width text: a table whose columns lie at the same character positions on every line.

mod columns;
mod read;
mod split;
mod write;

use tabgrid_core::{Capabilities, Registration, inventory};
use tabgrid_infer::TEXT_TYPES;
use tabgrid_infer::lines::DELIMITED;

const HOLDS: Capabilities = Capabilities {
    typed: false,
    as_typed: Some(DELIMITED),
    streams: true,
    read_by: &["Python", "R", "Fortran", "SAS", "Excel"],
    ..Capabilities::table(TEXT_TYPES)
};

inventory::submit! {
    Registration::new("fwf", "Text in columns of fixed width", read::open)
        .extensions(&["fwf"])
        .read_options(read::OPTIONS)
        .writer(write::create, HOLDS)
}

#[cfg(test)]
mod tests;
#[cfg(test)]
tabgrid_conformance::suite!("fwf");
