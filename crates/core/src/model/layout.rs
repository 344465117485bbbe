//! How a variable is stored: chunks, codecs and fill value.

use std::fmt::{self, Display};
use std::str::FromStr;

use arrow::array::ArrayRef;

use crate::{Error, Options, Result};

/// In a layout's details: its fill value means "missing", although no attribute says so.
pub const DEFAULT_FILL: &str = "netcdf:default_fill";
/// In a layout's details: decoding is refused, with this help.
pub const UNCLEAR_PACKING: &str = "cf:unclear_packing";

/// How a variable's values are arranged in a file.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The shape of the blocks that are encoded together; `None` when the values are contiguous.
    pub chunks: Option<Vec<u64>>,
    /// The shape of the blocks of chunks that are stored together.
    pub shards: Option<Vec<u64>>,
    /// In the order in which they are applied when writing.
    pub codecs: Vec<Codec>,
    /// The one value that unwritten cells read as. It need not mean "missing".
    pub fill: Option<ArrayRef>,
    pub stored_bytes: Option<u64>,
    /// Facts that only the variable's own format understands, keyed `format:fact`.
    pub details: Options,
}

impl Layout {
    /// The codec that makes the data smaller, as opposed to reordering or checking it.
    pub fn compression(&self) -> Option<&Codec> {
        self.codecs.iter().rev().find(|codec| !matches!(codec, Codec::Shuffle | Codec::Fletcher32 | Codec::Other(_)))
    }
}

/// One step between values and stored bytes. A level of `None` is the format's default, or is not recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Codec {
    /// The bytes of each value spread into planes.
    Shuffle,
    Fletcher32,
    /// Deflate with a gzip header. As a request, it stands for whichever deflate the format has.
    Gzip(Option<i32>),
    /// Deflate with a zlib header.
    Zlib(Option<i32>),
    Zstd(Option<i32>),
    /// LZ4 in the format's own framing.
    Lz4,
    Snappy,
    Blosc {
        compressor: String,
        level: Option<i32>,
    },
    /// Anything else, by name.
    Other(String),
}

impl Codec {
    /// The name that `--compression` and the capabilities know it by.
    pub fn name(&self) -> String {
        match self {
            Self::Shuffle => "shuffle".into(),
            Self::Fletcher32 => "fletcher32".into(),
            Self::Gzip(_) | Self::Zlib(_) => "gzip".into(),
            Self::Zstd(_) => "zstd".into(),
            Self::Lz4 => "lz4".into(),
            Self::Snappy => "snappy".into(),
            Self::Blosc { compressor, .. } => format!("blosc-{compressor}"),
            Self::Other(name) => name.clone(),
        }
    }

    pub fn level(&self) -> Option<i32> {
        match self {
            Self::Gzip(level) | Self::Zlib(level) | Self::Zstd(level) | Self::Blosc { level, .. } => *level,
            _ => None,
        }
    }

    /// Reads a value of `--compression`; `none` gives `None`.
    pub fn parse_choice(text: &str) -> Result<Option<Self>> {
        if text.trim().eq_ignore_ascii_case("none") { Ok(None) } else { text.parse().map(Some) }
    }
}

impl FromStr for Codec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let (name, typed_level) = lower.split_once(':').map_or((lower.as_str(), None), |(name, n)| (name, Some(n)));
        let level = |lowest: i32, highest: i32| {
            let check = |typed: &str| typed.parse().ok().filter(|level| (lowest..=highest).contains(level));
            let wrong = || Error::usage(format!("the level in `{text}` must be from {lowest} to {highest}"));
            typed_level.map(|typed| check(typed).ok_or_else(wrong)).transpose()
        };
        Ok(match name {
            "gzip" => Self::Gzip(level(0, 9)?),
            "zstd" => Self::Zstd(level(1, 22)?),
            "blosc-lz4" | "blosc-zstd" => {
                Self::Blosc { compressor: name["blosc-".len()..].into(), level: level(0, 9)? }
            }
            "lz4" | "snappy" if typed_level.is_some() => return Err(Error::usage(format!("{name} has no levels"))),
            "lz4" => Self::Lz4,
            "snappy" => Self::Snappy,
            _ => {
                let known = ["none", "snappy", "lz4", "gzip", "zstd", "blosc-lz4", "blosc-zstd"];
                return Err(Error::unknown("compression", name, known));
            }
        })
    }
}

impl Display for Codec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name())?;
        self.level().map_or(Ok(()), |level| write!(out, ":{level}"))
    }
}
