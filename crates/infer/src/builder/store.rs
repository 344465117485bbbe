//! The buffers of a column being built.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int32Array, Int64Array, NullArray, StringArray, UInt64Array,
    make_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::DataType;
use tabgrid_core::values::{cast_exact, cast_lossy, plain_type};
use tabgrid_core::{Error, Result};

use crate::reading::{Parser, Reading};

/// Text has `ends` and `bytes`; every other type has 64 `bits` per row.
pub(super) struct Store {
    pub bits: Vec<i64>,
    /// Starts with 0, as Arrow's offsets do.
    pub ends: Vec<i32>,
    pub bytes: Vec<u8>,
    /// A set bit per null row, as far as the last of them.
    nulls: Vec<u64>,
}

impl Store {
    pub fn new(parser: Parser, rows: usize) -> Self {
        let is_text = matches!(parser, Parser::Text | Parser::Cast);
        let mut ends = Vec::with_capacity(if is_text { rows + 1 } else { 0 });
        ends.extend(is_text.then_some(0));
        Self { bits: Vec::with_capacity(if is_text { 0 } else { rows }), ends, bytes: Vec::new(), nulls: Vec::new() }
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.bits.len() + self.ends.len().saturating_sub(1)
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.mark_nulls(1);
        if self.ends.is_empty() { self.push_bits(0) } else { self.push_text(b"") }
    }

    #[inline]
    pub fn push_bits(&mut self, bits: i64) {
        self.bits.push(bits);
    }

    /// Marks as null those of the next 64 rows that are in the mask.
    #[inline]
    pub fn mark_nulls(&mut self, mask: u64) {
        if mask != 0 {
            let (word, wide) = (self.rows() / 64, u128::from(mask) << (self.rows() % 64));
            self.nulls.resize(word + 2, 0);
            self.nulls[word] |= wide as u64;
            self.nulls[word + 1] |= (wide >> 64) as u64;
        }
    }

    #[inline]
    pub fn push_text(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
        // `texts` refuses a length that wrapped.
        self.ends.push(self.bytes.len() as i32);
    }

    pub fn finish(&mut self, reading: &Reading) -> Result<ArrayRef> {
        let rows = self.rows();
        let bytes = Vec::with_capacity(self.bytes.len() + self.bytes.len() / 8);
        let full = std::mem::replace(self, Self { bytes, ..Self::new(reading.parser, rows + rows / 16) });
        let (nulls, plain) = (full.validity(), plain_type(&reading.data_type));
        let narrow = |bits: &[i64]| bits.iter().map(|bits| *bits as i32).collect::<ScalarBuffer<i32>>();
        let retyped = |array: &dyn arrow::array::Array| array.to_data().into_builder().data_type(plain.clone()).build();
        let array: ArrayRef = match reading.parser {
            Parser::Null => Arc::new(NullArray::new(rows)),
            Parser::Text | Parser::Cast => Arc::new(full.texts(nulls)?),
            Parser::Bool => {
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(rows, |row| full.bits[row] != 0), nulls))
            }
            Parser::Integer { signed: true, .. } => Arc::new(Int64Array::new(full.bits.into(), nulls)),
            Parser::Integer { .. } => Arc::new(UInt64Array::new(Buffer::from_vec(full.bits).into(), nulls)),
            Parser::Float { .. } => {
                cast_lossy(&(Arc::new(Float64Array::new(Buffer::from_vec(full.bits).into(), nulls)) as _), plain)?
            }
            Parser::Date { .. } => Arc::new(Date32Array::new(narrow(&full.bits), nulls)),
            _ if matches!(plain, DataType::Time32(_)) => {
                make_array(retyped(&Int32Array::new(narrow(&full.bits), nulls))?)
            }
            Parser::Time { .. } | Parser::Timestamp { .. } => {
                make_array(retyped(&Int64Array::new(full.bits.into(), nulls))?)
            }
        };
        cast_exact(&array, &reading.data_type)
    }

    fn validity(&self) -> Option<NullBuffer> {
        (!self.nulls.is_empty()).then(|| {
            let valid = |word: usize| (!self.nulls.get(word).copied().unwrap_or(0)).to_le();
            let bits: Vec<u64> = (0..self.rows().div_ceil(64)).map(valid).collect();
            NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(bits), 0, self.rows()))
        })
    }

    fn texts(self, nulls: Option<NullBuffer>) -> Result<StringArray> {
        if i32::try_from(self.bytes.len()).is_err() {
            return Err(Error::refused("one batch of a column holds more than 2 GiB of text"));
        }
        let is_whole = |text: &str| self.ends.iter().all(|end| text.is_char_boundary(*end as usize));
        if !simdutf8::basic::from_utf8(&self.bytes).is_ok_and(is_whole) {
            return Err(Error::damaged("the text is not UTF-8"));
        }
        // SAFETY: `ends` starts at 0 and holds the length of `bytes` after each push, which never falls and fits
        // i32. The bytes are UTF-8 and each end is a character boundary. `nulls` has one bit per row.
        Ok(unsafe {
            StringArray::new_unchecked(
                OffsetBuffer::new_unchecked(self.ends.into()),
                Buffer::from_vec(self.bytes),
                nulls,
            )
        })
    }
}
