//! The footer: found from the end of a file, changed field by field, and written back.
//!
//! Invariant: a field that no change concerns keeps its bytes. The `parquet` crate's writer would
//! relabel the order of float columns, after which other readers ignore their statistics.

use std::sync::Arc;

use arrow::datatypes::Schema;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetMetaDataWriter,
    RowGroupMetaData,
};
use parquet::schema::types::SchemaDescriptor;
use tabgrid_core::{Blob, Bytes, Error, Result, ResultExt, bytes_to_text, limits, text_to_bytes};

use crate::thrift::{Struct, Structs};

pub const MAGIC: &[u8] = b"PAR1";
pub const ENCRYPTED: &[u8] = b"PARE";
/// The footer's length, then the magic bytes.
pub const TRAILER_BYTES: u64 = 8;
/// Read at once from the end, in the hope that it holds the whole footer.
const TAIL_BYTES: u64 = 64 << 10;

// Field ids from `parquet.thrift`.
const SCHEMA: i16 = 2;
const ROWS: i16 = 3;
const ROW_GROUPS: i16 = 4;
const PAIRS: i16 = 5;
const COLUMN_ORDERS: i16 = 7;
const ENCRYPTION: i16 = 8;
const KEY: i16 = 1;
const VALUE: i16 = 2;
const CHILDREN: i16 = 5;
const ORDINAL: i16 = 7;
const TYPE_ORDER: i16 = 1;

/// Turns the `parquet` crate's error into ours.
pub fn fault(error: ParquetError) -> Error {
    match error {
        ParquetError::General(cause) | ParquetError::EOF(cause) | ParquetError::ArrowError(cause) => {
            Error::damaged(cause)
        }
        ParquetError::NYI(cause) => Error::refused(cause),
        other => Error::from_library(&other),
    }
}

pub fn trailer(length: u64) -> Result<Vec<u8>> {
    let length = limits::check("the footer", length, limits::HEADER_BYTES)? as u32;
    Ok([&length.to_le_bytes(), MAGIC].concat())
}

/// A footer as it lies in a file.
pub struct Stored {
    pub start: u64,
    /// Without whatever an interrupted edit left between it and the trailer.
    pub bytes: Bytes,
}

#[derive(Clone)]
pub struct Footer {
    /// All but the key-value pairs.
    fields: Struct,
    pairs: Vec<(String, Option<String>)>,
    /// The row groups that follow those in `fields`.
    added: Vec<Structs>,
}

impl Footer {
    /// The footer of a file with no rows.
    pub fn new(schema: &Arc<SchemaDescriptor>) -> Result<Self> {
        let mut fields = encoded_by_library(schema, Vec::new())?;
        let mut order = Struct::default();
        order.set_struct(TYPE_ORDER, &Struct::default());
        fields.set_structs(COLUMN_ORDERS, &[std::iter::repeat_n(order, schema.num_columns()).collect()]);
        Ok(Self { fields, pairs: Vec::new(), added: Vec::new() })
    }

    pub fn read(file: &dyn Blob) -> Result<(Self, Stored)> {
        let size = file.size();
        let tail_start = size.saturating_sub(TAIL_BYTES);
        let tail = file.read(tail_start..size)?;
        let length = match tail.last_chunk::<8>() {
            Some([a, b, c, d, magic @ ..]) if magic == MAGIC => u64::from(u32::from_le_bytes([*a, *b, *c, *d])),
            _ if tail.ends_with(ENCRYPTED) => return Err(encrypted()),
            _ => {
                return Err(Error::damaged(
                    "the file does not end with a Parquet footer: it is cut short or unfinished",
                ));
            }
        };
        let end = size - TRAILER_BYTES;
        let start = end.checked_sub(length).filter(|start| *start >= MAGIC.len() as u64).ok_or_else(|| {
            Error::damaged(format!("the footer is said to take {length} bytes, and the file has only {size}"))
        })?;
        limits::check("the footer", length, limits::HEADER_BYTES)?;
        let bytes = match start.checked_sub(tail_start) {
            Some(inside) => tail.slice(inside as usize..(inside + length) as usize),
            None => file.read(start..end)?,
        };
        let (mut fields, length) = Struct::parse(&bytes)?;
        let text = |pair: &Struct, id| pair.binary(id).map(|bytes| bytes_to_text(bytes).into_owned());
        let pair = |pair: Struct| (text(&pair, KEY).unwrap_or_default(), text(&pair, VALUE));
        let pairs = fields.structs(PAIRS)?.iter().map(|each| each.map(pair)).collect::<Result<_>>()?;
        fields.remove(PAIRS);
        Ok((Self { fields, pairs, added: Vec::new() }, Stored { start, bytes: bytes.slice(..length) }))
    }

    /// The schema and the row groups.
    pub fn metadata(&self) -> Result<ParquetMetaData> {
        if self.fields.has(ENCRYPTION) {
            return Err(encrypted());
        }
        self.check_nesting()?;
        // A copied column chunk keeps its page counts, by which fastparquet knows categories.
        let options = ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false);
        let metadata = ParquetMetaDataReader::decode_metadata_with_options(&self.fields.to_bytes(), Some(&options))
            .map_err(fault)?;
        // A null takes this room too, so the file's size does not bound it.
        for column in metadata.file_metadata().schema_descr().columns() {
            if column.physical_type() == Type::FIXED_LEN_BYTE_ARRAY {
                limits::check("each value", column.type_length().max(0) as u64, limits::FIELD_BYTES)
                    .in_variable(column.name())?;
            }
        }
        Ok(metadata)
    }

    /// The schema is a flat list, which the library turns into a tree by recursion.
    fn check_nesting(&self) -> Result<()> {
        let mut awaited: Vec<i64> = Vec::new();
        for element in self.fields.structs(SCHEMA)?.iter() {
            while awaited.pop_if(|left| *left <= 0).is_some() {}
            if let Some(left) = awaited.last_mut() {
                *left -= 1;
            }
            awaited.push(element?.integer(CHILDREN).unwrap_or(0));
            // A list takes two of Parquet's levels.
            limits::check_nesting("the columns' types", awaited.len().saturating_sub(2) / 2)?;
        }
        Ok(())
    }

    /// Adds row groups after those that it has, and sets the file's number of rows.
    pub fn add_row_groups(
        &mut self,
        schema: &Arc<SchemaDescriptor>,
        groups: Vec<RowGroupMetaData>,
        rows: u64,
    ) -> Result<()> {
        let old = self.fields.structs(ROW_GROUPS)?;
        // Some readers refuse a file in which only some row groups are numbered.
        let numbered = old.iter().next().transpose()?.is_none_or(|first| first.has(ORDINAL));
        let number = |(group, ordinal): (RowGroupMetaData, u64)| match i16::try_from(ordinal) {
            Ok(ordinal) if numbered => group.into_builder().set_ordinal(ordinal.into()).build().map_err(fault),
            _ => Ok(group),
        };
        let first = old.count() + self.added.iter().map(Structs::count).sum::<u64>();
        let groups = groups.into_iter().zip(first..).map(number).collect::<Result<_>>()?;
        self.added.push(encoded_by_library(schema, groups)?.structs(ROW_GROUPS)?.detached());
        self.fields.set_i64(ROWS, rows as i64);
        Ok(())
    }

    /// The key-value pairs in order, without the Arrow schema.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.pairs.iter().map(|(key, value)| (key.as_str(), value.as_deref().unwrap_or_default()));
        pairs.filter(|(key, _)| *key != ARROW_SCHEMA_META_KEY)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().rfind(|(other, _)| other == key)?.1.as_deref()
    }

    /// Sets a pair where it stands, or at the end; `None` removes it.
    pub fn set(&mut self, key: &str, value: Option<String>) {
        let place = self.pairs.iter().position(|(other, _)| other == key).unwrap_or(self.pairs.len());
        self.pairs.retain(|(other, _)| other != key);
        if value.is_some() {
            self.pairs.insert(place, (key.into(), value));
        }
    }

    /// The Arrow schema that the writer left, if there is one that can be read.
    pub fn hint(&self) -> Option<Schema> {
        let message = BASE64_STANDARD.decode(self.get(ARROW_SCHEMA_META_KEY)?).ok()?;
        arrow::ipc::convert::try_schema_from_ipc_buffer(&message).ok()
    }

    pub fn set_hint(&mut self, hint: &Schema) {
        self.set(ARROW_SCHEMA_META_KEY, Some(encode_arrow_schema(hint)));
    }

    /// The footer, then its trailer.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let encode = |(key, value): &(String, Option<String>)| {
            let mut pair = Struct::default();
            pair.set_binary(KEY, &text_to_bytes(key));
            if let Some(value) = value {
                pair.set_binary(VALUE, &text_to_bytes(value));
            }
            pair
        };
        if !self.added.is_empty() {
            self.added.insert(0, self.fields.structs(ROW_GROUPS)?);
            self.fields.set_structs(ROW_GROUPS, &std::mem::take(&mut self.added));
        }
        if !self.pairs.is_empty() {
            self.fields.set_structs(PAIRS, &[self.pairs.iter().map(encode).collect::<Structs>()]);
        }
        let mut bytes = self.fields.to_bytes();
        bytes.extend(trailer(bytes.len() as u64)?);
        Ok(bytes)
    }
}

fn encrypted() -> Error {
    Error::refused("the file is encrypted").help("decrypt it with the tool that wrote it")
}

fn encoded_by_library(schema: &Arc<SchemaDescriptor>, groups: Vec<RowGroupMetaData>) -> Result<Struct> {
    let writer = concat!("tabgrid version ", env!("CARGO_PKG_VERSION"));
    let file = FileMetaData::new(1, 0, Some(writer.into()), None, schema.clone(), None);
    let mut bytes = Vec::new();
    ParquetMetaDataWriter::new(&mut bytes, &ParquetMetaData::new(file, groups)).finish().map_err(fault)?;
    Ok(Struct::parse(&bytes.into())?.0)
}
