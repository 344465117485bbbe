//! Splits a byte at a time. It defines the syntax; the vector path only has to agree with it.

use std::ops::Range;

use memchr::memchr;
use tabgrid_core::Error;
use tabgrid_infer::lines::{Fault, Grid};

use super::{Fields, Syntax};

const QUOTE_HELP: &str =
    "a quote inside a quoted field must be doubled; if quotes mean nothing here, pass `--in-opt quote=none`";

impl Syntax {
    /// Puts the fields of the record at `at` into `cells`, with their quotes, and returns where the next starts.
    /// `None` if the text ends first.
    pub fn record(
        self,
        text: &[u8],
        mut at: usize,
        is_end: bool,
        cells: &mut Vec<Range<usize>>,
    ) -> Result<Option<usize>, Fault> {
        let past_spaces = |at: usize| at + text[at..].iter().take_while(|byte| **byte == b' ').count();
        cells.clear();
        if at == text.len() {
            return Ok(None);
        }
        loop {
            let start = if self.padded { past_spaces(at) } else { at };
            let end = match self.quote.filter(|quote| text.get(start) == Some(quote)) {
                None => start + text[start..].iter().take_while(|byte| !self.ends_field(**byte)).count(),
                Some(quote) => match past_closing(text, start, quote) {
                    Some(end) => end,
                    None if is_end => {
                        return Err(Fault::new(
                            start,
                            Error::damaged("a quote opens here and is never closed").help(QUOTE_HELP),
                        ));
                    }
                    None => return Ok(None),
                },
            };
            let spaces_end = past_spaces(end);
            let is_last = matches!(text.get(spaces_end), None | Some(b'\n' | b'\r'));
            at = if self.delimiter != b' ' || (self.padded && is_last) { spaces_end } else { end };
            cells.push(start..end);
            match text[at..] {
                [] => return Ok(is_end.then_some(at)),
                [b'\r', b'\n', ..] => return Ok(Some(at + 2)),
                [b'\r' | b'\n', ..] => return Ok(Some(at + 1)),
                [byte, ..] if byte == self.delimiter => at += 1,
                _ => {
                    return Err(Fault::new(
                        start,
                        Error::damaged("a quoted field starts here and goes on after its closing quote")
                            .help(QUOTE_HELP),
                    ));
                }
            }
        }
    }
}

fn past_closing(text: &[u8], opening: usize, quote: u8) -> Option<usize> {
    let mut at = opening;
    while text.get(at) == Some(&quote) {
        at += memchr(quote, &text[at + 1..])? + 2;
    }
    Some(at)
}

impl Fields {
    /// Blank lines are skipped, except in a table of one column, where they are its nulls.
    pub(super) fn split_plainly(&self, text: &[u8], is_end: bool, grid: &mut Grid) -> Result<usize, Fault> {
        let (mut at, mut cells) = (0, Vec::new());
        grid.start(self.columns);
        while let Some(next) = self.syntax.record(text, at, is_end, &mut cells)? {
            match &cells[..] {
                _ if cells.len() == self.columns && self.quotes_all => {
                    for (column, cell) in cells.drain(..).enumerate() {
                        // The record still runs from the first cell's start to the last one's end.
                        let edge = if column == 0 { cell.start } else { cell.end };
                        let is_empty = self.syntax.quote.is_some_and(|quote| text[cell.clone()] == [quote; 2]);
                        grid.push(if is_empty { edge..edge } else { cell });
                    }
                }
                _ if cells.len() == self.columns => cells.drain(..).for_each(|cell| grid.push(cell)),
                [only] if text[only.clone()].trim_ascii().is_empty() => {}
                _ => return Err(Fault::new(at, self.ragged(cells.len()))),
            }
            at = next;
        }
        Ok(at)
    }

    fn ragged(&self, found: usize) -> Error {
        let fields = if found == 1 { "field" } else { "fields" };
        let delimiter = self.syntax.delimiter.escape_ascii();
        Error::damaged(format!("the row has {found} {fields} where the table has {}, with `{delimiter}` as the delimiter", self.columns))
            .help("mend the row, or describe the file with `--in-opt`: `delimiter=`, `skip=` for lines above the header, `names=`")
    }
}
