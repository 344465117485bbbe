//! A dictionary of byte strings, which are told apart by their first sixteen bytes where those suffice.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use tabgrid_core::Result;

use super::{FIRST_SLOTS, slots_for, table};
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
