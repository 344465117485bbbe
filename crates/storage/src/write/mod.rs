//! New outputs.

pub mod destination;
pub mod staging;
pub mod stream;
