//! A dictionary of numbers: by position where they are integers in a narrow range, and else by hash.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use multiversion::multiversion;

use super::{slots_for, table};

/// Numbers looked up together.
const RUN: usize = 512;
/// The widest range of integers that is looked up by position.
const WIDEST_RANGE: u64 = 1 << 18;

/// The first slot for a number in a table of `size` slots. The fold lets a float's high bits reach the product.
#[inline(always)]
fn slot_of(value: i64, seed: u64, size: usize) -> usize {
    let bits = value as u64 ^ seed;
    ((bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (size.leading_zeros() + 1)) as usize
}

/// Gives each value the key in its first slot, and lists those for which that is not its own; returns how many.
///
/// Most values are there. Nothing here branches on them, so that cache misses overlap.
#[multiversion(targets = "simd")]
fn look_once(run: &[i64], seed: u64, slots: &[u32], known: &[i64], keys: &mut [u32], missed: &mut [u16; RUN]) -> usize {
    for (key, value) in keys.iter_mut().zip(run) {
        *key = slot_of(*value, seed, slots.len()) as u32;
    }
    let (labels, mut differing) = (if known.is_empty() { &[0] } else { known }, [0u8; RUN]);
    keys.iter_mut().for_each(|key| *key = slots[*key as usize].wrapping_sub(1));
    for ((key, value), differs) in keys.iter().zip(run).zip(&mut differing) {
        *differs = u8::from((labels[(*key as usize).min(labels.len() - 1)] != *value) | (*key == u32::MAX));
    }
    let mut misses = 0;
    for (group, flags) in differing.as_chunks::<16>().0.iter().enumerate() {
        if *flags != [0; 16] {
            for (lane, differs) in flags.iter().enumerate() {
                missed[misses % RUN] = (16 * group + lane) as u16;
                misses += usize::from(*differs);
            }
        }
    }
    misses
}

/// A dictionary of numbers, by their bits.
pub struct Numbers {
    pub values: Vec<i64>,
    slots: Vec<u32>,
    /// The value of the first slot, while values are looked up by position.
    base: Option<i64>,
    seed: u64,
}

impl Default for Numbers {
    fn default() -> Self {
        Self { values: Vec::new(), slots: Vec::new(), base: Some(0), seed: RandomState::default().hash_one(0) }
    }
}

impl Numbers {
    /// Readies the table for `count` values that lie within `range`, if that is known.
    pub fn expect(&mut self, range: Option<(i64, i64)>, count: usize) {
        let Some(base) = self.base else { return };
        let covered = |value: i64| (value.wrapping_sub(base) as u64) < self.slots.len() as u64;
        if range.is_some_and(|(least, most)| covered(least) && covered(most) && most.abs_diff(least) < WIDEST_RANGE) {
            return;
        }
        let range = range
            .map(|range| self.values.iter().fold(range, |(least, most), value| (least.min(*value), most.max(*value))));
        match range
            .filter(|(least, most)| most.abs_diff(*least) < WIDEST_RANGE.min(8 * count.max(self.slots.len()) as u64))
        {
            Some((least, most)) => {
                (self.base, self.slots) = (Some(least), vec![0; most.abs_diff(least) as usize + 1]);
                self.values.iter().zip(1..).for_each(|(value, key)| self.slots[value.abs_diff(least) as usize] = key);
            }
            None => (self.base, self.slots) = (None, Vec::new()),
        }
    }

    /// Appends the key of each value.
    pub fn keys_of(&mut self, values: &[i64], keys: &mut Vec<u32>) {
        let start = keys.len();
        keys.resize(start + values.len(), 0);
        for (run, keys) in values.chunks(RUN).zip(keys[start..].chunks_mut(RUN)) {
            match self.base {
                Some(base) => self.by_position(run, base, keys),
                None => self.by_hash(run, keys),
            }
        }
    }

    fn by_position(&mut self, run: &[i64], base: i64, keys: &mut [u32]) {
        let (slots, known) = (&mut self.slots[..], &mut self.values);
        for (key, value) in keys.iter_mut().zip(run) {
            *key = key_in(&mut slots[value.wrapping_sub(base) as usize], *value, known);
        }
    }

    fn by_hash(&mut self, run: &[i64], keys: &mut [u32]) {
        let (known, seed) = (&mut self.values, self.seed);
        // With room for the whole run, the loops below never have to grow the table.
        if self.slots.len() < slots_for(known.len()).max(known.len() + 2 * run.len()) {
            let size = slots_for(2 * known.len() + run.len());
            self.slots = table(size, known.iter().map(|value| slot_of(*value, seed, size)));
        }
        let (slots, mut missed) = (&mut self.slots[..], [0u16; RUN]);
        let search = |value: i64, slots: &mut [u32], known: &mut Vec<i64>| {
            let mut at = slot_of(value, seed, slots.len());
            while slots[at] != 0 && known[slots[at] as usize - 1] != value {
                at = (at + 1) & (slots.len() - 1);
            }
            key_in(&mut slots[at], value, known)
        };
        if has_few_changes(run) {
            let mut rest = keys;
            for same in run.chunk_by(|a, b| a == b) {
                rest.split_off_mut(..same.len()).unwrap_or_default().fill(search(same[0], slots, known));
            }
            return;
        }
        let misses = look_once(run, seed, slots, known, keys, &mut missed);
        for position in missed[..misses].iter().map(|position| usize::from(*position)) {
            keys[position] = search(run[position], slots, known);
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

/// Whether a few pairs of neighbours are all equal, as in a sorted column or a grid's outer coordinate.
fn has_few_changes(run: &[i64]) -> bool {
    run.array_windows().step_by(RUN / 16).all(|[a, b]| a == b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_get_keys_in_the_order_first_met_however_long_their_runs() {
        for (run, step) in [1, 7, 400, 3000].into_iter().flat_map(|run| [(run, 1), (run, 1 << 40)]) {
            let expected: Vec<u32> = (0..20_001).map(|row| row / run % 900).collect();
            let values: Vec<i64> = expected.iter().map(|key| 5 - i64::from(*key) * step).collect();
            let (mut dictionary, mut keys) = (Numbers::default(), Vec::new());
            dictionary.expect(Some((5 - 899 * step, 5)), values.len());
            values.chunks(4097).for_each(|values| dictionary.keys_of(values, &mut keys));
            assert!(keys == expected, "runs of {run}, steps of {step}");
            assert!(keys.iter().map(|key| dictionary.values[*key as usize]).eq(values));
        }
    }
}
