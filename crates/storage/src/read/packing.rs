//! Files that are gzip or zstd as a whole. Both allow members to follow each other, so a writer can pack parts
//! on several threads and an append can add one.

use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;

use tabgrid_core::{Blob, Context, Result};

use crate::BlobReader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Gzip,
    Zstd,
}

impl Packing {
    /// The packing of a file that starts with `head`.
    pub fn of_bytes(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 0x08, ..] => Some(Self::Gzip),
            // The second is a skippable frame, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn of_name(name: &str) -> Option<Self> {
        match name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "gz" => Some(Self::Gzip),
            "zst" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Packs `bytes` as one member, at the library's default level.
    pub fn pack(self, bytes: &[u8]) -> Result<Vec<u8>> {
        match self {
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(bytes)?;
                Ok(encoder.finish()?)
            }
            Self::Zstd => {
                let mut encoder = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Ok(encoder.compress(bytes)?)
            }
        }
    }
}

pub fn packing(blob: &dyn Blob) -> Result<Option<Packing>> {
    Ok(Packing::of_bytes(&blob.read(0..blob.size().min(4))?))
}

/// The blob's content from the start, unpacked if it is packed. A stream that is cut short fails when read.
pub fn unpacked(blob: Arc<dyn Blob>) -> Result<Box<dyn BufRead + Send>> {
    const BUFFER: usize = 64 << 10;
    let packing = packing(&*blob)?;
    let reader = BlobReader::new(blob);
    Ok(match packing {
        None => Box::new(reader),
        Some(Packing::Gzip) => Box::new(BufReader::with_capacity(BUFFER, flate2::bufread::MultiGzDecoder::new(reader))),
        Some(Packing::Zstd) => Box::new(BufReader::with_capacity(BUFFER, zstd::Decoder::with_buffer(reader)?)),
    })
}

/// The blob itself, or an unpacked temporary copy of it, for formats that read by position.
pub fn unpacked_blob(blob: Arc<dyn Blob>, context: &Context) -> Result<Arc<dyn Blob>> {
    if packing(&*blob)?.is_some() { crate::location::spool(unpacked(blob)?, context) } else { Ok(blob) }
}
