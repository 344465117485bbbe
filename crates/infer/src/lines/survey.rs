//! Looks at the cells of a table's first rows, or of all of them, to guess its types.

use tabgrid_core::{Context, ErrorKind, ReadOptions, Result, pipeline};

use super::notes::{Oddity, Witness};
use super::{Cutting, Grid, Outline, Run};
use crate::Guess;

/// A file up to this size is surveyed whole, and a larger one this far.
const SAMPLE_BYTES: usize = 1 << 20;
/// A very wide table needs more, to show a hundred rows or so.
const SAMPLE_BYTES_PER_COLUMN: usize = 1 << 10;
/// Text, its grid and its arrays fit a core's cache together.
const CHUNK_BYTES: u64 = 128 << 10;

/// A stretch of records that ends at an offset, after so many of the table's rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub end: u64,
    pub rows: u64,
}

/// What some consecutive records show.
#[derive(Clone)]
pub(super) struct Survey {
    start: u64,
    pub guesses: Vec<Guess>,
    /// Per column, the cell that made text of what were numbers or dates.
    pub oddities: Vec<Option<Oddity>>,
    pub pieces: Vec<Piece>,
    /// Per column, the mean length of a cell in the first chunk.
    lengths: Vec<f64>,
    /// They are all of the file's records.
    pub is_whole: bool,
}

impl Survey {
    pub fn of(outline: &Outline, options: &ReadOptions) -> Result<Self> {
        let (file, context, columns) = (&outline.file, &options.context, outline.names.len());
        let (guesses, oddities) = (vec![Guess::default(); columns], vec![None; columns]);
        let mut sample =
            Self { start: outline.start, guesses, oddities, pieces: Vec::new(), lengths: Vec::new(), is_whole: true };
        if columns == 0 {
            return Ok(sample);
        }
        let mut size = (columns * SAMPLE_BYTES_PER_COLUMN).clamp(SAMPLE_BYTES, 16 * SAMPLE_BYTES);
        let (head, is_whole) = loop {
            let (head, is_whole) = file.text_at(outline.start, size)?;
            match if is_whole { head.len() } else { outline.splitter.whole(&head) } {
                0 if !is_whole => size = super::run::larger(file, outline.start, size)?,
                records => break (head.slice(..records), is_whole),
            }
        };
        sample.observe(outline, Run::held(file, outline.start, head), context)?;
        sample.is_whole = is_whole;
        if is_whole || !options.settle_types {
            return Ok(sample);
        }
        context.pass("reading types", Some(file.size_hint()), || match sample.with_the_rest(outline, context, false) {
            Err(error) if error.kind() == ErrorKind::Provisional => sample.with_the_rest(outline, context, true),
            settled => settled,
        })
    }

    pub fn rows(&self) -> u64 {
        self.pieces.last().map_or(0, |piece| piece.rows)
    }

    fn end(&self) -> u64 {
        self.pieces.last().map_or(self.start, |piece| piece.end)
    }

    /// The mean length of a row.
    pub fn row_bytes(&self) -> u64 {
        (self.end() - self.start).checked_div(self.rows()).unwrap_or(0).max(1)
    }

    pub fn cell_bytes(&self, column: usize) -> f64 {
        self.lengths.get(column).copied().unwrap_or(0.0)
    }

    /// The text to decode at once: enough rows that making an array per column costs little.
    pub fn chunk_bytes(&self) -> usize {
        const ROWS: u64 = 512;
        (ROWS * self.row_bytes()).clamp(CHUNK_BYTES, 16 << 20) as usize
    }

    fn with_the_rest(&self, outline: &Outline, context: &Context, exact: bool) -> Result<Self> {
        let bytes = outline.file.run_bytes(context, context.part_bytes().min(8 << 20));
        let runs = outline.file.runs(Cutting { from: self.end(), bytes, records: outline.splitter.clone(), exact })?;
        let (mut whole, blank) = (Self { is_whole: true, ..self.clone() }, Self { pieces: Vec::new(), ..self.clone() });
        let survey = |run: Run| {
            let mut part = Self { start: run.range().start, ..blank.clone() };
            part.observe(outline, run, context)?;
            Ok(part)
        };
        pipeline::run(context, runs, survey, |part| {
            context.advance(part.end() - part.start);
            whole.extend(part);
            Ok(())
        })?;
        Ok(whole)
    }

    fn extend(&mut self, next: Self) {
        let before = self.rows();
        self.pieces.extend(next.pieces.iter().map(|piece| Piece { rows: before + piece.rows, ..*piece }));
        self.guesses.iter_mut().zip(next.guesses).for_each(|(guess, other)| guess.merge(other));
        self.oddities.iter_mut().zip(next.oddities).for_each(|(first, other)| *first = first.take().or(other));
    }

    fn observe(&mut self, outline: &Outline, mut run: Run, context: &Context) -> Result<()> {
        // Cells are looked at many at a time, so even a wide table's chunk has some dozens of rows.
        let size = CHUNK_BYTES.max(512 * self.guesses.len() as u64).min(context.part_bytes() / 8) as usize;
        let mut grid = Grid::default();
        while let Some(chunk) = outline.split(&mut run, size, &mut grid)? {
            self.pieces.push(Piece { end: run.range().start, rows: self.rows() + grid.rows() as u64 });
            if self.lengths.is_empty() && grid.rows() > 0 {
                let mean =
                    |column| grid.column(column).map(|cell| cell.len()).sum::<usize>() as f64 / grid.rows() as f64;
                self.lengths = (0..self.guesses.len()).map(mean).collect();
            }
            for (column, guess) in self.guesses.iter_mut().enumerate().filter(|(_, guess)| !guess.is_text()) {
                let before = *guess;
                guess.observe_all(&chunk.text, grid.column(column), outline.splitter.quote(), &outline.spelling);
                if guess.is_text() {
                    self.oddities[column] = Witness { outline, chunk: &chunk, grid: &grid, column }.oddity(before);
                }
            }
        }
        Ok(())
    }
}
