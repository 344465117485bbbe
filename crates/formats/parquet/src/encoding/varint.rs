//! ULEB-128 numbers, zigzagged where they have a sign.

use tabgrid_core::{Error, Result};

pub fn write(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn write_signed(value: i64, out: &mut Vec<u8>) {
    write((value << 1 ^ value >> 63) as u64, out);
}

#[inline]
pub fn read(bytes: &[u8], at: &mut usize) -> Result<u64> {
    match bytes.get(*at) {
        Some(byte @ ..0x80) => {
            *at += 1;
            Ok((*byte).into())
        }
        _ => read_long(bytes, at),
    }
}

fn read_long(bytes: &[u8], at: &mut usize) -> Result<u64> {
    let mut value = 0;
    for (shift, byte) in (0..64).step_by(7).zip(bytes.get(*at..).unwrap_or_default()) {
        *at += 1;
        value |= u64::from(byte & 0x7F) << shift;
        if *byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Error::damaged("a stored number is cut short or too long"))
}

pub fn read_signed(bytes: &[u8], at: &mut usize) -> Result<i64> {
    read(bytes, at).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}
