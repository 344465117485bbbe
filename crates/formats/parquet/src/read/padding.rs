//! Bounds the room that list items take beyond the bytes of their pages.
//!
//! A null item takes the whole width of its type, and a few bytes of levels can stand for billions of them.
//! So each page is measured on its way to the `parquet` crate, which would make that room unasked.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::datatypes::{DataType, Field};
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;
use tabgrid_core::values::fixed_bytes;
use tabgrid_core::values::nested::children;
use tabgrid_core::{Result, limits};

use super::pages::DataPage;
use crate::encoding::hybrid;

/// Items up to this wide are all counted as the widest, without a look at their levels.
const NARROW_BYTES: u64 = 32;

/// The room that one entry of a column chunk takes inside lists of any length, by its definition level.
pub struct Room {
    by_level: Vec<u64>,
    /// The chunk's share of one value of the field.
    width: u64,
}

impl Room {
    /// One for each leaf of `field`. `is_item` says whether it lies in a list of any length.
    pub fn of(field: &Field, is_item: bool) -> Vec<Self> {
        let (data_type, counted) = (field.data_type(), |bytes: u64| if is_item { bytes } else { 0 });
        let has_items = !matches!(data_type, DataType::Struct(_) | DataType::FixedSizeList(..));
        let inner = children(data_type).into_iter().flat_map(|child| Self::of(child, is_item || has_items));
        let mut leaves: Vec<Self> = inner.collect();
        if leaves.is_empty() {
            let width = fixed_bytes(data_type).max(1);
            leaves.push(Self { by_level: vec![counted(width)], width });
        } else if !matches!(data_type, DataType::Struct(_)) {
            for leaf in &mut leaves {
                // The level of a list with no items.
                leaf.by_level.insert(0, 0);
                leaf.width = match data_type {
                    DataType::FixedSizeList(_, size) => leaf.width.saturating_mul(*size as u64),
                    _ => size_of::<i32>() as u64,
                };
            }
        }
        if field.is_nullable() {
            leaves.iter_mut().for_each(|leaf| leaf.by_level.insert(0, counted(leaf.width)));
        }
        leaves
    }

    fn in_page(&self, page: &Page, column: &ColumnDescriptor) -> Result<u64> {
        let widest = self.by_level.iter().copied().max().unwrap_or(0);
        let data = if widest > NARROW_BYTES { DataPage::of(page, column)? } else { None };
        let Some(DataPage { entries, definition_levels: Some(levels), .. }) = data else {
            return Ok(if page.is_dictionary_page() { 0 } else { widest.saturating_mul(page.num_values().into()) });
        };
        let mut levels = hybrid::Decoder::new(levels, (i16::BITS - column.max_def_level().leading_zeros()) as u8)?;
        let (mut some, mut bytes) = ([0; 1024], 0u64);
        for done in (0..entries).step_by(some.len()) {
            let some = &mut some[..(entries - done).min(1024)];
            levels.read(some)?;
            let each = some.iter().map(|level| self.by_level.get(*level as usize).copied().unwrap_or(widest));
            bytes = each.fold(bytes, u64::saturating_add);
            if bytes > 2 * limits::CHUNK_BYTES {
                break;
            }
        }
        Ok(bytes)
    }
}

/// The bytes that list items take beyond those of their pages, in the batch being read.
#[derive(Clone, Default)]
pub struct Padding(Arc<AtomicU64>);

impl Padding {
    pub fn clear(&self) {
        self.0.store(0, Ordering::Relaxed);
    }

    pub fn add(&self, page: &Page, column: &ColumnDescriptor, room: &Room) -> Result<()> {
        let bytes = room.in_page(page, column)?.saturating_sub(page.buffer().len() as u64);
        let all = self.0.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes);
        limits::check("the room for the items of some lists", all, limits::CHUNK_BYTES).map(drop)
    }
}
