//! How rows get into and out of an operation.

use std::sync::Arc;

use arrow::array::RecordBatch;
use tabgrid_core::pipeline::Stream;
use tabgrid_core::{Context, Error, ErrorKind, Group, Part, Parts, Result, Scan, Source};

use super::columns::{bytes_in, rows_in};

struct Computed<F> {
    tree: Group,
    has_records: bool,
    scan: F,
}

impl<F: Fn(&str, &Scan) -> Result<Parts> + Send + Sync> Source for Computed<F> {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        (self.scan)(group, scan)
    }

    fn has_records(&self, _group: &str) -> bool {
        self.has_records
    }
}

/// Tables whose rows `scan` makes.
pub(super) fn computed(
    tree: Group,
    has_records: bool,
    scan: impl Fn(&str, &Scan) -> Result<Parts> + Send + Sync + 'static,
) -> Arc<dyn Source> {
    Arc::new(Computed { tree, has_records, scan })
}

/// The columns of `table`, for other rows than its own.
pub(super) fn with_rows(table: &Group, rows: Option<u64>) -> Group {
    let mut table = table.clone();
    table.set_rows(rows);
    table.variables.iter_mut().for_each(|column| column.layout.stored_bytes = None);
    table
}

/// Hands a part to the consumer, and fails once that has gone.
pub(super) type Emit<'a> = &'a (dyn Fn(Part) -> Result<()> + Sync);

/// The parts that `produce` emits, on a thread of its own, as fast as they are drawn.
pub(super) fn produced(produce: impl FnOnce(Emit<'_>) -> Result<()> + Send + 'static) -> Result<Parts> {
    let gone = || Error::new(ErrorKind::Interrupted, "the result is no longer wanted");
    Ok(Box::new(Stream::spawn(move |send| produce(&|part| send(part).continue_value().ok_or_else(gone)))?))
}

/// A decoded part.
pub(super) struct Block {
    /// The number of its first row.
    pub start: u64,
    pub batches: Vec<RecordBatch>,
    pub share: f64,
}

impl Block {
    pub fn end(&self) -> u64 {
        self.start + rows_in(&self.batches) as u64
    }

    /// A part with `change` applied to each batch and the number of its first row, when it is decoded.
    pub fn into_part(self, mut change: impl FnMut(RecordBatch, u64) -> Result<RecordBatch> + Send + 'static) -> Part {
        let (bytes, mut next) = (bytes_in(&self.batches), self.start);
        let changed = self.batches.into_iter().map(move |batch| {
            let rows = batch.num_rows() as u64;
            next += rows;
            change(batch, next - rows)
        });
        let mut part = Part::new(bytes, || Ok(Box::new(changed)));
        part.share = self.share;
        part
    }
}

/// The parts in order, decoded ahead on all cores, with their rows numbered from `start`.
pub(super) fn blocks(
    parts: Parts,
    mut start: u64,
    context: &Context,
) -> Result<impl Iterator<Item = Result<Block>> + Send + use<>> {
    Ok(Stream::map(context, parts, |part| Ok((part.share, part.collect()?)))?.map(move |decoded| {
        let (share, batches) = decoded?;
        let block = Block { start, batches, share };
        start = block.end();
        Ok(block)
    }))
}

/// The parts with `change` applied to each batch.
pub(super) fn mapped(
    parts: Parts,
    change: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
) -> Parts {
    let change = Arc::new(change);
    Box::new(parts.map(move |part| {
        let change = change.clone();
        Ok(part?.map(move |batch| change(batch)))
    }))
}
