//! Count, extremes, mean and variance of numbers, in one pass that vectorises.
//!
//! Each block is summed relative to one of its own values, so a large common offset costs no digits.
//! Blocks and parts are then merged with the pairwise formula of Chan, Golub and LeVeque.

use arrow::array::{Array, PrimitiveArray};
use arrow::datatypes::ArrowPrimitiveType;
use multiversion::multiversion;

const BLOCK: usize = 2048;
const LANES: usize = 16;

/// Of the values that are not missing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Moments {
    pub count: u64,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    pub squares: f64,
}

impl Moments {
    pub fn merge(&mut self, other: Self) {
        if self.count == 0 || other.count == 0 {
            *self = if self.count == 0 { other } else { *self };
            return;
        }
        let (total, gap) = ((self.count + other.count) as f64, other.mean - self.mean);
        self.squares += other.squares + gap * gap * (self.count as f64 * other.count as f64 / total);
        self.mean += gap * (other.count as f64 / total);
        self.count += other.count;
    }
}

pub(super) trait Number: Copy + PartialOrd {
    fn wide(self) -> f64;
}

macro_rules! numbers {
    ($($native:ty),*) => {$(
        impl Number for $native {
            #[inline(always)]
            fn wide(self) -> f64 {
                self as f64
            }
        }
    )*};
}

numbers!(i32, i64, u64, f32, f64);

/// The moments of the values that are neither null nor NaN, with the least and the greatest of them.
pub(super) fn summarise<T: ArrowPrimitiveType<Native: Number>>(
    values: &PrimitiveArray<T>,
) -> (Moments, Option<[T::Native; 2]>) {
    let (mut moments, mut extremes) = (Moments::default(), None::<[T::Native; 2]>);
    let words: Vec<u64> =
        values.nulls().map_or_else(Vec::new, |nulls| nulls.inner().bit_chunks().iter_padded().collect());
    let mut words = words.chunks(BLOCK / 64);
    for block in values.values().chunks(BLOCK) {
        let valid = words.next().unwrap_or(&[u64::MAX; BLOCK / 64]);
        let is_there = |at: &usize| valid[at / 64] >> (at % 64) & 1 == 1 && !block[*at].wide().is_nan();
        let Some(pivot) = (0..block.len()).find(is_there).map(|at| block[at]) else { continue };
        let (sum, squares, count, [least, most]) = sums(block, valid, pivot);
        moments.merge(Moments {
            count: count as u64,
            mean: pivot.wide() + sum / count,
            // An overflow stays NaN, which `max` would hide.
            squares: (squares - sum * sum / count).clamp(0.0, f64::INFINITY),
        });
        extremes = Some(extremes.map_or([least, most], |[low, high]| {
            [if least < low { least } else { low }, if most > high { most } else { high }]
        }));
    }
    (moments, extremes)
}

/// The sum of the distances from `pivot` and that of their squares, the count, and the extremes. A missing value is
/// taken as `pivot`, which adds nothing to any of them.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
#[allow(clippy::eq_op)]
fn sums<T: Number>(block: &[T], valid: &[u64], pivot: T) -> (f64, f64, f64, [T; 2]) {
    let (mut sum, mut squares, mut least, mut most) = ([0.0; LANES], [0.0; LANES], [pivot; LANES], [pivot; LANES]);
    let mut count = [0.0; LANES];
    let (groups, rest) = block.as_chunks::<LANES>();
    let mut last = [pivot; LANES];
    last[..rest.len()].copy_from_slice(rest);
    let mut row = 0;
    for (part, lanes) in [(groups, LANES), (std::slice::from_ref(&last), rest.len())] {
        for group in part {
            let bits = valid.get(row / 64).unwrap_or(&0) >> (row % 64) & ((1 << lanes) - 1);
            row += LANES;
            for lane in 0..LANES {
                let is_there = (bits & 1 << lane != 0) & (group[lane] == group[lane]);
                let value = if is_there { group[lane] } else { pivot };
                let distance = value.wide() - pivot.wide();
                count[lane] += if is_there { 1.0 } else { 0.0 };
                sum[lane] += distance;
                squares[lane] += distance * distance;
                least[lane] = if value < least[lane] { value } else { least[lane] };
                most[lane] = if value > most[lane] { value } else { most[lane] };
            }
        }
    }
    let extremes = [
        least.into_iter().fold(pivot, |a, b| if b < a { b } else { a }),
        most.into_iter().fold(pivot, |a, b| if b > a { b } else { a }),
    ];
    (sum.iter().sum(), squares.iter().sum(), count.iter().sum(), extremes)
}

#[cfg(test)]
mod tests {
    use arrow::array::Float64Array;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_vector_pass_agrees_with_two_plain_ones(small in prop::collection::vec(prop::option::of(-50..50i32), 10..5000)) {
            let values: Float64Array = small.iter().map(|it| it.map(|n| if n == 0 { f64::NAN } else { 1e9 + f64::from(n) })).collect();
            let present: Vec<f64> = small.iter().skip(3).flatten().filter(|n| **n != 0).map(|n| f64::from(*n)).collect();
            prop_assume!(!present.is_empty());
            let mean = present.iter().sum::<f64>() / present.len() as f64;
            let squares: f64 = present.iter().map(|x| (x - mean).powi(2)).sum();
            let (moments, extremes) = summarise(&values.slice(3, values.len() - 3));
            prop_assert_eq!(moments.count, present.len() as u64);
            prop_assert!((moments.mean - 1e9 - mean).abs() < 1e-6 && (moments.squares - squares).abs() <= 1e-8 * squares);
            prop_assert_eq!(extremes, Some([f64::min, f64::max].map(|pick| 1e9 + present.iter().copied().reduce(pick).unwrap())));
        }
    }
}
