//! The mix of repeated and bit-packed runs that holds dictionary keys and null levels.

use arrow::buffer::BooleanBuffer;
use multiversion::multiversion;
use tabgrid_core::{Bytes, Error, Result};

use super::{bits, cut_short, varint};

/// Values are looked at this many at a time. A shorter run is left to the compressor.
const BLOCK: usize = 32;

pub fn encode(values: &[u32], width: u32, out: &mut Vec<u8>) {
    let packed = |values: &[u32], out: &mut Vec<u8>| {
        if !values.is_empty() {
            varint::write((values.len().div_ceil(8) as u64) << 1 | 1, out);
            bits::pack(values, width, out);
        }
    };
    let (mut written, mut at) = (0, 0);
    while let Some(block) = values[at..].first_chunk::<BLOCK>() {
        if !are_all(block, block[0]) {
            at += BLOCK;
            continue;
        }
        packed(&values[written..at], out);
        let length = run_length(&values[at..]);
        repeated(block[0], length, width, out);
        at += length;
        written = at;
    }
    packed(&values[written..], out);
}

/// It has no branch, so it becomes vector code.
#[inline(always)]
fn are_all<T: Copy + Eq>(block: &[T; BLOCK], value: T) -> bool {
    block.iter().fold(true, |all, other| all & (*other == value))
}

/// How many of the first `values` are the same.
#[multiversion(targets = "simd")]
pub fn run_length<T: Copy + Eq>(values: &[T]) -> usize {
    let mut length = 0;
    while values[length..].first_chunk().is_some_and(|block| are_all(block, values[0])) {
        length += BLOCK;
    }
    length + values[length..].iter().take_while(|other| **other == values[0]).count()
}

fn repeated(value: u32, length: usize, width: u32, out: &mut Vec<u8>) {
    varint::write((length as u64) << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8) as usize]);
}

/// Appends the levels of a flat column, after their length. They are Arrow's validity bits as they stand.
pub fn encode_validity(valid: &[u8], rows: usize, nulls: usize, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend([0; 4]);
    if nulls == 0 || nulls == rows {
        repeated(u32::from(nulls == 0), rows, 1, out);
    } else {
        varint::write((rows.div_ceil(8) as u64) << 1 | 1, out);
        out.extend_from_slice(&valid[..rows.div_ceil(8)]);
    }
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    Packed { start: usize, done: usize },
}

pub struct Decoder {
    bytes: Bytes,
    at: usize,
    width: u32,
    run: Run,
    left: usize,
}

impl Decoder {
    pub fn new(bytes: Bytes, width: u8) -> Result<Self> {
        if width > 32 {
            return Err(Error::damaged(format!("a page has dictionary keys of {width} bits")));
        }
        Ok(Self { bytes, at: 0, width: width.into(), run: Run::Repeated(0), left: 0 })
    }

    /// Takes up to `most` values from the current run, or from the next.
    #[inline]
    fn take(&mut self, most: usize) -> Result<(Run, usize)> {
        while self.left == 0 {
            let header = varint::read(&self.bytes, &mut self.at).map_err(|_| cut_short())?;
            let (count, width, rest) = ((header >> 1) as u32 as usize, self.width as usize, &self.bytes[self.at..]);
            if header & 1 == 1 {
                // Some writers leave out the padding of the last group.
                let length = (count * width).min(rest.len());
                (self.run, self.left) =
                    (Run::Packed { start: self.at, done: 0 }, (length * 8).checked_div(width).unwrap_or(count * 8));
                self.at += length;
            } else {
                let value = rest.get(..width.div_ceil(8)).ok_or_else(cut_short)?;
                (self.run, self.left) =
                    (Run::Repeated(value.iter().rfold(0, |high, low| high << 8 | u32::from(*low))), count);
                self.at += value.len();
            }
        }
        let (run, count) = (self.run, self.left.min(most));
        self.left -= count;
        if let Run::Packed { done, .. } = &mut self.run {
            *done += count;
        }
        Ok((run, count))
    }

    pub fn read(&mut self, mut out: &mut [u32]) -> Result<()> {
        while !out.is_empty() {
            let (run, count) = self.take(out.len())?;
            let (now, later) = out.split_at_mut(count);
            match run {
                Run::Repeated(value) => now.fill(value),
                Run::Packed { start, done } => bits::unpack(&self.bytes[start..], done, self.width, now),
            }
            out = later;
        }
        Ok(())
    }
}

/// The run of a flat column's levels at `at`, of at most `most` rows: their number, and the level that it repeats.
/// It moves `at` past the header, to the bits of a run that repeats none.
#[inline(always)]
fn levels_at(levels: &[u8], at: &mut usize, most: usize) -> Result<(usize, Option<bool>)> {
    let header = varint::read(levels, at).map_err(|_| cut_short())?;
    let stated = (header >> 1) as u32 as usize;
    match (header & 1, &levels[*at..]) {
        (1, rest) if rest.len() >= stated.min(most.div_ceil(8)) => Ok((most.min(8 * stated), None)),
        (0, [level @ (0 | 1), ..]) => Ok((most.min(stated), Some(*level == 1))),
        (0, [level, ..]) => Err(Error::damaged(format!("a page has the impossible null level {level}"))),
        _ => Err(cut_short()),
    }
}

/// The validity that the levels of a flat column stand for, or `None` if one run says that no row is null.
///
/// Scattered nulls or values make thousands of short runs. So the bitmap starts as the level that the first repeating
/// run has, runs of that level are passed over, and any other is one or two word operations.
pub fn decode_validity(levels: &[u8], rows: usize) -> Result<Option<BooleanBuffer>> {
    /// Whole bytes that fit a word at any bit offset.
    const SPAN: usize = 56;
    let (mut usual, mut at, mut row) = (None, 0, 0);
    while row < rows && usual.is_none() {
        let (count, level) = levels_at(levels, &mut at, rows - row)?;
        if (count, level) == (rows, Some(true)) {
            return Ok(None);
        }
        (usual, at, row) = (level, at + count.div_ceil(8), row + count);
    }
    let ground = if usual == Some(false) { 0 } else { u64::MAX };
    let (mut valid, mut at, mut row) = (vec![ground; rows / 64 + 2], 0, 0);
    while row < rows {
        let (count, level) = levels_at(levels, &mut at, rows - row)?;
        if level.is_none() || level != usual {
            let mut done = 0;
            while done < count {
                let packed = || bits::value_at(&levels[at..], done / SPAN, SPAN as u32) ^ ground;
                let unusual = level.map_or_else(packed, |_| u64::MAX) & ((1 << SPAN.min(count - done)) - 1);
                let (word, bit) = ((row + done) / 64, (row + done) % 64);
                valid[word] ^= unusual << bit;
                valid[word + 1] ^= unusual >> 1 >> (63 - bit);
                done += SPAN;
            }
        }
        (at, row) = (at + level.map_or(count.div_ceil(8), |_| 1), row + count);
    }
    Ok(Some(BooleanBuffer::new(valid.into(), 0, rows)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_of_any_density_give_their_validity() {
        for (rows, percent) in [7, 64, 5001].into_iter().flat_map(|it| [0, 1, 50, 99, 100].map(|p| (it, p))) {
            let is_valid = |row: usize| (row * row * 7919 % 1009 < percent * 11) != (900..1100).contains(&row);
            let mut levels = Vec::new();
            encode(&(0..rows).map(|row| u32::from(is_valid(row))).collect::<Vec<_>>(), 1, &mut levels);
            let valid = decode_validity(&levels, rows).unwrap().unwrap_or_else(|| BooleanBuffer::new_set(rows));
            assert_eq!(valid, BooleanBuffer::collect_bool(rows, is_valid), "{percent}% of {rows} rows");
            assert!(decode_validity(&levels[..levels.len() - 1], rows).is_err());
        }
    }
}
