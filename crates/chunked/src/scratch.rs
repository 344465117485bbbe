//! Working buffers that a thread keeps, so that a chunk costs no fresh pages and no clearing.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

/// Larger buffers go back to the allocator: kept, they would count against the memory budget for good.
const KEPT_BYTES: usize = 16 << 20;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// A borrowed buffer. It starts with whatever its last user left in it.
pub struct Scratch {
    bytes: Vec<u8>,
    length: usize,
}

impl Scratch {
    pub fn new(length: usize) -> Self {
        let spare = SPARE.with_borrow_mut(Vec::pop).filter(|bytes| bytes.len() >= length);
        Self { bytes: spare.unwrap_or_else(|| vec![0; length]), length }
    }

    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }
}

impl Deref for Scratch {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.length]
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.bytes.len() <= KEPT_BYTES {
            SPARE.with_borrow_mut(|spare| spare.push(std::mem::take(&mut self.bytes)));
        }
    }
}
