//! Cuts lines at character positions.

use std::ops::Range;

use tabgrid_core::Error;
use tabgrid_infer::lines::{Fault, Grid, Lines, Records, Splitter};

/// Splits lines into cells, without the spaces around them.
pub(crate) struct Positions {
    /// Where each column starts, and where the last ends.
    pub edges: Vec<usize>,
}

impl Positions {
    /// Gives each cell of one line of `text` to `take`.
    pub fn cells(&self, text: &[u8], line: Range<usize>, mut take: impl FnMut(Range<usize>)) -> Result<(), Fault> {
        let (is_ascii, mut start) = (text[line.clone()].is_ascii(), line.start);
        for edges in self.edges.windows(2) {
            let (rest, width) = (&text[start..line.end], edges[1] - edges[0]);
            let length = if is_ascii { width.min(rest.len()) } else { bytes_of(rest, width) };
            let first = start + rest[..length].iter().take_while(|byte| **byte == b' ').count();
            start += length;
            take(first..start - text[first..start].iter().rev().take_while(|byte| **byte == b' ').count());
        }
        if !text[start..line.end].trim_ascii().is_empty() {
            let error =
                Error::damaged("the line goes on past the last column").help("make `widths` cover the whole line");
            return Err(Fault::new(start, error));
        }
        Ok(())
    }
}

/// The bytes that the first `characters` of some UTF-8 take.
fn bytes_of(text: &[u8], characters: usize) -> usize {
    let mut starts = text.iter().enumerate().filter(|(_, byte)| *byte & 0xc0 != 0x80);
    starts.nth(characters).map_or(text.len(), |(at, _)| at)
}

impl Records for Positions {}

impl Splitter for Positions {
    /// A blank line is skipped, unless it is as wide as the table: then it is a row of nulls.
    fn split(&self, text: &[u8], is_end: bool, grid: &mut Grid) -> Result<usize, Fault> {
        grid.start(self.edges.len() - 1);
        let width = self.edges[self.edges.len() - 1];
        Lines::of(text, is_end).try_fold(0, |_, (line, next)| {
            if line.len() >= width || !text[line.clone()].trim_ascii().is_empty() {
                self.cells(text, line, |cell| grid.push(cell))?;
            }
            Ok(next)
        })
    }
}
