//! The type of a column, from its cells.
//!
//! Each cell has a set of traits, such as "fits int64" or "is a date if the day comes first". A column's traits
//! are those that all of its cells share, so the order of cells and of merges never matters.
//! Invariant: every cell that was observed parses under the guess's reading, to the value that it spells.

use std::ops::Range;

use arrow::datatypes::{DataType, TimeUnit};

use crate::lines::unquote;
use crate::parse::moment::{self, Moment, NANOS_PER_SECOND};
use crate::parse::words::Words;
use crate::parse::{self, number};
use crate::reading::{Parser, Reading};
use crate::{DateOrder, Dates, Spelling};

const BOOL: u32 = 1 << 0;
const INT: u32 = 1 << 1;
const UINT: u32 = 1 << 2;
/// A float with a decimal point, or with no mark.
const POINT: u32 = 1 << 3;
/// A float with a decimal comma, or with no mark.
const COMMA: u32 = 1 << 4;
/// The mark, if there is one, could stand between thousands.
const GROUPED: u32 = 1 << 5;
const TIME: u32 = 1 << 6;
const DAY_FIRST: u32 = 1 << 7;
const MONTH_FIRST: u32 = 1 << 8;
/// The same day in either order.
const ANY_ORDER: u32 = 1 << 9;
const DATE_ONLY: u32 = 1 << 10;
const NAIVE: u32 = 1 << 11;
const ZONED: u32 = 1 << 12;
const MICROS: u32 = 1 << 13;
const NANOS: u32 = 1 << 14;
/// Cleared by any cell that is not missing.
const NO_VALUE: u32 = 1 << 15;
const NO_NAN: u32 = 1 << 16;
const NO_QUOTED: u32 = 1 << 17;

const MOMENT: u32 = DAY_FIRST | MONTH_FIRST;
const ANY_TYPE: u32 = BOOL | INT | UINT | POINT | COMMA | TIME | MOMENT;

/// What the cells of a column seen so far allow it to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guess(u32);

impl Default for Guess {
    fn default() -> Self {
        Self(u32::MAX)
    }
}

impl Guess {
    /// A column that is text whatever else it holds.
    pub const TEXT: Self = Self(0);

    /// Takes one cell into account. A null needs no call.
    pub fn observe(&mut self, cell: &[u8], spelling: &Spelling) {
        if self.is_text() {
            return;
        }
        let cell = cell.trim_ascii();
        if !spelling.is_missing(cell) {
            self.0 &= self.traits(cell, spelling);
        } else if cell.eq_ignore_ascii_case(b"nan") {
            self.0 &= !NO_NAN;
        }
    }

    /// As [`observe`](Self::observe), for a cell in quotes: a column of only `""` or `"NA"` is text, not null.
    pub fn observe_quoted(&mut self, cell: &[u8], spelling: &Spelling) {
        self.0 &= !NO_QUOTED;
        self.observe(cell, spelling);
    }

    /// Observes the `cells` of `text`. An empty one is null, and one that starts with `quote` is enclosed in it.
    pub(crate) fn observe_all(
        &mut self,
        text: &[u8],
        mut cells: impl Iterator<Item = Range<usize>> + Clone,
        quote: Option<u8>,
        spelling: &Spelling,
    ) {
        let (mut words, mut scratch) = (Words::default(), Vec::new());
        while !self.is_text() {
            let (again, count) = (cells.clone(), words.fill(text, &mut cells));
            if count == 0 {
                break;
            }
            let left = self.observe_numbers(&mut words, count, spelling);
            for (_, cell) in
                again.take(if left == 0 { 0 } else { count }).enumerate().filter(|(lane, _)| left >> lane & 1 == 1)
            {
                match unquote(&text[cell.clone()], quote, &mut scratch) {
                    Some(content) => self.observe_quoted(content, spelling),
                    None => self.observe(&text[cell], spelling),
                }
            }
        }
    }

    /// Observes the short numbers in a column that is known to be of integers or of floats, and returns the mask of
    /// the cells that are left.
    fn observe_numbers(&mut self, words: &mut Words, count: usize, spelling: &Spelling) -> u64 {
        match self.0 & (INT | UINT | POINT | COMMA | GROUPED) {
            _ if !self.is_number() || !spelling.is_plain() || matches!(spelling.dates, Dates::Pattern(_)) => u64::MAX,
            // No short number can take a trait from these.
            POINT => words.parse(Some(b'.')).0,
            COMMA => words.parse(Some(b',')).0,
            _ => {
                let (declined, _) = words.parse(None);
                self.0 &= !when(words.bits[..count].iter().fold(0, |signs, bits| signs | bits) < 0, UINT);
                declined
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.0 &= other.0;
    }

    /// Whether the column is text, whatever cells may follow.
    pub fn is_text(self) -> bool {
        !self.has(ANY_TYPE)
    }

    /// Whether no cell had a value yet.
    pub fn is_empty(self) -> bool {
        self.has(NO_VALUE)
    }

    /// Whether there are cells with a value, and all are numbers.
    pub fn is_number(self) -> bool {
        !self.is_empty() && self.has(INT | UINT | POINT | COMMA)
    }

    /// Whether the cells are dates whose day and month cannot be told apart.
    pub fn is_ambiguous_date(self) -> bool {
        self.0 & (MOMENT | ANY_ORDER) == MOMENT
    }

    /// Whether the cells are numbers such as `1,250`, whose comma may be decimal or stand between thousands.
    pub fn is_ambiguous_number(self, spelling: &Spelling) -> bool {
        spelling.decimal.is_none() && self.0 & (POINT | COMMA | GROUPED) == COMMA | GROUPED
    }

    /// The type of the column if it has no other cells. One with no value at all is `Null`.
    pub fn reading(self, spelling: &Spelling) -> Reading {
        let (parser, data_type) = self.choose(spelling).unwrap_or((Parser::Text, DataType::Utf8));
        let is_open = matches!(parser, Parser::Text | Parser::Null) && !self.is_text() || self.is_empty();
        Reading { parser, data_type, forced: false, open: is_open.then_some(self) }
    }

    /// The readings of a table's columns. Where one column shows decimal commas, a comma in the others is decimal
    /// too, and `1.250` stays text.
    pub fn readings(guesses: &[Self], spelling: &Spelling) -> Vec<Reading> {
        let shows_commas = guesses.iter().any(|guess| guess.0 & (POINT | COMMA | GROUPED) == COMMA);
        let read = |guess: &Self| match guess.0 & (POINT | COMMA | GROUPED) {
            traits if shows_commas && traits == COMMA | GROUPED => Self(guess.0 & !GROUPED).reading(spelling),
            traits if shows_commas && traits == POINT | GROUPED => {
                Reading { open: Some(*guess), ..Self::TEXT.reading(spelling) }
            }
            _ => guess.reading(spelling),
        };
        guesses.iter().map(read).collect()
    }

    fn has(self, any_of: u32) -> bool {
        self.0 & any_of != 0
    }

    pub(crate) fn order(self, spelling: &Spelling) -> Option<DateOrder> {
        match (&spelling.dates, self.0 & MOMENT) {
            (Dates::Ordered(order), _) => Some(*order),
            (_, DAY_FIRST) => Some(DateOrder::DayFirst),
            (_, MONTH_FIRST) => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    pub(crate) fn mark(self, spelling: &Spelling) -> u8 {
        let shows_commas = self.0 & (POINT | COMMA | GROUPED) == COMMA;
        spelling.decimal.unwrap_or(if shows_commas { b',' } else { b'.' })
    }

    fn choose(self, spelling: &Spelling) -> Option<(Parser, DataType)> {
        let (mark, order) = (self.mark(spelling), self.order(spelling));
        let unit = if self.has(MICROS) { TimeUnit::Microsecond } else { TimeUnit::Nanosecond };
        let data_type = match self {
            _ if self.is_empty() && !self.has(NO_QUOTED) => return None,
            _ if self.is_empty() && self.has(NO_NAN) => DataType::Null,
            _ if self.is_empty() => DataType::Float64,
            _ if self.has(BOOL) => DataType::Boolean,
            _ if self.has(INT) => DataType::Int64,
            _ if self.has(UINT) => DataType::UInt64,
            _ if self.has(POINT | COMMA) && !self.is_ambiguous_number(spelling) => DataType::Float64,
            _ if self.has(TIME) => DataType::Time64(unit),
            _ if !self.has(MOMENT) || self.is_ambiguous_date() || !self.has(MICROS | NANOS) => return None,
            _ if self.has(DATE_ONLY) => DataType::Date32,
            _ if self.has(NAIVE) => DataType::Timestamp(unit, None),
            _ if self.has(ZONED) => DataType::Timestamp(unit, Some("UTC".into())),
            _ => return None,
        };
        Some((Parser::of(&data_type, mark, order), data_type))
    }

    /// The traits of one value. Types that the column has already lost are not tried.
    fn traits(self, cell: &[u8], spelling: &Spelling) -> u32 {
        let attempt = |of: u32, traits: &dyn Fn() -> Option<u32>| if self.has(of) { traits() } else { None };
        let precision = |nanos: i64| if nanos % 1000 == 0 { MICROS } else { 0 };
        let time = || moment::time_of_day(cell, false).filter(|_| spelling.dates != Dates::Never);
        let moment = || {
            let moment = moment::moment(cell, &spelling.dates)?;
            Some(moment_traits(&moment, spelling) | precision(moment.time.unwrap_or(0)))
        };
        // A pattern such as `%Y%m%d` makes dates of what would be numbers.
        let by_pattern = if matches!(spelling.dates, Dates::Pattern(_)) { moment() } else { None };
        let found = by_pattern
            .or_else(|| attempt(INT | UINT | POINT | COMMA, &|| number_traits(cell, spelling)))
            .or_else(|| attempt(BOOL, &|| parse::boolean(cell).map(|_| BOOL)))
            .or_else(|| attempt(MOMENT, &moment))
            .or_else(|| attempt(TIME, &|| Some(TIME | precision(time()?))));
        found.unwrap_or(0) | NO_NAN | NO_QUOTED
    }
}

fn when(condition: bool, traits: u32) -> u32 {
    if condition { traits } else { 0 }
}

#[inline]
fn integer_traits(whole: i128) -> u32 {
    let exact = when(whole.unsigned_abs() <= number::EXACT_INTEGERS.into(), POINT | COMMA | GROUPED);
    when(i64::try_from(whole).is_ok(), INT) | when(u64::try_from(whole).is_ok(), UINT) | exact
}

fn number_traits(cell: &[u8], spelling: &Spelling) -> Option<u32> {
    let cell = &*number::ungrouped(cell, spelling.thousands);
    if number::is_code(cell) {
        return None;
    }
    if let Some(whole) = number::integer(cell) {
        return Some(integer_traits(whole));
    }
    let fits = |mark| number::with_point(cell, mark).and_then(|cell| number::float(&cell)).is_some();
    let point = spelling.decimal != Some(b',') && fits(b'.');
    let comma = spelling.decimal != Some(b'.') && fits(b',');
    let grouped = spelling.decimal.is_none() && (number::could_be_grouped(cell) || (point && comma));
    (point || comma).then(|| when(point, POINT) | when(comma, COMMA) | when(grouped, GROUPED))
}

fn moment_traits(moment: &Moment, spelling: &Spelling) -> u32 {
    let fits =
        |order| moment.day(Some(order)).is_some() && !matches!(spelling.dates, Dates::Ordered(other) if other != order);
    let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
    let overflows = |order| fits(order) && moment.ticks(Some(order), NANOS_PER_SECOND).is_none();
    when(fits(DateOrder::DayFirst), DAY_FIRST)
        | when(fits(DateOrder::MonthFirst), MONTH_FIRST)
        | when(moment.day(None).is_some(), ANY_ORDER)
        | when(moment.time.is_none(), DATE_ONLY)
        | when(!orders.into_iter().any(overflows), NANOS)
        | if moment.offset.is_some() { ZONED } else { NAIVE }
}
