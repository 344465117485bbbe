//! How each column of a file is written, settled before its first new row group.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, Field, Fields, Schema};
use parking_lot::Mutex;
use parquet::basic::{Compression, Encoding, PageType, Type};
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;
use tabgrid_core::{Bytes, Codec, Result, WriteOptions};

use super::dictionary::Strings;
use super::page::{self, compression_of};
use crate::footer::{Footer, fault};
use crate::pandas::{self, Pandas};
use crate::read::{File, pages};
use crate::schema::Columns;

/// Up to half of a part of this size waits to fill a page.
const PART_BYTES: u64 = 64 << 20;

pub struct Plan {
    pub columns: Arc<Columns>,
    pub each: Vec<ColumnPlan>,
    /// The most decoded bytes that wait to fill a page.
    pub waiting_bytes: u64,
    /// fastparquet takes short cuts through files that it began, and they hold only for pages like its own.
    pub for_fastparquet: bool,
}

pub struct ColumnPlan {
    pub compression: Compression,
    /// Its one column chunk, if this crate encodes it.
    pub flat: Option<ColumnDescPtr>,
    /// The labels of a pandas category, which only ever grow. fastparquet reads the keys of every row group
    /// against the dictionary of the last.
    pub categories: Option<Arc<Mutex<Strings>>>,
    /// Whether its text has a dictionary. That is the same in every row group.
    pub is_keyed: Arc<OnceLock<bool>>,
    /// The most labels in any one dictionary so far.
    pub labels: AtomicUsize,
}

impl Plan {
    pub fn new(
        columns: Arc<Columns>,
        codecs: impl Iterator<Item = Option<Codec>>,
        described: &Pandas,
        options: &WriteOptions,
    ) -> Result<Self> {
        let categorical: HashSet<&str> = described.categories().map(|(name, _)| name).collect();
        let plan = |(column, codec): (usize, Option<Codec>)| {
            let compression = compression_of(codec.as_ref())?;
            let is_common =
                |leaf: &ColumnDescPtr| !matches!(leaf.physical_type(), Type::INT96 | Type::FIXED_LEN_BYTE_ARRAY);
            let flat = columns.flat_leaf(column).map(|(_, leaf)| leaf).filter(is_common);
            let flat = flat.filter(|leaf| {
                let is_byte_decimal = leaf.physical_type() == Type::BYTE_ARRAY && leaf.type_precision() > 0;
                page::can_compress(compression) && !is_byte_decimal && !columns.decoded[column].data_type().is_null()
            });
            let is_category = flat
                .as_ref()
                .is_some_and(|leaf| leaf.physical_type() != Type::BOOLEAN && categorical.contains(leaf.name()));
            Ok(ColumnPlan {
                compression,
                flat,
                categories: is_category.then(Arc::default),
                is_keyed: Arc::default(),
                labels: AtomicUsize::new(0),
            })
        };
        let each = codecs.enumerate().map(plan).collect::<Result<_>>()?;
        let waiting_bytes = options.context.part_bytes_for(columns.decoded.len(), PART_BYTES) / 2;
        Ok(Self { columns, each, waiting_bytes, for_fastparquet: false })
    }

    /// Makes the new rows fit those that `file` has.
    pub fn follow(&mut self, file: &File) -> Result<()> {
        self.for_fastparquet = file.written_by("fastparquet");
        let Some(last) = file.metadata.row_groups().last() else { return Ok(()) };
        for (plan, leaves) in self.each.iter().zip(&file.columns.leaves) {
            plan.is_keyed.get_or_init(|| keyed(last.column(leaves.start)) != Some(false));
            let (Some(categories), Some(leaf)) = (&plan.categories, &plan.flat) else { continue };
            let mut pages = pages::open(
                &file.blob,
                last.column(leaves.start),
                last.num_rows() as usize,
                Bytes::new(),
                pages::LOCAL_FETCH,
            )?;
            if let Some(Page::DictionaryPage { buf, num_values, .. }) = pages.get_next_page().map_err(fault)? {
                categories.lock().add_plain(&buf, num_values as usize, super::physical::width(leaf))?;
            }
        }
        Ok(())
    }

    /// Keeps pandas' and Arrow's descriptions true of a file that now has `rows` rows.
    pub fn describe(&self, footer: &mut Footer, rows: u64) {
        let labels = |column: usize| self.each[column].labels.load(Ordering::Relaxed);
        let named = |name: &str| self.columns.declared.index_of(name).ok().map(labels);
        let described = Pandas::parse(footer.get(pandas::KEY)).updated(rows, &named);
        if let Some(old) = footer.hint().filter(|hint| hint.fields().len() == self.each.len()) {
            let fields: Fields =
                old.fields().iter().enumerate().map(|(column, field)| with_room_for(field, labels(column))).collect();
            let mut hint = Schema::new_with_metadata(fields, old.metadata.clone());
            if let Some(described) = &described {
                hint.metadata.insert(pandas::KEY, described);
            }
            if hint != old {
                footer.set_hint(&hint);
            }
        }
        if described.is_some() {
            footer.set(pandas::KEY, described);
        }
    }
}

/// Whether all of a chunk's data pages hold keys, or none does; `None` if some do.
pub fn keyed(chunk: &ColumnChunkMetaData) -> Option<bool> {
    let is_keys = |encoding| matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY);
    let mut pages = chunk.page_encoding_stats().into_iter().flatten();
    let has_values = pages.any(|pages| pages.page_type != PageType::DICTIONARY_PAGE && !is_keys(pages.encoding));
    let has_keys = chunk.encodings().any(is_keys);
    (!(has_keys && has_values)).then_some(has_keys)
}

/// The field, with wider keys if it is a dictionary whose keys cannot count `labels` labels.
fn with_room_for(field: &Field, labels: usize) -> Field {
    let DataType::Dictionary(keys, values) = field.data_type() else { return field.clone() };
    let bits = 8 * keys.primitive_width().unwrap_or(8) - usize::from(keys.is_signed_integer());
    if bits >= 31 || labels < 1 << bits {
        return field.clone();
    }
    field.clone().with_data_type(DataType::Dictionary(Box::new(DataType::Int32), values.clone()))
}
