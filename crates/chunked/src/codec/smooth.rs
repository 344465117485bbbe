//! Finds repeats in one byte plane of numbers that change slowly.
//!
//! Such a plane wavers between a few values. A general compressor looks up four bytes at a time, and walks long
//! chains of candidates that all start alike. A longer key tells them apart at once. Every position is looked up
//! before any is compared, so that no branch depends on a lookup.
//! Invariant: a repeat is reported only for bytes that were compared.

use std::hint::select_unpredictable;

use multiversion::multiversion;

use super::blocks::{LONGEST_REPEAT, Repeat, WINDOW_BYTES};

const SLOT_BITS: u32 = 13;
const SHORTEST_KEY: usize = 6;
const LONGEST_KEY: usize = 12;
const SHORTEST: usize = 4;
/// Positions that are looked up together.
const TILE: usize = 1024;
/// Bytes that are compared at once.
const STEP: usize = 32;

pub(super) struct Search {
    key_bytes: usize,
    /// The last position with each hash, plus other bits of its hash. Equal keys thus differ by their distance.
    slots: [u32; 1 << SLOT_BITS],
    repeats: Vec<Repeat>,
    /// Room for the steps of a lookup.
    steps: [[u32; TILE + LONGEST_KEY]; 3],
}

impl Search {
    /// For a plane in which this share of the bytes differ from the one before. A key spans about two such changes.
    pub fn new(changes: f64) -> Self {
        let key_bytes = ((1.8 / changes) as usize).clamp(SHORTEST_KEY, LONGEST_KEY);
        Self { key_bytes, slots: [0; 1 << SLOT_BITS], repeats: Vec::new(), steps: [[0; TILE + LONGEST_KEY]; 3] }
    }

    /// The repeats in the block from `start` to the end of `plane`.
    pub fn find(&mut self, plane: &[u8], start: usize) -> &[Repeat] {
        self.repeats.clear();
        find(self, plane, start);
        &self.repeats
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+bmi1+bmi2+lzcnt", "x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn find(search: &mut Search, plane: &[u8], start: usize) {
    // For each position of a tile: where to look, and whether a repeat seems to start there.
    let (mut distances, mut starts) = ([1; TILE], [0; TILE + STEP]);
    let (mut covered, last) = (start, plane.len().saturating_sub(STEP));
    for first in (start.max(1)..last).step_by(TILE) {
        let count = TILE.min(last - first);
        let bytes = &plane[first - 1..first + count + LONGEST_KEY];
        if bytes[1..] == bytes[..bytes.len() - 1] {
            distances.fill(1);
        } else {
            look_up(search, &bytes[1..], first, &mut distances[..count]);
        }
        for ((starts, distance), run) in starts.iter_mut().zip(&distances[..count]).zip(bytes.array_windows()) {
            let [a, b, c, d, e] = *run;
            *starts = u8::from((*distance > 1) | ((a ^ b) | (a ^ c) | (a ^ d) | (a ^ e) == 0));
        }
        let mut at = covered.max(first);
        while at < first + count {
            let ahead = starts[at - first..].first_chunk().map_or(0, |ahead| u128::from_le_bytes(*ahead));
            at += ahead.trailing_zeros() as usize / 8;
            if ahead == 0 || at >= first + count {
                continue;
            }
            let same = |at: usize, distance: usize| common_start(&plane[at..], &plane[at - distance..]);
            let far = usize::from(distances[at - first]);
            let (by_run, by_far) = (same(at, 1), same(at, far));
            // Where a longer run starts here, its first byte and the rest cost less.
            let is_far = (by_far > by_run + 2) & (by_far > same(at + 1, 1));
            let (mut length, distance) = select_unpredictable(is_far, (by_far, far), (by_run, 1));
            let mut more = length;
            while more == STEP && at + length <= last {
                more = same(at + length, distance);
                length += more;
            }
            if length < SHORTEST {
                at += 1;
                continue;
            }
            while length >= SHORTEST {
                let piece = length.min(LONGEST_REPEAT);
                search.repeats.push(Repeat {
                    literals: (at - covered) as u16,
                    length: piece as u16,
                    distance: distance as u16,
                });
                (at, covered, length) = (at + piece, at + piece, length - piece);
            }
        }
    }
}

/// Remembers the key at each position of `bytes`, which lie at `first`, and gives the distance to its last use, or 1.
#[inline(always)]
fn look_up(search: &mut Search, bytes: &[u8], first: usize, distances: &mut [u16]) {
    let Search { key_bytes, slots, steps: [words, entries, found], .. } = search;
    for (word, &[a, b, c, d]) in words.iter_mut().zip(bytes.array_windows()) {
        *word = u32::from(a) + 251 * u32::from(b) + 63_029 * u32::from(c) + 15_820_279 * u32::from(d);
    }
    // Three words, which may overlap, cover a key.
    let last = (*key_bytes - 4).min(LONGEST_KEY - 4);
    for at in 0..distances.len().min(TILE) {
        let term = |start: usize, factor: u32| words[at + start].wrapping_mul(factor);
        let hash = term(0, 0x9e37_79b1).wrapping_add(term(last / 2, 0x85eb_ca87)).wrapping_add(term(last, 0xc2b2_ae3d));
        (found[at], entries[at]) = (hash >> (32 - SLOT_BITS), (hash << 16).wrapping_add((first + at) as u32));
    }
    for (found, entry) in found.iter_mut().zip(&*entries).take(distances.len()) {
        *found = std::mem::replace(&mut slots[*found as usize % (1 << SLOT_BITS)], *entry);
    }
    let reach = first.min(WINDOW_BYTES) as u32;
    for (((distance, found), entry), at) in distances.iter_mut().zip(&*found).zip(&*entries).zip(0u32..) {
        let back = entry.wrapping_sub(*found);
        *distance = if back.wrapping_sub(1) < (reach + at).min(WINDOW_BYTES as u32) { back as u16 } else { 1 };
    }
}

/// How many of their first [`STEP`] bytes are the same, counted from the first.
#[inline(always)]
fn common_start(later: &[u8], earlier: &[u8]) -> usize {
    let (later, earlier) = (&later[..STEP], &earlier[..STEP]);
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8};
        // SAFETY: every x86-64 processor has SSE2, and each half lies within its slice.
        let same = |start: usize| unsafe {
            let [a, b] = [later, earlier].map(|bytes| _mm_loadu_si128(bytes[start..].as_ptr().cast()));
            (_mm_movemask_epi8(_mm_cmpeq_epi8(a, b)) as u32) << start
        };
        (same(0) | same(16)).trailing_ones() as usize
    }
    #[cfg(not(target_arch = "x86_64"))]
    common_start_plainly(later, earlier)
}

#[cfg(any(test, not(target_arch = "x86_64")))]
fn common_start_plainly(later: &[u8], earlier: &[u8]) -> usize {
    later.iter().zip(earlier).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn vectors_count_what_bytes_count(earlier: [u8; STEP], flips: [u8; STEP]) {
            for same in 0..=STEP {
                let later: [u8; STEP] = std::array::from_fn(|at| earlier[at] ^ if at < same { 0 } else { flips[at] & 0x81 });
                prop_assert_eq!(common_start(&later, &earlier), common_start_plainly(&later, &earlier));
            }
        }
    }
}
