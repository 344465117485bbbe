//! Has the library write each row group as a small file of its own, and takes the stripe out of it.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use arrow_of_orc as old;
use orc_rust::compression::CompressionType;
use orc_rust::proto::{StripeInformation, UserMetadataItem};
use orc_rust::{ArrowWriter, ArrowWriterBuilder};
use parking_lot::Mutex;
use tabgrid_core::values::cast_exact;
use tabgrid_core::{
    Batches, Bytes, COLUMNS_KEY, Codec, Commit, Error, Group, Output, Result, ResultExt, Sink, WriteOptions,
    text_to_bytes,
};
use tabgrid_storage::Stream;

use crate::bridge;
use crate::tail::{MAGIC, Tail};

/// The type in which the library takes values of `data_type`, and gives them back when asked.
pub fn stored_type(data_type: &DataType) -> DataType {
    use DataType as T;
    match data_type {
        T::LargeUtf8 | T::Utf8View => T::Utf8,
        T::LargeBinary | T::BinaryView => T::Binary,
        T::Date64 => T::Date32,
        T::Timestamp(unit, Some(_)) => T::Timestamp(*unit, Some("UTC".into())),
        other => other.clone(),
    }
}

struct Encoder {
    fields: Fields,
    schema: old::datatypes::SchemaRef,
    compression: Option<CompressionType>,
}

struct Writer {
    encoder: Encoder,
    stream: Stream,
    tail: Mutex<Tail>,
}

pub fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    if let Some(asked) = options.compression.iter().flatten().find(|asked| asked.level().is_some()) {
        options.context.note(format!("ORC is written at the usual level of {}", asked.name()));
    }
    let compression = match tree.variables.iter().find_map(|variable| variable.layout.compression()) {
        None => None,
        Some(Codec::Gzip(_) | Codec::Zlib(_)) => Some(CompressionType::Zlib),
        Some(Codec::Zstd(_)) => Some(CompressionType::Zstd),
        Some(Codec::Snappy) => Some(CompressionType::Snappy),
        Some(Codec::Lz4) => Some(CompressionType::Lz4),
        Some(other) => {
            return Err(Error::refused(format!("ORC is not written with {other}")).help("pass `--compression zstd`"));
        }
    };
    let fields: Fields = tree
        .variables
        .iter()
        .map(|variable| Field::new(&variable.name, stored_type(&variable.data_type), true))
        .collect();
    let encoder =
        Encoder { schema: Arc::new(bridge::schema_to_orc(&Schema::new(fields.clone()))?), fields, compression };
    let mut tail = Tail::read(&encoder.file(Box::new(std::iter::empty()))?)?;
    let pairs = tree
        .attributes
        .iter()
        .map(|(key, value)| (key.as_str(), value.to_text()))
        .chain([(COLUMNS_KEY, tree.describe_columns())]);
    tail.footer.metadata = pairs
        .map(|(key, text)| UserMetadataItem { name: Some(key.into()), value: Some(text_to_bytes(&text).into()) })
        .collect();
    let stream = Stream::create(output)?;
    stream.write(MAGIC.as_bytes())?;
    Ok(Box::new(Writer { encoder, stream, tail: Mutex::new(tail) }))
}

impl Encoder {
    /// A whole file, with one stripe if there are any rows.
    fn file(&self, batches: Batches) -> Result<Bytes> {
        let mut bytes = Vec::new();
        let builder = ArrowWriterBuilder::new(&mut bytes, self.schema.clone())
            .with_batch_size(usize::MAX)
            .with_stripe_byte_size(usize::MAX);
        let builder = self.compression.into_iter().fold(builder, ArrowWriterBuilder::with_compression);
        let mut writer: ArrowWriter<_> = builder.try_build().map_err(Error::refused)?;
        for batch in batches {
            let batch = batch?;
            let stored = |(values, field): (&ArrayRef, &Arc<Field>)| {
                bridge::to_orc(&cast_exact(values, field.data_type()).in_variable(field.name())?)
            };
            let columns = batch.columns().iter().zip(&self.fields).map(stored).collect::<Result<_>>()?;
            let rows = old::array::RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            let batch = old::array::RecordBatch::try_new_with_options(self.schema.clone(), columns, &rows)
                .map_err(Error::refused)?;
            writer.write(&batch).map_err(Error::refused)?;
        }
        writer.close().map_err(Error::refused)?;
        Ok(bytes.into())
    }
}

impl Sink for Writer {
    fn encode_rows(&self, _group: &str, batches: Batches) -> Result<Commit<'_>> {
        let file = self.encoder.file(batches)?;
        let stripes = Tail::read(&file)?.footer.stripes;
        Ok(Box::new(move || {
            let footer = &mut self.tail.lock().footer;
            for stripe in stripes {
                let (start, length) =
                    (self.stream.position(), stripe.index_length() + stripe.data_length() + stripe.footer_length());
                self.stream.write(&file[stripe.offset() as usize..][..length as usize])?;
                footer.number_of_rows = Some(footer.number_of_rows() + stripe.number_of_rows());
                footer.content_length = Some(start + length);
                footer.stripes.push(StripeInformation { offset: Some(start), ..stripe });
            }
            Ok(())
        }))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.stream.write(&self.tail.into_inner().into_bytes())?;
        self.stream.finish()
    }
}
