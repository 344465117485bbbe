//! Picking, adding and reordering the columns and rows of batches.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::datatypes::{Field, Schema, SchemaRef};
use tabgrid_core::values::{array_bytes, batch_bytes, compact, concat, take};
use tabgrid_core::{Column, Group, Result, Scan, batch_of};

/// The positions of the named columns.
pub(super) fn positions<'a>(table: &Group, names: impl IntoIterator<Item = &'a String>) -> Result<Vec<usize>> {
    names.into_iter().map(|name| table.position(name)).collect()
}

/// The scan of an operation's input, in parts that leave room for the writer's. A predicate would hide rows.
pub(super) fn input_scan(output: &Scan, columns: Vec<Column>) -> Scan {
    const CACHED_BYTES: u64 = 8 << 20;
    let usual = output.context.part_bytes_for(columns.len(), 2 * CACHED_BYTES) / 2;
    let part_bytes = output.part_bytes.min(usual);
    Scan { part_bytes, ..Scan::new(&output.context, columns) }
}

/// The same for rows that go straight on to the writer. One that asks for small parts wants them still in the cache.
pub(super) fn streamed_scan(output: &Scan, columns: Vec<Column>) -> Scan {
    input_scan(&Scan { part_bytes: output.part_bytes / 4 * 3, ..output.clone() }, columns)
}

/// The first columns of `batch`, as many as `schema` has.
pub(super) fn leading(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    batch_of(schema, batch.columns()[..schema.fields().len()].to_vec(), batch.num_rows())
}

/// A batch for use inside an operation, where columns go by position.
pub(super) fn unnamed(columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let fields: Vec<_> = columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
    batch_of(&Arc::new(Schema::new(fields)), columns, rows)
}

pub(super) fn last(batch: &RecordBatch) -> &ArrayRef {
    batch.column(batch.num_columns() - 1)
}

pub(super) fn rows_in(batches: &[RecordBatch]) -> usize {
    batches.iter().map(RecordBatch::num_rows).sum()
}

pub(super) fn bytes_in(batches: &[RecordBatch]) -> u64 {
    batches.iter().map(batch_bytes).sum()
}

/// The batch, fit to be held: a few fields of a wide or filtered text would keep all the text that they were read from.
pub(super) fn detached(batch: RecordBatch) -> Result<RecordBatch> {
    let column = |it: &ArrayRef| match it.get_buffer_memory_size() as u64 > 2 * array_bytes(it) {
        true => compact(it),
        false => Ok(it.clone()),
    };
    batch_of(batch.schema_ref(), batch.columns().iter().map(column).collect::<Result<_>>()?, batch.num_rows())
}

/// One batch of several, of which there is at least one, with each whole column passed through `change`.
/// Columns are freed as they are used up.
fn combine(
    batches: Vec<RecordBatch>,
    rows: usize,
    change: impl Fn(ArrayRef) -> Result<ArrayRef>,
) -> Result<RecordBatch> {
    let schema = batches[0].schema();
    let mut batches: Vec<_> = batches.into_iter().map(|batch| batch.into_parts().1.into_iter()).collect();
    let columns = schema.fields().iter().map(|_| {
        let column = concat(&batches.iter_mut().flat_map(Iterator::next).collect::<Vec<_>>())?;
        change(column)
    });
    batch_of(&schema, columns.collect::<Result<_>>()?, rows)
}

/// The rows of one or more batches as one.
pub(super) fn concatenated(batches: Vec<RecordBatch>) -> Result<RecordBatch> {
    let rows = rows_in(&batches);
    combine(batches, rows, Ok)
}

/// The rows of a batch at `positions`.
pub(super) fn taken(batch: &RecordBatch, positions: &UInt32Array) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(|column| take(column, positions));
    batch_of(batch.schema_ref(), columns.collect::<Result<_>>()?, positions.len())
}

/// The rows of one or more batches at `order`, sharing no text with them.
pub(super) fn gathered(batches: Vec<RecordBatch>, order: &UInt32Array) -> Result<RecordBatch> {
    combine(batches, order.len(), |column| compact(&take(&column, order)?))
}

#[cfg(test)]
mod tests {
    use tabgrid_core::Context;

    use super::*;

    #[test]
    fn only_a_writer_of_small_parts_gets_smaller_ones() {
        let output = Scan::new(&Context::with_memory(64 << 30), (0..2048).map(Column::Value).collect());
        let streamed = |part_bytes| streamed_scan(&Scan { part_bytes, ..output.clone() }, output.columns.clone());
        assert_eq!([4 << 20, 64 << 20].map(|asked| streamed(asked).part_bytes), [3 << 20, 16 << 20]);
    }
}
