//! The JSON documents of a store, and what they mean.

pub mod array;
pub mod attributes;
pub mod describe;
pub mod dtype;
pub mod fill;
pub mod hierarchy;
pub mod json;

use tabgrid_core::{Error, Options, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V2 = 2,
    V3 = 3,
}

impl Version {
    /// The version that the writer's options ask for.
    pub fn chosen(options: &Options) -> Result<Self> {
        match options.get("version") {
            None | Some("3") => Ok(Self::V3),
            Some("2") => Ok(Self::V2),
            Some(other) => Err(Error::usage(format!("Zarr has no version `{other}`")).help("choose 2 or 3")),
        }
    }
}
