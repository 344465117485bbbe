//! The encodings inside a page, as Parquet's `Encodings.md` defines them.

pub mod bits;
pub mod delta;
pub mod hybrid;
pub mod varint;

use tabgrid_core::Error;

pub fn cut_short() -> Error {
    Error::damaged("a page holds fewer values than its header says")
}
