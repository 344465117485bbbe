//! Cuts row groups into parts, and decodes a part in batches.
//!
//! The parts of one row group hand their cursors on, so that a dictionary or a large page is decoded
//! once per thread rather than once per part.
//! Invariant: every part starts at a multiple of its row group's batch size.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};

use parking_lot::Mutex;
use parquet::basic::Type;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use tabgrid_core::values::{cast_exact, fixed_bytes, nested};
use tabgrid_core::{Batches, Bytes, Context, Error, Group, Part, Parts, Picks, Result, ResultExt, Scan, pipeline};

use super::flat::{FlatColumn, values_for};
use super::library::LibraryColumns;
use super::{File, pages};

/// The least that is worth decoding on several threads, and the most that is decoded so.
const SHARED_BYTES: u64 = 2 << 20;
const WHOLE_BYTES: u64 = 64 << 20;
/// What writers usually put in a page. A cursor holds one of each column.
const PAGE_BYTES: u64 = 1 << 20;
const BATCH_BYTES: u64 = 1 << 20;
/// A filter may leave so little of a batch that the fixed cost of each column outweighs the cache.
const FILTERED_BATCH_BYTES: u64 = 4 << 20;
const BATCH_ROWS: (u64, u64) = (256, 16_384);

/// A whole row group, still encoded.
pub struct StoredRows {
    pub file: Arc<File>,
    pub group: usize,
    pub picks: Arc<Picks>,
}

/// What the parts of a scan share.
struct Request {
    file: Arc<File>,
    picks: Arc<Picks>,
    part_bytes: u64,
    batch_bytes: u64,
    context: Context,
}

pub fn parts(file: &Arc<File>, tree: &Group, scan: &Scan) -> Result<Parts> {
    let request = Arc::new(Request {
        file: file.clone(),
        picks: Arc::new(Picks::new(scan, tree)?),
        part_bytes: scan.part_bytes,
        batch_bytes: if scan.predicate.is_some() { FILTERED_BATCH_BYTES } else { BATCH_BYTES },
        context: scan.context.clone(),
    });
    let all_rows = file.rows();
    Ok(Box::new((0..file.metadata.num_row_groups()).flat_map(move |group| cut(&request, group, all_rows)).map(Ok)))
}

fn cut(request: &Arc<Request>, group: usize, all_rows: u64) -> impl Iterator<Item = Part> + use<> {
    let metadata = request.file.metadata.row_group(group);
    let rows = metadata.num_rows() as u64;
    let bytes = request.leaves().map(|leaf| decoded_bytes(metadata.column(leaf), rows)).fold(0, u64::saturating_add);
    // A null list of a fixed size has one entry in its chunk, and takes the room of all its items.
    let fixed =
        request.picks.distinct.iter().map(|column| fixed_bytes(request.file.columns.decoded[*column].data_type()));
    let bytes = bytes.max(rows.saturating_mul(fixed.fold(0, u64::saturating_add)));
    let row_bytes = bytes.div_ceil(rows.max(1)).max(1);
    let most_rows = (request.part_bytes / row_bytes).max(1);
    let batch_rows = 1 << (request.batch_bytes / row_bytes).clamp(BATCH_ROWS.0, BATCH_ROWS.1).min(most_rows).ilog2();
    let part_rows = if rows <= most_rows {
        rows.max(1)
    } else {
        rows.div_ceil(rows.div_ceil(most_rows / batch_rows * batch_rows)).next_multiple_of(batch_rows)
    };
    let most_whole = request.context.part_bytes_for(request.picks.distinct.len(), WHOLE_BYTES);
    let may_share = rows <= most_rows && (SHARED_BYTES..=most_whole).contains(&bytes);
    let page_bytes = |leaf: usize| (metadata.column(leaf).uncompressed_size() as u64).min(PAGE_BYTES);
    let cursor_bytes = request.leaves().map(page_bytes).sum::<u64>() * request.context.threads as u64;
    let shared = Arc::new(GroupScan {
        request: request.clone(),
        group,
        batch_rows: batch_rows as usize,
        may_share,
        has_one_cursor: request.file.blob.is_remote() || cursor_bytes > request.context.memory / 2,
        idle: Mutex::default(),
    });
    (0..rows).step_by(part_rows as usize).map(move |start| {
        let (count, scan, request) = (part_rows.min(rows - start), shared.clone(), &shared.request);
        let range = start as usize..(start + count) as usize;
        let mut part = Part::new(count.saturating_mul(row_bytes), move || scan.decode(range));
        if count == rows {
            part.stored =
                Some(Arc::new(StoredRows { file: request.file.clone(), group, picks: request.picks.clone() }));
        }
        part.with_rows(count).with_share(count, all_rows).in_row_group(group)
    })
}

/// About how many bytes a chunk decodes to. For text behind a dictionary, only newer writers say.
fn decoded_bytes(chunk: &ColumnChunkMetaData, rows: u64) -> u64 {
    let each = |bytes: u64| rows.max(chunk.num_values().max(0) as u64).saturating_mul(bytes);
    match chunk.column_type() {
        Type::BOOLEAN => each(1),
        Type::INT32 | Type::FLOAT => each(4),
        Type::INT64 | Type::INT96 | Type::DOUBLE => each(8),
        Type::FIXED_LEN_BYTE_ARRAY => each(chunk.column_descr().type_length().max(0) as u64),
        Type::BYTE_ARRAY => match chunk.unencoded_byte_array_data_bytes() {
            Some(bytes) => each(4).saturating_add(bytes.max(0) as u64),
            None => {
                let bounds =
                    chunk.statistics().into_iter().flat_map(|stored| [stored.min_bytes_opt(), stored.max_bytes_opt()]);
                let longest = bounds.flatten().map(<[u8]>::len).max().unwrap_or(0).max(16);
                each(4 + longest as u64).max(chunk.uncompressed_size() as u64)
            }
        },
    }
}

impl Request {
    fn leaves(&self) -> impl Iterator<Item = usize> {
        self.picks.distinct.iter().flat_map(|column| self.file.columns.leaves[*column].clone())
    }
}

/// The scan of one row group.
struct GroupScan {
    request: Arc<Request>,
    group: usize,
    batch_rows: usize,
    /// It is one part, of a size to decode at once on all threads.
    may_share: bool,
    /// Its parts take turns, since a further cursor would fetch the same bytes again, or pass the budget.
    has_one_cursor: bool,
    /// The cursors of parts that have ended.
    idle: Mutex<Vec<Cursor>>,
}

/// A place in a row group.
struct Cursor {
    row: usize,
    /// One per distinct column; `None` for those that `others` decodes.
    flat: Vec<Option<FlatColumn>>,
    others: Option<LibraryColumns>,
}

impl GroupScan {
    fn metadata(&self) -> &RowGroupMetaData {
        self.request.file.metadata.row_group(self.group)
    }

    fn rows(&self) -> usize {
        self.metadata().num_rows() as usize
    }

    fn place(&self, error: Error) -> Error {
        error.at(format!("row group {}", self.group))
    }

    fn decode(self: Arc<Self>, rows: Range<usize>) -> Result<Batches> {
        // When no other row group keeps the threads busy, they share this one's columns.
        if self.may_share && pipeline::has_spare() {
            let mut cursor = self.open(0, rows.len()).map_err(|error| self.place(error))?;
            return Ok(Box::new(std::iter::once(self.read(&mut cursor, rows.len(), true))));
        }
        let mut idle = self.idle.lock();
        let nearest = (0..idle.len()).filter(|at| idle[*at].row <= rows.start).max_by_key(|at| idle[*at].row);
        let handed_on = nearest.map(|at| idle.swap_remove(at));
        if self.has_one_cursor && rows.len() < self.rows() {
            let mut cursor = self.cursor_at(rows.start, handed_on)?;
            let batches =
                rows.step_by(self.batch_rows).map(|_| self.next_batch(&mut cursor)).collect::<Result<Vec<_>>>()?;
            idle.push(cursor);
            return Ok(Box::new(batches.into_iter().map(Ok)));
        }
        drop(idle);
        let mut held = Some(self.cursor_at(rows.start, handed_on)?);
        Ok(Box::new(std::iter::from_fn(move || {
            let mut cursor = held.take()?;
            let batch = self.next_batch(&mut cursor);
            match &batch {
                Ok(_) if cursor.row < rows.end => held = Some(cursor),
                Ok(_) if cursor.row < self.rows() => self.idle.lock().push(cursor),
                _ => {}
            }
            Some(batch)
        })))
    }

    fn cursor_at(&self, row: usize, handed_on: Option<Cursor>) -> Result<Cursor> {
        let advance = || {
            let is_new = handed_on.is_none();
            let mut cursor = handed_on.map_or_else(|| self.open(row, self.batch_rows), Ok)?;
            let gap = row - std::mem::replace(&mut cursor.row, row);
            cursor.flat.iter_mut().flatten().try_for_each(|column| column.skip(gap))?;
            if let Some(others) = cursor.others.as_mut().filter(|_| !is_new) {
                (0..gap / self.batch_rows).try_for_each(|_| others.read(self.batch_rows).map(drop))?;
            }
            Ok(cursor)
        };
        advance().map_err(|error| self.place(error))
    }

    /// A cursor whose flat columns are at the first row, and whose others are at `row`.
    fn open(&self, row: usize, batch_rows: usize) -> Result<Cursor> {
        let (Request { file, picks, .. }, metadata) = (&*self.request, self.metadata());
        let (fetched, fetch) = self.prefetch()?;
        let open = |leaf: usize| {
            pages::open(
                &file.blob,
                metadata.column(leaf),
                self.rows(),
                fetched.get(&leaf).cloned().unwrap_or_default(),
                fetch,
            )
        };
        let (mut flat, mut others) = (Vec::new(), Vec::new());
        for &column in &picks.distinct {
            let data_type = file.columns.decoded[column].data_type();
            let decoder = file
                .columns
                .flat_leaf(column)
                .and_then(|(leaf, descriptor)| Some((leaf, descriptor, values_for(metadata.column(leaf), data_type)?)));
            flat.push(match decoder {
                Some((leaf, descriptor, values)) => Some(FlatColumn::new(open(leaf)?, descriptor, values, self.rows())),
                None => {
                    others.push(column);
                    None
                }
            });
        }
        let library = || LibraryColumns::new(file, self.group, &others, &open, row, batch_rows);
        Ok(Cursor { row: 0, flat, others: (!others.is_empty()).then(library).transpose()? })
    }

    /// The starts of a remote file's chunks, fetched together, and the size of any further fetch.
    fn prefetch(&self) -> Result<(HashMap<usize, Bytes>, u64)> {
        let (request, blob) = (&self.request, &*self.request.file.blob);
        if !blob.is_remote() {
            return Ok((HashMap::new(), pages::LOCAL_FETCH));
        }
        let ranges = request.leaves().map(|leaf| pages::chunk_range(self.metadata().column(leaf), blob));
        let mut ranges = ranges.collect::<Result<Vec<_>>>()?;
        let fetch = (request.part_bytes / ranges.len().max(1) as u64).max(pages::LOCAL_FETCH);
        if ranges.iter().map(|range| range.end - range.start).sum::<u64>() > request.part_bytes {
            ranges.iter_mut().for_each(|range| range.end = range.end.min(range.start + fetch));
        }
        Ok((request.leaves().zip(blob.read_ranges(&ranges)?).collect(), fetch))
    }

    fn next_batch(&self, cursor: &mut Cursor) -> Result<RecordBatch> {
        self.read(cursor, self.batch_rows.min(self.rows() - cursor.row), false)
    }

    fn read(&self, cursor: &mut Cursor, rows: usize, on_all_threads: bool) -> Result<RecordBatch> {
        let Request { file, picks, .. } = &*self.request;
        cursor.row += rows;
        let others = cursor.others.as_mut().map(|others| others.read(rows)).transpose();
        let mut others = others.map_err(|error| self.place(error))?.into_iter().flatten();
        let columns = cursor.flat.iter_mut().zip(&picks.distinct);
        let columns = columns.map(|(flat, column)| (*column, flat.is_none().then(|| others.next()).flatten(), flat));
        let is_finished = cursor.row == self.rows();
        let read = |(column, decoded, flat): (usize, Option<ArrayRef>, &mut Option<FlatColumn>)| {
            let field = file.columns.declared.field(column);
            let values = match flat {
                Some(flat) => flat.read(rows),
                None => decoded.ok_or_else(|| Error::damaged("the column has no chunk")),
            };
            // The next column can use the memory of this one's pages.
            flat.take_if(|_| is_finished);
            let declared = |values: ArrayRef| match field.data_type() {
                same if same == values.data_type() => Ok(values),
                other => nested::convert(&values, other, &mut cast_exact),
            };
            values.and_then(declared).map_err(|error| self.place(error)).in_variable(field.name())
        };
        if !on_all_threads {
            return picks.batch(&columns.map(read).collect::<Result<Vec<_>>>()?, rows);
        }
        // The largest go first, so that the threads end together.
        let chunk = |column: usize| self.metadata().column(file.columns.leaves[column].start);
        let mut columns: Vec<_> = columns.collect();
        columns.sort_by_key(|(column, ..)| std::cmp::Reverse(chunk(*column).uncompressed_size()));
        // This is the whole row group, whose stated sizes fit the budget.
        for (column, _, flat) in &mut columns {
            let stated = chunk(*column).unencoded_byte_array_data_bytes().unwrap_or(0);
            flat.iter_mut().for_each(|flat| flat.foresee(stated.max(0) as usize));
        }
        let mut arrays = pipeline::map_on_spare(columns, |column| Ok((column.0, read(column)?)))?;
        arrays.sort_unstable_by_key(|(column, _)| *column);
        picks.batch(&arrays.into_iter().map(|(_, values)| values).collect::<Vec<_>>(), rows)
    }
}
