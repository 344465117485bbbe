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

/// As [`spread`], in place and with zero in each null row. Values move from the last on, so none is overwritten.
pub fn spread_numbers<T: Pod>(values: &mut Vec<T>, valid: &BooleanBuffer) {
    let words: Vec<u64> = valid.bit_chunks().iter_padded().take(valid.len().div_ceil(64)).collect();
    #[cfg(target_arch = "x86_64")]
    if matches!(size_of::<T>(), 4 | 8)
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
    {
        // SAFETY: the processor has all three features.
        unsafe { with_avx512(values, &words) };
        return values.truncate(valid.len());
    }
    one_by_one(values, &words, valid.len());
}

fn one_by_one<T: Pod>(values: &mut Vec<T>, words: &[u64], rows: usize) {
    let mut left = values.len();
    values.resize(rows, T::zeroed());
    for (position, mut word) in words.iter().copied().enumerate().rev() {
        while let Some(bit) = word.checked_ilog2() {
            (word, left) = (word ^ 1 << bit, left - 1);
            values[64 * position + bit as usize] = std::mem::replace(&mut values[left], T::zeroed());
        }
    }
}

/// Leaves 64 values for each word.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,bmi2,popcnt")]
fn with_avx512<T: Pod>(values: &mut Vec<T>, words: &[u64]) {
    use std::arch::x86_64::{
        _mm512_maskz_expand_epi32, _mm512_maskz_expand_epi64, _mm512_maskz_loadu_epi32, _mm512_maskz_loadu_epi64,
        _mm512_storeu_si512,
    };
    let (lanes, mut left) = (64 / size_of::<T>(), values.len());
    assert_eq!(left, words.iter().map(|word| word.count_ones() as usize).sum::<usize>());
    values.reserve_exact(64 * words.len() - left);
    let start = values.as_mut_ptr();
    for (position, word) in words.iter().enumerate().rev() {
        for bit in (0..64 / lanes).rev().map(|vector| vector * lanes) {
            let mask = word >> bit & ((1 << lanes) - 1);
            left -= mask.count_ones() as usize;
            // Expanding straight from memory takes twice as long on AMD's processors.
            let (from, first) = (start.wrapping_add(left), (1u32 << mask.count_ones()) - 1);
            // SAFETY: the load takes one value per set bit, and there are as many values as set bits. The store is
            // within the room just reserved.
            unsafe {
                let rows = match lanes {
                    8 => _mm512_maskz_expand_epi64(mask as u8, _mm512_maskz_loadu_epi64(first as u8, from.cast())),
                    _ => _mm512_maskz_expand_epi32(mask as u16, _mm512_maskz_loadu_epi32(first as u16, from.cast())),
                };
                _mm512_storeu_si512(start.add(64 * position + bit).cast(), rows);
            }
        }
    }
    // SAFETY: the loop has written 64 values for each word.
    unsafe { values.set_len(64 * words.len()) };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Pod + From<u32> + PartialEq>(valid: &BooleanBuffer) {
        let dense: Vec<T> = valid.set_indices().map(|row| T::from(row as u32 + 1)).collect();
        let expected: Vec<T> = (1..).zip(valid).map(|(row, is_valid)| T::from(row * u32::from(is_valid))).collect();
        let (mut chosen, mut plain, mut repeating) = (dense.clone(), dense.clone(), Vec::new());
        spread_numbers(&mut chosen, valid);
        one_by_one(&mut plain, &valid.bit_chunks().iter_padded().collect::<Vec<_>>(), valid.len());
        assert!(chosen == expected && plain == expected);
        spread(&[&dense[..], &[T::zeroed()]].concat(), valid, &mut repeating);
        assert!(repeating.len() == valid.len() && valid.set_indices().all(|row| repeating[row] == expected[row]));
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
