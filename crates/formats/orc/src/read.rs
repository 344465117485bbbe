//! Reads stripes as row groups.
//!
//! A stripe decodes only from its start. The parts of a large one therefore take turns with one decoder.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use parking_lot::Mutex;
use prost::Message;
use tabgrid_core::values::cast_exact;
use tabgrid_core::{
    Attribute, Batches, Blob, Error, Group, Input, Part, Parts, Picks, ReadOptions, Result, ResultExt, RowGroup, Scan,
    Source, Variable, bytes_to_text, limits,
};

use crate::decode::{Column, Streams};
use crate::proto::{SECONDARY, StripeFooter};
use crate::schema::{self, inner_columns, stored_type, to_types};
use crate::tail::Tail;

const BATCH_ROWS: u64 = 8192;

struct Reader {
    file: Arc<dyn Blob>,
    tail: Arc<Tail>,
    /// The id of each column's type.
    ids: Vec<usize>,
    tree: Group,
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let unit = match options.options.get("timestamps") {
        None | Some("ns") => TimeUnit::Nanosecond,
        Some("us") => TimeUnit::Microsecond,
        Some(other) => return Err(Error::unknown("unit for `timestamps`", other, ["ns", "us"])),
    };
    let file = input.file()?.clone();
    let tail = Arc::new(Tail::read(&*file)?);
    let (footer, (fields, ids)) = (&tail.footer, schema::columns(&tail.footer.types, unit)?);
    let rows = footer.stripes.iter().fold(0u64, |rows, stripe| rows.saturating_add(stripe.rows()));
    let mut tree = Group::from_schema(&Schema::new(fields), Some(limits::check_shape(&[rows])?));
    tree.attributes =
        footer.metadata.iter().map(|pair| (pair.name().into(), Attribute::text(bytes_to_text(pair.value())))).collect();
    tree.row_groups = footer
        .stripes
        .iter()
        .map(|stripe| RowGroup { rows: stripe.rows(), stored_bytes: stripe.data_length })
        .collect();
    tree.variables.iter_mut().for_each(|variable| variable.layout.codecs.extend(tail.compression.codec.clone()));
    tree.restore_columns(&|name, data_type, column: &Variable| {
        column.name == name
            && to_types(&stored_type(data_type)).is_ok_and(|types| Some(types) == to_types(&column.data_type).ok())
    });
    Ok(Arc::new(Reader { file, tail, ids, tree }))
}

/// The number of ORC's columns that one of this type takes.
fn span(data_type: &DataType) -> usize {
    1 + inner_columns(data_type).into_iter().map(|field| span(field.data_type())).sum::<usize>()
}

impl Source for Reader {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        let picks = Picks::new(scan, &self.tree)?;
        let variables = || picks.distinct.iter().map(|column| &self.tree.variables[*column]);
        let row_bytes = variables().map(Variable::value_bytes).sum::<u64>().max(1);
        let ids = variables()
            .zip(&picks.distinct)
            .map(|(variable, column)| self.ids[*column]..self.ids[*column] + span(&variable.data_type));
        let (columns, ids) = (variables().map(Variable::field).collect(), ids.collect());
        let request = Arc::new(Request { file: self.file.clone(), tail: self.tail.clone(), picks, columns, ids });
        let (part_bytes, all_rows) = (scan.part_bytes, self.tree.rows().unwrap_or(0));
        let stripes = self.tree.row_groups.clone().into_iter().enumerate();
        Ok(Box::new(stripes.flat_map(move |(stripe, RowGroup { rows, .. })| {
            let batch_rows = (part_bytes / row_bytes).clamp(1, BATCH_ROWS);
            let part_rows = (part_bytes / row_bytes / batch_rows).max(1) * batch_rows;
            let shared =
                Arc::new(StripeScan { request: request.clone(), stripe, rows, batch_rows, cursor: Mutex::default() });
            (0..rows).step_by(part_rows as usize).map(move |start| {
                let (shared, count) = (shared.clone(), part_rows.min(rows - start));
                let part = Part::new(count * row_bytes, move || shared.decode(start..start + count));
                Ok(part.with_rows(count).with_share(count, all_rows).in_row_group(stripe))
            })
        })))
    }
}

struct Request {
    file: Arc<dyn Blob>,
    tail: Arc<Tail>,
    picks: Picks,
    /// One per distinct pick, as are the `ids` of its types.
    columns: Vec<Field>,
    ids: Vec<Range<usize>>,
}

struct StripeScan {
    request: Arc<Request>,
    stripe: usize,
    rows: u64,
    batch_rows: u64,
    /// The decoder that the last part left, and its row.
    cursor: Mutex<Option<(Vec<Column>, u64)>>,
}

impl StripeScan {
    fn decode(self: Arc<Self>, rows: Range<u64>) -> Result<Batches> {
        let starts = rows.clone().step_by(self.batch_rows as usize);
        if rows.end - rows.start == self.rows {
            let mut decoder = self.open()?;
            return Ok(Box::new(starts.map(move |start| self.next_batch(&mut decoder, start))));
        }
        let mut cursor = self.cursor.lock();
        let (mut decoder, row) = cursor
            .take()
            .filter(|(_, row)| *row <= rows.start)
            .map_or_else(|| self.open().map(|decoder| (decoder, 0)), Ok)?;
        (row..rows.start)
            .step_by(self.batch_rows as usize)
            .try_for_each(|start| self.next_batch(&mut decoder, start).map(drop))?;
        let batches = starts.map(|start| self.next_batch(&mut decoder, start)).collect::<Result<Vec<_>>>()?;
        *cursor = Some((decoder, rows.end));
        Ok(Box::new(batches.into_iter().map(Ok)))
    }

    fn place(&self, error: Error) -> Error {
        error.at(format!("stripe {}", self.stripe))
    }

    /// Fetches the streams that hold the picked columns' values.
    fn fetch(&self) -> Result<Streams> {
        let Request { file, tail, ids, .. } = &*self.request;
        let (stripe, compression) = (&tail.footer.stripes[self.stripe], tail.compression.clone());
        let end = stripe.offset().saturating_add(stripe.index_length()).saturating_add(stripe.data_length());
        let footer = compression.decompress_all(file.read(end..end.saturating_add(stripe.footer_length()))?)?;
        let footer = StripeFooter::decode(&footer[..]).map_err(|_| Error::damaged("its footer is damaged"))?;
        let is_picked =
            |id: usize| ids.get(ids.partition_point(|range| range.end <= id)).is_some_and(|range| range.contains(&id));
        let (mut keys, mut ranges, mut at) = (Vec::new(), Vec::new(), stripe.offset());
        for stream in &footer.streams {
            let range = at..at.saturating_add(stream.length());
            at = range.end;
            // The kinds after this one are indexes.
            if stream.kind() <= SECONDARY && is_picked(stream.column() as usize) {
                keys.push((stream.column() as usize, stream.kind()));
                ranges.push(range);
            }
        }
        if at != end {
            return Err(Error::damaged("its streams do not add up to its size"));
        }
        Ok(Streams { compression, footer, stored: keys.into_iter().zip(file.read_ranges(&ranges)?).collect() })
    }

    fn open(&self) -> Result<Vec<Column>> {
        let streams = self.fetch().map_err(|error| self.place(error))?;
        let open = |(field, ids): (&Field, &Range<usize>)| {
            let column = Column::new(&streams, &mut { ids.start }, &stored_type(field.data_type()));
            column.map_err(|error| self.place(error)).in_variable(field.name())
        };
        self.request.columns.iter().zip(&self.request.ids).map(open).collect()
    }

    fn next_batch(&self, decoder: &mut [Column], start: u64) -> Result<RecordBatch> {
        let rows = self.batch_rows.min(self.rows - start) as usize;
        let read = |(column, field): (&mut Column, &Field)| {
            let values = column.read(rows).and_then(|values| cast_exact(&values, field.data_type()));
            values.map_err(|error| self.place(error)).in_variable(field.name())
        };
        let arrays = decoder.iter_mut().zip(&self.request.columns).map(read).collect::<Result<Vec<_>>>()?;
        self.request.picks.batch(&arrays, rows)
    }
}
