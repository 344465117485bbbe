//! Dictionaries that give each distinct value the next free key.
//!
//! Slots hold a key plus one, so that a fresh table of zeros is empty. Hashes are seeded per process;
//! keys depend only on the order of the values.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use multiversion::multiversion;
use tabgrid_core::Result;

use crate::encoding::cut_short;

const FIRST_SLOTS: usize = 1 << 8;
/// Numbers looked up together.
const RUN: usize = 512;
/// The widest range of integers that is looked up by position.
const WIDEST_RANGE: u64 = 1 << 18;

/// Sparse tables save mispredicted probes, until they outgrow the cache.
fn slots_for(keys: usize) -> usize {
    (keys * if keys < 1 << 14 { 8 } else { 3 }).next_power_of_two().max(FIRST_SLOTS)
}

#[inline]
fn mix(a: u64, b: u64) -> usize {
    let product = u128::from(a) * u128::from(b);
    let folded = product as u64 ^ (product >> 64) as u64;
    (folded.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize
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
        let (known, seed) = (&mut self.values, self.seed);
        let add = |known: &mut Vec<i64>, value: i64| {
            known.push(value);
            known.len() as u32
        };
        if let Some(base) = self.base {
            let slots = &mut self.slots[..];
            return keys.extend(values.iter().map(|value| {
                let slot = &mut slots[value.wrapping_sub(base) as usize];
                if *slot == 0 {
                    *slot = add(known, *value);
                }
                *slot - 1
            }));
        }
        for run in values.chunks(RUN) {
            // With room for the whole run, the loops below never have to grow the table.
            if self.slots.len() < slots_for(known.len()).max(known.len() + 2 * run.len()) {
                let size = slots_for(2 * known.len() + run.len());
                self.slots = table(size, known.iter().map(|value| slot_of(*value, seed, size)));
            }
            let (slots, start) = (&mut self.slots[..], keys.len());
            let (size, mut missed) = (slots.len(), [0u16; RUN]);
            keys.resize(start + run.len(), 0);
            let keys = &mut keys[start..];
            let misses = look_once(run, seed, slots, known, keys, &mut missed);
            for position in missed[..misses].iter().map(|position| usize::from(*position)) {
                let (value, mut at) = (run[position], slot_of(run[position], seed, size));
                while slots[at] != 0 && known[slots[at] as usize - 1] != value {
                    at = (at + 1) & (size - 1);
                }
                if slots[at] == 0 {
                    slots[at] = add(known, value);
                }
                keys[position] = slots[at] - 1;
            }
        }
    }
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

    /// The key of the first `length` bytes of `source`, in a dictionary that was given no labels.
    #[inline(always)]
    pub fn key_of(&mut self, source: &[u8], length: usize) -> u32 {
        let (head, value) = (words_of(head_of(source, length)), &source[..length]);
        let hash = self.hash(head, value);
        let mut at = hash;
        loop {
            at &= self.slots.len() - 1;
            let Some(key) = self.slots[at].checked_sub(1) else { return self.add(at, hash as u32, head, value) };
            let entry = &self.entries[key as usize];
            let differs =
                (entry.head[0] ^ head[0]) | (entry.head[1] ^ head[1]) | (u64::from(entry.length) ^ length as u64);
            if differs == 0 && (length <= 16 || self.get(key as usize) == value) {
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
        self.slots = table(slots_for(2 * self.count()), self.entries.iter().map(|entry| entry.hash as usize));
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
