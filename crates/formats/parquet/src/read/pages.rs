//! The pages of one column chunk, checked and decompressed.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{CompressionCodec, Encoding};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescriptor;
use tabgrid_chunked::codec::{expect_size, zstd_decode_onto};
use tabgrid_core::{Blob, Bytes, Error, Result, limits};

use super::window::{Chunk, Window};
use crate::encoding::cut_short;
use crate::footer::fault;
use crate::thrift;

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
    let window = Arc::new(Window::new(blob.clone(), range, fetched, fetch));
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
