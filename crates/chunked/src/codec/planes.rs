//! zlib for shuffled values.
//!
//! In measured data the first planes, of the low bytes, are noise, and the last change slowly. A general search for
//! repeats takes most of deflate's time on both. Noise is only Huffman-coded, and the others get a [`Search`] of their
//! own. The compressor takes over at the first plane on which it seems to do better.

use tabgrid_core::Result;

use super::blocks::{BLOCK_BYTES, Block, Blocks, WINDOW_BYTES};
use super::probe::{STRETCH, are_repeats_rare};
use super::smooth::Search;
use super::{deflate_encode, zlib_encode};
use crate::Scratch;

/// A smaller plane gives too few samples.
const LEAST_PLANE_BYTES: usize = 8 << 10;
const SAMPLE_BYTES: (usize, usize) = (2 << 10, 8 << 10);
/// The highest levels weigh each repeat, and gain a little even in noise.
const LEVELS: std::ops::RangeInclusive<i32> = 1..=6;
/// A repeat is worth finding if its bytes would otherwise take this many bits.
const WORTHWHILE_BITS: f64 = 26.0;
/// A sample has little to repeat, which costs long keys more than short ones. So it may be this much larger.
const SAMPLE_MARGIN: f64 = 1.01;
const ZLIB_HEADER: [u8; 2] = [0x78, 0x5e];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Noise,
    /// With the share of its bytes that differ from the one before.
    Smooth(f64),
}

/// A zlib stream of `planes`, the shuffled bytes of values of `width` bytes.
pub(crate) fn zlib_encode_planes(planes: &[u8], width: usize, level: i32) -> Result<Vec<u8>> {
    let size = planes.len() / width.max(1);
    let worth_trying = size >= LEAST_PLANE_BYTES && LEVELS.contains(&level);
    let kinds = if worth_trying { first_kinds(planes.chunks_exact(size), level)? } else { Vec::new() };
    if kinds.is_empty() {
        return zlib_encode(planes, level);
    }
    let (own, checksum) = (encode(planes.chunks(size).zip(kinds.iter().copied())), libdeflater::adler32(planes));
    Ok([&ZLIB_HEADER[..], &own, &deflate_encode(&planes[kinds.len() * size..], level)?, &checksum.to_be_bytes()]
        .concat())
}

/// Deflate blocks that end on a whole byte.
fn encode<'a>(planes: impl Iterator<Item = (&'a [u8], Kind)> + Clone) -> Scratch {
    let mut coded = Scratch::new(planes.clone().map(|(plane, _)| Blocks::bound(plane.len())).sum());
    let mut blocks = Blocks::new(&mut coded);
    for (plane, kind) in planes {
        let mut search = match kind {
            Kind::Noise => None,
            Kind::Smooth(changes) => Some(Search::new(changes)),
        };
        for start in (0..plane.len()).step_by(BLOCK_BYTES) {
            let so_far = &plane[..plane.len().min(start + BLOCK_BYTES)];
            blocks.add(&Block::new(&so_far[start..], search.as_mut().map_or(&[], |search| search.find(so_far, start))));
        }
    }
    let wrote = blocks.finish();
    coded.truncate(wrote);
    coded
}

/// The kinds of the planes that are not left to the compressor.
fn first_kinds<'a>(mut planes: impl Iterator<Item = &'a [u8]> + Clone, level: i32) -> Result<Vec<Kind>> {
    let (mut kinds, mut kept, mut own, mut by_compressor) = (Vec::new(), 0, 0.0, 0.0);
    while let Some(plane) = planes.next() {
        // Only the compressor finds one plane again in another, as in the fractions of rounded decimals.
        if planes.clone().take(WINDOW_BYTES / plane.len()).any(|later| are_alike(plane, later)) {
            break;
        }
        let changes = Changes::of(plane);
        let Some(kind) = kind_of(plane, &changes) else { break };
        let sample = middle(plane, (plane.len() / 32).clamp(SAMPLE_BYTES.0, SAMPLE_BYTES.1));
        let sizes = match kind {
            Kind::Noise => [sample.len() as f64 * changes.bits / 8.0; 2],
            Kind::Smooth(_) => [
                encode(std::iter::once((sample, kind))).len() - Blocks::ENDING_BYTES,
                deflate_encode(sample, level)?.len(),
            ]
            .map(|it| it as f64),
        };
        (own, by_compressor) = (own + sizes[0], by_compressor + sizes[1]);
        kinds.push(kind);
        if own <= by_compressor * SAMPLE_MARGIN {
            kept = kinds.len();
        }
    }
    kinds.truncate(kept);
    Ok(kinds)
}

/// Whether `later` has the same byte at most of the places where `plane` changes, as a sample shows them.
fn are_alike(plane: &[u8], later: &[u8]) -> bool {
    let pairs = plane.array_windows().zip(&later[1..]).step_by((plane.len() / 512) | 1);
    let votes = pairs.map(|([before, byte], other)| i32::from(before != byte) * if byte == other { 1 } else { -1 });
    votes.sum::<i32>() > 0
}

/// The bytes of a plane that differ from the one before, as a sample shows them.
struct Changes {
    share: f64,
    /// Their entropy.
    bits: f64,
}

impl Changes {
    fn of(plane: &[u8]) -> Self {
        let (mut counts, pairs) = ([0u32; 256], plane.array_windows().step_by((plane.len() / 2048) | 1));
        let looked_at = pairs.len() as f64;
        for [before, byte] in pairs {
            counts[usize::from(*byte)] += u32::from(before != byte);
        }
        let total = f64::from(counts.iter().sum::<u32>());
        let shares = counts.iter().filter(|count| **count > 0).map(|count| f64::from(*count) / total);
        Self { share: total / looked_at, bits: shares.map(|share| -share * share.log2()).sum() }
    }
}

/// `None` for a plane with short repeats of varied bytes. They come from farther than a sample shows.
fn kind_of(plane: &[u8], changes: &Changes) -> Option<Kind> {
    let length = (WORTHWHILE_BITS / changes.bits.max(1.0)).ceil() as usize;
    if length > size_of::<u64>() {
        return Some(Kind::Smooth(changes.share));
    }
    if are_rare(plane, length, |_| true) {
        return Some(Kind::Noise);
    }
    are_rare(middle(plane, WINDOW_BYTES), length, |bytes| is_varied(bytes, length))
        .then_some(Kind::Smooth(changes.share))
}

fn middle(plane: &[u8], length: usize) -> &[u8] {
    &plane[plane.len().saturating_sub(length) / 2..][..length.min(plane.len())]
}

/// Whether repeats of `length` bytes, up to eight, are rare among those that count.
fn are_rare(plane: &[u8], length: usize, counts: impl Fn(u64) -> bool) -> bool {
    are_repeats_rare(plane.as_chunks::<STRETCH>().0.iter(), WINDOW_BYTES, |stretch, at| {
        let bytes = u64::from_le_bytes(*stretch[at..].first_chunk()?);
        counts(bytes).then_some(bytes << (64 - 8 * length))
    })
}

/// Whether none of the first `length` bytes is the same as the next, or as the one after that.
#[inline(always)]
fn is_varied(bytes: u64, length: usize) -> bool {
    const ONES: u64 = u64::MAX / 255;
    let has_pair = |apart: usize| {
        let differing = (bytes ^ bytes >> (8 * apart)) | u64::MAX << (8 * (length - apart));
        differing.wrapping_sub(ONES) & !differing & ONES << 7
    };
    has_pair(1) | has_pair(2) == 0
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

    /// A slow wave, with enough noise to waver between neighbouring values.
    fn wavering(length: usize, seed: u64) -> Vec<u8> {
        let level = |(at, noise): (usize, u8)| (3.0 * (at as f64 / 70.0).sin() + f64::from(noise) / 400.0 + 9.0) as u8;
        noise(length, 256, 0, seed).into_iter().enumerate().map(level).collect()
    }

    fn there_and_back(plane: &[u8], kind: Kind) -> Vec<u8> {
        let stream = [&encode(std::iter::once((plane, kind)))[..], &deflate_encode(&[], 1).unwrap()].concat();
        let (mut first, mut second) = (vec![0; plane.len()], Vec::new());
        crate::codec::deflate_decode(&stream, &mut first).unwrap();
        flate2::read::DeflateDecoder::new(&stream[..]).read_to_end(&mut second).unwrap();
        assert!(first == second);
        first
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

        #[test]
        fn the_search_loses_nothing_of_any_plane(
            length in prop_oneof![1..200usize, 1000..1100usize, 65_500..65_600usize, 100_000..140_000usize],
            range in prop::sample::select(vec![1, 2, 3, 256]),
            skew in 0..30u32,
            changes in 0.0..0.4f64,
            seed: u64,
        ) {
            for plane in [noise(length, range, skew, seed), wavering(length, seed)] {
                prop_assert!(there_and_back(&plane, Kind::Smooth(changes)) == plane);
            }
        }
    }

    #[test]
    fn a_block_of_any_counts_decodes() {
        // Counts that double need codes past the longest allowed; equal ones are best stored.
        let doubling: Vec<u8> = (0..16).flat_map(|byte| vec![byte; 1 << byte]).collect();
        for bytes in [doubling, vec![5; 900], vec![1], (0..=255).cycle().take(BLOCK_BYTES).collect()] {
            assert!(there_and_back(&bytes, Kind::Noise) == bytes);
        }
    }

    #[test]
    fn repeats_of_every_length_and_from_the_edge_of_the_window_decode() {
        let runs: Vec<u8> = (1..600).flat_map(|length| vec![length as u8; length]).collect();
        assert!(there_and_back(&runs, Kind::Smooth(0.0)) == runs);
        for period in [2, 3, 255, WINDOW_BYTES - 1, WINDOW_BYTES, WINDOW_BYTES + 1, 1 << 16] {
            let bytes: Vec<u8> = noise(period, 256, 0, 7).into_iter().cycle().take(140_000).collect();
            assert!(there_and_back(&bytes, Kind::Smooth(0.0)) == bytes, "{period}");
        }
    }

    #[test]
    fn a_wavering_plane_takes_no_more_than_from_the_compressor() {
        let planes = [noise(200_000, 256, 0, 1), wavering(200_000, 2), vec![67; 200_000]].concat();
        assert!(matches!(
            first_kinds(planes.chunks(200_000), 4).unwrap()[..],
            [Kind::Noise, Kind::Smooth(_), Kind::Smooth(0.0)]
        ));
        assert!(zlib_encode_planes(&planes, 3, 4).unwrap().len() <= zlib_encode(&planes, 4).unwrap().len());
    }

    #[test]
    fn small_planes_that_repeat_each_other_take_no_more_than_from_the_compressor() {
        let planes = wavering(10_000, 1).repeat(4);
        assert!(zlib_encode_planes(&planes, 4, 4).unwrap().len() <= zlib_encode(&planes, 4).unwrap().len());
    }

    #[test]
    fn a_repeat_is_followed_past_the_longest_that_deflate_has() {
        let plane: Vec<u8> = noise(9000, 4, 0, 1).into_iter().cycle().take(BLOCK_BYTES).collect();
        let mut search = Search::new(0.75);
        let last_repeats = search.find(&plane, 0).iter().rev().take(200);
        assert!(last_repeats.map(|it| (it.literals, it.distance)).eq([(0, 9000); 200]));
    }

    #[test]
    fn the_start_of_a_run_is_not_taken_from_the_end_of_an_earlier_one() {
        let plane: Vec<u8> = (0..2000).flat_map(|n| vec![n as u8; 20 + n % 7]).collect();
        let mut search = Search::new(0.04);
        assert!(search.find(&plane, 0).iter().all(|it| it.distance == 1 || it.length >= 20));
    }

    #[test]
    fn noise_that_repeats_at_any_distance_is_left_to_the_compressor() {
        let kind_of = |plane: &[u8]| kind_of(plane, &Changes::of(plane));
        assert_eq!(kind_of(&noise(60_000, 25, 0, 1)), Some(Kind::Noise));
        for period in [37, 1440, 4096, 30_001] {
            let plane: Vec<u8> = noise(period, 256, 0, 1).into_iter().cycle().take(60_000).collect();
            assert_eq!(kind_of(&plane), None, "{period}");
        }
    }
}
