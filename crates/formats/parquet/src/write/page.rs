//! Compresses pages and puts a header, with a checksum, before each.
//!
//! Data pages are of version 1, which every reader reads right.

use std::borrow::Cow;

use parquet::basic::{BrotliLevel, Compression, Encoding, GzipLevel, PageType, Type, ZstdLevel};
use parquet::file::metadata::{ColumnChunkMetaData, ColumnChunkMetaDataBuilder, PageEncodingStats};
use parquet::schema::types::ColumnDescPtr;
use tabgrid_chunked::Filter;
use tabgrid_chunked::codec::{gzip_encode, zstd_encode_numbers};
use tabgrid_core::{Bytes, Codec, Error, Result};

use super::chunk::Chunk;
use crate::footer::fault;
use crate::thrift::Struct;

const GZIP_LEVEL: i32 = 6;

pub fn compression_of(codec: Option<&Codec>) -> Result<Compression> {
    Ok(match codec {
        None => Compression::UNCOMPRESSED,
        Some(Codec::Snappy) => Compression::SNAPPY,
        Some(Codec::Lz4) => Compression::LZ4_RAW,
        Some(Codec::Zstd(level)) => {
            Compression::ZSTD(ZstdLevel::try_new(level.unwrap_or(Filter::ZSTD_LEVEL)).map_err(fault)?)
        }
        Some(Codec::Gzip(level) | Codec::Zlib(level)) => {
            Compression::GZIP(GzipLevel::try_new(level.unwrap_or(GZIP_LEVEL) as u32).map_err(fault)?)
        }
        Some(Codec::Other(name)) if name == "brotli" => Compression::BROTLI(BrotliLevel::default()),
        Some(other) => {
            return Err(
                Error::refused(format!("Parquet is not written with {other}")).help("pass `--compression zstd`")
            );
        }
    })
}

pub fn can_compress(compression: Compression) -> bool {
    !matches!(compression, Compression::BROTLI(_))
}

/// `plain` ends with floats of `float_bytes` bytes, unless that is 0.
fn compress(compression: Compression, plain: &[u8], float_bytes: usize) -> Result<Cow<'_, [u8]>> {
    Ok(Cow::Owned(match compression {
        Compression::UNCOMPRESSED => return Ok(plain.into()),
        Compression::ZSTD(level) => zstd_encode_numbers(plain, float_bytes, level.compression_level())?,
        Compression::GZIP(level) => gzip_encode(plain, level.compression_level() as i32)?,
        Compression::SNAPPY => snap::raw::Encoder::new().compress_vec(plain).map_err(Error::refused)?,
        Compression::LZ4_RAW => lz4_flex::block::compress(plain),
        other => return Err(Error::refused(format!("Parquet is not written with {other}"))),
    }))
}

/// The pages of one column chunk.
pub struct Pages {
    compression: Compression,
    /// The size of one value if they are floats, or else 0.
    float_bytes: usize,
    bytes: Vec<Bytes>,
    dictionary_bytes: u64,
    uncompressed: u64,
    rows: u64,
    counts: Vec<PageEncodingStats>,
}

impl Pages {
    pub fn new(compression: Compression, physical: Type) -> Self {
        let float_bytes = match physical {
            Type::FLOAT => 4,
            Type::DOUBLE => 8,
            _ => 0,
        };
        Self {
            compression,
            float_bytes,
            bytes: Vec::new(),
            dictionary_bytes: 0,
            uncompressed: 0,
            rows: 0,
            counts: Vec::new(),
        }
    }

    pub fn have(&self, encoding: Encoding) -> bool {
        self.counts.iter().any(|count| count.encoding == encoding)
    }

    pub fn add_data(&mut self, rows: usize, encoding: Encoding, body: &[u8]) -> Result<()> {
        let (mut about, levels) = (Struct::default(), Encoding::RLE as i32);
        about.set_i32(1, rows as i32).set_i32(2, encoding as i32).set_i32(3, levels).set_i32(4, levels);
        let page = self.page(PageType::DATA_PAGE, (5, &about), body, encoding)?;
        self.bytes.push(page);
        self.rows += rows as u64;
        match self.counts.iter_mut().find(|count| count.encoding == encoding) {
            Some(count) => count.count += 1,
            None => self.counts.push(PageEncodingStats { page_type: PageType::DATA_PAGE, encoding, count: 1 }),
        }
        Ok(())
    }

    /// Puts the dictionary before the data pages, once they are all there.
    pub fn add_dictionary(&mut self, labels: usize, plain: &[u8]) -> Result<()> {
        let mut about = Struct::default();
        about.set_i32(1, labels as i32).set_i32(2, Encoding::PLAIN as i32);
        let page = self.page(PageType::DICTIONARY_PAGE, (7, &about), plain, Encoding::PLAIN)?;
        self.dictionary_bytes = page.len() as u64;
        self.bytes.insert(0, page);
        self.counts
            .insert(0, PageEncodingStats { page_type: PageType::DICTIONARY_PAGE, encoding: Encoding::PLAIN, count: 1 });
        Ok(())
    }

    /// The field ids are those of `PageHeader` in `parquet.thrift`.
    fn page(&mut self, kind: PageType, (id, about): (i16, &Struct), body: &[u8], encoding: Encoding) -> Result<Bytes> {
        let size = |bytes: &[u8]| {
            i32::try_from(bytes.len()).map_err(|_| Error::refused("one page of values takes more than 2 GB"))
        };
        let mut header = Struct::default();
        header.set_i32(1, kind as i32).set_i32(2, size(body)?).set_struct(id, about);
        let stored = compress(self.compression, body, if encoding == Encoding::PLAIN { self.float_bytes } else { 0 })?;
        let header = header.set_i32(3, size(&stored)?).set_i32(4, crc32fast::hash(&stored) as i32).to_bytes();
        self.uncompressed += (header.len() + body.len()) as u64;
        Ok([&header, &*stored].concat().into())
    }

    pub fn into_chunk(
        self,
        column: ColumnDescPtr,
        describe: impl FnOnce(ColumnChunkMetaDataBuilder) -> ColumnChunkMetaDataBuilder,
    ) -> Chunk {
        let metadata = ColumnChunkMetaData::builder(column)
            .set_compression(self.compression)
            .set_encodings(self.counts.iter().map(|count| count.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(self.counts)
            .set_num_values(self.rows as i64)
            .set_total_uncompressed_size(self.uncompressed as i64);
        Chunk { metadata: describe(metadata), dictionary_bytes: self.dictionary_bytes, bytes: self.bytes }
    }
}
