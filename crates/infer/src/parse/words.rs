//! Short numbers, eight digits at a time in one 64-bit word.
//!
//! A cell is its length, its first eight bytes and its last eight, which may reach into the text around it.
//! No step branches, so a loop over many cells becomes vector code. Declining only means "ask the plain parser".

use std::ops::Range;

use multiversion::multiversion;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const MINUS: u64 = (b'-' ^ b'0') as u64;
/// No short integer or decimal has these bits.
const DECLINED: u64 = 1 << 63 | 1;

/// The cells that are parsed at once.
pub(crate) const LANES: usize = 64;

/// Up to [`LANES`] cells.
pub(crate) struct Words {
    heads: [u64; LANES],
    tails: [u64; LANES],
    lengths: [u64; LANES],
    count: usize,
}

impl Words {
    pub fn new() -> Self {
        Self { heads: [0; LANES], tails: [0; LANES], lengths: [0; LANES], count: 0 }
    }

    /// Takes the next cells of `text`, and returns how many there were.
    #[inline(always)]
    pub fn fill(&mut self, text: &[u8], cells: &mut impl Iterator<Item = Range<usize>>) -> usize {
        self.count = 0;
        for (lane, cell) in (0..LANES).zip(cells) {
            (self.heads[lane], self.tails[lane]) = ends_of(text, &cell).unwrap_or((0, 0));
            self.lengths[lane] = cell.end.wrapping_sub(cell.start) as u64;
            self.count = lane + 1;
        }
        self.count
    }

    /// Writes each cell's bits: an integer, or with a decimal `mark` a float. Returns the mask of the cells that it
    /// declined and that of the empty ones. The bits of both are 0.
    pub fn parse(&self, mark: Option<u8>, bits: &mut [i64; LANES]) -> (u64, u64) {
        let (failed, empty) = parse_lanes(self, mark, bits);
        let used = u64::MAX.checked_shr((LANES - self.count) as u32).unwrap_or(0);
        (failed & !empty & used, empty & used)
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
fn parse_lanes(words: &Words, mark: Option<u8>, bits: &mut [i64; LANES]) -> (u64, u64) {
    let cells = bits.iter_mut().zip(&words.lengths).zip(words.heads.iter().zip(&words.tails));
    match mark {
        None => {
            for ((bits, length), (head, tail)) in cells {
                *bits = integer_bits(*head, *tail, *length) as i64;
            }
        }
        Some(mark) => {
            for ((bits, length), (head, tail)) in cells {
                *bits = decimal_bits(*head, *tail, *length, mark) as i64;
            }
        }
    }
    let (mut declined, mut empty) = (0, 0);
    for (lane, (bits, length)) in bits.iter_mut().zip(&words.lengths).enumerate() {
        declined |= u64::from(*bits as u64 == DECLINED) << lane;
        empty |= u64::from(*length == 0) << lane;
        *bits = if *bits as u64 == DECLINED { 0 } else { *bits };
    }
    (declined, empty)
}

/// The eight bytes that a cell starts with and those that it ends with, the first in the lowest byte.
#[inline(always)]
fn ends_of(text: &[u8], cell: &Range<usize>) -> Option<(u64, u64)> {
    let last_word = text.len().checked_sub(8)?;
    let word = |at: usize| (at <= last_word).then(|| text[at..].first_chunk().copied().map(u64::from_le_bytes))?;
    Some((word(cell.start)?, word(cell.end.wrapping_sub(8))?))
}

/// 1 for a minus sign, and the bytes after it with digits turned into the numbers 0 to 9.
#[inline(always)]
fn after_sign(head: u64) -> (u64, u64) {
    let negative = u64::from((head ^ ZEROS) & 0xff == MINUS);
    (negative, (head >> (8 * negative)) ^ ZEROS)
}

/// The word moved up by some bytes. Eight or more leave nothing.
#[inline(always)]
fn up(word: u64, bytes: u64) -> u64 {
    if bytes < 8 { word << (8 * bytes) } else { 0 }
}

#[inline(always)]
fn down(word: u64, bytes: u64) -> u64 {
    if bytes < 8 { word >> (8 * bytes) } else { 0 }
}

/// The top bit of the first byte that is no digit, and maybe of later ones.
#[inline(always)]
fn strays(digits: u64) -> u64 {
    (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080
}

/// Joins neighbours three times over: digits into pairs, pairs into fours, fours into the number.
#[inline(always)]
fn value_of(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// An integer of up to 15 digits, with no leading zero.
#[inline(always)]
fn integer_bits(head: u64, tail: u64, length: u64) -> u64 {
    let (negative, first) = after_sign(head);
    let digits = length.wrapping_sub(negative);
    let (high, low) = (up(first, 16u64.wrapping_sub(digits)), (tail ^ ZEROS) & !down(!0, digits));
    let size = value_of(high) * 100_000_000 + value_of(low);
    let is_wrong =
        (digits.wrapping_sub(1) >= 15) | ((first & 0xff == 0) & (digits > 1)) | (strays(high) | strays(low) != 0);
    if is_wrong { DECLINED } else { (size ^ negative.wrapping_neg()).wrapping_add(negative) }
}

/// A number with up to 7 characters before the mark, with no leading zero, and up to 8 after it.
///
/// Those are at most 15 digits, so they and 10^8 are exact floats, and their quotient is rounded correctly.
#[inline(always)]
fn decimal_bits(head: u64, tail: u64, length: u64, mark: u8) -> u64 {
    let (negative, first) = after_sign(head);
    let length = length.wrapping_sub(negative);
    let before = (u64::from(strays(first).trailing_zeros()) / 8).min(length);
    let after = (length - before).saturating_sub(1);
    let (whole, fraction) = (up(first, 8 - before), down(tail ^ ZEROS, 8u64.wrapping_sub(after)));
    let size = (value_of(whole) * 100_000_000 + value_of(fraction)) as i64 as f64 / 1e8;
    let lacks_mark = (before < length) & (down(first, before) & 0xff != u64::from(mark ^ b'0'));
    let is_long = (before.wrapping_sub(1) >= 7) | (after > 8);
    let is_wrong = is_long | lacks_mark | ((first & 0xff == 0) & (before > 1)) | (strays(fraction) != 0);
    if is_wrong { DECLINED } else { size.to_bits() | negative << 63 }
}

#[inline(always)]
pub(crate) fn integer(text: &[u8], cell: Range<usize>) -> Option<i64> {
    let (head, tail) = ends_of(text, &cell)?;
    Some(integer_bits(head, tail, cell.len() as u64)).filter(|bits| *bits != DECLINED).map(|bits| bits as i64)
}

#[inline(always)]
pub(crate) fn decimal(text: &[u8], cell: Range<usize>, mark: u8) -> Option<f64> {
    let (head, tail) = ends_of(text, &cell)?;
    Some(decimal_bits(head, tail, cell.len() as u64, mark)).filter(|bits| *bits != DECLINED).map(f64::from_bits)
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
            let (whole, float) = (integer(&text, span.clone()), decimal(&text, span.clone(), b'.').map(f64::to_bits));
            prop_assert!(whole.is_none_or(|fast| number::integer(cell) == Some(fast.into())));
            prop_assert!(float.is_none() || float == number::float(cell).map(f64::to_bits));
            prop_assert!(!number::is_code(cell) || (whole, float) == (None, None));

            let (mut words, mut bits) = (Words::new(), [0; LANES]);
            words.fill(&text, &mut std::iter::repeat_n(span, lane + 1));
            for (mark, alone) in [(None, whole), (Some(b'.'), float.map(|bits| bits as i64))] {
                let (declined, empty) = words.parse(mark, &mut bits);
                prop_assert_eq!(((declined | empty) >> lane & 1 == 0).then_some(bits[lane]), alone);
                prop_assert_eq!(empty >> lane & 1 == 1, cell.is_empty());
            }
        }

        #[test]
        fn usual_numbers_take_the_fast_path(whole in "-?(0|[1-9][0-9]{0,5})", fraction in "(\\.[0-9]{1,8})?") {
            let text = format!("1234567,{whole}{fraction},1234567");
            prop_assert_eq!(integer(text.as_bytes(), 8..8 + whole.len()), whole.parse().ok());
            let span = 8..text.len() - 8;
            prop_assert_eq!(decimal(text.as_bytes(), span.clone(), b'.'), text[span].parse().ok());
        }
    }
}
