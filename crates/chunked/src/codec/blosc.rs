//! Blosc 1. Its header says how a buffer was made, so decoding takes no settings.

use std::ffi::CString;

use blosc_src::{BLOSC_MAX_OVERHEAD, blosc_cbuffer_validate, blosc_compress_ctx, blosc_decompress_ctx};
use tabgrid_core::Result;

use super::{corrupt, front, unencodable};
use crate::Scratch;

/// The settings that Blosc encodes with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blosc {
    /// One of [`Blosc::COMPRESSORS`].
    pub compressor: String,
    pub level: i32,
    /// 0 for none, 1 for bytes, 2 for bits.
    pub shuffle: i32,
    /// The bytes of one value.
    pub width: usize,
}

impl Blosc {
    /// In the order of Blosc's own codes for them.
    pub const COMPRESSORS: [&str; 6] = ["blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"];
    pub const DEFAULT_LEVEL: i32 = 5;

    pub fn encode(&self, input: &[u8]) -> Result<Vec<u8>> {
        let name = CString::new(self.compressor.as_str()).map_err(|why| unencodable("Blosc", why))?;
        let mut out = Scratch::new(input.len() + BLOSC_MAX_OVERHEAD as usize);
        // SAFETY: each pointer comes with its buffer's length, and `name` outlives the call.
        let wrote = unsafe {
            blosc_compress_ctx(
                self.level,
                self.shuffle,
                self.width.max(1),
                input.len(),
                input.as_ptr().cast(),
                out.as_mut_ptr().cast(),
                out.len(),
                name.as_ptr(),
                0,
                1,
            )
        };
        match usize::try_from(wrote) {
            Ok(wrote @ 1..) => Ok(out[..wrote].to_vec()),
            _ => Err(unencodable("Blosc", "it is over 2 GB, or the settings are wrong")),
        }
    }
}

pub fn blosc_decode(input: &[u8], out: &mut [u8]) -> Result<usize> {
    let mut size = 0;
    // SAFETY: it reads no more than the length that it is given.
    if unsafe { blosc_cbuffer_validate(input.as_ptr().cast(), input.len(), &raw mut size) } != 0 {
        return Err(corrupt("Blosc", "its header does not match its length"));
    }
    let out = front(out, size)?;
    // SAFETY: a validated buffer is safe to decode, and no more than `size` bytes are written.
    let wrote = unsafe { blosc_decompress_ctx(input.as_ptr().cast(), out.as_mut_ptr().cast(), size, 1) };
    usize::try_from(wrote).map_err(|_| corrupt("Blosc", "it does not decode"))
}
