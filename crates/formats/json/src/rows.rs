//! Walks the rows of a file, stretch by stretch, for the survey and the decoder alike.
//!
//! Invariant: a stretch that was cut inside a row never parses, and an array must close at the end of the file.

use std::sync::Arc;

use tabgrid_core::{Bytes, Result};
use tabgrid_infer::lines::{Chunk, Cutting, Fault, Records, Run, TextFile, as_utf8};

use crate::cursor::Cursor;
use crate::cut::Layout;

/// What the rows are, as the first of them shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowKind {
    Objects,
    /// Their items are the columns, in order.
    Arrays,
    /// Anything else: one column.
    Values,
}

/// Where a file's rows are.
#[derive(Clone)]
pub(crate) struct Rows {
    pub file: TextFile,
    /// The offset of the first row.
    pub start: u64,
    pub layout: Layout,
    pub kind: RowKind,
}

/// Whole rows, which any thread can walk.
pub(crate) struct Stretch {
    pub run: Run,
    layout: Layout,
    start: u64,
    is_last: bool,
}

/// Takes the rows of one chunk.
pub(crate) trait RowReader {
    fn row(&mut self, cursor: &mut Cursor<'_>) -> Result<()>;
}

impl RowKind {
    pub fn of(first: u8) -> Self {
        match first {
            b'{' => Self::Objects,
            b'[' => Self::Arrays,
            _ => Self::Values,
        }
    }

    /// Refuses a row at the cursor that is of another kind.
    #[inline]
    pub fn check(self, cursor: &mut Cursor<'_>) -> Result<()> {
        if self == Self::Values || self == Self::of(cursor.peek()) {
            return Ok(());
        }
        Err(cursor.unexpected(if self == Self::Objects {
            "an object like the first row"
        } else {
            "an array like the first row"
        }))
    }
}

impl Rows {
    /// Stretches of about `bytes`. Unless `exact`, a cut may be a guess, and a wrong one is `Provisional`.
    pub fn stretches(&self, bytes: u64, exact: bool) -> Result<impl Iterator<Item = Result<Stretch>> + Send + use<>> {
        let (layout, start) = (self.layout, self.start);
        let mut runs = self.file.runs(Cutting { from: start, bytes, records: Arc::new(layout), exact })?.peekable();
        Ok(std::iter::from_fn(move || {
            let run = runs.next()?;
            let is_last = layout == Layout::Array && runs.peek().is_none();
            Some(run.map(|run| Stretch { run, layout, start, is_last }))
        }))
    }
}

impl Stretch {
    /// Gives about `size` bytes of rows to a new reader. Returns the reader with its cursor's text.
    pub fn next_chunk<R: RowReader>(&mut self, size: usize, new: impl Fn() -> R) -> Result<Option<(R, Bytes)>> {
        let (layout, start, is_last, mut filled) = (self.layout, self.start, self.is_last, None);
        let chunk = self.run.next_chunk(size, &mut |chunk: &Chunk| {
            let ends = Ends { is_first: chunk.offset == start, is_last: is_last && chunk.is_end };
            let mut attempt = |length: usize| {
                if length > 0 {
                    walk(&chunk.text[..length], layout, ends, filled.insert(new()))?;
                }
                Ok(length)
            };
            if chunk.is_end {
                return attempt(chunk.text.len());
            }
            let quick = layout.probably_whole(&chunk.text).and_then(|length| attempt(length).ok());
            quick.map_or_else(|| attempt(layout.whole(&chunk.text)), Ok)
        })?;
        Ok(filled.zip(chunk.map(|chunk| chunk.text)))
    }
}

#[derive(Clone, Copy)]
struct Ends {
    is_first: bool,
    is_last: bool,
}

fn walk(bytes: &[u8], layout: Layout, ends: Ends, reader: &mut dyn RowReader) -> Result<(), Fault> {
    let mut cursor = Cursor::new(as_utf8(bytes)?);
    let walked = match layout {
        Layout::Array => walk_items(&mut cursor, ends, reader),
        Layout::Lines | Layout::Sequence => walk_lines(&mut cursor, reader),
    };
    walked.map_err(|error| Fault::new(cursor.at.min(bytes.trim_ascii_end().len()), error))
}

fn walk_lines(cursor: &mut Cursor<'_>, reader: &mut dyn RowReader) -> Result<()> {
    while !cursor.is_done() {
        // Files that were joined end to end keep their byte-order marks.
        if cursor.rest().starts_with("\u{feff}".as_bytes()) {
            cursor.at += '\u{feff}'.len_utf8();
            continue;
        }
        reader.row(cursor)?;
        let next = cursor.rest().iter().find(|byte| !matches!(byte, b' ' | b'\t'));
        if !matches!(next, None | Some(b'\n' | b'\r' | b'{' | 0xef)) {
            cursor.peek();
            return Err(cursor.unexpected("the end of the line"));
        }
    }
    Ok(())
}

fn walk_items(cursor: &mut Cursor<'_>, ends: Ends, reader: &mut dyn RowReader) -> Result<()> {
    let mut more = !(ends.is_first && cursor.eat(b']'));
    while more {
        if cursor.is_done() && !ends.is_last {
            return Ok(());
        }
        reader.row(cursor)?;
        more = cursor.more(b']')?;
    }
    if cursor.is_done() && ends.is_last { Ok(()) } else { Err(cursor.unexpected("nothing after the array")) }
}
