//! Numbers between white space, with no header and with `#` comments, as `numpy.loadtxt` and `savetxt` have them.

mod read;
mod split;
mod write;

use tabgrid_core::{Capabilities, Registration, Structure, Types, inventory};

const HOLDS: Capabilities = Capabilities {
    typed: false,
    ranks: (1, 2),
    streams: true,
    appends: true,
    read_by: &["Python", "R", "Julia", "MATLAB", "gnuplot"],
    ..Capabilities::grid(Structure::Array, Types::NUMBERS)
};

inventory::submit! {
    Registration::new("text", "Numbers between white space, with no header", read::open)
        .extensions(&["txt"])
        .sniff(read::sniff)
        .read_options(read::OPTIONS)
        .writer(write::create, HOLDS)
        .editor(write::edit)
}

#[cfg(test)]
mod tests;
#[cfg(test)]
tabgrid_conformance::suite!("text");
