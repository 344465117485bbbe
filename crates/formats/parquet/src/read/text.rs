//! Text and binary values, each stored after its length.
//!
//! Invariant: text is checked to be UTF-8 once, as a dictionary or as a batch, before Arrow sees it.

use std::sync::Arc;

use arrow::array::{ArrayRef, GenericBinaryArray, GenericStringArray, OffsetSizeTrait};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use tabgrid_core::values::{SHORT_BYTES, append_span, check_offset, gather_bytes};
use tabgrid_core::{Bytes, Error, Result};

use super::flat::Values;
use super::spread::spread;
use crate::encoding::cut_short;

/// Values end to end. `offsets` starts at zero, rises, and ends at the length of `bytes`.
struct Packed<O> {
    offsets: Vec<O>,
    bytes: Vec<u8>,
}

impl<O: OffsetSizeTrait> Packed<O> {
    fn new(count: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(count + 1);
        offsets.push(O::zero());
        Self { offsets, bytes: Vec::with_capacity(bytes + SHORT_BYTES) }
    }

    /// Appends `count` plain values, and returns the bytes that they took.
    fn push_plain(&mut self, plain: &[u8], count: usize) -> Result<usize> {
        let mut rest = plain;
        for _ in 0..count {
            let (length, value) = rest.split_first_chunk().ok_or_else(cut_short)?;
            let length = u32::from_le_bytes(*length) as usize;
            rest = value.get(length..).ok_or_else(cut_short)?;
            append_span(&mut self.bytes, value, 0..length);
            self.offsets.push(O::usize_as(self.bytes.len()));
        }
        check_offset::<O>(self.bytes.len())?;
        Ok(plain.len() - rest.len())
    }

    fn is_utf8(&self) -> bool {
        let starts_character = |text: &str| self.offsets.iter().all(|offset| text.is_char_boundary(offset.as_usize()));
        self.bytes.is_ascii() || simdutf8::basic::from_utf8(&self.bytes).is_ok_and(starts_character)
    }
}

pub struct Texts<O> {
    is_text: bool,
    /// Padded, so that the last labels too are copied without a call.
    dictionary: Packed<O>,
    dictionary_is_utf8: bool,
    dense: Packed<O>,
    is_checked: bool,
    /// The bytes of the last batch, as a guess at those of the next.
    expected: usize,
}

impl<O: OffsetSizeTrait> Texts<O> {
    pub fn new(is_text: bool) -> Self {
        Self {
            is_text,
            dictionary: Packed::new(0, 0),
            dictionary_is_utf8: true,
            dense: Packed::new(0, 0),
            is_checked: true,
            expected: 0,
        }
    }
}

impl<O: OffsetSizeTrait> Values for Texts<O> {
    fn set_dictionary(&mut self, plain: &Bytes, count: usize) -> Result<()> {
        let mut dictionary = Packed::new(count.min(plain.len() / 4), plain.len());
        dictionary.push_plain(plain, count)?;
        self.dictionary_is_utf8 = self.is_text && dictionary.is_utf8();
        dictionary.bytes.extend([0; SHORT_BYTES]);
        self.dictionary = dictionary;
        Ok(())
    }

    fn foresee(&mut self, bytes: usize) {
        self.expected = bytes;
    }

    fn begin(&mut self, rows: usize) {
        (self.dense, self.is_checked) = (Packed::new(rows, self.expected + self.expected / 16), true);
    }

    fn push_plain(&mut self, plain: &mut Bytes, count: usize) -> Result<()> {
        self.is_checked = false;
        *plain = plain.slice(self.dense.push_plain(plain, count)?..);
        Ok(())
    }

    unsafe fn push_keys(&mut self, keys: &[u32]) -> Result<()> {
        self.is_checked &= self.dictionary_is_utf8;
        let (Packed { offsets, bytes }, dense) = (&self.dictionary, &mut self.dense);
        gather_bytes((offsets, bytes), keys, (&mut dense.offsets, &mut dense.bytes))
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        if self.is_text && !self.is_checked && !self.dense.is_utf8() {
            return Err(Error::damaged("a text value is not UTF-8"));
        }
        let Packed { mut offsets, bytes } = std::mem::replace(&mut self.dense, Packed::new(0, 0));
        self.expected = bytes.len();
        if let Some(nulls) = &nulls {
            let dense = std::mem::replace(&mut offsets, Vec::with_capacity(nulls.len() + 1));
            spread(&dense, nulls.inner(), &mut offsets);
            offsets.push(O::usize_as(bytes.len()));
        }
        // SAFETY: the offsets rise from zero to the length of the bytes, one per row and one more, and text is UTF-8.
        unsafe {
            let (offsets, bytes) = (OffsetBuffer::new_unchecked(offsets.into()), Buffer::from_vec(bytes));
            Ok(if self.is_text {
                Arc::new(GenericStringArray::new_unchecked(offsets, bytes, nulls))
            } else {
                Arc::new(GenericBinaryArray::new_unchecked(offsets, bytes, nulls))
            })
        }
    }
}
