//! LZ4 blocks, and HDF5's framing of them: the decoded size (8 bytes) and the block size (4), then each block
//! after its stored size (4), all big-endian. A block that is stored at its full size is not compressed.

use lz4_flex::block::{self, DecompressError};
use tabgrid_core::Result;

use super::{copy, corrupt, expect_size, front, overflow, take, take_size};

const BLOCK_BYTES: usize = 1 << 30;

pub fn lz4_block_decode(input: &[u8], out: &mut [u8]) -> Result<usize> {
    block::decompress_into(input, out).map_err(|error| match error {
        DecompressError::OutputTooSmall { .. } => overflow(),
        why => corrupt("LZ4", why),
    })
}

pub fn lz4_block_encode(input: &[u8]) -> Vec<u8> {
    block::compress(input)
}

pub fn lz4_hdf5_decode(mut input: &[u8], out: &mut [u8]) -> Result<usize> {
    let total = take_size("LZ4", &mut input, 8)?;
    let block_bytes = take_size("LZ4", &mut input, 4)?.max(1);
    for block in front(out, total)?.chunks_mut(block_bytes) {
        let size = take_size("LZ4", &mut input, 4)?;
        let decode = if size == block.len() { copy } else { lz4_block_decode };
        expect_size(decode(take("LZ4", &mut input, size)?, block)?, block.len())?;
    }
    Ok(total)
}

pub fn lz4_hdf5_encode(input: &[u8]) -> Vec<u8> {
    let mut out = (input.len() as u64).to_be_bytes().to_vec();
    out.extend((input.len().min(BLOCK_BYTES) as u32).to_be_bytes());
    for block in input.chunks(BLOCK_BYTES) {
        let packed = lz4_block_encode(block);
        let stored = if packed.len() < block.len() { &packed } else { block };
        out.extend((stored.len() as u32).to_be_bytes());
        out.extend_from_slice(stored);
    }
    out
}
