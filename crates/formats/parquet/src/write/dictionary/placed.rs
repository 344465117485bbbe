//! The keys of the numbers that have a place on a lattice.
//!
//! Where values seldom repeat, those that are new in a page wait for their keys until it ends, and then get them in
//! rising order. Such labels take less room, and less time to compress. Otherwise they get them as they come, which
//! gives the frequent ones small keys, and that saves more.
//! Invariant: every place that waits among a page's keys is listed in `runs`.

use super::lattice::Lattice;
use super::{Bits, RUN, each_bit, fill_in, key_in};

/// The most of a run's values that may repeat others for labels to be sorted.
const FEW_REPEATS: usize = RUN / 20;
/// Marks a place that stands in for its key.
const WAITS: u32 = 1 << 31;

pub struct Placed {
    lattice: Lattice,
    sorts: bool,
    /// One for each place, and an empty one for the values that have none.
    slots: Vec<u32>,
    /// A bit for each place that waits, and their number.
    marks: Vec<u64>,
    pub waiting: usize,
    /// Where each starts among the page's keys, and which of its keys were not found.
    runs: Vec<(usize, Bits)>,
}

impl Placed {
    /// For values like the `first`.
    pub fn new(lattice: Lattice, first: &[i64]) -> Self {
        let (size, run, mut places) = (lattice.size as usize, &first[..RUN.min(first.len())], [0; RUN]);
        let (mut slots, mut repeats) = (vec![0; size + 1], 0);
        lattice.place(run, &mut places);
        let places = places[..run.len()].iter().map(|place| *place as usize).filter(|place| *place < size);
        places.clone().for_each(|place| repeats += std::mem::replace(&mut slots[place], 1) as usize);
        places.for_each(|place| slots[place] = 0);
        let sorts = repeats * RUN <= FEW_REPEATS * run.len();
        Self { lattice, sorts, slots, marks: vec![0; size.div_ceil(64)], waiting: 0, runs: Vec::new() }
    }

    /// The key of a value that has a place.
    pub fn key_of(&mut self, value: i64, known: &mut Vec<i64>) -> Option<u32> {
        Some(key_in(&mut self.slots[self.lattice.place_of(value)? as usize], value, known))
    }

    /// Appends the keys of up to [`RUN`] values. Those without a place get theirs from `stray`.
    pub fn keys_of(
        &mut self,
        run: &[i64],
        known: &mut Vec<i64>,
        keys: &mut Vec<u32>,
        mut stray: impl FnMut(i64, &mut Vec<i64>) -> u32,
    ) {
        let (size, slots, marks) = (self.lattice.size, &mut self.slots[..], &mut self.marks[..]);
        let (mut places, mut found, mut new, mut any_waits) = ([0; RUN], [0; RUN], 0, false);
        self.lattice.place(run, &mut places);
        for (key, place) in found.iter_mut().zip(&places[..run.len()]) {
            *key = slots[*place as usize].wrapping_sub(1);
        }
        let unknown = fill_in(&mut found, |at| match places[at] {
            none if none == size => stray(run[at], known),
            place if !self.sorts => key_in(&mut slots[place as usize], run[at], known),
            place => {
                let word = &mut marks[place as usize / 64];
                (new, any_waits) = (new + (!*word >> (place % 64) & 1) as usize, true);
                *word |= 1 << (place % 64);
                place | WAITS
            }
        });
        self.waiting += new;
        self.runs.extend(any_waits.then_some((keys.len(), unknown)));
        keys.extend_from_slice(&found[..run.len()]);
    }

    /// Gives the values that wait their keys, and puts those among the page's `keys`.
    pub fn settle(&mut self, known: &mut Vec<i64>, keys: &mut [u32]) {
        let slots = &mut self.slots[..];
        if std::mem::take(&mut self.waiting) > 0 {
            each_bit(self.marks.iter_mut().map(std::mem::take), |place| {
                key_in(&mut slots[place], self.lattice.value_at(place), known);
            });
        }
        for (start, unknown) in self.runs.drain(..) {
            each_bit(unknown, |at| {
                if let Some(place) = keys[start + at].checked_sub(WAITS) {
                    keys[start + at] = slots[place as usize] - 1;
                }
            });
        }
    }
}
