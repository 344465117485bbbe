//! A dictionary of numbers: by their place on a lattice where they have one, and else by hash.
//!
//! Invariant: a value's key is in one of the two tables.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use multiversion::multiversion;

use super::lattice::{Kind, Lattice};
use super::placed::Placed;
use super::{RUN, UNKNOWN, fill_in, key_in, slots_for, table};
use crate::encoding::hybrid::run_length;

/// The first slot for a number in a table of `size` slots. The fold lets a float's high bits reach the product.
#[inline(always)]
fn slot_of(value: i64, seed: u64, size: usize) -> usize {
    let bits = value as u64 ^ seed;
    ((bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (size.leading_zeros() + 1)) as usize
}

/// Gives each value the key in its first slot, if that is its own.
#[multiversion(targets = "simd")]
fn look_once(run: &[i64], seed: u64, slots: &[u32], known: &[i64], keys: &mut [u32]) {
    for (key, value) in keys.iter_mut().zip(run) {
        *key = slot_of(*value, seed, slots.len()) as u32;
    }
    keys.iter_mut().for_each(|key| *key = slots[*key as usize].wrapping_sub(1));
    let known = if known.is_empty() { &[0] } else { known };
    for (key, value) in keys.iter_mut().zip(run) {
        *key |= if known[(*key as usize).min(known.len() - 1)] == *value { 0 } else { UNKNOWN };
    }
}

/// A dictionary of numbers, by their bits.
pub struct Numbers {
    pub values: Vec<i64>,
    placed: Option<Placed>,
    hashed: Hashed,
}

struct Hashed {
    slots: Vec<u32>,
    count: usize,
    seed: u64,
}

impl Numbers {
    /// An empty one, for values like the `first`.
    pub fn new(first: &[i64], kind: Kind) -> Self {
        let placed = Lattice::around(first, kind).map(|lattice| Placed::new(lattice, first));
        let hashed = Hashed { slots: Vec::new(), count: 0, seed: RandomState::default().hash_one(0) };
        Self { values: Vec::new(), placed, hashed }
    }

    /// The number of labels, with those that wait for their keys.
    pub fn count(&self) -> usize {
        self.values.len() + self.placed.as_ref().map_or(0, |placed| placed.waiting)
    }

    /// Appends the key of each value to those of the page. They are final after [`end_page`](Self::end_page).
    pub fn keys_of(&mut self, values: &[i64], keys: &mut Vec<u32>) {
        for run in values.chunks(RUN) {
            if has_few_changes(run) {
                let mut rest = run;
                while let Some([value, others @ ..]) = rest.split_off(..run_length(rest)) {
                    keys.resize(keys.len() + 1 + others.len(), self.key_of(*value));
                }
            } else {
                self.keys_of_run(run, keys);
            }
        }
    }

    pub fn end_page(&mut self, keys: &mut [u32]) {
        self.placed.iter_mut().for_each(|placed| placed.settle(&mut self.values, keys));
    }

    fn key_of(&mut self, value: i64) -> u32 {
        let placed = self.placed.as_mut().and_then(|placed| placed.key_of(value, &mut self.values));
        placed.unwrap_or_else(|| self.hashed.key_of_one(value, &mut self.values))
    }

    fn keys_of_run(&mut self, run: &[i64], keys: &mut Vec<u32>) {
        let Self { values: known, placed, hashed } = self;
        let Some(by_place) = placed else {
            let mut found = [0; RUN];
            hashed.make_room(run.len(), known);
            look_once(run, hashed.seed, &hashed.slots, known, &mut found[..run.len()]);
            fill_in(&mut found, |at| hashed.key_of(run[at], known));
            return keys.extend_from_slice(&found[..run.len()]);
        };
        let mut strays = 0;
        by_place.keys_of(run, known, keys, |value, known| {
            strays += 1;
            hashed.key_of_one(value, known)
        });
        if strays > RUN / 2 {
            // The values have moved on, and the hash table is quicker alone.
            by_place.settle(known, keys);
            *placed = None;
            hashed.rebuild(0..known.len() as u32, 0, known);
        }
    }
}

impl Hashed {
    /// Readies it for `more` new values.
    #[inline]
    fn make_room(&mut self, more: usize, known: &[i64]) {
        if self.slots.len() < slots_for(self.count).max(self.count + 2 * more) {
            let keys: Vec<u32> = self.slots.iter().filter_map(|slot| slot.checked_sub(1)).collect();
            self.rebuild(keys.into_iter(), more, known);
        }
    }

    /// Makes it hold these `keys`, with room for as many again and `more`.
    #[cold]
    fn rebuild(&mut self, keys: impl ExactSizeIterator<Item = u32>, more: usize, known: &[i64]) {
        let size = slots_for(2 * keys.len() + more);
        self.count = keys.len();
        self.slots = table(size, keys.map(|key| (slot_of(known[key as usize], self.seed, size), key)));
    }

    #[inline(never)]
    fn key_of_one(&mut self, value: i64, known: &mut Vec<i64>) -> u32 {
        self.make_room(1, known);
        self.key_of(value, known)
    }

    /// Room must have been made.
    #[inline(always)]
    fn key_of(&mut self, value: i64, known: &mut Vec<i64>) -> u32 {
        let mut at = slot_of(value, self.seed, self.slots.len());
        while self.slots[at] != 0 && known[self.slots[at] as usize - 1] != value {
            at = (at + 1) & (self.slots.len() - 1);
        }
        self.count += usize::from(self.slots[at] == 0);
        key_in(&mut self.slots[at], value, known)
    }
}

/// Whether a few pairs of neighbours are all equal, as in a sorted column or a grid's outer coordinate.
fn has_few_changes(run: &[i64]) -> bool {
    run.array_windows().step_by(RUN / 16).all(|[a, b]| a == b)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// The labels of a dictionary made for the `first` values, after asserting that each value has exactly one.
    fn check(values: &[i64], first: usize, kind: Kind) -> Vec<i64> {
        let mut dictionary = Numbers::new(&values[..first], kind);
        for page in values.chunks(9001) {
            let mut keys = Vec::new();
            page.chunks(4000).for_each(|values| dictionary.keys_of(values, &mut keys));
            dictionary.end_page(&mut keys);
            assert!(keys.iter().map(|key| &dictionary.values[*key as usize]).eq(page));
        }
        assert_eq!(dictionary.count(), values.iter().collect::<HashSet<_>>().len());
        dictionary.values
    }

    #[test]
    fn the_hash_table_is_rebuilt_only_to_grow() {
        let (Numbers { mut values, mut hashed, .. }, mut rebuilds) = (Numbers::new(&[], Kind::Integer), 0);
        for value in 0..50_000 {
            let (before, size) = (hashed.slots.as_ptr(), hashed.slots.len());
            hashed.key_of_one(value, &mut values);
            rebuilds += usize::from(hashed.slots.as_ptr() != before);
            assert!(hashed.slots.as_ptr() == before || hashed.slots.len() > size, "at {value} values");
        }
        assert!(rebuilds < 12);
    }

    #[test]
    fn frequent_values_keep_the_first_keys() {
        let skewed: Vec<i64> = (0..9000).map(|row| if row % 3 == 0 { 6000 } else { row * 7919 % 12_007 }).collect();
        assert_eq!(check(&skewed, 9000, Kind::Integer)[..2], [6000, 7919]);
    }

    #[test]
    fn the_many_new_labels_of_a_page_rise() {
        let shuffled: Vec<i64> = (0..18_002).map(|row| row * 7919 % 12_007).collect();
        let labels = check(&shuffled, 9001, Kind::Integer);
        assert!(labels[..9001].is_sorted() && labels[9001..].is_sorted() && labels.len() == 12_007);
    }

    #[test]
    fn a_value_that_waits_and_then_starts_a_long_run_has_one_label() {
        let values: Vec<i64> = (0..9000).map(|row| if row < 5000 { row * 7919 % 12_007 } else { 7919 }).collect();
        assert_eq!(check(&values, 5000, Kind::Integer)[0], 7919);
    }

    #[test]
    fn each_number_gets_one_label_however_long_its_runs() {
        for (run, step) in [1, 7, 400, 3000].into_iter().flat_map(|run| [(run, 1), (run, 1 << 40)]) {
            check(&(0..20_001).map(|row| 5 - row / run % 900 * step).collect::<Vec<_>>(), 20_001, Kind::Integer);
        }
    }

    #[test]
    fn values_keep_their_keys_among_strays_and_after_a_drift() {
        let odd = [f64::NAN, -f64::NAN, -0.0, 0.005, -9999.0];
        let value = |row: i32| match row {
            _ if row % 211 == 3 => odd[row as usize % odd.len()],
            20_000..30_000 => f64::from(row % 3001) / 7.0,
            _ => f64::from(row * 31 % 3001) / 100.0,
        };
        check(&(0..40_000).map(|row| value(row).to_bits() as i64).collect::<Vec<_>>(), 10_000, Kind::Double);
        let singles = (0..40_000).map(|row| i64::from((value(row) as f32).to_bits() as i32));
        check(&singles.collect::<Vec<_>>(), 10_000, Kind::Single);
    }
}
