//! Columns of text, which also hold the column names and a factor's levels.
//!
//! Two words come first: flags, and the rows in a block. An index gives each block's end and, in a compressed column,
//! its two algorithms and the stored length of its first section. A block has three sections: each string's end,
//! one bit for each `NA` followed by one that says if there is any, and the strings.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, StringArray};
use tabgrid_core::{Blob, Codec, Error, Result, limits};
use tabgrid_rvector::{Charset, TextBuilder};

use crate::codec::{BlockReader, BlockWriter};
use crate::header::{number, read_at};
use crate::numbers::Blocks;
use crate::packing::Packing;

const BLOCK_ROWS: usize = 2048;
const MOST_BLOCK_ROWS: u64 = 1 << 20;
const COMPRESSED: u32 = 1;
const LATIN1: u32 = 1;
const UTF8: u32 = 2;

pub struct TextColumn {
    position: u64,
    rows: u64,
    block_rows: u64,
    /// The bytes of an index entry.
    entry: u64,
    charset: Charset,
}

fn mask_bytes(rows: usize) -> usize {
    4 * (rows / 32 + 1)
}

fn damaged() -> Error {
    Error::damaged("a block of text is damaged")
}

impl TextColumn {
    pub fn open(file: &dyn Blob, position: u64, rows: u64, unmarked: Charset) -> Result<Self> {
        if rows == 0 {
            return Ok(Self { position, rows, block_rows: 1, entry: 8, charset: unmarked });
        }
        let words = read_at(file, position, 8)?;
        let (flags, block_rows) = (number::<4>(&words, 0) as u32, number::<4>(&words, 4));
        if !(1..=MOST_BLOCK_ROWS).contains(&block_rows) {
            return Err(Error::damaged(format!("a column has blocks of {block_rows} rows")));
        }
        let charset = match flags >> 1 & 7 {
            LATIN1 => Charset::LATIN1,
            UTF8 => Charset::UTF8,
            _ => unmarked,
        };
        let column = Self { position, rows, block_rows, entry: if flags & COMPRESSED == 0 { 8 } else { 16 }, charset };
        file.check_range(&(position..column.entry_at(rows.div_ceil(block_rows))))?;
        Ok(column)
    }

    fn entry_at(&self, block: u64) -> u64 {
        (self.position + 8).saturating_add(block.saturating_mul(self.entry))
    }

    /// A column of no rows takes no bytes.
    pub fn end(&self, file: &dyn Blob) -> Result<u64> {
        let Some(last) = self.rows.div_ceil(self.block_rows).checked_sub(1) else { return Ok(self.position) };
        Ok(self.position.saturating_add(number::<8>(&read_at(file, self.entry_at(last), 8)?, 0)))
    }

    pub fn read(&self, file: &dyn Blob, rows: Range<u64>) -> Result<ArrayRef> {
        let mut texts = TextBuilder::new((rows.end - rows.start).min(MOST_BLOCK_ROWS) as usize);
        if rows.is_empty() {
            return texts.finish();
        }
        let blocks = rows.start / self.block_rows..rows.end.div_ceil(self.block_rows);
        let index = file.read(self.entry_at(blocks.start.saturating_sub(1))..self.entry_at(blocks.end))?;
        let mut entries = index.chunks(self.entry as usize);
        let place = |entry: &[u8]| self.position.saturating_add(number::<8>(entry, 0));
        let after_index = self.entry_at(self.rows.div_ceil(self.block_rows));
        let first = if blocks.start == 0 { after_index } else { entries.next().map_or(0, place) };
        let stored = file.read(first..entries.clone().last().map_or(0, place))?;
        let (mut block, mut start) = (Block::default(), 0);
        for (first_row, entry) in blocks.map(|block| block * self.block_rows).zip(entries) {
            let (end, count) = (place(entry).wrapping_sub(first) as usize, self.block_rows.min(self.rows - first_row));
            let bytes = stored.get(start..end).ok_or_else(damaged);
            bytes
                .and_then(|bytes| block.decode(entry, bytes, count as usize))
                .map_err(|error| error.at(format!("row {first_row}")))?;
            let wanted = rows.start.saturating_sub(first_row) as usize..count.min(rows.end - first_row) as usize;
            block.append(wanted, self.charset, &mut texts)?;
            start = end;
        }
        texts.finish()
    }
}

/// One decoded block.
#[derive(Default)]
struct Block {
    reader: BlockReader,
    /// Zero, then each string's end.
    bounds: Vec<u32>,
    mask: Vec<u8>,
    strings: Vec<u8>,
}

impl Block {
    fn decode(&mut self, entry: &[u8], stored: &[u8], rows: usize) -> Result<()> {
        let (of_ends, of_strings, ends_length) = match entry.len() {
            8 => (0, 0, 4 * rows),
            _ => (number::<2>(entry, 8) as u16, number::<2>(entry, 10) as u16, number::<4>(entry, 12) as usize),
        };
        let (ends, rest) = stored.split_at_checked(ends_length).ok_or_else(damaged)?;
        let (mask, strings) = rest.split_at_checked(mask_bytes(rows)).ok_or_else(damaged)?;
        self.bounds.resize(rows + 1, 0);
        self.reader.decode(of_ends, ends, bytemuck::cast_slice_mut(&mut self.bounds[1..]))?;
        self.bounds.iter_mut().for_each(|bound| *bound = u32::from_le(*bound));
        if !self.bounds.is_sorted() {
            return Err(damaged());
        }
        mask.clone_into(&mut self.mask);
        let length = limits::check("a block of text", self.bounds[rows].into(), i32::MAX as u64)?;
        if length > self.strings.len() {
            // Fresh zeros cost nothing until they are written, whatever length a damaged block declares.
            self.strings = vec![0; length];
        }
        if length > 0 {
            self.reader.decode(of_strings, strings, &mut self.strings[..length])?;
        }
        Ok(())
    }

    fn append(&self, rows: Range<usize>, charset: Charset, texts: &mut TextBuilder) -> Result<()> {
        let bit = |row: usize| self.mask[row / 8] >> (row % 8) & 1 != 0;
        let has_nulls = bit(self.bounds.len() - 1);
        if charset == Charset::UTF8 && !has_nulls {
            texts.extend(&self.strings, &self.bounds[rows.start..=rows.end]);
            return Ok(());
        }
        for row in rows {
            if has_nulls && bit(row) {
                texts.push_null();
            } else {
                texts.push(&self.strings[self.bounds[row] as usize..self.bounds[row + 1] as usize], charset)?;
            }
        }
        Ok(())
    }
}

/// The two words of a column, and the length of its index.
pub fn head(rows: u64) -> ([u32; 2], u64) {
    ([UTF8 << 1 | COMPRESSED, BLOCK_ROWS as u32], 16 * rows.div_ceil(BLOCK_ROWS as u64))
}

pub fn encode(texts: &StringArray, writer: &mut BlockWriter) -> Result<Blocks> {
    let mut blocks = Blocks::default();
    for start in (0..texts.len()).step_by(BLOCK_ROWS) {
        let block = texts.slice(start, BLOCK_ROWS.min(texts.len() - start));
        let (offsets, out) = (block.value_offsets(), &mut blocks.bytes);
        let ends: Vec<[u8; 4]> = offsets[1..].iter().map(|end| (end - offsets[0]).to_le_bytes()).collect();
        let before = out.len();
        let of_ends = writer.encode(Packing::Planes4, ends.as_flattened(), out)?;
        let mask = out.len();
        out.resize(mask + mask_bytes(block.len()), 0);
        if let Some(nulls) = block.nulls().filter(|nulls| nulls.null_count() > 0) {
            (!nulls.inner()).set_indices().chain([block.len()]).for_each(|row| out[mask + row / 8] |= 1 << (row % 8));
        }
        let strings = &block.value_data()[offsets[0] as usize..offsets[block.len()] as usize];
        let of_strings = writer.encode(Packing::None, strings, out)?;
        let (end, ends_length) = ((out.len() as u64).to_le_bytes(), ((mask - before) as u32).to_le_bytes());
        blocks.entries.push([&end[..], &of_ends.to_le_bytes(), &of_strings.to_le_bytes(), &ends_length].concat());
    }
    Ok(blocks)
}

/// A complete column for text that is all at hand.
pub fn whole_column(texts: &StringArray, codec: Option<&Codec>) -> Result<Vec<u8>> {
    if texts.is_empty() {
        return Ok(Vec::new());
    }
    let ((words, index), blocks) = (head(texts.len() as u64), encode(texts, &mut BlockWriter::new(codec)?)?);
    Ok([words.map(u32::to_le_bytes).as_flattened(), &blocks.index(8 + index), &blocks.bytes].concat())
}
