//! The fast loops: many cells of one column in their commonest spelling, with the type decided once.

use std::ops::Range;

use tabgrid_core::values::append_span;

use super::Builder;
use super::store::Store;
use crate::Dates;
use crate::lines::masks::{BLOCK, BlockLoop, Masks, Vectors};
use crate::lines::unquote;
use crate::parse::words::{self, Words};
use crate::parse::{moment, number};
use crate::reading::Parser;

impl Builder {
    /// Adds the `cells` of `text`. An empty one is null, and one that starts with `quote` is enclosed in it.
    /// On a misfit it returns that cell.
    pub(crate) fn extend(
        &mut self,
        text: &[u8],
        mut cells: impl Iterator<Item = Range<usize>> + Clone,
        quote: Option<u8>,
    ) -> Result<(), Range<usize>> {
        let mut scratch = Vec::new();
        let mut push = |builder: &mut Self, cell: Range<usize>| {
            let outcome = match unquote(&text[cell.clone()], quote, &mut scratch) {
                Some([_, ..]) if builder.short_numbers().is_some() => {
                    builder.push_at(text, cell.start + 1..cell.end - 1)
                }
                Some(content) => builder.push_quoted(content),
                None => builder.push_at(text, cell.clone()),
            };
            outcome.map_err(|_| cell)
        };
        if let Some(mark) = self.short_numbers() {
            return self.extend_numbers(text, cells, mark, &mut push);
        }
        while let Some(cell) = self.take_run(text, &mut cells, quote) {
            push(self, cell)?;
        }
        Ok(())
    }

    /// For a column that [`Words`] can parse, its decimal mark if it is of floats.
    fn short_numbers(&self) -> Option<Option<u8>> {
        match self.reading.parser {
            _ if !self.spelling.is_plain() || self.reading.open.is_some() => None,
            Parser::Integer { signed: true, bytes: 8, .. } => Some(None),
            Parser::Float { bytes: 8, mark } => Some(Some(mark)),
            _ => None,
        }
    }

    fn extend_numbers(
        &mut self,
        text: &[u8],
        mut cells: impl Iterator<Item = Range<usize>> + Clone,
        mark: Option<u8>,
        push: &mut impl FnMut(&mut Self, Range<usize>) -> Result<(), Range<usize>>,
    ) -> Result<(), Range<usize>> {
        let mut words = Words::default();
        loop {
            let (again, count) = (cells.clone(), words.fill(text, &mut cells));
            if count == 0 {
                return Ok(());
            }
            let (declined, empty) = words.parse(mark);
            if declined == 0 {
                self.store.mark_nulls(empty);
                self.store.bits.extend_from_slice(&words.bits[..count]);
                continue;
            }
            for (lane, cell) in again.take(count).enumerate() {
                match (declined >> lane & 1, empty >> lane & 1) {
                    (0, 0) => self.store.push_bits(words.bits[lane]),
                    (1, _) => match (mark == Some(b'.')).then(|| long_float(&text[cell.clone()])).flatten() {
                        Some(value) => self.store.push_bits(value.to_bits() as i64),
                        None => push(self, cell)?,
                    },
                    _ => self.store.push_null(),
                }
            }
        }
    }

    /// Takes cells of `text` for as long as they are plain, and returns the first that it did not take, which the
    /// caller then pushes. An empty cell is null. Only text is taken if it starts with `quote`.
    #[inline]
    pub(super) fn take_run(
        &mut self,
        text: &[u8],
        cells: &mut (impl Iterator<Item = Range<usize>> + Clone),
        quote: Option<u8>,
    ) -> Option<Range<usize>> {
        let (store, spelling) = (&mut self.store, &self.spelling);
        let is_plain = spelling.is_plain() && self.reading.open.is_none();
        match self.reading.parser {
            _ if !is_plain => store.take_nulls(cells),
            Parser::Text => Vectors::widest().run(Texts { store, text, cells, quote }),
            Parser::Bool => store.take_bits(cells, |cell| words::boolean(text, cell).map(i64::from)),
            Parser::Integer { signed: true, bytes: 8, .. } => {
                store.take_bits(cells, |cell| words::number(text, cell, None))
            }
            Parser::Float { bytes: 8, mark } => store.take_bits(cells, |cell| {
                let long = || if mark == b'.' { long_float(&text[cell.clone()]) } else { None };
                words::number(text, cell.clone(), Some(mark)).or_else(|| Some(long()?.to_bits() as i64))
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
}

/// Takes cells of text without their quotes, and gives the first that it did not take.
struct Texts<'a, I> {
    store: &'a mut Store,
    text: &'a [u8],
    cells: &'a mut I,
    quote: Option<u8>,
}

impl<I: Iterator<Item = Range<usize>> + Clone> BlockLoop for Texts<'_, I> {
    type Output = Option<Range<usize>>;

    #[inline(always)]
    fn run(self, masks: impl Masks) -> Self::Output {
        let Self { store, text, cells, quote } = self;
        let mut rest = cells.clone();
        let left = loop {
            let Some(cell) = rest.next() else { break None };
            if cell.is_empty() {
                store.push_null();
                continue;
            }
            match quote.filter(|quote| *quote == text[cell.start]) {
                None => append_span(&mut store.bytes, text, cell),
                Some(_) if cell.len() <= 2 || cell.end + BLOCK > text.len() => break Some(cell),
                Some(quote) => {
                    let (mut at, end) = (cell.start + 1, cell.end - 1);
                    while let Some(block) = text[at..].first_chunk().filter(|_| at < end) {
                        let (start, plain) = (store.bytes.len(), masks.equal(block, quote).trailing_zeros() as usize);
                        store.bytes.extend_from_slice(block);
                        // A doubled quote ends this piece with its first half.
                        store.bytes.truncate(start + BLOCK.min(plain + 1).min(end - at));
                        at += if plain < BLOCK { plain + 2 } else { BLOCK };
                    }
                }
            }
            store.ends.push(store.bytes.len() as i32);
        };
        *cells = rest;
        left
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn all_vectors_take_the_text_that_unquote_gives(
            cells in prop::collection::vec("[aé]{0,70}|\"([aé,]{0,70}(\"\"){0,2}){1,3}\"", 1..9),
        ) {
            let (mut text, mut spans, mut expected, mut ends) = (Vec::new(), Vec::new(), Vec::new(), vec![0]);
            for cell in cells.iter().map(String::as_bytes).filter(|cell| cell != b"\"\"") {
                spans.push(text.len()..text.len() + cell.len());
                text.extend([cell, b","].concat());
                expected.extend_from_slice(unquote(cell, Some(b'"'), &mut Vec::new()).unwrap_or(cell));
                ends.push(expected.len() as i32);
            }
            text.extend([b'"'; BLOCK]);
            for vectors in Vectors::all() {
                let (mut store, cells) = (Store::new(Parser::Text, 0), &mut spans.iter().cloned());
                let left = vectors.run(Texts { store: &mut store, text: &text, cells, quote: Some(b'"') });
                prop_assert_eq!((left, &store.bytes, &store.ends), (None, &expected, &ends));
            }
        }
    }
}
