//! Values of four or eight bytes, whose stored bits are those that Arrow holds.

use arrow::array::{ArrayData, ArrayRef, make_array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use bytemuck::Pod;
use parquet::basic::Encoding;
use tabgrid_core::{Bytes, Result, limits};

use super::flat::{Values, unlisted};
use super::spread::spread_numbers;
use crate::encoding::{cut_short, delta};

const _: () = assert!(cfg!(target_endian = "little"), "plain pages are taken as native numbers");

pub struct Numbers<T> {
    data_type: DataType,
    dictionary: Vec<T>,
    dense: Vec<T>,
}

impl<T> Numbers<T> {
    pub fn new(data_type: &DataType) -> Self {
        Self { data_type: data_type.clone(), dictionary: Vec::new(), dense: Vec::new() }
    }
}

fn extend<T: Pod>(values: &mut Vec<T>, plain: &[u8], count: usize) -> Result<usize> {
    let bytes = plain.get(..count * size_of::<T>()).ok_or_else(cut_short)?;
    values.extend(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
    Ok(bytes.len())
}

impl<T: ArrowNativeType + Pod> Values for Numbers<T> {
    fn set_dictionary(&mut self, plain: &[u8], count: usize) -> Result<usize> {
        self.dictionary.clear();
        extend(&mut self.dictionary, plain, count)?;
        Ok(self.dictionary.len())
    }

    fn to_plain(&self, encoding: Encoding, bytes: &[u8], count: usize) -> Result<Bytes> {
        if encoding != Encoding::DELTA_BINARY_PACKED {
            return Err(unlisted(encoding));
        }
        limits::check("a page", count as u64 * 8, limits::CHUNK_BYTES)?;
        let values: Vec<T> =
            delta::decode(bytes, count)?.into_iter().map(|value| T::usize_as(value as usize)).collect();
        Ok(Buffer::from_vec(values).into())
    }

    fn begin(&mut self, rows: usize) {
        self.dense.clear();
        self.dense.reserve(rows);
    }

    fn push_plain(&mut self, plain: &mut Bytes, count: usize) -> Result<()> {
        *plain = plain.slice(extend(&mut self.dense, plain, count)?..);
        Ok(())
    }

    unsafe fn push_keys(&mut self, keys: &[u32]) -> Result<()> {
        let dictionary = &self.dictionary[..];
        // SAFETY: the caller has held every key against the dictionary's length.
        self.dense.extend(keys.iter().map(|key| unsafe { *dictionary.get_unchecked(*key as usize) }));
        Ok(())
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let values = match &nulls {
            None => std::mem::take(&mut self.dense),
            Some(nulls) => spread_numbers(&mut self.dense, nulls.inner()),
        };
        let data = ArrayData::builder(self.data_type.clone()).len(values.len()).add_buffer(Buffer::from_vec(values));
        Ok(make_array(data.nulls(nulls).build()?))
    }
}
