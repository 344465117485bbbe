//! Values of four or eight bytes, whose stored bits are those that Arrow holds.

use std::sync::Arc;

use arrow::array::{ArrayRef, PrimitiveArray, downcast_primitive};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use bytemuck::Pod;
use parquet::basic::Encoding;
use tabgrid_core::{Bytes, Error, Result, limits};

use super::flat::{Values, unlisted};
use super::spread::spread_numbers;
use crate::encoding::{cut_short, delta};

const _: () = assert!(cfg!(target_endian = "little"), "plain pages are taken as native numbers");

pub struct Numbers<T> {
    data_type: DataType,
    /// Plain values, at any alignment.
    dictionary: Bytes,
    dense: Vec<T>,
}

impl<T> Numbers<T> {
    pub fn new(data_type: &DataType) -> Self {
        Self { data_type: data_type.clone(), dictionary: Bytes::new(), dense: Vec::new() }
    }
}

impl<T: ArrowNativeType + Pod> Values for Numbers<T> {
    fn set_dictionary(&mut self, plain: &Bytes, count: usize) -> Result<()> {
        self.dictionary = plain.slice_ref(plain.get(..count * size_of::<T>()).ok_or_else(cut_short)?);
        Ok(())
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
        self.dense = Vec::with_capacity(rows.next_multiple_of(64));
    }

    fn push_plain(&mut self, plain: &mut Bytes, count: usize) -> Result<()> {
        let bytes = plain.get(..count * size_of::<T>()).ok_or_else(cut_short)?;
        self.dense.extend(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
        *plain = plain.slice(bytes.len()..);
        Ok(())
    }

    unsafe fn push_keys(&mut self, keys: &[u32]) -> Result<()> {
        let dictionary = self.dictionary.as_ptr().cast::<T>();
        // SAFETY: the caller has held every key against the dictionary's length.
        self.dense.extend(keys.iter().map(|key| unsafe { dictionary.add(*key as usize).read_unaligned() }));
        Ok(())
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        if let Some(nulls) = &nulls {
            spread_numbers(&mut self.dense, nulls.inner());
        }
        let (values, data_type) = (Buffer::from_vec(std::mem::take(&mut self.dense)), &self.data_type);
        macro_rules! array {
            ($kind:ty) => {
                Ok(Arc::new(PrimitiveArray::<$kind>::try_new(values.into(), nulls)?.with_data_type(data_type.clone())))
            };
        }
        downcast_primitive!(data_type => (array), _ => Err(Error::damaged(format!("{data_type} is not a number"))))
    }
}
