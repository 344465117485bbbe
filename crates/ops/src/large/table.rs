//! A hash table from byte strings to numbers, fed a batch at a time.
//!
//! A slot holds the high half of a hash and the address of an entry: the number, the key's length, the key.
//! Before a run of keys is looked up, its slots and entries are read in loops of their own, so that their cache
//! misses overlap. Invariant: a matching hash alone is no match; the bytes must be equal too.

use std::hint::black_box;

use super::keys::Hashed;

const BLOCK_BYTES: usize = 1 << 20;
/// Entries start at multiples of this, so that 32 bits address 16 GiB.
const ALIGN: usize = 4;
const OFFSET_BITS: u32 = (BLOCK_BYTES / ALIGN).ilog2();
/// Leaves addresses for the part that is added after the last look at [`KeyTable::exceeds`].
const MOST_BLOCKS: usize = 15_000;
const HEADER: usize = 12;
const RUN: usize = 64;
const SPARSE_SLOTS: usize = 2048;

pub(super) struct KeyTable {
    /// Zero where free. At most two thirds are taken.
    slots: Vec<u64>,
    count: usize,
    blocks: Vec<Vec<u8>>,
    entry_bytes: u64,
}

impl Default for KeyTable {
    fn default() -> Self {
        Self { slots: vec![0; 16], count: 0, blocks: Vec::new(), entry_bytes: 0 }
    }
}

#[inline(always)]
fn tag(hash: u64) -> u64 {
    (hash >> 32 | 1) << 32
}

#[inline(always)]
fn value_and_key(entry: &[u8]) -> (u64, &[u8]) {
    let (header, rest) = entry.split_first_chunk::<HEADER>().expect("an entry starts with its header");
    let [value @ .., a, b, c, d] = *header;
    (u64::from_ne_bytes(value), &rest[..u32::from_ne_bytes([a, b, c, d]) as usize])
}

impl KeyTable {
    pub fn count(&self) -> usize {
        self.count
    }

    /// The memory that it takes, with room for the slots to grow.
    pub fn bytes(&self) -> u64 {
        self.entry_bytes + 16 * self.slots.len() as u64
    }

    pub fn exceeds(&self, bytes: u64) -> bool {
        self.bytes() > bytes || self.blocks.len() > MOST_BLOCKS
    }

    /// Makes room for `count` keys in all, which spares the steps on the way there.
    pub fn reserve(&mut self, count: usize) {
        // While they fit the fastest cache, sparse slots save mispredicted probes.
        let slots = (count + count.div_ceil(2)).max((8 * count).min(SPARSE_SLOTS));
        if slots > self.slots.len() {
            self.grow(slots.next_power_of_two());
        }
    }

    /// For each of `rows` in order, stores what `update` makes of the row and its key's number.
    pub fn update(&mut self, keys: &Hashed, rows: &[u32], mut update: impl FnMut(usize, Option<u64>) -> u64) {
        for rows in rows.chunks(RUN) {
            self.reserve(self.count + rows.len());
            self.warm(rows.iter().map(|row| keys.hashes[*row as usize]));
            for row in rows.iter().map(|row| *row as usize) {
                let key = keys.keys.get(row);
                match self.search(keys.hashes[row], key) {
                    Ok((slot, old)) => {
                        let (new, (block, offset)) = (update(row, Some(old)), address(slot));
                        self.blocks[block][offset..][..8].copy_from_slice(&new.to_ne_bytes());
                    }
                    Err(free) => self.slots[free] = tag(keys.hashes[row]) | self.store(key, update(row, None)),
                }
            }
        }
    }

    /// The number of each row's key, which must fit 32 bits, or `absent`.
    pub fn find(&self, keys: &Hashed, absent: u32) -> Vec<u32> {
        let mut found = Vec::with_capacity(keys.hashes.len());
        for hashes in keys.hashes.chunks(RUN) {
            self.warm(hashes.iter().copied());
            found.extend((found.len()..).zip(hashes).map(|(row, hash)| match self.search(*hash, keys.keys.get(row)) {
                Ok((_, value)) if !keys.is_null(row) => value as u32,
                _ => absent,
            }));
        }
        found
    }

    /// The keys in the order in which they were added.
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.blocks.iter().flat_map(|block| {
            let mut rest = &block[..];
            std::iter::from_fn(move || {
                let (_, key) = value_and_key(Some(rest).filter(|rest| !rest.is_empty())?);
                rest = &rest[(HEADER + key.len()).next_multiple_of(ALIGN)..];
                Some(key)
            })
        })
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        (tag(hash) >> (self.slots.len().leading_zeros() + 1)) as usize
    }

    #[inline(always)]
    fn entry(&self, slot: u64) -> &[u8] {
        let (block, offset) = address(slot);
        &self.blocks[block][offset..]
    }

    /// The key's slot and number, or else the position of the free slot where it belongs.
    #[inline(always)]
    fn search(&self, hash: u64, key: &[u8]) -> Result<(u64, u64), usize> {
        let mut at = self.home(hash);
        loop {
            let slot = self.slots[at];
            if slot == 0 {
                return Err(at);
            }
            if tag(slot) == tag(hash)
                && let (value, stored) = value_and_key(self.entry(slot))
                && stored == key
            {
                return Ok((slot, value));
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    fn warm(&self, hashes: impl Iterator<Item = u64> + Clone) {
        const CACHED_BYTES: u64 = 512 << 10;
        if self.bytes() < CACHED_BYTES {
            return;
        }
        let (mut likely, mut count) = ([0; RUN + 1], 0);
        black_box(hashes.clone().fold(0, |all, hash| all | self.slots[self.home(hash)]));
        for hash in hashes {
            likely[count] = self.slots[self.home(hash)];
            count += usize::from(likely[count] & !u64::from(u32::MAX) == tag(hash));
        }
        let touch = |entry: &[u8]| entry[0] | entry[(entry.len() - 1).min(48)];
        black_box(likely[..count].iter().fold(0, |all, slot| all | touch(self.entry(*slot))));
    }

    /// Returns the address of the new entry.
    #[inline]
    fn store(&mut self, key: &[u8], value: u64) -> u64 {
        let size = (HEADER + key.len()).next_multiple_of(ALIGN);
        if self.blocks.last().is_none_or(|block| block.len() + size > BLOCK_BYTES) {
            // Most tables stay small, so the first block grows from nothing.
            self.blocks.push(Vec::with_capacity(if self.blocks.is_empty() { size } else { size.max(BLOCK_BYTES) }));
        }
        let last = self.blocks.len() - 1;
        let block = &mut self.blocks[last];
        let offset = block.len();
        block.extend_from_slice(&value.to_ne_bytes());
        block.extend_from_slice(&(key.len() as u32).to_ne_bytes());
        block.extend_from_slice(key);
        block.extend_from_slice(&[0; ALIGN][..size - HEADER - key.len()]);
        (self.count, self.entry_bytes) = (self.count + 1, self.entry_bytes + size as u64);
        (last << OFFSET_BITS | (offset / ALIGN)) as u64
    }

    /// Slots are in the order of their tags, so this reads and writes them front to back.
    #[cold]
    fn grow(&mut self, slots: usize) {
        let mut old = std::mem::replace(&mut self.slots, vec![0; slots]);
        let mut taken = 0;
        for at in 0..old.len() {
            old[taken] = old[at];
            taken += usize::from(old[taken] != 0);
        }
        for &slot in &old[..taken] {
            let mut at = self.home(slot);
            while self.slots[at] != 0 {
                at = (at + 1) & (self.slots.len() - 1);
            }
            self.slots[at] = slot;
        }
    }
}

#[inline(always)]
fn address(slot: u64) -> (usize, usize) {
    let address = slot as u32 as usize;
    (address >> OFFSET_BITS, (address & ((1 << OFFSET_BITS) - 1)) * ALIGN)
}

#[cfg(test)]
mod tests {
    use arrow::array::BinaryArray;

    use super::*;
    use crate::large::keys::Keys;

    #[test]
    fn keys_with_one_hash_stay_apart() {
        let long = vec![7; BLOCK_BYTES + 1];
        let mut keys = Keys::Packed(BinaryArray::from_vec(vec![b"a", &long, b"", b"a", b"b"])).hashed();
        keys.hashes.fill(0);
        let mut table = KeyTable::default();
        table.update(&keys, &keys.present(), |row, old| old.unwrap_or(row as u64));
        assert_eq!(table.find(&keys, 9), [0, 1, 2, 0, 4]);
        assert_eq!(table.keys().map(<[u8]>::len).collect::<Vec<_>>(), [1, long.len(), 0, 1]);
    }
}
