//! Finds repeats in an array of numbers, as the sequences that Zstandard codes.
//!
//! The library looks for a repeat at every byte, and on rounded measurements it mispredicts a branch for most
//! values. There a repeat nearly always starts with a value's low bytes. So each value is looked up once, by those,
//! and only a long repeat takes a branch. Invariant: the sequences and literals rebuild the input exactly.

use std::hint::select_unpredictable;

use multiversion::multiversion;
use zstd_sys::ZSTD_Sequence as Sequence;

/// The most that one Zstandard block holds.
const BLOCK_BYTES: usize = 128 << 10;
/// The farthest that a repeat may reach back.
pub(super) const WINDOW_BITS: u32 = 21;
const SLOT_BITS: u32 = 16;
/// One comparison covers these bytes before a value's start, and these from it on.
const BEFORE: usize = 4;
const AFTER: usize = 12;
/// One byte fewer than the library looks for, which is a whole float32.
const SHORTEST: u32 = 4;
/// Values that are looked up before any of them is compared, so that their cache misses overlap.
const RUN: usize = 256;

/// An input taken apart. Each block ends with a sequence that has no repeat.
#[derive(Default)]
pub(super) struct Repeats {
    pub sequences: Vec<Sequence>,
    pub literals: Vec<u8>,
    /// The length of the input.
    pub length: usize,
    /// Where the last value with each hash starts.
    slots: Vec<u32>,
}

impl Repeats {
    /// `input` ends with whole values of `width` bytes, 4 or 8, and is shorter than 4 GiB.
    pub fn find(&mut self, input: &[u8], width: usize) {
        let first = 2 * width + input.len() % width;
        self.length = input.len();
        self.sequences.clear();
        self.literals.clear();
        self.slots.clear();
        self.slots.resize(1 << SLOT_BITS, BEFORE as u32);
        for start in (0..input.len()).step_by(BLOCK_BYTES) {
            let (so_far, known) = (&input[..input.len().min(start + BLOCK_BYTES)], self.sequences.len());
            let in_block = if width == 4 { in_block::<4> } else { in_block::<8> };
            in_block(so_far, start, first.max(start + first % width), self);
            add_literals(&so_far[start..], &self.sequences[known..], &mut self.literals);
        }
    }
}

/// Adds the sequences of the block from `start` to the end of `input`, whose first value to look up is at `next`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl+bmi1+bmi2", "x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn in_block<const WIDTH: usize>(input: &[u8], start: usize, mut next: usize, found: &mut Repeats) {
    const NONE: Sequence = Sequence { offset: 0, litLength: 0, matchLength: 0, rep: 0 };
    let Some(slots) = found.slots.first_chunk_mut::<{ 1 << SLOT_BITS }>() else { return };
    // The factor drops all but the low four bytes of a float32, or five of a float64.
    let factor = 0x9E37_79B1_85EB_CA87u64 << if WIDTH == 4 { 32 } else { 24 };
    let (mut covered, mut run) = (start as u32, [NONE; RUN]);
    let [mut offsets, mut begins, mut ends, mut limits] = [[0u32; RUN]; 4];
    let [mut lows, mut highs] = [[0u64; RUN]; 2];
    while next + AFTER + WIDTH <= input.len() {
        let count = RUN.min((input.len() - AFTER - next) / WIDTH);
        for value in 0..count {
            let at = next + value * WIDTH;
            // SAFETY: `count` leaves `AFTER` bytes from `at` on, `next` is at least `BEFORE`, and a slot holds `BEFORE`
            // or an earlier `at` of this input. Each word below lies within those bytes around `at` or `from`.
            let word = |start: usize| u64::from_le(unsafe { input.as_ptr().add(start).cast::<u64>().read_unaligned() });
            let slot = &mut slots[(word(at).wrapping_mul(factor) >> (64 - SLOT_BITS)) as usize];
            let from = std::mem::replace(slot, at as u32) as usize;
            let differing = |start: usize| word(at - BEFORE + start) ^ word(from - BEFORE + start);
            (offsets[value], lows[value], highs[value]) = ((at - from) as u32, differing(0), differing(8));
        }
        // Where each repeat begins and ends, and below what `covered` enough of it is left to pay.
        for value in 0..RUN {
            let (at, before, own) = ((next + value * WIDTH) as u32, lows[value] as u32, (lows[value] >> 32) as u32);
            let bits = if own == 0 { 32 + highs[value].trailing_zeros() } else { own.trailing_zeros() };
            (begins[value], ends[value]) = (at - before.leading_zeros() / 8, at + bits / 8);
            let pays = ends[value] >= begins[value] + SHORTEST && offsets[value] >> WINDOW_BITS == 0;
            limits[value] = if pays { ends[value] - SHORTEST + 1 } else { 0 };
        }
        let (mut value, mut taken) = (0, 0);
        while value < count {
            let [offset, begin, mut end, limit] = [&offsets, &begins, &ends, &limits].map(|each| each[value % RUN]);
            let (begin, mut pays) = (begin.max(covered), covered < limit);
            if end as usize == next + value * WIDTH + AFTER && limit > 0 {
                end += common_start(&input[end as usize..], &input[(end - offset) as usize..]) as u32;
                pays = end >= begin + SHORTEST;
                value = (end as usize - next) / WIDTH - 1;
            }
            run[taken % RUN] =
                Sequence { offset, litLength: begin - covered, matchLength: end.wrapping_sub(begin), rep: 0 };
            (taken, covered) = select_unpredictable(pays, (taken + 1, end), (taken, covered));
            value += 1;
        }
        found.sequences.extend_from_slice(&run[..taken]);
        next += value * WIDTH;
    }
    found.sequences.push(Sequence { litLength: input.len() as u32 - covered, ..NONE });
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
