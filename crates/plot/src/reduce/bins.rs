//! Equal bins over a range that is not known beforehand.
//!
//! Their width is a power of two and they start at its multiples, so widening joins whole bins.
//! Invariant: every value stays in the bin that it would have had with the final width from the start.

pub(super) trait Bin: Copy + Default {
    fn join(&mut self, other: Self);
}

pub(super) struct Bins<T> {
    most: usize,
    pub width: f64,
    /// The first bin starts at this multiple of the width.
    pub first: f64,
    pub bins: Vec<T>,
    /// The least and the greatest position so far.
    pub range: Option<(f64, f64)>,
}

/// The least and the greatest of the finite values.
pub(super) fn range_of(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.filter(|value| value.is_finite());
    let range = finite.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (value.min(low), value.max(high)));
    Some(range).filter(|(low, high)| low <= high)
}

impl<T: Bin> Bins<T> {
    pub fn new(most: usize) -> Self {
        Self { most, width: f64::MIN_POSITIVE, first: 0.0, bins: Vec::new(), range: None }
    }

    /// Adds `item(n)` at each of the `positions` that is finite.
    pub fn add(&mut self, positions: &[f64], item: impl Fn(usize) -> T) {
        let known = self.range.into_iter().flat_map(|(low, high)| [low, high]);
        let Some((low, high)) = range_of(positions.iter().copied().chain(known)) else { return };
        if self.range.replace((low, high)) != Some((low, high)) {
            // Bin numbers must stay exact as floats.
            let least =
                (high / self.most as f64 - low / self.most as f64).max(low.abs().max(high.abs()) * f64::EPSILON);
            self.widen(least);
        }
        let per_unit = 1.0 / self.width;
        for (n, position) in positions.iter().enumerate().filter(|(_, position)| position.is_finite()) {
            let last = self.bins.len() - 1;
            self.bins[((position * per_unit - self.first) as usize).min(last)].join(item(n));
        }
    }

    /// Makes the bins cover the range, and at least `least` wide.
    pub fn widen(&mut self, least: f64) {
        let Some((low, high)) = self.range else { return };
        let width = least.log2().ceil().exp2().max(self.width);
        let first = (low / width).floor();
        let mut bins = vec![T::default(); ((high / width).floor() - first) as usize + 1];
        for (n, bin) in self.bins.iter().enumerate() {
            let (middle, last) = ((self.first + n as f64) * self.width, bins.len() - 1);
            bins[(((middle / width).floor() - first) as usize).min(last)].join(*bin);
        }
        (self.width, self.first, self.bins) = (width, first, bins);
    }
}

impl Bin for u64 {
    fn join(&mut self, other: Self) {
        *self += other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_the_values_does_not_matter() {
        let values: Vec<f64> = (0..500).map(|n| f64::from(n * n % 997) * f64::from(n - 200) / 7.0).collect();
        let (mut at_once, mut one_by_one) = (Bins::<u64>::new(40), Bins::<u64>::new(40));
        at_once.add(&values, |_| 1);
        values.iter().for_each(|value| one_by_one.add(&[*value, f64::NAN], |_| 1));
        assert_eq!(at_once.bins.iter().sum::<u64>(), 500);
        assert_eq!((at_once.first, at_once.width, at_once.bins), (one_by_one.first, one_by_one.width, one_by_one.bins));
    }

    #[test]
    fn the_widest_range_fits() {
        let mut bins = Bins::<u64>::new(40);
        [0.0, f64::MAX, f64::MIN, f64::INFINITY].iter().for_each(|value| bins.add(&[*value], |_| 1));
        assert_eq!(bins.bins.iter().sum::<u64>(), 3);
    }
}
