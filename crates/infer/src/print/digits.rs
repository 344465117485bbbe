//! Numbers as digits. Short ones are spread into two 64-bit words with no branch, so that a loop over many becomes
//! vector code. `itoa` and `zmij` print the rest, and are the plain twins.
//! For many numbers each step has a loop of its own: the processor overlaps short chains of instructions only.

use multiversion::multiversion;

use super::{ROOM, Shorts, write_words};
use crate::LANES;
use crate::parse::words::{EIGHT_DIGITS, ZEROS, down, up};

/// A number below 10^8 with leading zeros, the first in the lowest byte.
/// Each step divides all lanes at once, by multiplying with a reciprocal.
#[inline(always)]
pub(super) fn spread(number: u64) -> u64 {
    let number = number & 0x7ff_ffff;
    let high = (number * 109_951_163) >> 40;
    let fours = high | ((number - 10_000 * high) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = ((fours - 100 * hundreds) << 16) | hundreds;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    ((pairs - 10 * tens) << 8) | tens | ZEROS
}

#[inline(always)]
pub(super) fn spread_all(numbers: &mut [u64; LANES]) {
    for number in numbers {
        *number = spread(*number);
    }
}

/// Adding it leaves a float with no bits for a fraction, and the rounded integer in its low bits.
const ROUNDER: f64 = (1u64 << 52) as f64;

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
pub(super) fn integers(values: &[i64], shorts: &mut Shorts) {
    let Shorts { words: [highs, lows, ..], lengths } = shorts;
    if values.iter().fold(0, |most, value| value.unsigned_abs().max(most)) < EIGHT_DIGITS {
        for (lane, value) in (0..LANES).zip(values) {
            [highs[lane], lows[lane], lengths[lane]] = [ZEROS, value.unsigned_abs(), 1];
        }
    } else {
        for (lane, value) in (0..LANES).zip(values) {
            [highs[lane], lows[lane], lengths[lane]] = integer_halves(value.unsigned_abs());
        }
        spread_all(highs);
    }
    spread_all(lows);
    for (lane, value) in (0..LANES).zip(values) {
        [highs[lane], lows[lane], lengths[lane]] = integer_text(*value < 0, [highs[lane], lows[lane], lengths[lane]]);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
pub(super) fn doubles(values: &[f64], shorts: &mut Shorts) {
    let Shorts { words: [highs, lows, ..], lengths } = shorts;
    for (lane, value) in (0..LANES).zip(values) {
        [highs[lane], lows[lane], lengths[lane]] = double_halves(value.abs());
    }
    spread_all(highs);
    spread_all(lows);
    for (lane, value) in (0..LANES).zip(values) {
        [highs[lane], lows[lane], lengths[lane]] =
            double_text(value.is_sign_negative(), [highs[lane], lows[lane], lengths[lane]]);
    }
}

/// The digits of a whole number below 10^15 that stand before its last eight, and those.
#[inline(always)]
fn halves(whole: f64) -> (u64, u64) {
    let nearest = whole * 1e-8 + ROUNDER - ROUNDER;
    let high = if nearest * 1e8 > whole { nearest - 1.0 } else { nearest };
    let bits = |number: f64| (number + ROUNDER).to_bits() & 0x7ff_ffff;
    (bits(high), bits(whole - high * 1e8))
}

/// The [`halves`] of an integer, and 1 if it is short.
#[inline(always)]
fn integer_halves(size: u64) -> [u64; 3] {
    let is_short = size < EIGHT_DIGITS * EIGHT_DIGITS / 10;
    let (high, low) = halves(f64::from_bits(ROUNDER.to_bits() | size) - ROUNDER);
    [high, low, is_short.into()]
}

/// What stands before the point and after it, and 1 if that is all of the number.
/// No two decimals of 15 digits are the same float, so one that reads back is the shortest.
#[inline(always)]
fn double_halves(size: f64) -> [u64; 3] {
    let scaled = size * 1e8 + ROUNDER - ROUNDER;
    let is_short = ((1e-4..1e6).contains(&size) | (size == 0.0)) & (scaled / 1e8 == size);
    let (whole, fraction) = halves(scaled);
    [whole, fraction, is_short.into()]
}

/// The zeros that a word of digits starts with, where `last` is a bit in the last byte that may be one.
#[inline(always)]
fn leading_zeros(digits: u64, last: u64) -> u64 {
    u64::from((digits ^ ZEROS | last).trailing_zeros()) / 8
}

/// The text from the first digit up to `end`, and its length, or 0 unless it `is_short`. A sign replaces a zero.
#[inline(always)]
fn trimmed(negative: bool, [high, low, is_short]: [u64; 3], zeros: u64, end: u64) -> [u64; 3] {
    let start = zeros.wrapping_sub(negative.into());
    let first = down(high, start) | up(low, 8u64.wrapping_sub(start)) | down(low, start.wrapping_sub(8));
    let sign = u64::from(negative).wrapping_neg() & u64::from(b'0' ^ b'-');
    [first ^ sign, down(low, start), end.wrapping_sub(start) & is_short.wrapping_neg()]
}

#[inline(always)]
fn integer_text(negative: bool, digits @ [high, low, _]: [u64; 3]) -> [u64; 3] {
    let (lead, before) = if high == ZEROS { (low, 8) } else { (high, 0) };
    trimmed(negative, digits, before + leading_zeros(lead, 1 << 56), 16)
}

#[inline(always)]
fn double_text(negative: bool, [whole, fraction, is_short]: [u64; 3]) -> [u64; 3] {
    let (whole, end) = (whole >> 8 | u64::from(b'.') << 56, 16 - u64::from((fraction ^ ZEROS | 1).leading_zeros()) / 8);
    trimmed(negative, [whole, fraction, is_short], leading_zeros(whole, 1 << 48), end)
}

#[inline(always)]
fn written([first, second, length]: [u64; 3], room: &mut [u8; ROOM]) -> Option<usize> {
    write_words(&[first, second], room);
    (length > 0).then_some(length as usize)
}

/// The word and its length.
#[inline(always)]
pub(super) fn boolean(truth: bool) -> (u64, u64) {
    (u64::from_le_bytes(*[b"false\0\0\0", b"true\0\0\0\0"][usize::from(truth)]), 5 - u64::from(truth))
}

#[inline]
pub(super) fn integer(negative: bool, size: u64, room: &mut [u8; ROOM]) -> usize {
    let [high, low, is_short] = integer_halves(size);
    written(integer_text(negative, [spread(high), spread(low), is_short]), room).unwrap_or_else(|| {
        room[0] = b'-';
        copy(itoa::Buffer::new().format(size), usize::from(negative), room)
    })
}

/// The fewest digits that read back as the same float, always with a point or an exponent.
#[inline]
pub(super) fn double(value: f64, room: &mut [u8; ROOM]) -> usize {
    let [whole, fraction, is_short] = double_halves(value.abs());
    let text = double_text(value.is_sign_negative(), [spread(whole), spread(fraction), is_short]);
    written(text, room).unwrap_or_else(|| shortest(value, room))
}

#[inline(never)]
pub(super) fn shortest(value: impl zmij::Float, room: &mut [u8; ROOM]) -> usize {
    copy(zmij::Buffer::new().format(value), 0, room)
}

fn copy(text: &str, at: usize, room: &mut [u8; ROOM]) -> usize {
    room[at..at + text.len()].copy_from_slice(text.as_bytes());
    at + text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_edges_of_each_length_are_right_in_every_lane() {
        let near_powers = (0..18).flat_map(|power| [-1, 0, 1].map(|step| 10i64.pow(power) + step));
        let wholes: Vec<i64> = near_powers.flat_map(|whole| [whole, -whole, whole * 5]).collect();
        let text = |shorts: &Shorts, lane: usize| {
            let mut room = [0; ROOM];
            let length = written([shorts.words[0][lane], shorts.words[1][lane], shorts.lengths[lane]], &mut room)?;
            String::from_utf8(room[..length].to_vec()).ok()
        };
        for wholes in wholes.chunks(LANES) {
            let floats: Vec<f64> = wholes.iter().map(|whole| *whole as f64 / 1e8).collect();
            let (mut of_wholes, mut of_floats) = (Shorts::default(), Shorts::default());
            integers(wholes, &mut of_wholes);
            doubles(&floats, &mut of_floats);
            for (lane, (whole, float)) in wholes.iter().zip(&floats).enumerate() {
                assert_eq!(text(&of_wholes, lane), (whole.abs() < 10i64.pow(15)).then(|| whole.to_string()));
                let is_short = (1e-4..1e6).contains(&float.abs()) || *whole == 0;
                assert_eq!(text(&of_floats, lane), is_short.then(|| format!("{float:?}")));
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn digits_are_those_of_the_libraries(bits: i64, shift in 0..64u32, places in 0..12i32) {
            let (whole, mut room) = (bits >> shift, [0; ROOM]);
            let length = integer(whole < 0, whole.unsigned_abs(), &mut room);
            prop_assert_eq!(str::from_utf8(&room[..length]).unwrap(), whole.to_string());
            for value in [whole as f64 / 10f64.powi(places), f64::from_bits(bits as u64), -0.0] {
                let length = double(value, &mut room);
                prop_assert_eq!(str::from_utf8(&room[..length]).unwrap(), zmij::Buffer::new().format(value).to_owned());
            }
        }
    }
}
