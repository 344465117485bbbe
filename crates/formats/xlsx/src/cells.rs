//! What a cell holds. Dates and times become ISO 8601 text, so that typed ones and real ones make one column.

use std::borrow::Cow;

use calamine::{CellErrorType, DataRef, ExcelDateTime};
use tabgrid_infer::{Cell, EXACT_INTEGERS, Spelling};

pub(crate) const MILLIS_PER_DAY: i64 = 86_400_000;
/// The serial number of 10000-01-01.
pub(crate) const END_OF_DATES: i64 = 2_958_466;

#[derive(Clone)]
pub(crate) enum Value<'a> {
    /// The error `#N/A`.
    Missing,
    Bool(bool),
    Number(f64),
    Text(Cow<'a, str>),
    Moment(String),
}

impl<'a> Value<'a> {
    pub fn of(data: &DataRef<'a>) -> Self {
        match data {
            DataRef::Empty | DataRef::Error(CellErrorType::NA) => Self::Missing,
            DataRef::Bool(truth) => Self::Bool(*truth),
            DataRef::Int(whole) => Self::Number(*whole as f64),
            DataRef::Float(number) => Self::Number(*number),
            DataRef::SharedString(text) => Self::Text(Cow::Borrowed(text)),
            DataRef::String(text) => Self::Text(text.clone().into()),
            DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => Self::Moment(text.clone()),
            DataRef::DateTime(serial) => moment(serial).map_or(Self::Number(serial.as_f64()), Self::Moment),
            DataRef::Error(error) => Self::Text(error.to_string().into()),
        }
    }

    pub fn owned(&self) -> Value<'static> {
        match self {
            Self::Missing => Value::Missing,
            Self::Bool(truth) => Value::Bool(*truth),
            Self::Number(number) => Value::Number(*number),
            Self::Text(text) => Value::Text(text.to_string().into()),
            Self::Moment(text) => Value::Moment(text.clone()),
        }
    }

    #[inline]
    pub fn cell(&self, spelling: &Spelling) -> Cell<'_> {
        let cell = match self {
            Self::Missing => Cell::Null,
            Self::Bool(truth) => Cell::Bool(*truth),
            Self::Number(number) => {
                let whole = *number as i64;
                let is_whole = (whole as f64).to_bits() == number.to_bits() && whole.unsigned_abs() <= EXACT_INTEGERS;
                if is_whole { Cell::Integer(whole) } else { Cell::Real(*number) }
            }
            Self::Text(text)
                if matches!(&**text, "inf" | "-inf") || spelling.is_missing(text.trim_ascii().as_bytes()) =>
            {
                Cell::Marker(text)
            }
            Self::Text(text) => Cell::Text(text),
            Self::Moment(text) => Cell::Text(text),
        };
        let is_listed = |listed: &Vec<String>| listed.iter().any(|word| *word == text_of(cell).trim());
        if spelling.missing.as_ref().is_some_and(is_listed) { Cell::Null } else { cell }
    }

    pub fn text(&self) -> String {
        text_of(self.cell(&Spelling::default()))
    }
}

fn text_of(cell: Cell<'_>) -> String {
    String::from_utf8_lossy(cell.text(&mut String::new()).unwrap_or_default()).into_owned()
}

/// `None` for a number that is formatted as a date and lies outside the calendar.
fn moment(serial: &ExcelDateTime) -> Option<String> {
    let millis = (serial.as_f64() * MILLIS_PER_DAY as f64).round() as i64;
    if !(0..END_OF_DATES * MILLIS_PER_DAY).contains(&millis) {
        return None;
    }
    if serial.is_duration() || millis < MILLIS_PER_DAY {
        return Some(clock(millis));
    }
    let (year, month, day, ..) = serial.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    Some(match millis % MILLIS_PER_DAY {
        0 => date,
        time => format!("{date}T{}", clock(time)),
    })
}

fn clock(millis: i64) -> String {
    let (seconds, fraction) = (millis / 1000, millis % 1000);
    let face = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if fraction == 0 { face } else { format!("{face}.{fraction:03}") }
}
