//! NumPy's `.npz`: a zip archive with one `.npy` file per variable, stored or deflated.

mod read;
mod write;

use tabgrid_core::{Capabilities, Registration, Structure, inventory};

const HOLDS: Capabilities = Capabilities { structure: Structure::Variables, codecs: &["gzip"], ..tabgrid_npy::ARRAY };
/// What each member's name ends with.
const SUFFIX: &str = ".npy";
const DEFLATE: &str = "deflate";

inventory::submit! {
    Registration::new("npz", "NumPy's zip archive of named arrays", read::open)
        .extensions(&["npz"])
        .sniff(read::sniff)
        .writer(write::create, HOLDS)
        .write_options(&[(DEFLATE, "`true` to deflate the members where `--compression` is not given")])
}

#[cfg(test)]
tabgrid_conformance::suite!("npz");
