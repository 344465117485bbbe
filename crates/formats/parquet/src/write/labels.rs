//! Encodes a column that arrives as a dictionary. Only its labels are hashed, once per dictionary.
//!
//! Unused labels and their order are kept, since they are part of a category's type.

use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int32Type};
use parking_lot::Mutex;
use tabgrid_core::{Error, Result};

use super::bounds::Bounds;
use super::dictionary::{MOST_BYTES, Strings, head_of};
use super::flat::keep_valid;

/// Of a larger dictionary, each row group takes only the labels that it uses.
const MOST_KEPT: usize = 1 << 16;

const UNSEEN: u32 = u32::MAX;

pub struct Labels {
    pub dictionary: Arc<Mutex<Strings>>,
    width: Option<usize>,
    /// The labels of the last piece as they came, and as they are stored.
    current: Option<(ArrayData, ArrayRef)>,
    /// The file's key for each of them.
    keys: Vec<u32>,
    /// By the file's key.
    uses: Vec<u32>,
}

/// Gives labels as numbers or as `Binary`.
type Lower<'a> = &'a dyn Fn(&ArrayRef) -> Result<ArrayRef>;

pub fn has_many_labels(piece: &ArrayRef) -> bool {
    piece.as_any_dictionary_opt().is_some_and(|piece| piece.values().len() > MOST_KEPT)
}

/// A piece that is no dictionary is its own labels.
fn labels_of(piece: &ArrayRef) -> &ArrayRef {
    piece.as_any_dictionary_opt().map_or(piece, |piece| piece.values())
}

/// Appends, for each row that is not null, its position among the piece's labels.
fn own_keys(piece: &ArrayRef, out: &mut Vec<u32>) -> Result<()> {
    let keys: ArrayRef = match piece.as_any_dictionary_opt() {
        Some(piece) => cast(piece.keys(), &DataType::Int32)?,
        None => Arc::new((0..piece.len() as i32).collect::<arrow::array::Int32Array>()),
    };
    keep_valid(keys.as_primitive::<Int32Type>().values(), piece.logical_nulls().as_ref(), |key| key as u32, out);
    Ok(())
}

impl Labels {
    pub fn new(dictionary: Arc<Mutex<Strings>>, width: Option<usize>) -> Self {
        Self { dictionary, width, current: None, keys: Vec::new(), uses: Vec::new() }
    }

    /// Enters the labels of a large dictionary that `pieces` use, in its order. Sorted labels then need no
    /// hashing, and compress well.
    pub fn foresee(&mut self, pieces: &[ArrayRef], lower: Lower<'_>) -> Result<()> {
        let Some(first) = pieces.first().filter(|piece| has_many_labels(piece)) else { return Ok(()) };
        let labels = labels_of(first);
        let (mut is_used, mut keys, data) = (vec![false; labels.len()], Vec::new(), labels.to_data());
        for piece in pieces.iter().filter(|piece| labels_of(piece).to_data().ptr_eq(&data)) {
            keys.clear();
            own_keys(piece, &mut keys)?;
            keys.iter().for_each(|key| is_used[*key as usize] = true);
        }
        self.turn_to(labels, lower)?;
        self.enter((0..labels.len()).filter(|label| is_used[*label]))
    }

    /// Appends the keys of the rows that are not null.
    pub fn keys_of(&mut self, piece: &ArrayRef, lower: Lower<'_>, out: &mut Vec<u32>) -> Result<()> {
        let start = out.len();
        self.turn_to(labels_of(piece), lower)?;
        own_keys(piece, out)?;
        let keys = &mut out[start..];
        if self.keys.len() > MOST_KEPT {
            self.enter(keys.iter().map(|key| *key as usize))?;
        }
        self.uses.resize(self.dictionary.lock().count(), 0);
        let (known, uses) = (&self.keys[..], &mut self.uses[..]);
        keys.iter_mut().for_each(|key| *key = known[*key as usize]);
        keys.iter().for_each(|key| uses[*key as usize] = uses[*key as usize].saturating_add(1));
        Ok(())
    }

    /// Makes `labels` the current ones, and enters them all if they are few.
    fn turn_to(&mut self, labels: &ArrayRef, lower: Lower<'_>) -> Result<()> {
        let data = labels.to_data();
        if self.current.as_ref().is_some_and(|(known, _)| known.ptr_eq(&data)) {
            return Ok(());
        }
        let lowered = lower(labels)?;
        (self.current, self.keys) = (Some((data, lowered.clone())), vec![UNSEEN; labels.len()]);
        let kept = if labels.len() <= MOST_KEPT { labels.len() } else { 0 };
        self.enter((0..kept).filter(|label| lowered.is_valid(*label)))
    }

    /// Gives the file's key to those of the current labels at `positions` that have none.
    fn enter(&mut self, positions: impl Iterator<Item = usize>) -> Result<()> {
        let Some((_, lowered)) = &self.current else { return Ok(()) };
        let (stored, texts, width) = (lowered.to_data(), lowered.as_binary_opt::<i32>(), self.width.unwrap_or(0));
        let mut dictionary = self.dictionary.lock();
        for label in positions {
            if self.keys[label] != UNSEEN {
                continue;
            }
            let number = || &stored.buffers()[0][(stored.offset() + label) * width..][..width];
            let bytes = texts.map_or_else(number, |texts| texts.value(label));
            if dictionary.bytes() + bytes.len() > MOST_BYTES {
                return Err(
                    Error::refused("the labels take more than 1 GB").help("store the column as text, with `--types`")
                );
            }
            self.keys[label] = dictionary.key_of_label(bytes);
        }
        Ok(())
    }

    /// Takes the labels that were used into `bounds`, and returns the bytes that their rows decode to.
    pub fn measure(&self, bounds: &mut Bounds) -> u64 {
        let (dictionary, mut bytes) = (self.dictionary.lock(), 0);
        for (key, uses) in self.uses.iter().enumerate().filter(|(_, uses)| **uses > 0) {
            let label = dictionary.get(key);
            let head = head_of(label, label.len());
            bytes += label.len() as u64 * u64::from(*uses);
            match self.width {
                None => bounds.add_text(label, head as u64),
                Some(width) => bounds.add_repeated(if width == 4 { (head as i32).into() } else { head as i64 }, *uses),
            }
        }
        bytes
    }
}
