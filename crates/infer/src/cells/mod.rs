//! Columns from cells that each carry their own type, as in spreadsheets and SQLite.
//!
//! A column takes the one type that holds all of its cells, and is text if there is none.
//! Invariant: text may become a date or a time, but never a number.

mod column;
mod tables;

use arrow::datatypes::DataType;

pub use self::column::{CellBatches, CellReading};
pub use self::tables::{table_position, tree_of_tables};
use crate::parse::number::EXACT_INTEGERS;
use crate::{Guess, Reading, Spelling};

/// One stored value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Real(f64),
    Text(&'a str),
    /// Text that stands in for a value, such as `NA` or `inf`. It is text only among other text.
    Marker(&'a str),
    Bytes(&'a [u8]),
}

const BOOL: u16 = 1 << 0;
/// 0 or 1.
const BIT: u16 = 1 << 1;
const INTEGER: u16 = 1 << 2;
/// An integer that a float may not hold.
const LONG: u16 = 1 << 3;
const REAL: u16 = 1 << 4;
const TEXT: u16 = 1 << 5;
const BYTES: u16 = 1 << 6;
const MARKER: u16 = 1 << 7;
const NAN: u16 = 1 << 8;

impl Cell<'_> {
    #[inline]
    fn kind(self) -> u16 {
        match self {
            Self::Null => 0,
            Self::Bool(_) => BOOL,
            Self::Integer(0 | 1) => BIT,
            Self::Integer(whole) if whole.unsigned_abs() <= EXACT_INTEGERS => INTEGER,
            Self::Integer(_) => LONG,
            Self::Real(_) | Self::Marker("inf" | "-inf") => REAL,
            Self::Text(_) => TEXT,
            Self::Marker("NaN") => NAN,
            Self::Marker(_) => MARKER,
            Self::Bytes(_) => BYTES,
        }
    }

    /// The cell as text, or `None` for a null.
    pub fn text<'b>(&'b self, room: &'b mut String) -> Option<&'b [u8]> {
        room.clear();
        match self {
            Self::Null => return None,
            Self::Text(text) | Self::Marker(text) => return Some(text.as_bytes()),
            Self::Bytes(bytes) => return Some(bytes),
            Self::Bool(truth) => room.push_str(if *truth { "true" } else { "false" }),
            Self::Integer(whole) => room.push_str(itoa::Buffer::new().format(*whole)),
            Self::Real(real) => room.push_str(zmij::Buffer::new().format(*real)),
        }
        Some(room.as_bytes())
    }
}

/// Whether values that are known to be strings are all dates or times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StringGuess(Guess);

impl StringGuess {
    /// A blank or an `NA` is a string like any other here, so it keeps the column text.
    pub fn observe(&mut self, text: &str, spelling: &Spelling) {
        if self.0.is_text() {
            return;
        }
        self.0.observe(text.as_bytes(), spelling);
        if !Self::may_be_moment(text) {
            self.0 = Guess::TEXT;
        }
    }

    /// False for the strings that a [`Builder`](crate::Builder) of dates would trim or take for null.
    #[inline]
    pub fn may_be_moment(text: &str) -> bool {
        text.trim_ascii().len() == text.len() && !Spelling::is_usually_missing(text.as_bytes())
    }

    pub fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }

    /// How to parse the strings as dates or times, if they are.
    pub fn moments(self, spelling: &Spelling) -> Option<Reading> {
        Some(self.0.reading(spelling)).filter(|reading| reading.data_type().is_temporal())
    }

    /// How to parse the strings as a type that the user chose.
    pub fn forced(self, data_type: &DataType, spelling: &Spelling) -> Reading {
        Reading::forced(data_type, self.0, spelling)
    }
}

/// What the cells of a column seen so far allow it to be.
#[derive(Clone, Debug, Default)]
pub struct CellGuess {
    kinds: u16,
    strings: StringGuess,
    declared: Option<DataType>,
}

impl CellGuess {
    /// For a column that the file declares to be of this type, which holds only as far as the cells agree.
    pub fn declared(data_type: Option<DataType>) -> Self {
        let strings = if data_type == Some(DataType::Utf8) { Guess::TEXT } else { Guess::default() };
        Self { kinds: 0, strings: StringGuess(strings), declared: data_type }
    }

    pub fn observe(&mut self, cell: Cell<'_>, spelling: &Spelling) {
        self.kinds |= cell.kind();
        if let Cell::Text(text) = cell {
            self.strings.observe(text, spelling);
        }
    }

    /// Whether the column is text or bytes only because its cells are of several types.
    pub fn is_mixed(&self, spelling: &Spelling) -> bool {
        let values = self.kinds & !(MARKER | NAN);
        values.count_ones() > 1 && matches!(self.data_type(spelling), DataType::Utf8 | DataType::Binary)
    }

    fn data_type(&self, spelling: &Spelling) -> DataType {
        let values = self.kinds & !(MARKER | NAN);
        let only = |kinds: u16| values & !kinds == 0;
        match &self.declared {
            declared if self.kinds == 0 => declared.clone().unwrap_or(DataType::Null),
            _ if self.kinds == NAN => DataType::Float64,
            _ if values == 0 => DataType::Utf8,
            _ if only(BOOL) => DataType::Boolean,
            Some(DataType::Boolean) if only(BIT) => DataType::Boolean,
            Some(DataType::Float64) if only(BIT | INTEGER) => DataType::Float64,
            _ if only(BIT | INTEGER) && self.kinds & NAN != 0 => DataType::Float64,
            _ if only(BIT | INTEGER | LONG) => DataType::Int64,
            _ if only(BIT | INTEGER | REAL) => DataType::Float64,
            _ if values & BYTES != 0 => DataType::Binary,
            _ => {
                let moments = self.strings.moments(spelling).filter(|_| only(TEXT));
                moments.map_or(DataType::Utf8, |reading| reading.data_type().clone())
            }
        }
    }
}
