//! Short numbers, eight digits at a time in one 64-bit word, with no branch on their length.
//!
//! Each function reads past the cell into the text around it. `None` only means "ask the plain parser".

use std::ops::Range;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const POWERS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The sign, 16 digits and the decimal mark all lie within this many bytes.
const REACH: usize = 24;

/// Whether there is a minus sign, the bytes that follow it, and how many of those are the cell's.
#[inline(always)]
fn after_sign(text: &[u8], cell: Range<usize>) -> Option<(bool, &[u8], usize)> {
    let near: &[u8; REACH] = text.get(cell.start..)?.first_chunk()?;
    let negative = near[0] == b'-';
    let sign = usize::from(negative);
    Some((negative, &near[sign..sign + REACH - 1], cell.end.wrapping_sub(cell.start + sign)))
}

/// Eight bytes with digits turned into the numbers 0 to 9, the first in the lowest byte.
#[inline(always)]
fn digits_at(bytes: &[u8], at: usize) -> u64 {
    bytes[at..].first_chunk().map_or(u64::MAX, |word| u64::from_le_bytes(*word)) ^ ZEROS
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

/// An integer of up to 16 digits, with no leading zero.
#[inline(always)]
pub(crate) fn integer(text: &[u8], cell: Range<usize>) -> Option<i64> {
    let (negative, bytes, length) = after_sign(text, cell)?;
    let first = digits_at(bytes, 0);
    let (size, stray) = match length {
        1..=8 => {
            let digits = first << (64 - 8 * length);
            (value_of(digits), strays(digits))
        }
        9..=16 => {
            let rest = digits_at(bytes, 8) << (128 - 8 * length);
            (value_of(first) * POWERS[length - 8] + value_of(rest), strays(first) | strays(rest))
        }
        _ => return None,
    };
    let leading_zero = (first & 0xff == 0) & (length > 1);
    (stray | u64::from(leading_zero) == 0).then(|| if negative { -(size as i64) } else { size as i64 })
}

/// A number with up to 7 digits before the mark, with no leading zero, and up to 8 after it.
///
/// Those are at most 15 digits, so they and 10^8 are exact floats, and their quotient is rounded correctly.
#[inline(always)]
pub(crate) fn decimal(text: &[u8], cell: Range<usize>, mark: u8) -> Option<f64> {
    const LOW_BYTES: [u64; 9] = [0, !0 >> 56, !0 >> 48, !0 >> 40, !0 >> 32, !0 >> 24, !0 >> 16, !0 >> 8, !0];
    let (negative, bytes, length) = after_sign(text, cell)?;
    let first = digits_at(bytes, 0);
    let before = (strays(first).trailing_zeros() as usize / 8).min(length);
    if !(1..=7).contains(&before) {
        return None;
    }
    let fraction = digits_at(bytes, before + 1) & LOW_BYTES.get((length - before).saturating_sub(1))?;
    let wrong = ((bytes[before] != mark) & (before < length)) | ((first & 0xff == 0) & (before > 1));
    if strays(fraction) | u64::from(wrong) != 0 {
        return None;
    }
    let scaled = value_of(first << (64 - 8 * before)) * POWERS[8] + value_of(fraction);
    Some(f64::from_bits((scaled as i64 as f64 / 1e8).to_bits() | u64::from(negative) << 63))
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

    use super::super::number;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_fast_answer_is_the_plain_one(cell in "-?[0-9]{0,10}[.:/é ]?[0-9]{0,9}", after in "[-,.0-9]{24}") {
            let text = [cell.as_bytes(), after.as_bytes()].concat();
            let (span, cell) = (0..cell.len(), cell.as_bytes());
            if let Some(fast) = super::integer(&text, span.clone()) {
                prop_assert_eq!((Some(fast.into()), false), (number::integer(cell), number::is_code(cell)));
            }
            if let Some(fast) = super::decimal(&text, span, b'.') {
                prop_assert_eq!(Some(fast.to_bits()), number::float(cell).map(f64::to_bits));
                prop_assert!(!number::is_code(cell));
            }
        }

        #[test]
        fn usual_numbers_take_the_fast_path(whole in "-?(0|[1-9][0-9]{0,6})", fraction in "(\\.[0-9]{1,8})?") {
            let text = format!("{whole}{fraction},{:24}", "");
            prop_assert_eq!(super::integer(text.as_bytes(), 0..whole.len()), whole.parse().ok());
            let length = whole.len() + fraction.len();
            prop_assert_eq!(super::decimal(text.as_bytes(), 0..length, b'.'), text[..length].parse().ok());
        }
    }
}
