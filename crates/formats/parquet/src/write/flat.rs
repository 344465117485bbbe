//! Encodes the chunk of one flat column, a page at a time.

use std::cell::RefCell;
use std::sync::atomic::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use parquet::basic::{Encoding, Type};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use tabgrid_core::Result;
use tabgrid_core::values::{array_bytes, plain_type};

use super::bounds::Bounds;
use super::chunk::Pending;
use super::labels::Labels;
use super::numbers::NumberPages;
use super::page::Pages;
use super::physical;
use super::plan::Plan;
use super::text::TextPages;
use crate::encoding::{bits, hybrid};

/// About the most that a page of long values holds before compression.
const PAGE_BYTES: u64 = 2 << 20;

/// A thread's buffers for the page in hand.
#[derive(Default)]
pub struct Scratch {
    pub bits: Vec<i64>,
    pub keys: Vec<u32>,
    pub body: Vec<u8>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

enum Values {
    Booleans,
    Numbers(NumberPages),
    Text(TextPages),
    Labels(Labels),
}

pub struct FlatColumn<'a> {
    plan: &'a Plan,
    position: usize,
    column: ColumnDescPtr,
    values: Values,
    pages: Pages,
    bounds: Bounds,
}

impl<'a> FlatColumn<'a> {
    /// `None` for a column that the library encodes.
    pub fn new(plan: &'a Plan, position: usize) -> Option<Self> {
        let own = &plan.each[position];
        let column = own.flat.clone()?;
        let has_labels = own.categories.is_some()
            || matches!(plan.columns.declared.field(position).data_type(), DataType::Dictionary(..));
        let values = match (column.physical_type(), physical::width(&column)) {
            (Type::BOOLEAN, _) => Values::Booleans,
            (_, width) if has_labels => Values::Labels(Labels::new(own.categories.clone().unwrap_or_default(), width)),
            (_, Some(width)) => Values::Numbers(NumberPages::new(column.physical_type(), width)),
            (_, None) => Values::Text(TextPages::new(own.is_keyed.clone())),
        };
        Some(Self {
            plan,
            position,
            values,
            pages: Pages::new(own.compression, column.physical_type()),
            bounds: Bounds::new(column.clone()),
            column,
        })
    }

    /// Shows it the first pieces that it will be given.
    pub fn foresee(&mut self, pieces: &[ArrayRef]) -> Result<()> {
        let (plan, position, column) = (self.plan, self.position, &self.column);
        let Values::Labels(labels) = &mut self.values else { return Ok(()) };
        labels.foresee(pieces, &|piece| lower(plan, position, column, piece))
    }

    /// Adds the rows of `pieces` as one page, or as several if the values are long.
    pub fn add(&mut self, pieces: &[ArrayRef], is_last: bool) -> Result<()> {
        let (mut page, mut bytes) = (Vec::new(), 0);
        for piece in pieces {
            let size = if matches!(self.values, Values::Text(_)) { array_bytes(piece) } else { 0 };
            let step = piece.len().div_ceil(size.div_ceil(PAGE_BYTES).max(1) as usize);
            for start in (0..piece.len()).step_by(step) {
                if bytes >= PAGE_BYTES / 2 {
                    self.add_page(&std::mem::take(&mut page), false)?;
                    bytes = 0;
                }
                page.push(if step == piece.len() {
                    piece.clone()
                } else {
                    piece.slice(start, step.min(piece.len() - start))
                });
                bytes += size.min(PAGE_BYTES);
            }
        }
        self.add_page(&page, is_last)
    }

    fn add_page(&mut self, pieces: &[ArrayRef], is_last: bool) -> Result<()> {
        let column = &*self.column;
        let lower = |piece: &ArrayRef| lower(self.plan, self.position, column, piece);
        let lowered = || pieces.iter().map(lower).collect::<Result<Vec<_>>>();
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.body.clear();
            scratch.keys.clear();
            let (rows, nulls) = write_levels(pieces, column.max_def_level() > 0, &mut scratch.body);
            self.bounds.nulls += nulls as u64;
            let encoding = match &mut self.values {
                Values::Booleans => write_booleans(&lowered()?, &mut self.bounds, &mut scratch.body),
                Values::Numbers(pages) => pages.encode(&lowered()?, is_last, &mut self.bounds, scratch),
                Values::Text(pages) => pages.encode(&lowered()?, &mut self.bounds, scratch),
                Values::Labels(labels) => {
                    pieces.iter().try_for_each(|piece| labels.keys_of(piece, &lower, &mut scratch.keys))?;
                    Encoding::RLE_DICTIONARY
                }
            };
            if encoding == Encoding::RLE_DICTIONARY {
                let width = bits::width_of(bits::largest(&scratch.keys).into()).max(1);
                let width = width + u32::from(self.plan.for_fastparquet && width.is_multiple_of(8));
                scratch.body.push(width as u8);
                hybrid::encode(&scratch.keys, width, &mut scratch.body);
            }
            self.pages.add_data(rows, encoding, &scratch.body)
        })
    }

    pub fn finish(self) -> Result<Pending> {
        let Self { plan, position, column, values, mut pages, mut bounds } = self;
        let (own, width) = (&plan.each[position], physical::width(&column));
        let (mut text_bytes, mut dictionary, mut labels) = (None, None, None);
        match values {
            Values::Booleans => {}
            Values::Numbers(numbers) => dictionary = Some(numbers.dictionary()),
            Values::Text(text) => (text_bytes, dictionary) = (Some(text.bytes), Some(text.dictionary(&mut bounds))),
            Values::Labels(used) => {
                text_bytes = Some(used.measure(&mut bounds)).filter(|_| width.is_none());
                own.labels.fetch_max(used.dictionary.lock().count(), Ordering::Relaxed);
                labels = Some(used.dictionary);
            }
        }
        let finish = move || {
            let of_labels = labels.map(|labels| labels.lock().to_page(width));
            if let Some((count, plain)) = of_labels.or(dictionary).filter(|_| pages.have(Encoding::RLE_DICTIONARY)) {
                pages.add_dictionary(count, &plain)?;
            }
            let text_bytes = text_bytes.map(|bytes| bytes as i64);
            Ok(pages.into_chunk(column, |chunk| {
                chunk.set_statistics(bounds.finish()).set_unencoded_byte_array_data_bytes(text_bytes)
            }))
        };
        // An earlier row group may still be adding to the labels that all of them share.
        Ok(if own.categories.is_some() { Pending::Later(Box::new(finish)) } else { finish()?.into() })
    }
}

/// The values as numbers of the column's physical type, or as `Binary`.
fn lower(plan: &Plan, position: usize, column: &ColumnDescriptor, values: &ArrayRef) -> Result<ArrayRef> {
    match column.physical_type() {
        Type::BYTE_ARRAY => Ok(cast(&cast(values, plain_type(values.data_type()))?, &DataType::Binary)?),
        _ => physical::lower(values, plain_type(plan.columns.decoded[position].data_type()), column),
    }
}

/// Returns the number of rows and of nulls.
fn write_levels(pieces: &[ArrayRef], is_optional: bool, body: &mut Vec<u8>) -> (usize, usize) {
    let rows = pieces.iter().map(|piece| piece.len()).sum();
    let nulls = pieces.iter().map(|piece| piece.logical_null_count()).sum();
    let mut valid = BooleanBufferBuilder::new(0);
    for piece in pieces.iter().filter(|_| nulls > 0) {
        match piece.logical_nulls() {
            Some(own) => valid.append_buffer(own.inner()),
            None => valid.append_n(piece.len(), true),
        }
    }
    if is_optional {
        hybrid::encode_validity(valid.as_slice(), rows, nulls, body);
    }
    (rows, nulls)
}

fn write_booleans(pieces: &[ArrayRef], bounds: &mut Bounds, body: &mut Vec<u8>) -> Encoding {
    let mut dense = BooleanBufferBuilder::new(0);
    for piece in pieces.iter().map(AsArray::as_boolean) {
        match piece.nulls() {
            None => dense.append_buffer(piece.values()),
            Some(_) => piece.iter().flatten().for_each(|value| dense.append(value)),
        }
    }
    let dense = dense.finish();
    let set = dense.count_set_bits();
    bounds.add_numbers(&[0, 1][usize::from(set == dense.len())..=usize::from(set > 0)]);
    body.extend_from_slice(dense.values());
    Encoding::PLAIN
}

/// Appends the values that are not null.
#[inline]
pub fn keep_valid<T: Copy, U: Copy + Default>(
    values: &[T],
    nulls: Option<&NullBuffer>,
    widen: impl Fn(T) -> U,
    out: &mut Vec<U>,
) {
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else {
        return out.extend(values.iter().map(|value| widen(*value)));
    };
    let mut kept = [U::default(); 64];
    for (run, mut word) in values.chunks(64).zip(nulls.inner().bit_chunks().iter_padded()) {
        // Every value is stored, and a null one is overwritten by the next: no branch to mispredict.
        let mut count = 0;
        for value in run {
            kept[count % 64] = widen(*value);
            (count, word) = (count + (word & 1) as usize, word >> 1);
        }
        out.extend_from_slice(&kept[..count]);
    }
}
