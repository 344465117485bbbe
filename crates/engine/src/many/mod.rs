//! Many files, or many groups, as one dataset.

mod grids;
pub mod hive;
mod members;
mod tables;
pub(crate) mod types;

pub(crate) use grids::join_grids;
pub(crate) use members::{Member, Members, Opener};
pub(crate) use tables::join_tables;
