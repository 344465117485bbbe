//! Comma- and tab-separated values: RFC 4180, and the dialects that spreadsheets and people write.

mod dialect;
mod encode;
mod heading;
mod read;
mod sniff;
mod split;
mod write;

use tabgrid_core::{Capabilities, Registration, inventory};
use tabgrid_infer::TEXT_TYPES;
use tabgrid_infer::lines::DELIMITED;

const HOLDS: Capabilities = Capabilities {
    typed: false,
    as_typed: Some(DELIMITED),
    streams: true,
    appends: true,
    read_by: &["Python", "R", "Julia", "MATLAB", "Excel", "DuckDB", "Spark"],
    ..Capabilities::table(TEXT_TYPES)
};

inventory::submit! {
    Registration::new("csv", "Comma-separated values, and other usual delimiters", read::open::<b','>)
        .extensions(&["csv"])
        .sniff(sniff::csv)
        .read_options(dialect::READ_OPTIONS)
        .writer(write::create::<b','>, HOLDS)
        .write_options(dialect::WRITE_OPTIONS)
        .editor(write::edit)
}

inventory::submit! {
    Registration::new("tsv", "Tab-separated values", read::open::<b'\t'>)
        .extensions(&["tsv", "tab"])
        .sniff(sniff::tsv)
        .read_options(dialect::READ_OPTIONS)
        .writer(write::create::<b'\t'>, HOLDS)
        .write_options(dialect::WRITE_OPTIONS)
        .editor(write::edit)
}

#[cfg(test)]
mod tests;
#[cfg(test)]
tabgrid_conformance::suite!("csv");
#[cfg(test)]
tabgrid_conformance::suite!("tsv" as tsv_conformance);
