//! Loops over a column's values, compiled for each kind of vector instruction and chosen at run time. Arrow's own are
//! built for the oldest processors.

mod sieve;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float16Type, Float32Type, Float64Type};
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

/// The least and the greatest value.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn extremes<T: Copy + Ord>(values: &[T]) -> Option<(T, T)> {
    let mut least = *values.first()?;
    let mut most = least;
    for value in values {
        (least, most) = (least.min(*value), most.max(*value));
    }
    Some((least, most))
}

/// Whether any value differs from itself.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
#[allow(clippy::eq_op)]
fn has_nan<T: Copy + PartialOrd>(values: &[T]) -> bool {
    let mut any = false;
    for value in values {
        any |= *value != *value;
    }
    any
}

/// The values with a null in place of each NaN.
pub fn without_nans(values: &ArrayRef) -> ArrayRef {
    #[allow(clippy::eq_op)]
    fn mask<T: ArrowPrimitiveType>(values: &ArrayRef) -> ArrayRef {
        let floats = values.as_primitive::<T>();
        if !has_nan(floats.values()) {
            return values.clone();
        }
        let numbers = NullBuffer::new(bits_where(floats.values(), |value| value == value));
        Arc::new(PrimitiveArray::<T>::new(floats.values().clone(), NullBuffer::union(floats.nulls(), Some(&numbers))))
    }
    match values.data_type() {
        DataType::Float16 => mask::<Float16Type>(values),
        DataType::Float32 => mask::<Float32Type>(values),
        DataType::Float64 => mask::<Float64Type>(values),
        _ => values.clone(),
    }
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

    use super::*;

    #[test]
    fn the_vector_loops_agree_with_arrows() {
        for length in [0, 1, 63, 64, 200] {
            let values: Int16Array = (0..length).map(|at| (at % 9 != 4).then_some(at * 7 % 11)).collect();
            let plain = BooleanBuffer::collect_bool(values.len(), |at| values.value(at) > 4);
            assert_eq!(bits_where(values.values(), |value| value > 4), plain);
            assert_eq!(
                extremes(values.values()),
                values.values().iter().copied().min().zip(values.values().iter().copied().max())
            );
            let scale = |value| f64::from(value) * 0.1 + 3.0;
            assert_eq!(mapped::<_, Float64Type, _>(&values, scale), values.unary(scale));
        }
    }
}
