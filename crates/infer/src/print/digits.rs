//! Numbers as digits. Short ones are spread into two 64-bit words with no branch, so that a loop over many becomes
//! vector code. `itoa` and `zmij` print the rest, and are the plain twins.

use multiversion::multiversion;

use super::ROOM;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const EIGHT_DIGITS: u64 = 100_000_000;

/// The eight digits of a number below 10^8 as the numbers 0 to 9, the first in the lowest byte.
/// Each step divides all lanes at once, by multiplying with a reciprocal.
#[inline(always)]
fn spread(number: u64) -> u64 {
    let high = ((number & 0x7ff_ffff) * 109_951_163) >> 40;
    let fours = high | ((number - 10_000 * high) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = ((fours - 100 * hundreds) << 16) | hundreds;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    ((pairs - 10 * tens) << 8) | tens
}

/// A number below 10^8 with leading zeros.
#[inline(always)]
pub(super) fn eight(number: u64) -> [u8; 8] {
    (spread(number) | ZEROS).to_le_bytes()
}

/// The numbers that are printed at once.
pub(super) const LANES: usize = 32;

/// Adding it leaves a float with no bits for a fraction, and the rounded integer in its low bits.
const ROUNDER: f64 = (1u64 << 52) as f64;

/// Text in two words, and the bytes that each holds. With none in the second, the number is not a short one.
#[derive(Clone, Copy)]
pub(super) struct Short {
    words: [u64; 2],
    lengths: [u64; 2],
}

impl Short {
    #[inline(always)]
    pub fn write(self, room: &mut [u8; ROOM]) -> Option<usize> {
        let at = self.lengths[0] as usize & 15;
        room[..8].copy_from_slice(&self.words[0].to_le_bytes());
        room[at..at + 8].copy_from_slice(&self.words[1].to_le_bytes());
        (self.lengths[1] > 0).then_some(at + self.lengths[1] as usize)
    }
}

/// Several [`Short`]s, field by field.
pub(super) struct Shorts([[u64; LANES]; 4]);

impl Shorts {
    #[inline(always)]
    fn of<T: Copy + Default>(values: &[T], short: impl Fn(T) -> Short) -> Self {
        const VECTOR: usize = 8;
        let mut fields = [[0; LANES]; 4];
        for (first, some) in (0..LANES).step_by(VECTOR).zip(values.chunks(VECTOR)) {
            // A loop of a fixed length leaves no lanes to plain code.
            let mut vector = [T::default(); VECTOR];
            match some.first_chunk() {
                Some(all) => vector = *all,
                None => vector[..some.len()].copy_from_slice(some),
            }
            for (lane, value) in vector.into_iter().enumerate() {
                let (Short { words, lengths }, lane) = (short(value), first % LANES / VECTOR * VECTOR + lane);
                [fields[0][lane], fields[1][lane], fields[2][lane], fields[3][lane]] =
                    [words[0], words[1], lengths[0], lengths[1]];
            }
        }
        Self(fields)
    }

    #[inline(always)]
    pub fn get(&self, lane: usize) -> Short {
        Short { words: [self.0[0][lane], self.0[1][lane]], lengths: [self.0[2][lane], self.0[3][lane]] }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
pub(super) fn short_integers(values: &[i64]) -> Shorts {
    Shorts::of(
        values,
        #[inline(always)]
        |value| short_integer(value < 0, value.unsigned_abs()),
    )
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
pub(super) fn short_doubles(values: &[f64]) -> Shorts {
    Shorts::of(values, short_double)
}

/// The digits of a whole number below 10^15 that stand before its last eight, and those.
#[inline(always)]
fn halves(whole: f64) -> (u64, u64) {
    let nearest = whole * 1e-8 + ROUNDER - ROUNDER;
    let high = if nearest * 1e8 > whole { nearest - 1.0 } else { nearest };
    let bits = |number: f64| (number + ROUNDER).to_bits() & 0x7ff_ffff;
    (bits(high), bits(whole - high * 1e8))
}

/// A number below 10^8 without leading zeros, and its length.
#[inline(always)]
fn trimmed(number: u64) -> (u64, u64) {
    let digits = spread(number);
    let zeros = u64::from((digits | 1 << 56).trailing_zeros()) / 8;
    ((digits | ZEROS) >> (8 * zeros), 8 - zeros)
}

#[inline(always)]
fn signed(negative: bool, (word, length): (u64, u64)) -> (u64, u64) {
    if negative { (word << 8 | u64::from(b'-'), length + 1) } else { (word, length) }
}

#[inline(always)]
fn short_integer(negative: bool, size: u64) -> Short {
    let is_short = size < EIGHT_DIGITS * EIGHT_DIGITS / 10;
    let (high, low) = halves(if is_short { f64::from_bits(ROUNDER.to_bits() | size) - ROUNDER } else { 0.0 });
    let lead = trimmed(if high == 0 { low } else { high });
    let (first, second) = if high == 0 { ((0, 0), lead) } else { (lead, (spread(low) | ZEROS, 8)) };
    let first = signed(negative, first);
    Short { words: [first.0, second.0], lengths: [first.1, if is_short { second.1 } else { 0 }] }
}

/// No two decimals of 15 digits are the same float, so one that reads back is the shortest.
#[inline(always)]
fn short_double(value: f64) -> Short {
    let size = value.abs();
    let scaled = size * 1e8 + ROUNDER - ROUNDER;
    let is_short = ((1e-4..1e6).contains(&size) | (size == 0.0)) & (scaled / 1e8 == size);
    let (whole, fraction) = halves(if is_short { scaled } else { 0.0 });
    let ((word, length), fraction) = (signed(value.is_sign_negative(), trimmed(whole)), spread(fraction));
    let decimals = 8 - u64::from((fraction | 1).leading_zeros()) / 8;
    Short {
        words: [word | u64::from(b'.') << (8 * (length & 7)), fraction | ZEROS],
        lengths: [length + 1, if is_short { decimals } else { 0 }],
    }
}

#[inline]
pub(super) fn integer(negative: bool, size: u64, room: &mut [u8; ROOM]) -> usize {
    short_integer(negative, size).write(room).unwrap_or_else(|| {
        room[0] = b'-';
        copy(itoa::Buffer::new().format(size), usize::from(negative), room)
    })
}

/// The fewest digits that read back as the same float, always with a point or an exponent.
#[inline]
pub(super) fn double(value: f64, room: &mut [u8; ROOM]) -> usize {
    short_double(value).write(room).unwrap_or_else(|| shortest(value, room))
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
        let text = |short: Short| {
            let mut room = [0; ROOM];
            short.write(&mut room).map(|length| String::from_utf8(room[..length].to_vec()).unwrap())
        };
        for wholes in wholes.chunks(LANES) {
            let floats: Vec<f64> = wholes.iter().map(|whole| *whole as f64 / 1e8).collect();
            for (lane, (whole, float)) in wholes.iter().zip(&floats).enumerate() {
                assert_eq!(
                    text(short_integers(wholes).get(lane)),
                    (whole.abs() < 10i64.pow(15)).then(|| whole.to_string())
                );
                let is_short = (1e-4..1e6).contains(&float.abs()) || *whole == 0;
                assert_eq!(text(short_doubles(&floats).get(lane)), is_short.then(|| format!("{float:?}")));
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
