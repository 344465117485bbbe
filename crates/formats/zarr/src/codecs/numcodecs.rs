//! The codecs of Python's numcodecs that zarrs lacks, or computes with other rounding.

use std::sync::Arc;

use tabgrid_chunked::codec;
use tabgrid_core::arrow::array::{ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, PrimitiveArray};
use tabgrid_core::arrow::buffer::Buffer;
use tabgrid_core::arrow::datatypes::{DataType, Float64Type};
use tabgrid_core::arrow::downcast_primitive_array;
use tabgrid_core::values::cast_lossy;
use tabgrid_core::{Error, Result, StoredType};

use super::CodecSpec;
use crate::metadata::array::invalid;

/// A filter that stores numbers as other numbers: `delta`, `fixedscaleoffset`, `astype` or `quantize`.
pub struct Numeric {
    pub name: String,
    decoded: StoredType,
    encoded: StoredType,
    scale: f64,
    offset: f64,
}

impl Numeric {
    pub fn new(spec: &CodecSpec) -> Result<Self> {
        let number_type = |keys: &[&str]| {
            let descr = keys.iter().find_map(|key| spec.settings[key].as_str());
            match StoredType::from_numpy(descr.ok_or_else(|| invalid(format!("`{}` has no type", spec.name)))?)? {
                StoredType::Time { order, .. } => Ok(StoredType::Int { bytes: 8, signed: true, order }),
                number @ (StoredType::Int { .. } | StoredType::Float { .. }) => Ok(number),
                _ => Err(Error::refused(format!("`{}` is supported only on numbers", spec.name))),
            }
        };
        Ok(Self {
            name: spec.name.clone(),
            decoded: number_type(&["decode_dtype", "dtype"])?,
            encoded: number_type(&["encode_dtype", "astype", "dtype"])?,
            scale: spec.settings["scale"].as_f64().unwrap_or(1.0),
            offset: spec.settings["offset"].as_f64().unwrap_or(0.0),
        })
    }

    pub fn decoded_bytes(&self, stored: usize) -> usize {
        stored / self.encoded.size().unwrap_or(1) * self.decoded.size().unwrap_or(1)
    }

    pub fn decode(&self, input: &[u8]) -> Result<Vec<u8>> {
        let mut values = self.encoded.decode(Buffer::from(input), input.len() / self.encoded.size().unwrap_or(1))?;
        let to = self.decoded.data_type();
        if self.name == "fixedscaleoffset" || (values.data_type().is_floating() && to.is_integer()) {
            // As NumPy does it: float32 stays float32, and a cast to integers drops the fraction.
            let is_single = values.data_type() == &DataType::Float32;
            let unscale = |number: f64| match is_single {
                true => f64::from(number as f32 / self.scale as f32 + self.offset as f32),
                false => number / self.scale + self.offset,
            };
            let restore = |number| if to.is_integer() { unscale(number).trunc() } else { unscale(number) };
            let wide = cast_lossy(&values, &DataType::Float64)?;
            values = Arc::new(wide.as_primitive::<Float64Type>().unary::<_, Float64Type>(restore));
        }
        values = cast_lossy(&values, &to)?;
        if values.null_count() > 0 {
            return Err(Error::damaged(format!("`{}` gives values that do not fit the array's type", self.name)));
        }
        if self.name == "delta" {
            let steps = values.as_ref();
            values = downcast_primitive_array!(steps => running_sums(steps), _ => values.clone());
        }
        Ok(self.decoded.encode(&values)?.to_vec())
    }
}

fn running_sums<T: ArrowPrimitiveType>(steps: &PrimitiveArray<T>) -> ArrayRef {
    let mut sums = steps.values().to_vec();
    (1..sums.len()).for_each(|at| sums[at] = sums[at - 1].add_wrapping(sums[at]));
    Arc::new(PrimitiveArray::<T>::new(sums.into(), None))
}

pub fn lz4_decode(input: &[u8], out: &mut [u8]) -> Result<usize> {
    let (size, block) = input.split_first_chunk().ok_or_else(|| Error::damaged("the LZ4 data is cut short"))?;
    let out = codec::front(out, u32::from_le_bytes(*size) as usize)?;
    codec::expect_size(codec::lz4_block_decode(block, out)?, out.len()).map(|()| out.len())
}

pub fn lz4_encode(input: &[u8]) -> Result<Vec<u8>> {
    let size = i32::try_from(input.len()).map_err(|_| Error::refused("LZ4 takes no chunk over 2 GB"))?;
    Ok([&size.to_le_bytes()[..], &codec::lz4_block_encode(input)].concat())
}

/// The first byte counts the unused bits of the last.
pub fn unpack_bits(input: &[u8]) -> Vec<u8> {
    let Some((&unused, packed)) = input.split_first() else { return Vec::new() };
    let bits = packed.iter().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1));
    bits.take((8 * packed.len()).saturating_sub(unused.into())).collect()
}

pub fn strip_crc32(input: &[u8], at_end: bool) -> Result<Vec<u8>> {
    let parts =
        if at_end { input.split_last_chunk() } else { input.split_first_chunk().map(|(sum, data)| (data, sum)) };
    let checked = parts.filter(|(data, sum)| crc32fast::hash(data) == u32::from_le_bytes(**sum));
    checked.map(|(data, _)| data.to_vec()).ok_or_else(|| Error::damaged("the CRC-32 checksum does not match the data"))
}

pub fn add_crc32(input: &[u8], at_end: bool) -> Vec<u8> {
    let sum = crc32fast::hash(input).to_le_bytes();
    if at_end { [input, &sum].concat() } else { [&sum, input].concat() }
}
