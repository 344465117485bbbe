//! Reading. A source gives its tree without reading values, then rows or regions on request.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, UInt64Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use bytes::Bytes;

use crate::{Context, Error, Group, Options, Predicate, Region, Result, Variable};

/// Field metadata on a [`Column::AsTyped`] column. Its value is the family of text formats.
pub const AS_TYPED: &str = "tabgrid:as_typed";
/// Field metadata on a [`Column::Record`] column. Its value is the number of variables that it stands for.
pub const RECORD: &str = "tabgrid:record";
/// A key in [`Source::flavour`]. Its value names what the file holds beyond its tree, such as "its indexes", and
/// so what a rewrite in place would lose.
pub const UNREAD: &str = "tabgrid:unread";

/// An open dataset. A format implements `scan` for its groups that are `by_rows` and `read` for the
/// others; the engine derives the rest. Callers pass only paths, columns and regions that are in the tree.
pub trait Source: Send + Sync {
    fn tree(&self) -> &Group;

    /// The rows of the table at `group`, cut into parts, in order.
    fn scan(&self, group: &str, _scan: &Scan) -> Result<Parts> {
        Err(Error::usage(format!("the group `/{group}` is not read by rows")))
    }

    /// The values in a non-empty `region` of the variable at `path`, flat in C order, on the calling thread.
    fn read(&self, path: &str, _region: &Region) -> Result<ArrayRef> {
        Err(Error::usage(format!("the variable `{path}` is not read by regions")))
    }

    /// The still encoded chunk that covers exactly `region`, if it is stored as `like` stores its chunks.
    /// It must be known to be whole: a source that does not record its length decodes it first.
    fn stored_chunk(&self, _path: &str, _region: &Region, _like: &Variable) -> Result<Option<Bytes>> {
        Ok(None)
    }

    /// How many of the variable's chunks were never written.
    fn absent_chunks(&self, _path: &str) -> Result<u64> {
        Ok(0)
    }

    /// What the file records of one column in each of the table's row groups.
    fn statistics(&self, _group: &str, _column: usize) -> Result<Option<Statistics>> {
        Ok(None)
    }

    /// The `--out-opt` settings that would write this file again in the same version, kind or dialect.
    fn flavour(&self) -> Options {
        Options::default()
    }

    /// Whether [`Column::Record`] is on offer for the table at `group`.
    fn has_records(&self, _group: &str) -> bool {
        false
    }

    /// Whether a scan may still fail with [`ErrorKind::Provisional`](crate::ErrorKind::Provisional).
    fn is_provisional(&self) -> bool {
        false
    }
}

/// One column that a scan asks for, by its position among the table's variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Column {
    Value(usize),
    /// The field as it was typed, without CSV quoting, for a variable that has `as_typed`. Never parsed.
    AsTyped(usize),
    /// The whole row as it was typed, without its line end. A source made for a sink alone, as a join is, may
    /// answer with a record of the first variables and then columns for the others.
    Record,
}

impl Column {
    /// The position of its variable.
    pub fn position(self) -> Option<usize> {
        match self {
            Self::Value(position) | Self::AsTyped(position) => Some(position),
            Self::Record => None,
        }
    }

    /// The same form of the variable at another position.
    #[must_use]
    pub fn moved(self, to: impl FnOnce(usize) -> usize) -> Self {
        match self {
            Self::Value(position) => Self::Value(to(position)),
            Self::AsTyped(position) => Self::AsTyped(to(position)),
            Self::Record => Self::Record,
        }
    }

    /// The position in `columns` of each of the `wanted`. Those that are missing are added.
    pub fn include_in(wanted: impl IntoIterator<Item = Self>, columns: &mut Vec<Self>) -> Vec<usize> {
        let mut positions: HashMap<Self, usize> = columns.iter().copied().zip(0..columns.len()).rev().collect();
        let position = |column: Self| {
            *positions.entry(column).or_insert_with(|| {
                columns.push(column);
                columns.len() - 1
            })
        };
        wanted.into_iter().map(position).collect()
    }

    /// The field that it has in a batch from `table`. Text as typed is `Utf8View`, to point into a read buffer.
    pub fn field(self, table: &Group) -> Field {
        match self {
            Self::Value(position) => {
                let variable = &table.variables[position];
                Field::new(&variable.name, variable.data_type.clone(), true)
            }
            Self::AsTyped(position) => {
                let variable = &table.variables[position];
                Field::new(&variable.name, DataType::Utf8View, true)
                    .with_metadata([(AS_TYPED, variable.as_typed.unwrap_or_default())])
            }
            Self::Record => Field::new(RECORD, DataType::Utf8View, true)
                .with_metadata([(RECORD, table.variables.len().to_string())]),
        }
    }
}

/// A request for rows.
#[derive(Clone, Debug)]
pub struct Scan {
    pub context: Context,
    /// In any order, with repeats; with none, batches only count rows.
    pub columns: Vec<Column>,
    /// Rows that fail it are not wanted. It only lets the engine skip parts, so formats ignore it.
    pub predicate: Option<Predicate>,
    /// The most decoded bytes that a part should hold. Smaller parts are fine.
    pub part_bytes: u64,
}

impl Scan {
    pub fn new(context: &Context, columns: Vec<Column>) -> Self {
        Self { context: context.clone(), columns, predicate: None, part_bytes: context.part_bytes() }
    }

    /// The values of every column of `table`.
    pub fn all(context: &Context, table: &Group) -> Self {
        Self::new(context, (0..table.variables.len()).map(Column::Value).collect())
    }

    /// The schema of every batch of this scan over `table`: nullable fields, and no attributes.
    pub fn schema(&self, table: &Group) -> SchemaRef {
        Arc::new(Schema::new(self.columns.iter().map(|column| column.field(table)).collect::<Vec<_>>()))
    }
}

/// A batch of `rows` rows, which it keeps even with no columns.
pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

/// The rows of one part, decoded as they are drawn, in batches small enough to stay in cache.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// The parts of a scan. Drawing one is serial, so it does no more than find where the part lies.
pub type Parts = Box<dyn Iterator<Item = Result<Part>> + Send>;

/// A run of rows that any thread can decode on its own. Dropping it unread costs nothing.
pub struct Part {
    /// The exact number of rows, where it is known without decoding.
    pub rows: Option<u64>,
    /// About how many bytes it holds once decoded.
    pub bytes: u64,
    /// The share of the whole scan that it stands for, from 0 to 1, for progress reports; 0 if unknown.
    pub share: f64,
    /// The row group that it lies in.
    pub row_group: Option<usize>,
    /// The rows still encoded, which a sink of the same format may recognise and copy.
    pub stored: Option<Arc<dyn Any + Send + Sync>>,
    decode: Box<dyn FnOnce() -> Result<Batches> + Send>,
}

impl Part {
    pub fn new(bytes: u64, decode: impl FnOnce() -> Result<Batches> + Send + 'static) -> Self {
        Self { rows: None, bytes, share: 0.0, row_group: None, stored: None, decode: Box::new(decode) }
    }

    /// A part that decodes into one batch.
    pub fn single(bytes: u64, decode: impl FnOnce() -> Result<RecordBatch> + Send + 'static) -> Self {
        Self::new(bytes, || Ok(Box::new(std::iter::once(decode()))))
    }

    /// A part whose rows are already in memory.
    pub fn ready(batches: Vec<RecordBatch>) -> Self {
        let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        let bytes = batches.iter().map(crate::values::batch_bytes).sum();
        Self::new(bytes, || Ok(Box::new(batches.into_iter().map(Ok)))).with_rows(rows)
    }

    #[must_use]
    pub fn with_rows(self, rows: u64) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// Sets its share of the scan to `part` out of `whole`, in any one unit.
    #[must_use]
    pub fn with_share(self, part: u64, whole: u64) -> Self {
        Self { share: part as f64 / whole.max(1) as f64, ..self }
    }

    #[must_use]
    pub fn in_row_group(self, row_group: usize) -> Self {
        Self { row_group: Some(row_group), ..self }
    }

    pub fn decode(self) -> Result<Batches> {
        (self.decode)()
    }

    pub fn collect(self) -> Result<Vec<RecordBatch>> {
        self.decode()?.collect()
    }

    /// The part with its decoding passed through `wrap`. The caller corrects `rows` and `stored` if they change.
    #[must_use]
    pub fn wrap(self, wrap: impl FnOnce(Result<Batches>) -> Result<Batches> + Send + 'static) -> Self {
        let decode = self.decode;
        Self { decode: Box::new(move || wrap(decode())), ..self }
    }

    /// The part with `change` applied to each batch. The caller corrects `rows` if it drops or adds any.
    #[must_use]
    pub fn map(self, mut change: impl FnMut(RecordBatch) -> Result<RecordBatch> + Send + 'static) -> Self {
        Self { stored: None, ..self.wrap(|batches| Ok(Box::new(batches?.map(move |batch| change(batch?))))) }
    }
}

/// What a file records of one column. Each array has one entry per row group, null where nothing is recorded.
#[derive(Clone, Debug)]
pub struct Statistics {
    /// No value is below it, NaN aside. Of the column's type, or of its values' type for a dictionary.
    pub min: ArrayRef,
    /// No value is above it, NaN aside.
    pub max: ArrayRef,
    /// Whether `min` is a value of the column, rather than a shortened bound.
    pub min_exact: BooleanArray,
    pub max_exact: BooleanArray,
    pub nulls: UInt64Array,
    pub nans: UInt64Array,
}
