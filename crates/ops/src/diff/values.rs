//! Comparing two runs of values that may have different types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, make_comparator};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Float64Type};
use tabgrid_core::Result;
use tabgrid_core::values::{cast_exact, cast_lossy, plain_type, to_json, to_text};
use tabgrid_engine::common_type;

/// Two numbers are the same if `|a − b| <= absolute + relative · |b|`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

/// How the values of one variable differ.
#[derive(Clone, Debug, Default)]
pub(super) struct Mismatch {
    pub count: u64,
    /// The position of the first, and the two values there.
    pub first: Option<(u64, [serde_json::Value; 2])>,
    pub largest: Option<f64>,
}

impl Mismatch {
    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.first = self.first.take().into_iter().chain(other.first).min_by_key(|(position, _)| *position);
        self.largest = self.largest.into_iter().chain(other.largest).reduce(f64::max);
    }
}

/// Both in one type. A side whose format records no types is read as the other's, as its reader would.
fn alike(sides: [&ArrayRef; 2], typed: [bool; 2]) -> Result<[ArrayRef; 2]> {
    let [a, b] = sides.map(|values| plain_type(values.data_type()));
    let own = [0, 1].into_iter().find(|&side| typed[side] && !typed[1 - side]).map(|side| [a, b][side]);
    if let Some(float) = own.filter(|_| a.is_floating() && b.is_floating()) {
        return Ok([cast_lossy(sides[0], float)?, cast_lossy(sides[1], float)?]);
    }
    let both = |to: &DataType| Some([cast_exact(sides[0], to).ok()?, cast_exact(sides[1], to).ok()?]);
    let as_text = |values: &ArrayRef| {
        Arc::new(
            (0..values.len())
                .map(|at| (!to_json(values, at).is_null()).then(|| to_text(values, at)))
                .collect::<StringArray>(),
        ) as ArrayRef
    };
    let zoneless = [a, b]
        .into_iter()
        .find(|it| matches!(it, DataType::Timestamp(_, None)))
        .filter(|_| a.is_temporal() && b.is_temporal());
    Ok(common_type(a, b)
        .and_then(|common| both(&common))
        .or_else(|| both(own.or(zoneless)?))
        .unwrap_or_else(|| sides.map(as_text)))
}

/// Compares values of equal length. `position` gives the place of each in its variable. Null equals NaN.
pub(super) fn compare(
    sides: [&ArrayRef; 2],
    typed: [bool; 2],
    tolerance: Tolerance,
    position: impl Fn(usize) -> u64,
) -> Result<Mismatch> {
    let mut found = Mismatch::default();
    let [a, b] =
        if sides[0].data_type() == sides[1].data_type() && plain_type(sides[0].data_type()) == sides[0].data_type() {
            sides.map(Arc::clone)
        } else {
            alike(sides, typed)?
        };
    if *a == *b {
        return Ok(found);
    }
    let order = make_comparator(&a, &b, SortOptions::default())?;
    let wide = a
        .data_type()
        .is_numeric()
        .then(|| {
            Ok::<_, tabgrid_core::Error>([cast_lossy(&a, &DataType::Float64)?, cast_lossy(&b, &DataType::Float64)?])
        })
        .transpose()?;
    let number = |side: usize, at: usize| {
        let values = wide.as_ref()?[side].as_primitive::<Float64Type>();
        values.is_valid(at).then(|| values.value(at)).filter(|value| !value.is_nan())
    };
    // A float64 cannot tell the largest integers from their neighbours.
    let whole = a.data_type().is_integer().then(|| [&a, &b].map(|side| cast_lossy(side, &DataType::Decimal128(38, 0))));
    let whole = whole.map(|[a, b]| Ok::<_, tabgrid_core::Error>([a?, b?])).transpose()?;
    let exact_gap = |at: usize| {
        let [a, b] =
            whole.as_ref()?.each_ref().map(|side| side.as_primitive::<arrow::datatypes::Decimal128Type>().value(at));
        Some(a.abs_diff(b) as f64)
    };
    let is_tolerant = tolerance.absolute > 0.0 || tolerance.relative > 0.0 || a.data_type().is_floating();
    for at in (0..a.len()).filter(|&at| order(at, at).is_ne()) {
        let gap = number(0, at)
            .zip(number(1, at))
            .map(|(a, b)| (exact_gap(at).unwrap_or((a - b).abs()), tolerance.absolute + tolerance.relative * b.abs()));
        let both_missing = wide.is_some() && number(0, at).or(number(1, at)).is_none();
        if both_missing || (is_tolerant && gap.is_some_and(|(gap, allowed)| gap <= allowed && gap.is_finite())) {
            continue;
        }
        let first = found.first.is_none().then(|| (position(at), sides.map(|values| to_json(values, at))));
        found.merge(Mismatch { count: 1, first, largest: gap.map(|(gap, _)| gap) });
    }
    Ok(found)
}
