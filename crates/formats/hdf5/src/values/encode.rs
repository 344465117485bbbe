//! Arrow to the library's memory.

use std::ffi::c_void;

use tabgrid_core::arrow::array::{Array, ArrayRef, AsArray};
use tabgrid_core::arrow::buffer::{Buffer, MutableBuffer};
use tabgrid_core::arrow::datatypes::{DataType, UInt64Type};
use tabgrid_core::values::{cast_exact, type_name};
use tabgrid_core::{Error, ErrorKind, Result, StoredType, text_to_bytes};

use super::{Form, References};
use crate::library::reference;

/// Values in a [`Form`], together with everything that they point at.
pub struct Cells {
    bytes: Buffer,
    count: usize,
    _pointed_at: Vec<Buffer>,
}

impl Cells {
    /// The first value's address, once there are seen to be `count` values.
    pub fn exactly(&self, count: u64) -> Result<*const c_void> {
        if self.count as u64 != count {
            return Err(Error::usage(format!("{} values were given for {count} cells", self.count)));
        }
        Ok(self.bytes.as_ptr().cast())
    }
}

impl Form {
    pub fn encode(&self, values: &ArrayRef, references: &References) -> Result<Cells> {
        let mut kept = Vec::new();
        let bytes = self.lay_out(values, references, &mut kept)?;
        Ok(Cells { bytes, count: values.len(), _pointed_at: kept })
    }

    fn lay_out(&self, values: &ArrayRef, references: &References, kept: &mut Vec<Buffer>) -> Result<Buffer> {
        let unfit = || Error::refused(format!("{} does not match the type in the file", type_name(values.data_type())));
        match self {
            Self::Plain(stored) => stored.encode(values),
            _ if values.logical_null_count() > 0 => Err(Error::refused("HDF5 has no way to mark a missing value here")
                .help("fill or drop the missing values, or choose a format that has nulls, such as Parquet")),
            Self::Converted(_) | Self::WideFloat | Self::WideInteger { .. } => Err(unfit()),
            Self::Text => {
                let (mut joined, mut starts) = (Vec::new(), Vec::new());
                for text in cast_exact(values, &DataType::Utf8)?.as_string::<i32>().iter().flatten() {
                    if text.contains('\0') {
                        return Err(Error::refused(format!("{text:?} holds a zero byte, which would end it in HDF5")));
                    }
                    starts.push(joined.len());
                    joined.extend_from_slice(&text_to_bytes(text));
                    joined.push(0);
                }
                let first = keep(joined.into(), kept);
                starts.iter_mut().for_each(|start| *start += first);
                Ok(Buffer::from(bytemuck::cast_slice::<_, u8>(&starts)))
            }
            Self::Bytes => {
                let values = cast_exact(values, &DataType::Binary)?;
                let values = values.as_binary::<i32>();
                Ok(sequences(values.value_offsets(), 0, keep(values.values().clone(), kept), 1))
            }
            Self::Sequence(element) => {
                let (DataType::List(item) | DataType::LargeList(item)) = values.data_type() else {
                    return Err(unfit());
                };
                let lists = cast_exact(values, &DataType::List(item.clone()))?;
                let offsets = lists.as_list::<i32>().value_offsets();
                let (first, end) = (offsets[0] as usize, offsets[lists.len()] as usize);
                let items =
                    element.lay_out(&lists.as_list::<i32>().values().slice(first, end - first), references, kept)?;
                Ok(sequences(offsets, first, keep(items, kept), element.size()))
            }
            Self::Reference(kind) => {
                let Some(file) = &references.file else {
                    let addresses = values.as_primitive_opt::<UInt64Type>().filter(|_| kind.size() == 8);
                    return Ok(addresses.ok_or_else(unfit)?.values().inner().clone());
                };
                let mut cells = MutableBuffer::from_len_zeroed(values.len() * kind.size());
                let texts = values.as_string_opt::<i32>().ok_or_else(unfit)?.iter().flatten();
                for (text, cell) in texts.zip(cells.chunks_exact_mut(kind.size())).filter(|(text, _)| !text.is_empty())
                {
                    match reference::from_text(file, *kind, text, cell) {
                        Err(error) if references.lossy && error.kind() == ErrorKind::Refused => {}
                        result => result?,
                    }
                }
                Ok(cells.into())
            }
            Self::Record { size, fields } => {
                let records = values.as_struct_opt().filter(|records| records.num_columns() == fields.len());
                let mut cells = MutableBuffer::from_len_zeroed(values.len() * size);
                for ((_, offset, form), column) in fields.iter().zip(records.ok_or_else(unfit)?.columns()) {
                    let (column, width) = (form.lay_out(column, references, kept)?, form.size());
                    for row in 0..values.len() {
                        cells[row * size + offset..][..width].copy_from_slice(&column[row * width..][..width]);
                    }
                }
                Ok(cells.into())
            }
            Self::Array(shape, element) => {
                let items = StoredType::flatten(values, shape.len())?;
                if items.len() as u64 != values.len() as u64 * shape.iter().product::<u64>() {
                    return Err(unfit());
                }
                element.lay_out(&items, references, kept)
            }
        }
    }
}

/// Keeps `buffer` alive, and returns its address.
fn keep(buffer: Buffer, kept: &mut Vec<Buffer>) -> usize {
    let address = buffer.as_ptr().expose_provenance();
    kept.push(buffer);
    address
}

/// A length and a pointer for each list, when the item numbered `first` lies at `address`.
fn sequences(offsets: &[i32], first: usize, address: usize, size: usize) -> Buffer {
    let list = |ends: &[i32]| [(ends[1] - ends[0]) as usize, address + (ends[0] as usize - first) * size];
    Buffer::from(bytemuck::cast_slice::<_, u8>(&offsets.windows(2).map(list).collect::<Vec<_>>()))
}
