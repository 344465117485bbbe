//! Finds records and fields, as RFC 4180 has them and as files really are.
//!
//! A line ends with LF, CRLF or CR. A quote opens a field only at its start, and is an ordinary character elsewhere.
//! Regular text takes the vector path; anything else takes the plain one, which alone reports faults.

mod plain;
mod vector;

use memchr::{memchr, memchr_iter, memchr2_iter};
use tabgrid_infer::lines::masks::Vectors;
use tabgrid_infer::lines::{Fault, Grid, Lines, Records, Splitter};

/// How one file separates and quotes its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Syntax {
    pub delimiter: u8,
    pub quote: Option<u8>,
    /// Spaces at the start of a field are not part of it.
    pub padded: bool,
}

/// Splits a table whose records all have `columns` fields.
pub(crate) struct Fields {
    pub syntax: Syntax,
    pub columns: usize,
    /// The writer quoted even numbers, so `""` was its only way to leave a field empty.
    pub quotes_all: bool,
}

impl Splitter for Fields {
    fn split(&self, text: &[u8], is_end: bool, grid: &mut Grid) -> Result<usize, Fault> {
        let text = Lines::decided(text, is_end);
        if self.quotes_all && self.syntax.quote.is_some_and(|quote| memchr::memmem::find(text, &[quote; 2]).is_some()) {
            return self.split_plainly(text, is_end, grid);
        }
        vector::split(Vectors::widest(), self, text, grid).map_or_else(|| self.split_plainly(text, is_end, grid), Ok)
    }

    fn quote(&self) -> Option<u8> {
        self.syntax.quote
    }
}

impl Records for Fields {
    fn whole(&self, text: &[u8]) -> usize {
        let text = Lines::decided(text, false);
        let Some(quote) = self.syntax.quote else { return Lines.whole(text) };
        // The stretches outside quotes, of which only the last with a line end matters.
        let (mut outside, mut from) = (Vec::new(), Some(0));
        let mut closed_at = 0;
        for at in memchr_iter(quote, text) {
            match from {
                None => (from, closed_at) = (Some(at + 1), at + 1),
                Some(start) if at == closed_at || self.syntax.opens_field(&text[..at]) => {
                    outside.push(start..at);
                    from = None;
                }
                Some(_) => {}
            }
        }
        outside.extend(from.map(|start| start..text.len()));
        let last_end = |stretch: std::ops::Range<usize>| {
            memchr::memrchr2(b'\n', b'\r', &text[stretch.clone()]).map(|at| stretch.start + at + 1)
        };
        outside.into_iter().rev().find_map(last_end).unwrap_or(0)
    }

    /// Takes the first line after which a few records in a row are well formed, with no quote in a bare field.
    /// A start inside a quoted field nearly always meets one: the quote that closes it.
    fn resume(&self, window: &[u8]) -> Option<usize> {
        const TRIED: usize = 200;
        const CONVINCING: usize = 8;
        let Some(quote) = self.syntax.quote.filter(|quote| memchr(*quote, window).is_some()) else {
            return Lines.resume(window);
        };
        let (window, mut cells) = (Lines::decided(window, false), Vec::new());
        let mut is_start = |mut at: usize| {
            for seen in 0..CONVINCING {
                match self.syntax.record(window, at, false, &mut cells) {
                    Ok(Some(next)) => at = next,
                    Ok(None) => return seen > 0,
                    Err(_) => return false,
                }
                let is_stray = |cell: &[u8]| cell.first() != Some(&quote) && cell.contains(&quote);
                if cells.len() != self.columns || cells.iter().any(|cell| is_stray(&window[cell.clone()])) {
                    return false;
                }
            }
            true
        };
        let starts = memchr2_iter(b'\n', b'\r', window).map(|end| end + 1);
        starts.filter(|&at| !window[at - 1..].starts_with(b"\r\n")).take(TRIED).find(|&at| is_start(at))
    }
}

impl Syntax {
    /// Whether a field starts right after `before`, which ends outside quotes.
    #[inline]
    fn opens_field(self, before: &[u8]) -> bool {
        let is_padding = |byte: &&u8| self.padded && **byte == b' ' && self.delimiter != b' ';
        before.iter().rfind(|byte| !is_padding(byte)).is_none_or(|byte| self.ends_field(*byte))
    }

    #[inline]
    pub fn ends_field(self, byte: u8) -> bool {
        (byte == self.delimiter) | (byte == b'\n') | (byte == b'\r')
    }
}

#[cfg(test)]
mod tests;
