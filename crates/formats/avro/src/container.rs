//! The header and the frames of blocks. Every number is a zigzag varint.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use tabgrid_core::{Blob, Error, Result, bytes_to_text, limits, text_to_bytes};
use tabgrid_storage::BlobReader;

pub const MAGIC: &[u8] = b"Obj\x01";
pub const SCHEMA_KEY: &str = "avro.schema";
pub const CODEC_KEY: &str = "avro.codec";
/// Keys that start so belong to the format.
pub const RESERVED: &str = "avro.";
/// Two numbers of the greatest length.
const FRAME_BYTES: u64 = 20;

/// Ends the header and each block.
pub type Marker = [u8; 16];

pub fn read_long(input: &mut impl Read) -> Result<i64> {
    let mut value = 0u64;
    for shift in (0..64).step_by(7) {
        let mut byte = [0];
        input.read_exact(&mut byte)?;
        value |= u64::from(byte[0] & 0x7F) << shift;
        if byte[0] < 0x80 {
            return Ok((value >> 1) as i64 ^ -((value & 1) as i64));
        }
    }
    Err(Error::damaged("a stored number is too long"))
}

pub fn read_size(input: &mut impl Read) -> Result<u64> {
    u64::try_from(read_long(input)?).map_err(|_| Error::damaged("a stored size is negative"))
}

/// The number of items in the next run of an array or a map, or 0 at its end.
pub fn read_count(input: &mut impl Read) -> Result<u64> {
    let count = read_long(input)?;
    // A negative count is followed by the items' size.
    if count < 0 {
        read_size(input)?;
    }
    Ok(count.unsigned_abs())
}

fn write_size(size: usize, out: &mut Vec<u8>) {
    let groups = std::iter::successors(Some(size << 1), |rest| Some(rest >> 7).filter(|rest| *rest > 0));
    out.extend(groups.map(|rest| rest as u8 & 0x7F | u8::from(rest > 0x7F) << 7));
}

fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_size(bytes.len(), out);
    out.extend_from_slice(bytes);
}

pub struct Header {
    pub pairs: Vec<(String, String)>,
    pub marker: Marker,
}

impl Header {
    /// The header, and where it ends.
    pub fn read(file: &Arc<dyn Blob>) -> Result<(Self, u64)> {
        let mut input = BlobReader::new(file.clone()).take(limits::HEADER_BYTES);
        let mut magic = [0; MAGIC.len()];
        input.read_exact(&mut magic)?;
        if magic != MAGIC {
            return Err(Error::damaged("the file does not start as an Avro container does"));
        }
        let text = |input: &mut std::io::Take<BlobReader>| {
            let length = read_size(input)?;
            let mut bytes = vec![0; file.check_range(&(0..length.min(limits::HEADER_BYTES)))?];
            input.read_exact(&mut bytes)?;
            Ok::<_, Error>(bytes_to_text(&bytes).into_owned())
        };
        let mut header = Self { pairs: Vec::new(), marker: Marker::default() };
        while let count @ 1.. = read_count(&mut input)? {
            for _ in 0..count {
                header.pairs.push((text(&mut input)?, text(&mut input)?));
            }
        }
        input.read_exact(&mut header.marker)?;
        Ok((header, limits::HEADER_BYTES - input.limit()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find_map(|(other, value)| (other == key).then_some(value.as_str()))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        write_size(self.pairs.len(), &mut out);
        self.pairs
            .iter()
            .flat_map(|(key, value)| [key, value])
            .for_each(|text| write_bytes(&text_to_bytes(text), &mut out));
        write_size(0, &mut out);
        out.extend(self.marker);
        out
    }
}

pub struct Block {
    pub rows: u64,
    /// Its stored records, which the marker follows.
    pub bytes: Range<u64>,
}

impl Block {
    /// The block at `start`, which lies wholly in the file. `ahead` holds the file's bytes from there on, as far as it goes.
    pub fn at(start: u64, ahead: &[u8], file: &dyn Blob) -> Result<Self> {
        let fetched = (ahead.len() < FRAME_BYTES as usize)
            .then(|| file.read(start..file.size().min(start + FRAME_BYTES)))
            .transpose()?;
        let frame = fetched.as_deref().unwrap_or(ahead);
        let mut rest = frame;
        let (rows, length) = (read_size(&mut rest)?, read_size(&mut rest)?);
        let first = start + (frame.len() - rest.len()) as u64;
        let block = Self { rows, bytes: first..first + length };
        file.check_range(&(first..block.end()))?;
        limits::check("a block", length.max(rows), limits::CHUNK_BYTES)?;
        Ok(block)
    }

    pub fn end(&self) -> u64 {
        self.bytes.end.saturating_add(size_of::<Marker>() as u64)
    }

    pub fn write(rows: usize, stored: &[u8], marker: &Marker, out: &mut Vec<u8>) {
        write_size(rows, out);
        write_bytes(stored, out);
        out.extend(marker);
    }
}
