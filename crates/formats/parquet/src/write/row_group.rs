//! Encodes one row group.
//!
//! Rows wait until they fill a page. Each column then encodes its page in one go, while its dictionary
//! is in cache, and nothing but encoded bytes stays behind.

use arrow::array::{Array, ArrayRef, RecordBatch};
use tabgrid_core::values::{array_bytes, batch_bytes};
use tabgrid_core::{Batches, Error, Result, ResultExt, pipeline};

use super::chunk::Pending;
use super::flat::FlatColumn;
use super::labels::has_many_labels;
use super::library::LibraryColumns;
use super::plan::Plan;

const PAGE_ROWS: usize = 1 << 16;
const SHARED_BYTES: u64 = 96 << 10;

pub struct Encoded {
    pub rows: u64,
    pub chunks: Vec<Pending>,
}

pub fn encode(plan: &Plan, batches: Batches) -> Result<Encoded> {
    let mut flat: Vec<_> = (0..plan.each.len()).map(|column| FlatColumn::new(plan, column)).collect();
    let mut others = LibraryColumns::new(plan)?;
    let (mut rows, mut waiting, mut waiting_rows, mut waiting_bytes) = (0, Vec::new(), 0, 0);
    let mut batches = batches.peekable();
    let is_large = |first: &Result<RecordBatch>| first.iter().flat_map(RecordBatch::columns).any(has_many_labels);
    let mut foreseen = Vec::new();
    if batches.peek().is_some_and(is_large) {
        let mut bytes = 0;
        while bytes < 2 * plan.waiting_bytes
            && let Some(batch) = batches.next().transpose()?
        {
            // The batches share their labels.
            let own_bytes = |it: &ArrayRef| if has_many_labels(it) { 4 * it.len() as u64 } else { array_bytes(it) };
            bytes += batch.columns().iter().map(own_bytes).sum::<u64>();
            foreseen.push(batch);
        }
        map_columns(plan, flat.iter_mut().map(Option::as_mut), &foreseen, 0, |column, pieces| column.foresee(pieces))?;
    }
    for batch in foreseen.into_iter().map(Ok).chain(batches) {
        let batch = batch?;
        check_nulls(plan, &batch)?;
        rows += batch.num_rows() as u64;
        others.iter_mut().try_for_each(|others| others.add(&batch))?;
        let row_bytes = batch_bytes(&batch).div_ceil(batch.num_rows().max(1) as u64);
        for start in (0..batch.num_rows()).step_by(PAGE_ROWS) {
            if waiting_rows >= PAGE_ROWS || waiting_bytes >= plan.waiting_bytes {
                let (columns, page) = (flat.iter_mut().map(Option::as_mut), std::mem::take(&mut waiting));
                map_columns(plan, columns, &page, waiting_bytes, |column, pieces| column.add(pieces, false))?;
                (waiting_rows, waiting_bytes) = (0, 0);
            }
            let count = PAGE_ROWS.min(batch.num_rows() - start);
            waiting.push(if count == batch.num_rows() { batch.clone() } else { batch.slice(start, count) });
            (waiting_rows, waiting_bytes) = (waiting_rows + count, waiting_bytes + row_bytes * count as u64);
        }
    }
    if rows == 0 {
        return Ok(Encoded { rows, chunks: Vec::new() });
    }
    let bytes = waiting_bytes.max(rows * 8 * plan.each.len() as u64);
    let flat = map_columns(plan, flat.into_iter(), &waiting, bytes, |mut column, pieces| {
        column.add(pieces, true)?;
        column.finish()
    })?;
    let mut others = others.map(LibraryColumns::finish).transpose()?.into_iter().flatten();
    let mut chunks = Vec::new();
    for (column, leaves) in flat.into_iter().zip(&plan.columns.leaves) {
        match column {
            Some(column) => chunks.push(column),
            None => chunks.extend(others.by_ref().take(leaves.len()).map(Pending::from)),
        }
    }
    Ok(Encoded { rows, chunks })
}

/// Gives each flat column its pieces of `batches`. Idle threads help if so many `bytes` are worth starting them.
fn map_columns<T: Send, U: Send>(
    plan: &Plan,
    flat: impl Iterator<Item = Option<T>> + Send,
    batches: &[RecordBatch],
    bytes: u64,
    work: impl Fn(T, &[ArrayRef]) -> Result<U> + Sync,
) -> Result<Vec<Option<U>>> {
    let each = |(position, column): (usize, Option<T>)| {
        let pieces: Vec<ArrayRef> = batches.iter().map(|batch| batch.column(position).clone()).collect();
        column.map(|column| work(column, &pieces)).transpose().in_variable(plan.columns.declared.field(position).name())
    };
    let columns = flat.enumerate();
    if bytes < SHARED_BYTES { columns.map(each).collect() } else { pipeline::map_on_spare(columns, each) }
}

fn check_nulls(plan: &Plan, batch: &RecordBatch) -> Result<()> {
    let mut columns = plan.columns.decoded.iter().zip(batch.columns());
    match columns.find(|(field, values)| !field.is_nullable() && values.logical_null_count() > 0) {
        None => Ok(()),
        Some((field, _)) => Err(Error::refused("a value is missing, and the file's schema requires one in every row")
            .in_variable(field.name())
            .help("leave those rows out with `--where`, or convert both inputs into a new file")),
    }
}
