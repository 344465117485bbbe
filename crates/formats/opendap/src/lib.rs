//! OPeNDAP services, by version 2 of the Data Access Protocol (NASA ESE-RFC-004).
//!
//! The tree comes from the `.dds` and `.das` responses. Each read asks for a `.dods` response with the selection
//! as its constraint, so only those values travel.

mod das;
mod dds;
mod read;
mod tokens;
mod tree;
mod xdr;

use tabgrid_core::{Registration, inventory};

inventory::submit! {
    Registration::new("opendap", "OPeNDAP (DAP2) services: arrays, grids and flat sequences", read::open)
        .sniff(read::sniff)
}
