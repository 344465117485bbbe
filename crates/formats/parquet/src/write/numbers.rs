//! Chooses and writes the encoding of each page of numbers.
//!
//! The aim is to leave the compressor little to do: it is slow on plain numbers, and quick to pass over
//! packed bits. Ordered integers become differences, repeated values keys, and other narrow integers differences too.

use arrow::array::{Array, ArrayRef};
use parquet::basic::Encoding;

use super::bounds::Bounds;
use super::dictionary::Numbers;
use super::flat::{Scratch, keep_valid};
use super::trial::{MOST_PAYING, STEP, suggests_few};
use crate::encoding::{bits, delta};

const MOST_LABELS: usize = 1 << 19;

pub struct NumberPages {
    width: usize,
    dictionary: Numbers,
    /// A closed dictionary stays closed, since its pages must come first.
    is_open: bool,
}

impl NumberPages {
    pub fn new(width: usize) -> Self {
        Self { width, dictionary: Numbers::default(), is_open: true }
    }

    /// Appends the page's values to the body, or leaves their keys.
    pub fn encode(
        &mut self,
        pieces: &[ArrayRef],
        is_last: bool,
        bounds: &mut Bounds,
        scratch: &mut Scratch,
    ) -> Encoding {
        let Scratch { bits: values, keys, body } = scratch;
        values.clear();
        for piece in pieces.iter().map(|piece| piece.to_data()) {
            if self.width == 4 {
                keep_valid(&piece.buffer::<i32>(0)[..piece.len()], piece.nulls(), i64::from, values);
            } else {
                keep_valid(&piece.buffer::<i64>(0)[..piece.len()], piece.nulls(), |value| value, values);
            }
        }
        let range = bounds.add_numbers(values);
        let spread = range.map(|(least, most)| bits::width_of(most.abs_diff(least)));
        // A difference between 32-bit values must itself fit 32 bits.
        let takes_deltas = spread.is_some_and(|spread| self.width == 8 || spread < 32);
        let start = body.len();
        let write_deltas = |body: &mut Vec<u8>| {
            let is_written = takes_deltas && delta::encode(values, body);
            body.truncate(if is_written { body.len() } else { start });
            is_written
        };
        if self.is_open
            && self.dictionary.values.is_empty()
            && spread.is_some_and(|spread| are_ordered(values, spread))
            && write_deltas(body)
        {
            self.is_open = false;
            return Encoding::DELTA_BINARY_PACKED;
        }
        self.is_open = self.is_open && self.find_keys(values, range, is_last, keys);
        if self.is_open {
            return Encoding::RLE_DICTIONARY;
        }
        if write_deltas(body) {
            return Encoding::DELTA_BINARY_PACKED;
        }
        write_plain(values, self.width, body);
        Encoding::PLAIN
    }

    fn find_keys(&mut self, values: &[i64], range: Option<(i64, i64)>, is_last: bool, keys: &mut Vec<u32>) -> bool {
        let (before, dictionary) = (self.dictionary.values.len(), &mut self.dictionary);
        if !values.is_empty() {
            dictionary.expect(range, values.len());
        }
        // Differences cost a narrow integer hardly more than a key, so its labels must pay within one page.
        let is_narrow = range.is_some_and(|(least, most)| most.abs_diff(least) < 1 << 20);
        // A short page, as of a wide table, belongs to a short row group.
        let most = if is_last || is_narrow { values.len() } else { MOST_PAYING.min(4 * values.len()) };
        for run in values.chunks((values.len() / 4).clamp(STEP / 8, STEP)) {
            dictionary.keys_of(run, keys);
            let (new, done) = (dictionary.values.len() - before, keys.len());
            let pays =
                if before < STEP { suggests_few(new, done, values.len(), most) } else { new < STEP.max(done * 7 / 8) };
            if !pays || dictionary.values.len() > MOST_LABELS {
                let mut values = std::mem::take(dictionary).values;
                values.truncate(before);
                dictionary.values = values;
                return false;
            }
        }
        true
    }

    /// The number of labels, and their page.
    pub fn dictionary(self) -> (usize, Vec<u8>) {
        let mut plain = Vec::new();
        write_plain(&self.dictionary.values, self.width, &mut plain);
        (self.dictionary.values.len(), plain)
    }
}

fn write_plain(values: &[i64], width: usize, out: &mut Vec<u8>) {
    if width == 4 {
        out.extend(values.iter().flat_map(|value| (*value as i32).to_le_bytes()));
    } else {
        out.extend_from_slice(bytemuck::cast_slice(values));
    }
}

/// Whether neighbours, in a few samples, differ by far less than the `spread` bits that all values span.
fn are_ordered(values: &[i64], spread: u32) -> bool {
    const SAMPLES: usize = 8;
    let width = |run: &[i64]| {
        let steps = run.windows(2).take(128).map(|pair| pair[1].wrapping_sub(pair[0]));
        let (least, most) = steps.fold((i64::MAX, i64::MIN), |(least, most), step| (least.min(step), most.max(step)));
        if least > most { 0 } else { bits::width_of(most.abs_diff(least)) }
    };
    let widths: u32 = values.chunks(values.len().div_ceil(SAMPLES).max(16)).map(width).sum();
    values.len() >= 16 * SAMPLES && widths + 4 * SAMPLES as u32 <= spread * SAMPLES as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_page_opens_a_dictionary_only_if_its_values_repeat() {
        let has_keys = |distinct: i64| {
            let values: Vec<i64> = (0..512).map(|row| (row % distinct) << 40).collect();
            NumberPages::new(8).find_keys(&values, None, false, &mut Vec::new())
        };
        assert_eq!([40, 490].map(has_keys), [true, false]);
    }
}
