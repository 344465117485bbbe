//! Zstandard for arrays of numbers.
//!
//! At the default level, [`Repeats`] stands in for the library's search where it suits the values, and where long
//! repeats, which it finds less well, are rare. The library codes the frame either way.

use std::cell::RefCell;
use std::ptr::NonNull;

use tabgrid_core::Result;
use zstd_sys::{ZSTD_CCtx, ZSTD_ResetDirective, ZSTD_cParameter as Parameter};

use super::probe::{STRETCH, are_repeats_rare};
use super::repeats::{Repeats, WINDOW_BITS};
use super::zstd_encode;
use crate::{Filter, Scratch};

const SAMPLE_BYTES: usize = 32 << 10;
const SAMPLE_DISTANCE: usize = 16 * SAMPLE_BYTES;
/// Up to this, the library looks for repeats of four bytes too, and gives less on float32 than samples show.
const SMALL_BYTES: usize = 256 << 10;
/// Above this, the sequences would take too much memory.
const MOST_BYTES: usize = 8 << 20;
/// A repeat is long from this many values on.
const LONG_VALUES: usize = 6;

thread_local! {
    static CODER: RefCell<Option<Coder>> = RefCell::new(Coder::new());
}

/// One frame of `input`, which ends with whole values of `width` bytes.
pub fn zstd_encode_numbers(input: &[u8], width: usize, level: i32) -> Result<Vec<u8>> {
    let encode = match (level, width, input.len()) {
        (0 | Filter::ZSTD_LEVEL, 4, length) if (SMALL_BYTES + 1..=MOST_BYTES).contains(&length) => {
            Coder::encode_singles
        }
        (0 | Filter::ZSTD_LEVEL, 8, SAMPLE_BYTES..=MOST_BYTES) => Coder::encode_doubles,
        _ => return zstd_encode(input, level),
    };
    let own = CODER.with_borrow_mut(|coder| encode(coder.as_mut()?, input));
    own.map_or_else(|| zstd_encode(input, level), Ok)
}

/// Runs of one value do not count, since both searches find them.
fn has_few_long_repeats<const WIDTH: usize>(input: &[u8]) -> bool {
    let values = input.as_rchunks::<WIDTH>().1;
    let reach = values.len().min((1 << WINDOW_BITS) / WIDTH);
    are_repeats_rare(values.as_chunks::<STRETCH>().0.iter(), reach, |stretch, at| {
        let words = stretch[at..at + LONG_VALUES].as_flattened().as_chunks().0.iter();
        let key = words.fold(0, |key: u64, word| key.rotate_left(23).wrapping_add(u64::from_le_bytes(*word)));
        (stretch[at + 1] != stretch[at + LONG_VALUES - 2]).then_some(key)
    })
}

/// Whether so many `values` still take twelve bits each in `coded` bytes. Among fewer distinct values, the library
/// finds pairs.
fn is_varied(coded: usize, values: usize) -> bool {
    8 * coded >= 12 * values
}

struct Coder {
    context: NonNull<ZSTD_CCtx>,
    repeats: Repeats,
}

impl Coder {
    fn new() -> Option<Self> {
        const BLOCK_DELIMITERS: Parameter = Parameter::ZSTD_c_experimentalParam11;
        // SAFETY: it takes no arguments, and its result is checked.
        let this = Self { context: NonNull::new(unsafe { zstd_sys::ZSTD_createCCtx() })?, repeats: Repeats::default() };
        // The library's own tables go unused, so they are as small as it allows.
        let settings = [
            (BLOCK_DELIMITERS, 1),
            (Parameter::ZSTD_c_windowLog, WINDOW_BITS as i32),
            (Parameter::ZSTD_c_minMatch, 4),
            (Parameter::ZSTD_c_hashLog, 6),
            (Parameter::ZSTD_c_chainLog, 6),
        ];
        // SAFETY: the context is live, and the library checks each value.
        let set = |(key, value)| unsafe { zstd_sys::ZSTD_CCtx_setParameter(this.context.as_ptr(), key, value) };
        settings.into_iter().map(set).all(is_success).then_some(this)
    }

    /// Values of four bytes, if samples take no more than with the library's search.
    fn encode_singles(&mut self, input: &[u8]) -> Option<Vec<u8>> {
        const WIDTH: usize = 4;
        let count = (input.len() / SAMPLE_DISTANCE).clamp(1, 8);
        let samples = (0..count).map(|number| {
            let after = (input.len() - SAMPLE_BYTES) * (2 * number + 1) / (2 * count) / WIDTH * WIDTH;
            &input[input.len() - after - SAMPLE_BYTES..][..SAMPLE_BYTES]
        });
        let (mut own, mut sequences) = (0, 0);
        for sample in samples.clone() {
            self.repeats.find(sample, WIDTH);
            own += self.frame()?.len();
            sequences += self.repeats.sequences.len();
        }
        let by_library = samples.map(|sample| Some(zstd_encode(sample, Filter::ZSTD_LEVEL).ok()?.len()));
        let values = count * SAMPLE_BYTES / WIDTH;
        // Where a sample has few repeats, the whole has many more: of single values, which the library passes over.
        let margin = if sequences < values / 2 { 0 } else { own / 50 };
        // The library is quick on what hardly repeats.
        let pays = sequences > values / 16
            && is_varied(own, values)
            && own + margin <= by_library.sum::<Option<usize>>()?
            && has_few_long_repeats::<WIDTH>(input);
        pays.then(|| self.repeats.find(input, WIDTH))?;
        self.frame()
    }

    /// Values of eight bytes, if most share their low bytes with an earlier one, as rounded decimals do.
    fn encode_doubles(&mut self, input: &[u8]) -> Option<Vec<u8>> {
        const WIDTH: usize = 8;
        let sample = &input[input.len() - SAMPLE_BYTES..];
        self.repeats.find(sample, WIDTH);
        let sixteenths_repeated = 16 * self.repeats.sequences.len() / (SAMPLE_BYTES / WIDTH);
        let suits = match sixteenths_repeated {
            0 => false,
            1..14 => true,
            // This sample hides few repeats, so its sizes count. The library does better on steps and whole numbers.
            _ => 24 * self.frame()?.len() <= 25 * zstd_encode(sample, Filter::ZSTD_LEVEL).ok()?.len(),
        };
        (suits && has_few_long_repeats::<WIDTH>(input)).then(|| self.repeats.find(input, WIDTH))?;
        let values = input.len() / WIDTH;
        (4 * self.repeats.sequences.len() > 3 * values)
            .then(|| self.frame())?
            .filter(|frame| is_varied(frame.len(), values))
    }

    /// Codes the repeats last found.
    ///
    /// `None` if a block does not shrink, which the library cannot store from its sequences.
    fn frame(&mut self) -> Option<Vec<u8>> {
        let Repeats { sequences, literals, length, .. } = &mut self.repeats;
        literals.reserve(8);
        let (context, mut out) = (self.context.as_ptr(), Scratch::new(zstd::zstd_safe::compress_bound(*length)));
        // SAFETY: the context is live, and each pointer comes with its buffer's true length. The library trusts the
        // sequences. `Repeats::find` made them cover `length` bytes in blocks of the allowed size, and reach back no
        // further than the start or the window. Their literals are followed by the eight spare bytes that it asks for.
        let wrote = unsafe {
            zstd_sys::ZSTD_CCtx_reset(context, ZSTD_ResetDirective::ZSTD_reset_session_only);
            zstd_sys::ZSTD_compressSequencesAndLiterals(
                context,
                out.as_mut_ptr().cast(),
                out.len(),
                sequences.as_ptr(),
                sequences.len(),
                literals.as_ptr().cast(),
                literals.len(),
                literals.capacity(),
                *length,
            )
        };
        is_success(wrote).then(|| out[..wrote].to_vec())
    }
}

fn is_success(code: usize) -> bool {
    // SAFETY: it only does arithmetic.
    unsafe { zstd_sys::ZSTD_isError(code) == 0 }
}

impl Drop for Coder {
    fn drop(&mut self) {
        // SAFETY: the context came from `ZSTD_createCCtx`, and nothing else holds it.
        unsafe { zstd_sys::ZSTD_freeCCtx(self.context.as_ptr()) };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Rounded measurements, with a run of one value now and then.
    fn measured(count: usize, width: usize, steps: u64, mut state: u64) -> Vec<u8> {
        let value = |at: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let value = if at % 5000 < 300 { -999.0 } else { (25_000 + (state >> 33) % steps) as f64 / 100.0 };
            if width == 4 { (value as f32).to_le_bytes().to_vec() } else { value.to_le_bytes().to_vec() }
        };
        (0..count).flat_map(value).collect()
    }

    fn decoded(frame: &[u8]) -> Vec<u8> {
        zstd::decode_all(frame).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]

        #[test]
        fn the_library_gets_the_bytes_back(
            count in prop_oneof![200..40_000usize, 32_760..32_776usize, Just(700_000)],
            width in prop::sample::select(vec![4usize, 8]),
            steps in prop::sample::select(vec![1, 2, 30, 4000]),
            lead in 0..9usize,
            seed: u64,
        ) {
            let input = [vec![3; lead], measured(count, width, steps, seed)].concat();
            // A last block of a few bytes does not shrink.
            let mut coder = Coder::new().unwrap();
            coder.repeats.find(&input, width);
            let frame = coder.frame();
            prop_assert!(frame.is_some() || input.len() % (128 << 10) < 100);
            prop_assert!(frame.is_none_or(|frame| decoded(&frame) == input));
            prop_assert!(decoded(&zstd_encode_numbers(&input, width, 3).unwrap()) == input);
        }
    }

    #[test]
    fn rounded_measurements_take_less_than_with_the_librarys_search() {
        for (width, steps) in [(4, 4000), (4, 30_000), (8, 16_000)] {
            let input = measured(720_000 / width, width, steps, 1);
            let frame = zstd_encode_numbers(&input, width, 3).unwrap();
            assert!(frame.len() < zstd_encode(&input, 3).unwrap().len(), "{steps} steps of width {width}");
            assert_eq!(zstd::zstd_safe::get_frame_content_size(&frame).unwrap(), Some(input.len() as u64));
        }
    }

    #[test]
    fn doubles_that_share_only_their_high_bytes_are_left_to_the_library() {
        let instants: Vec<u8> =
            (0..60_000u64).flat_map(|n| (1.7e9 + (n * n % 9973 + n * 9973) as f64 / 7919.0).to_le_bytes()).collect();
        assert!(zstd_encode_numbers(&instants, 8, 3).unwrap() == zstd_encode(&instants, 3).unwrap());
    }

    #[test]
    fn doubles_in_even_steps_are_left_to_the_library() {
        for step in [1.0, 0.01] {
            let axis: Vec<u8> = (0..60_000).flat_map(|n| (f64::from(n) * step).to_le_bytes()).collect();
            assert!(zstd_encode_numbers(&axis, 8, 3).unwrap() == zstd_encode(&axis, 3).unwrap(), "steps of {step}");
        }
    }

    #[test]
    fn long_repeats_counters_and_other_levels_are_left_to_the_library() {
        let counter: Vec<u8> = (0..90_000u64).flat_map(|n| (n * 977).to_le_bytes()).collect();
        let (map, once) = (measured(30_001, 4, 4000, 1), measured(200_000, 4, 4000, 1));
        let ramp: Vec<u8> = (0..200_000).flat_map(|n| ((n % 512 / 8) as f32).to_le_bytes()).collect();
        let mixed = [&ramp[..], &measured(100_000, 4, 4000, 1), &ramp].concat();
        for (input, width, level) in [(map.repeat(5), 4, 3), (mixed, 4, 3), (counter, 8, 3), (once, 4, 4)] {
            assert!(zstd_encode_numbers(&input, width, level).unwrap() == zstd_encode(&input, level).unwrap());
        }
    }
}
