//! One row group, encoded from batches or copied from another file.
//!
//! Rows wait until they fill a page. Each column then encodes its page in one go, while its dictionary
//! is in cache, and nothing but encoded bytes stays behind.

use arrow::array::{Array, ArrayRef, RecordBatch};
use parquet::basic::{Compression, Type};
use parquet::schema::types::ColumnDescriptor;
use tabgrid_core::values::{array_bytes, batch_bytes};
use tabgrid_core::{Batches, Error, Result, ResultExt, pipeline};

use super::chunk::{Chunk, Pending};
use super::flat::FlatColumn;
use super::labels::has_many_labels;
use super::library::LibraryColumns;
use super::page::compression_of;
use super::plan::{Plan, keyed};
use crate::read::{StoredRows, codec_of, pages};

const PAGE_ROWS: usize = 1 << 16;
const SHARED_BYTES: u64 = 512 << 10;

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
        for_each_column(plan, &mut flat, &foreseen, 0, FlatColumn::foresee)?;
    }
    let mut add_page = |batches: &mut Vec<RecordBatch>, bytes: u64, is_last: bool| {
        for_each_column(plan, &mut flat, &std::mem::take(batches), bytes, |column, pieces| column.add(pieces, is_last))
    };
    for batch in foreseen.into_iter().map(Ok).chain(batches) {
        let batch = batch?;
        check_nulls(plan, &batch)?;
        rows += batch.num_rows() as u64;
        others.iter_mut().try_for_each(|others| others.add(&batch))?;
        let row_bytes = batch_bytes(&batch).div_ceil(batch.num_rows().max(1) as u64);
        for start in (0..batch.num_rows()).step_by(PAGE_ROWS) {
            if waiting_rows >= PAGE_ROWS || waiting_bytes >= plan.waiting_bytes {
                add_page(&mut waiting, waiting_bytes, false)?;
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
    add_page(&mut waiting, waiting_bytes, true)?;
    let mut others = others.map(LibraryColumns::finish).transpose()?.into_iter().flatten();
    let mut chunks = Vec::new();
    let flat = shared(flat, rows * 8 * plan.each.len() as u64, |column| column.map(FlatColumn::finish).transpose())?;
    for (column, leaves) in flat.into_iter().zip(&plan.columns.leaves) {
        match column {
            Some(column) => chunks.push(column),
            None => chunks.extend(others.by_ref().take(leaves.len()).map(Pending::from)),
        }
    }
    Ok(Encoded { rows, chunks })
}

/// Maps the items, which stand for so many `bytes`, with the help of idle threads if that is worth starting them.
fn shared<T: Send, U: Send>(
    items: impl IntoIterator<Item = T, IntoIter: Send>,
    bytes: u64,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    if bytes < SHARED_BYTES { items.into_iter().map(work).collect() } else { pipeline::map_on_spare(items, work) }
}

/// Gives each flat column its pieces of `batches`.
fn for_each_column<'a>(
    plan: &Plan,
    flat: &mut [Option<FlatColumn<'a>>],
    batches: &[RecordBatch],
    bytes: u64,
    work: impl Fn(&mut FlatColumn<'a>, &[ArrayRef]) -> Result<()> + Sync,
) -> Result<()> {
    let columns = flat.iter_mut().enumerate().filter_map(|(position, column)| Some((position, column.as_mut()?)));
    let each = shared(columns, bytes, |(position, column)| {
        let pieces: Vec<ArrayRef> = batches.iter().map(|batch| batch.column(position).clone()).collect();
        work(column, &pieces).in_variable(plan.columns.declared.field(position).name())
    });
    each.map(drop)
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

/// The row group as it is stored, if its pages mean the same in this file and have the codec asked for.
pub fn copy(plan: &Plan, stored: &StoredRows) -> Result<Option<Encoded>> {
    let (ours, theirs) = (&*plan.columns, &*stored.file.columns);
    let group = stored.file.metadata.row_group(stored.group);
    if stored.picks.asked.len() != plan.each.len() || plan.for_fastparquet {
        return Ok(None);
    }
    let mut pairs = Vec::new();
    for (column, (&from, wanted)) in stored.picks.asked.iter().zip(&plan.each).enumerate() {
        if wanted.categories.is_some()
            || ours.declared.field(column).data_type() != theirs.declared.field(from).data_type()
        {
            return Ok(None);
        }
        for (leaf, chunk) in ours.leaves[column].clone().zip(&group.columns()[theirs.leaves[from].clone()]) {
            // A file does not record its codec's level, so it is taken to be the default.
            let compression = compression_of(codec_of(chunk.compression()).as_ref()).ok();
            let is_compressed_so = compression == Some(wanted.compression) && chunk.compression() != Compression::LZ4;
            let same_unit = ours.decoded[column].data_type().equals_datatype(theirs.decoded[from].data_type());
            if !is_compressed_so || !same_unit || !same_pages(&ours.parquet.column(leaf), chunk.column_descr()) {
                return Ok(None);
            }
            let is_text = wanted.flat.is_some() && chunk.column_type() == Type::BYTE_ARRAY;
            if is_text && keyed(chunk).is_none_or(|keyed| *wanted.is_keyed.get_or_init(|| keyed) != keyed) {
                return Ok(None);
            }
            pairs.push((leaf, chunk));
        }
    }
    let blob = &*stored.file.blob;
    let ranges = pairs.iter().map(|(_, chunk)| pages::chunk_range(chunk, blob)).collect::<Result<Vec<_>>>()?;
    let located = pairs.into_iter().zip(&ranges).zip(blob.read_ranges(&ranges)?);
    let chunks = located.map(|(((leaf, chunk), range), bytes)| {
        Chunk::copy(chunk, range.start, bytes, ours.parquet.column(leaf)).into()
    });
    Ok(Some(Encoded { rows: group.num_rows() as u64, chunks: chunks.collect() }))
}

fn same_pages(a: &ColumnDescriptor, b: &ColumnDescriptor) -> bool {
    let layout = |leaf: &ColumnDescriptor| {
        (leaf.physical_type(), leaf.type_length().max(0), leaf.max_def_level(), leaf.max_rep_level())
    };
    layout(a) == layout(b)
}
