//! Arrow values to stored elements.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, PrimitiveArray};
use arrow::compute::cast;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float64Type, Int32Type, Int64Type};
use tabgrid_core::values::{cast_exact, plain_type, ticks_of, ticks_per_second, to_text};
use tabgrid_core::{Context, Error, Result, Variable, WriteOptions};

use crate::decode::micros;
use crate::types::{NA_DOUBLE, is_na};
use crate::{Class, NA_INTEGER, Storage, VectorType};

/// Turns the values of one variable into the elements of an R vector.
pub struct Encoder {
    pub name: String,
    pub vector: VectorType,
    context: Context,
    lossy: bool,
    noted: AtomicBool,
}

impl Encoder {
    pub fn new(variable: &Variable, options: &WriteOptions) -> Result<Self> {
        Ok(Self {
            name: variable.name.clone(),
            vector: VectorType::of(&variable.data_type).map_err(|error| error.in_variable(&variable.name))?,
            context: options.context.clone(),
            lossy: options.lossy,
            noted: AtomicBool::new(false),
        })
    }

    /// The elements for `values` that are neither text nor a factor, with `NA` in place of each null.
    pub fn encode(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let values = &cast(values, plain_type(values.data_type()))?;
        match (self.vector.storage, &self.vector.class) {
            (Storage::Logical, _) => {
                let truths = values.as_boolean();
                let numbers = Int32Array::new(truths.values().iter().map(i32::from).collect(), truths.nulls().cloned());
                Ok(filled(&numbers, NA_INTEGER))
            }
            (Storage::Integer, _) => self.integers::<Int32Type>(values, NA_INTEGER, "int64"),
            (Storage::Integer64, _) => self.integers::<Int64Type>(values, i64::MIN, "string"),
            (_, Class::Plain) => Ok(doubles(cast(values, &DataType::Float64)?.as_primitive())),
            (_, Class::Date) => {
                let days = ticks_of(&cast_exact(values, &DataType::Date32)?)?;
                Ok(doubles(&days.as_primitive::<Int32Type>().unary(f64::from)))
            }
            _ => self.seconds(values),
        }
    }

    fn integers<T: ArrowPrimitiveType>(&self, values: &ArrayRef, na: T::Native, wider: &str) -> Result<ArrayRef> {
        let exact = cast_exact(values, &T::DATA_TYPE)?;
        let integers = exact.as_primitive::<T>();
        let suspect = integers.values().iter().fold(false, |any, value| any | (*value == na));
        if suspect && integers.iter().any(|value| value == Some(na)) {
            self.lose(format!("R reads {na:?} as NA"), wider)?;
        }
        Ok(filled(integers, na))
    }

    fn seconds(&self, values: &ArrayRef) -> Result<ArrayRef> {
        use DataType::{Duration, Time32, Time64, Timestamp};
        let (Timestamp(unit, _) | Duration(unit) | Time32(unit) | Time64(unit)) = values.data_type() else {
            return Err(Error::usage("the values are not of their variable's type"));
        };
        let per_second = ticks_per_second(*unit);
        let ticks = cast(&ticks_of(values)?, &DataType::Int64)?;
        let ticks = ticks.as_primitive::<Int64Type>();
        let seconds = ticks.unary::<_, Float64Type>(|tick| {
            (tick / per_second) as f64 + (tick % per_second) as f64 / per_second as f64
        });
        let comes_back = |row: usize| {
            let back = micros(seconds.value(row)).map(|back| i128::from(back) * i128::from(per_second));
            back == Some(i128::from(ticks.value(row)) * 1_000_000)
        };
        if let Some(row) = (0..ticks.len()).find(|&row| !comes_back(row) && ticks.is_valid(row)) {
            self.lose(format!("R's seconds cannot hold {} exactly", to_text(values, row)), "string")?;
        }
        Ok(doubles(&seconds))
    }

    fn lose(&self, what: String, other_type: &str) -> Result<()> {
        let name = &self.name;
        if !self.lossy {
            let help = format!("pass `--types {name}={other_type}`, or `--lossy` to accept the loss");
            return Err(Error::refused(what).in_variable(name).help(help));
        }
        if !self.noted.swap(true, Ordering::Relaxed) {
            self.context.note(format!("variable `{name}`: {what}"));
        }
        Ok(())
    }
}

/// A NaN that happens to have the bits of `NA` stays a NaN.
fn doubles(values: &PrimitiveArray<Float64Type>) -> ArrayRef {
    let na = f64::from_bits(NA_DOUBLE);
    if values.values().iter().fold(false, |any, value| any | is_na(*value)) {
        return filled::<Float64Type>(&values.unary(|value| if is_na(value) { f64::NAN } else { value }), na);
    }
    filled(values, na)
}

fn filled<T: ArrowPrimitiveType>(values: &PrimitiveArray<T>, na: T::Native) -> ArrayRef {
    let Some(nulls) = values.nulls().filter(|nulls| nulls.null_count() > 0) else { return Arc::new(values.clone()) };
    let mut elements = values.values().to_vec();
    (!nulls.inner()).set_indices().for_each(|row| elements[row] = na);
    Arc::new(PrimitiveArray::<T>::new(elements.into(), None))
}

#[cfg(test)]
mod tests {
    use arrow::array::{Float64Array, Int64Array, TimestampMicrosecondArray, TimestampNanosecondArray};

    use super::*;

    fn back(values: impl Array + 'static, lossy: bool) -> Result<ArrayRef> {
        let options = WriteOptions { lossy, ..WriteOptions::new(&Context::with_memory(1 << 20)) };
        let encoder = Encoder::new(&Variable::column("x", values.data_type().clone()), &options)?;
        encoder.vector.decode(encoder.encode(&(Arc::new(values) as ArrayRef))?)
    }

    #[test]
    fn the_lowest_integer_is_refused_unless_lossy() {
        let error = back(Int32Array::from(vec![1, i32::MIN]), false).unwrap_err();
        assert_eq!(error.cause(), "R reads -2147483648 as NA");
        assert!(back(Int64Array::from(vec![i64::MIN]), false).is_err());
        assert!(back(Int32Array::from(vec![i32::MIN]), true).unwrap().is_null(0));
    }

    #[test]
    fn a_nan_never_turns_into_na() {
        let values = back(Float64Array::from(vec![Some(f64::from_bits(NA_DOUBLE)), None]), false).unwrap();
        assert!(values.is_valid(0) && values.is_null(1));
    }

    #[test]
    fn times_come_back_or_are_refused() {
        let times = TimestampMicrosecondArray::from(vec![Some(1_700_000_000_000_001), None, Some(-1)]);
        let times = times.with_timezone("Asia/Tokyo");
        assert_eq!(back(times.clone(), false).unwrap().as_primitive(), &times);
        assert!(back(TimestampNanosecondArray::from(vec![1_700_000_000_000_000_001]), false).is_err());
    }
}
