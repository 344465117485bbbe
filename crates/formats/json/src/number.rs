//! JSON's number grammar. The pass that finds a number's end also gathers its digits, eight at a time,
//! so that the usual short number needs no second look.

use tabgrid_infer::{EXACT_INTEGERS, nearest_float, strays, value_of};

/// A number's value where that is quick to tell. Otherwise its text must be parsed.
#[derive(Clone, Copy)]
pub(crate) struct Number {
    negative: bool,
    /// All digits, without the point. It has wrapped unless `short`.
    digits: u64,
    decimals: usize,
    /// At most 18 digits and no exponent.
    short: bool,
    /// It is written with neither a point nor an exponent.
    pub whole: bool,
}

const POWERS: [u64; 19] = {
    let (mut powers, mut at) = ([1; 19], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

impl Number {
    #[inline(always)]
    pub fn short_integer(self) -> Option<i64> {
        let size = self.digits.cast_signed();
        (self.short && self.whole).then(|| if self.negative { -size } else { size })
    }

    /// Both the digits and the power of ten are exact floats here, so one division rounds correctly.
    #[inline(always)]
    pub fn short_float(self) -> Option<f64> {
        (self.short && self.digits <= EXACT_INTEGERS).then(|| {
            let size = self.digits.cast_signed() as f64 / POWERS[self.decimals].cast_signed() as f64;
            f64::from_bits(size.to_bits() | u64::from(self.negative) << 63)
        })
    }

    /// The nearest float to the number, whose text this is. `None` for an integer that may lose a digit,
    /// and for what lies outside the range of floats.
    pub fn float(self, text: &str) -> Option<f64> {
        self.short_float().or_else(|| nearest_float(text.as_bytes()).filter(|_| !self.whole))
    }
}

/// The number that starts at `start`, and where it ends.
#[inline(always)]
pub(crate) fn scan(bytes: &[u8], start: usize) -> Option<(Number, usize)> {
    let negative = *bytes.get(start)? == b'-';
    let first = start + usize::from(negative);
    let (mut digits, mut end) = gather(bytes, first, 0);
    let length = end - first;
    if length == 0 {
        let word = ["Infinity", "NaN"].into_iter().find(|word| bytes[first..].starts_with(word.as_bytes()))?;
        return Some((Number { negative, digits: 0, decimals: 0, short: false, whole: false }, first + word.len()));
    }
    if (length > 1) & (bytes[first] == b'0') {
        return None;
    }
    let mut decimals = 0;
    if bytes.get(end) == Some(&b'.') {
        let point = end + 1;
        (digits, end) = gather(bytes, point, digits);
        decimals = Some(end - point).filter(|&decimals| decimals > 0)?;
    }
    let mut number = Number { negative, digits, decimals, short: length + decimals <= 18, whole: decimals == 0 };
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        let exponent = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        end = Some(gather_plain(bytes, exponent, 0).1).filter(|&end| end > exponent)?;
        (number.short, number.whole) = (false, false);
    }
    Some((number, end))
}

/// Adds the run of digits at `at` to `value`, and gives the run's end.
#[inline(always)]
fn gather(bytes: &[u8], mut at: usize, mut value: u64) -> (u64, usize) {
    while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk::<8>) {
        let word = u64::from_le_bytes(*word) ^ u64::from_le_bytes([b'0'; 8]);
        let others = strays(word);
        let count = others.trailing_zeros() as usize / 8;
        let digits = word.unbounded_shl(64 - 8 * count as u32);
        value = value.wrapping_mul(POWERS[count]).wrapping_add(value_of(digits));
        if others != 0 {
            return (value, at + count);
        }
        at += 8;
    }
    gather_plain(bytes, at, value)
}

fn gather_plain(bytes: &[u8], mut at: usize, mut value: u64) -> (u64, usize) {
    while let Some(digit @ b'0'..=b'9') = bytes.get(at) {
        value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        at += 1;
    }
    (value, at)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(3000))]

        #[test]
        fn words_gather_what_bytes_gather(text in "[0-9]{0,25}.{0,9}") {
            prop_assert_eq!(gather(text.as_bytes(), 0, 7), gather_plain(text.as_bytes(), 0, 7));
        }

        #[test]
        fn a_fraction_takes_the_nearest_float(text in r"-?(0|[1-9][0-9]{0,11})\.[0-9]{1,14}(e-?[0-9])?") {
            let (number, end) = scan(format!("{text},        ").as_bytes(), 0).unwrap();
            prop_assert_eq!(end, text.len());
            prop_assert_eq!(number.float(&text).map(f64::to_bits), text.parse().ok().map(f64::to_bits));
        }
    }
}
