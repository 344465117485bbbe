//! The fast loops: many cells of one column in their commonest spelling, with the type decided once.

use std::ops::Range;

use super::Builder;
use super::store::Store;
use crate::Dates;
use crate::parse::{moment, number, words};
use crate::reading::Parser;

impl Builder {
    /// Takes cells of `text` for as long as they are plain, and returns the first that it did not take, which the
    /// caller then pushes. An empty cell is null. A cell that starts with `quote` is never taken.
    #[inline]
    pub fn take_run(
        &mut self,
        text: &[u8],
        cells: &mut impl Iterator<Item = Range<usize>>,
        quote: Option<u8>,
    ) -> Option<Range<usize>> {
        let (store, spelling) = (&mut self.store, &self.spelling);
        let is_plain = spelling.is_plain() && self.reading.open.is_none();
        match self.reading.parser {
            _ if !is_plain => store.take_nulls(cells),
            Parser::Text => store.take_texts(text, cells, quote),
            Parser::Bool => store.take_bits(cells, |cell| words::boolean(text, cell).map(i64::from)),
            Parser::Integer { signed: true, bytes: 8, .. } => store.take_bits(cells, |cell| words::integer(text, cell)),
            Parser::Float { bytes: 8, mark } => store.take_bits(cells, |cell| {
                let long = || if mark == b'.' { long_float(&text[cell.clone()]) } else { None };
                Some(words::decimal(text, cell.clone(), mark).or_else(long)?.to_bits() as i64)
            }),
            _ if matches!(spelling.dates, Dates::Pattern(_) | Dates::Never) => store.take_nulls(cells),
            Parser::Date { .. } => store.take_bits(cells, |cell| moment::iso_date(&text[cell]).map(i64::from)),
            Parser::Timestamp { per_second, zoned: false, .. } => {
                store.take_bits(cells, |cell| moment::iso_seconds(&text[cell])?.checked_mul(per_second))
            }
            _ => store.take_nulls(cells),
        }
    }
}

#[inline(never)]
fn long_float(cell: &[u8]) -> Option<f64> {
    number::float(cell).filter(|_| !number::is_code(cell))
}

impl Store {
    #[inline]
    fn take_nulls(&mut self, cells: &mut impl Iterator<Item = Range<usize>>) -> Option<Range<usize>> {
        cells.find(|cell| {
            if cell.is_empty() {
                self.push_null();
            }
            !cell.is_empty()
        })
    }

    #[inline(always)]
    fn take_bits(
        &mut self,
        cells: &mut impl Iterator<Item = Range<usize>>,
        parse: impl Fn(Range<usize>) -> Option<i64>,
    ) -> Option<Range<usize>> {
        for cell in cells {
            if cell.is_empty() {
                self.push_null();
            } else if let Some(bits) = parse(cell.clone()) {
                self.bits.push(bits);
            } else {
                return Some(cell);
            }
        }
        None
    }

    #[inline(always)]
    fn take_texts(
        &mut self,
        text: &[u8],
        cells: &mut impl Iterator<Item = Range<usize>>,
        quote: Option<u8>,
    ) -> Option<Range<usize>> {
        /// A copy of a fixed size is a few instructions, where one of any size is a call.
        const SHORT: usize = 32;
        for cell in cells {
            if cell.is_empty() {
                self.push_null();
            } else if Some(text[cell.start]) == quote {
                return Some(cell);
            } else if let Some(block) = text[cell.start..].first_chunk::<SHORT>().filter(|_| cell.len() <= SHORT) {
                let end = self.bytes.len() + cell.len();
                self.bytes.extend_from_slice(block);
                self.bytes.truncate(end);
                self.ends.push(end as i32);
            } else {
                self.push_text(&text[cell]);
            }
        }
        None
    }
}
