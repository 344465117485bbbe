//! Turns a run into batches: split a chunk once, then parse each wanted column of it in a loop of its own.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, NullBufferBuilder, RecordBatch, StringViewArray, make_view};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, SchemaRef};
use tabgrid_core::{Column, Error, Result, batch_of};

use super::{Chunk, Fault, Grid, Outline, Run, as_utf8, unquote};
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

/// The spans as views into the chunk, without their quotes.
fn views(
    chunk: &Chunk,
    spans: impl Iterator<Item = Range<usize>>,
    rows: usize,
    quote: Option<u8>,
    empty_is_null: bool,
) -> ArrayRef {
    let (mut views, mut nulls) = (Vec::with_capacity(rows), NullBufferBuilder::new(rows));
    let (text, mut scratch, mut unescaped) = (&chunk.text[..], Vec::new(), Vec::new());
    let mut is_utf8 = true;
    for span in spans {
        let cell = &text[span.clone()];
        is_utf8 &= [span.start, span.end].iter().all(|at| text.get(*at).is_none_or(|byte| *byte as i8 >= -0x40));
        nulls.append(!(empty_is_null && cell.is_empty()));
        views.push(match unquote(cell, quote, &mut scratch) {
            None => make_view(cell, 0, span.start as u32),
            Some(content) if content.len() + 2 == cell.len() => make_view(content, 0, span.start as u32 + 1),
            Some(content) => {
                unescaped.extend_from_slice(content);
                make_view(content, 1, (unescaped.len() - content.len()) as u32)
            }
        });
    }
    assert!(is_utf8, "a splitter cut a character in two");
    let mut buffers = vec![Buffer::from(chunk.text.clone())];
    buffers.extend((!unescaped.is_empty()).then(|| Buffer::from_vec(unescaped)));
    // SAFETY: each view was made from the bytes that it points at. `Outline::split` checked that the chunk is
    // UTF-8, each span starts and ends between characters, and unquoting removes only ASCII bytes.
    Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls.finish()) })
}
