//! Reads record batches as row groups, fetching only the buffers of the columns asked for.

mod batch;
mod rows;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::ipc::CompressionType;
use tabgrid_core::{Blob, Codec, Error, Group, Input, Part, Parts, Picks, ReadOptions, Result, RowGroup, Scan, Source};

use crate::index::{Index, Message};
use batch::Selection;

/// A layout detail: the order of a dictionary's labels has a meaning.
pub const ORDERED: &str = "arrow:ordered";
const BATCH_BYTES: u64 = 1 << 20;
const FEWEST_ROWS: u64 = 4096;

type Dictionaries = HashMap<i64, ArrayRef>;

pub struct Reader {
    file: Arc<dyn Blob>,
    pub index: Arc<Index>,
    tree: Group,
}

pub fn open(input: &Input, _options: &ReadOptions) -> Result<Arc<dyn Source>> {
    Ok(Arc::new(Reader::new(input.file()?.clone())?))
}

impl Reader {
    pub fn new(file: Arc<dyn Blob>) -> Result<Self> {
        let index = Index::read(&*file)?;
        let rows = index.batches().fold(0u64, |rows, batch| rows.saturating_add(batch.rows()));
        let mut tree = Group::from_schema(&index.schema, Some(rows));
        let group = |batch: &Message| RowGroup { rows: batch.rows(), stored_bytes: Some(batch.body.end - batch.start) };
        tree.row_groups = index.batches().map(group).collect();
        let compression = index.batches().next_back().and_then(|batch| batch.data()?.compression());
        let codec =
            compression.map(|it| if it.codec() == CompressionType::ZSTD { Codec::Zstd(None) } else { Codec::Lz4 });
        for (variable, field) in tree.variables.iter_mut().zip(index.schema.fields()) {
            variable.layout.codecs.extend(codec.clone());
            if field.dict_is_ordered() == Some(true) {
                variable.layout.details.set(ORDERED, true);
            }
        }
        Ok(Self { file, index: Arc::new(index), tree })
    }
}

impl Source for Reader {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        let picks = Picks::new(scan, &self.tree)?;
        let value_bytes = picks.distinct.iter().map(|column| self.tree.variables[*column].value_bytes()).sum();
        let request = Arc::new(Request {
            selection: Selection::new(self.file.clone(), &self.index.schema, picks),
            part_bytes: scan.part_bytes,
            value_bytes,
            all_rows: self.tree.rows().unwrap_or(0),
        });
        let (index, mut dictionaries, mut groups) = (self.index.clone(), Arc::<Dictionaries>::default(), 0..);
        Ok(Box::new((0..index.messages.len()).flat_map(move |position| {
            let message = &index.messages[position];
            let parts = match message.is_batch().then(|| groups.next()).flatten() {
                Some(group) => request.cut(message, &dictionaries, group),
                None => request
                    .selection
                    .read_dictionary(message, &index.schema, Arc::make_mut(&mut dictionaries))
                    .map(|()| Vec::new()),
            };
            parts.map_or_else(|error| vec![Err(error)], |parts| parts.into_iter().map(Ok).collect())
        })))
    }
}

/// What the parts of a scan share.
struct Request {
    selection: Selection,

    part_bytes: u64,
    /// A guess at the decoded size of one row.
    value_bytes: u64,
    all_rows: u64,
}

impl Request {
    fn cut(self: &Arc<Self>, message: &Message, dictionaries: &Arc<Dictionaries>, group: usize) -> Result<Vec<Part>> {
        let place = move |error: Error| error.at(format!("record batch {group}"));
        let (rows, layout) = (message.rows(), Arc::new(self.selection.locate(message).map_err(place)?));
        let bytes = if layout.is_compressed() {
            rows.saturating_mul(self.value_bytes).max(layout.bytes())
        } else {
            layout.bytes()
        };
        let row_bytes = bytes.div_ceil(rows.max(1)).max(1);
        let is_divisible =
            self.selection.is_divisible(&layout) && (bytes > self.part_bytes || !self.selection.file.is_remote());
        let part_rows = if is_divisible { rows.div_ceil(bytes.div_ceil(self.part_bytes.max(1)).max(1)) } else { rows };
        let batch_rows = (BATCH_BYTES / row_bytes).max(FEWEST_ROWS) as usize;
        let part = |start: u64| {
            let (request, layout, dictionaries) = (self.clone(), layout.clone(), dictionaries.clone());
            let (count, first) = (part_rows.min(rows - start), start as usize);
            let part = Part::new(count.saturating_mul(row_bytes), move || {
                let (selection, end) = (&request.selection, first + count as usize);
                let whole =
                    (!is_divisible).then(|| selection.read_whole(&layout, &dictionaries)).transpose().map_err(place)?;
                let step = if is_divisible && selection.file.is_remote() { count as usize } else { batch_rows };
                Ok(Box::new((first..end).step_by(step).map(move |start| {
                    let rows = start..end.min(start + step);
                    let columns = match &whole {
                        Some(whole) => RecordBatch::slice(whole, start, rows.len()).columns().to_vec(),
                        None => rows::read(&request.selection, &layout, &dictionaries, &rows).map_err(place)?,
                    };
                    request.selection.picks.batch(&columns, rows.len())
                })))
            });
            part.with_rows(count).with_share(count, self.all_rows).in_row_group(group)
        };
        Ok((0..rows).step_by(part_rows.max(1) as usize).map(part).collect())
    }
}
