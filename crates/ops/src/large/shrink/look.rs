//! What one batch of values shows about their narrowest type. Any thread may look.

use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, RecordBatch, downcast_integer_array};
use arrow::compute::{cast, max, min};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float64Type};
use tabgrid_core::Result;
use tabgrid_core::values::array_bytes;
use tabgrid_engine::extremes;

use super::allowed::Allowed;
use super::narrow::{resized, single};
use crate::large::columns::unnamed;
use crate::large::keys::{Hashed, Keys};

const LONG_TEXT_BYTES: u64 = 48;

/// What some values showed.
pub(super) enum Seen {
    Nothing,
    Range(i128, i128),
    NeedsDoubles,
    /// Each row's text, or else each distinct one and where each row's is among them.
    Texts(Box<Hashed>, Option<ArrayRef>),
}

/// Whether a variable may still get another type. Workers stop looking at one that may not.
pub(super) struct Watch(AtomicBool);

impl Watch {
    pub fn new(is_open: bool) -> Self {
        Self(is_open.into())
    }

    pub fn is_open(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn close(&self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

/// The batch, narrowed if it is to be held and else without columns, and what each column showed and took.
pub(super) fn look_at_batch(
    batch: &RecordBatch,
    watches: &[Watch],
    is_held: bool,
) -> Result<(RecordBatch, Vec<(Seen, u64)>)> {
    let (mut columns, mut all) = (Vec::new(), Vec::new());
    for (values, watch) in batch.columns().iter().zip(watches) {
        let (seen, narrowed) = look_at(values, watch, is_held)?;
        all.push((seen, array_bytes(values)));
        columns.extend(is_held.then(|| narrowed.unwrap_or_else(|| values.clone())));
    }
    Ok((unnamed(columns, batch.num_rows())?, all))
}

/// What the values show, and if they are to be held, a smaller form of them.
pub(super) fn look_at(values: &ArrayRef, watch: &Watch, is_held: bool) -> Result<(Seen, Option<ArrayRef>)> {
    Ok(match values.data_type() {
        _ if !watch.is_open() => (Seen::Nothing, None),
        DataType::Float64 => {
            let doubles = values.as_primitive::<Float64Type>();
            let changes = |value: f64| f64::from(value as f32) != value && !value.is_nan();
            let mut changed = doubles.values().iter().enumerate().filter(|(_, value)| changes(**value));
            match changed.any(|(row, _)| doubles.is_valid(row)) {
                true => (Seen::NeedsDoubles, None),
                false => (Seen::Nothing, is_held.then(|| single(values))),
            }
        }
        // A part of long texts that repeat may be far larger than its source says, so it keeps each only once.
        text if text.is_string() && array_bytes(values) > LONG_TEXT_BYTES * values.len() as u64 => {
            let own = cast(values, &DataType::Dictionary(DataType::UInt32.into(), DataType::Utf8.into()))?;
            let (distinct, places) = (own.as_any_dictionary().values(), own.as_any_dictionary().keys());
            (Seen::Texts(Keys::of(distinct)?.hashed().into(), Some(places.slice(0, places.len()))), Some(own.clone()))
        }
        text if text.is_string() => (Seen::Texts(Keys::of(values)?.hashed().into(), None), None),
        data_type => {
            let integers = values.as_ref();
            let range = downcast_integer_array!(integers => range(integers), _ => None);
            let narrowest =
                range.filter(|_| is_held).and_then(|it| Allowed::ANY.integer(it, data_type.primitive_width()?));
            (
                range.map_or(Seen::Nothing, |(low, high)| Seen::Range(low, high)),
                narrowest.map(|to| resized(values, &to)),
            )
        }
    })
}

fn range<T: ArrowPrimitiveType<Native: Into<i128> + Ord>>(values: &PrimitiveArray<T>) -> Option<(i128, i128)> {
    let (low, high) = if values.null_count() == 0 { extremes(values.values())? } else { (min(values)?, max(values)?) };
    Some((low.into(), high.into()))
}
