//! New outputs.

pub mod destination;
pub mod flat;
pub mod positioned;
pub mod reserve;
pub mod staging;
pub mod stream;
