//! HDF4's scientific data sets, as MODIS and other older satellite products store them. They are only read.

mod array;
mod calibration;
mod catalog;
mod coders;
mod elements;
mod number;
mod old_catalog;
mod read;
mod vset;

use tabgrid_core::{Registration, inventory};

inventory::submit! {
    Registration::new("hdf4", "HDF4 scientific data sets", read::open)
        .extensions(&["hdf", "hdf4", "h4", "he4"])
        .magic(&[elements::MAGIC])
.read_options(&[("packing", "what `add_offset` means: `hdf4` for scale * (raw - offset), or `cf` for scale * raw + offset")])
}
