//! Text that is wanted as a dictionary: the file's own labels and keys, with no text copied per row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, new_empty_array};
use arrow::buffer::NullBuffer;
use arrow::compute::concat;
use arrow::datatypes::{DataType, Int32Type};
use tabgrid_core::{Bytes, Error, Result};

use super::flat::Values;
use super::spread::spread_numbers;
use super::text::Texts;

pub struct Labels {
    /// Shared by every batch of the column chunk, so that consumers can tell that it has not changed.
    dictionary: ArrayRef,
    /// This batch's values from plain pages, whose keys follow those of the dictionary.
    others: Texts<i32>,
    other_count: usize,
    keys: Vec<i32>,
}

impl Labels {
    pub fn new() -> Self {
        Self {
            dictionary: new_empty_array(&DataType::Utf8),
            others: Texts::new(true),
            other_count: 0,
            keys: Vec::new(),
        }
    }
}

impl Values for Labels {
    fn set_dictionary(&mut self, plain: &Bytes, count: usize) -> Result<()> {
        if !self.keys.is_empty() {
            return Err(Error::damaged("a dictionary page follows data pages"));
        }
        let mut labels = Texts::<i32>::new(true);
        labels.push_plain(&mut plain.clone(), count)?;
        self.dictionary = labels.finish(None)?;
        Ok(())
    }

    fn begin(&mut self, rows: usize) {
        self.others.begin(0);
        (self.other_count, self.keys) = (0, Vec::with_capacity(rows.next_multiple_of(64)));
    }

    fn push_plain(&mut self, plain: &mut Bytes, count: usize) -> Result<()> {
        self.others.push_plain(plain, count)?;
        let first = self.dictionary.len() + self.other_count;
        self.keys.extend((first..first + count).map(|key| key as i32));
        self.other_count += count;
        Ok(())
    }

    unsafe fn push_keys(&mut self, keys: &[u32]) -> Result<()> {
        self.keys.extend(keys.iter().map(|key| *key as i32));
        Ok(())
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let mut keys = std::mem::take(&mut self.keys);
        if let Some(nulls) = &nulls {
            spread_numbers(&mut keys, nulls.inner());
        }
        let labels = match self.other_count {
            0 => self.dictionary.clone(),
            _ => concat(&[&self.dictionary, self.others.finish(None)?.as_string::<i32>()])?,
        };
        let keys = arrow::array::Int32Array::new(keys.into(), nulls);
        // SAFETY: a valid row's key was held against the dictionary by `push_keys`'s caller, or counts a value of `others`.
        Ok(Arc::new(unsafe { DictionaryArray::<Int32Type>::new_unchecked(keys, labels) }))
    }
}
