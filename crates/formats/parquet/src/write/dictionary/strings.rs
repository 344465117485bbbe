//! A dictionary of byte strings, which are told apart by their first sixteen bytes where those suffice.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use foldhash::fast::RandomState;
use tabgrid_core::Result;

use super::{FIRST_SLOTS, RUN, UNKNOWN, fill_in, slots_for, table};
use crate::encoding::cut_short;

#[inline]
fn mix(a: u64, b: u64) -> usize {
    let product = u128::from(a) * u128::from(b);
    let folded = product as u64 ^ (product >> 64) as u64;
    (folded.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize
}

/// The first sixteen bytes of the value that takes the first `length` of `source`, padded with zeros.
#[inline(always)]
pub fn head_of(source: &[u8], length: usize) -> u128 {
    static MASKS: [u128; 17] = {
        let (mut masks, mut length) = ([u128::MAX; 17], 0);
        while length < 16 {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    #[cold]
    fn padded(source: &[u8]) -> [u8; 16] {
        std::array::from_fn(|at| source.get(at).copied().unwrap_or(0))
    }
    let bytes = source.first_chunk().copied().unwrap_or_else(|| padded(source));
    u128::from_le_bytes(bytes) & MASKS[length.min(16)]
}

#[inline(always)]
fn words_of(head: u128) -> [u64; 2] {
    [head as u64, (head >> 64) as u64]
}

#[derive(Clone, Copy)]
struct Entry {
    head: [u64; 2],
    start: u32,
    length: u32,
    hash: u32,
}

impl Entry {
    /// Zero if it has this head and length.
    #[inline(always)]
    fn differs(&self, head: [u64; 2], length: usize) -> u64 {
        (self.head[0] ^ head[0]) | (self.head[1] ^ head[1]) | (u64::from(self.length) ^ length as u64)
    }
}

/// The size past which a dictionary of byte strings takes no more, since it has to fit one page.
pub const MOST_BYTES: usize = 1 << 30;

/// A dictionary of byte strings.
pub struct Strings {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    /// Empty while only labels in rising order have come.
    slots: Vec<u32>,
    hasher: RandomState,
    seeds: [u64; 2],
}

impl Default for Strings {
    fn default() -> Self {
        let hasher = RandomState::default();
        Self {
            bytes: Vec::new(),
            entries: Vec::new(),
            slots: vec![0; FIRST_SLOTS],
            seeds: [0, 1].map(|n| hasher.hash_one(n)),
            hasher,
        }
    }
}

impl Strings {
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn get(&self, key: usize) -> &[u8] {
        &self.bytes[self.entries[key].start as usize..][..self.entries[key].length as usize]
    }

    #[inline]
    fn hash(&self, head: [u64; 2], value: &[u8]) -> usize {
        let rest = if value.len() > 16 { self.hasher.hash_one(&value[16..]) } else { 0 };
        mix(head[0] ^ self.seeds[0], head[1] ^ self.seeds[1] ^ rest)
    }

    /// The key of one label of another dictionary. For as long as they rise, each is new without a search.
    pub fn key_of_label(&mut self, label: &[u8]) -> u32 {
        let count = self.count();
        if count == 0 || (self.slots.is_empty() && label > self.get(count - 1)) {
            self.slots.clear();
            self.push(0, [0; 2], label);
            return count as u32;
        }
        if self.slots.is_empty() {
            for key in 0..count {
                let head = words_of(head_of(self.get(key), self.entries[key].length as usize));
                (self.entries[key].hash, self.entries[key].head) = (self.hash(head, self.get(key)) as u32, head);
            }
            self.index();
        }
        self.key_of(label, label.len())
    }

    /// Appends the keys of the values between `offsets` into `bytes`, in a dictionary that was given no labels.
    pub fn keys_of(&mut self, (bytes, offsets): (&[u8], &[i32]), keys: &mut Vec<u32>) {
        /// So few values, as between nulls, are not worth the setting up.
        const FEW: usize = 32;
        let value = |at: usize| (&bytes[offsets[at] as usize..], (offsets[at + 1] - offsets[at]) as usize);
        let key_at = |this: &mut Self, at: usize| this.key_of(value(at).0, value(at).1);
        for first in (0..offsets.len() - 1).step_by(RUN) {
            let count = RUN.min(offsets.len() - 1 - first);
            let is_short = (offsets[first + count] - offsets[first]) as usize <= 14 * count;
            if count > FEW && is_short && !self.entries.is_empty() {
                let mut found = [0; RUN];
                self.look_once(bytes, &offsets[first..=first + count], &mut found);
                fill_in(&mut found, |at| key_at(self, first + at));
                keys.extend_from_slice(&found[..count]);
            } else {
                keys.extend((first..first + count).map(|at| key_at(self, at)));
            }
        }
    }

    /// Gives each value the key in its first slot, if its head alone shows that to be its own.
    #[inline(never)]
    fn look_once(&self, bytes: &[u8], offsets: &[i32], keys: &mut [u32; RUN]) {
        let (slots, entries, seeds) = (&self.slots[..], &self.entries[..], self.seeds);
        for (key, [start, end]) in keys.iter_mut().zip(offsets.array_windows()) {
            let length = end.wrapping_sub(*start) as u32;
            let head = words_of(head_of(&bytes[*start as usize..], length as usize));
            let found = slots[mix(head[0] ^ seeds[0], head[1] ^ seeds[1]) & (slots.len() - 1)].wrapping_sub(1);
            let entry = &entries[(found as usize).min(entries.len() - 1)];
            let is_own = (entry.differs(head, length as usize) | u64::from(length > 16)) == 0;
            *key = select_unpredictable(is_own, found, UNKNOWN);
        }
    }

    /// The key of the first `length` bytes of `source`, in a dictionary that was given no labels.
    #[inline(always)]
    pub fn key_of(&mut self, source: &[u8], length: usize) -> u32 {
        let (head, value) = (words_of(head_of(source, length)), &source[..length]);
        let hash = self.hash(head, value);
        let mut at = hash;
        loop {
            at &= self.slots.len() - 1;
            let Some(key) = self.slots[at].checked_sub(1) else { return self.add(at, hash as u32, head, value) };
            if self.entries[key as usize].differs(head, length) == 0
                && (length <= 16 || self.get(key as usize) == value)
            {
                return key;
            }
            at += 1;
        }
    }

    #[inline(never)]
    fn add(&mut self, slot: usize, hash: u32, head: [u64; 2], value: &[u8]) -> u32 {
        self.push(hash, head, value);
        let count = self.count();
        self.slots[slot] = count as u32;
        if self.slots.len() < slots_for(count) {
            self.index();
        }
        count as u32 - 1
    }

    #[inline(always)]
    fn push(&mut self, hash: u32, head: [u64; 2], value: &[u8]) {
        self.entries.push(Entry { head, start: self.bytes.len() as u32, length: value.len() as u32, hash });
        self.bytes.extend_from_slice(value);
    }

    fn index(&mut self) {
        self.slots = table(slots_for(2 * self.count()), self.entries.iter().map(|entry| entry.hash as usize).zip(0..));
    }

    /// Adds the labels of a dictionary page: numbers of `width` bytes, or else text.
    pub fn add_plain(&mut self, mut plain: &[u8], count: usize, width: Option<usize>) -> Result<()> {
        for _ in 0..count {
            let stated =
                || plain.split_first_chunk().map(|(length, rest)| (u32::from_le_bytes(*length) as usize, rest));
            let (length, value) = width.map(|width| (width, plain)).or_else(stated).ok_or_else(cut_short)?;
            plain = value.get(length..).ok_or_else(cut_short)?;
            self.key_of_label(&value[..length]);
        }
        Ok(())
    }

    /// The number of labels, and their page: of numbers that have a `width`, or else of text.
    pub fn to_page(&self, width: Option<usize>) -> (usize, Vec<u8>) {
        let count = self.count();
        let mut plain = Vec::with_capacity(self.bytes.len() + 4 * count);
        for label in (0..count).map(|key| self.get(key)) {
            if width.is_none() {
                plain.extend((label.len() as u32).to_le_bytes());
            }
            plain.extend_from_slice(label);
        }
        (count, plain)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::BinaryArray;

    use super::*;

    #[test]
    fn a_run_gets_the_keys_that_its_values_get_alone() {
        // Values that differ only in their length, or only past their head.
        let value = |n: usize| match n * n % 701 {
            n @ 0..20 => vec![0; n],
            n @ 20..40 => [vec![7; 16], vec![n as u8]].concat(),
            n => n.to_string().into_bytes(),
        };
        let values = BinaryArray::from_iter_values((0..5000).map(value));
        let (mut together, mut alone, mut keys) = (Strings::default(), Strings::default(), Vec::new());
        together.keys_of((values.value_data(), values.value_offsets()), &mut keys);
        assert!(keys.iter().copied().eq(values.iter().flatten().map(|value| alone.key_of(value, value.len()))));
        assert!(keys.iter().map(|key| together.get(*key as usize)).eq(values.iter().flatten()));
    }
}
