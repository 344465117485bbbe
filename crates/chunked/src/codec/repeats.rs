//! Finds repeats in an array of numbers, as the sequences that Zstandard codes.
//!
//! The library looks for a repeat at every byte, and on rounded measurements it mispredicts a branch for most
//! values. There a repeat nearly always starts with a value's low bytes. So each value is looked up once, by those,
//! and no branch depends on the outcome. Invariant: the sequences and literals rebuild the input exactly.

use std::hint::select_unpredictable;

use multiversion::multiversion;
use zstd_sys::ZSTD_Sequence as Sequence;

/// The most that one Zstandard block holds.
const BLOCK_BYTES: usize = 128 << 10;
/// The farthest that a repeat may reach back.
pub(super) const WINDOW_BITS: u32 = 21;
const SLOT_BITS: u32 = 15;
/// One comparison covers these bytes before a value's start, and these from it on.
const BEFORE: usize = 4;
const AFTER: usize = 12;
/// The shortest repeat, which pays only from nearby. One more byte pays from anywhere.
const SHORTEST: usize = 4;
const NEARBY: usize = 4096;
/// Values that are looked up before any of them is compared, so that their cache misses overlap.
const RUN: usize = 256;

/// An input taken apart. Each block ends with a sequence that has no repeat.
#[derive(Default)]
pub(super) struct Repeats {
    pub sequences: Vec<Sequence>,
    pub literals: Vec<u8>,
    /// Where the last value with each hash starts.
    slots: Vec<u32>,
}

impl Repeats {
    /// `input` ends with whole values of `width` bytes, 4 or 8, and is shorter than 4 GiB.
    pub fn find(&mut self, input: &[u8], width: usize) {
        let first = 2 * width + input.len() % width;
        self.sequences.clear();
        self.literals.clear();
        self.slots.clear();
        self.slots.resize(1 << SLOT_BITS, BEFORE as u32);
        for start in (0..input.len()).step_by(BLOCK_BYTES) {
            let (so_far, known) = (&input[..input.len().min(start + BLOCK_BYTES)], self.sequences.len());
            in_block(so_far, start, first.max(start + first % width), width, self);
            add_literals(&so_far[start..], &self.sequences[known..], &mut self.literals);
        }
    }
}

#[inline(always)]
fn bytes_at<const N: usize>(input: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn({
        let bytes = &input[at..at + N];
        |byte| bytes[byte]
    })
}

/// Adds the sequences of the block from `start` to the end of `input`, whose first value to look up is at `next`.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn in_block(input: &[u8], start: usize, mut next: usize, width: usize, found: &mut Repeats) {
    const NONE: Sequence = Sequence { offset: 0, litLength: 0, matchLength: 0, rep: 0 };
    let Some(slots) = found.slots.first_chunk_mut::<{ 1 << SLOT_BITS }>() else { return };
    // The factor drops all but the low four bytes of a float32, or five of a float64.
    let factor = 0x9E37_79B1_85EB_CA87u64 << if width == 4 { 32 } else { 24 };
    let (mut covered, mut earlier, mut run) = (start, [0u32; RUN], [NONE; RUN]);
    while next + AFTER + width <= input.len() {
        let count = RUN.min((input.len() - AFTER - next) / width);
        for (earlier, at) in earlier[..count].iter_mut().zip((next..).step_by(width)) {
            let hash = u64::from_le_bytes(bytes_at(input, at)).wrapping_mul(factor) >> (64 - SLOT_BITS);
            *earlier = std::mem::replace(&mut slots[hash as usize], at as u32);
        }
        let (mut value, mut taken) = (0, 0);
        while value < count {
            let (at, from) = (next + value * width, earlier[value % RUN] as usize);
            let differing =
                u128::from_le_bytes(bytes_at(input, at - BEFORE)) ^ u128::from_le_bytes(bytes_at(input, from - BEFORE));
            let (offset, ahead) = (at - from, differing >> (8 * BEFORE));
            let begin = covered.max(at - (differing as u32).leading_zeros() as usize / 8);
            let mut end = at + (ahead | 1 << (8 * AFTER)).trailing_zeros() as usize / 8;
            value += 1;
            if ahead == 0 && offset < 1 << WINDOW_BITS {
                end += common_start(&input[end..], &input[end - offset..]);
                value = (end - next) / width;
            }
            run[taken % RUN] = Sequence {
                offset: offset as u32,
                litLength: (begin - covered) as u32,
                matchLength: end.wrapping_sub(begin) as u32,
                rep: 0,
            };
            let least = SHORTEST + usize::from(offset > NEARBY) + (offset >> WINDOW_BITS) * BLOCK_BYTES;
            (taken, covered) = select_unpredictable(end >= begin + least, (taken + 1, end), (taken, covered));
        }
        found.sequences.extend_from_slice(&run[..taken]);
        next += value * width;
    }
    found.sequences.push(Sequence { litLength: (input.len() - covered) as u32, ..NONE });
}

/// How many of its first bytes `later` shares with `earlier`, which is at least as long.
#[inline(always)]
fn common_start(later: &[u8], earlier: &[u8]) -> usize {
    let mut same = 0;
    for (a, b) in later.as_chunks().0.iter().zip(earlier.as_chunks().0) {
        let differing = u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b);
        same += differing.trailing_zeros() as usize / 8;
        if differing != 0 {
            break;
        }
    }
    same
}

fn add_literals(block: &[u8], sequences: &[Sequence], literals: &mut Vec<u8>) {
    /// A short run is copied as this many bytes, without a call, and the next one overwrites the excess.
    const STEP: usize = 16;
    let (mut at, mut end) = (0, literals.len());
    literals.resize(end + block.len() + STEP, 0);
    for sequence in sequences {
        let length = sequence.litLength as usize;
        match block[at..].first_chunk::<STEP>() {
            Some(step) if length <= STEP => literals[end..end + STEP].copy_from_slice(step),
            _ => literals[end..end + length].copy_from_slice(&block[at..at + length]),
        }
        (at, end) = (at + length + sequence.matchLength as usize, end + length);
    }
    literals.truncate(end);
}
