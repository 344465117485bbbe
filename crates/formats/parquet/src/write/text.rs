//! Writes each page of text or bytes, as keys or plain.
//!
//! The column's first page decides for the whole file: fastparquet silently reads the plain pages of a
//! text column as missing if the column has keyed pages too.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray};
use parquet::basic::Encoding;
use tabgrid_core::values::append_span;

use super::bounds::Bounds;
use super::dictionary::{MOST_BYTES, Strings, head_of};
use super::flat::Scratch;
use super::trial::{STEP, suggests_few};

pub struct TextPages {
    is_keyed: Arc<OnceLock<bool>>,
    dictionary: Strings,
    /// Of all values so far.
    pub bytes: u64,
}

/// The values that are not null, in runs, each as its piece's bytes and the run's offsets into them.
fn runs(pieces: &[ArrayRef]) -> impl Iterator<Item = (&[u8], &[i32])> {
    pieces.iter().map(AsArray::as_binary::<i32>).flat_map(|piece| {
        let whole = piece.nulls().is_none().then_some((0, piece.len()));
        let valid = piece.nulls().into_iter().flat_map(|nulls| nulls.valid_slices()).chain(whole);
        valid.map(|(start, end)| (piece.value_data(), &piece.value_offsets()[start..=end]))
    })
}

/// Each value of a run, as the bytes from its start on and its length.
#[inline]
fn values<'a>((bytes, offsets): (&'a [u8], &'a [i32])) -> impl Iterator<Item = (&'a [u8], usize)> {
    offsets.windows(2).map(|pair| (&bytes[pair[0] as usize..], (pair[1] - pair[0]) as usize))
}

/// Whether a dictionary would be much smaller than the values.
fn repeat_enough(pieces: &[ArrayRef]) -> bool {
    let count: usize = pieces.iter().map(|piece| piece.len() - piece.null_count()).sum();
    let mut labels = Strings::default();
    runs(pieces).flat_map(values).zip(1..).all(|((source, length), done)| {
        labels.key_of(source, length);
        (done % STEP != 0 && done < count) || suggests_few(labels.count(), done, count, count)
    })
}

impl TextPages {
    pub fn new(is_keyed: Arc<OnceLock<bool>>) -> Self {
        Self { is_keyed, dictionary: Strings::default(), bytes: 0 }
    }

    /// Appends the page's values, which are `Binary`, to the body, or leaves their keys.
    pub fn encode(&mut self, pieces: &[ArrayRef], bounds: &mut Bounds, scratch: &mut Scratch) -> Encoding {
        self.bytes += runs(pieces).map(|(_, offsets)| (offsets[offsets.len() - 1] - offsets[0]) as u64).sum::<u64>();
        if *self.is_keyed.get_or_init(|| repeat_enough(pieces)) && self.dictionary.bytes() < MOST_BYTES {
            runs(pieces).for_each(|run| self.dictionary.keys_of(run, &mut scratch.keys));
            return Encoding::RLE_DICTIONARY;
        }
        let body = &mut scratch.body;
        for run in runs(pieces) {
            for (source, length) in values(run) {
                bounds.add_text(&source[..length], head_of(source, length) as u64);
                body.extend_from_slice(&(length as u32).to_le_bytes());
                append_span(body, source, 0..length);
            }
        }
        Encoding::PLAIN
    }

    /// The number of labels, and their page.
    pub fn dictionary(self, bounds: &mut Bounds) -> (usize, Vec<u8>) {
        for label in (0..self.dictionary.count()).map(|key| self.dictionary.get(key)) {
            bounds.add_text(label, head_of(label, label.len()) as u64);
        }
        self.dictionary.to_page(None)
    }
}
