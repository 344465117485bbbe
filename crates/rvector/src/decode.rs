//! Stored elements to Arrow values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, PrimitiveArray, StructArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{ArrowPrimitiveType, Date32Type, Float64Type, Int32Type, Int64Type};
use tabgrid_core::values::reinterpret;
use tabgrid_core::{Error, Result};

use crate::types::is_na;
use crate::{Class, NA_INTEGER, Storage, VectorType};

const DAY_MICROS: i64 = 86_400_000_000;

impl VectorType {
    /// The values that these stored `elements` stand for. A factor's stay codes, for [`factor`](crate::factor).
    pub fn decode(&self, elements: ArrayRef) -> Result<ArrayRef> {
        let counts: ArrayRef = match self.class {
            Class::Plain | Class::Factor => return Ok(with_nulls(self.storage, elements)),
            Class::Ticks(_) => with_nulls(self.storage, elements),
            Class::Date => convert::<Date32Type>(&elements, "a whole day", |days| {
                Some(days as i32).filter(|whole| f64::from(*whole) == days)
            })?,
            Class::Instant(_) => convert::<Int64Type>(&elements, "a time", micros)?,
            Class::Span(unit) => convert::<Int64Type>(&elements, "a duration", |count| micros(count * unit))?,
            Class::TimeOfDay(unit) => convert::<Int64Type>(&elements, "a time of day", |count| {
                micros(count * unit).filter(|since| (0..DAY_MICROS).contains(since))
            })?,
        };
        reinterpret(&counts, &self.data_type())
    }
}

/// The nearest count of microseconds. The fraction is scaled apart, so that large times lose no digit.
pub(crate) fn micros(seconds: f64) -> Option<i64> {
    let whole = seconds as i64;
    let fraction = (seconds - whole as f64) * 1e6;
    whole.checked_mul(1_000_000)?.checked_add((fraction + 0.5f64.copysign(fraction)) as i64)
}

fn nulls_where<T: Copy>(values: &[T], missing: impl Fn(T) -> bool) -> Option<NullBuffer> {
    let any = values.chunks(256).any(|run| run.iter().fold(false, |any, value| any | missing(*value)));
    any.then(|| BooleanBuffer::collect_bool(values.len(), |row| !missing(values[row])).into())
}

fn with_nulls(storage: Storage, elements: ArrayRef) -> ArrayRef {
    fn marked<T: ArrowPrimitiveType>(elements: &ArrayRef, missing: impl Fn(T::Native) -> bool) -> ArrayRef {
        let values = elements.as_primitive::<T>().values();
        Arc::new(PrimitiveArray::<T>::new(values.clone(), nulls_where(values, missing)))
    }
    match storage {
        Storage::Logical => {
            let values = elements.as_primitive::<Int32Type>().values();
            let truths = BooleanBuffer::collect_bool(values.len(), |row| values[row] != 0);
            Arc::new(BooleanArray::new(truths, nulls_where(values, |value| value == NA_INTEGER)))
        }
        Storage::Integer => marked::<Int32Type>(&elements, |value| value == NA_INTEGER),
        Storage::Integer64 => marked::<Int64Type>(&elements, |value| value == i64::MIN),
        Storage::Double => marked::<Float64Type>(&elements, is_na),
        Storage::Complex => {
            let (fields, parts, _) = elements.as_struct().clone().into_parts();
            let nulls = nulls_where(parts[0].as_primitive::<Float64Type>().values(), is_na);
            Arc::new(StructArray::new(fields, parts, nulls))
        }
        Storage::Raw | Storage::Text => elements,
    }
}

/// Converts integers or doubles to counts of time. NaN is missing, as it is for R's times.
fn convert<T: ArrowPrimitiveType>(
    elements: &ArrayRef,
    what: &str,
    count: impl Fn(f64) -> Option<T::Native>,
) -> Result<ArrayRef> {
    let widen = |value| if value == NA_INTEGER { f64::NAN } else { f64::from(value) };
    let numbers: PrimitiveArray<Float64Type> = match elements.as_primitive_opt::<Int32Type>() {
        Some(integers) => integers.unary(widen),
        None => elements.as_primitive().clone(),
    };
    let mut wrong = None;
    let counts = numbers.values().iter().map(|&number| {
        count(number).unwrap_or_else(|| {
            wrong = wrong.or(Some(number).filter(|number| !number.is_nan()));
            T::Native::default()
        })
    });
    let counts =
        PrimitiveArray::<T>::new(counts.collect::<Vec<_>>().into(), nulls_where(numbers.values(), f64::is_nan));
    match wrong {
        None => Ok(Arc::new(counts) as Arc<dyn Array>),
        Some(number) => Err(Error::refused(format!("the stored number {number} is not {what}"))
            .help("pass `--in-opt times=numbers` to read dates and times as the numbers that R stores")),
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Float64Array;
    use tabgrid_core::values::to_text;

    use super::*;
    use crate::types::NA_DOUBLE;

    fn read(class: Class, number: f64) -> Result<String> {
        let vector = VectorType { storage: Storage::Double, class };
        let values = vector.decode(Arc::new(Float64Array::from(vec![number])))?;
        Ok(if values.is_null(0) { "NA".into() } else { to_text(&values, 0) })
    }

    #[test]
    fn only_na_is_null_among_plain_doubles() {
        assert_eq!(read(Class::Plain, f64::from_bits(NA_DOUBLE)).unwrap(), "NA");
        assert_eq!(read(Class::Plain, f64::NAN).unwrap(), "NaN");
        assert_eq!(read(Class::Date, f64::NAN).unwrap(), "NA");
    }

    #[test]
    fn times_take_the_nearest_microsecond() {
        assert_eq!(micros(1_600_000_000.123_456), Some(1_600_000_000_123_456));
        assert_eq!(micros(-0.1), Some(-100_000));
        assert_eq!(micros(f64::INFINITY), None);
    }

    #[test]
    fn what_is_no_date_is_refused() {
        assert_eq!(read(Class::Date, -1.0).unwrap(), "1969-12-31");
        for number in [0.5, f64::INFINITY, 1e10] {
            assert!(read(Class::Date, number).unwrap_err().way_out().unwrap().contains("times=numbers"));
        }
    }
}
