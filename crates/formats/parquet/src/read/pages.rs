//! The pages of one column chunk, fetched a few at a time, checked and decompressed.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use parquet::basic::{CompressionCodec, Encoding};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescriptor;
use tabgrid_chunked::codec::{expect_size, zstd_decode_onto};
use tabgrid_core::{Blob, Bytes, Error, Result, limits};

use crate::encoding::cut_short;
use crate::footer::fault;
use crate::thrift;

/// Fetched past the end of a page, so that the next one's header comes with it.
const HEADER_BYTES: u64 = 512;
/// The least that is worth a system call.
pub const LOCAL_FETCH: u64 = 16 << 10;

/// Where a column chunk lies in its file.
pub fn chunk_range(chunk: &ColumnChunkMetaData, blob: &dyn Blob) -> Result<Range<u64>> {
    if let Some(path) = chunk.file_path().filter(|path| !path.is_empty()) {
        return Err(Error::refused(format!("the rows are in other files, such as `{path}`")).help("read their folder"));
    }
    // Writers give 0 for a page that the chunk lacks.
    let offsets = chunk.dictionary_page_offset().into_iter().chain([chunk.data_page_offset()]);
    let start = offsets.filter(|offset| *offset != 0).min().unwrap_or(0) as u64;
    let range = start..start.saturating_add(chunk.compressed_size() as u64);
    blob.check_range(&range)?;
    Ok(range)
}

/// Opens the pages of `chunk`, of which `fetched` is the start. Further reads take at least `fetch` bytes.
pub fn open(
    blob: &Arc<dyn Blob>,
    chunk: &ColumnChunkMetaData,
    rows: usize,
    fetched: Bytes,
    fetch: u64,
) -> Result<Box<dyn PageReader>> {
    let range = chunk_range(chunk, &**blob)?;
    // The library would set up two Zstandard contexts for each chunk, which can take longer than decoding it.
    let is_zstd = chunk.compression_codec() == CompressionCodec::ZSTD;
    let located = ColumnChunkMetaData::builder(chunk.column_descr_ptr())
        .set_compression_codec(if is_zstd { CompressionCodec::UNCOMPRESSED } else { chunk.compression_codec() })
        .set_data_page_offset(range.start as i64)
        .set_total_compressed_size(chunk.compressed_size())
        .build()
        .map_err(fault)?;
    let (held, header) = (Mutex::new((range.start, fetched)), Mutex::default());
    let window = Arc::new(Window { blob: blob.clone(), end: range.end, fetch, held, header });
    let pages = SerializedPageReader::new(Arc::new(Chunk(window.clone())), &located, rows, None).map_err(fault)?;
    let unpack = move |page: &mut Page| decompress(page, &window.header.lock());
    Ok(if is_zstd { passed_through(Box::new(pages), unpack) } else { Box::new(pages) })
}

/// Decodes a Zstandard page to the size that its `header` states.
fn decompress(page: &mut Page, header: &[u8]) -> Result<()> {
    const UNCOMPRESSED_PAGE_SIZE: i16 = 2;
    let (stored, levels) = match page {
        Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
        }
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
    };
    let stated = thrift::integer_in(header, UNCOMPRESSED_PAGE_SIZE)?.ok_or_else(cut_short)?;
    let size = limits::check("a page", stated as u64, i32::MAX as u64)?;
    let (levels, values) = stored.split_at_checked(levels).ok_or_else(cut_short)?;
    let mut plain = Vec::with_capacity(size);
    plain.extend_from_slice(levels);
    // A page of nulls may have no frame at all.
    if size > levels.len() {
        zstd_decode_onto(values, &mut plain)?;
    }
    expect_size(plain.len(), size)?;
    *stored = plain.into();
    Ok(())
}

/// The pages, each after `step` has seen or changed it.
pub fn passed_through(
    pages: Box<dyn PageReader>,
    step: impl FnMut(&mut Page) -> Result<()> + Send + 'static,
) -> Box<dyn PageReader> {
    Box::new(PassedThrough(pages, step))
}

struct PassedThrough<F>(Box<dyn PageReader>, F);

impl<F: FnMut(&mut Page) -> Result<()> + Send> Iterator for PassedThrough<F> {
    type Item = parquet::errors::Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl<F: FnMut(&mut Page) -> Result<()> + Send> PageReader for PassedThrough<F> {
    fn get_next_page(&mut self) -> parquet::errors::Result<Option<Page>> {
        let mut page = self.0.get_next_page()?;
        page.iter_mut().try_for_each(&mut self.1).map_err(|error| ParquetError::External(Box::new(error)))?;
        Ok(page)
    }

    fn peek_next_page(&mut self) -> parquet::errors::Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> parquet::errors::Result<()> {
        self.0.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> parquet::errors::Result<bool> {
        self.0.at_record_boundary()
    }
}

/// A data page, cut into its parts.
pub struct DataPage {
    /// Rows, for a flat column.
    pub entries: usize,
    pub definition_levels: Option<Bytes>,
    pub encoding: Encoding,
    pub values: Bytes,
}

impl DataPage {
    /// `None` for a dictionary page.
    pub fn of(page: &Page, column: &ColumnDescriptor) -> Result<Option<Self>> {
        let mut values = page.buffer().clone();
        let mut take =
            |length: usize| if length <= values.len() { Ok(values.split_to(length)) } else { Err(cut_short()) };
        let levels = match *page {
            Page::DictionaryPage { .. } => return Ok(None),
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                take(rep_levels_byte_len as usize)?;
                take(def_levels_byte_len as usize)?
            }
            Page::DataPage { rep_level_encoding, def_level_encoding, .. } => {
                let mut levels = |highest: i16, encoding: Encoding| match encoding {
                    _ if highest == 0 => Ok(Bytes::new()),
                    Encoding::RLE => {
                        take(4).and_then(|length| take(u32::from_le(bytemuck::pod_read_unaligned(&length)) as usize))
                    }
                    _ => Err(Error::refused(format!("a page has levels in the obsolete encoding {encoding}"))),
                };
                levels(column.max_rep_level(), rep_level_encoding)?;
                levels(column.max_def_level(), def_level_encoding)?
            }
        };
        let definition_levels = (column.max_def_level() > 0).then_some(levels);
        Ok(Some(Self { entries: page.num_values() as usize, definition_levels, encoding: page.encoding(), values }))
    }
}

/// The part of a column chunk that was fetched last.
struct Window {
    blob: Arc<dyn Blob>,
    end: u64,
    fetch: u64,
    held: Mutex<(u64, Bytes)>,
    /// The page header that was read last. The library reads nothing else as a stream.
    header: Mutex<Vec<u8>>,
}

impl Window {
    /// At least `length` bytes from `start` on.
    fn from(&self, start: u64, length: usize) -> Result<Bytes> {
        let mut held = self.held.lock();
        let skipped = start.checked_sub(held.0).filter(|skipped| *skipped <= held.1.len() as u64);
        let known = skipped.map_or_else(Bytes::new, |skipped| held.1.slice(skipped as usize..));
        if known.len() >= length {
            return Ok(known);
        }
        if start + length as u64 > self.end {
            return Err(Error::damaged("a page runs past the end of its column chunk"));
        }
        let end = self.end.min(start + self.fetch.max(length as u64 + HEADER_BYTES));
        let bytes = if self.blob.is_remote() {
            [known.clone(), self.blob.read(start + known.len() as u64..end)?].concat().into()
        } else {
            self.blob.read(start..end)?
        };
        *held = (start, bytes);
        Ok(held.1.clone())
    }
}

struct Chunk(Arc<Window>);

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.0.end
    }
}

impl ChunkReader for Chunk {
    type T = Onwards;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Onwards> {
        Ok(Onwards { window: self.0.clone(), next: start, ready: Bytes::new(), used: 0, earlier: Vec::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let bytes = self.0.from(start, length).map_err(|error| ParquetError::External(Box::new(error)))?;
        if start + length as u64 == self.0.end {
            // Once its last page is decompressed, a chunk needs none of its stored bytes.
            *self.0.held.lock() = (self.0.end, Bytes::new());
        }
        Ok(bytes.slice(..length))
    }
}

/// A stream that leaves what was read from it as the window's header.
struct Onwards {
    window: Arc<Window>,
    next: u64,
    ready: Bytes,
    used: usize,
    /// What was read before `ready`.
    earlier: Vec<u8>,
}

impl Read for Onwards {
    #[inline]
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.used == self.ready.len() {
            self.earlier.extend_from_slice(&self.ready);
            (self.ready, self.used) = (self.window.from(self.next, 1)?, 0);
            self.next += self.ready.len() as u64;
        }
        let length = Read::read(&mut &self.ready[self.used..], out)?;
        self.used += length;
        Ok(length)
    }
}

impl Drop for Onwards {
    fn drop(&mut self) {
        // The library also opens streams that it does not read.
        if self.used > 0 {
            *self.window.header.lock() = [&self.earlier, &self.ready[..self.used]].concat();
        }
    }
}
