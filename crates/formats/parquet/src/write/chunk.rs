//! A column chunk that is encoded and has no place in a file yet.

use parquet::basic::{EncodingMask, Type};
use parquet::file::metadata::{ColumnChunkMetaData, ColumnChunkMetaDataBuilder};
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescPtr;
use tabgrid_core::{Bytes, Result};
use tabgrid_storage::Destination;

use super::bounds::counts_only;
use crate::footer::fault;
use crate::read::statistics::has_true_bounds;

pub struct Chunk {
    /// All but offsets and stored size.
    pub metadata: ColumnChunkMetaDataBuilder,
    /// The length of the dictionary page that the bytes start with, or 0.
    pub dictionary_bytes: u64,
    pub bytes: Vec<Bytes>,
}

/// A chunk, or what makes it once those before it are written.
pub enum Pending {
    Ready(Box<Chunk>),
    Later(Box<dyn FnOnce() -> Result<Chunk> + Send>),
}

impl From<Chunk> for Pending {
    fn from(chunk: Chunk) -> Self {
        Self::Ready(Box::new(chunk))
    }
}

impl Pending {
    pub fn resolve(self) -> Result<Chunk> {
        match self {
            Self::Ready(chunk) => Ok(*chunk),
            Self::Later(make) => make(),
        }
    }
}

impl Chunk {
    /// A chunk that lay at `start` in another file, as one of `column`. Its page index and Bloom filter stay behind.
    pub fn copy(old: &ColumnChunkMetaData, start: u64, bytes: Bytes, column: ColumnDescPtr) -> Self {
        let is_int96 = column.physical_type() == Type::INT96;
        let mut metadata = ColumnChunkMetaData::builder(column)
            .set_encodings_mask(EncodingMask::clone(old.encodings_mask()))
            .set_compression_codec(old.compression_codec())
            .set_num_values(old.num_values())
            .set_total_uncompressed_size(old.uncompressed_size())
            .set_unencoded_byte_array_data_bytes(old.unencoded_byte_array_data_bytes());
        if let Some(pages) = old.page_encoding_stats() {
            metadata = metadata.set_page_encoding_stats(pages.clone());
        }
        if let Some(stored) = old.statistics() {
            metadata = metadata.set_statistics(match stored {
                _ if is_int96 => Statistics::int96(None, None, None, stored.null_count_opt(), false),
                _ if has_true_bounds(stored, old.column_descr()) => stored.clone(),
                _ => counts_only(old.column_type(), stored.null_count_opt(), stored.nan_count_opt()),
            });
        }
        Self { metadata, dictionary_bytes: (old.data_page_offset() as u64).saturating_sub(start), bytes: vec![bytes] }
    }

    pub fn write(self, destination: &dyn Destination) -> Result<ColumnChunkMetaData> {
        let start = destination.position();
        destination.write_pieces(&self.bytes.iter().map(|page| &page[..]).collect::<Vec<_>>())?;
        let metadata = self.metadata.set_dictionary_page_offset((self.dictionary_bytes > 0).then_some(start as i64));
        let metadata = metadata.set_data_page_offset((start + self.dictionary_bytes) as i64);
        metadata.set_total_compressed_size((destination.position() - start) as i64).build().map_err(fault)
    }
}
