//! Writes each page of text or bytes: as keys while values repeat, and plain from there on.

use arrow::array::{Array, ArrayRef, AsArray};
use parquet::basic::Encoding;

use super::bounds::Bounds;
use super::dictionary::{Strings, head_of};
use super::flat::{Scratch, Trial};

/// Readers hold a chunk's whole dictionary.
const MOST_BYTES: usize = 4 << 20;
const BLOCK: usize = 32;

pub struct TextPages {
    dictionary: Strings,
    /// The labels that written pages refer to.
    labels: usize,
    /// `None` once the dictionary is closed, since its pages must come first.
    trial: Option<Trial>,
    /// Of all values so far.
    pub bytes: u64,
}

impl Default for TextPages {
    fn default() -> Self {
        Self { dictionary: Strings::default(), labels: 0, trial: Some(Trial::default()), bytes: 0 }
    }
}

/// Calls `visit` for each value that is not null, with the bytes from its start on and its length, while it says to go on.
#[inline]
fn each_value(pieces: &[ArrayRef], mut visit: impl FnMut(&[u8], usize) -> bool) -> bool {
    pieces.iter().map(AsArray::as_binary::<i32>).all(|piece| {
        let (offsets, bytes) = (piece.value_offsets(), piece.value_data());
        let mut run = |(start, end): (usize, usize)| {
            offsets[start..=end].windows(2).all(|pair| visit(&bytes[pair[0] as usize..], (pair[1] - pair[0]) as usize))
        };
        match piece.nulls() {
            None => run((0, piece.len())),
            Some(nulls) => nulls.valid_slices().all(run),
        }
    })
}

impl TextPages {
    /// Appends the page's values, which are `Binary`, to the body, or leaves their keys.
    pub fn encode(
        &mut self,
        pieces: &[ArrayRef],
        is_last: bool,
        bounds: &mut Bounds,
        scratch: &mut Scratch,
    ) -> Encoding {
        let count = pieces.iter().map(|piece| piece.len() - piece.null_count()).sum();
        if self.find_keys(pieces, count, is_last, &mut scratch.keys) {
            return Encoding::RLE_DICTIONARY;
        }
        let (start, body) = (scratch.body.len(), &mut scratch.body);
        each_value(pieces, |source, length| {
            bounds.add_text(&source[..length], head_of(source, length) as u64);
            body.extend((length as u32).to_le_bytes());
            let end = body.len() + length;
            // A block of a fixed size is copied without a call.
            match source.first_chunk::<BLOCK>() {
                Some(block) if length <= BLOCK => body.extend_from_slice(block),
                _ => body.extend_from_slice(&source[..length]),
            }
            body.truncate(end);
            true
        });
        self.bytes += (body.len() - start - 4 * count) as u64;
        Encoding::PLAIN
    }

    fn find_keys(&mut self, pieces: &[ArrayRef], count: usize, is_last: bool, keys: &mut Vec<u32>) -> bool {
        let Some(mut trial) = self.trial.take() else { return false };
        let (dictionary, before, mut bytes) = (&mut self.dictionary, self.labels, 0);
        let mut next_look = Trial::STEP.min(count);
        let pays = each_value(pieces, |source, length| {
            keys.push(dictionary.key_of(source, length));
            bytes += length;
            if keys.len() < next_look {
                return dictionary.bytes() <= MOST_BYTES;
            }
            next_look = count.min(next_look + Trial::STEP);
            trial.goes_on(dictionary.count() - before, keys.len(), count, is_last)
        });
        if pays {
            trial.keyed += count;
            (self.trial, self.labels) = (Some(trial), self.dictionary.count());
            self.bytes += bytes as u64;
        } else if before == 0 {
            self.dictionary = Strings::default();
        }
        pays
    }

    /// The number of labels, and their page.
    pub fn dictionary(self, bounds: &mut Bounds) -> (usize, Vec<u8>) {
        for label in (0..self.labels).map(|key| self.dictionary.get(key)) {
            bounds.add_text(label, head_of(label, label.len()) as u64);
        }
        (self.labels, self.dictionary.to_plain(self.labels, None))
    }
}
