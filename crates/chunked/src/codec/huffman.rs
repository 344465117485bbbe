//! Deflate blocks that hold only literals (RFC 1951, 3.2.4 and 3.2.7). None is final, so any stream can follow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The most bytes that a stored block holds.
pub(super) const BLOCK_BYTES: usize = u16::MAX as usize;
/// Four codes of this length fit one word, besides the bits left over from the last.
const LONGEST_CODE: u32 = 14;
const LONGEST_LENGTH_CODE: u32 = 7;
const END_OF_BLOCK: usize = 256;
/// The order in which a block lists the code of its code lengths.
const LENGTH_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// How often each byte occurs.
pub(super) type Counts = [u32; 256];

pub(super) fn count(bytes: &[u8]) -> Counts {
    // Four tables, so that equal bytes in a row do not wait for each other.
    let mut tables = [[0; 256]; 4];
    let (fours, rest) = bytes.as_chunks::<4>();
    for four in fours {
        tables.iter_mut().zip(four).for_each(|(table, &byte)| table[usize::from(byte)] += 1);
    }
    rest.iter().for_each(|&byte| tables[0][usize::from(byte)] += 1);
    std::array::from_fn(|byte| tables.iter().map(|table| table[byte]).sum())
}

/// A code's bits, first bit lowest, and their number.
type Code = (u32, u32);

/// The canonical Huffman code for at least two symbols with these counts, with no code over `longest` bits.
fn codes(counts: &[u32], longest: u32) -> Vec<Code> {
    let mut fitting = (0..u32::BITS).map(|flatten| lengths(counts.iter().map(|count| count.div_ceil(1 << flatten))));
    let lengths = fitting.find(|lengths| lengths.iter().all(|&length| length <= longest)).unwrap_or_default();
    let (mut codes, mut next) = (vec![(0, 0); counts.len()], 0u32);
    for length in 1..=longest {
        for (code, _) in codes.iter_mut().zip(&lengths).filter(|(_, own)| **own == length) {
            *code = (next.reverse_bits() >> (32 - length), length);
            next += 1;
        }
        next <<= 1;
    }
    codes
}

fn lengths(counts: impl ExactSizeIterator<Item = u32>) -> Vec<u32> {
    let symbols = counts.len();
    let mut waiting: BinaryHeap<_> = counts.zip(0usize..).filter(|(count, _)| *count > 0).map(Reverse).collect();
    let mut parents = vec![None; symbols];
    while let (Some(Reverse((first, a))), Some(Reverse((second, b)))) = (waiting.pop(), waiting.pop()) {
        (parents[a], parents[b]) = (Some(parents.len()), Some(parents.len()));
        waiting.push(Reverse((first + second, parents.len())));
        parents.push(None);
    }
    let mut depths = vec![0; parents.len()];
    for (node, parent) in parents.iter().enumerate().rev() {
        depths[node] = parent.map_or(0, |parent: usize| depths[parent] + 1);
    }
    depths.truncate(symbols);
    depths
}

/// Writes blocks to a buffer that has room for them and for one word more.
pub(super) struct Blocks<'a> {
    out: &'a mut [u8],
    wrote: usize,
    /// Fewer than eight bits that are not yet counted in `wrote`.
    pending: u64,
    pending_bits: u32,
}

impl<'a> Blocks<'a> {
    /// The room that the blocks of `bytes` bytes need, when they come in `blocks` pieces.
    pub fn bound(bytes: usize, blocks: usize) -> usize {
        bytes + 512 * (blocks + 1)
    }

    pub fn new(out: &'a mut [u8]) -> Self {
        Self { out, wrote: 0, pending: 0, pending_bits: 0 }
    }

    #[inline]
    fn put<const N: usize>(&mut self, codes: [Code; N]) {
        let (mut word, mut length) = (0, 0);
        for (bits, count) in codes {
            word |= u64::from(bits) << length;
            length += count;
        }
        (word, length) = (self.pending | word << self.pending_bits, length + self.pending_bits);
        self.out[self.wrote..self.wrote + 8].copy_from_slice(&word.to_le_bytes());
        self.wrote += length as usize / 8;
        (self.pending, self.pending_bits) = (word >> (length & !7), length & 7);
    }

    fn store(&mut self, bytes: &[u8]) {
        self.put([(0, 3)]);
        let length = bytes.len() as u32;
        self.put([(0, (8 - self.pending_bits) % 8), (length, 16), (!length & 0xffff, 16)]);
        self.out[self.wrote..][..bytes.len()].copy_from_slice(bytes);
        self.wrote += bytes.len();
    }

    /// Adds from 1 to [`BLOCK_BYTES`] bytes, which have these `counts`: coded, or as they are if that is shorter.
    pub fn add(&mut self, bytes: &[u8], counts: &Counts) {
        let literals = codes(&[&counts[..], &[1]].concat(), LONGEST_CODE);
        // Two distance codes of one bit: some decoders want a complete code even where none is used.
        let lengths: Vec<usize> = literals.iter().map(|code| code.1 as usize).chain([1, 1]).collect();
        let mut length_counts = [0; LENGTH_ORDER.len()];
        lengths.iter().for_each(|&length| length_counts[length] += 1);
        let length_codes = codes(&length_counts, LONGEST_LENGTH_CODE);
        let bits = |counts: &[u32], codes: &[Code]| counts.iter().zip(codes).map(|(n, code)| n * code.1).sum::<u32>();
        if (bits(counts, &literals) + bits(&length_counts, &length_codes)) as usize / 8 + 8 >= bytes.len() {
            return self.store(bytes);
        }
        // Not final; dynamic codes; then the three numbers of codes, less their minima.
        self.put([(0, 1), (2, 2), (0, 5), (1, 5), (LENGTH_ORDER.len() as u32 - 4, 4)]);
        LENGTH_ORDER.iter().for_each(|&length| self.put([(length_codes[length].1, 3)]));
        lengths.iter().for_each(|&length| self.put([length_codes[length]]));
        let table: [Code; 256] = std::array::from_fn(|byte| literals[byte]);
        let (fours, rest) = bytes.as_chunks::<4>();
        // A local, which the compiler keeps in registers.
        let mut own = Blocks { out: &mut *self.out, ..*self };
        for &[a, b, c, d] in fours {
            own.put([table[usize::from(a)], table[usize::from(b)], table[usize::from(c)], table[usize::from(d)]]);
        }
        (self.wrote, self.pending, self.pending_bits) = (own.wrote, own.pending, own.pending_bits);
        rest.iter().for_each(|&byte| self.put([table[usize::from(byte)]]));
        self.put([literals[END_OF_BLOCK]]);
    }

    /// Ends on a whole byte, and returns the number of bytes written.
    pub fn finish(mut self) -> usize {
        self.store(&[]);
        self.wrote
    }
}
