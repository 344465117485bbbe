//! A block's algorithm: a packing and a compressor, named together by one number.

use tabgrid_core::{Codec, Error, Result};

use crate::packing::Packing;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compressor {
    None,
    Lz4,
    Zstd,
}

/// By number.
const ALGORITHMS: [(Packing, Compressor); 16] = [
    (Packing::None, Compressor::None),
    (Packing::None, Compressor::Lz4),
    (Packing::Planes4, Compressor::Lz4),
    (Packing::None, Compressor::Zstd),
    (Packing::Planes4, Compressor::Zstd),
    (Packing::Planes8, Compressor::Lz4),
    (Packing::Planes8, Compressor::Zstd),
    (Packing::Bits, Compressor::Lz4),
    (Packing::Bits, Compressor::None),
    (Packing::Bits, Compressor::Zstd),
    (Packing::Bytes, Compressor::Lz4),
    (Packing::Shorts, Compressor::Lz4),
    (Packing::Bytes, Compressor::None),
    (Packing::Shorts, Compressor::None),
    (Packing::Bytes, Compressor::Zstd),
    (Packing::Shorts, Compressor::Zstd),
];

pub fn algorithm(number: u16) -> Result<(Packing, Compressor)> {
    let known = ALGORITHMS.get(usize::from(number)).copied();
    known.ok_or_else(|| Error::damaged(format!("a block has the unknown algorithm {number}")))
}

fn number_of(packing: Packing, compressor: Compressor) -> u16 {
    ALGORITHMS.iter().position(|known| *known == (packing, compressor)).unwrap_or(0) as u16
}

/// Decodes blocks one after another, reusing its buffers.
#[derive(Default)]
pub struct BlockReader {
    packed: Vec<u8>,
    zstd: Option<zstd::bulk::Decompressor<'static>>,
}

impl BlockReader {
    /// Fills `plain` from a `stored` block, which must decode to exactly that length.
    pub fn decode(&mut self, number: u16, stored: &[u8], plain: &mut [u8]) -> Result<()> {
        let (packing, compressor) = algorithm(number)?;
        let target = if packing == Packing::None {
            &mut *plain
        } else {
            self.packed.resize(packing.packed_length(plain.len()), 0);
            &mut self.packed
        };
        let length = match compressor {
            Compressor::None => {
                (stored.len() == target.len()).then(|| target.copy_from_slice(stored)).map(|()| stored.len())
            }
            Compressor::Lz4 => lz4_flex::block::decompress_into(stored, target).ok(),
            Compressor::Zstd => self.zstd.get_or_insert_default().decompress_to_buffer(stored, target).ok(),
        };
        if length != Some(target.len()) {
            return Err(Error::damaged("a block does not decode to its length"));
        }
        if packing != Packing::None {
            packing.unpack(&self.packed, plain);
        }
        Ok(())
    }
}

/// Encodes blocks one after another, reusing its buffers.
pub struct BlockWriter {
    compressor: Compressor,
    packed: Vec<u8>,
    compressed: Vec<u8>,
    zstd: Option<zstd::bulk::Compressor<'static>>,
    /// How many more blocks with no packing are stored without trying LZ4.
    resting: usize,
}

impl BlockWriter {
    pub fn new(codec: Option<&Codec>) -> Result<Self> {
        let (compressor, zstd) = match codec {
            None => (Compressor::None, None),
            Some(Codec::Zstd(level)) => (Compressor::Zstd, Some(zstd::bulk::Compressor::new(level.unwrap_or(1))?)),
            Some(_) => (Compressor::Lz4, None),
        };
        Ok(Self { compressor, packed: Vec::new(), compressed: Vec::new(), zstd, resting: 0 })
    }

    /// Appends the stored form of `plain` to `out`, and returns its algorithm. It is never longer than `plain` packed.
    pub fn encode(&mut self, packing: Packing, plain: &[u8], out: &mut Vec<u8>) -> Result<u16> {
        let shrinks = packing.group_bytes().is_some();
        let mut packed = plain;
        if shrinks || (packing != Packing::None && self.compressor != Compressor::None) {
            self.packed.resize(packing.packed_length(plain.len()), 0);
            packing.pack(plain, &mut self.packed);
            packed = &self.packed;
        }
        let room =
            lz4_flex::block::get_maximum_output_size(packed.len()).max(zstd::zstd_safe::compress_bound(packed.len()));
        self.compressed.resize(room.max(self.compressed.len()), 0);
        let length = match (&mut self.zstd, self.compressor) {
            (Some(zstd), _) => zstd.compress_to_buffer(packed, &mut self.compressed[..])?,
            (_, Compressor::Lz4) if packing == Packing::None && self.resting > 0 => {
                self.resting -= 1;
                packed.len()
            }
            (_, Compressor::Lz4) => {
                let length = lz4_flex::block::compress_into(packed, &mut self.compressed).map_err(Error::refused)?;
                // Noisy doubles cost the most time and save the least, and their neighbours are like them.
                if packing == Packing::None && packed.len() >= 1024 && length > packed.len() - packed.len() / 8 {
                    self.resting = 15;
                }
                length
            }
            _ => packed.len(),
        };
        if length < packed.len() {
            out.extend_from_slice(&self.compressed[..length]);
            return Ok(number_of(packing, self.compressor));
        }
        out.extend_from_slice(if shrinks { packed } else { plain });
        Ok(number_of(packing, Compressor::None))
    }
}
