//! One step between a chunk's values and its stored bytes, and its names in HDF5 and in the model.

use tabgrid_core::{Codec, Error, Result};

use crate::codec::{self, Blosc, Szip};

const DEFLATE: u32 = 1;
const SHUFFLE: u32 = 2;
const FLETCHER32: u32 = 3;
const SZIP: u32 = 4;
const BZIP2: u32 = 307;
const LZF: u32 = 32000;
const BLOSC: u32 = 32001;
const LZ4: u32 = 32004;
const BITSHUFFLE: u32 = 32008;
const ZSTD: u32 = 32015;

/// A filter with its settings, framed as HDF5 frames it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    Shuffle {
        width: usize,
    },
    Fletcher32,
    /// HDF5's deflate.
    Zlib {
        level: i32,
    },
    /// HDF5 has no such filter.
    Gzip {
        level: i32,
    },
    Zstd {
        level: i32,
    },
    Lz4,
    Lzf,
    Bzip2 {
        level: u32,
    },
    Blosc(Blosc),
    /// Only decoded.
    Szip(Szip),
    /// Only decoded.
    Bitshuffle {
        width: usize,
        block: usize,
        compressor: u32,
    },
}

impl Filter {
    pub const DEFLATE_LEVEL: i32 = 4;
    pub const ZSTD_LEVEL: i32 = 3;
    /// The HDF5 ids that [`from_hdf5`](Self::from_hdf5) knows.
    pub const HDF5_IDS: [u32; 10] = [DEFLATE, SHUFFLE, FLETCHER32, SZIP, BZIP2, LZF, BLOSC, LZ4, BITSHUFFLE, ZSTD];

    /// The filter with this id and client data, on values of `width` bytes. `None` if it is not one of ours.
    pub fn from_hdf5(id: u32, data: &[u32], width: usize) -> Option<Self> {
        let setting = |at: usize, default: i32| data.get(at).map_or(default, |value| value.cast_signed());
        let width_at = |at: usize| data.get(at).map_or(width, |&width| width as usize).max(1);
        Some(match (id, data) {
            (DEFLATE, _) => Self::Zlib { level: setting(0, Self::DEFLATE_LEVEL) },
            (SHUFFLE, _) => Self::Shuffle { width: width_at(0) },
            (FLETCHER32, _) => Self::Fletcher32,
            (SZIP, &[options, pixels_per_block, bits_per_pixel, pixels_per_line]) => {
                Self::Szip(Szip { options, pixels_per_block, bits_per_pixel, pixels_per_line })
            }
            (BZIP2, _) => Self::Bzip2 { level: setting(0, 9).cast_unsigned() },
            (LZF, _) => Self::Lzf,
            (BLOSC, _) => Self::Blosc(Blosc {
                compressor: (*Blosc::COMPRESSORS.get(setting(6, 0) as usize)?).into(),
                level: setting(4, Blosc::DEFAULT_LEVEL),
                shuffle: setting(5, 1),
                width: width_at(2),
            }),
            (LZ4, _) => Self::Lz4,
            (BITSHUFFLE, _) if matches!(setting(4, 0), 0 | 2 | 3) => Self::Bitshuffle {
                width: width_at(2),
                block: setting(3, 0).cast_unsigned() as usize,
                compressor: setting(4, 0).cast_unsigned(),
            },
            (ZSTD, _) => Self::Zstd { level: setting(0, Self::ZSTD_LEVEL) },
            _ => return None,
        })
    }

    /// The id and the complete client data for chunks of `chunk_bytes`, if HDF5 has the filter and we encode it.
    pub fn to_hdf5(&self, chunk_bytes: usize) -> Option<(u32, Vec<u32>)> {
        Some(match self {
            Self::Shuffle { width } => (SHUFFLE, vec![*width as u32]),
            Self::Fletcher32 => (FLETCHER32, Vec::new()),
            Self::Zlib { level } => (DEFLATE, vec![level.cast_unsigned()]),
            Self::Zstd { level } => (ZSTD, vec![level.cast_unsigned()]),
            Self::Lz4 => (LZ4, Vec::new()),
            Self::Bzip2 { level } => (BZIP2, vec![*level]),
            // These two start with the versions of the filter and of its format.
            Self::Lzf => (LZF, vec![4, 0x0105, chunk_bytes as u32]),
            Self::Blosc(Blosc { compressor, level, shuffle, width }) => {
                let code = Blosc::COMPRESSORS.iter().position(|name| name == compressor)? as u32;
                let width = if *width > 255 { 1 } else { *width as u32 };
                (BLOSC, vec![2, 2, width, chunk_bytes as u32, level.cast_unsigned(), shuffle.cast_unsigned(), code])
            }
            Self::Gzip { .. } | Self::Szip(_) | Self::Bitshuffle { .. } => return None,
        })
    }

    /// The filter that writes `codec` on values of `width` bytes. `Codec::Gzip` gives zlib, HDF5's deflate.
    pub fn from_codec(codec: &Codec, width: usize) -> Option<Self> {
        Some(match codec {
            Codec::Shuffle => Self::Shuffle { width },
            Codec::Fletcher32 => Self::Fletcher32,
            Codec::Gzip(level) | Codec::Zlib(level) => Self::Zlib { level: level.unwrap_or(Self::DEFLATE_LEVEL) },
            Codec::Zstd(level) => Self::Zstd { level: level.unwrap_or(Self::ZSTD_LEVEL) },
            Codec::Lz4 => Self::Lz4,
            Codec::Blosc { compressor, level } => Self::Blosc(Blosc {
                compressor: compressor.clone(),
                level: level.unwrap_or(Blosc::DEFAULT_LEVEL),
                shuffle: 1,
                width,
            }),
            Codec::Other(name) if name == "lzf" => Self::Lzf,
            Codec::Other(name) if name == "bzip2" => Self::Bzip2 { level: 9 },
            Codec::Snappy | Codec::Other(_) => return None,
        })
    }

    /// Its name in the layout of a variable whose values have `width` bytes.
    pub fn to_codec(&self, width: usize) -> Codec {
        match self {
            Self::Shuffle { width: own } if *own == width => Codec::Shuffle,
            Self::Shuffle { width } => Codec::Other(format!("shuffle-{width}")),
            Self::Fletcher32 => Codec::Fletcher32,
            Self::Zlib { level } => Codec::Zlib(Some(*level)),
            Self::Gzip { level } => Codec::Gzip(Some(*level)),
            Self::Zstd { level } => Codec::Zstd(Some(*level).filter(|level| *level != 0)),
            Self::Lz4 => Codec::Lz4,
            Self::Blosc(blosc) => Codec::Blosc { compressor: blosc.compressor.clone(), level: Some(blosc.level) },
            Self::Lzf => Codec::Other("lzf".into()),
            Self::Bzip2 { .. } => Codec::Other("bzip2".into()),
            Self::Szip(_) => Codec::Other("szip".into()),
            Self::Bitshuffle { .. } => Codec::Other("bitshuffle".into()),
        }
    }

    pub fn can_encode(&self) -> bool {
        !matches!(self, Self::Szip(_) | Self::Bitshuffle { .. })
    }

    pub fn encode(&self, input: &[u8]) -> Result<Vec<u8>> {
        match self {
            Self::Shuffle { width } => {
                let mut out = vec![0; input.len()];
                codec::shuffle(input, *width, &mut out);
                Ok(out)
            }
            Self::Fletcher32 => Ok([input, &codec::fletcher32(input).to_le_bytes()].concat()),
            Self::Zlib { level } => codec::zlib_encode(input, *level),
            Self::Gzip { level } => codec::gzip_encode(input, *level),
            Self::Zstd { level } => codec::zstd_encode(input, *level),
            Self::Lz4 => Ok(codec::lz4_hdf5_encode(input)),
            Self::Lzf => Ok(codec::lzf_encode(input)),
            Self::Bzip2 { level } => codec::bzip2_encode(input, *level),
            Self::Blosc(blosc) => blosc.encode(input),
            Self::Szip(_) | Self::Bitshuffle { .. } => {
                Err(Error::refused(format!("{} can be read but not written", self.to_codec(0)))
                    .help("recompress the file first, with `convert --in-place --compression gzip`"))
            }
        }
    }

    /// Decodes to the front of `out`, and returns the length. See [`codec::decode_growing`] for an unknown size.
    pub fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<usize> {
        match self {
            Self::Shuffle { width } => {
                codec::unshuffle(input, *width, codec::front(out, input.len())?);
                Ok(input.len())
            }
            Self::Fletcher32 => codec::copy(codec::strip_fletcher32(input)?, out),
            Self::Zlib { .. } => codec::zlib_decode(input, out),
            Self::Gzip { .. } => codec::gzip_decode(input, out),
            Self::Zstd { .. } => codec::zstd_decode(input, out),
            Self::Lz4 => codec::lz4_hdf5_decode(input, out),
            Self::Lzf => codec::lzf_decode(input, out),
            Self::Bzip2 { .. } => codec::bzip2_decode(input, out),
            Self::Blosc(_) => codec::blosc_decode(input, out),
            Self::Szip(szip) => {
                let (size, stream) =
                    input.split_first_chunk().ok_or_else(|| Error::damaged("szip data is cut short"))?;
                let size = u32::from_le_bytes(*size) as usize;
                szip.decode(stream, codec::front(out, size)?).map(|()| size)
            }
            Self::Bitshuffle { width, block, compressor } => {
                codec::bitshuffle_decode(input, (*width).max(1), *block, *compressor, out)
            }
        }
    }
}
