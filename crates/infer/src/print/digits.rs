//! Numbers as digits. Short ones are spread into a 64-bit word; `itoa` and `zmij` print the rest and are the twins.

use super::ROOM;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const EIGHT_DIGITS: u64 = 100_000_000;

/// The eight digits of a number below 10^8 as the numbers 0 to 9, the first in the lowest byte.
/// Each step divides all lanes at once, by multiplying with a reciprocal.
#[inline(always)]
fn spread(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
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

/// Writes the sign and a number below 10^8 without leading zeros. Returns at most 9.
#[inline(always)]
fn head(negative: bool, number: u64, room: &mut [u8; ROOM]) -> usize {
    let (digits, sign) = (spread(number), usize::from(negative));
    let zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
    room[0] = b'-';
    room[sign..sign + 8].copy_from_slice(&((digits | ZEROS) >> (8 * zeros)).to_le_bytes());
    sign + 8 - zeros
}

#[inline(always)]
pub(super) fn integer(negative: bool, size: u64, room: &mut [u8; ROOM]) -> usize {
    if size < EIGHT_DIGITS {
        return head(negative, size, room);
    }
    if size < EIGHT_DIGITS * EIGHT_DIGITS {
        let at = head(negative, size / EIGHT_DIGITS, room);
        room[at..at + 8].copy_from_slice(&eight(size % EIGHT_DIGITS));
        return at + 8;
    }
    room[0] = b'-';
    copy(itoa::Buffer::new().format(size), usize::from(negative), room)
}

/// The fewest digits that read back as the same float, always with a point or an exponent.
#[inline(always)]
pub(super) fn double(value: f64, room: &mut [u8; ROOM]) -> usize {
    /// Adding it leaves a float with no bits for a fraction, and the rounded integer in its low bits.
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let size = value.abs();
    let rounded = size * 1e8 + ROUNDER;
    // No two decimals of 15 digits are the same float, so one that reads back is the shortest.
    if !(((1e-4..1e7).contains(&size) | (size == 0.0)) & ((rounded - ROUNDER) / 1e8 == size)) {
        return shortest(value, room);
    }
    let scaled = rounded.to_bits() - ROUNDER.to_bits();
    let point = head(value.is_sign_negative(), scaled / EIGHT_DIGITS, room);
    let fraction = spread(scaled % EIGHT_DIGITS);
    room[point] = b'.';
    room[point + 1..point + 9].copy_from_slice(&(fraction | ZEROS).to_le_bytes());
    point + 9 - (fraction | 1).leading_zeros() as usize / 8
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
