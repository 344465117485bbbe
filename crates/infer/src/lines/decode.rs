//! Turns a run into batches: split a chunk once, then parse each wanted column of it in a loop of its own.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, MAX_INLINE_VIEW_LEN, RecordBatch, StringViewArray, make_view};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::datatypes::{DataType, SchemaRef};
use tabgrid_core::{Column, Error, Result, batch_of};

use super::{Chunk, Fault, Grid, Outline, Run, Spans, as_utf8, unquote};
use crate::{Builder, Reading};

impl Outline {
    /// Splits the next chunk of `run` into `grid`. The chunk that it returns is UTF-8.
    pub(super) fn split(&self, run: &mut Run, size: usize, grid: &mut Grid) -> Result<Option<Chunk>> {
        run.next_chunk(size, &mut |chunk| {
            let taken = self.splitter.split(&chunk.text, chunk.is_end, grid)?;
            as_utf8(&chunk.text[..taken]).map(str::len)
        })
    }
}

/// The batches of one run.
pub(super) struct Decoder {
    run: Option<Run>,
    outline: Arc<Outline>,
    /// With a builder for each that is parsed.
    columns: Vec<(Column, Option<Builder>)>,
    /// Columns that are passed on as typed and yet must fit the type that the user gave them.
    checked: Vec<(usize, Builder)>,
    schema: SchemaRef,
    chunk_bytes: usize,
    grid: Grid,
}

impl Decoder {
    pub fn new(
        run: Run,
        outline: &Arc<Outline>,
        readings: &[Reading],
        columns: &[Column],
        schema: &SchemaRef,
        chunk_bytes: usize,
    ) -> Self {
        let builder = |column: &Column| match column {
            Column::Value(at) => Some(Builder::new(&readings[*at], &outline.spelling, 0)),
            _ => None,
        };
        let typed = columns.iter().flat_map(|column| match column {
            Column::Value(_) => 0..0,
            Column::AsTyped(at) => *at..at + 1,
            Column::Record => 0..readings.len(),
        });
        let checked = typed.filter(|at| readings[*at].is_forced() && readings[*at].data_type() != &DataType::Utf8);
        let checked = checked.map(|at| (at, Builder::new(&readings[at], &outline.spelling, 0))).collect();
        let columns = columns.iter().map(|column| (*column, builder(column))).collect();
        Self {
            run: Some(run),
            outline: outline.clone(),
            columns,
            checked,
            schema: schema.clone(),
            chunk_bytes,
            grid: Grid::default(),
        }
    }

    fn decode(&mut self, run: &mut Run) -> Result<Option<RecordBatch>> {
        let Some(chunk) = self.outline.split(run, self.chunk_bytes, &mut self.grid)? else { return Ok(None) };
        let (outline, grid, quote) = (&*self.outline, &self.grid, self.outline.splitter.quote());
        let values = |at: usize, builder: &mut Builder| {
            let in_column = |error: Error| error.at(format!("column `{}`", outline.names[at]));
            parse(builder, &chunk.text, grid, at, quote)
                .map_err(|fault| outline.file.locate(chunk.offset, Fault::new(fault.at, in_column(fault.error))))?;
            builder.finish().map_err(in_column)
        };
        self.checked.iter_mut().try_for_each(|(at, builder)| values(*at, builder).map(drop))?;
        let arrays = self.columns.iter_mut().map(|(column, builder)| match (column.position(), builder) {
            (Some(at), Some(builder)) => values(at, builder),
            (Some(at), None) => Ok(views(&chunk, grid.column(at), grid.rows(), quote, true)),
            (None, _) => Ok(views(&chunk, grid.records(), grid.rows(), None, false)),
        });
        batch_of(&self.schema, arrays.collect::<Result<_>>()?, grid.rows()).map(Some)
    }
}

impl Iterator for Decoder {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut run = self.run.take()?;
        let batch = self.decode(&mut run).transpose()?;
        self.run = batch.is_ok().then_some(run);
        Some(batch)
    }
}

fn parse(builder: &mut Builder, text: &[u8], grid: &Grid, column: usize, quote: Option<u8>) -> Result<(), Fault> {
    builder.reserve(grid.rows());
    builder.extend(text, grid.column(column), quote).map_err(|span| {
        let cell = &text[span.clone()];
        Fault::new(span.start, builder.reading().misfit(unquote(cell, quote, &mut Vec::new()).unwrap_or(cell)))
    })
}

/// Arrow's view of `text[span]`, where the text is its first buffer.
#[inline(always)]
pub fn view_of(text: &[u8], span: Range<usize>) -> u128 {
    let length = text[span.clone()].len();
    let Some(head) = text[span.start..].first_chunk() else {
        return make_view(&text[span.clone()], 0, span.start as u32);
    };
    let bytes = u128::from_le_bytes(*head);
    let rest = match length <= MAX_INLINE_VIEW_LEN as usize {
        true => bytes & ((1 << (8 * length)) - 1),
        false => u128::from(bytes as u32) | (span.start as u128) << 64,
    };
    rest << 32 | length as u128
}

/// The spans as views into the chunk, without their quotes.
fn views(chunk: &Chunk, spans: Spans<'_>, rows: usize, quote: Option<u8>, empty_is_null: bool) -> ArrayRef {
    let (text, mut views, mut scratch, mut unescaped) = (&chunk.text[..], vec![0; rows], Vec::new(), Vec::new());
    let (mut is_utf8, mut has_empty, mut has_quoted) = (true, false, false);
    let byte = |at: usize| text.get(at).copied().unwrap_or(0);
    for (view, span) in views.iter_mut().zip(spans.clone()) {
        is_utf8 &= (byte(span.start) as i8).min(byte(span.end) as i8) >= -0x40;
        (has_empty, has_quoted) = (has_empty | span.is_empty(), has_quoted | (Some(byte(span.start)) == quote));
        *view = view_of(text, span);
    }
    let nulls = (has_empty && empty_is_null).then(|| BooleanBuffer::collect_bool(rows, |row| views[row] != 0).into());
    for (view, span) in views.iter_mut().zip(spans).take_while(|_| has_quoted) {
        match unquote(&text[span.clone()], quote, &mut scratch) {
            None => {}
            Some(content) if content.len() + 2 == span.len() => *view = view_of(text, span.start + 1..span.end - 1),
            Some(content) => {
                *view = make_view(content, 1, unescaped.len() as u32);
                unescaped.extend_from_slice(content);
            }
        }
    }
    assert!(is_utf8, "a splitter cut a character in two");
    let mut buffers = vec![Buffer::from(chunk.text.clone())];
    buffers.extend((!unescaped.is_empty()).then(|| Buffer::from_vec(unescaped)));
    // SAFETY: each view was made from the bytes that it points at. `Outline::split` checked that the chunk is
    // UTF-8, each span starts and ends between characters, and `unquote` removes only quotes, which are ASCII.
    Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls) })
}
