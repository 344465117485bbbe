//! One value per row, from one per row that is not null.

use arrow::buffer::BooleanBuffer;
use bytemuck::Pod;

/// A null row repeats the value that follows it, so `dense` has one more at its end.
pub fn spread<T: Copy>(dense: &[T], valid: &BooleanBuffer, out: &mut Vec<T>) {
    let (mut next, mut left) = (0, valid.len());
    for word in valid.bit_chunks().iter_padded() {
        let count = left.min(64);
        let source = &dense[next..=next + word.count_ones() as usize];
        if word == u64::MAX {
            out.extend_from_slice(&source[..64]);
        } else {
            let (mut at, mut rest) = (0, word);
            out.extend((0..count).map(|_| {
                // SAFETY: `at` counts the set bits passed so far, and `source` is one longer than their total.
                let value = unsafe { *source.get_unchecked(at) };
                (at, rest) = (at + (rest & 1) as usize, rest >> 1);
                value
            }));
        }
        (next, left) = (next + source.len() - 1, left - count);
    }
}

/// As [`spread`], where a null row may hold anything.
pub fn spread_numbers<T: Pod>(dense: &mut Vec<T>, valid: &BooleanBuffer) -> Vec<T> {
    if dense.len() < valid.len() / 8 {
        let mut out = vec![T::zeroed(); valid.len()];
        valid.set_indices().zip(dense.iter()).for_each(|(row, value)| out[row] = *value);
        return out;
    }
    let mut out = Vec::with_capacity(valid.len().next_multiple_of(64));
    dense.extend([T::zeroed(); 16]);
    #[cfg(target_arch = "x86_64")]
    if matches!(size_of::<T>(), 4 | 8) && is_x86_feature_detected!("avx512f") {
        // SAFETY: the processor has AVX-512.
        unsafe { with_avx512(dense, valid, &mut out) };
        return out;
    }
    spread(dense, valid, &mut out);
    out
}

/// `dense` ends with one vector of padding.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,popcnt")]
fn with_avx512<T: Pod>(dense: &[T], valid: &BooleanBuffer, out: &mut Vec<T>) {
    use std::arch::x86_64::{_mm512_loadu_si512, _mm512_maskz_expand_epi32, _mm512_maskz_expand_epi64};
    let (lanes, mut next) = (64 / size_of::<T>(), 0);
    for word in valid.bit_chunks().iter_padded().take(valid.len().div_ceil(64)) {
        for mask in (0..64).step_by(lanes).map(|bit| word >> bit & ((1 << lanes) - 1)) {
            // SAFETY: the slice has 64 bytes.
            let values = unsafe { _mm512_loadu_si512(dense[next..next + lanes].as_ptr().cast()) };
            let rows = match lanes {
                8 => _mm512_maskz_expand_epi64(mask as u8, values),
                _ => _mm512_maskz_expand_epi32(mask as u16, values),
            };
            // SAFETY: both are 64 bytes, and any bits are valid.
            let rows: [u64; 8] = unsafe { std::mem::transmute(rows) };
            out.extend_from_slice(bytemuck::cast_slice(&rows));
            next += mask.count_ones() as usize;
        }
    }
    out.truncate(valid.len());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Pod + From<u32> + PartialEq>(valid: &BooleanBuffer) {
        let mut dense: Vec<T> = valid.set_indices().map(|row| T::from(row as u32)).collect();
        let mut plain = Vec::new();
        spread(&[&dense[..], &[T::zeroed()]].concat(), valid, &mut plain);
        for rows in [spread_numbers(&mut dense, valid), plain] {
            assert!(rows.len() == valid.len() && valid.set_indices().all(|row| rows[row] == T::from(row as u32)));
        }
    }

    #[test]
    fn each_value_lands_in_its_row_at_any_density() {
        for (length, percent) in [1, 63, 64, 65, 1000].into_iter().flat_map(|it| [0, 3, 50, 97, 100].map(|p| (it, p))) {
            let valid =
                BooleanBuffer::collect_bool(length + 5, |row| row * row * 7919 % 100 < percent).slice(5, length);
            check::<u32>(&valid);
            check::<u64>(&valid);
        }
    }
}
