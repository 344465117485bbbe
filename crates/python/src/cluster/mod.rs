//! Work that several processes share. Each opens the same dataset and makes the same plan, so that only the
//! number of a part, or the bounds of a block, has to travel.

mod parts;
mod staging;
mod store;

pub use parts::{Cursor, Outline, outlines};
pub use staging::Staging;
pub use store::StoreCopy;
