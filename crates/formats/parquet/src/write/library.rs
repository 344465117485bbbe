//! Encodes the columns that are nested or of a rarer type, with the `parquet` crate.
//!
//! They become a file of their own in memory, whose chunks are then taken over. The library cannot
//! write INT96, so it is given twelve fixed bytes, which are stored alike.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow::datatypes::{Field, Fields, Schema};
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Type as Physical;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type, TypePtr};
use tabgrid_core::values::nested;
use tabgrid_core::{Bytes, Error, Result, ResultExt};

use super::bounds::LONGEST_BOUND;
use super::chunk::Chunk;
use super::physical::{INT96_BYTES, lower};
use super::plan::Plan;
use crate::footer::fault;
use crate::read::pages::chunk_range;

pub struct LibraryColumns<'a> {
    plan: &'a Plan,
    columns: Vec<usize>,
    fields: Fields,
    file: SerializedFileWriter<Vec<u8>>,
    writers: Vec<ArrowColumnWriter>,
}

fn refusal(error: ParquetError) -> Error {
    Error::refused(fault(error).cause())
}

impl<'a> LibraryColumns<'a> {
    /// `None` if the file has no such column.
    pub fn new(plan: &'a Plan) -> Result<Option<Self>> {
        let schema = &*plan.columns;
        let columns: Vec<usize> = (0..plan.each.len()).filter(|column| plan.each[*column].flat.is_none()).collect();
        if columns.is_empty() {
            return Ok(None);
        }
        let mut properties = WriterProperties::builder()
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_statistics_truncate_length(Some(LONGEST_BOUND))
            .set_offset_index_disabled(true)
            .set_dictionary_enabled(!plan.for_fastparquet);
        let (mut fields, mut types) = (Vec::new(), Vec::new());
        for &column in &columns {
            for leaf in &schema.parquet.columns()[schema.leaves[column].clone()] {
                properties = properties.set_column_compression(leaf.path().clone(), plan.each[column].compression);
                if plan.each[column].is_keyed.get() == Some(&false) {
                    properties = properties.set_column_dictionary_enabled(leaf.path().clone(), false);
                }
            }
            let decoded = &schema.decoded[column];
            let lowered = lowered(plan, column, &new_empty_array(decoded.data_type()))?;
            fields.push(Field::new(decoded.name(), lowered.data_type().clone(), decoded.is_nullable()));
            types.push(without_int96(&schema.parquet.root_schema().get_fields()[column]).map_err(refusal)?);
        }
        let (fields, root) =
            (Fields::from(fields), Type::group_type_builder("schema").with_fields(types).build().map_err(refusal)?);
        let file =
            SerializedFileWriter::new(Vec::new(), Arc::new(root), Arc::new(properties.build())).map_err(refusal)?;
        let factory = ArrowRowGroupWriterFactory::try_new(&file, Arc::new(Schema::new(fields.clone())));
        let writers = factory.and_then(|factory| factory.create_column_writers(0)).map_err(refusal)?;
        Ok(Some(Self { plan, columns, fields, file, writers }))
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut writers = self.writers.iter_mut();
        for (&column, field) in self.columns.iter().zip(&self.fields) {
            let values = lowered(self.plan, column, batch.column(column)).in_variable(field.name())?;
            let write =
                |leaves: Vec<_>| leaves.iter().zip(&mut writers).try_for_each(|(leaf, writer)| writer.write(leaf));
            compute_leaves(field, &values).and_then(write).map_err(refusal).in_variable(field.name())?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Chunk>> {
        let mut group = self.file.next_row_group().map_err(refusal)?;
        self.writers
            .into_iter()
            .try_for_each(|writer| writer.close()?.append_to_row_group(&mut group))
            .map_err(refusal)?;
        let group = group.close().map_err(refusal)?;
        let (bytes, schema) = (Bytes::from(self.file.into_inner().map_err(refusal)?), &self.plan.columns);
        let leaves = self.columns.iter().flat_map(|column| schema.leaves[*column].clone());
        let take = |(chunk, leaf)| {
            let range = chunk_range(chunk, &bytes)?;
            Ok(Chunk::copy(
                chunk,
                range.start,
                bytes.slice(range.start as usize..range.end as usize),
                schema.parquet.column(leaf),
            ))
        };
        group.columns().iter().zip(leaves).map(take).collect()
    }
}

fn lowered(plan: &Plan, column: usize, values: &ArrayRef) -> Result<ArrayRef> {
    let schema = &*plan.columns;
    let mut leaves = schema.parquet.columns()[schema.leaves[column].clone()].iter();
    nested::convert(values, schema.decoded[column].data_type(), &mut |values, decoded| {
        lower(
            values,
            decoded,
            leaves.next().ok_or_else(|| Error::refused("a struct with no members cannot be stored"))?,
        )
    })
}

fn without_int96(node: &TypePtr) -> parquet::errors::Result<TypePtr> {
    Ok(match &**node {
        Type::PrimitiveType { basic_info, physical_type: Physical::INT96, .. } => {
            let bytes = Type::primitive_type_builder(basic_info.name(), Physical::FIXED_LEN_BYTE_ARRAY);
            Arc::new(bytes.with_length(INT96_BYTES).with_repetition(basic_info.repetition()).build()?)
        }
        Type::PrimitiveType { .. } => node.clone(),
        Type::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(without_int96).collect::<parquet::errors::Result<_>>()?;
            Arc::new(Type::GroupType { basic_info: basic_info.clone(), fields })
        }
    })
}
