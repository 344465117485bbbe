//! Streams as they are stored: blocks that are each compressed or not, behind a header of three bytes.

use tabgrid_core::{Bytes, Codec, Error, Result, limits};

use crate::proto::PostScript;

const BLOCK_BYTES: u64 = 256 << 10;
/// A header counts no further.
const LARGEST_BLOCK: u64 = 1 << 23;

#[derive(Clone, Debug)]
pub struct Compression {
    pub codec: Option<Codec>,
    block_bytes: usize,
}

/// By their numbers in the postscript.
fn codecs() -> [Option<Codec>; 6] {
    [
        None,
        Some(Codec::Gzip(None)),
        Some(Codec::Snappy),
        Some(Codec::Other("lzo".into())),
        Some(Codec::Lz4),
        Some(Codec::Zstd(None)),
    ]
}

pub fn cut_short() -> Error {
    Error::damaged("a stream ends before its column's last value")
}

impl Compression {
    pub fn of(postscript: &PostScript) -> Result<Self> {
        let codec = codecs().get(postscript.compression() as usize).cloned();
        let codec = codec
            .ok_or_else(|| Error::refused(format!("the codec number {} is not supported", postscript.compression())))?;
        Ok(Self {
            codec,
            block_bytes: limits::check(
                "a compressed block",
                postscript.block_size.unwrap_or(BLOCK_BYTES),
                LARGEST_BLOCK,
            )?,
        })
    }

    /// For a new file, whose postscript it fills in.
    pub fn choose(codec: Option<&Codec>, postscript: &mut PostScript) -> Result<Self> {
        let number = codecs().iter().position(|known| known.as_ref().map(Codec::name) == codec.map(Codec::name));
        let number = number.filter(|_| !matches!(codec, Some(Codec::Other(_))));
        let number = number
            .ok_or_else(|| Error::refused("ORC is not written with this codec").help("pass `--compression zstd`"))?;
        (postscript.compression, postscript.block_size) = (Some(number as i32), Some(BLOCK_BYTES));
        Ok(Self { codec: codec.cloned(), block_bytes: BLOCK_BYTES as usize })
    }

    pub fn compress(&self, plain: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let Some(codec) = &self.codec else {
            out.extend_from_slice(plain);
            return Ok(());
        };
        for block in plain.chunks(self.block_bytes) {
            let packed = match codec {
                Codec::Zstd(level) => zstd::bulk::compress(block, level.unwrap_or(1))?,
                Codec::Snappy => snap::raw::Encoder::new().compress_vec(block).map_err(Error::refused)?,
                Codec::Lz4 => lz4_flex::block::compress(block),
                deflate => {
                    let level = deflate.level().and_then(|level| libdeflater::CompressionLvl::new(level).ok());
                    let mut packed = vec![0; block.len()];
                    // A block that does not fit its own size is stored as it is.
                    let length =
                        libdeflater::Compressor::new(level.unwrap_or_default()).deflate_compress(block, &mut packed);
                    packed.truncate(length.unwrap_or(block.len()));
                    packed
                }
            };
            let (stored, is_original) = if packed.len() < block.len() { (&packed[..], 0) } else { (block, 1) };
            out.extend_from_slice(&(2 * stored.len() as u32 + is_original).to_le_bytes()[..3]);
            out.extend_from_slice(stored);
        }
        Ok(())
    }

    /// Takes the next block off `stored`, and appends what it holds.
    fn decompress(&self, stored: &mut Bytes, out: &mut Vec<u8>) -> Result<()> {
        let Some(codec) = &self.codec else {
            out.extend_from_slice(&stored.split_to(stored.len().min(BLOCK_BYTES as usize)));
            return Ok(());
        };
        let header = stored.first_chunk().map(|&[a, b, c]| u32::from_le_bytes([a, b, c, 0]) as usize);
        let header = header.filter(|header| 3 + header / 2 <= stored.len()).ok_or_else(cut_short)?;
        let (block, start) = (stored.split_to(3 + header / 2).slice(3..), out.len());
        if header % 2 == 1 {
            out.extend_from_slice(&block);
            return Ok(());
        }
        out.resize(start + self.block_bytes, 0);
        let room = &mut out[start..];
        let length = match codec {
            Codec::Zstd(_) => zstd::bulk::decompress_to_buffer(&block, room).ok(),
            Codec::Snappy => snap::raw::Decoder::new().decompress(&block, room).ok(),
            Codec::Lz4 => lz4_flex::block::decompress_into(&block, room).ok(),
            Codec::Other(_) => lzokay_native::decompress_all(&block, None).ok().and_then(|plain| {
                room.get_mut(..plain.len())?.copy_from_slice(&plain);
                Some(plain.len())
            }),
            _ => libdeflater::Decompressor::new().deflate_decompress(&block, room).ok(),
        };
        out.truncate(start + length.ok_or_else(|| Error::damaged(format!("a block is not valid {}", codec.name())))?);
        Ok(())
    }

    /// A whole footer.
    pub fn decompress_all(&self, mut stored: Bytes) -> Result<Vec<u8>> {
        let mut plain = Vec::new();
        while !stored.is_empty() {
            self.decompress(&mut stored, &mut plain)?;
            limits::check("a footer", plain.len() as u64, limits::HEADER_BYTES)?;
        }
        Ok(plain)
    }
}

/// A stream that is decompressed as it is read.
pub struct Input {
    compression: Compression,
    stored: Bytes,
    plain: Vec<u8>,
    at: usize,
}

impl Input {
    pub fn new(compression: Compression, stored: Bytes) -> Self {
        Self { compression, stored, plain: Vec::new(), at: 0 }
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&[u8]> {
        if self.plain.len() - self.at < length {
            self.fill(length)?;
        }
        self.at += length;
        Ok(&self.plain[self.at - length..self.at])
    }

    #[cold]
    fn fill(&mut self, length: usize) -> Result<()> {
        self.plain.drain(..std::mem::take(&mut self.at));
        while self.plain.len() < length {
            if self.stored.is_empty() {
                return Err(cut_short());
            }
            self.compression.decompress(&mut self.stored, &mut self.plain)?;
        }
        Ok(())
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    pub fn varint(&mut self) -> Result<u128> {
        let mut value = 0;
        for shift in (0..128).step_by(7) {
            let byte = self.byte()?;
            value |= u128::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Error::damaged("a stored number is too long"))
    }
}
