//! ORC's run-length encodings of bytes, bits and integers. Packed values run from the highest bit down.

use std::iter::repeat_n;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use tabgrid_core::{Error, Result};

use crate::codec::Input;

const LONGEST_RUN: usize = 512;
/// Bit widths by their five-bit codes.
const WIDTHS: [u32; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56,
    64,
];

pub fn zigzag(value: i128) -> u128 {
    (value << 1 ^ value >> 127) as u128
}

pub fn unzigzag(value: u128) -> i128 {
    (value >> 1) as i128 ^ -((value & 1) as i128)
}

pub fn write_varint(value: u128, out: &mut Vec<u8>) {
    let groups = (128 - value.leading_zeros()).div_ceil(7).max(1);
    out.extend((1..=groups).map(|group| (value >> (7 * group - 7)) as u8 & 0x7F | u8::from(group < groups) << 7));
}

pub fn write_bytes(values: &[u8], out: &mut Vec<u8>) {
    for run in values.chunks(128) {
        if run.len() >= 3 && run.iter().all(|value| *value == run[0]) {
            out.extend([run.len() as u8 - 3, run[0]]);
        } else {
            out.push((run.len() as u8).wrapping_neg());
            out.extend_from_slice(run);
        }
    }
}

pub fn write_bits(bits: &BooleanBufferBuilder, out: &mut Vec<u8>) {
    write_bytes(&bits.as_slice().iter().map(|byte| byte.reverse_bits()).collect::<Vec<_>>(), out);
}

/// Writes version 2 runs: differences where the values rise, and otherwise the values themselves.
pub fn write_integers(values: &[i64], is_signed: bool, out: &mut Vec<u8>) {
    let stored = |value: i64| if is_signed { (value << 1 ^ value >> 63) as u64 } else { value as u64 };
    // Widths that divide or fill bytes compress best.
    let width_of = |all: u64| match 64 - all.leading_zeros() {
        bits @ ..=8 => bits.next_power_of_two(),
        bits => bits.next_multiple_of(8),
    };
    for run in values.chunks(LONGEST_RUN) {
        let header = |kind: u8, width: u32| {
            let code = WIDTHS.iter().position(|known| *known == width).unwrap_or(0) as u8;
            [kind << 6 | code << 1 | ((run.len() - 1) >> 8) as u8, (run.len() - 1) as u8]
        };
        let steps = || run.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]) as u64);
        if run.len() >= 3 && run.is_sorted() && run[run.len() - 1].checked_sub(run[0]).is_some() {
            let first = run[1] - run[0];
            // The code for one bit stands for a fixed step.
            let width = if steps().all(|step| step == first as u64) {
                0
            } else {
                width_of(steps().fold(2, |all, step| all | step))
            };
            out.extend(header(3, width));
            write_varint(stored(run[0]).into(), out);
            write_varint(zigzag(first.into()), out);
            pack(steps().skip(1).filter(|_| width > 0), width, out);
        } else {
            let width = width_of(run.iter().fold(0, |all, value| all | stored(*value)));
            out.extend(header(1, width));
            pack(run.iter().map(|value| stored(*value)), width, out);
        }
    }
}

/// `width` divides a byte or fills whole ones.
fn pack(values: impl Iterator<Item = u64>, width: u32, out: &mut Vec<u8>) {
    let mut free = 0;
    for value in values {
        if width >= 8 {
            let end = out.len() + width as usize / 8;
            out.extend_from_slice(&(value << (64 - width)).to_be_bytes());
            out.truncate(end);
            continue;
        }
        if free == 0 {
            out.push(0);
            free = 8;
        }
        free -= width;
        let last = out.len() - 1;
        out[last] |= (value as u8) << free;
    }
}

/// Appends `count` packed values.
fn unpack(input: &mut Input, count: usize, width: u32, out: &mut Vec<i64>) -> Result<()> {
    let bytes = input.take((count * width as usize).div_ceil(8))?;
    out.extend((0..count).map(|position| {
        let (bit, padded) =
            (position * width as usize, |rest: &[u8]| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        let word = bytes[bit / 8..].first_chunk().copied().unwrap_or_else(|| padded(&bytes[bit / 8..]));
        (u64::from_be_bytes(word) << (bit % 8) >> (64 - width)) as i64
    }));
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    Bytes,
    Version1,
    Version2,
}

/// The values of one stream.
pub struct Runs {
    input: Input,
    scheme: Scheme,
    is_signed: bool,
    /// Decoded, and not yet taken.
    ahead: Vec<i64>,
}

impl Runs {
    pub fn new(input: Input, scheme: Scheme, is_signed: bool) -> Self {
        Self { input, scheme, is_signed, ahead: Vec::new() }
    }

    pub fn take(&mut self, count: usize) -> Result<Vec<i64>> {
        // A damaged length may ask for any count, so room is made only for a usual one.
        let mut values = Vec::with_capacity(count.min(1 << 16) + LONGEST_RUN);
        values.append(&mut self.ahead);
        while values.len() < count {
            match self.scheme {
                Scheme::Version2 => self.version_2(&mut values)?,
                _ => self.version_1(&mut values)?,
            }
        }
        self.ahead.extend(values.drain(count..));
        Ok(values)
    }

    fn signed(&self, stored: i64) -> i64 {
        if self.is_signed { (stored as u64 >> 1) as i64 ^ -(stored & 1) } else { stored }
    }

    fn single(&mut self) -> Result<i64> {
        if self.scheme == Scheme::Bytes {
            return Ok((self.input.byte()? as i8).into());
        }
        self.input.varint().map(|stored| self.signed(stored as i64))
    }

    fn version_1(&mut self, out: &mut Vec<i64>) -> Result<()> {
        let header = i64::from(self.input.byte()? as i8);
        if header < 0 {
            return (header..0).try_for_each(|_| self.single().map(|value| out.push(value)));
        }
        let step = if self.scheme == Scheme::Bytes { 0 } else { i64::from(self.input.byte()? as i8) };
        let first = self.single()?;
        out.extend((0..header + 3).map(|position| first.wrapping_add(position * step)));
        Ok(())
    }

    fn big_endian(&mut self, bytes: usize) -> Result<i64> {
        Ok(self.input.take(bytes)?.iter().fold(0, |high, low| high << 8 | i64::from(*low)))
    }

    fn version_2(&mut self, out: &mut Vec<i64>) -> Result<()> {
        let (header, start) = (usize::from(self.input.byte()?), out.len());
        if header >> 6 == 0 {
            let value = self.big_endian((header >> 3) + 1)?;
            out.extend(repeat_n(self.signed(value), header % 8 + 3));
            return Ok(());
        }
        let (code, count) = (header >> 1 & 31, ((header & 1) << 8 | usize::from(self.input.byte()?)) + 1);
        match header >> 6 {
            1 => {
                unpack(&mut self.input, count, WIDTHS[code], out)?;
                out[start..].iter_mut().for_each(|value| *value = self.signed(*value));
            }
            2 => self.patched(count, WIDTHS[code], out)?,
            _ => {
                let (first, step) = (self.single()?, unzigzag(self.input.varint()?) as i64);
                let even = if code == 0 { count } else { count.min(2) };
                out.extend((0..even as i64).map(|position| first.wrapping_add(position.wrapping_mul(step))));
                unpack(&mut self.input, count - even, WIDTHS[code], out)?;
                for at in start + even..start + count {
                    out[at] =
                        if step < 0 { out[at - 1].wrapping_sub(out[at]) } else { out[at - 1].wrapping_add(out[at]) };
                }
            }
        }
        Ok(())
    }

    /// Values above a base, a few of which have further high bits in a list of patches.
    fn patched(&mut self, count: usize, width: u32, out: &mut Vec<i64>) -> Result<()> {
        let (sizes, gaps, start) = (usize::from(self.input.byte()?), self.input.byte()?, out.len());
        let (base_bytes, patch_width) = ((sizes >> 5) + 1, WIDTHS[sizes & 31]);
        let (stored, sign) = (self.big_endian(base_bytes)?, 1 << (8 * base_bytes - 1));
        let base = if stored & sign == 0 { stored } else { -(stored & !sign) };
        unpack(&mut self.input, count, width, out)?;
        let misplaced = || Error::damaged("a run of integers has an impossible patch");
        let entry_width =
            WIDTHS.into_iter().find(|known| *known > patch_width + u32::from(gaps >> 5)).ok_or_else(misplaced)?;
        let (mut patches, mut at) = (Vec::new(), start);
        unpack(&mut self.input, usize::from(gaps & 31), entry_width, &mut patches)?;
        for patch in patches {
            at += (patch as u64 >> patch_width) as usize % 256;
            *out.get_mut(at).ok_or_else(misplaced)? |= (patch & ((1 << patch_width) - 1)).unbounded_shl(width);
        }
        out[start..].iter_mut().for_each(|value| *value = value.wrapping_add(base));
        Ok(())
    }
}

/// The bits of one stream.
pub struct Bits {
    bytes: Runs,
    ahead: BooleanBuffer,
}

impl Bits {
    pub fn new(input: Input) -> Self {
        Self { bytes: Runs::new(input, Scheme::Bytes, true), ahead: BooleanBuffer::new_unset(0) }
    }

    pub fn take(&mut self, count: usize) -> Result<BooleanBuffer> {
        let bytes = self.bytes.take(count.saturating_sub(self.ahead.len()).div_ceil(8))?;
        let bytes: Vec<u8> = bytes.into_iter().map(|byte| (byte as u8).reverse_bits()).collect();
        let mut bits = BooleanBufferBuilder::new(0);
        bits.append_buffer(&self.ahead);
        bits.append_packed_range(0..8 * bytes.len(), &bytes);
        let bits = bits.finish();
        self.ahead = bits.slice(count, bits.len() - count);
        Ok(bits.slice(0, count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::Compression;

    fn decoded(bytes: Vec<u8>, scheme: Scheme, count: usize) -> Vec<i64> {
        let input = Input::new(Compression::of(&Default::default()).unwrap(), bytes.into());
        Runs::new(input, scheme, true).take(count).unwrap()
    }

    #[test]
    fn integers_of_every_width_come_back_in_any_order() {
        for shift in 0..64 {
            let mut values: Vec<i64> = (1..700i64).map(|n| n.wrapping_mul(0x5851_F42D_4C95_7F2D) >> shift).collect();
            for _ in 0..2 {
                let mut bytes = Vec::new();
                write_integers(&values, true, &mut bytes);
                assert_eq!(decoded(bytes, Scheme::Version2, values.len()), values, "shift {shift}");
                values.sort_unstable();
            }
        }
    }

    #[test]
    fn a_patch_adds_high_bits_to_one_value_above_a_negative_base() {
        // Three values of 4 bits above -2, and a patch of 8 bits for the third.
        let bytes = vec![0x86, 2, 0x07, 0x21, 0x82, 0x12, 0x30, 0b1000_0001, 0b0100_0000];
        assert_eq!(decoded(bytes, Scheme::Version2, 3), [-1, 0, 0x53 - 2]);
    }
}
