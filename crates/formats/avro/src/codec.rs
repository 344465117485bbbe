//! The codecs of blocks, by the names that the specification gives them.

use std::io::Read;

use tabgrid_core::{Bytes, Codec, Error, Result, limits};

pub fn named(name: &str) -> Result<Option<Codec>> {
    Ok(Some(match name {
        "null" => return Ok(None),
        "deflate" => Codec::Gzip(None),
        "snappy" => Codec::Snappy,
        "zstandard" => Codec::Zstd(None),
        "bzip2" | "xz" => Codec::Other(name.into()),
        _ => return Err(Error::refused(format!("the codec `{name}` is not one of Avro's"))),
    }))
}

pub fn name_of(codec: Option<&Codec>) -> Result<&'static str> {
    match codec {
        None => Ok("null"),
        Some(Codec::Gzip(_) | Codec::Zlib(_)) => Ok("deflate"),
        Some(Codec::Snappy) => Ok("snappy"),
        Some(Codec::Zstd(_)) => Ok("zstandard"),
        Some(other) => {
            Err(Error::refused(format!("Avro is not written with {other}")).help("pass `--compression gzip`"))
        }
    }
}

/// The codec is one that [`name_of`] accepts.
pub fn compress(codec: Option<&Codec>, plain: Bytes) -> Result<Bytes> {
    let stored = match codec {
        None => return Ok(plain),
        Some(Codec::Zstd(level)) => zstd::bulk::compress(&plain, level.unwrap_or(0))?,
        Some(Codec::Snappy) => {
            let mut stored = snap::raw::Encoder::new().compress_vec(&plain).map_err(Error::refused)?;
            stored.extend(crc32fast::hash(&plain).to_be_bytes());
            stored
        }
        Some(deflate) => {
            let level = deflate.level().and_then(|level| libdeflater::CompressionLvl::new(level).ok());
            let mut compressor = libdeflater::Compressor::new(level.unwrap_or_default());
            let mut stored = vec![0; compressor.deflate_compress_bound(plain.len())];
            let length = compressor.deflate_compress(&plain, &mut stored).map_err(Error::refused)?;
            stored.truncate(length);
            stored
        }
    };
    Ok(stored.into())
}

/// The codec is one that [`named`] gives.
pub fn decompress(codec: Option<&Codec>, stored: Bytes) -> Result<Bytes> {
    let stream: Box<dyn Read> = match codec {
        None => return Ok(stored),
        Some(Codec::Snappy) => return unsnap(&stored),
        Some(Codec::Zstd(_)) => Box::new(zstd::Decoder::with_buffer(&stored[..])?),
        Some(Codec::Other(name)) if name == "xz" => Box::new(liblzma::bufread::XzDecoder::new(&stored[..])),
        Some(Codec::Other(_)) => Box::new(bzip2::bufread::BzDecoder::new(&stored[..])),
        Some(_) => Box::new(flate2::bufread::DeflateDecoder::new(&stored[..])),
    };
    let mut plain = Vec::with_capacity(4 * stored.len());
    stream.take(limits::CHUNK_BYTES + 1).read_to_end(&mut plain)?;
    limits::check("a block", plain.len() as u64, limits::CHUNK_BYTES)?;
    Ok(plain.into())
}

fn unsnap(stored: &[u8]) -> Result<Bytes> {
    /// Snappy's longest copy, of 64 bytes, takes three.
    const BEST_RATIO: u64 = 22;
    let (body, checksum) = stored.split_last_chunk().ok_or_else(|| Error::damaged("a block lacks its checksum"))?;
    limits::check(
        "a block",
        snap::raw::decompress_len(body).map_err(Error::damaged)? as u64,
        BEST_RATIO * body.len() as u64,
    )?;
    let plain = snap::raw::Decoder::new().decompress_vec(body).map_err(Error::damaged)?;
    if crc32fast::hash(&plain).to_be_bytes() != *checksum {
        return Err(Error::damaged("a block fails its checksum"));
    }
    Ok(plain.into())
}
