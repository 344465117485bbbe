//! The chain of image file directories. A tag's values are fetched only when they are asked for.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use tabgrid_core::{Blob, ByteOrder, Bytes, Error, Result, bytes_to_text, limits};

const FLOAT: u64 = 11;
const DOUBLE: u64 = 12;

/// One image's tags.
pub struct Directory {
    pub file: Arc<dyn Blob>,
    pub order: ByteOrder,
    /// Each tag's type, its count, and its values or their position.
    entries: BTreeMap<u16, (u64, u64, Bytes)>,
}

fn number(bytes: &[u8], order: ByteOrder) -> u64 {
    let push = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
    if order == ByteOrder::Big { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
}

fn width_of(field_type: u64) -> u64 {
    match field_type {
        3 | 8 => 2,
        4 | 9 | FLOAT | 13 => 4,
        5 | 10 | DOUBLE | 16..=18 => 8,
        _ => 1,
    }
}

impl Directory {
    pub fn read_all(file: &Arc<dyn Blob>) -> Result<Vec<Self>> {
        let read = |start: u64, length: u64| file.read(start..start.saturating_add(length));
        let head = read(0, 4)?;
        let order = if head[0] == b'M' { ByteOrder::Big } else { ByteOrder::Little };
        // The bytes of a position, and of a directory's count of entries.
        let (word, count_bytes) = match (&head[..2], number(&head[2..], order)) {
            (b"II" | b"MM", 42) => (4, 2),
            (b"II" | b"MM", 43) => (8, 8),
            _ => return Err(Error::damaged("the file does not start as TIFF does")),
        };
        let (mut directories, mut seen, mut total) = (Vec::new(), HashSet::new(), 0);
        let mut position = number(&read(word, word)?, order);
        while position != 0 {
            let entry_bytes = 4 + 2 * word;
            let length = number(&read(position, count_bytes)?, order).saturating_mul(entry_bytes);
            let table = read(position + count_bytes, length.saturating_add(word))?;
            total += table.len() as u64;
            if !seen.insert(position) || total > file.size() {
                return Err(Error::damaged("the image directories overlap or form a loop"));
            }
            let entries = table[..length as usize].chunks(entry_bytes as usize).map(|entry| {
                let (count, value) = entry[4..].split_at(word as usize);
                let field = (number(&entry[2..4], order), number(count, order), table.slice_ref(value));
                (number(&entry[..2], order) as u16, field)
            });
            directories.push(Self { file: file.clone(), order, entries: entries.collect() });
            position = number(&table[length as usize..], order);
        }
        Ok(directories)
    }

    pub fn has(&self, tag: u16) -> bool {
        self.entries.contains_key(&tag)
    }

    /// A tag's type and bytes. An absent tag has none.
    fn field(&self, tag: u16) -> Result<(u64, Bytes)> {
        let Some((field_type, count, value)) = self.entries.get(&tag) else { return Ok((1, Bytes::new())) };
        let length = limits::check("a tag", count.saturating_mul(width_of(*field_type)), limits::HEADER_BYTES)?;
        if length <= value.len() {
            return Ok((*field_type, value.slice(..length)));
        }
        let start = number(value, self.order);
        let bytes = self.file.read(start..start.saturating_add(length as u64));
        Ok((*field_type, bytes.map_err(|error| error.at(format!("tag {tag}")))?))
    }

    pub fn bytes(&self, tag: u16) -> Result<Bytes> {
        Ok(self.field(tag)?.1)
    }

    pub fn integers(&self, tag: u16) -> Result<Vec<u64>> {
        let (field_type, bytes) = self.field(tag)?;
        Ok(bytes.chunks(width_of(field_type) as usize).map(|value| number(value, self.order)).collect())
    }

    /// The one value of a tag, which may repeat it for each sample.
    pub fn integer(&self, tag: u16, default: u64) -> Result<u64> {
        let values = self.integers(tag)?;
        if values.iter().any(|value| *value != values[0]) {
            return Err(Error::refused(format!("tag {tag} differs from band to band, which is not supported")));
        }
        Ok(values.first().copied().unwrap_or(default))
    }

    pub fn floats(&self, tag: u16) -> Result<Vec<f64>> {
        let float = |bits: u64| match self.entries.get(&tag) {
            Some((DOUBLE, ..)) => f64::from_bits(bits),
            Some((FLOAT, ..)) => f32::from_bits(bits as u32).into(),
            _ => bits as f64,
        };
        Ok(self.integers(tag)?.into_iter().map(float).collect())
    }

    pub fn text(&self, tag: u16) -> Result<Option<String>> {
        let text = bytes_to_text(&self.bytes(tag)?).trim_end_matches('\0').to_owned();
        Ok(Some(text).filter(|text| !text.is_empty()))
    }
}
