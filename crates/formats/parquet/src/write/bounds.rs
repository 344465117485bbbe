//! The least and greatest value of a flat column chunk, in the order that its type defines.

use multiversion::multiversion;
use parquet::basic::{SortOrder, Type};
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

/// A longer bound is shortened, so that long values do not swell the footer.
pub const LONGEST_BOUND: usize = 256;

#[derive(Clone)]
pub struct Bounds {
    column: ColumnDescPtr,
    /// Of numbers, as keys that sort as signed integers.
    keys: (i64, i64),
    texts: Option<(Vec<u8>, Vec<u8>)>,
    /// The first bytes of `texts`, as numbers that sort alike.
    heads: (u64, u64),
    nans: u64,
    pub nulls: u64,
}

impl Bounds {
    pub fn new(column: ColumnDescPtr) -> Self {
        Self { column, keys: (i64::MAX, i64::MIN), texts: None, heads: (u64::MAX, 0), nans: 0, nulls: 0 }
    }

    fn flip(&self) -> i64 {
        if self.column.sort_order() == SortOrder::UNSIGNED && self.column.physical_type() != Type::BOOLEAN {
            i64::MIN
        } else {
            0
        }
    }

    /// Takes the bits of numbers, sign-extended. For integers it returns their range as signed ones, where that is known.
    pub fn add_numbers(&mut self, bits: &[i64]) -> Option<(i64, i64)> {
        let (least, most, signed) = match self.column.physical_type() {
            float @ (Type::FLOAT | Type::DOUBLE) => {
                let (magnitude, infinity) = match float {
                    Type::FLOAT => (i32::MAX.into(), f32::INFINITY.to_bits().into()),
                    _ => (i64::MAX, f64::INFINITY.to_bits() as i64),
                };
                let (least, most, nans) = float_keys(bits, magnitude, infinity);
                self.nans += nans;
                (least, most, None)
            }
            _ => {
                let flip = self.flip();
                let (least, most) = integer_keys(bits, flip);
                (
                    least,
                    most,
                    Some((least ^ flip, most ^ flip)).filter(|(least, most)| least <= most && !bits.is_empty()),
                )
            }
        };
        self.keys = (self.keys.0.min(least), self.keys.1.max(most));
        signed
    }

    pub fn add_repeated(&mut self, bits: i64, times: u32) {
        let nans = self.nans;
        self.add_numbers(&[bits]);
        self.nans = nans + (self.nans - nans) * u64::from(times);
    }

    /// `head` is the value's first eight bytes, padded with zeros, in little-endian order.
    #[inline]
    pub fn add_text(&mut self, value: &[u8], head: u64) {
        let head = head.swap_bytes();
        if head <= self.heads.0 || head >= self.heads.1 {
            self.heads = (self.heads.0.min(head), self.heads.1.max(head));
            let (least, most) = self.texts.get_or_insert_with(|| (value.into(), value.into()));
            if value < &least[..] {
                value.clone_into(least);
            } else if value > &most[..] {
                value.clone_into(most);
            }
        }
    }

    pub fn finish(self) -> Statistics {
        let (physical, nulls, flip) = (self.column.physical_type(), Some(self.nulls), self.flip());
        let nans = matches!(physical, Type::FLOAT | Type::DOUBLE).then_some(self.nans);
        if let Some((least, most)) = self.texts {
            return text_bounds(least, most, &self.column, nulls);
        }
        let (least, most) = self.keys;
        if least > most {
            return counts_only(physical, nulls, nans);
        }
        // Older readers look only at the legacy fields, which are compared as signed.
        fn stored<T>(least: T, most: T, nulls: Option<u64>, nans: Option<u64>, is_signed: bool) -> ValueStatistics<T> {
            ValueStatistics::new(Some(least), Some(most), None, nulls, false)
                .with_nan_count(nans)
                .with_backwards_compatible_min_max(is_signed)
        }
        // A zero is stored as `-0.0` below and `0.0` above, as the specification asks.
        let signs = (if least <= 0 { -1.0 } else { 1.0 }, if most < 0 { -1.0 } else { 1.0 });
        let single = |key: i64, sign: f32| f32::from_bits(key.unsigned_abs() as u32).copysign(sign);
        let double = |key: i64, sign: f32| f64::from_bits(key.unsigned_abs()).copysign(sign.into());
        match physical {
            Type::BOOLEAN => Statistics::Boolean(stored(least != 0, most != 0, nulls, nans, true)),
            Type::INT32 => Statistics::Int32(stored(least as i32, most as i32, nulls, nans, flip == 0)),
            Type::FLOAT => Statistics::Float(stored(single(least, signs.0), single(most, signs.1), nulls, nans, true)),
            Type::DOUBLE => {
                Statistics::Double(stored(double(least, signs.0), double(most, signs.1), nulls, nans, true))
            }
            _ => Statistics::Int64(stored(least ^ flip, most ^ flip, nulls, nans, flip == 0)),
        }
    }
}

// Plain loops: a closure would take on the vector features, and could then not be inlined into an iterator.
#[multiversion(targets = "simd")]
fn integer_keys(bits: &[i64], flip: i64) -> (i64, i64) {
    let (mut least, mut most) = (i64::MAX, i64::MIN);
    for value in bits {
        (least, most) = (least.min(value ^ flip), most.max(value ^ flip));
    }
    (least, most)
}

/// A float's key is its magnitude's bits, with its sign. The third result counts NaNs, which have no key.
#[multiversion(targets = "simd")]
fn float_keys(bits: &[i64], magnitude: i64, infinity: i64) -> (i64, i64, u64) {
    let (mut least, mut most, mut nans) = (i64::MAX, i64::MIN, 0);
    for value in bits {
        let (size, sign) = (value & magnitude, value >> 63);
        let (key, nan) = ((size ^ sign) - sign, (infinity - size) >> 63);
        least = least.min(key & !nan | i64::MAX & nan);
        most = most.max(key & !nan | i64::MIN & nan);
        nans -= nan;
    }
    (least, most, nans as u64)
}

fn text_bounds(mut least: Vec<u8>, most: Vec<u8>, column: &ColumnDescriptor, nulls: Option<u64>) -> Statistics {
    let is_text = column.converted_type() != parquet::basic::ConvertedType::NONE;
    let least_is_whole = least.len() <= LONGEST_BOUND;
    if !least_is_whole {
        least.truncate((0..=LONGEST_BOUND).rfind(|end| !is_text || least[*end] & 0xC0 != 0x80).unwrap_or(0));
    }
    let raised = (most.len() > LONGEST_BOUND).then(|| raised(&most[..LONGEST_BOUND], is_text)).flatten();
    let most_is_whole = raised.is_none();
    let stored =
        ValueStatistics::new(Some(least.into()), Some(ByteArray::from(raised.unwrap_or(most))), None, nulls, false);
    Statistics::ByteArray(stored.with_min_is_exact(least_is_whole).with_max_is_exact(most_is_whole))
}

/// A bound from above for all that starts with `prefix`: that up to its last byte or character that can be raised.
fn raised(prefix: &[u8], is_text: bool) -> Option<Vec<u8>> {
    if !is_text {
        let last = prefix.iter().rposition(|byte| *byte < u8::MAX)?;
        return Some([&prefix[..last], &[prefix[last] + 1]].concat());
    }
    let text = prefix.utf8_chunks().next()?.valid();
    let (last, next) = text.char_indices().rev().find_map(|(at, it)| Some((at, char::from_u32(u32::from(it) + 1)?)))?;
    Some(format!("{}{next}", &text[..last]).into_bytes())
}

/// Statistics without bounds.
pub fn counts_only(physical: Type, nulls: Option<u64>, nans: Option<u64>) -> Statistics {
    fn counts<T>(nulls: Option<u64>, nans: Option<u64>) -> ValueStatistics<T> {
        ValueStatistics::new(None, None, None, nulls, false).with_nan_count(nans)
    }
    match physical {
        Type::BOOLEAN => Statistics::Boolean(counts(nulls, nans)),
        Type::INT32 => Statistics::Int32(counts(nulls, nans)),
        Type::INT64 => Statistics::Int64(counts(nulls, nans)),
        Type::INT96 => Statistics::Int96(counts(nulls, nans)),
        Type::FLOAT => Statistics::Float(counts(nulls, nans)),
        Type::DOUBLE => Statistics::Double(counts(nulls, nans)),
        Type::BYTE_ARRAY => Statistics::ByteArray(counts(nulls, nans)),
        Type::FIXED_LEN_BYTE_ARRAY => Statistics::FixedLenByteArray(counts(nulls, nans)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_bound_is_raised_in_any_script() {
        let text =
            |text: &str, bytes: usize| String::from_utf8(raised(&text.as_bytes()[..bytes], true).unwrap()).unwrap();
        assert_eq!([text("abc", 2), text("一丁七", 7), text("a\u{10FFFF}\u{D7FF}", 8)], ["ac", "一丂", "b"]);
        assert_eq!(raised(&[0x80, 0xFE, 0xFF], false), Some(vec![0x80, 0xFF]));
        assert_eq!(raised(&[0xFF; 3], false), None);
    }

    #[test]
    fn the_vector_loops_find_the_plain_extremes() {
        let odd = [f64::NAN, -f64::NAN, f64::INFINITY, -5e-324];
        for length in [1, 7, 64, 201] {
            let value =
                |at: usize| odd.get(at * 7 % 50).filter(|_| at > 0).map_or((at * at % 37) as f64 - 20.5, |it| *it);
            let floats: Vec<f64> = (0..length).map(value).collect();
            let bits: Vec<i64> = floats.iter().map(|value| value.to_bits() as i64).collect();
            assert_eq!(integer_keys(&bits, 0), (*bits.iter().min().unwrap(), *bits.iter().max().unwrap()));
            let key = |value: f64| value.signum() as i64 * value.abs().to_bits() as i64;
            let [least, most] = [f64::min, f64::max].map(|pick| key(floats.iter().copied().reduce(pick).unwrap()));
            let nans = floats.iter().filter(|value| value.is_nan()).count() as u64;
            assert_eq!(float_keys(&bits, i64::MAX, f64::INFINITY.to_bits() as i64), (least, most, nans));
        }
    }
}
