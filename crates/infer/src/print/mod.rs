//! Arrow values as text that reads back as the same values.

mod digits;
mod moments;
mod shorts;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, StringViewArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type, Float64Type, Int64Type, UInt64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use tabgrid_core::values::{plain_type, ticks_of, ticks_per_second, to_json};
use tabgrid_core::{Kind, Result, Types};

use self::moments::Clock;
pub use self::shorts::Shorts;
use crate::calendar::{FOUR_DIGIT_YEARS, SECONDS_PER_DAY};

/// The bytes that printing one value that is not text may write to.
pub(crate) const ROOM: usize = 48;

/// The types whose printed values a [`Guess`](crate::Guess) or a forced [`Reading`](crate::Reading) reads back.
#[rustfmt::skip]
pub const TEXT_TYPES: Types = Types::NUMBERS.and(&[
    Kind::Null, Kind::Bool, Kind::Decimal, Kind::Text, Kind::Date, Kind::Time, Kind::Timestamp, Kind::ZonedTimestamp,
]);

/// What a writer must know of a column's printed values in order to quote or escape them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// `true` or `false`.
    Bool,
    /// An integer, a decimal, or a float, which may be `NaN`, `inf` or `-inf`.
    Number,
    /// ISO 8601, in UTC with a `Z` where the type has a zone.
    Moment,
    /// Any characters. Nested values are JSON, and bytes are hexadecimal.
    Text,
}

enum Values {
    Bool(BooleanBuffer),
    Signed(ScalarBuffer<i64>),
    Unsigned(ScalarBuffer<u64>),
    Single(ScalarBuffer<f32>),
    Double(ScalarBuffer<f64>),
    Date(ScalarBuffer<i64>),
    Time(ScalarBuffer<i64>, Clock),
    Timestamp(ScalarBuffer<i64>, Clock, bool),
    Text(StringArray),
    Views(StringViewArray),
}

/// Prints the values of one array, of any type.
pub struct Printer {
    values: Values,
    nulls: Option<NullBuffer>,
    class: Class,
}

impl Printer {
    pub fn new(array: &ArrayRef) -> Result<Self> {
        let array = &cast(array, plain_type(array.data_type()))?;
        let class = match array.data_type() {
            DataType::Boolean => Class::Bool,
            number if number.is_numeric() => Class::Number,
            DataType::Duration(_) | DataType::Interval(_) => Class::Text,
            moment if moment.is_temporal() => Class::Moment,
            _ => Class::Text,
        };
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let values = Values::direct(array)?.map_or_else(|| formatted(array, nulls.as_ref()).map(Values::Text), Ok)?;
        Ok(Self { values, nulls, class })
    }

    pub fn class(&self) -> Class {
        self.class
    }

    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// False for NaN and the infinities.
    #[inline]
    pub fn is_finite(&self, row: usize) -> bool {
        match &self.values {
            Values::Single(values) => values[row].is_finite(),
            Values::Double(values) => values[row].is_finite(),
            _ => true,
        }
    }

    /// The value, where it is held as text already: always for [`Class::Text`], and for a few rare types.
    #[inline(always)]
    pub fn text(&self, row: usize) -> Option<&str> {
        match &self.values {
            Values::Text(values) => Some(values.value(row)),
            Values::Views(values) => Some(values.value(row)),
            _ => None,
        }
    }

    /// All values, where they are text in one buffer.
    pub fn packed(&self) -> Option<&StringArray> {
        if let Values::Text(texts) = &self.values { Some(texts) } else { None }
    }

    /// Appends a value that is not null, with no quotes or escapes.
    #[inline]
    pub fn print(&self, row: usize, out: &mut Vec<u8>) {
        if let Some(text) = self.text(row) {
            return out.extend_from_slice(text.as_bytes());
        }
        let start = out.len();
        out.extend_from_slice(&[0; ROOM]);
        let length = out.last_chunk_mut().and_then(|room| self.print_short(row, room)).unwrap_or(0);
        out.truncate(start + length);
    }

    /// Writes a value and returns its length, or declines one that [`text`](Self::text) gives.
    /// It may change all of `room`.
    #[inline(always)]
    fn print_short(&self, row: usize, room: &mut [u8; ROOM]) -> Option<usize> {
        Some(match &self.values {
            Values::Bool(values) => {
                let (word, length) = digits::boolean(values.value(row));
                write_words(&[word], room);
                length as usize
            }
            Values::Signed(values) => digits::integer(values[row] < 0, values[row].unsigned_abs(), room),
            Values::Unsigned(values) => digits::integer(false, values[row], room),
            Values::Single(values) => digits::shortest(values[row], room),
            Values::Double(values) => digits::double(values[row], room),
            Values::Date(days) => moments::date(days[row], room),
            Values::Time(ticks, clock) => clock.time(ticks[row], room),
            Values::Timestamp(ticks, clock, zoned) => clock.timestamp(ticks[row], *zoned, room),
            Values::Text(_) | Values::Views(_) => return None,
        })
    }
}

#[inline(always)]
fn write_words(words: &[u64], room: &mut [u8]) {
    room.as_chunks_mut().0.iter_mut().zip(words).for_each(|(room, word)| *room = word.to_le_bytes());
}

impl Values {
    /// `None` for the types and values that Arrow's own formatter prints.
    fn direct(array: &ArrayRef) -> Result<Option<Self>> {
        let signed =
            |array: &ArrayRef| cast(array, &DataType::Int64).map(|wide| wide.as_primitive::<Int64Type>().clone());
        let ticks_within = |days: std::ops::RangeInclusive<i64>, per_day: i64| -> Result<_> {
            let ticks = signed(&ticks_of(array)?)?;
            let range = days.start().saturating_mul(per_day)..(days.end() + 1).saturating_mul(per_day);
            let is_within = |tick: &i64| range.contains(tick);
            let fits = ticks.values().iter().all(is_within) || ticks.iter().flatten().all(|tick| is_within(&tick));
            Ok(fits.then_some(ticks))
        };
        Ok(match array.data_type() {
            DataType::Boolean => Some(Self::Bool(array.as_boolean().values().clone())),
            DataType::UInt64 => Some(Self::Unsigned(array.as_primitive::<UInt64Type>().values().clone())),
            integer if integer.is_integer() => Some(Self::Signed(signed(array)?.values().clone())),
            DataType::Float16 => return Self::direct(&cast(array, &DataType::Float32)?),
            DataType::Float32 => Some(Self::Single(array.as_primitive::<Float32Type>().values().clone())),
            DataType::Float64 => Some(Self::Double(array.as_primitive::<Float64Type>().values().clone())),
            DataType::Utf8 => Some(Self::Text(array.as_string().clone())),
            DataType::Utf8View => Some(Self::Views(array.as_string_view().clone())),
            // Polars writes these. Narrowing the offsets copies no text.
            DataType::LargeUtf8 if i32::try_from(array.as_string::<i64>().value_data().len()).is_ok() => {
                return Self::direct(&cast(array, &DataType::Utf8)?);
            }
            DataType::LargeUtf8 => return Self::direct(&cast(array, &DataType::Utf8View)?),
            DataType::Date32 => ticks_within(FOUR_DIGIT_YEARS, 1)?.map(|days| Self::Date(days.values().clone())),
            DataType::Date64 => {
                let stamps: ArrayRef = Arc::new(signed(&ticks_of(array)?)?);
                let is_whole = |tick: i64| tick % (SECONDS_PER_DAY * 1000) == 0;
                let all_whole = stamps.as_primitive::<Int64Type>().iter().flatten().all(is_whole);
                return if all_whole { Self::direct(&cast(array, &DataType::Date32)?) } else { Ok(None) };
            }
            DataType::Time32(unit) | DataType::Time64(unit) => {
                let ticks = ticks_within(0..=0, SECONDS_PER_DAY * ticks_per_second(*unit))?;
                ticks.map(|ticks| Self::Time(ticks.values().clone(), Clock::fitting(&ticks, *unit)))
            }
            DataType::Timestamp(unit, zone) => {
                let ticks = ticks_within(FOUR_DIGIT_YEARS, SECONDS_PER_DAY * ticks_per_second(*unit))?;
                ticks.map(|it| Self::Timestamp(it.values().clone(), Clock::fitting(&it, *unit), zone.is_some()))
            }
            _ => None,
        })
    }
}

fn formatted(array: &ArrayRef, nulls: Option<&NullBuffer>) -> Result<StringArray> {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_display_error(false))?;
    let text = |row| match nulls {
        Some(nulls) if nulls.is_null(row) => Ok(None),
        _ if array.data_type().is_nested() => Ok(Some(to_json(array, row).to_string())),
        _ => Ok(Some(formatter.value(row).try_to_string()?)),
    };
    (0..array.len()).map(text).collect()
}
