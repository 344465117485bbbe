//! Each codec as a plain call, on contexts that the calling thread keeps.
//!
//! A decoder writes to the front of `out` and returns how many bytes it wrote. Data that needs more room is an
//! error. Data that needs less is not: pass the count to [`expect_size`] where the size is known.

mod bitshuffle;
mod blocks;
mod blosc;
mod compress;
mod fletcher32;
mod huffman;
mod lz4;
mod numbers;
mod planes;
mod probe;
mod repeats;
mod rice;
mod shuffle;
mod smooth;
mod szip;

use std::fmt::Display;

pub(crate) use bitshuffle::bitshuffle_decode;
pub use blosc::{Blosc, blosc_decode};
pub use compress::{
    bzip2_decode, bzip2_encode, deflate_decode, deflate_encode, gzip_decode, gzip_encode, lzf_decode, lzf_encode,
    zlib_decode, zlib_encode, zstd_decode, zstd_decode_onto, zstd_encode,
};
pub use fletcher32::{fletcher32, strip_fletcher32};
pub use lz4::{lz4_block_decode, lz4_block_encode};
pub(crate) use lz4::{lz4_hdf5_decode, lz4_hdf5_encode};
pub use numbers::zstd_encode_numbers;
pub(crate) use planes::zlib_encode_planes;
pub use shuffle::{shuffle, unshuffle};
pub use szip::Szip;
use tabgrid_core::{Error, Result, limits};

const OVERFLOW: &str = "the data decodes to more bytes than it should";

/// Fails unless a decoder `wrote` exactly the `expected` number of bytes.
pub fn expect_size(wrote: usize, expected: usize) -> Result<()> {
    if wrote != expected {
        return Err(Error::damaged(format!("the data decodes to {wrote} bytes and should have {expected}")));
    }
    Ok(())
}

/// Runs a decoder on data whose decoded size is not known, with more room each time that it needs more.
pub fn decode_growing(input: &[u8], decode: impl Fn(&[u8], &mut [u8]) -> Result<usize>) -> Result<Vec<u8>> {
    let mut room = (input.len() as u64 * 4).clamp(1 << 12, limits::CHUNK_BYTES);
    loop {
        let mut out = vec![0; limits::check("one chunk", room, limits::CHUNK_BYTES)?];
        match decode(input, &mut out) {
            Err(error) if error.cause() == OVERFLOW && room < limits::CHUNK_BYTES => {
                room = (room * 4).min(limits::CHUNK_BYTES);
            }
            wrote => {
                out.truncate(wrote?);
                return Ok(out);
            }
        }
    }
}

/// The first `length` bytes of a decoder's output.
pub fn front(out: &mut [u8], length: usize) -> Result<&mut [u8]> {
    out.get_mut(..length).ok_or_else(overflow)
}

/// The decoder of bytes that are stored as they are.
pub fn copy(input: &[u8], out: &mut [u8]) -> Result<usize> {
    front(out, input.len())?.copy_from_slice(input);
    Ok(input.len())
}

fn overflow() -> Error {
    Error::damaged(OVERFLOW)
}

fn corrupt(codec: &str, why: impl Display) -> Error {
    Error::damaged(format!("the {codec} data is cut short or damaged ({why})"))
}

fn unencodable(codec: &str, why: impl Display) -> Error {
    Error::refused(format!("{codec} cannot encode this chunk ({why})"))
}

/// Splits `length` bytes off the front of `input`.
fn take<'a>(codec: &str, input: &mut &'a [u8], length: usize) -> Result<&'a [u8]> {
    input.split_off(..length).ok_or_else(|| corrupt(codec, "it ends early"))
}

/// Splits a big-endian size of `bytes` bytes off the front of `input`.
fn take_size(codec: &str, input: &mut &[u8], bytes: usize) -> Result<usize> {
    Ok(take(codec, input, bytes)?.iter().fold(0, |size, &byte| size << 8 | usize::from(byte)))
}
