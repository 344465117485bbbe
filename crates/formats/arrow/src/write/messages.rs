//! Encodes the schema, batches, dictionaries and the footer, each on its own.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::Buffer;
use arrow::compute::concat_batches;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::convert::{IpcSchemaEncoder, metadata_to_fb};
use arrow::ipc::writer::{
    DictionaryTracker, EncodedData, IpcDataGenerator, IpcWriteContext, IpcWriteOptions, StreamEncoder, write_message,
};
use arrow::ipc::{self, Block, CompressionType, FooterArgs, MetadataVersion};
use flatbuffers::FlatBufferBuilder;
use tabgrid_core::{Codec, Error, Result};

use crate::index::{Footer, MAGIC};

pub struct Encoded {
    pub pieces: Vec<Buffer>,
    /// What comes before the body.
    pub header_bytes: u64,
}

pub struct Encoder {
    schema: SchemaRef,
    options: IpcWriteOptions,
}

impl Encoder {
    pub fn new(schema: SchemaRef, codec: Option<&Codec>) -> Result<Self> {
        let compression = match codec {
            None => None,
            Some(Codec::Lz4) => Some(CompressionType::LZ4_FRAME),
            Some(Codec::Zstd(_)) => Some(CompressionType::ZSTD),
            Some(other) => {
                return Err(
                    Error::refused(format!("Arrow is not written with {other}")).help("pass `--compression zstd`")
                );
            }
        };
        let options = IpcWriteOptions::default().try_with_compression(compression)?;
        Ok(Self { schema, options: options.try_with_compression_level(codec.and_then(Codec::level))? })
    }

    pub fn declared(&self) -> &Schema {
        &self.schema
    }

    fn frame(&self, message: EncodedData) -> Result<Encoded> {
        let mut bytes = Vec::new();
        let (header_bytes, _) = write_message(&mut bytes, message, &self.options)?;
        Ok(Encoded { pieces: vec![bytes.into()], header_bytes: header_bytes as u64 })
    }

    pub fn schema(&self) -> Result<Encoded> {
        let mut ids = DictionaryTracker::new(true);
        self.frame(IpcDataGenerator::default().schema_to_bytes_with_dictionary_tracker(
            &self.schema,
            &mut ids,
            &self.options,
        ))
    }

    /// One message of `batches`, which have keys in place of dictionaries and are not empty.
    pub fn batch(&self, batches: &[RecordBatch]) -> Result<Encoded> {
        let schema = batches[0].schema();
        let whole = if let [only] = batches { only.clone() } else { concat_batches(&schema, batches)? };
        // This encoder does not copy buffers, but it starts with the schema, which an empty batch draws off.
        let mut encoder = StreamEncoder::try_new_with_options(&schema, self.options.clone())?;
        encoder.encode(&RecordBatch::new_empty(schema))?;
        let pieces = encoder.encode(&whole)?;
        let length = pieces
            .iter()
            .flat_map(|piece| piece.iter())
            .skip(4)
            .take(4)
            .zip(0..)
            .map(|(byte, at)| u64::from(*byte) << (8 * at));
        Ok(Encoded { header_bytes: 8 + length.sum::<u64>(), pieces })
    }

    /// The messages for the schema's dictionaries, given as empty arrays in the order of their ids.
    pub fn dictionaries(&self, dictionaries: Vec<ArrayRef>) -> Result<Vec<Encoded>> {
        if dictionaries.is_empty() {
            return Ok(Vec::new());
        }
        let batch = RecordBatch::try_from_iter(dictionaries.into_iter().map(|labels| ("", labels)))?;
        let (generator, mut ids) = (IpcDataGenerator::default(), DictionaryTracker::new(true));
        generator.schema_to_bytes_with_dictionary_tracker(batch.schema_ref(), &mut ids, &self.options);
        let (messages, _) = generator.encode(&batch, &mut ids, &self.options, &mut IpcWriteContext::default())?;
        messages.into_iter().map(|message| self.frame(message)).collect()
    }

    /// The footer, then its length and the magic bytes.
    pub fn footer(&self, footer: &Footer, dictionaries: &[Block]) -> Vec<u8> {
        let (mut builder, mut ids) = (FlatBufferBuilder::new(), DictionaryTracker::new(true));
        let fields = FooterArgs {
            version: MetadataVersion::V5,
            schema: Some(
                IpcSchemaEncoder::new()
                    .with_dictionary_tracker(&mut ids)
                    .schema_to_fb_offset(&mut builder, &self.schema),
            ),
            dictionaries: Some(builder.create_vector(dictionaries)),
            recordBatches: Some(builder.create_vector(&footer.batches)),
            custom_metadata: (!footer.metadata.is_empty()).then(|| metadata_to_fb(&mut builder, &footer.metadata)),
        };
        let root = ipc::Footer::create(&mut builder, &fields);
        builder.finish(root, None);
        let bytes = builder.finished_data();
        [bytes, &(bytes.len() as u32).to_le_bytes(), MAGIC].concat()
    }
}
