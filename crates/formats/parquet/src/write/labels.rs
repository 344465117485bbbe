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

impl Labels {
    pub fn new(dictionary: Arc<Mutex<Strings>>, width: Option<usize>) -> Self {
        Self { dictionary, width, current: None, keys: Vec::new(), uses: Vec::new() }
    }

    /// Appends the keys of the rows that are not null. `lower` gives labels as numbers or as `Binary`.
    pub fn keys_of(
        &mut self,
        piece: &ArrayRef,
        lower: &dyn Fn(&ArrayRef) -> Result<ArrayRef>,
        out: &mut Vec<u32>,
    ) -> Result<()> {
        let (labels, keys): (ArrayRef, ArrayRef) = match piece.as_any_dictionary_opt() {
            Some(piece) => (piece.values().clone(), cast(piece.keys(), &DataType::Int32)?),
            None => (piece.clone(), Arc::new((0..piece.len() as i32).collect::<arrow::array::Int32Array>())),
        };
        let data = labels.to_data();
        let current = self.current.take().filter(|(known, _)| known.ptr_eq(&data));
        let is_new = current.is_none();
        let lowered = current.map_or_else(|| lower(&labels), |(_, lowered)| Ok(lowered))?;
        let (stored, width) = (lowered.to_data(), self.width);
        let texts = lowered.as_binary_opt::<i32>();
        let mut dictionary = self.dictionary.lock();
        let mut key_of = |label: usize| {
            let width = width.unwrap_or(0);
            let bytes = texts.map_or_else(
                || &stored.buffers()[0][(stored.offset() + label) * width..][..width],
                |texts| texts.value(label),
            );
            if dictionary.bytes() + bytes.len() > MOST_BYTES {
                return Err(
                    Error::refused("the labels take more than 1 GB").help("store the column as text, with `--types`")
                );
            }
            Ok(dictionary.key_of(bytes, bytes.len()))
        };
        if is_new {
            self.keys = vec![UNSEEN; labels.len()];
            for label in (0..labels.len()).filter(|label| labels.len() <= MOST_KEPT && lowered.is_valid(*label)) {
                self.keys[label] = key_of(label)?;
            }
        }
        let start = out.len();
        keep_valid(keys.as_primitive::<Int32Type>().values(), piece.logical_nulls().as_ref(), |key| key as u32, out);
        for key in &mut out[start..] {
            let known = &mut self.keys[*key as usize];
            if *known == UNSEEN {
                *known = key_of(*key as usize)?;
            }
            *key = *known;
        }
        self.uses.resize(dictionary.count(), 0);
        let uses = &mut self.uses[..];
        out[start..].iter().for_each(|key| uses[*key as usize] = uses[*key as usize].saturating_add(1));
        self.current = Some((data, lowered));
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
