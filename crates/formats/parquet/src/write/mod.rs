//! Writes row groups, then the footer. A new file and an append differ only in where the bytes go.

mod bounds;
mod chunk;
mod copy;
mod dictionary;
mod flat;
mod labels;
mod library;
mod numbers;
pub mod page;
mod physical;
pub mod plan;
mod row_group;
mod text;
mod trial;

use std::any::Any;
use std::sync::Arc;

use arrow::datatypes::{Field, Fields, Schema};
use parking_lot::Mutex;
use parquet::file::metadata::RowGroupMetaData;
use tabgrid_core::{Batches, Commit, Group, Output, Result, Sink, WriteOptions};
use tabgrid_storage::{Destination, Stream};

use crate::footer::{Footer, MAGIC, fault};
use crate::pandas::{self, Pandas};
use crate::read::{ORDERED, StoredRows};
use crate::schema::{Columns, parquet_schema};
use plan::Plan;
use row_group::Encoded;

/// A column chunk's description takes five times the room until it is encoded, so only this many wait.
const WAITING_CHUNKS: usize = 4096;

pub struct Writer {
    plan: Plan,
    destination: Box<dyn Destination>,
    rows_before: u64,
    written: Mutex<Written>,
}

struct Written {
    footer: Footer,
    /// Not yet in the footer.
    groups: Vec<RowGroupMetaData>,
    rows: u64,
}

pub fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let schema = tree.schema();
    let described = Pandas::parse(schema.metadata.get(pandas::KEY).map(String::as_str));
    let ordered: Vec<&str> = described.categories().filter_map(|(name, ordered)| ordered.then_some(name)).collect();
    let fields = schema.fields().iter().zip(&tree.variables).map(|(field, variable)| {
        let is_ordered = variable.layout.details.get(ORDERED).is_some() || ordered.contains(&variable.name.as_str());
        let nullable = field.is_nullable() || field.data_type().is_null();
        Field::clone(field).with_nullable(nullable).with_dict_is_ordered(is_ordered)
    });
    let schema = Schema::new_with_metadata(fields.collect::<Fields>(), schema.metadata.clone());
    let parquet = parquet_schema(&schema)?;
    let mut footer = Footer::new(&parquet)?;
    tree.attributes.iter().for_each(|(key, value)| footer.set(key, Some(value.to_text())));
    footer.set_hint(&schema);
    let columns = Arc::new(Columns::new(parquet, &footer, None)?);
    let codecs = tree.variables.iter().map(|variable| variable.layout.compression().cloned());
    let plan = Plan::new(columns, codecs, &described, options)?;
    let stream = Stream::create(output)?;
    stream.write(MAGIC)?;
    Ok(Box::new(Writer::new(plan, footer, 0, Box::new(stream))))
}

impl Writer {
    pub fn new(plan: Plan, footer: Footer, rows_before: u64, destination: Box<dyn Destination>) -> Self {
        let written = Mutex::new(Written { footer, groups: Vec::new(), rows: rows_before });
        Self { plan, destination, rows_before, written }
    }

    fn commit(&self, encoded: Encoded) -> Commit<'_> {
        Box::new(move || {
            if encoded.rows == 0 {
                return Ok(());
            }
            let start = self.destination.position();
            let mut chunks = Vec::with_capacity(encoded.chunks.len());
            for chunk in encoded.chunks {
                chunks.push(chunk.resolve()?.write(&*self.destination)?);
            }
            let group = RowGroupMetaData::builder(self.plan.columns.parquet.clone())
                .set_num_rows(encoded.rows as i64)
                .set_file_offset(start as i64)
                .set_total_byte_size(chunks.iter().map(|chunk| chunk.uncompressed_size()).sum())
                .set_column_metadata(chunks);
            let Written { footer, groups, rows } = &mut *self.written.lock();
            groups.push(group.build().map_err(fault)?);
            *rows += encoded.rows;
            if groups.len() * self.plan.columns.parquet.num_columns() >= WAITING_CHUNKS {
                footer.add_row_groups(&self.plan.columns.parquet, std::mem::take(groups), *rows)?;
            }
            Ok(())
        })
    }
}

impl Sink for Writer {
    fn encode_rows(&self, _group: &str, batches: Batches) -> Result<Commit<'_>> {
        Ok(self.commit(row_group::encode(&self.plan, batches)?))
    }

    fn copy_rows(&self, _group: &str, stored: &(dyn Any + Send + Sync)) -> Result<Option<Commit<'_>>> {
        let Some(stored) = stored.downcast_ref::<StoredRows>() else { return Ok(None) };
        Ok(copy::copy(&self.plan, stored)?.map(|encoded| self.commit(encoded)))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let Self { plan, destination, rows_before, written } = *self;
        let Written { mut footer, groups, rows } = written.into_inner();
        if rows > rows_before {
            footer.add_row_groups(&plan.columns.parquet, groups, rows)?;
            plan.describe(&mut footer, rows);
        }
        destination.write(&footer.finish()?)?;
        destination.finish()
    }
}
