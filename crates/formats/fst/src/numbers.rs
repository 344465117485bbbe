//! Columns of fixed-width elements.
//!
//! An annotation comes first, then two words. If the first is zero, the second names a packing for the whole column.
//! Otherwise the second is the rows in a block, and an index follows: each block's start, with its algorithm in the
//! top 16 bits, and then the column's end. Index positions count from the two words.

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::{Buffer, MutableBuffer};
use tabgrid_core::{Blob, ByteOrder, Error, Result, limits};
use tabgrid_rvector::Storage;

use crate::codec::{BlockReader, BlockWriter, algorithm};
use crate::header::{number, read_at};
use crate::packing::Packing;

/// R decodes into buffers of this size, so no block is larger.
const BLOCK_BYTES: usize = 16_384;
const HAS_ANNOTATION: u32 = 1 << 31;
const POSITION_BITS: u32 = 48;

enum Arrangement {
    Plain,
    /// The algorithm, and the rows in each word.
    Packed(u16, u64),
    /// The rows in a block.
    Blocks(u64),
}

pub struct NumberColumn {
    /// The position of the two words.
    base: u64,
    rows: u64,
    storage: Storage,
    arrangement: Arrangement,
}

/// Where the annotation of the column at `position` lies.
pub fn annotation(file: &dyn Blob, position: u64) -> Result<Range<u64>> {
    let length = number::<4>(&read_at(file, position, 4)?, 0) as u32 & !HAS_ANNOTATION;
    Ok(position + 4..position + 4 + u64::from(length))
}

impl NumberColumn {
    pub fn open(file: &dyn Blob, position: u64, rows: u64, storage: Storage) -> Result<Self> {
        let base = annotation(file, position)?.end;
        let words = read_at(file, base, 8)?;
        let width = storage.width() as u64;
        let arrangement = match (number::<4>(&words, 0), number::<4>(&words, 4)) {
            (0, 0) => Arrangement::Plain,
            (0, whole) => {
                let group = algorithm(whole as u16)?.0.group_bytes();
                let group = group.ok_or_else(|| Error::damaged("a column's packing has no fixed ratio"))?;
                Arrangement::Packed(whole as u16, group as u64 / width)
            }
            (_, block) if (1..=BLOCK_BYTES as u64).contains(&(block * width)) => Arrangement::Blocks(block),
            (_, block) => return Err(Error::damaged(format!("a column has blocks of {block} rows"))),
        };
        Ok(Self { base, rows, storage, arrangement })
    }

    pub fn end(&self, file: &dyn Blob) -> Result<u64> {
        Ok(match self.arrangement {
            Arrangement::Plain => self.base + 8 + self.rows * self.storage.width() as u64,
            Arrangement::Packed(_, group) => self.base + 8 + self.rows.div_ceil(group) * 8,
            Arrangement::Blocks(block) => {
                self.place(number::<8>(&read_at(file, self.base + 8 + 8 * self.rows.div_ceil(block), 8)?, 0))
            }
        })
    }

    fn place(&self, entry: u64) -> u64 {
        self.base + (entry & ((1 << POSITION_BITS) - 1))
    }

    /// The stored elements of some rows. Only the blocks that hold them are read.
    pub fn read(&self, file: &dyn Blob, rows: Range<u64>) -> Result<ArrayRef> {
        let (width, data) = (self.storage.width(), self.base + 8);
        let unit = match self.arrangement {
            Arrangement::Plain => 1,
            Arrangement::Packed(_, unit) | Arrangement::Blocks(unit) => unit,
        };
        let units = rows.start / unit..rows.end.div_ceil(unit);
        let decoded = ((units.end * unit).min(self.rows) - units.start * unit) * width as u64;
        let mut plain = MutableBuffer::from_len_zeroed(limits::check("a run of rows", decoded, limits::CHUNK_BYTES)?);
        let mut reader = BlockReader::default();
        match self.arrangement {
            Arrangement::Plain => file.read_at(data + rows.start * width as u64, &mut plain)?,
            Arrangement::Packed(whole, _) => {
                reader.decode(whole, &file.read(data + 8 * units.start..data + 8 * units.end)?, &mut plain)?;
            }
            Arrangement::Blocks(_) => {
                let index = file.read(data + 8 * units.start..data + 8 * (units.end + 1))?;
                let entry = |block: usize| number::<8>(&index, 8 * block);
                let first = self.place(entry(0));
                let stored = file.read(first..self.place(entry(index.len() / 8 - 1)))?;
                for (block, target) in plain.chunks_mut(unit as usize * width).enumerate() {
                    let offset = |block| self.place(entry(block)).wrapping_sub(first) as usize;
                    let bytes = stored.get(offset(block)..offset(block + 1));
                    let bytes = bytes.ok_or_else(|| Error::damaged("the block index is out of order"));
                    bytes
                        .and_then(|bytes| reader.decode((entry(block) >> POSITION_BITS) as u16, bytes, target))
                        .map_err(|error| error.at(format!("row {}", (units.start + block as u64) * unit)))?;
                }
            }
        }
        let (skipped, count) = ((rows.start % unit) as usize, (rows.end - rows.start) as usize);
        let wanted = Buffer::from(plain).slice_with_length(skipped * width, count * width);
        self.storage.stored(ByteOrder::Little).decode(wanted, count)
    }
}

/// A run of encoded blocks.
#[derive(Default)]
pub struct Blocks {
    pub bytes: Vec<u8>,
    /// Index entries, with positions that count from the start of `bytes`.
    pub entries: Vec<Vec<u8>>,
}

impl Blocks {
    /// The index entries once `bytes` start `offset` into their column. Every entry starts with its position.
    pub fn index(&self, offset: u64) -> Vec<u8> {
        let mut index = Vec::new();
        for entry in &self.entries {
            index.extend((number::<8>(entry, 0) + offset).to_le_bytes());
            index.extend(&entry[8..]);
        }
        index
    }
}

pub fn annotation_bytes(text: Option<&str>) -> Vec<u8> {
    let length = text.map_or(0, |text| text.len() as u32 | HAS_ANNOTATION);
    [&length.to_le_bytes(), text.unwrap_or_default().as_bytes()].concat()
}

/// The two words of a column in blocks, and the length of its index.
pub fn head(storage: Storage, rows: u64) -> ([u32; 2], u64) {
    let block = BLOCK_BYTES / storage.width();
    ([BLOCK_BYTES as u32, block as u32], 8 * (rows.div_ceil(block as u64) + 1))
}

pub fn encode(elements: &ArrayRef, storage: Storage, packing: Packing, writer: &mut BlockWriter) -> Result<Blocks> {
    let plain = storage.stored(ByteOrder::Little).encode(elements)?;
    let mut blocks = Blocks { bytes: Vec::with_capacity(packing.packed_length(plain.len())), entries: Vec::new() };
    for block in plain.chunks(BLOCK_BYTES) {
        let start = blocks.bytes.len() as u64;
        let algorithm = writer.encode(packing, block, &mut blocks.bytes)?;
        blocks.entries.push((start | u64::from(algorithm) << POSITION_BITS).to_le_bytes().into());
    }
    Ok(blocks)
}
