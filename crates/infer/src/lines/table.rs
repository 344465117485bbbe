//! A text file whose records are rows of cells, as a [`Source`].
//!
//! Types come from a sample and are verified on every cell; a disagreement is `ErrorKind::Provisional`.
//! A small file, or any file under `ReadOptions::settle_types`, is surveyed whole, which also counts its rows.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use tabgrid_core::{Column, Context, Group, Options, Parts, ReadOptions, Result, Scan, Source, Variable, unique_names};

use super::decode::Decoder;
use super::survey::{Piece, Survey};
use super::{Cutting, PartSizes, Splitter, TextFile};
use crate::reading::Parser;
use crate::{DateOrder, Dates, Reading, Spelling};

/// The family of text formats that spell cells as CSV does, so that one takes over another's as typed.
pub const DELIMITED: &str = "delimited";

/// What a format finds out from the top of a file.
pub struct Outline {
    pub file: TextFile,
    /// The offset of the first row.
    pub start: u64,
    pub names: Vec<String>,
    pub splitter: Arc<dyn Splitter>,
    pub spelling: Spelling,
}

/// An open table.
pub struct TextTable {
    outline: Arc<Outline>,
    readings: Arc<[Reading]>,
    survey: Survey,
    tree: Group,
    flavour: Options,
    has_records: bool,
}

impl TextTable {
    pub fn open(mut outline: Outline, options: &ReadOptions) -> Result<Self> {
        outline.names = unique_names(outline.names);
        let survey = Survey::of(&outline, options)?;
        let readings = Reading::of_table(&outline.names, &survey.guesses, &outline.spelling, options);
        let columns =
            outline.names.iter().zip(&readings).map(|(name, it)| Variable::column(name, it.data_type().clone()));
        let rows = survey.is_whole.then(|| survey.rows());
        let tree = Group { details: outline.file.details(), ..Group::table(columns.collect(), rows) };
        let (outline, readings) = (Arc::new(outline), readings.into());
        Ok(Self { outline, readings, survey, tree, flavour: Options::default(), has_records: false })
    }

    /// Notes why columns that look like numbers or dates are text.
    pub fn explain_text(&self, context: &Context) {
        super::notes::report(&self.outline, &self.survey, &self.readings, context);
    }

    /// Offers the cells as typed, in the [`DELIMITED`] family, and maybe whole records too.
    /// Numbers with marks between their thousands would read as text again, so they are not on offer.
    #[must_use]
    pub fn with_typed_text(mut self, has_records: bool) -> Self {
        let spelling = &self.outline.spelling;
        if spelling.thousands.is_some() {
            return self;
        }
        for (variable, reading) in self.tree.variables.iter_mut().zip(self.readings.iter()) {
            variable.as_typed = Some(match reading.parser {
                _ if spelling.missing.is_some() => "delimited/na",
                Parser::Date { order } | Parser::Timestamp { order, .. } => match order {
                    _ if matches!(spelling.dates, Dates::Pattern(_)) => "delimited/pattern",
                    Some(DateOrder::DayFirst) => "delimited/dmy",
                    Some(DateOrder::MonthFirst) => "delimited/mdy",
                    None => DELIMITED,
                },
                _ => DELIMITED,
            });
        }
        self.has_records = has_records && !self.readings.is_empty();
        self
    }

    /// Sets the flavour, and the details that the format's editor will find in the tree.
    #[must_use]
    pub fn described(mut self, flavour: Options, details: &Options) -> Self {
        details.iter().for_each(|(key, value)| self.tree.details.set(key, value));
        self.flavour = flavour;
        self
    }

    /// Reads a column as `data_type` from now on.
    pub fn force(&mut self, column: usize, data_type: &DataType) {
        let reading = Reading::forced(data_type, self.survey.guesses[column], &self.outline.spelling);
        Arc::make_mut(&mut self.readings)[column] = reading;
        self.tree.variables[column].retype(data_type.clone());
    }

    pub fn readings(&self) -> &[Reading] {
        &self.readings
    }

    /// The values in a range of rows, once the types are settled. Only the text near them is read.
    pub fn read_rows(&self, context: &Context, rows: Range<u64>) -> Result<Vec<RecordBatch>> {
        let pieces = &self.survey.pieces;
        let first = pieces.partition_point(|piece| piece.rows <= rows.start);
        let last = pieces.partition_point(|piece| piece.rows < rows.end);
        let before = first.checked_sub(1).map_or(Piece { end: self.outline.start, rows: 0 }, |at| pieces[at]);
        let (scan, mut at, mut batches) = (Scan::all(context, &self.tree), before.rows, Vec::new());
        let ends = pieces.iter().take(last + 1).skip(first).map(|piece| piece.end).collect();
        for run in self.outline.file.runs_between(before.end, ends)? {
            for batch in self.decoder(&scan)(run?) {
                let (batch, start) = (batch?, at);
                at += batch.num_rows() as u64;
                let (from, to) = (rows.start.clamp(start, at), rows.end.clamp(start, at));
                batches.push(batch.slice((from - start) as usize, (to - from) as usize));
            }
        }
        Ok(batches)
    }

    fn decoder(&self, scan: &Scan) -> impl Fn(super::Run) -> Decoder + Clone + Send + use<> {
        let (outline, readings, schema) = (self.outline.clone(), self.readings.clone(), scan.schema(&self.tree));
        let (columns, chunk): (Arc<[Column]>, _) = (scan.columns.clone().into(), self.survey.chunk_bytes());
        move |run| Decoder::new(run, &outline, &readings, &columns, &schema, chunk)
    }

    /// About how many bytes of arrays one byte of text becomes.
    fn growth(&self, columns: &[Column]) -> f64 {
        let row = self.survey.row_bytes() as f64;
        let decoded = |column: &Column| match column {
            Column::Value(at) => {
                let width = self.readings[*at].data_type().primitive_width();
                width.map_or_else(|| 4.0 + self.survey.cell_bytes(*at), |width| width as f64)
            }
            Column::AsTyped(_) | Column::Record => 16.0,
        };
        let holds_text = columns.iter().any(|column| !matches!(column, Column::Value(_)));
        columns.iter().map(decoded).sum::<f64>() / row + f64::from(u8::from(holds_text))
    }

    /// The ends of runs of about `bytes`, with their rows, if the survey's pieces are small enough to make them of.
    fn known_runs(&self, bytes: u64) -> Option<Vec<Piece>> {
        let (mut runs, mut start, mut before) = (Vec::new(), self.outline.start, self.outline.start);
        for piece in self.survey.is_whole.then_some(&self.survey.pieces)? {
            if piece.end - std::mem::replace(&mut before, piece.end) > bytes.max(2 * self.survey.row_bytes()) {
                return None;
            }
            if piece.end - start >= bytes {
                runs.push(*piece);
                start = piece.end;
            }
        }
        runs.extend(self.survey.pieces.last().filter(|last| last.end > start));
        Some(runs)
    }
}

impl Source for TextTable {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        /// Larger parts leave the cache and make no better row groups, unless the table is very wide.
        const AMPLE_TEXT: u64 = 16 << 20;
        const AMPLE_ROWS: u64 = 4096;
        let Outline { file, start, splitter, .. } = &*self.outline;
        let end = self.survey.pieces.last().filter(|_| self.survey.is_whole).map_or(file.size_hint(), |last| last.end);
        let sizes = PartSizes { growth: self.growth(&scan.columns), whole: end.saturating_sub(*start) };
        let bytes = sizes.run_bytes(file, scan, AMPLE_TEXT.max(AMPLE_ROWS * self.survey.row_bytes()));
        let known = self.known_runs(bytes);
        let runs = match &known {
            Some(known) => file.runs_between(*start, known.iter().map(|run| run.end).collect())?,
            None => {
                file.runs(Cutting { from: *start, bytes, records: splitter.clone(), exact: self.survey.is_whole })?
            }
        };
        let (decoder, mut known, mut before) = (self.decoder(scan), known.into_iter().flatten(), 0);
        Ok(Box::new(runs.map(move |run| {
            let (run, decoder) = (run?, decoder.clone());
            let mut part = sizes.part(run.size(), move || Ok(Box::new(decoder(run))));
            part.rows = known.next().map(|run| run.rows - std::mem::replace(&mut before, run.rows));
            Ok(part)
        })))
    }

    fn flavour(&self) -> Options {
        self.flavour.clone()
    }

    fn has_records(&self, _group: &str) -> bool {
        self.has_records
    }

    fn is_provisional(&self) -> bool {
        !self.survey.is_whole
    }
}
