//! HDF4's number types.

use arrow::buffer::Buffer;
use tabgrid_core::{Attribute, ByteOrder, Error, Result, StoredType, bytes_to_text};

use crate::elements::{Elements, Key};

pub const NUMBER_TYPE: u16 = 106;
const LITTLE_ENDIAN_BIT: u16 = 0x4000;
const IEEE_CLASS: u8 = 1;
const INTEL_CLASS: u8 = 4;
/// The fill that netCDF gives to floats, and HDF4 with it.
const FLOAT_FILL: f64 = 9.969_209_968_386_869e36;

/// The type with this code, as a table's field states it.
pub fn of_code(code: u16) -> Result<StoredType> {
    let order = if code & LITTLE_ENDIAN_BIT == 0 { ByteOrder::Big } else { ByteOrder::Little };
    Ok(match code & 0xfff {
        4 => StoredType::Char,
        5 => StoredType::Float { bytes: 4, order },
        6 => StoredType::Float { bytes: 8, order },
        code @ (3 | 20 | 21) => StoredType::Int { bytes: 1, signed: code == 20, order: ByteOrder::Little },
        code @ 22..=27 => StoredType::Int { bytes: 1 << ((code - 20) / 2), signed: code % 2 == 0, order },
        other => return Err(Error::refused(format!("the number type {other} is not supported"))),
    })
}

/// The type in a number type element: a version, the code, a width, and the class of machine.
pub fn of_element(elements: &Elements, key: Key) -> Result<StoredType> {
    let record = elements.fields(key)?.bytes(4)?;
    let stored = of_code(u16::from(record[1]) | if record[3] == INTEL_CLASS { LITTLE_ENDIAN_BIT } else { 0 })?;
    if stored.size() != Some(1) && ![IEEE_CLASS, INTEL_CLASS].contains(&record[3]) {
        return Err(Error::refused("the numbers are in a VAX, Cray or other form that is not IEEE's"));
    }
    Ok(stored)
}

/// The bytes of the value that unwritten cells have when no `_FillValue` is set.
pub fn default_fill(stored: &StoredType) -> Vec<u8> {
    let (mut bytes, order) = match *stored {
        StoredType::Float { bytes: 4, order } => ((FLOAT_FILL as f32).to_le_bytes().to_vec(), order),
        StoredType::Float { order, .. } => (FLOAT_FILL.to_le_bytes().to_vec(), order),
        StoredType::Int { bytes, order, .. } => ((1u64 << (8 * bytes - 1) | 1).to_le_bytes()[..bytes].to_vec(), order),
        _ => return vec![0],
    };
    if order == ByteOrder::Big {
        bytes.reverse();
    }
    bytes
}

pub fn attribute(stored: &StoredType, bytes: &[u8]) -> Result<Attribute> {
    if *stored == StoredType::Char {
        return Ok(Attribute::text(bytes_to_text(bytes).trim_end_matches('\0')));
    }
    let values = stored.decode(Buffer::from(bytes), bytes.len() / stored.size().unwrap_or(1))?;
    Ok(if values.len() == 1 { Attribute::scalar(values) } else { Attribute::list(values) })
}
