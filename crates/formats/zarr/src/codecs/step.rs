//! One codec, from its name and settings.

use std::io::Read;

use serde::Deserialize;
use tabgrid_chunked::codec::{self, Blosc};
use tabgrid_chunked::{Filter, transpose};
use tabgrid_core::{Codec, Error, Result, limits};

use super::CodecSpec;
use super::library::{Checksum, WholeChain};
use super::numcodecs::{self, Numeric};
use crate::metadata::array::invalid;

type Decoder<'a> = dyn Fn(&[u8], &mut [u8]) -> Result<usize> + 'a;

pub enum Step {
    Filter(Filter),
    /// Zstandard with a checksum in each frame.
    CheckedZstd {
        level: i32,
    },
    /// One LZ4 block after its decoded size.
    Lz4,
    Xz,
    Transpose {
        shape: Vec<u64>,
        order: Vec<usize>,
    },
    /// A filter that only drops precision when it writes. Values are written as they are.
    Rounding(String),
    Numeric(Numeric),
    PackBits,
    Crc32 {
        at_end: bool,
    },
    Checksum(Checksum),
    Whole(WholeChain),
}

impl Step {
    /// `shape` is that of the chunk before the step, and is changed to that after it.
    pub fn new(spec: &CodecSpec, shape: &mut Vec<u64>, width: usize) -> Result<Self> {
        let settings = &spec.settings;
        let number = |key: &str, default: i32| i32::deserialize(&settings[key]).unwrap_or(default);
        Ok(match spec.name.as_str() {
            "zstd" if settings["checksum"] == true => Self::CheckedZstd { level: number("level", 0) },
            "zstd" => Self::Filter(Filter::Zstd { level: number("level", 0) }),
            "gzip" => Self::Filter(Filter::Gzip { level: number("level", 1) }),
            "zlib" => Self::Filter(Filter::Zlib { level: number("level", 1) }),
            "bz2" => Self::Filter(Filter::Bzip2 { level: number("level", 1).unsigned_abs() }),
            "fletcher32" => Self::Filter(Filter::Fletcher32),
            "shuffle" => Self::Filter(Filter::Shuffle { width: number("elementsize", 4).max(1) as usize }),
            "blosc" => Self::Filter(Filter::Blosc(Blosc {
                compressor: settings["cname"].as_str().unwrap_or("lz4").into(),
                level: number("clevel", Blosc::DEFAULT_LEVEL),
                shuffle: match (settings["shuffle"].as_str(), number("shuffle", 1)) {
                    (Some("noshuffle"), _) | (_, 0) => 0,
                    (Some("bitshuffle"), _) | (_, 2) => 2,
                    _ => 1,
                },
                width: usize::deserialize(&settings["typesize"]).unwrap_or(width),
            })),
            "lz4" => Self::Lz4,
            "lzma" if number("format", 1) != 3 => Self::Xz,
            "transpose" => {
                let order = match settings["order"].as_str() {
                    Some("C") => (0..shape.len()).collect(),
                    Some("F") => (0..shape.len()).rev().collect(),
                    _ => Vec::deserialize(&settings["order"]).map_err(invalid)?,
                };
                if order.len() != shape.len() || !(0..shape.len()).all(|axis| order.contains(&axis)) {
                    return Err(invalid(format!("{order:?} is not an order of the axes")));
                }
                let moved = order.iter().map(|&axis| shape[axis]).collect();
                Self::Transpose { shape: std::mem::replace(shape, moved), order }
            }
            "bitround" => Self::Rounding(spec.name.clone()),
            "quantize" if settings["astype"].is_null() || settings["astype"] == settings["dtype"] => {
                Self::Rounding(spec.name.clone())
            }
            "delta" | "fixedscaleoffset" | "astype" | "quantize" => Self::Numeric(Numeric::new(spec)?),
            "packbits" if spec.is_numcodecs => Self::PackBits,
            "crc32" => Self::Crc32 { at_end: settings["location"] == "end" },
            "crc32c" | "adler32" if settings["location"] != "start" || spec.name == "adler32" => {
                Self::Checksum(Checksum::new(spec)?)
            }
            other => return Err(Error::refused(format!("the codec `{other}` is not supported"))),
        })
    }

    pub fn as_filter(&self) -> Option<&Filter> {
        if let Self::Filter(filter) = self { Some(filter) } else { None }
    }

    pub fn reads_numbers(&self) -> bool {
        matches!(self, Self::Numeric(_))
    }

    pub fn can_encode(&self) -> bool {
        !matches!(self, Self::Numeric(_) | Self::PackBits | Self::Xz)
    }

    pub fn name(&self, width: usize) -> Codec {
        let other = |name: &str| Codec::Other(name.into());
        match self {
            Self::Filter(filter) => filter.to_codec(width),
            Self::CheckedZstd { level } => Filter::Zstd { level: *level }.to_codec(width),
            Self::Lz4 => Codec::Lz4,
            Self::Xz => other("lzma"),
            Self::Transpose { .. } => other("transpose"),
            Self::Rounding(name) => other(name),
            Self::Numeric(numeric) => other(&numeric.name),
            Self::PackBits => other("packbits"),
            Self::Crc32 { .. } => other("crc32"),
            Self::Checksum(checksum) => other(&checksum.name),
            Self::Whole(chain) => other(&chain.name),
        }
    }

    /// `room` bounds what a compressor or a filter may give, where a bound is known.
    pub fn decode(&self, input: &[u8], room: Option<usize>) -> Result<Vec<u8>> {
        let expand = |decode: &Decoder<'_>| {
            let Some(room) = room else { return codec::decode_growing(input, decode) };
            let mut out = vec![0; room];
            let wrote = decode(input, &mut out)?;
            out.truncate(wrote);
            Ok(out)
        };
        let most = room.map_or(limits::CHUNK_BYTES, |room| room as u64);
        let fits = |bytes: usize| limits::check("a filter's output", bytes as u64, most);
        match self {
            Self::Filter(filter) => expand(&|input, out| filter.decode(input, out)),
            Self::CheckedZstd { .. } => expand(&codec::zstd_decode),
            Self::Lz4 => expand(&numcodecs::lz4_decode),
            Self::Xz => {
                let stream =
                    liblzma::stream::Stream::new_auto_decoder(limits::CHUNK_BYTES, 0).map_err(Error::damaged)?;
                let (decoder, mut out) = (liblzma::bufread::XzDecoder::new_stream(input, stream), Vec::new());
                decoder.take(most).read_to_end(&mut out)?;
                Ok(out)
            }
            Self::Transpose { shape, order } => {
                let moved: Vec<u64> = order.iter().map(|&axis| shape[axis]).collect();
                let mut back: Vec<usize> = (0..order.len()).collect();
                back.sort_by_key(|&axis| order[axis]);
                transposed(input, &moved, &back)
            }
            Self::Rounding(_) => Ok(input.to_vec()),
            Self::Numeric(numeric) => fits(numeric.decoded_bytes(input.len())).and_then(|_| numeric.decode(input)),
            Self::PackBits => fits(8 * input.len()).map(|_| numcodecs::unpack_bits(input)),
            Self::Crc32 { at_end } => numcodecs::strip_crc32(input, *at_end),
            Self::Checksum(checksum) => checksum.strip(input),
            Self::Whole(chain) => chain.decode(input),
        }
    }

    pub fn encode(&self, input: &[u8]) -> Result<Vec<u8>> {
        match self {
            Self::Filter(filter) => filter.encode(input),
            Self::CheckedZstd { level } => {
                let mut compressor = zstd::bulk::Compressor::new(*level)?;
                compressor.include_checksum(true)?;
                Ok(compressor.compress(input)?)
            }
            Self::Lz4 => numcodecs::lz4_encode(input),
            Self::Transpose { shape, order } => transposed(input, shape, order),
            Self::Rounding(_) => Ok(input.to_vec()),
            Self::Crc32 { at_end } => Ok(numcodecs::add_crc32(input, *at_end)),
            Self::Checksum(checksum) => checksum.add(input),
            Self::Whole(chain) => chain.encode(input),
            Self::Numeric(_) | Self::PackBits | Self::Xz => {
                Err(Error::refused(format!("the codec `{}` is read but not written", self.name(0))))
            }
        }
    }
}

fn transposed(input: &[u8], shape: &[u64], order: &[usize]) -> Result<Vec<u8>> {
    let cells = shape.iter().product::<u64>() as usize;
    codec::expect_size(input.len(), input.len() / cells * cells)?;
    let mut out = vec![0; input.len()];
    transpose(input, shape, order, input.len() / cells, &mut out);
    Ok(out)
}
