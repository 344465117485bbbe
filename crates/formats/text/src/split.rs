//! Finds the numbers on each line. Every number is a row of one column, which is the array's C order.

use std::ops::Range;

use memchr::memchr;
use tabgrid_core::Error;
use tabgrid_infer::lines::{Fault, Grid, Lines, Records, Splitter};

/// Splits lines that each hold `width` numbers.
pub(crate) struct Numbers {
    pub width: usize,
}

/// The words of one line of `text`, up to any comment.
pub(crate) fn words(text: &[u8], line: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = memchr(b'#', &text[line.clone()]).map_or(line.end, |comment| line.start + comment);
    let (text, mut at) = (&text[..end], line.start);
    std::iter::from_fn(move || {
        let start = at + text[at..].iter().position(|byte| !byte.is_ascii_whitespace())?;
        at = text[start..].iter().position(u8::is_ascii_whitespace).map_or(end, |length| start + length);
        Some(start..at)
    })
}

impl Records for Numbers {}

impl Splitter for Numbers {
    fn split(&self, text: &[u8], is_end: bool, grid: &mut Grid) -> Result<usize, Fault> {
        grid.start(1);
        Lines::of(text, is_end).try_fold(0, |_, (line, next)| {
            match words(text, line.clone()).map(|word| grid.push(word)).count() {
                found if found == 0 || found == self.width => Ok(next),
                found => {
                    let error =
                        Error::damaged(format!("the first line has {} numbers, and this one {found}", self.width));
                    Err(Fault::new(
                        line.start,
                        error.help("if lines above the numbers are not data, pass `--in-opt skip=N`"),
                    ))
                }
            }
        })
    }
}
