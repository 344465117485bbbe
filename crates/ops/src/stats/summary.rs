//! The running statistics of one variable, of any type.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, StringArray, make_comparator};
use arrow::compute::{SortOptions, max_string, min_string};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float32Type, Float64Type, Int32Type, Int64Type, UInt64Type};
use serde_json::{Value, json};
use tabgrid_core::Result;
use tabgrid_core::values::{cast_lossy, integer_type, plain_type, reinterpret, ticks_of, to_json};

use super::moments::{Moments, Number, summarise};

/// The statistics of one variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Stats {
    /// The values that are not missing; `None` only where stored statistics do not say.
    pub count: Option<u64>,
    pub nulls: Option<u64>,
    /// Null where there is none. Times are ISO 8601 text.
    pub min: Value,
    pub max: Value,
    pub mean: Value,
    /// With n − 1 as the divisor.
    pub std: Option<f64>,
}

impl Stats {
    pub fn to_json(&self) -> Value {
        json!({"count": self.count, "nulls": self.nulls, "min": self.min, "max": self.max, "mean": self.mean, "std": self.std})
    }
}

#[derive(Clone, Default)]
pub(super) struct Summary {
    values: u64,
    missing: u64,
    moments: Moments,
    /// The least and the greatest value, as arrays of one.
    extremes: Option<[ArrayRef; 2]>,
}

/// The least and the greatest of the values that are not null, as arrays of one.
pub(super) fn extremes_of(values: &ArrayRef) -> Result<Option<[ArrayRef; 2]>> {
    let compare = make_comparator(values, values, SortOptions::default())?;
    let present = || (0..values.len()).filter(|&at| values.is_valid(at));
    let ends = present().min_by(|a, b| compare(*a, *b)).zip(present().max_by(|a, b| compare(*a, *b)));
    let one = |at: usize| arrow::compute::take(values, &arrow::array::UInt64Array::from(vec![at as u64]), None);
    ends.map(|(least, most)| Ok([one(least)?, one(most)?])).transpose()
}

impl Summary {
    pub fn of(values: &ArrayRef) -> Result<Self> {
        let values = cast_lossy(values, plain_type(values.data_type()))?;
        let counted =
            Self { values: values.len() as u64, missing: values.logical_null_count() as u64, ..Self::default() };
        match values.data_type() {
            DataType::Float64 => Self::of_numbers::<Float64Type>(&values),
            DataType::Float16 | DataType::Float32 => Self::of_numbers::<Float32Type>(&values),
            DataType::UInt64 => Self::of_numbers::<UInt64Type>(&values),
            DataType::Int64 | DataType::UInt32 => Self::of_numbers::<Int64Type>(&values),
            narrow if narrow.is_integer() || *narrow == DataType::Boolean => Self::of_numbers::<Int32Type>(&values),
            DataType::Interval(_) => Ok(counted),
            time if time.is_temporal() => {
                let ticks = Self::of_numbers::<Int64Type>(&ticks_of(&values)?)?;
                let extremes = ticks.extremes.as_ref().map(|[least, most]| {
                    Ok::<_, tabgrid_core::Error>([reinterpret(least, time)?, reinterpret(most, time)?])
                });
                Ok(Self { extremes: extremes.transpose()?, ..ticks })
            }
            decimal if decimal.is_decimal() => {
                Ok(Self { extremes: extremes_of(&values)?, ..Self::of(&cast_lossy(&values, &DataType::Float64)?)? })
            }
            text if text.is_string() => {
                let texts = cast_lossy(&values, &DataType::Utf8)?;
                let ends = min_string(texts.as_string::<i32>()).zip(max_string(texts.as_string::<i32>()));
                Ok(Self {
                    extremes: ends.map(|(least, most)| {
                        [least, most].map(|end| Arc::new(StringArray::from(vec![end])) as ArrayRef)
                    }),
                    ..counted
                })
            }
            _ => Ok(counted),
        }
    }

    fn of_numbers<T: ArrowPrimitiveType<Native: Number>>(values: &ArrayRef) -> Result<Self> {
        let (moments, ends) = summarise(cast_lossy(values, &T::DATA_TYPE)?.as_primitive::<T>());
        let one =
            |end| cast_lossy(&(Arc::new(PrimitiveArray::<T>::from_value(end, 1)) as ArrayRef), values.data_type());
        let extremes = ends.map(|[least, most]| Ok::<_, tabgrid_core::Error>([one(least)?, one(most)?])).transpose()?;
        Ok(Self { values: values.len() as u64, missing: values.len() as u64 - moments.count, moments, extremes })
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.values += other.values;
        self.missing += other.missing;
        self.moments.merge(other.moments);
        let Some([least, most]) = other.extremes else { return Ok(()) };
        let [low, high] = self.extremes.get_or_insert_with(|| [least.clone(), most.clone()]);
        if make_comparator(&least, low, SortOptions::default())?(0, 0).is_lt() {
            *low = least;
        }
        if make_comparator(&most, high, SortOptions::default())?(0, 0).is_gt() {
            *high = most;
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<Stats> {
        let [min, max] = [0, 1].map(|end| self.extremes.as_ref().map_or(Value::Null, |ends| to_json(&ends[end], 0)));
        let Moments { count, mean, squares } = self.moments;
        let data_type = self.extremes.as_ref().map(|ends| ends[0].data_type()).filter(|_| count > 0);
        let (std, mean) = match (data_type, min == "-Infinity", max == "Infinity") {
            (None, ..) | (_, true, true) => (None, Value::Null),
            (_, true, _) => (None, min.clone()),
            (_, _, true) => (None, max.clone()),
            (Some(time), ..) if time.is_temporal() => {
                let ticks: ArrayRef = Arc::new(arrow::array::Int64Array::from(vec![mean.round() as i64]));
                (
                    None,
                    to_json(
                        &reinterpret(
                            &cast_lossy(&ticks, &integer_type(time.primitive_width().unwrap_or(8), true))?,
                            time,
                        )?,
                        0,
                    ),
                )
            }
            _ => ((count > 1).then(|| (squares / (count - 1) as f64).sqrt()), json!(mean)),
        };
        Ok(Stats { count: Some(self.values - self.missing), nulls: Some(self.missing), min, max, mean, std })
    }
}
