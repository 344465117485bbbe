//! A file as its elements: runs of bytes, each named by a tag and a reference number.
//!
//! A special element holds, in place of its bytes, a description of where and how they are stored.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use tabgrid_core::{Blob, Bytes, Error, Result, bytes_to_text, limits};
use tabgrid_storage::slice;

pub const MAGIC: &[u8] = b"\x0e\x03\x13\x01";

const EMPTY_TAG: u16 = 1;
const LINKED_TAG: u16 = 20;
const SPECIAL_BIT: u16 = 0x4000;
const USER_BIT: u16 = 0x8000;
/// The offset of an element that was named and never written.
const UNWRITTEN: u64 = 0xffff_ffff;
const LINKED: u16 = 1;
const EXTERNAL: u16 = 2;

/// A tag and a reference number.
pub type Key = (u16, u16);

/// Takes big-endian fields from the front of a record.
pub struct Fields(pub Bytes);

impl Fields {
    pub fn bytes(&mut self, count: usize) -> Result<Bytes> {
        if count > self.0.len() {
            return Err(Error::damaged("a record is shorter than its fields"));
        }
        Ok(self.0.split_to(count))
    }

    fn number(&mut self, bytes: usize) -> Result<u64> {
        Ok(self.bytes(bytes)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.number(1)? as u8)
    }

    pub fn short(&mut self) -> Result<u16> {
        Ok(self.number(2)? as u16)
    }

    pub fn long(&mut self) -> Result<u64> {
        self.number(4)
    }

    pub fn shorts(&mut self, count: usize) -> Result<Vec<u16>> {
        (0..count).map(|_| self.short()).collect()
    }

    pub fn key(&mut self) -> Result<Key> {
        Ok((self.short()?, self.short()?))
    }

    pub fn text(&mut self) -> Result<String> {
        let length = self.short()?;
        Ok(bytes_to_text(&self.bytes(length.into())?).trim_end_matches('\0').into())
    }
}

pub enum Element {
    Bytes(Arc<dyn Blob>),
    /// Its kind, and the rest of its description.
    Special(u16, Fields),
}

pub struct Elements {
    pub file: Arc<dyn Blob>,
    /// Each element's place, and whether it is special.
    places: BTreeMap<Key, (Range<u64>, bool)>,
}

impl Elements {
    pub fn read(file: &Arc<dyn Blob>) -> Result<Self> {
        if file.read(0..4)? != MAGIC {
            return Err(Error::damaged("the file does not start as HDF4 does"));
        }
        let (mut places, mut next, mut total) = (BTreeMap::new(), 4, 0);
        while next != 0 {
            let mut head = Fields(file.read(next..next + 6)?);
            let length = 12 * u64::from(head.short()?);
            total += 6 + length;
            if total > file.size() {
                return Err(Error::damaged("the list of elements is cut short or forms a loop"));
            }
            let mut list = Fields(file.read(next + 6..next + 6 + length)?);
            while !list.0.is_empty() {
                let ((tag, reference), start, length) = (list.key()?, list.long()?, list.long()?);
                let is_special = tag & (SPECIAL_BIT | USER_BIT) == SPECIAL_BIT;
                if tag != EMPTY_TAG && start != UNWRITTEN && length != UNWRITTEN {
                    let tag = if is_special { tag & !SPECIAL_BIT } else { tag };
                    places.insert((tag, reference), (start..start + length, is_special));
                }
            }
            next = head.long()?;
        }
        Ok(Self { file: file.clone(), places })
    }

    pub fn references(&self, tag: u16) -> impl Iterator<Item = u16> {
        self.places.range((tag, 0)..=(tag, u16::MAX)).map(|((_, reference), _)| *reference)
    }

    /// The element, or `None` if it was never written. Linked blocks are joined.
    pub fn get(&self, key: Key) -> Result<Option<Element>> {
        let Some((range, is_special)) = self.places.get(&key).cloned() else { return Ok(None) };
        if !is_special {
            return Ok(Some(Element::Bytes(slice(self.file.clone(), range)?)));
        }
        let mut fields = Fields(self.file.read(range)?);
        match fields.short()? {
            LINKED => Ok(Some(Element::Bytes(Arc::new(self.linked(fields)?)))),
            kind => Ok(Some(Element::Special(kind, fields))),
        }
    }

    /// All of an element that is neither compressed nor chunked; nothing if it was never written.
    pub fn fields(&self, key: Key) -> Result<Fields> {
        match self.get(key)? {
            None => Ok(Fields(Bytes::new())),
            Some(Element::Bytes(bytes)) => {
                limits::check("an element", bytes.size(), self.file.size())?;
                Ok(Fields(bytes.read(0..bytes.size())?))
            }
            Some(Element::Special(kind, _)) => Err(unsupported(kind)),
        }
    }

    fn linked(&self, mut fields: Fields) -> Result<Linked> {
        let (size, block_bytes, per_table, mut table) =
            (fields.long()?, fields.long()?, fields.long()?, fields.short()?);
        let plain = |reference| self.places.get(&(LINKED_TAG, reference)).map(|(range, _)| range.clone());
        let missing = || Error::damaged("a linked block is missing");
        let (mut blocks, mut seen, mut start) = (Vec::new(), HashSet::new(), 0);
        while start < size {
            let mut list = Fields(self.file.read(plain(table).filter(|_| seen.insert(table)).ok_or_else(missing)?)?);
            table = list.short()?;
            for reference in list.shorts(per_table as usize)? {
                if start < size {
                    let range = plain(reference).filter(|_| seen.insert(reference));
                    // The first block is what the element held before it grew.
                    let length =
                        range.as_ref().filter(|_| blocks.is_empty()).map_or(block_bytes, |it| it.end - it.start);
                    blocks.push((start, range.unwrap_or_default()));
                    start += length;
                }
            }
        }
        Ok(Linked { file: self.file.clone(), size, blocks })
    }
}

pub fn unsupported(kind: u16) -> Error {
    let cause = match kind {
        EXTERNAL => "the values lie in another file, which is not followed".into(),
        other => format!("special elements of kind {other} are not supported here"),
    };
    Error::refused(cause).help("copy the file with `hrepack` first")
}

struct Linked {
    file: Arc<dyn Blob>,
    size: u64,
    /// Where each block starts in the element, and where it lies in the file.
    blocks: Vec<(u64, Range<u64>)>,
}

impl Blob for Linked {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        self.check_range(&(offset..offset.saturating_add(buffer.len() as u64)))?;
        while !buffer.is_empty() {
            let (start, block) = &self.blocks[self.blocks.partition_point(|(start, _)| *start <= offset) - 1];
            let from = block.start + (offset - start);
            let length = block.end.saturating_sub(from).min(buffer.len() as u64);
            if length == 0 {
                return Err(Error::damaged("a linked block was never written"));
            }
            let (now, later) = buffer.split_at_mut(length as usize);
            self.file.read_at(from, now)?;
            (offset, buffer) = (offset + length, later);
        }
        Ok(())
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn file_of(elements: &[(Key, &[u8])]) -> Arc<dyn Blob> {
        let mut bytes = [MAGIC, &(elements.len() as u16).to_be_bytes(), &[0; 4]].concat();
        let mut start = bytes.len() + 12 * elements.len();
        for ((tag, reference), content) in elements {
            bytes.extend([*tag, *reference].map(u16::to_be_bytes).as_flattened());
            bytes.extend([start as u32, content.len() as u32].map(u32::to_be_bytes).as_flattened());
            start += content.len();
        }
        bytes.extend(elements.iter().flat_map(|(_, content)| *content));
        Arc::new(Bytes::from(bytes))
    }

    #[test]
    fn linked_blocks_join_and_a_loop_among_them_is_damage() {
        let joined = |size: u8| {
            let description = [0, 1, 0, 0, 0, size, 0, 0, 0, 4, 0, 0, 0, 2, 0, 1];
            let file = file_of(&[
                ((702 | SPECIAL_BIT, 9), &description),
                ((LINKED_TAG, 1), &[0, 1, 0, 2, 0, 3]),
                ((LINKED_TAG, 2), b"ab"),
                ((LINKED_TAG, 3), b"cde-"),
            ]);
            Elements::read(&file).unwrap().fields((702, 9)).map(|fields| fields.0)
        };
        assert_eq!(joined(5).unwrap(), "abcde");
        assert_eq!(joined(50).unwrap_err().cause(), "a linked block is missing");
    }
}
