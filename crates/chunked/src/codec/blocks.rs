//! Writes deflate blocks (RFC 1951, 3.2.4 to 3.2.7). None is final, so any stream can follow.

use super::huffman::{Code, codes};

/// The most bytes that a stored block holds.
pub(super) const BLOCK_BYTES: usize = u16::MAX as usize;
/// How far back a repeat may reach, and how long it may be.
pub(super) const WINDOW_BYTES: usize = 32 << 10;
pub(super) const LONGEST_REPEAT: usize = 258;
/// Four codes of this length fit one word, besides the bits left over from the last.
const LONGEST_CODE: u32 = 14;
const LONGEST_LENGTH_CODE: u32 = 7;
const END_OF_BLOCK: usize = 256;
const SYMBOLS: usize = 286;
const DISTANCES: usize = 30;
/// The order in which a block lists the code of its code lengths.
const LENGTH_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// So many bytes as they are, and then three or more that were there `distance` bytes before.
#[derive(Clone, Copy)]
pub(super) struct Repeat {
    pub literals: u16,
    pub length: u16,
    pub distance: u16,
}

impl Repeat {
    /// The symbol and the extra bits of its length, and of its distance.
    #[inline]
    fn symbols(self) -> [(usize, Code); 2] {
        let split = |value: u32, kept: u32| {
            let extra = (value | 1 << kept).ilog2() - kept;
            (((extra << kept) + (value >> extra)) as usize, (value & ((1 << extra) - 1), extra))
        };
        let is_longest = usize::from(self.length) == LONGEST_REPEAT;
        let (length, extra) = if is_longest { (28, (0, 0)) } else { split(u32::from(self.length) - 3, 2) };
        [(END_OF_BLOCK + 1 + length, extra), split(u32::from(self.distance) - 1, 1)]
    }
}

/// From 1 to [`BLOCK_BYTES`] bytes, taken apart and counted.
pub(super) struct Block<'a> {
    bytes: &'a [u8],
    repeats: &'a [Repeat],
    symbols: [u32; SYMBOLS],
    distances: [u32; DISTANCES],
    extra_bits: u32,
}

impl<'a> Block<'a> {
    pub fn new(bytes: &'a [u8], repeats: &'a [Repeat]) -> Self {
        let mut block = Self { bytes, repeats, symbols: [0; SYMBOLS], distances: [0; DISTANCES], extra_bits: 0 };
        // Four tables, so that equal bytes in a row do not wait for each other.
        let mut tables = [[0u32; 256]; 4];
        walk(bytes, repeats, |fours, rest, repeat| {
            for four in fours {
                tables.iter_mut().zip(four).for_each(|(table, &byte)| table[usize::from(byte)] += 1);
            }
            tables.iter_mut().zip(rest).for_each(|(table, (byte, weight))| table[usize::from(byte)] += weight);
            if let Some([(length, (_, length_bits)), (distance, (_, distance_bits))]) = repeat.map(Repeat::symbols) {
                block.symbols[length] += 1;
                block.distances[distance] += 1;
                block.extra_bits += length_bits + distance_bits;
            }
        });
        (0..256).for_each(|byte| block.symbols[byte] = tables.iter().map(|table| table[byte]).sum());
        block.symbols[END_OF_BLOCK] = 1;
        block
    }
}

/// Shows `visit` each run of literals, with the repeat that follows it.
///
/// The run comes in fours, and then always three bytes, with a weight of 0 if they are past its end. Most runs are
/// short, and a loop over them would be mispredicted.
#[inline(always)]
fn walk(mut bytes: &[u8], repeats: &[Repeat], mut visit: impl FnMut(&[[u8; 4]], [(u8, u32); 3], Option<Repeat>)) {
    for repeat in repeats.iter().copied().map(Some).chain([None]) {
        let literals = repeat.map_or(bytes.len(), |repeat| repeat.literals.into());
        let (fours, rest) = bytes.split_at(literals / 4 * 4);
        let weighed = |at: usize| (rest.get(at).copied().unwrap_or(0), u32::from(at < literals % 4));
        visit(fours.as_chunks().0, [weighed(0), weighed(1), weighed(2)], repeat);
        bytes = &bytes[literals + repeat.map_or(0, |repeat| usize::from(repeat.length))..];
    }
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
    /// The least that [`finish`](Self::finish) adds.
    pub const ENDING_BYTES: usize = 4;

    /// The room that `bytes` bytes need, in blocks of which all but the last are full.
    pub fn bound(bytes: usize) -> usize {
        bytes + 512 * (bytes / BLOCK_BYTES + 2)
    }

    pub fn new(out: &'a mut [u8]) -> Self {
        Self { out, wrote: 0, pending: 0, pending_bits: 0 }
    }

    #[inline(always)]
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

    /// Adds the block coded, or as it is if that is shorter.
    pub fn add(&mut self, block: &Block) {
        let (symbols, distances) = (codes(&block.symbols, LONGEST_CODE), codes(&block.distances, LONGEST_CODE));
        let listed =
            [&symbols[..], &distances].map(|codes| &codes[..=codes.iter().rposition(|it| it.1 > 0).unwrap_or(0)]);
        let lengths = length_symbols(&listed.concat());
        let mut length_counts = [0; LENGTH_ORDER.len()];
        lengths.iter().for_each(|(symbol, _)| length_counts[*symbol] += 1);
        let length_codes = codes(&length_counts, LONGEST_LENGTH_CODE);
        let bits = |counts: &[u32], codes: &[Code]| counts.iter().zip(codes).map(|(n, code)| n * code.1).sum::<u32>();
        let header_bits = bits(&length_counts, &length_codes) + lengths.iter().map(|(_, extra)| extra.1).sum::<u32>();
        let all_bits =
            header_bits + bits(&block.symbols, &symbols) + bits(&block.distances, &distances) + block.extra_bits;
        if all_bits as usize / 8 + 8 >= block.bytes.len() {
            return self.store(block.bytes);
        }
        // Not final; dynamic codes; then the three numbers of codes, less their minima.
        let numbers = (listed[0].len() as u32 - 257, listed[1].len() as u32 - 1, LENGTH_ORDER.len() as u32 - 4);
        self.put([(0, 1), (2, 2), (numbers.0, 5), (numbers.1, 5), (numbers.2, 4)]);
        LENGTH_ORDER.iter().for_each(|&length| self.put([(length_codes[length].1, 3)]));
        lengths.iter().for_each(|&(symbol, extra)| self.put([length_codes[symbol], extra]));
        put_symbols(self, block, &symbols, &distances);
        self.put([symbols[END_OF_BLOCK]]);
    }

    /// Ends on a whole byte, and returns the number of bytes written.
    pub fn finish(mut self) -> usize {
        self.store(&[]);
        self.wrote
    }
}

/// The lengths of `codes` as symbols with extra bits. Runs of unused symbols are shortened.
fn length_symbols(codes: &[Code]) -> Vec<(usize, Code)> {
    let mut symbols = Vec::with_capacity(codes.len());
    for run in codes.chunk_by(|a, b| a.1 == 0 && b.1 == 0).flat_map(|run| run.chunks(138)) {
        match run.len() as u32 {
            count @ 11.. => symbols.push((18, (count - 11, 7))),
            count @ 3.. => symbols.push((17, (count - 3, 3))),
            _ => symbols.extend(run.iter().map(|code| (code.1 as usize, (0, 0)))),
        }
    }
    symbols
}

#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn put_symbols(blocks: &mut Blocks<'_>, block: &Block<'_>, symbols: &[Code; SYMBOLS], distances: &[Code; DISTANCES]) {
    // A local, which the compiler keeps in registers.
    let mut own = Blocks { out: &mut *blocks.out, ..*blocks };
    let code = |byte: u8| symbols[usize::from(byte)];
    let weighed = |(byte, weight): (u8, u32)| (code(byte).0 * weight, code(byte).1 * weight);
    walk(block.bytes, block.repeats, |fours, [a, b, c], repeat| {
        for &[a, b, c, d] in fours {
            own.put([code(a), code(b), code(c), code(d)]);
        }
        own.put([weighed(a), weighed(b), weighed(c)]);
        if let Some([(length, length_extra), (distance, distance_extra)]) = repeat.map(Repeat::symbols) {
            own.put([symbols[length], length_extra, distances[distance], distance_extra]);
        }
    });
    (blocks.wrote, blocks.pending, blocks.pending_bits) = (own.wrote, own.pending, own.pending_bits);
}
