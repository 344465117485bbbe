//! A hash table from byte strings to numbers, fed a batch at a time.
//!
//! A bucket is one cache line of slots, which are compared at once. A slot holds the high half of a hash and the
//! address of an entry: the number, the key's length, the key. Before a run of keys is looked up, its buckets and
//! entries are fetched in loops of their own, so that their cache misses overlap.
//! Invariant: a matching hash alone is no match; the bytes must be equal too.

use super::keys::Hashed;

const BLOCK_BYTES: usize = 1 << 20;
/// Entries start at multiples of this, so that 32 bits address 16 GiB.
const ALIGN: usize = 4;
const OFFSET_BITS: u32 = (BLOCK_BYTES / ALIGN).ilog2();
/// Leaves addresses for the part that is added after the last look at [`KeyTable::exceeds`].
const MOST_BLOCKS: usize = 15_000;
const HEADER: usize = 12;
const SLOTS: usize = 8;
/// The most keys per bucket, on average.
const LOAD: usize = 5;
const CACHE_LINE: usize = 64;
const RUN: usize = 128;

pub(super) struct KeyTable {
    /// The keys of a full bucket go on in the next.
    buckets: Vec<Bucket>,
    count: usize,
    expected: usize,
    blocks: Vec<Vec<u8>>,
    entry_bytes: u64,
}

/// Filled from the front.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Bucket {
    /// Zero where free.
    tags: [u32; SLOTS],
    addresses: [u32; SLOTS],
}

impl Default for KeyTable {
    fn default() -> Self {
        Self { buckets: vec![Bucket::default(); 2], count: 0, expected: 0, blocks: Vec::new(), entry_bytes: 0 }
    }
}

impl Bucket {
    /// The mask of the slots with this tag.
    #[inline(always)]
    fn matching(&self, tag: u32) -> u32 {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every such processor has SSE2, and both types are 32 bytes in which any bits are valid.
        unsafe {
            use std::arch::x86_64::{
                __m128i, _mm_cmpeq_epi32, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32, _mm_set1_epi32,
            };
            let halves = std::mem::transmute::<[u32; SLOTS], [__m128i; 2]>(self.tags);
            let [low, high] = halves.map(|half| _mm_cmpeq_epi32(half, _mm_set1_epi32(tag as i32)));
            _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(low, high), _mm_set1_epi32(0))) as u32
        }
        #[cfg(not(target_arch = "x86_64"))]
        self.tags.iter().rfold(0, |mask, other| mask << 1 | u32::from(*other == tag))
    }

    #[inline(always)]
    fn free(&self) -> Option<usize> {
        Some(self.matching(0).trailing_zeros() as usize).filter(|slot| *slot < SLOTS)
    }
}

#[inline(always)]
fn tag(hash: u64) -> u32 {
    (hash >> 32) as u32 | 1
}

/// Asks for the cache line at an address, which may be any.
#[inline(always)]
fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has SSE, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes nothing.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{0}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

#[inline(always)]
fn value_and_key(entry: &[u8]) -> (u64, &[u8]) {
    let (header, rest) = entry.split_first_chunk::<HEADER>().expect("an entry starts with its header");
    let [value @ .., a, b, c, d] = *header;
    (u64::from_ne_bytes(value), &rest[..u32::from_ne_bytes([a, b, c, d]) as usize])
}

/// `memcmp` reads past the end of a short key, into a cache line that was not fetched.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        length if length != b.len() => false,
        8..16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        16..=32 => a.first_chunk::<16>() == b.first_chunk() && a.last_chunk::<16>() == b.last_chunk(),
        _ => a == b,
    }
}

impl KeyTable {
    pub fn count(&self) -> usize {
        self.count
    }

    /// The memory that it takes, with room for the buckets to grow.
    pub fn bytes(&self) -> u64 {
        self.entry_bytes + 2 * size_of_val(&self.buckets[..]) as u64
    }

    pub fn exceeds(&self, bytes: u64) -> bool {
        self.bytes() > bytes || self.blocks.len() > MOST_BLOCKS
    }

    /// Tells it of `count` keys in a `share` of the rows. If it must grow, it then spares the steps to the likely
    /// total, as far as its buckets take little of `room`. A small share says little: later rows repeat more.
    pub fn expect(&mut self, count: usize, share: f64, room: u64) {
        let total = if share > 0.0 { count as f64 * share.recip().min(64.0) } else { 0.0 };
        self.expected = (total as usize).min((room / 512) as usize);
    }

    /// For each of `rows` in order, stores what `update` makes of the row and its key's number.
    pub fn update(&mut self, keys: &Hashed, rows: &[u32], mut update: impl FnMut(usize, Option<u64>) -> u64) {
        for rows in rows.chunks(RUN).map(|rows| rows.iter().map(|row| *row as usize)) {
            if self.count + rows.len() > LOAD * self.buckets.len() {
                self.grow((self.expected / (LOAD - 1)).max(2 * (self.count + rows.len()) / LOAD));
            }
            self.fetch(keys, rows.clone());
            for row in rows {
                let (tag, key) = (tag(keys.hashes[row]), keys.keys.get(row));
                match self.search(tag, key) {
                    Ok((address, old)) => {
                        let (new, (block, offset)) = (update(row, Some(old)), place(address));
                        self.blocks[block][offset..][..8].copy_from_slice(&new.to_ne_bytes());
                    }
                    Err((at, slot)) => {
                        let address = self.store(key, update(row, None));
                        (self.buckets[at].tags[slot], self.buckets[at].addresses[slot]) = (tag, address);
                    }
                }
            }
        }
    }

    /// The number of each row's key, which must fit 32 bits, or `absent`.
    pub fn find(&self, keys: &Hashed, absent: u32) -> Vec<u32> {
        let mut found = Vec::with_capacity(keys.hashes.len());
        for hashes in keys.hashes.chunks(RUN) {
            let rows = found.len()..found.len() + hashes.len();
            self.fetch(keys, rows.clone());
            found.extend(rows.zip(hashes).map(|(row, hash)| match self.search(tag(*hash), keys.keys.get(row)) {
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
    fn home(&self, tag: u32) -> usize {
        ((u64::from(tag) * self.buckets.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn after(&self, at: usize) -> usize {
        if at + 1 < self.buckets.len() { at + 1 } else { 0 }
    }

    /// The address and the number of the key's entry, or else the bucket and the free slot where it belongs.
    #[inline(always)]
    fn search(&self, tag: u32, key: &[u8]) -> Result<(u32, u64), (usize, usize)> {
        let mut at = self.home(tag);
        loop {
            let bucket = &self.buckets[at];
            let mut slots = bucket.matching(tag);
            while slots != 0 {
                let address = bucket.addresses[slots.trailing_zeros() as usize % SLOTS];
                let (block, offset) = place(address);
                let (value, stored) = value_and_key(&self.blocks[block][offset..]);
                if is_same(stored, key) {
                    return Ok((address, value));
                }
                slots &= slots - 1;
            }
            if let Some(slot) = bucket.free() {
                return Err((at, slot));
            }
            at = self.after(at);
        }
    }

    /// Asks for what the search for up to [`RUN`] rows will read.
    #[inline(never)]
    fn fetch(&self, keys: &Hashed, rows: impl Iterator<Item = usize> + Clone) {
        const CACHED_BYTES: u64 = 256 << 10;
        if self.entry_bytes < CACHED_BYTES {
            return;
        }
        let tags = rows.clone().map(|row| tag(keys.hashes[row]));
        tags.clone().for_each(|tag| prefetch(self.buckets.as_ptr().wrapping_add(self.home(tag)).cast()));
        let (mut likely, mut count) = ([0; RUN + 1], 0);
        for tag in tags {
            let bucket = &self.buckets[self.home(tag)];
            let slots = bucket.matching(tag);
            likely[count] = bucket.addresses[slots.trailing_zeros() as usize % SLOTS];
            count += slots.min(1) as usize;
            // A full bucket may go on in the next.
            prefetch(std::ptr::from_ref(bucket).wrapping_add(bucket.tags[SLOTS - 1] as usize & 1).cast());
        }
        let usual = (self.entry_bytes / self.count as u64) as usize;
        let fetch_from = |start: *const u8| {
            [0, CACHE_LINE.min(usual - 1), usual - 1].into_iter().for_each(|at| prefetch(start.wrapping_add(at)));
        };
        for (block, offset) in likely[..count].iter().copied().map(place) {
            fetch_from(self.blocks[block].as_ptr().wrapping_add(offset));
        }
        // Long keys are still where they were read, maybe by another core.
        rows.take_while(|_| usual > CACHE_LINE).for_each(|row| fetch_from(keys.keys.get(row).as_ptr()));
    }

    /// Returns the address of the new entry.
    #[inline]
    fn store(&mut self, key: &[u8], value: u64) -> u32 {
        let size = (HEADER + key.len()).next_multiple_of(ALIGN);
        if self.blocks.last().is_none_or(|block| block.len() + size + ALIGN > BLOCK_BYTES) {
            // Most tables stay small, so the first block grows from nothing.
            let least = if self.blocks.is_empty() { 0 } else { BLOCK_BYTES };
            self.blocks.push(Vec::with_capacity(least.max(size + ALIGN)));
        }
        let last = self.blocks.len() - 1;
        let block = &mut self.blocks[last];
        let offset = block.len();
        block.extend_from_slice(&value.to_ne_bytes());
        block.extend_from_slice(&(key.len() as u32).to_ne_bytes());
        block.extend_from_slice(key);
        block.extend_from_slice(&[0; ALIGN - 1]);
        block.truncate(offset + size);
        (self.count, self.entry_bytes) = (self.count + 1, self.entry_bytes + size as u64);
        (last << OFFSET_BITS | (offset / ALIGN)) as u32
    }

    /// Buckets are in the order of their tags, so this reads and writes them front to back.
    #[cold]
    fn grow(&mut self, buckets: usize) {
        // A bucket is slow to read just after a write to it, so its keys are counted apart.
        let mut counts = vec![0u8; buckets];
        for old in std::mem::replace(&mut self.buckets, vec![Bucket::default(); buckets]) {
            for (tag, address) in old.tags.into_iter().zip(old.addresses).take(old.free().unwrap_or(SLOTS)) {
                let mut at = self.home(tag);
                while usize::from(counts[at]) == SLOTS {
                    at = self.after(at);
                }
                let (bucket, slot) = (&mut self.buckets[at], usize::from(counts[at]));
                (bucket.tags[slot], bucket.addresses[slot], counts[at]) = (tag, address, counts[at] + 1);
            }
        }
    }
}

/// The block of an address, and the offset in it.
#[inline(always)]
fn place(address: u32) -> (usize, usize) {
    let address = address as usize;
    (address >> OFFSET_BITS, (address & ((1 << OFFSET_BITS) - 1)) * ALIGN)
}

#[cfg(test)]
mod tests {
    use arrow::array::BinaryArray;

    use super::*;
    use crate::large::keys::Keys;

    #[test]
    fn a_bucket_matches_exactly_the_slots_with_the_tag() {
        for mask in 0..1 << SLOTS {
            let tags = std::array::from_fn(|slot| if mask >> slot & 1 == 1 { u32::MAX } else { !(1 << (4 * slot)) });
            assert_eq!(Bucket { tags, ..Bucket::default() }.matching(u32::MAX), mask);
        }
    }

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

    #[test]
    fn full_buckets_go_on_past_the_last_and_every_byte_of_a_key_counts() {
        let marked =
            |length: usize| (0..length).map(move |at| [vec![0; at], vec![1], vec![0; length - at - 1]].concat());
        let mut keys = Keys::Packed(BinaryArray::from_iter_values((1..36).flat_map(marked))).hashed();
        keys.hashes.fill(u64::MAX);
        let mut table = KeyTable::default();
        table.update(&keys, &keys.present(), |row, old| old.unwrap_or(row as u64));
        assert_eq!(table.find(&keys, u32::MAX), keys.present());
    }
}
