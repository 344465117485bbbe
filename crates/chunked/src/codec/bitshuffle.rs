//! The bitshuffle filter of HDF5, decoded.
//!
//! Values are cut into blocks of a multiple of 8, and each block holds one plane per bit. Up to 7 last values
//! stay as they are. With a compressor, the framing is that of HDF5's LZ4 filter.

use tabgrid_core::Result;

use super::{copy, corrupt, expect_size, front, lz4_block_decode, take, take_size, unshuffle, zstd_decode};
use crate::Scratch;

const NAME: &str = "bitshuffle";

/// `block` counts values, 0 for the default. `compressor` is 0 for none, 2 for LZ4 and 3 for Zstandard.
pub fn bitshuffle_decode(
    mut input: &[u8],
    width: usize,
    block: usize,
    compressor: u32,
    out: &mut [u8],
) -> Result<usize> {
    let (total, block) = match compressor {
        0 => (input.len(), block),
        _ => (take_size(NAME, &mut input, 8)?, take_size(NAME, &mut input, 4)? / width),
    };
    let block = if block == 0 { (8192 / width / 8 * 8).max(128) } else { block };
    if block % 8 != 0 {
        return Err(corrupt(NAME, "its blocks are not a multiple of 8 values"));
    }
    let (shuffled, rest) = front(out, total)?.split_at_mut(total - total % (8 * width));
    for values in shuffled.chunks_mut(block * width) {
        let mut planes = Scratch::new(values.len());
        let size = if compressor == 0 { values.len() } else { take_size(NAME, &mut input, 4)? };
        let decode = match compressor {
            0 => copy,
            2 => lz4_block_decode,
            _ => zstd_decode,
        };
        expect_size(decode(take(NAME, &mut input, size)?, &mut planes)?, values.len())?;
        join_bits(&planes, width, values);
    }
    copy(take(NAME, &mut input, rest.len())?, rest)?;
    Ok(total)
}

/// Joins each 8 planes of bits into a plane of bytes, and those into values.
fn join_bits(bit_planes: &[u8], width: usize, out: &mut [u8]) {
    let count = out.len() / width;
    let mut byte_planes = Scratch::new(out.len());
    for (bits, bytes) in bit_planes.chunks_exact(count).zip(byte_planes.chunks_exact_mut(count)) {
        unshuffle(bits, 8, bytes);
        for square in bytes.as_chunks_mut::<8>().0 {
            let mut matrix = u64::from_le_bytes(*square);
            for (distance, mask) in [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0xf0f0_f0f0)] {
                let differing = (matrix ^ matrix >> distance) & mask;
                matrix ^= differing | differing << distance;
            }
            *square = matrix.to_le_bytes();
        }
    }
    unshuffle(&byte_planes, width, out);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bit_returns_to_its_value() {
        let values: Vec<u16> = (0..19).map(|n| n * 3001).collect();
        let bits = |bit: usize, eight: &[u16]| eight.iter().rev().fold(0, |byte, n| byte << 1 | (n >> bit & 1) as u8);
        let planes = (0..16).flat_map(|bit| [bits(bit, &values[..8]), bits(bit, &values[8..16])]);
        let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let stored: Vec<u8> = planes.chain(bytes[32..].iter().copied()).collect();
        let mut out = vec![0; 38];
        assert_eq!(bitshuffle_decode(&stored, 2, 0, 0, &mut out).unwrap(), 38);
        assert_eq!(out, bytes);
    }
}
