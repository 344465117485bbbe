//! Parses cells straight into the buffers of an Arrow array.
//!
//! Invariant: under a guessed reading, a cell is taken only if the guess would stand with that cell observed.

mod runs;
mod store;

use std::ops::Range;

use arrow::array::ArrayRef;
use tabgrid_core::Result;

use self::store::Store;
use crate::parse::{self, moment, number};
use crate::reading::{Parser, Reading};
use crate::{Guess, Spelling};

/// A cell that disagrees with its column's reading. [`Reading::misfit`] makes the error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Misfit;

/// One column being parsed.
pub struct Builder {
    reading: Reading,
    spelling: Spelling,
    store: Store,
}

impl Builder {
    /// `rows` is the number of cells to make room for.
    pub fn new(reading: &Reading, spelling: &Spelling, rows: usize) -> Self {
        Self { reading: reading.clone(), spelling: spelling.clone(), store: Store::new(reading.parser, rows) }
    }

    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// The cells taken since the last [`finish`](Self::finish).
    pub fn rows(&self) -> usize {
        self.store.rows()
    }

    /// Makes room for `rows` more cells.
    pub fn reserve(&mut self, rows: usize) {
        if self.store.ends.is_empty() { self.store.bits.reserve(rows) } else { self.store.ends.reserve(rows) }
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.store.push_null();
    }

    /// Adds a cell. Text is kept as it is, even when empty or `NA`; for other types spaces are trimmed and
    /// those are null. After a misfit nothing was added.
    #[inline]
    pub fn push(&mut self, cell: &[u8]) -> Result<(), Misfit> {
        if self.reading.parser == Parser::Text && self.reading.open.is_none() && self.spelling.missing.is_none() {
            self.store.push_text(cell);
            return Ok(());
        }
        self.push_slowly(cell)
    }

    /// As [`push`](Self::push), for a cell that was observed with [`Guess::observe_quoted`].
    #[inline]
    pub fn push_quoted(&mut self, cell: &[u8]) -> Result<(), Misfit> {
        if self.reading.parser == Parser::Null && !self.reading.forced { Err(Misfit) } else { self.push(cell) }
    }

    /// As [`push`](Self::push) of `text[cell]`, and faster, since it may read whole words past the cell's end.
    #[inline]
    pub fn push_at(&mut self, text: &[u8], cell: Range<usize>) -> Result<(), Misfit> {
        let declined = if cell.is_empty() { Some(cell) } else { self.take_run(text, &mut std::iter::once(cell), None) };
        declined.map_or(Ok(()), |cell| self.push(&text[cell]))
    }

    /// The array so far. The builder starts again empty, with room for as much.
    /// It fails on text that is not UTF-8.
    pub fn finish(&mut self) -> Result<ArrayRef> {
        self.store.finish(&self.reading)
    }

    fn push_slowly(&mut self, whole_cell: &[u8]) -> Result<(), Misfit> {
        let (cell, parser) = (whole_cell.trim_ascii(), self.reading.parser);
        if let Some(guess) = &mut self.reading.open {
            let before = *guess;
            guess.observe(cell, &self.spelling);
            if *guess != before && guess.reading(&self.spelling).data_type != self.reading.data_type {
                return Err(Misfit);
            }
        }
        match parser {
            _ if self.spelling.is_listed(cell) => self.store.push_null(),
            Parser::Text => self.store.push_text(whole_cell),
            Parser::Cast if !self.spelling.is_missing(cell) => self.store.push_text(cell),
            _ => match self.bits(cell) {
                Some(bits) => self.store.push_bits(bits),
                None if self.spelling.is_missing(cell) => self.store.push_null(),
                None => return Err(Misfit),
            },
        }
        Ok(())
    }

    /// The 64 bits of a value that is not text.
    fn bits(&self, cell: &[u8]) -> Option<i64> {
        let (forced, dates) = (self.reading.forced, &self.spelling.dates);
        let bare_number =
            || Some(number::ungrouped(cell, self.spelling.thousands)).filter(|it| forced || !number::is_code(it));
        match self.reading.parser {
            Parser::Null | Parser::Text | Parser::Cast => None,
            Parser::Bool => parse::boolean(cell).or_else(|| forced.then(|| parse::loose_boolean(cell))?).map(i64::from),
            Parser::Integer { signed, bytes, mark } => {
                let cell = bare_number()?;
                let whole = number::integer(&cell).or_else(|| forced.then(|| number::whole_number(&cell, mark))?)?;
                let lowest = if signed { -1i128 << (8 * bytes - 1) } else { 0 };
                (lowest..lowest + (1 << (8 * bytes))).contains(&whole).then_some(whole as i64)
            }
            Parser::Float { bytes, mark } => {
                let cell = bare_number()?;
                Some(float(&number::with_point(&cell, mark)?, bytes, forced)?.to_bits() as i64)
            }
            Parser::Date { order } => {
                let is_midnight = |it: &moment::Moment| forced && it.time == Some(0) && it.offset.unwrap_or(0) == 0;
                let moment = moment::moment(cell, dates).filter(|it| it.time.is_none() || is_midnight(it))?;
                moment.day(order).map(i64::from)
            }
            Parser::Time { per_second } => moment::ticks_of_time(moment::time_of_day(cell, forced)?, per_second),
            Parser::Timestamp { order, per_second, zoned } => moment::moment(cell, dates)
                .filter(|it| forced || it.offset.is_some() == zoned)?
                .ticks(order, per_second),
        }
    }
}

/// The nearest float of `bytes` bytes, widened.
fn float(cell: &[u8], bytes: usize, forced: bool) -> Option<f64> {
    let is_exact =
        |value: &f64| number::integer(cell).is_some_and(|whole| whole < i128::MAX && whole == *value as i128);
    let wide = number::float(cell).or_else(|| fast_float2::parse(cell).ok().filter(|it| forced && is_exact(it)))?;
    let narrow = match bytes {
        8 => return Some(wide),
        4 => fast_float2::parse::<f32, _>(cell).ok()?.into(),
        _ => half::f16::from_f64(wide).to_f64(),
    };
    (narrow.is_finite() == wide.is_finite() && (number::integer(cell).is_none() || narrow == wide)).then_some(narrow)
}

/// The cells as an array of the type that all of them allow. Nulls alone give a `Null` array.
pub fn typed_column(texts: &[Option<&str>]) -> Result<ArrayRef> {
    let (spelling, mut guess) = (Spelling::default(), Guess::default());
    texts.iter().flatten().for_each(|text| guess.observe_quoted(text.as_bytes(), &spelling));
    let reading = guess.reading(&spelling);
    let mut builder = Builder::new(&reading, &spelling, texts.len());
    for text in texts {
        match text {
            Some(text) => builder.push(text.as_bytes()).map_err(|Misfit| reading.misfit(text.as_bytes()))?,
            None => builder.push_null(),
        }
    }
    builder.finish()
}
