//! Writes one stripe per row group, encoded and compressed on the calling worker.

use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray};
use arrow::datatypes::{DataType, Field, Fields};
use parking_lot::Mutex;
use prost::Message;
use tabgrid_core::values::cast_exact;
use tabgrid_core::{Batches, COLUMNS_KEY, Commit, Group, Output, Result, ResultExt, Sink, WriteOptions, text_to_bytes};
use tabgrid_storage::Stream;

use crate::codec::Compression;
use crate::encode::Column;
use crate::proto::{Footer, Pair, PostScript, Stripe, StripeFooter};
use crate::schema::{stored_type, to_types};
use crate::tail::{MAGIC, Tail};

/// Readers work around the faults of earlier writers' versions.
const WRITER_VERSION: u32 = 6;
const PROLEPTIC_GREGORIAN: i32 = 2;

struct Writer {
    fields: Fields,
    compression: Compression,
    stream: Stream,
    tail: Mutex<Tail>,
}

pub fn create(output: &Output, tree: &Group, _options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let mut postscript = PostScript {
        version: vec![0, 12],
        writer_version: Some(WRITER_VERSION),
        magic: Some(MAGIC.into()),
        ..PostScript::default()
    };
    let compression =
        Compression::choose(tree.variables.iter().find_map(|variable| variable.layout.compression()), &mut postscript)?;
    let fields: Fields = tree
        .variables
        .iter()
        .map(|variable| Field::new(&variable.name, stored_type(&variable.data_type), true))
        .collect();
    let pairs = tree
        .attributes
        .iter()
        .map(|(key, value)| (key.as_str(), value.to_text()))
        .chain([(COLUMNS_KEY, tree.describe_columns())]);
    let footer = Footer {
        header_length: Some(MAGIC.len() as u64),
        content_length: Some(MAGIC.len() as u64),
        types: to_types(&DataType::Struct(fields.clone()))?,
        metadata: pairs
            .map(|(key, text)| Pair { name: Some(key.into()), value: Some(text_to_bytes(&text).into()) })
            .collect(),
        rows: Some(0),
        calendar: Some(PROLEPTIC_GREGORIAN),
        ..Footer::default()
    };
    let stream = Stream::create(output)?;
    stream.write(MAGIC.as_bytes())?;
    Ok(Box::new(Writer {
        fields,
        tail: Mutex::new(Tail { footer, postscript, compression: compression.clone() }),
        compression,
        stream,
    }))
}

impl Sink for Writer {
    fn encode_rows(&self, _group: &str, batches: Batches) -> Result<Commit<'_>> {
        let (mut root, mut rows) = (Column::new(&DataType::Struct(self.fields.clone())), 0);
        for batch in batches {
            let batch = batch?;
            let stored = |(values, field): (&ArrayRef, &Arc<Field>)| {
                cast_exact(values, field.data_type()).in_variable(field.name())
            };
            let columns = batch.columns().iter().zip(&self.fields).map(stored).collect::<Result<_>>()?;
            root.add(
                &(Arc::new(StructArray::try_new_with_length(self.fields.clone(), columns, None, batch.num_rows())?)
                    as ArrayRef),
            )?;
            rows += batch.num_rows() as u64;
        }
        if rows == 0 {
            return Ok(Box::new(|| Ok(())));
        }
        let (mut listing, mut bytes) =
            (StripeFooter { writer_timezone: Some("GMT".into()), ..StripeFooter::default() }, Vec::new());
        root.finish(&self.compression, &mut listing, &mut bytes)?;
        let data_length = bytes.len() as u64;
        self.compression.compress(&listing.encode_to_vec(), &mut bytes)?;
        Ok(Box::new(move || {
            let footer = &mut self.tail.lock().footer;
            footer.stripes.push(Stripe {
                offset: Some(self.stream.position()),
                index_length: Some(0),
                data_length: Some(data_length),
                footer_length: Some(bytes.len() as u64 - data_length),
                rows: Some(rows),
            });
            self.stream.write(&bytes)?;
            (footer.rows, footer.content_length) = (Some(footer.rows() + rows), Some(self.stream.position()));
            Ok(())
        }))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.stream.write(&self.tail.into_inner().into_bytes()?)?;
        self.stream.finish()
    }
}
