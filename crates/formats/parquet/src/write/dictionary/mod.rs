//! Dictionaries that give each distinct value the next free key.
//!
//! A run of values is first looked up without a branch, so that cache misses overlap. Only those that were not found
//! so are then searched for, or added. Slots hold a key plus one, so that a fresh table of zeros is empty.
//! Invariant: hashes are seeded per process, and keys depend only on the order of the values.

mod lattice;
mod numbers;
mod placed;
mod strings;

pub use lattice::Kind;
use multiversion::multiversion;
pub use numbers::Numbers;
pub use strings::{MOST_BYTES, Strings, head_of};

/// Values looked up together.
const RUN: usize = 512;
/// The key that an empty slot gives.
const UNKNOWN: u32 = u32::MAX;
const FIRST_SLOTS: usize = 1 << 8;

/// Sparse tables save mispredicted probes, until they outgrow the cache. More keys never get fewer slots.
fn slots_for(keys: usize) -> usize {
    (8 * keys).min(1 << 17).max(3 * keys).next_power_of_two().max(FIRST_SLOTS)
}

/// A table of `size` slots that holds these keys, each after its hash.
fn table(size: usize, keys: impl Iterator<Item = (usize, u32)>) -> Vec<u32> {
    let mut slots = vec![0; size];
    for (mut slot, key) in keys {
        while slots[slot & (size - 1)] != 0 {
            slot += 1;
        }
        slots[slot & (size - 1)] = key + 1;
    }
    slots
}

/// One for each value of a run.
type Bits = [u64; RUN / 64];

#[multiversion(targets = "simd")]
fn unknown(keys: &[u32; RUN]) -> Bits {
    let mut words = [0; RUN / 64];
    for (word, keys) in words.iter_mut().zip(keys.as_chunks::<64>().0) {
        for (bit, key) in keys.iter().enumerate() {
            *word |= u64::from(*key == UNKNOWN) << bit;
        }
    }
    words
}

/// Replaces each unknown key with what `find` gives for its position, and returns the bits of those.
#[inline(always)]
fn fill_in(keys: &mut [u32; RUN], mut find: impl FnMut(usize) -> u32) -> Bits {
    let unknown = unknown(keys);
    each_bit(unknown, |at| keys[at] = find(at));
    unknown
}

/// Visits the position of each set bit.
#[inline(always)]
fn each_bit(words: impl IntoIterator<Item = u64>, mut visit: impl FnMut(usize)) {
    for (number, mut word) in words.into_iter().enumerate() {
        while word != 0 {
            visit(64 * number + word.trailing_zeros() as usize);
            word &= word - 1;
        }
    }
}

/// The key in `slot`, which `value` takes if it is free.
#[inline(always)]
fn key_in(slot: &mut u32, value: i64, known: &mut Vec<i64>) -> u32 {
    if *slot == 0 {
        known.push(value);
        *slot = known.len() as u32;
    }
    *slot - 1
}
