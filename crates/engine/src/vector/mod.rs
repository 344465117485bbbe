//! Loops over a column's values, compiled for each kind of vector instruction and chosen at run time. Arrow's own are
//! built for the oldest processors.

mod sieve;

use arrow::array::{Array, PrimitiveArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::ArrowPrimitiveType;
use multiversion::multiversion;
pub use sieve::keep_rows;

/// One bit per value.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn bits_where<T: Copy, F: Fn(T) -> bool>(values: &[T], holds: F) -> BooleanBuffer {
    let (groups, rest) = values.as_chunks::<64>();
    let mut words = Vec::with_capacity(groups.len() + 1);
    for group in groups {
        let mut word = 0;
        for (bit, value) in group.iter().enumerate() {
            word |= u64::from(holds(*value)) << bit;
        }
        words.push(word);
    }
    words.push(rest.iter().rfold(0, |word, value| word << 1 | u64::from(holds(*value))));
    BooleanBuffer::new(words.into(), 0, values.len())
}

/// Arrow's `unary`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub(crate) fn mapped<T: ArrowPrimitiveType, U: ArrowPrimitiveType, F: Fn(T::Native) -> U::Native>(
    values: &PrimitiveArray<T>,
    change: F,
) -> PrimitiveArray<U> {
    let mut changed = Vec::with_capacity(values.len());
    for (slot, value) in changed.spare_capacity_mut().iter_mut().zip(&values.values()[..]) {
        slot.write(change(*value));
    }
    // SAFETY: the loop has written one slot per value.
    unsafe { changed.set_len(values.len()) };
    PrimitiveArray::new(changed.into(), values.nulls().cloned())
}

#[cfg(test)]
mod tests {
    use arrow::array::Int16Array;
    use arrow::datatypes::Float64Type;

    use super::*;

    #[test]
    fn the_vector_loops_agree_with_arrows() {
        for length in [0, 1, 63, 64, 200] {
            let values: Int16Array = (0..length).map(|at| (at % 9 != 4).then_some(at * 7 % 11)).collect();
            let plain = BooleanBuffer::collect_bool(values.len(), |at| values.value(at) > 4);
            assert_eq!(bits_where(values.values(), |value| value > 4), plain);
            let scale = |value| f64::from(value) * 0.1 + 3.0;
            assert_eq!(mapped::<_, Float64Type, _>(&values, scale), values.unary(scale));
        }
    }
}
