//! Chooses and writes the encoding of each page of numbers.
//!
//! The aim is to leave the compressor little to do: it is slow on plain numbers, and quick to pass over
//! packed bits. Ordered integers become differences, repeated values keys, and other narrow integers differences too.

use std::ops::Range;

use arrow::array::{Array, ArrayData, ArrayRef};
use parquet::basic::{Encoding, Type};

use super::bounds::Bounds;
use super::dictionary::{Kind, Numbers};
use super::flat::{Scratch, keep_valid};
use super::trial::{STEP, Trial};
use crate::encoding::{bits, delta};

pub struct NumberPages {
    width: usize,
    kind: Kind,
    dictionary: Dictionary,
}

enum Dictionary {
    /// No page has had a value yet.
    Untried,
    Open {
        numbers: Numbers,
        is_narrow: bool,
    },
    /// Its labels. It stays closed, since its pages must come first.
    Closed(Vec<i64>),
}

impl NumberPages {
    pub fn new(physical: Type, width: usize) -> Self {
        let kind = match physical {
            Type::FLOAT => Kind::Single,
            Type::DOUBLE => Kind::Double,
            _ => Kind::Integer,
        };
        Self { width, kind, dictionary: Dictionary::Untried }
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
        let (width, count) = (self.width, pieces.iter().map(|piece| piece.len() - piece.null_count()).sum());
        if let Dictionary::Open { numbers, is_narrow } = &mut self.dictionary {
            // A run at a time, so that it is read from memory only once.
            let (trial, unchanged) = (Trial::new(numbers, count, is_last || *is_narrow), bounds.clone());
            let pays = pieces.iter().all(|piece| {
                let piece = piece.to_data();
                (0..piece.len()).step_by(STEP).all(|start| {
                    let run = bits_in(&piece, start..piece.len().min(start + STEP), width, values);
                    bounds.add_numbers(run);
                    trial.goes_on(numbers, run, keys)
                })
            });
            if pays {
                return Encoding::RLE_DICTIONARY;
            }
            (self.dictionary, *bounds) = (Dictionary::Closed(numbers.values[..trial.before].to_vec()), unchanged);
        }
        values.clear();
        pieces.iter().map(|piece| piece.to_data()).for_each(|piece| add_bits(&piece, 0..piece.len(), width, values));
        let spread = bounds.add_numbers(values).map(|(least, most)| bits::width_of(most.abs_diff(least)));
        // A difference between 32-bit values must itself fit 32 bits.
        let takes_deltas = spread.is_some_and(|spread| width == 8 || spread < 32);
        let start = body.len();
        let write_deltas = |body: &mut Vec<u8>| {
            let is_written = takes_deltas && delta::encode(values, body);
            body.truncate(if is_written { body.len() } else { start });
            is_written
        };
        if matches!(self.dictionary, Dictionary::Untried) {
            if values.is_empty() {
                return Encoding::RLE_DICTIONARY;
            }
            self.dictionary = Dictionary::Closed(Vec::new());
            if spread.is_some_and(|spread| are_ordered(values, spread)) && write_deltas(body) {
                return Encoding::DELTA_BINARY_PACKED;
            }
            // Differences cost a narrow integer hardly more than a key, so its labels must pay within one page.
            let (mut numbers, is_narrow) = (Numbers::new(values, self.kind), spread.is_some_and(|spread| spread <= 20));
            if Trial::new(&numbers, count, is_last || is_narrow).passes(&mut numbers, values, keys) {
                self.dictionary = Dictionary::Open { numbers, is_narrow };
                return Encoding::RLE_DICTIONARY;
            }
        }
        if write_deltas(body) {
            return Encoding::DELTA_BINARY_PACKED;
        }
        write_plain(values, width, body);
        Encoding::PLAIN
    }

    /// The number of labels, and their page.
    pub fn dictionary(self) -> (usize, Vec<u8>) {
        let (mut plain, labels) = match self.dictionary {
            Dictionary::Untried => Default::default(),
            Dictionary::Open { numbers: Numbers { values, .. }, .. } | Dictionary::Closed(values) => {
                (Vec::new(), values)
            }
        };
        write_plain(&labels, self.width, &mut plain);
        (labels.len(), plain)
    }
}

/// Appends the sign-extended bits of those of the `rows` that are not null.
fn add_bits(piece: &ArrayData, rows: Range<usize>, width: usize, out: &mut Vec<i64>) {
    let nulls = piece.nulls().map(|nulls| nulls.slice(rows.start, rows.len()));
    if width == 4 {
        keep_valid(&piece.buffer::<i32>(0)[rows], nulls.as_ref(), i64::from, out);
    } else {
        keep_valid(&piece.buffer::<i64>(0)[rows], nulls.as_ref(), |value| value, out);
    }
}

/// The same bits, where they are or else in `room`.
fn bits_in<'a>(piece: &'a ArrayData, rows: Range<usize>, width: usize, room: &'a mut Vec<i64>) -> &'a [i64] {
    if width == 8 && piece.null_count() == 0 {
        return &piece.buffer(0)[rows];
    }
    room.clear();
    add_bits(piece, rows, width, room);
    room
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
