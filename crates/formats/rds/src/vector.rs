//! Any run or region of a vector's elements, from where the parser found them.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringArray, UInt64Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Float64Type};
use tabgrid_chunked::Contiguous;
use tabgrid_core::values::concat;
use tabgrid_core::{Blob, ByteOrder, Error, Region, Result, bytes_to_text, limits};
use tabgrid_rvector::{Charset, Class, Storage, TextBuilder, VectorType};

use crate::object::{NO_LENGTH, code, flag};

/// The strings from one noted position to the next.
pub const TEXT_RUN: u64 = 256;

#[derive(Clone)]
pub struct Vector {
    pub storage: Storage,
    pub length: u64,
    pub elements: Elements,
}

#[derive(Clone)]
pub enum Elements {
    At(u64),
    /// The position of each run of strings, and the end of the last.
    Texts(Arc<[u64]>),
    Sequence {
        start: f64,
        step: f64,
    },
    /// Numbers that R had yet to turn into text, under this `scipen`.
    Printed {
        source: Arc<Vector>,
        penalty: i32,
    },
}

impl Vector {
    /// About how many bytes an element takes.
    pub fn element_bytes(&self) -> u64 {
        match &self.elements {
            Elements::Texts(bounds) => (bounds[bounds.len() - 1] - bounds[0]) / self.length.max(1),
            _ => self.storage.width().max(4) as u64,
        }
    }
}

/// The bytes that hold the vectors.
#[derive(Clone)]
pub struct Serialized {
    pub bytes: Arc<dyn Blob>,
    pub order: ByteOrder,
    pub unmarked: Charset,
}

impl Serialized {
    #[inline]
    pub fn word(&self, bytes: [u8; 4]) -> u32 {
        if self.order == ByteOrder::Big { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
    }

    /// Takes a string's flags and bytes (none for `NA`) from the front of `rest`, if all of one is there.
    #[inline]
    pub fn next_string<'a>(&self, rest: &mut &'a [u8]) -> Option<(u32, Option<&'a [u8]>)> {
        let (flags, after) = rest.split_first_chunk().filter(|(flags, _)| self.word(**flags) as u8 == code::STRING)?;
        let (length, mut after) = after.split_first_chunk()?;
        let length = self.word(*length);
        let text = if length == NO_LENGTH { None } else { Some(after.split_off(..length as usize)?) };
        *rest = after;
        Some((self.word(*flags), text))
    }

    /// The stored elements in a run. Only text has nulls yet.
    pub fn read(&self, vector: &Vector, run: Range<u64>) -> Result<ArrayRef> {
        match &vector.elements {
            Elements::At(_) => self.read_region(vector, &[vector.length], &Region::rows(run)),
            Elements::Texts(bounds) => self.texts(bounds, run),
            Elements::Sequence { start, step } => {
                let values = Float64Array::from_iter_values(run.map(|index| start + index as f64 * step));
                Ok(cast(&values, &vector.storage.stored(self.order).data_type())?)
            }
            Elements::Printed { source, penalty } => {
                let numbers =
                    VectorType { storage: source.storage, class: Class::Plain }.decode(self.read(source, run)?)?;
                let Some(doubles) = numbers.as_primitive_opt::<Float64Type>() else {
                    return Ok(cast(&numbers, &DataType::Utf8)?);
                };
                Ok(Arc::new(doubles.iter().map(|number| Some(print(number?, *penalty))).collect::<StringArray>()))
            }
        }
    }

    /// The stored elements in a region of an array of this `shape`, in C order. R's first dimension varies fastest.
    pub fn read_region(&self, vector: &Vector, shape: &[u64], region: &Region) -> Result<ArrayRef> {
        if let Elements::At(start) = vector.elements {
            let array =
                Contiguous { fortran: shape.len() > 1, ..Contiguous::new(start, shape, vector.storage.width()) };
            return vector
                .storage
                .stored(self.order)
                .decode(array.read(&*self.bytes, region)?, region.cells() as usize);
        }
        let read = |(run, _): (Range<u64>, usize)| self.read(vector, run);
        let runs = stored_runs(shape, region).into_iter().map(read).collect::<Result<Vec<_>>>()?;
        reverse_axes(&concat(&runs)?, &reversed(region).shape())
    }

    /// All of a vector that describes another, such as its names or levels.
    pub fn read_whole(&self, vector: &Vector) -> Result<ArrayRef> {
        limits::check("an attribute", vector.length.saturating_mul(vector.element_bytes()), limits::HEADER_BYTES)?;
        if vector.length == 0 {
            return Ok(arrow::array::new_empty_array(&vector.storage.stored(self.order).data_type()));
        }
        self.read(vector, 0..vector.length)
    }

    fn texts(&self, bounds: &[u64], run: Range<u64>) -> Result<ArrayRef> {
        let stored =
            self.bytes.read(bounds[(run.start / TEXT_RUN) as usize]..bounds[run.end.div_ceil(TEXT_RUN) as usize])?;
        let (mut rest, mut texts) = (&stored[..], TextBuilder::new((run.end - run.start) as usize));
        for index in run.start - run.start % TEXT_RUN..run.end {
            match self.next_string(&mut rest).ok_or_else(|| Error::damaged("the file changed while it was read"))? {
                _ if index < run.start => {}
                (_, None) => texts.push_null(),
                (flags, Some(text)) if flags & (flag::UTF8 | flag::ASCII) != 0 => texts.push(text, Charset::UTF8)?,
                (flags, Some(text)) if flags & flag::LATIN1 != 0 => texts.push(text, Charset::LATIN1)?,
                (flags, Some(text)) if flags & flag::BYTES != 0 => {
                    texts.push(bytes_to_text(text).as_bytes(), Charset::UTF8)?
                }
                (_, Some(text)) => texts.push(text, self.unmarked)?,
            }
        }
        texts.finish()
    }
}

fn reversed(region: &Region) -> Region {
    region.iter().rev().cloned().collect()
}

/// The runs of elements that make up `region`, in R's order, each with its position among the region's cells.
pub fn stored_runs(shape: &[u64], region: &Region) -> Vec<(Range<u64>, usize)> {
    let (region, mut runs) = (reversed(region), Vec::new());
    region.for_each_run(&reversed(&Region::whole(shape)), &region, |start, position, cells| {
        runs.push((start as u64..(start + cells) as u64, position));
    });
    runs
}

/// The C-order array `values` of this `shape`, with its axes in the opposite order.
pub fn reverse_axes(values: &ArrayRef, shape: &[u64]) -> Result<ArrayRef> {
    if shape.iter().filter(|size| **size > 1).count() < 2 {
        return Ok(values.clone());
    }
    let order: Vec<usize> = (0..shape.len()).rev().collect();
    let transposed = |values: &ArrayRef| {
        let stored = tabgrid_core::StoredType::of(values.data_type())?;
        let bytes = stored.encode(values)?;
        let mut out = vec![0; bytes.len()];
        tabgrid_chunked::transpose(&bytes, shape, &order, bytes.len() / values.len(), &mut out);
        stored.decode(out.into(), values.len())
    };
    if values.null_count() == 0 && (values.data_type().is_integer() || values.data_type().is_floating()) {
        return transposed(values);
    }
    let positions: ArrayRef = Arc::new(UInt64Array::from_iter_values(0..values.len() as u64));
    Ok(take(values, &transposed(&positions)?, None)?)
}

/// A double as `as.character` gives it: up to 15 digits, in the shorter notation after `penalty`.
fn print(number: f64, penalty: i32) -> String {
    let scientific = format!("{number:.14e}");
    let Some((digits, exponent)) = scientific.split_once('e').filter(|_| number != 0.0) else {
        return if number == 0.0 { "0".into() } else { scientific.replace("inf", "Inf") };
    };
    let (digits, exponent) = (digits.trim_end_matches('0').trim_end_matches('.'), exponent.parse().unwrap_or(0i32));
    let decimals = (digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32) - exponent).max(0) as usize;
    let fixed = if decimals == 0 { number.round().to_string() } else { format!("{number:.decimals$}") };
    let scientific = format!("{digits}e{exponent:+03}");
    if fixed.len() as i64 <= scientific.len() as i64 + i64::from(penalty) { fixed } else { scientific }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_r_prints_them() {
        let numbers = [1e5, 123_456.0, 1e-4, 0.000_123_4, 1.0 / 3.0, 0.1 + 0.2, -0.0, -1e300, f64::NEG_INFINITY];
        let printed = numbers.map(|number| print(number, 0)).join(" ");
        assert_eq!(printed, "1e+05 123456 1e-04 0.0001234 0.333333333333333 0.3 0 -1e+300 -Inf");
        assert_eq!(print(1e5, 10), "100000");
    }

    #[test]
    fn a_region_is_runs_down_the_columns() {
        assert_eq!(stored_runs(&[4, 3], &Region(vec![1..3, 1..3])), [(5..7, 0), (9..11, 2)]);
    }
}
