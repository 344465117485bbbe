//! zlib for shuffled values.
//!
//! The first planes hold the low bytes, which in measured data are noise. Searching those for repeats takes most
//! of deflate's time and gains nothing, so they are only Huffman-coded. The compressor takes over at the first
//! plane in which a sample finds repeats.

use tabgrid_core::Result;

use super::huffman::{self, BLOCK_BYTES, Blocks, Counts};
use super::probe::{STRETCH, are_repeats_rare};
use super::{deflate_encode, zlib_encode};
use crate::Scratch;

/// A smaller plane gives too few samples.
const LEAST_PLANE_BYTES: usize = 8 << 10;
/// The highest levels weigh each repeat, and gain a little even in noise.
const LEVELS: std::ops::RangeInclusive<i32> = 1..=6;
/// A repeat is worth finding if its bytes would otherwise take this many bits.
const WORTHWHILE_BITS: f64 = 26.0;
/// How far back deflate looks.
const WINDOW_BYTES: usize = 32 << 10;
const ZLIB_HEADER: [u8; 2] = [0x78, 0x5e];

/// A zlib stream of `planes`, the shuffled bytes of values of `width` bytes.
pub(crate) fn zlib_encode_planes(planes: &[u8], width: usize, level: i32) -> Result<Vec<u8>> {
    let size = planes.len() / width.max(1);
    let counted = |plane: &[u8]| {
        let counts: Vec<Counts> = plane.chunks(BLOCK_BYTES).map(huffman::count).collect();
        is_noise(plane, &counts).then_some(counts)
    };
    let worth_trying = size >= LEAST_PLANE_BYTES && LEVELS.contains(&level);
    let counts: Vec<_> = if worth_trying { planes.chunks_exact(size).map_while(counted).collect() } else { Vec::new() };
    if counts.is_empty() {
        return zlib_encode(planes, level);
    }
    let (noise, rest) = planes.split_at(counts.len() * size);
    let mut coded = Scratch::new(Blocks::bound(noise.len(), counts.iter().map(Vec::len).sum()));
    let mut blocks = Blocks::new(&mut coded);
    let pieces = noise.chunks(size).flat_map(|plane| plane.chunks(BLOCK_BYTES));
    pieces.zip(counts.iter().flatten()).for_each(|(bytes, counts)| blocks.add(bytes, counts));
    let (wrote, checksum) = (blocks.finish(), libdeflater::adler32(planes).to_be_bytes());
    Ok([&ZLIB_HEADER[..], &coded[..wrote], &deflate_encode(rest, level)?, &checksum].concat())
}

/// `counts` are those of the plane's blocks.
fn is_noise(plane: &[u8], counts: &[Counts]) -> bool {
    let shares = (0..256).map(|byte| counts.iter().map(|it| f64::from(it[byte])).sum::<f64>() / plane.len() as f64);
    let entropy: f64 = shares.filter(|share| *share > 0.0).map(|share| -share * share.log2()).sum();
    let length = (WORTHWHILE_BITS / entropy.max(1.0)).ceil() as usize;
    if length > size_of::<u64>() {
        return false;
    }
    are_repeats_rare(plane.as_chunks::<STRETCH>().0.iter(), WINDOW_BYTES, |stretch, at| {
        Some(u64::from_le_bytes(std::array::from_fn(|byte| stretch[at + byte])) << (64 - 8 * length))
    })
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use proptest::prelude::*;

    use super::*;

    /// Bytes below `range`, of which the low ones are the more frequent the greater the `skew`.
    fn noise(length: usize, range: u64, skew: u32, mut state: u64) -> Vec<u8> {
        let mut next = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) % range
        };
        (0..length).map(|_| (0..=skew).map(|_| next()).min().unwrap_or(0) as u8).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, ..crate::seeded() })]

        #[test]
        fn two_decoders_get_the_bytes_back(
            size in 8000..80_000usize,
            kinds in prop::collection::vec((1..=256u64, 0..12u32, any::<u64>()), 1..4),
            extra in 0..3usize,
        ) {
            let mut planes: Vec<u8> = kinds.iter().flat_map(|&(range, skew, seed)| noise(size, range, skew, seed)).collect();
            planes.resize(planes.len() + extra, 7);
            let stream = zlib_encode_planes(&planes, kinds.len(), 4).unwrap();
            let (mut first, mut second) = (vec![0; planes.len()], Vec::new());
            prop_assert_eq!(crate::codec::zlib_decode(&stream, &mut first).unwrap(), planes.len());
            flate2::read::ZlibDecoder::new(&stream[..]).read_to_end(&mut second).unwrap();
            prop_assert!(first == planes && second == planes);
        }
    }

    #[test]
    fn a_block_of_any_counts_decodes() {
        // Counts that double need codes past the longest allowed; equal ones are best stored.
        let doubling: Vec<u8> = (0..16).flat_map(|byte| vec![byte; 1 << byte]).collect();
        for bytes in [doubling, vec![5; 900], vec![1], (0..=255).cycle().take(BLOCK_BYTES).collect()] {
            let mut out = vec![0; Blocks::bound(bytes.len(), 1)];
            let mut blocks = Blocks::new(&mut out);
            blocks.add(&bytes, &huffman::count(&bytes));
            let wrote = blocks.finish();
            let (stream, mut back) = ([&out[..wrote], &deflate_encode(&[], 1).unwrap()].concat(), Vec::new());
            flate2::read::DeflateDecoder::new(&stream[..]).read_to_end(&mut back).unwrap();
            assert!(back == bytes);
        }
    }

    #[test]
    fn noise_that_repeats_at_any_distance_is_left_to_the_compressor() {
        let is_noise = |plane: &[u8]| is_noise(plane, &[huffman::count(plane)]);
        assert!(is_noise(&noise(60_000, 25, 0, 1)));
        for period in [1, 37, 1440, 4096, 30_001] {
            assert!(
                !is_noise(&noise(period, 256, 0, 1).into_iter().cycle().take(60_000).collect::<Vec<_>>()),
                "{period}"
            );
        }
    }
}
