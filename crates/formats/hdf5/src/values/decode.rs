//! The library's memory to Arrow.

use std::ffi::{CStr, c_char};
use std::ptr::with_exposed_provenance;
use std::sync::Arc;

use tabgrid_core::arrow::array::{
    ArrayRef, BinaryArray, Float64Array, Int64Array, ListArray, StringArray, StringBuilder, StructArray, UInt64Array,
};
use tabgrid_core::arrow::buffer::{Buffer, MutableBuffer, OffsetBuffer};
use tabgrid_core::arrow::datatypes::Field;
use tabgrid_core::{Error, Result, StoredType, bytes_to_text, limits};

use super::{Form, References};
use crate::library::reference::{self, ReferenceKind};

/// Arrow counts the bytes or items of a column of text or lists in 32 bits.
const MOST_ITEMS: u64 = i32::MAX as u64;

impl Form {
    /// The value whose bytes are all zero: 0, or no text, or no items.
    pub(crate) fn zero(&self) -> Result<ArrayRef> {
        // SAFETY: every pointer in the cell is null.
        unsafe { self.decode(MutableBuffer::from_len_zeroed(self.size()).into(), 1, &References::default()) }
    }

    /// Decodes `count` values.
    ///
    /// # Safety
    /// `cells` holds that many values of this form, and the pointers in them are null or valid.
    pub(crate) unsafe fn decode(&self, cells: Buffer, count: usize, references: &References) -> Result<ArrayRef> {
        let size = self.size();
        let each = || (0..count).map(|cell| &cells[cell * size..][..size]);
        Ok(match self {
            Self::Plain(stored) | Self::Converted(stored) => stored.decode(cells, count)?,
            Self::WideFloat => {
                let narrow = |cell| narrow_float(bytemuck::pod_read_unaligned(cell), references.lossy);
                Arc::new(Float64Array::from(each().map(narrow).collect::<Result<Vec<_>>>()?))
            }
            Self::WideInteger { signed: true } => Arc::new(Int64Array::from(narrow_integers::<i128, i64>(each())?)),
            Self::WideInteger { signed: false } => Arc::new(UInt64Array::from(narrow_integers::<u128, u64>(each())?)),
            Self::Text => {
                let mut texts = StringBuilder::with_capacity(count, 0);
                for cell in each() {
                    let start: *const c_char = with_exposed_provenance(bytemuck::pod_read_unaligned(cell));
                    // SAFETY: the caller vouches for the pointer.
                    let bytes = if start.is_null() { &[] } else { unsafe { CStr::from_ptr(start) }.to_bytes() };
                    let text = bytes_to_text(bytes);
                    limits::check(
                        "the text of one read",
                        (texts.values_slice().len() + text.len()) as u64,
                        MOST_ITEMS,
                    )?;
                    texts.append_value(text);
                }
                Arc::new(texts.finish())
            }
            Self::Bytes => {
                // SAFETY: the caller vouches for the pointers.
                let (offsets, bytes) = unsafe { gather(each(), 1) }?;
                Arc::new(BinaryArray::try_new(offsets, bytes, None)?)
            }
            Self::Sequence(element) => {
                // SAFETY: the caller vouches for the pointers, and for those in what they point at.
                let (offsets, items) = unsafe {
                    let (offsets, bytes) = gather(each(), element.size())?;
                    let items = element.decode(bytes, offsets[count] as usize, references)?;
                    (offsets, items)
                };
                let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
                Arc::new(ListArray::try_new(item, offsets, items, None)?)
            }
            Self::Reference(kind) => match &references.file {
                Some(file) => {
                    // SAFETY: the caller vouches for the cells.
                    let paths = each().map(|cell| unsafe { reference::to_text(file, *kind, cell) });
                    Arc::new(StringArray::from(paths.collect::<Result<Vec<_>>>()?))
                }
                None if *kind == ReferenceKind::Object => {
                    Arc::new(UInt64Array::from_iter_values(each().map(bytemuck::pod_read_unaligned)))
                }
                None => return Err(Error::refused("a reference of this kind has no address")),
            },
            Self::Record { fields, .. } => {
                let (mut described, mut columns) = (Vec::new(), Vec::new());
                for (name, offset, form) in fields {
                    let mut column = MutableBuffer::new(count * form.size());
                    each().for_each(|cell| column.extend_from_slice(&cell[*offset..][..form.size()]));
                    // SAFETY: the column holds one field of each of the caller's cells.
                    let column = unsafe { form.decode(column.into(), count, references) }?;
                    described.push(Field::new(name, column.data_type().clone(), true));
                    columns.push(column);
                }
                Arc::new(StructArray::try_new_with_length(described.into(), columns, None, count)?)
            }
            Self::Array(shape, element) => {
                let items = count * shape.iter().product::<u64>() as usize;
                // SAFETY: an array is its elements, one after another.
                StoredType::nest(unsafe { element.decode(cells, items, references) }?, shape, count)?
            }
        })
    }
}

/// Joins what each length and pointer leads to.
///
/// # Safety
/// Each pointer is null or leads to its length in items of `size` bytes.
unsafe fn gather<'a>(cells: impl Iterator<Item = &'a [u8]>, size: usize) -> Result<(OffsetBuffer<i32>, Buffer)> {
    let (mut lengths, mut bytes) = (Vec::new(), MutableBuffer::new(0));
    for cell in cells {
        let [length, address]: [usize; 2] = bytemuck::pod_read_unaligned(cell);
        lengths.push(if address == 0 { 0 } else { length });
        if address != 0 {
            // SAFETY: as the caller promises.
            bytes.extend_from_slice(unsafe {
                std::slice::from_raw_parts::<u8>(with_exposed_provenance(address), length * size)
            });
        }
    }
    limits::check("the lists of one read", lengths.iter().sum::<usize>() as u64, MOST_ITEMS)?;
    Ok((OffsetBuffer::from_lengths(lengths), bytes.into()))
}

fn narrow_integers<'a, Wide, Narrow>(cells: impl Iterator<Item = &'a [u8]>) -> Result<Vec<Narrow>>
where
    Wide: bytemuck::Pod + std::fmt::Display + TryInto<Narrow>,
{
    let narrow = |wide: Wide| wide.try_into().map_err(|_| Error::refused(format!("{wide} does not fit 64 bits")));
    cells.map(|cell| narrow(bytemuck::pod_read_unaligned(cell))).collect()
}

/// The float64 for the bits of an IEEE binary128.
fn narrow_float(bits: u128, round: bool) -> Result<f64> {
    const FRACTION_BITS: i32 = 112;
    let (exponent, fraction) = ((bits >> FRACTION_BITS) as i32 & 0x7fff, bits & ((1 << FRACTION_BITS) - 1));
    let (size, exact) = match exponent {
        0x7fff => (if fraction == 0 { f64::INFINITY } else { f64::NAN }, true),
        0 => (0.0, fraction == 0),
        _ => {
            let (digits, power) = (fraction | 1 << FRACTION_BITS, exponent - 16383);
            // In two steps, since 2 to the whole power may be out of range when the result is not.
            let scaled =
                digits as f64 * 2f64.powi(-FRACTION_BITS) * 2f64.powi(power / 2) * 2f64.powi(power - power / 2);
            let lowest_bit = power - FRACTION_BITS + digits.trailing_zeros() as i32;
            (scaled, power <= 1023 && lowest_bit >= (power - 52).max(-1074))
        }
    };
    let value = if bits >> 127 == 1 { -size } else { size };
    if !exact && !round {
        return Err(Error::refused(format!("a float near {value:e} is more precise than float64"))
            .help("pass `--in-opt wide_floats=round` to take the nearest float64"));
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::narrow_float;

    #[test]
    fn a_wide_float_is_rounded_only_on_request() {
        let minus_three = 1 << 127 | 16384 << 112 | 1 << 111;
        assert_eq!(narrow_float(minus_three, false).unwrap(), -3.0);
        assert_eq!(narrow_float((16383 - 1074) << 112, false).unwrap(), 5e-324);
        assert_eq!(narrow_float(minus_three | 1, true).unwrap(), -3.0);
        assert!(narrow_float(minus_three | 1, false).unwrap_err().cause().contains("more precise than float64"));
    }
}
