//! Encodes and compresses blocks on the calling worker.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Field, Fields, Schema, SchemaRef};
use arrow_avro::writer::WriterBuilder;
use arrow_avro::writer::format::AvroBinaryFormat;
use tabgrid_core::values::cast_exact;
use tabgrid_core::{
    Batches, COLUMNS_KEY, Codec, Commit, Error, Group, Output, Result, ResultExt, Sink, WriteOptions, batch_of,
    unique_names,
};
use tabgrid_storage::Stream;

use crate::container::{Block, CODEC_KEY, Header, Marker, RESERVED, SCHEMA_KEY};
use crate::{codec, schema};

const BLOCK_BYTES: usize = 256 << 10;

struct Writer {
    stream: Stream,
    schema: SchemaRef,
    codec: Option<Codec>,
    marker: Marker,
}

pub fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let names = unique_names(tree.variables.iter().map(|variable| schema::legal_name(&variable.name)));
    let columns = || tree.variables.iter().zip(&names);
    if let Some((variable, name)) = columns().find(|(variable, name)| variable.name != **name) {
        options.context.note(format!(
            "Avro allows only some names, so other readers see names such as `{}` as `{name}`",
            variable.name
        ));
    }
    let fields: Fields = columns()
        .map(|(variable, name)| {
            Field::new(
                name,
                schema::stored_type(&variable.data_type),
                variable.nullable || variable.data_type.is_null(),
            )
        })
        .collect();
    let (json, codec) =
        (schema::to_json(&fields)?, tree.variables.iter().find_map(|variable| variable.layout.compression()));
    let own = [
        (SCHEMA_KEY, json.clone()),
        (CODEC_KEY, codec::name_of(codec)?.into()),
        (COLUMNS_KEY, tree.describe_columns()),
    ];
    let mut pairs = own.map(|(key, value)| (key.to_owned(), value)).to_vec();
    for (key, value) in &tree.attributes {
        if key.starts_with(RESERVED) || key == COLUMNS_KEY {
            options.context.note(format!("the attribute `{key}` is left out, since its name is reserved"));
        } else {
            pairs.push((key.clone(), value.to_text()));
        }
    }
    let random = RandomState::new();
    let marker = std::array::from_fn(|at| random.hash_one(at) as u8);
    let stream = Stream::create(output)?;
    stream.write(&Header { pairs, marker }.to_bytes())?;
    let schema = Arc::new(Schema::new_with_metadata(fields, [(SCHEMA_KEY, json)]));
    Ok(Box::new(Writer { stream, schema, codec: codec.cloned(), marker }))
}

impl Sink for Writer {
    fn encode_rows(&self, _group: &str, batches: Batches) -> Result<Commit<'_>> {
        let mut encoder = WriterBuilder::new(Schema::clone(&self.schema))
            .build_encoder::<AvroBinaryFormat>()
            .map_err(Error::refused)?;
        let mut out = Vec::new();
        for batch in batches {
            let batch = batch?;
            let stored = |(values, field): (&ArrayRef, &Arc<Field>)| {
                cast_exact(values, field.data_type()).in_variable(field.name())
            };
            let columns = batch.columns().iter().zip(self.schema.fields()).map(stored).collect::<Result<_>>()?;
            encoder.encode(&batch_of(&self.schema, columns, batch.num_rows())?).map_err(Error::refused)?;
            let records = encoder.flush();
            let mut offsets = records.offsets();
            while let [start, ends @ ..] = offsets
                && !ends.is_empty()
            {
                let rows = ends.partition_point(|end| end - start <= BLOCK_BYTES).max(1);
                let stored = codec::compress(self.codec.as_ref(), records.bytes().slice(*start..offsets[rows]))?;
                Block::write(rows, &stored, &self.marker, &mut out);
                offsets = &offsets[rows..];
            }
        }
        Ok(Box::new(move || self.stream.write(&out)))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.stream.finish()
    }
}
