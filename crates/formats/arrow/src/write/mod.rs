//! Writes one record batch per row group. A new file and an append differ only in where the bytes go.
//!
//! A file may define a dictionary only once, and not every reader takes additions to one. So its labels are
//! gathered over all batches and written last. A stream sends each batch's dictionaries before it.

mod labels;
mod messages;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Fields, Schema, SchemaRef};
use arrow::ipc::Block;
use parking_lot::{Mutex, RwLock};
use tabgrid_core::{Batches, Codec, Commit, Error, Group, Output, Result, Sink, WriteOptions};
use tabgrid_storage::{Destination, Stream};

use crate::index::{END_OF_STREAM, Footer};
use crate::read::ORDERED;
pub use labels::Labels;
use messages::{Encoded, Encoder};

const FILE_START: &[u8] = b"ARROW1\0\0";

pub struct Writer {
    encoder: Encoder,
    destination: Box<dyn Destination>,
    labels: RwLock<Labels>,
    /// `None` for a stream.
    footer: Option<Mutex<Footer>>,
}

pub fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let is_stream = match options.options.get("kind") {
        None => output.staged.is_none() || output.name.to_lowercase().ends_with(".arrows"),
        Some(kind @ ("file" | "stream")) => kind == "stream",
        Some(other) => return Err(Error::unknown("kind of Arrow output", other, ["file", "stream"])),
    };
    let schema = tree.schema();
    let fields = schema.fields().iter().zip(&tree.variables);
    let fields = fields.map(|(field, variable)| {
        Field::clone(field).with_dict_is_ordered(variable.layout.details.get(ORDERED).is_some())
    });
    let schema = Arc::new(Schema::new_with_metadata(fields.collect::<Fields>(), schema.metadata.clone()));
    let codec = tree.variables.iter().find_map(|variable| variable.layout.compression());
    let (stream, labels) = (Box::new(Stream::create(output)?), Labels::new(&schema)?);
    let writer = Writer::new(schema, codec, labels, (!is_stream).then(Footer::default), stream)?;
    writer.destination.write(if is_stream { &[] } else { FILE_START })?;
    writer.write(&writer.encoder.schema()?)?;
    Ok(Box::new(writer))
}

impl Writer {
    pub fn new(
        schema: SchemaRef,
        codec: Option<&Codec>,
        labels: Labels,
        footer: Option<Footer>,
        destination: Box<dyn Destination>,
    ) -> Result<Self> {
        Ok(Self {
            encoder: Encoder::new(schema, codec)?,
            destination,
            labels: RwLock::new(labels),
            footer: footer.map(Mutex::new),
        })
    }

    fn write(&self, message: &Encoded) -> Result<Block> {
        let start = self.destination.position();
        self.destination.write_pieces(&message.pieces.iter().map(|piece| &piece[..]).collect::<Vec<_>>())?;
        let length = self.destination.position() - start;
        Ok(Block::new(start as i64, message.header_bytes as i32, (length - message.header_bytes) as i64))
    }

    fn write_batch(&self, message: &Encoded) -> Result<()> {
        let block = self.write(message)?;
        self.footer.iter().for_each(|footer| footer.lock().batches.push(block));
        Ok(())
    }

    fn encode(&self, labels: &Labels, batches: &[RecordBatch]) -> Result<Option<Encoded>> {
        labels.keys_of(batches)?.map(|keyed| self.encoder.batch(&keyed)).transpose()
    }

    fn encode_adding(&self, labels: &mut Labels, batches: &[RecordBatch]) -> Result<Encoded> {
        labels.add(batches)?;
        self.encode(labels, batches)?.ok_or_else(|| Error::refused("a dictionary's labels cannot be told apart"))
    }
}

impl Sink for Writer {
    fn encode_rows(&self, _group: &str, batches: Batches) -> Result<Commit<'_>> {
        let mut batches = batches.collect::<Result<Vec<_>>>()?;
        batches.retain(|batch| batch.num_rows() > 0);
        if batches.is_empty() {
            return Ok(Box::new(|| Ok(())));
        }
        if self.footer.is_none() {
            let mut labels = Labels::new(self.encoder.declared())?;
            let batch = self.encode_adding(&mut labels, &batches)?;
            let dictionaries = self.encoder.dictionaries(labels.finish()?)?;
            return Ok(Box::new(move || {
                dictionaries.iter().chain([&batch]).try_for_each(|message| self.write(message).map(drop))
            }));
        }
        let keyed = self.labels.read().keys_of(&batches)?;
        Ok(match keyed.map(|keyed| self.encoder.batch(&keyed)).transpose()? {
            Some(batch) => Box::new(move || self.write_batch(&batch)),
            // New labels wait their turn, so that their order is that of the rows.
            None => Box::new(move || self.write_batch(&self.encode_adding(&mut self.labels.write(), &batches)?)),
        })
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let mut ending = END_OF_STREAM.to_vec();
        if let Some(footer) = &self.footer {
            let dictionaries = self.encoder.dictionaries(self.labels.read().finish()?)?;
            let blocks = dictionaries.iter().map(|message| self.write(message)).collect::<Result<Vec<_>>>()?;
            ending.extend(self.encoder.footer(&footer.lock(), &blocks));
        }
        self.destination.write(&ending)?;
        self.destination.finish()
    }
}
