//! Text and bytes of any length. A chunk holds their count, then each value after its length, as 32-bit
//! little-endian integers.
//!
//! In memory the values lie in a heap, and each cell is a handle of fixed size into it. So they are cut,
//! assembled and transposed by the same code as numbers.

use std::cell::RefCell;
use std::sync::Arc;

use tabgrid_core::arrow::array::{ArrayRef, AsArray, BinaryArray, StringArray};
use tabgrid_core::arrow::datatypes::DataType;
use tabgrid_core::values::cast_exact;
use tabgrid_core::{Error, Result, bytes_to_text};

/// A value's start in the heap and its length.
pub const HANDLE_BYTES: usize = 16;

#[derive(Default)]
pub struct Heap(RefCell<Vec<u8>>);

fn value<'a>(heap: &'a [u8], handle: &[u8; HANDLE_BYTES]) -> &'a [u8] {
    let handle = u128::from_le_bytes(*handle);
    &heap[(handle >> 64) as usize..][..handle as u64 as usize]
}

fn too_large() -> Error {
    Error::refused("the text of one part is over 2 GB").help("choose smaller `--chunks`, or a lower `--memory`")
}

impl Heap {
    fn push(&self, value: &[u8], handles: &mut Vec<u8>) {
        let mut heap = self.0.borrow_mut();
        handles.extend(((heap.len() as u128) << 64 | value.len() as u128).to_le_bytes());
        heap.extend_from_slice(value);
    }

    /// Takes in an array of text or bytes, and returns its handles.
    pub fn add(&self, values: &ArrayRef) -> Result<Vec<u8>> {
        if values.null_count() > 0 {
            return Err(Error::refused("Zarr has no way to mark a missing value here"));
        }
        let mut handles = Vec::with_capacity(values.len() * HANDLE_BYTES);
        match values.as_string_opt::<i32>() {
            Some(texts) => texts.iter().flatten().for_each(|text| self.push(text.as_bytes(), &mut handles)),
            None => {
                let values = cast_exact(values, &DataType::Binary)?;
                values.as_binary::<i32>().iter().flatten().for_each(|bytes| self.push(bytes, &mut handles));
            }
        }
        Ok(handles)
    }

    /// The values behind `handles`, as text or as bytes.
    pub fn gather(&self, handles: &[u8], data_type: &DataType) -> Result<ArrayRef> {
        let heap = self.0.borrow();
        let values = || handles.as_chunks().0.iter().map(|handle| value(&heap, handle));
        i32::try_from(values().map(<[u8]>::len).sum::<usize>()).map_err(|_| too_large())?;
        Ok(match data_type {
            DataType::Utf8 => Arc::new(StringArray::from_iter_values(
                values().map(|bytes| str::from_utf8(bytes).map_or_else(|_| bytes_to_text(bytes), Into::into)),
            )),
            _ => Arc::new(BinaryArray::from_iter_values(values())),
        })
    }

    /// Takes in a chunk of `count` values, and returns their handles.
    pub fn unpack(&self, mut chunk: &[u8], count: usize) -> Result<Vec<u8>> {
        let cut = || Error::damaged(format!("the chunk does not hold {count} whole values"));
        let length = |chunk: &mut &[u8]| Some(u32::from_le_bytes(chunk.split_off(..4)?.try_into().ok()?) as usize);
        length(&mut chunk).filter(|declared| *declared == count).ok_or_else(cut)?;
        let mut handles = Vec::with_capacity(count * HANDLE_BYTES);
        for _ in 0..count {
            let value = length(&mut chunk).and_then(|length| chunk.split_off(..length));
            self.push(value.ok_or_else(cut)?, &mut handles);
        }
        Ok(handles)
    }

    pub fn pack(&self, handles: &[u8]) -> Result<Vec<u8>> {
        let length = |length: usize| u32::try_from(length).map(u32::to_le_bytes).map_err(|_| too_large());
        let (heap, mut chunk) = (self.0.borrow(), length(handles.len() / HANDLE_BYTES)?.to_vec());
        for value in handles.as_chunks().0.iter().map(|handle| value(&heap, handle)) {
            chunk.extend(length(value.len())?);
            chunk.extend_from_slice(value);
        }
        Ok(chunk)
    }
}
