//! Turns a stretch of rows into batches, one for each chunk that fits the cache.

use std::sync::Arc;

use tabgrid_core::arrow::array::{ArrayRef, RecordBatch};
use tabgrid_core::arrow::datatypes::SchemaRef;
use tabgrid_core::{Batches, Bytes, Column, Result, ResultExt, batch_of};

use crate::alike;
use crate::column::Builder;
use crate::cursor::Cursor;
use crate::cut::Layout;
use crate::members::{Keys, Members};
use crate::rows::{RowKind, RowReader, Stretch};
use crate::views::Views;

/// After a shorter run of objects that are alike, the rest of the chunk is read row by row.
const WORTH_A_RUN: usize = 32;

/// What the parts of one scan share.
pub(crate) struct Decoder {
    pub keys: Keys,
    pub kind: RowKind,
    pub layout: Layout,
    pub columns: Vec<Column>,
    pub schema: SchemaRef,
    pub chunk_bytes: usize,
    /// About how many rows a chunk holds.
    pub chunk_rows: usize,
}

struct Batch {
    kind: RowKind,
    layout: Layout,
    may_be_alike: bool,
    members: Members,
    records: Option<Views>,
}

impl Decoder {
    pub fn batches(self: Arc<Self>, stretch: Stretch) -> Batches {
        let mut left = Some(stretch);
        Box::new(std::iter::from_fn(move || {
            let mut stretch = left.take()?;
            let chunk = stretch.next_chunk(self.chunk_bytes, || self.begin()).transpose()?;
            let batch = chunk.and_then(|(batch, text)| self.finish(batch, &text));
            left = batch.is_ok().then_some(stretch);
            Some(batch)
        }))
    }

    fn begin(&self) -> Batch {
        let (mut members, mut records, rows) = (Members::new(&self.keys), None, self.chunk_rows);
        for column in &self.columns {
            match *column {
                Column::Value(at) => members.slot(at).values = Some(Builder::new(&self.keys[at], rows)),
                Column::AsTyped(at) => members.slot(at).as_typed = Some(Views::new(rows)),
                Column::Record => records = Some(Views::new(rows)),
            }
        }
        Batch { kind: self.kind, layout: self.layout, may_be_alike: self.kind == RowKind::Objects, members, records }
    }

    fn finish(&self, mut batch: Batch, text: &Bytes) -> Result<RecordBatch> {
        // SAFETY: `next_chunk` returned `text` as what the batch's cursor read, and no chunk nears 4 GiB.
        let viewed = |views: Views| Ok(unsafe { views.finish(text) });
        let mut arrays: Vec<ArrayRef> = Vec::with_capacity(self.columns.len());
        for (column, field) in self.columns.iter().zip(self.schema.fields()) {
            let array = match *column {
                Column::Value(at) => batch.members.slot(at).values.take().map(Builder::finish),
                Column::AsTyped(at) => batch.members.slot(at).as_typed.take().map(viewed),
                Column::Record => batch.records.take().map(viewed),
            };
            let earlier = || Ok(arrays[self.columns.iter().take_while(|other| *other != column).count()].clone());
            arrays.push(array.unwrap_or_else(earlier).in_variable(field.name())?);
        }
        batch_of(&self.schema, arrays, batch.members.len())
    }
}

impl RowReader for Batch {
    fn row(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.kind.check(cursor)?;
        let start = cursor.at;
        match self.kind {
            RowKind::Objects => self.members.read_object(cursor, 0)?,
            RowKind::Arrays => self.members.read_array(cursor)?,
            RowKind::Values => self.members.read_value(cursor)?,
        }
        if let Some(records) = &mut self.records {
            records.push(cursor.text(), start..cursor.at);
        }
        if self.may_be_alike {
            let count = alike::read(cursor, self.layout, &mut self.members, self.records.as_mut())?;
            self.may_be_alike = count >= WORTH_A_RUN;
        }
        Ok(())
    }
}
