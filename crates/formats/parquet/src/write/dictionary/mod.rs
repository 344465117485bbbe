//! Dictionaries that give each distinct value the next free key.
//!
//! Slots hold a key plus one, so that a fresh table of zeros is empty. Hashes are seeded per process;
//! keys depend only on the order of the values.

mod numbers;
mod strings;

pub use numbers::Numbers;
pub use strings::{MOST_BYTES, Strings, head_of};

const FIRST_SLOTS: usize = 1 << 8;
/// Sparse tables save mispredicted probes, until they outgrow the cache.
fn slots_for(keys: usize) -> usize {
    (keys * if keys < 1 << 14 { 8 } else { 3 }).next_power_of_two().max(FIRST_SLOTS)
}

/// A table of `size` slots that holds keys with these hashes.
fn table(size: usize, hashes: impl Iterator<Item = usize>) -> Vec<u32> {
    let mut slots = vec![0; size];
    for (mut slot, key) in hashes.zip(1..) {
        while slots[slot & (size - 1)] != 0 {
            slot += 1;
        }
        slots[slot & (size - 1)] = key;
    }
    slots
}
