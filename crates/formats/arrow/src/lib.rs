//! Arrow IPC, also known as Feather 2: a stream of messages, and in a file a footer that lists them.

mod edit;
mod index;
mod read;
#[cfg(test)]
mod tests;
mod write;

use tabgrid_core::{AttributeSupport, Capabilities, Kind, Registration, Types, inventory};

const CODECS: &[&str] = &["none", "lz4", "zstd"];

const HOLDS: Capabilities = Capabilities {
    attributes: AttributeSupport::Text,
    row_groups: true,
    codecs: CODECS,
    usual_codecs: CODECS,
    streams: true,
    appends: true,
    partial_reads: true,
    read_by: &["Python", "R", "Julia", "MATLAB", "Java", "JavaScript"],
    ..Capabilities::table(Types::ALL.without(&[Kind::Complex, Kind::FixedText, Kind::Char]))
};

inventory::submit! {
    Registration::new("arrow", "Arrow IPC or Feather: a table as it lies in memory", read::open)
        .extensions(&["arrow", "feather", "arrows", "ipc"])
        .magic(&[index::MAGIC, index::FEATHER_1])
        .sniff(index::sniff_stream)
        .writer(write::create, HOLDS)
        .write_options(&[("kind", "file, or stream (the default for .arrows and standard output)")])
        .editor(edit::begin)
}

#[cfg(test)]
tabgrid_conformance::suite!("arrow");
