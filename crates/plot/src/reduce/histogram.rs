//! Exact counts of all values, in one pass.

use tabgrid_core::{Context, Result, Source};

use super::Reduced;
use super::bins::Bins;
use super::field::{Field, stream};
use crate::chart::Marks;
use crate::scale::{Scale, Unit};

const MOST_BARS: usize = 72;

pub(super) fn of(source: &dyn Source, field: &Field<'_>, context: &Context) -> Result<Reduced> {
    let mut bins = Bins::<u64>::new(MOST_BARS);
    stream(source, std::slice::from_ref(field), context, |_, columns| bins.add(&columns[0], |_| 1))?;
    let (low, high) = bins.range.ok_or_else(|| field.has_no_values())?;
    let (count, is_whole) = (bins.bins.iter().sum::<u64>(), field.unit() == Unit::Whole);
    let bars = (2.0 * (count as f64).sqrt()).max(10.0);
    bins.widen((high / bars - low / bars).max(if is_whole || low == high { 1.0 } else { 0.0 }));
    // The bar of a whole number stands over it, not beside it.
    let edge = |bin: usize| {
        ((bins.first + bin as f64) * bins.width - if is_whole { 0.5 } else { 0.0 }).clamp(f64::MIN, f64::MAX)
    };
    let tallest = bins.bins.iter().copied().max().unwrap_or(1) as f64;
    let counts = Scale::new("count".into(), (0.0, tallest * 1.04), Unit::Whole);
    Ok((field.scale((edge(0), edge(bins.bins.len()))), counts, Marks::Bars(bins.bins)))
}
