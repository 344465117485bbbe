//! The compression around the whole file.
//!
//! Pieces are compressed on their own, on any thread. For gzip they join into one member, since not every reader
//! takes several; bzip2 and xz get one stream for each.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Arc;

use flate2::Crc;
use tabgrid_core::{Blob, Codec, Confidence, Context, Error, Probe, Result, WriteOptions};
use tabgrid_storage::{BlobReader, Spool, packing, unpacked};

const BZIP2_MAGIC: &[u8] = b"BZh";
const XZ_MAGIC: &[u8] = b"\xfd7zXZ\0";
const DEFAULT_GZIP_LEVEL: i32 = 3;
const XZ_LEVEL: u32 = 6;

pub fn sniff(probe: &Probe<'_>) -> Confidence {
    let mut head = [0; 6];
    let is_packed = probe.head.starts_with(BZIP2_MAGIC) || probe.head.starts_with(XZ_MAGIC);
    let read = match probe.input.file() {
        Ok(file) if is_packed => decoder(file).ok().flatten().and_then(|mut stream| stream.read_exact(&mut head).ok()),
        _ => { probe.head }.read_exact(&mut head).ok(),
    };
    match (read, &head) {
        (Some(()), [b'X', b'\n', 0, 0, 0, 2 | 3] | [b'B', b'\n', 2 | 3, 0, 0, 0]) => Confidence::Certain,
        _ => Confidence::No,
    }
}

fn decoder(file: &Arc<dyn Blob>) -> Result<Option<Box<dyn BufRead + Send>>> {
    const BUFFER: usize = 256 << 10;
    let (head, reader) = (file.read(0..file.size().min(6))?, BlobReader::new(file.clone()));
    let stream: Box<dyn Read + Send> = if head.starts_with(BZIP2_MAGIC) {
        Box::new(bzip2::bufread::MultiBzDecoder::new(reader))
    } else if head.starts_with(XZ_MAGIC) {
        Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(reader))
    } else {
        return packing(&**file)?.map(|_| unpacked(file.clone())).transpose();
    };
    Ok(Some(Box::new(BufReader::with_capacity(BUFFER, stream))))
}

/// The serialized object, open to reads by position. What does not fit in memory goes to a temporary file.
pub fn unpack(file: &Arc<dyn Blob>, context: &Context) -> Result<Arc<dyn Blob>> {
    let Some(mut stream) = decoder(file)? else { return Ok(file.clone()) };
    let spool = Spool::new(context.memory / 8, context);
    loop {
        context.check()?;
        let bytes = stream.fill_buf()?;
        if bytes.is_empty() {
            return Ok(Arc::new(spool));
        }
        spool.append(bytes)?;
        let length = bytes.len();
        stream.consume(length);
    }
}

#[derive(Clone, Copy)]
pub enum Packer {
    None,
    Gzip(u32),
    Bzip2,
    Xz,
}

impl Packer {
    pub fn new(options: &WriteOptions) -> Result<Self> {
        Ok(match (options.options.get("compress"), &options.compression) {
            (Some(_), Some(_)) => return Err(Error::usage("give either `--compression` or `compress`")),
            (Some("bzip2"), _) => Self::Bzip2,
            (Some("xz"), _) => Self::Xz,
            (Some(other), _) => return Err(Error::unknown("choice of `compress`", other, ["bzip2", "xz"])),
            (None, Some(None)) => Self::None,
            (None, codec) => {
                Self::Gzip(codec.iter().flatten().find_map(Codec::level).unwrap_or(DEFAULT_GZIP_LEVEL).unsigned_abs())
            }
        })
    }

    pub fn head(self) -> &'static [u8] {
        if matches!(self, Self::Gzip(_)) { b"\x1f\x8b\x08\0\0\0\0\0\0\xff" } else { b"" }
    }

    /// A piece as stored, and its share of gzip's checksum.
    pub fn pack(self, bytes: &[u8]) -> Result<(Vec<u8>, Crc)> {
        let (mut packed, mut crc) = (Vec::new(), Crc::new());
        match self {
            Self::None => packed.extend_from_slice(bytes),
            Self::Gzip(level) => {
                crc.update(bytes);
                let mut encoder = flate2::write::DeflateEncoder::new(packed, flate2::Compression::new(level));
                encoder.write_all(bytes)?;
                // Ends on a whole byte, and leaves the stream open for the next piece.
                encoder.flush()?;
                packed = std::mem::take(encoder.get_mut());
            }
            Self::Bzip2 => packed = tabgrid_chunked::codec::bzip2_encode(bytes, 9)?,
            Self::Xz => packed = liblzma::encode_all(bytes, XZ_LEVEL)?,
        }
        Ok((packed, crc))
    }

    pub fn tail(self, crc: &Crc) -> Vec<u8> {
        const EMPTY_LAST_BLOCK: &[u8] = &[3, 0];
        match self {
            Self::Gzip(_) => [EMPTY_LAST_BLOCK, &crc.sum().to_le_bytes(), &crc.amount().to_le_bytes()].concat(),
            _ => Vec::new(),
        }
    }
}
