//! Decodes a flat column of numbers or text straight into Arrow buffers.
//!
//! A page holds only the values that are not null. They are decoded densely, and spread out once a
//! batch is full.

use arrow::array::{ArrayRef, BooleanBufferBuilder};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use parquet::basic::{Encoding, Type};
use parquet::column::page::PageReader;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;
use tabgrid_core::{Bytes, Error, Result};

use super::numbers::Numbers;
use super::pages::DataPage;
use super::text::Texts;
use crate::encoding::{bits, cut_short, hybrid};
use crate::footer::fault;

/// Rows decoded at a time on the way to a row inside a page.
const SKIPPED_ROWS: usize = 8192;
/// Keys that are unpacked, checked and looked up at a time, so that they stay in the first cache.
const KEYS: usize = 2048;

/// Gathers the values of one batch.
pub trait Values: Send {
    fn set_dictionary(&mut self, plain: &Bytes, count: usize) -> Result<()>;
    /// The `count` values of a page in another encoding, as plain ones.
    fn to_plain(&self, encoding: Encoding, _bytes: &[u8], _count: usize) -> Result<Bytes> {
        Err(unlisted(encoding))
    }
    /// The first batch will hold about so many bytes of text.
    fn foresee(&mut self, _bytes: usize) {}
    fn begin(&mut self, rows: usize);
    /// Takes `count` values from the front of `plain`.
    fn push_plain(&mut self, plain: &mut Bytes, count: usize) -> Result<()>;
    /// # Safety
    /// Every key is below the count that `set_dictionary` last accepted.
    unsafe fn push_keys(&mut self, keys: &[u32]) -> Result<()>;
    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef>;
}

pub fn unlisted(encoding: Encoding) -> Error {
    Error::damaged(format!("a page has the encoding {encoding}, which the footer does not list"))
}

/// The decoder for a chunk that is read as `data_type`, if it is one of the common kinds.
pub fn values_for(chunk: &ColumnChunkMetaData, data_type: &DataType) -> Option<Box<dyn Values>> {
    let physical = chunk.column_type();
    let mut has_rle = chunk.column_descr().max_def_level() == 0;
    for encoding in chunk.encodings() {
        match encoding {
            Encoding::RLE => has_rle = true,
            Encoding::PLAIN | Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {}
            Encoding::DELTA_BINARY_PACKED if matches!(physical, Type::INT32 | Type::INT64) => {}
            #[expect(deprecated, reason = "Java's writer lists it for the levels that a column lacks")]
            Encoding::BIT_PACKED if has_rle => {}
            _ => return None,
        }
    }
    let width = data_type.primitive_width();
    Some(match (physical, data_type) {
        (Type::INT32 | Type::FLOAT, _) if width == Some(4) => Box::new(Numbers::<u32>::new(data_type)),
        (Type::INT64 | Type::DOUBLE, _) if width == Some(8) => Box::new(Numbers::<u64>::new(data_type)),
        (Type::BYTE_ARRAY, DataType::Utf8 | DataType::Binary) => Box::new(Texts::<i32>::new(data_type.is_string())),
        (Type::BYTE_ARRAY, DataType::Dictionary(keys, labels))
            if (&**keys, &**labels) == (&DataType::Int32, &DataType::Utf8) =>
        {
            Box::new(super::labels::Labels::new())
        }
        (Type::BYTE_ARRAY, DataType::LargeUtf8 | DataType::LargeBinary) => {
            Box::new(Texts::<i64>::new(data_type.is_string()))
        }
        _ => return None,
    })
}

/// The unread values of the current page.
enum Unread {
    Plain(Bytes),
    Keys(hybrid::Decoder),
}

pub struct FlatColumn {
    pages: Box<dyn PageReader>,
    column: ColumnDescPtr,
    values: Box<dyn Values>,
    labels: usize,
    keys: Vec<u32>,
    /// Of the row group, after the current page.
    later_rows: usize,
    page_rows: usize,
    /// Of the current page, whose last `page_rows` rows are unread.
    valid: Option<BooleanBuffer>,
    unread: Unread,
}

impl FlatColumn {
    pub fn new(pages: Box<dyn PageReader>, column: ColumnDescPtr, values: Box<dyn Values>, rows: usize) -> Self {
        let unread = Unread::Plain(Bytes::new());
        Self { pages, column, values, labels: 0, keys: Vec::new(), later_rows: rows, page_rows: 0, valid: None, unread }
    }

    pub fn foresee(&mut self, text_bytes: usize) {
        self.values.foresee(text_bytes);
    }

    pub fn read(&mut self, rows: usize) -> Result<ArrayRef> {
        self.values.begin(rows);
        let (mut done, mut valid) = (0, BooleanBufferBuilder::new(0));
        while done < rows {
            if self.page_rows == 0 {
                self.load_page()?;
                continue;
            }
            let taken = self.page_rows.min(rows - done);
            let mut present = taken;
            self.page_rows -= taken;
            if let Some(page) = &self.valid {
                let now = NullBuffer::new(page.slice(page.len() - self.page_rows - taken, taken));
                present -= now.null_count();
                if taken == rows {
                    self.push(present)?;
                    return self.values.finish((present < taken).then_some(now));
                } else if present < taken {
                    valid.append_n(done - valid.len(), true);
                    valid.append_buffer(now.inner());
                }
            }
            self.push(present)?;
            done += taken;
        }
        let nulls = (!valid.is_empty()).then(|| {
            valid.append_n(rows - valid.len(), true);
            NullBuffer::new(valid.finish())
        });
        self.values.finish(nulls)
    }

    /// Passes over `rows` rows, without fetching the pages that lie wholly among them.
    pub fn skip(&mut self, mut rows: usize) -> Result<()> {
        while rows > 0 {
            if self.page_rows > rows {
                let step = rows.min(SKIPPED_ROWS);
                self.read(step)?;
                rows -= step;
            } else if self.page_rows > 0 {
                rows -= std::mem::take(&mut self.page_rows);
            } else {
                let next = self.pages.peek_next_page().map_err(fault)?.ok_or_else(cut_short)?;
                match next.num_levels.filter(|count| !next.is_dict && *count <= rows) {
                    Some(count) => {
                        self.pages.skip_next_page().map_err(fault)?;
                        (rows, self.later_rows) = (rows - count, self.later_rows - count);
                    }
                    None => self.load_page()?,
                }
            }
        }
        Ok(())
    }

    fn push(&mut self, count: usize) -> Result<()> {
        match &mut self.unread {
            _ if count == 0 => Ok(()),
            Unread::Plain(plain) => self.values.push_plain(plain, count),
            Unread::Keys(decoder) => {
                self.keys.resize(self.keys.len().max(count.min(KEYS)), 0);
                (0..count).step_by(KEYS).try_for_each(|done| {
                    let keys = &mut self.keys[..KEYS.min(count - done)];
                    decoder.read(keys)?;
                    if bits::largest(keys) as usize >= self.labels {
                        return Err(Error::damaged("a page refers to a value that its dictionary lacks"));
                    }
                    // SAFETY: the largest key was just held against the dictionary's length.
                    unsafe { self.values.push_keys(keys) }
                })
            }
        }
    }

    fn load_page(&mut self) -> Result<()> {
        self.unread = Unread::Plain(Bytes::new());
        let page = self.pages.get_next_page().map_err(fault)?.ok_or_else(cut_short)?;
        let Some(DataPage { entries, definition_levels, encoding, values }) = DataPage::of(&page, &self.column)? else {
            self.labels = 0;
            self.values.set_dictionary(page.buffer(), page.num_values() as usize)?;
            self.labels = page.num_values() as usize;
            return Ok(());
        };
        let later_rows = self.later_rows.checked_sub(entries);
        self.later_rows = later_rows.ok_or_else(|| Error::damaged("a page has more rows than its row group"))?;
        self.valid = definition_levels.map(|levels| hybrid::decode_validity(&levels, entries)).transpose()?.flatten();
        self.unread = match (encoding, values.first()) {
            (Encoding::PLAIN, _) | (_, None) => Unread::Plain(values),
            (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, Some(width)) => {
                Unread::Keys(hybrid::Decoder::new(values.slice(1..), *width)?)
            }
            _ => {
                let present = self.valid.as_ref().map_or(entries, BooleanBuffer::count_set_bits);
                Unread::Plain(self.values.to_plain(encoding, &values, present)?)
            }
        };
        self.page_rows = entries;
        Ok(())
    }
}
