//! Short numbers, eight digits at a time in one 64-bit word.
//!
//! A cell is its length, its first eight bytes and its last eight, which may reach into the text around it.
//! No step branches, so a loop over many cells becomes vector code. Declining only means "ask the plain parser".

use std::ops::Range;

use multiversion::multiversion;

pub(crate) const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const MINUS: u64 = (b'-' ^ b'0') as u64;
pub(crate) const EIGHT_DIGITS: u64 = 100_000_000;
const NEGATIVE: u64 = 1 << 63;
const DECLINED: u64 = 1;

/// The cells that are parsed at once.
pub const LANES: usize = 64;

/// Up to [`LANES`] cells, and room to parse them in.
#[repr(C, align(64))]
pub struct Words {
    /// What [`parse`](Self::parse) made of each cell.
    pub bits: [i64; LANES],
    heads: [u64; LANES],
    tails: [u64; LANES],
    lengths: [u64; LANES],
    flags: [u64; LANES],
    count: usize,
}

impl Default for Words {
    fn default() -> Self {
        let zeros = [0; LANES];
        Self { bits: [0; LANES], heads: zeros, tails: zeros, lengths: zeros, flags: zeros, count: 0 }
    }
}

impl Words {
    /// Takes the next cells of `text`, and returns how many. One near either end of the text is the last of them.
    // On its own and with its own copy of the iterator, the loop keeps all its state in registers.
    #[inline(never)]
    pub fn fill(&mut self, text: &[u8], cells: &mut (impl Iterator<Item = Range<usize>> + Clone)) -> usize {
        let (mut rest, mut count) = (cells.clone(), 0);
        for (lane, cell) in (0..LANES).zip(&mut rest) {
            (self.lengths[lane], count) = (cell.end.wrapping_sub(cell.start) as u64, lane + 1);
            let Some(ends) = ends_of(text, &cell) else {
                self.heads[lane] = 0;
                self.tails[lane] = 0;
                break;
            };
            (self.heads[lane], self.tails[lane]) = ends;
        }
        (*cells, self.count) = (rest, count);
        count
    }

    /// Uses the cells up, and writes their bits: an integer, or with a decimal `mark` a float. Returns the mask of
    /// those that it declined and that of the empty ones, whose bits are 0. What it takes is a number in JSON too.
    pub fn parse(&mut self, mark: Option<u8>) -> (u64, u64) {
        let (failed, empty) = parse_lanes(self, mark);
        let used = u64::MAX.checked_shr((LANES - self.count) as u32).unwrap_or(0);
        (failed & !empty & used, empty & used)
    }
}

/// Each step has a loop of its own: the processor overlaps short chains of instructions, and not long ones.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
fn parse_lanes(words: &mut Words, mark: Option<u8>) -> (u64, u64) {
    let Words { bits, heads: highs, tails: lows, lengths, flags, .. } = words;
    for (head, flags) in highs.iter_mut().zip(flags.iter_mut()) {
        (*head, *flags) = after_sign(*head);
    }
    let (mut any_high, mut any_flags) = (0, 0);
    for lane in 0..LANES {
        let cell = [highs[lane], lows[lane], lengths[lane], flags[lane]];
        [highs[lane], lows[lane], flags[lane]] = digits_of(cell, mark);
        (any_high, any_flags) = (any_high | highs[lane], any_flags | flags[lane]);
    }
    for low in lows.iter_mut() {
        *low = value_of(*low);
    }
    if any_high != 0 {
        for (low, high) in lows.iter_mut().zip(highs.iter()) {
            *low += value_of(*high) * EIGHT_DIGITS;
        }
    }
    for lane in 0..LANES {
        bits[lane] = if flags[lane] & DECLINED == 0 { bits_of(lows[lane], flags[lane], mark) } else { 0 };
    }
    let (mut declined, mut empty) = (0, 0);
    if any_flags & DECLINED != 0 {
        for lane in 0..LANES {
            declined |= (flags[lane] & DECLINED) << lane;
            empty |= u64::from(lengths[lane] == 0) << lane;
        }
    }
    (declined, empty)
}

/// The eight bytes that a cell starts with and those that it ends with, the first in the lowest byte.
#[inline(always)]
fn ends_of(text: &[u8], cell: &Range<usize>) -> Option<(u64, u64)> {
    let (last_word, tail) = (text.len().checked_sub(8)?, cell.end.wrapping_sub(8));
    // SAFETY: it is called only for offsets up to that of the last eight bytes.
    let word = |at: usize| u64::from_le(unsafe { text.as_ptr().add(at).cast::<u64>().read_unaligned() });
    (cell.start <= last_word && tail <= last_word).then(|| (word(cell.start), word(tail)))
}

/// The bytes after any minus sign, with digits turned into the numbers 0 to 9, and the flag of that sign.
#[inline(always)]
fn after_sign(head: u64) -> (u64, u64) {
    if (head ^ ZEROS) & 0xff == MINUS { (head >> 8 ^ ZEROS, NEGATIVE) } else { (head ^ ZEROS, 0) }
}

/// The word moved up by some bytes. Eight or more leave nothing.
#[inline(always)]
pub(crate) fn up(word: u64, bytes: u64) -> u64 {
    if bytes << 3 < 64 { word << (bytes << 3) } else { 0 }
}

#[inline(always)]
pub(crate) fn down(word: u64, bytes: u64) -> u64 {
    if bytes << 3 < 64 { word >> (bytes << 3) } else { 0 }
}

/// In eight bytes of text, each XORed with `0`: the top bit of the first that is no digit, and maybe of later ones.
#[inline(always)]
pub fn strays(digits: u64) -> u64 {
    (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080
}

/// The number of eight digits, one to a byte and the first in the lowest.
///
/// It joins neighbours three times over: digits into pairs, pairs into fours, fours into the number.
#[inline(always)]
pub fn value_of(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The digits before the last eight, those, and the flags. A decimal has eight digits after its mark.
#[inline(always)]
fn digits_of([first, tail, length, sign]: [u64; 4], mark: Option<u8>) -> [u64; 3] {
    let (last, length) = (tail ^ ZEROS, length.wrapping_sub(sign / NEGATIVE));
    let (high, low, is_wrong) = match mark {
        None => integer_digits(first, last, length),
        Some(mark) => decimal_digits(first, last, length, mark),
    };
    [high, low, sign | u64::from(is_wrong)]
}

/// Right for up to 15 digits with no leading zero.
#[inline(always)]
fn integer_digits(first: u64, last: u64, length: u64) -> (u64, u64, bool) {
    let (high, low) = (up(first, 16u64.wrapping_sub(length)), last & !down(!0, length));
    let is_code = (first & 0xff == 0) & (length > 1);
    (high, low, (length.wrapping_sub(1) >= 15) | is_code | (strays(high) | strays(low) != 0))
}

/// Right for up to 7 digits with no leading zero, and then nothing, or the mark and 1 to 8 digits.
#[inline(always)]
fn decimal_digits(first: u64, last: u64, length: u64, mark: u8) -> (u64, u64, bool) {
    let before = (u64::from(strays(first).trailing_zeros()) / 8).min(length);
    let after = (length - before).wrapping_sub(1);
    let (whole, fraction) = (up(first, 8 - before), down(last, 8u64.wrapping_sub(after)));
    let has_fraction = (down(first, before) & 0xff == u64::from(mark ^ b'0')) & (after.wrapping_sub(1) < 8);
    let is_right = (before.wrapping_sub(1) < 7) & (has_fraction | (before == length)) & (strays(fraction) == 0);
    (whole, fraction, !is_right | ((first & 0xff == 0) & (before > 1)))
}

/// `size` has at most 15 digits, so it and 10^8 are exact floats, and their quotient is rounded correctly.
#[inline(always)]
fn bits_of(size: u64, flags: u64, mark: Option<u8>) -> i64 {
    match mark {
        Some(_) => ((size as i64 as f64 / 1e8).to_bits() | flags & NEGATIVE) as i64,
        None if flags & NEGATIVE == 0 => size as i64,
        None => (size as i64).wrapping_neg(),
    }
}

/// The bits of one cell, as [`Words::parse`] gives them.
#[inline(always)]
pub(crate) fn number(text: &[u8], cell: Range<usize>, mark: Option<u8>) -> Option<i64> {
    let (head, tail) = ends_of(text, &cell)?;
    let (first, sign) = after_sign(head);
    let [high, low, flags] = digits_of([first, tail, cell.len() as u64, sign], mark);
    (flags & DECLINED == 0).then(|| bits_of(value_of(high) * EIGHT_DIGITS + value_of(low), flags, mark))
}

/// `true` or `false` in any case.
#[inline(always)]
pub(crate) fn boolean(text: &[u8], cell: Range<usize>) -> Option<bool> {
    let lower = u64::from_le_bytes(*text.get(cell.start..)?.first_chunk()?) | u64::from_le_bytes([0x20; 8]);
    let is_true = (cell.len() == 4) & (lower << 32 == u64::from_le_bytes(*b"\0\0\0\0true"));
    let is_false = (cell.len() == 5) & (lower << 24 == u64::from_le_bytes(*b"\0\0\0false"));
    (is_true | is_false).then_some(is_true)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::parse::number;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_fast_answer_is_the_plain_one(cell in "-?[0-9]{0,10}[.:/é ]?[0-9]{0,9}", around in "[-,.0-9]{8}", lane in 0..LANES) {
            let text = [&*around, &cell, &around].concat().into_bytes();
            let (span, cell) = (8..8 + cell.len(), cell.as_bytes());
            let (whole, float) = (number(&text, span.clone(), None), number(&text, span.clone(), Some(b'.')));
            prop_assert!(whole.is_none_or(|fast| number::integer(cell) == Some(fast.into())));
            prop_assert!(float.is_none() || float == number::float(cell).map(|plain| plain.to_bits() as i64));
            prop_assert!(!number::is_code(cell) || (whole, float) == (None, None));

            for (mark, alone) in [(None, whole), (Some(b'.'), float)] {
                let mut words = Words::default();
                words.fill(&text, &mut std::iter::repeat_n(span.clone(), lane + 1));
                let (declined, empty) = words.parse(mark);
                prop_assert_eq!(((declined | empty) >> lane & 1 == 0).then_some(words.bits[lane]), alone);
                prop_assert_eq!(empty >> lane & 1 == 1, cell.is_empty());
            }
        }

        #[test]
        fn usual_numbers_take_the_fast_path(whole in "-?(0|[1-9][0-9]{0,5})", fraction in "(\\.[0-9]{1,8})?") {
            let text = format!("1234567,{whole}{fraction},1234567");
            prop_assert_eq!(number(text.as_bytes(), 8..8 + whole.len(), None), whole.parse().ok());
            let span = 8..text.len() - 8;
            let bits = number(text.as_bytes(), span.clone(), Some(b'.'));
            prop_assert_eq!(bits.map(|bits| f64::from_bits(bits as u64)), text[span].parse().ok());
        }
    }
}
