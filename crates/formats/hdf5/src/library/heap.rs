//! Checks a global heap collection, where values of variable length live, before libhdf5 parses it.
//!
//! The library walks a collection's objects by their sizes, and never returns from one whose size is zero.

use tabgrid_core::{Error, Result};

use super::medium::Medium;

const SIGNATURE: &[u8] = b"GCOL\x01";
/// The library always starts by reading this much of a collection.
const FIRST_READ_BYTES: usize = 4096;
/// Of a collection and of each object in it. Both have their size at byte 8.
const HEADER_BYTES: usize = 16;

/// Fails if `read`, the raw data at `offset`, is the start of a collection whose objects do not add up.
pub(super) fn check(medium: &Medium, offset: u64, read: &[u8]) -> Result<()> {
    if read.len() != FIRST_READ_BYTES || !read.starts_with(SIGNATURE) {
        return Ok(());
    }
    let size_in = |header: &[u8]| u32::from_le_bytes(std::array::from_fn(|byte| header[8 + byte])) as usize;
    let damaged = || Error::damaged(format!("the heap of values at byte {offset} is damaged"));
    let mut whole = read.to_vec();
    if size_in(read) > read.len() {
        if offset + size_in(read) as u64 > medium.blob.size() {
            return medium.check().and(Err(damaged()));
        }
        whole.resize(size_in(read), 0);
        medium.read(offset + read.len() as u64, &mut whole[read.len()..])?;
    }
    let mut rest = whole.get(HEADER_BYTES..size_in(read)).ok_or_else(damaged)?;
    while rest.len() >= HEADER_BYTES {
        // Object 0 is the free space, and its size includes its header.
        let step = if rest[..2] == [0, 0] { size_in(rest) } else { HEADER_BYTES + size_in(rest).next_multiple_of(8) };
        rest = rest.get(step..).filter(|_| step > 0).ok_or_else(damaged)?;
    }
    Ok(())
}
