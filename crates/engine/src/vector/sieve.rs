//! Keeps the rows that a mask picks.
//!
//! With AVX-512, values of four or eight bytes are squeezed together a vector at a time. Arrow does the rest, and
//! masks that pick so few rows that visiting only those is quicker.

use std::cell::LazyCell;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::FilterBuilder;
use tabgrid_core::{Result, batch_of};

/// Squeezing pays where at least one row in so many is kept.
const SPARSEST: usize = 16;

/// The rows of `batch` for which `mask` is true.
pub fn keep_rows(batch: &RecordBatch, mask: &BooleanArray) -> Result<RecordBatch> {
    let kept = mask.nulls().map_or_else(|| mask.values().clone(), |nulls| nulls.inner() & mask.values());
    let count = kept.count_set_bits();
    let words: Option<Vec<u64>> = (mask.len() / SPARSEST + 1..mask.len())
        .contains(&count)
        .then(|| kept.bit_chunks().iter_padded().take(mask.len().div_ceil(64)).collect());
    let by_arrow = LazyCell::new(|| {
        let builder = FilterBuilder::new(&BooleanArray::new(kept.clone(), None));
        if batch.num_columns() > 1 { builder.optimize().build() } else { builder.build() }
    });
    let keep = |values: &ArrayRef| match words.as_deref().and_then(|words| squeezed(values, words, count)) {
        Some(values) => Ok(values),
        None => Ok(by_arrow.filter(values)?),
    };
    batch_of(batch.schema_ref(), batch.columns().iter().map(keep).collect::<Result<_>>()?, count)
}

#[cfg(not(target_arch = "x86_64"))]
fn squeezed(_: &dyn Array, _: &[u64], _: usize) -> Option<ArrayRef> {
    None
}

/// The `count` values that `words` picks, if the processor and their type allow.
#[cfg(target_arch = "x86_64")]
fn squeezed(values: &dyn Array, words: &[u64], count: usize) -> Option<ArrayRef> {
    use arrow::array::make_array;
    use arrow::buffer::{BooleanBuffer, NullBuffer};
    use arrow::datatypes::DataType;

    let width = match values.data_type() {
        DataType::Dictionary(keys, _) => keys.primitive_width(),
        other => other.primitive_width(),
    };
    let width = width.filter(|width| matches!(width, 4 | 8))?;
    if !is_x86_feature_detected!("avx512f") || !is_x86_feature_detected!("bmi2") {
        return None;
    }
    let data = values.to_data();
    let bytes = &data.buffers()[0][data.offset() * width..][..data.len() * width];
    // SAFETY: the processor has both features. What is built is `count` of the array's own values or keys, each with
    // its own validity.
    unsafe {
        let kept = if width == 4 { avx512::values::<4>(bytes, words) } else { avx512::values::<8>(bytes, words) };
        let valid = data.nulls().map(|nulls| BooleanBuffer::new(avx512::bits(nulls.inner(), words).into(), 0, count));
        let builder = data.into_builder().offset(0).len(count).buffers(vec![kept]);
        Some(make_array(builder.nulls(valid.map(NullBuffer::new)).build_unchecked()))
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::{
        _mm512_maskz_compress_epi32, _mm512_maskz_compress_epi64, _mm512_maskz_loadu_epi32, _mm512_maskz_loadu_epi64,
        _mm512_storeu_si512, _pext_u64,
    };

    use arrow::buffer::{BooleanBuffer, Buffer};

    #[target_feature(enable = "avx512f,popcnt")]
    pub fn values<const WIDTH: usize>(bytes: &[u8], words: &[u64]) -> Buffer {
        let rows = words.iter().rposition(|word| *word != 0).map_or(0, |at| 64 * at + words[at].ilog2() as usize + 1);
        assert!(rows * WIDTH <= bytes.len(), "the mask is longer than the values");
        let length = words.iter().map(|word| word.count_ones() as usize * WIDTH).sum::<usize>();
        let (mut kept, mut done, lanes) = (Vec::<u64>::with_capacity(length.div_ceil(8) + 8), 0, 64 / WIDTH);
        for (position, word) in words.iter().enumerate() {
            for bit in (0..WIDTH).map(|vector| vector * lanes) {
                let mask = word >> bit & ((1 << lanes) - 1);
                let from = bytes.as_ptr().wrapping_add((64 * position + bit) * WIDTH);
                // SAFETY: only picked rows are loaded, and those are within `bytes`. There is room for a whole vector
                // after the last value.
                unsafe {
                    let picked = match WIDTH {
                        8 => _mm512_maskz_compress_epi64(mask as u8, _mm512_maskz_loadu_epi64(mask as u8, from.cast())),
                        _ => {
                            _mm512_maskz_compress_epi32(mask as u16, _mm512_maskz_loadu_epi32(mask as u16, from.cast()))
                        }
                    };
                    _mm512_storeu_si512(kept.as_mut_ptr().byte_add(done).cast(), picked);
                }
                done += mask.count_ones() as usize * WIDTH;
            }
        }
        // SAFETY: the values are written, and so is any half word after them.
        unsafe {
            kept.as_mut_ptr().byte_add(length).cast::<u32>().write(0);
            kept.set_len(length.div_ceil(8));
        }
        Buffer::from_vec(kept).slice_with_length(0, length)
    }

    #[target_feature(enable = "bmi2,popcnt")]
    pub fn bits(bits: &BooleanBuffer, words: &[u64]) -> Vec<u64> {
        let (mut kept, mut done, mut open) = (vec![0; words.len() + 1], 0, 0);
        for (bits, word) in bits.bit_chunks().iter_padded().zip(words) {
            let (picked, used, count) = (_pext_u64(bits, *word), done % 64, word.count_ones() as usize);
            kept[done / 64] = open | picked << used;
            open = if used + count < 64 { open | picked << used } else { picked >> 1 >> (63 - used) };
            done += count;
        }
        kept[done / 64] = open;
        kept
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{DictionaryArray, Float32Array, Int16Array, Int64Array};
    use arrow::datatypes::Int32Type;

    use super::*;

    #[test]
    fn the_rows_are_those_that_arrow_keeps() {
        let rows = || (0..1100i16).map(|row| (row % 7 != 3).then_some(row));
        let label = |row: i16| ["a", "b", "c"][row as usize % 3];
        let columns: [ArrayRef; 5] = [
            Arc::new(Int64Array::from_iter_values(0..1100)),
            Arc::new(rows().map(|row| row.map(i64::from)).collect::<Int64Array>()),
            Arc::new(rows().map(|row| row.map(f32::from)).collect::<Float32Array>()),
            Arc::new(rows().collect::<Int16Array>()),
            Arc::new(rows().map(|row| row.map(label)).collect::<DictionaryArray<Int32Type>>()),
        ];
        let all = RecordBatch::try_from_iter(["a", "b", "c", "d", "e"].into_iter().zip(columns)).unwrap();
        for (length, percent) in
            [0, 1, 63, 64, 65, 1000].into_iter().flat_map(|it| [0, 3, 50, 97, 100].map(|p| (it, p)))
        {
            let is_kept = |row: usize| (row % 150 != 140).then_some(row * row * 7919 % 101 <= percent);
            let mask = (0..length + 3).map(is_kept).collect::<BooleanArray>().slice(3, length);
            let (batch, expected) = (all.slice(5, length), arrow::compute::filter_record_batch);
            let kept = keep_rows(&batch, &mask).unwrap();
            kept.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
            assert_eq!(kept, expected(&batch, &mask).unwrap(), "{percent}% of {length} rows");
        }
    }
}
