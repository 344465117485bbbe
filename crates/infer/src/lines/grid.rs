//! Where the cells of some records lie in their text.

use std::ops::Range;

use memchr::memchr;
use tabgrid_core::Error;

use super::Records;

/// Finds the cells of one format's records.
pub trait Splitter: Records {
    /// Fills `grid` with records from the start of `text`, and returns the bytes that they take: 0 if the first
    /// is incomplete. With `is_end` the last needs no line end.
    fn split(&self, text: &[u8], is_end: bool, grid: &mut Grid) -> Result<usize, Fault>;

    /// The byte that encloses a cell, and is doubled inside it.
    fn quote(&self) -> Option<u8> {
        None
    }
}

/// An error at an offset in some text, which the caller turns into a line number.
#[derive(Debug)]
pub struct Fault {
    pub at: usize,
    pub error: Error,
}

impl Fault {
    #[cold]
    pub fn new(at: usize, error: Error) -> Self {
        Self { at, error }
    }
}

/// Rows of cells. Each cell lies strictly between two consecutive marks, which neighbours may share.
#[derive(Default)]
pub struct Grid {
    marks: Vec<u32>,
    columns: usize,
    /// Marks from one row to the next.
    stride: usize,
    /// Marks from one column to the next.
    step: usize,
}

impl Grid {
    /// Empties it, to be filled by [`push`](Self::push).
    pub fn start(&mut self, columns: usize) {
        self.marks.clear();
        (self.columns, self.stride, self.step) = (columns, 2 * columns, 2);
    }

    /// Adds the next cell, in row order.
    #[inline]
    pub fn push(&mut self, cell: Range<usize>) {
        self.marks.extend([(cell.start as u32).wrapping_sub(1), cell.end as u32]);
    }

    /// Empties it, to be filled with the positions of one-byte separators. The list starts with one before the text.
    pub fn start_separators(&mut self) -> &mut Vec<u32> {
        self.marks.clear();
        self.marks.push(u32::MAX);
        &mut self.marks
    }

    /// Keeps `rows` rows of `stride` separators each.
    pub fn end_separators(&mut self, rows: usize, columns: usize, stride: usize) {
        self.marks.truncate(1 + rows * stride);
        (self.columns, self.stride, self.step) = (columns, stride, 1);
    }

    pub fn rows(&self) -> usize {
        (self.marks.len() + self.step).saturating_sub(2).checked_div(self.stride).unwrap_or(0)
    }

    /// One cell per row.
    #[inline]
    pub fn column(&self, column: usize) -> Spans<'_> {
        self.spans(column * self.step, 1)
    }

    /// Each row, from its first cell to its last.
    #[inline]
    pub fn records(&self) -> Spans<'_> {
        self.spans(0, self.columns.saturating_sub(1) * self.step + 1)
    }

    #[inline]
    fn spans(&self, first: usize, length: usize) -> Spans<'_> {
        Spans::new(&self.marks, [first, first + length], self.stride, 1)
    }
}

/// The text between two marks of each row.
#[derive(Clone)]
pub struct Spans<'a> {
    marks: &'a [u32],
    /// The next row's first mark.
    at: usize,
    /// `at + length` is among the marks while `at` is below this.
    end: usize,
    length: usize,
    stride: usize,
    skipped: u32,
}

impl<'a> Spans<'a> {
    /// From the mark `first` to `last`, and so on in steps of `stride`, without the first `skipped` bytes of each.
    #[inline]
    pub fn new(marks: &'a [u32], [first, last]: [usize; 2], stride: usize, skipped: u32) -> Self {
        let length = last - first;
        Self { marks, at: first, end: marks.len().saturating_sub(length), length, stride, skipped }
    }

    /// Those of some rows, counted from the next.
    #[inline]
    pub fn of_rows(&self, rows: Range<usize>) -> Self {
        Self { at: self.at + rows.start * self.stride, end: self.end.min(self.at + rows.end * self.stride), ..*self }
    }
}

impl Iterator for Spans<'_> {
    type Item = Range<usize>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<usize>> {
        if self.at >= self.end {
            return None;
        }
        // SAFETY: `at` is below `end`, which is at most `marks.len() - length`.
        let (first, last) =
            unsafe { (self.marks.get_unchecked(self.at), self.marks.get_unchecked(self.at + self.length)) };
        self.at += self.stride;
        Some(first.wrapping_add(self.skipped) as usize..*last as usize)
    }
}

/// The content of a cell that is in quotes, or `None` for a bare one. Doubled quotes are halved in `scratch`.
/// No byte but a quote is ever dropped.
#[inline]
pub fn unquote<'a>(cell: &'a [u8], quote: Option<u8>, scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let [first, inner @ .., last] = cell else { return None };
    let quote = quote.filter(|quote| quote == first && quote == last)?;
    let mut rest = inner;
    scratch.clear();
    while let Some(at) = memchr(quote, rest) {
        scratch.extend_from_slice(&rest[..=at]);
        rest = &rest[at + 1..];
        rest = rest.strip_prefix(&[quote]).unwrap_or(rest);
    }
    if scratch.is_empty() {
        return Some(inner);
    }
    scratch.extend_from_slice(rest);
    Some(scratch)
}
