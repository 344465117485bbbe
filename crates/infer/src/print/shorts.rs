//! Prints many short values of a column at once, and adds each to the line of its row.

use std::ops::Range;

use arrow::array::MAX_INLINE_VIEW_LEN;
use arrow::buffer::NullBuffer;
use arrow::util::bit_chunk_iterator::BitChunks;
use multiversion::multiversion;

use super::{Printer, Values, digits, moments};
use crate::LANES;

/// The text of up to [`LANES`] values in little-endian words: the first word of each, then the second, and so on.
#[repr(C, align(64))]
pub struct Shorts {
    pub(super) words: [[u64; LANES]; 4],
    /// Zero for a value that is not here.
    pub(super) lengths: [u64; LANES],
}

impl Default for Shorts {
    fn default() -> Self {
        Self { words: [[0; LANES]; 4], lengths: [0; LANES] }
    }
}

impl Shorts {
    /// The mask of the values that have any of the `marks` in their first two words. Those of a view end in zeros.
    pub fn holding(&self, marks: &[u8]) -> u64 {
        holding(self, marks)
    }

    /// The mask of the values that start with any of the `marks`.
    pub fn starting_with(&self, marks: &[u8]) -> u64 {
        marks.iter().fold(0, |mask, mark| mask | equal(&self.words[0], 0xff, u64::from(*mark)))
    }

    /// Appends the value in one lane, if that is here.
    #[inline(always)]
    pub fn append_one(&self, lane: usize, out: &mut Vec<u8>) -> bool {
        let (start, length) = (out.len(), self.lengths[lane] as usize);
        out.extend_from_slice(self.words.each_ref().map(|words| words[lane].to_le_bytes()).as_flattened());
        out.truncate(start + length);
        length > 0
    }

    /// Adds to each line its value, unless that is in the mask `skipped`, and then the `separator`.
    pub fn append_to(&mut self, lines: &mut [Vec<u8>], skipped: u64, separator: u8) {
        match skip(&mut self.lengths, skipped) {
            ..8 => self.append::<1>(lines, separator),
            8..16 => self.append::<2>(lines, separator),
            _ => self.append::<4>(lines, separator),
        }
    }

    #[inline(never)]
    fn copy(&mut self, text: &[u8], ends: &[i32]) {
        for (lane, ends) in (0..LANES).zip(ends.windows(2)) {
            let (start, length) = (ends[0] as usize, (ends[1] - ends[0]) as u64);
            let Some(block) = text[start..].first_chunk::<32>() else {
                return self.lengths[lane..].fill(0);
            };
            self.words
                .iter_mut()
                .zip(block.as_chunks().0)
                .for_each(|(words, word)| words[lane] = u64::from_le_bytes(*word));
            self.lengths[lane] = if length < 32 { length } else { 0 };
        }
    }

    /// Each text must be shorter than `N` words.
    #[inline(never)]
    fn append<const N: usize>(&self, lines: &mut [Vec<u8>], separator: u8) {
        for (lane, line) in (0..LANES).zip(lines) {
            line.reserve(8 * N);
            let (start, length) = (line.len(), self.lengths[lane] as usize % (8 * N));
            // SAFETY: all writes are to the `8 * N` spare bytes, and the first `length + 1` of these are then set.
            unsafe {
                let room = line.as_mut_ptr().add(start);
                (0..N).for_each(|at| room.cast::<u64>().add(at).write_unaligned(self.words[at][lane].to_le()));
                room.add(length).write(separator);
                line.set_len(start + length + 1);
            }
        }
    }
}

/// Empties the `skipped` lanes, and returns all bits that any length then has.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
fn skip(lengths: &mut [u64; LANES], skipped: u64) -> u64 {
    lengths.iter_mut().enumerate().fold(0, |all, (lane, length)| {
        *length = if skipped & 1 << lane == 0 { *length } else { 0 };
        all | *length
    })
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
fn equal(words: &[u64; LANES], bits: u64, value: u64) -> u64 {
    words.iter().enumerate().fold(0, |mask, (lane, word)| mask | u64::from(word & bits == value) << lane)
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
fn holding(shorts: &Shorts, marks: &[u8]) -> u64 {
    const ONES: u64 = u64::MAX / 255;
    let mut found = [0; LANES];
    for mark in marks {
        let zeros =
            |word: u64| (word ^ (ONES * u64::from(*mark))).wrapping_sub(ONES) & !(word ^ (ONES * u64::from(*mark)));
        for (lane, found) in found.iter_mut().enumerate() {
            *found |= zeros(shorts.words[0][lane]) | zeros(shorts.words[1][lane]);
        }
    }
    found.iter().enumerate().fold(0, |mask, (lane, found)| mask | u64::from(found & (ONES << 7) != 0) << lane)
}

impl Printer {
    /// Prints up to [`LANES`] rows. Returns the mask of those that it left out, which are long, empty or of a rare
    /// type, and that of the nulls. `None` if it would leave out all rows of the array.
    pub fn print_shorts(&self, rows: Range<usize>, shorts: &mut Shorts) -> Option<(u64, u64)> {
        match &self.values {
            Values::Signed(values) => digits::integers(&values[rows.clone()], shorts),
            Values::Double(values) => digits::doubles(&values[rows.clone()], shorts),
            Values::Date(days) => moments::dates(&days[rows.clone()], shorts),
            Values::Timestamp(ticks, clock, zoned) => moments::timestamps(&ticks[rows.clone()], *clock, *zoned, shorts),
            Values::Bool(values) => {
                for (lane, row) in (0..LANES).zip(rows.clone()) {
                    (shorts.words[0][lane], shorts.lengths[lane]) = digits::boolean(values.value(row));
                }
            }
            Values::Views(texts) => {
                for (lane, view) in (0..LANES).zip(&texts.views()[rows.clone()]) {
                    (shorts.words[0][lane], shorts.words[1][lane]) = ((view >> 32) as u64, (view >> 96) as u64);
                    shorts.lengths[lane] =
                        if *view as u32 <= MAX_INLINE_VIEW_LEN { u64::from(*view as u32) } else { 0 };
                }
            }
            Values::Text(texts) => shorts.copy(texts.value_data(), &texts.value_offsets()[rows.start..=rows.end]),
            Values::Unsigned(_) | Values::Single(_) | Values::Time(..) => return None,
        }
        let all = u64::MAX.checked_shr((LANES - rows.len()) as u32).unwrap_or(0);
        let word = |nulls: &NullBuffer| {
            let bits = BitChunks::new(nulls.validity(), nulls.offset() + rows.start, rows.len());
            bits.iter().next().unwrap_or_else(|| bits.remainder_bits())
        };
        let valid = self.nulls.as_ref().map_or(all, word);
        Some((equal(&shorts.lengths, u64::MAX, 0) & valid, all & !valid))
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Int64Array;
    use arrow::compute::cast;
    use arrow::datatypes::{DataType, TimeUnit};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn many_values_are_printed_as_each_is_alone(
            numbers in prop::collection::vec(any::<Option<i64>>(), 2..=LANES + 1),
            shift in 10..64u32,
            step in prop::sample::select(&[1, 1000][..]),
        ) {
            let stamps = [TimeUnit::Second, TimeUnit::Microsecond, TimeUnit::Nanosecond]
                .into_iter()
                .flat_map(|unit| [DataType::Timestamp(unit, None), DataType::Timestamp(unit, Some("+00:00".into()))]);
            let others = [DataType::Int64, DataType::Float64, DataType::Boolean, DataType::Date32, DataType::Utf8, DataType::Utf8View];
            for data_type in stamps.chain(others) {
                // Past four digits of the year, and yet within the calendar.
                let bound = match data_type {
                    DataType::Date32 => 4_000_000,
                    DataType::Timestamp(TimeUnit::Second, _) => 300_000_000_000,
                    DataType::Timestamp(TimeUnit::Microsecond, _) => 300_000_000_000_000_000,
                    _ => i64::MAX,
                };
                let numbers: Int64Array = numbers.iter().map(|it| it.map(|it| (it >> shift) * step % bound)).collect();
                let printer = Printer::new(&cast(&numbers, &data_type).unwrap()).unwrap();
                let (mut shorts, mut lines) = (Shorts::default(), vec![b"<".to_vec(); numbers.len() - 1]);
                let (others, nulls) = printer.print_shorts(1..numbers.len(), &mut shorts).unwrap();
                shorts.append_to(&mut lines, others | nulls, b'>');
                for (lane, line) in lines.iter().enumerate() {
                    let mut alone = b"<".to_vec();
                    if (others | nulls) >> lane & 1 == 0 {
                        printer.print(lane + 1, &mut alone);
                    }
                    alone.push(b'>');
                    prop_assert_eq!((line, nulls >> lane & 1 == 1), (&alone, printer.is_null(lane + 1)));
                }
            }
        }
    }
}
