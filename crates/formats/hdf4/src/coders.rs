//! The compression methods, and the special element that names one.

use std::io::Read;
use std::sync::Arc;

use tabgrid_chunked::codec::{self, Szip};
use tabgrid_core::{Blob, Bytes, Codec, Context, Error, Result};
use tabgrid_storage::{BlobReader, TempFile};

use crate::elements::{Element, Elements, Fields};
use crate::number;

pub const COMPRESSED: u16 = 3;
const STREAM_TAG: u16 = 40;
/// Set in szip's options when its stream starts with a flag and a length.
const SZIP_PREAMBLE: u32 = 1 << 16;

pub enum Coder {
    None,
    RunLength,
    /// Only `length` bits of each value are stored, from bit `top` down.
    Bits {
        width: usize,
        extend_sign: bool,
        fill_ones: bool,
        top: u64,
        length: u64,
    },
    /// Adaptive Huffman codes, with one tree for each of this many bytes in turn.
    Huffman(usize),
    Deflate(u16),
    Szip(Szip),
    Other(u16),
}

impl Coder {
    pub fn read(fields: &mut Fields) -> Result<Self> {
        let (_model, code) = fields.key()?;
        Ok(match code {
            0 => Self::None,
            1 => Self::RunLength,
            2 => Self::Bits {
                width: number::of_code(fields.long()? as u16)?.size().unwrap_or(1),
                extend_sign: fields.short()? != 0,
                fill_ones: fields.short()? != 0,
                top: fields.long()?,
                length: fields.long()?,
            },
            3 => Self::Huffman(fields.long()? as usize),
            4 => Self::Deflate(fields.short()?),
            5 => {
                let (_pixels, pixels_per_line, options) =
                    (fields.long()?, fields.long()? as u32, fields.long()? as u32);
                let (bits_per_pixel, pixels_per_block) = (fields.byte()?.into(), fields.byte()?.into());
                Self::Szip(Szip { options, pixels_per_block, bits_per_pixel, pixels_per_line })
            }
            other => Self::Other(other),
        })
    }

    pub fn codec(&self) -> Option<Codec> {
        Some(Codec::Other(match self {
            Self::None => return None,
            Self::Deflate(level) => return Some(Codec::Zlib(Some((*level).into()))),
            Self::RunLength => "rle".into(),
            Self::Bits { .. } => "nbit".into(),
            Self::Huffman(_) => "skphuff".into(),
            Self::Szip(_) => "szip".into(),
            Self::Other(code) => format!("coder {code}"),
        }))
    }

    /// Fills all of `out`.
    fn decode(&self, stream: &[u8], out: &mut [u8]) -> Result<()> {
        let whole = match self {
            Self::None => stream.get(..out.len()).map(|bytes| out.copy_from_slice(bytes)),
            Self::RunLength => run_length(stream, out),
            Self::Bits { width, extend_sign, fill_ones, top, length } => {
                bit_fields(stream, *width, *top, *length, [*extend_sign, *fill_ones], out)
            }
            Self::Huffman(trees) => huffman(stream, *trees, out),
            Self::Deflate(_) => return codec::expect_size(codec::zlib_decode(stream, out)?, out.len()),
            Self::Szip(szip) => match stream.split_first_chunk::<5>() {
                _ if szip.options & SZIP_PREAMBLE == 0 => return szip.decode(stream, out),
                Some(([1, ..], plain)) => return Self::None.decode(plain, out),
                Some((_, coded)) => return szip.decode(coded, out),
                None => None,
            },
            Self::Other(code) => return Err(Error::refused(format!("the compression method {code} is not supported"))),
        };
        whole.ok_or_else(|| Error::damaged("the compressed data is cut short or corrupt"))
    }
}

/// An element that is stored as one compressed stream.
pub struct Compressed {
    pub length: u64,
    pub coder: Coder,
    stream: u16,
}

impl Compressed {
    pub fn read(mut fields: Fields) -> Result<Self> {
        let (_version, length, stream) = (fields.short()?, fields.long()?, fields.short()?);
        Ok(Self { length, stream, coder: Coder::read(&mut fields)? })
    }

    pub fn decode_into(&self, elements: &Elements, out: &mut [u8]) -> Result<()> {
        self.coder.decode(&elements.fields((STREAM_TAG, self.stream))?.0, out)
    }

    /// The decoded bytes. Deflate goes to a temporary file when they are more than `room`.
    pub fn decode(&self, elements: &Elements, room: u64, context: &Context) -> Result<Arc<dyn Blob>> {
        if let (Coder::Deflate(_), true, Some(Element::Bytes(stream))) =
            (&self.coder, self.length > room, elements.get((STREAM_TAG, self.stream))?)
        {
            let (file, mut piece) = (TempFile::create(context)?, Vec::new());
            let mut inflated = flate2::bufread::ZlibDecoder::new(BlobReader::new(stream)).take(self.length + 1);
            while inflated.by_ref().take(1 << 20).read_to_end(&mut piece)? > 0 {
                context.check()?;
                file.append(&piece)?;
                piece.clear();
            }
            codec::expect_size(file.size() as usize, self.length as usize)?;
            return Ok(Arc::new(file));
        }
        let mut bytes = vec![0; self.length as usize];
        self.decode_into(elements, &mut bytes)?;
        Ok(Arc::new(Bytes::from(bytes)))
    }
}

fn run_length(mut stream: &[u8], mut out: &mut [u8]) -> Option<()> {
    while !out.is_empty() {
        let control = usize::from(*stream.split_off_first()?);
        let length = if control < 0x80 { control + 1 } else { control - 0x80 + 3 };
        let run = out.split_off_mut(..length.min(out.len()))?;
        if control < 0x80 {
            run.copy_from_slice(stream.split_off(..run.len())?);
        } else {
            run.fill(*stream.split_off_first()?);
        }
    }
    Some(())
}

/// The bits of a stream, from the highest of each byte.
fn bits(stream: &[u8]) -> impl Iterator<Item = usize> {
    (0..8 * stream.len()).map(|at| usize::from(stream[at / 8] >> (7 - at % 8) & 1))
}

fn bit_fields(stream: &[u8], width: usize, top: u64, length: u64, flags: [bool; 2], out: &mut [u8]) -> Option<()> {
    let [extend_sign, fill_ones] = flags;
    let lowest = (top + 1).checked_sub(length).filter(|_| length > 0 && top < 8 * width as u64)?;
    let (above, below, mut bits) = (u64::MAX << top << 1, (1 << lowest) - 1, bits(stream));
    for value in out.chunks_exact_mut(width) {
        let field = (0..length).try_fold(0, |field, _| Some(field << 1 | bits.next()? as u64))? << lowest;
        let high_ones = if extend_sign { field >> top == 1 } else { fill_ones };
        let whole = field | if high_ones { above } else { 0 } | if fill_ones { below } else { 0 };
        value.copy_from_slice(&whole.to_be_bytes()[8 - width..]);
    }
    Some(())
}

/// A prefix code that splays itself after each byte (Jones, 1988). Node 0 is the root, and byte `n` is node `256 + n`.
#[derive(Clone)]
struct SplayTree {
    children: [[usize; 2]; 256],
    parents: [usize; 512],
}

impl SplayTree {
    fn decode(&mut self, bits: &mut impl Iterator<Item = usize>) -> Option<u8> {
        let mut leaf = 0;
        while leaf < 256 {
            leaf = self.children[leaf][bits.next()?];
        }
        // Each second node on the way up changes places with its parent's sibling.
        let mut node = leaf;
        while node != 0 && self.parents[node] != 0 {
            let parent = self.parents[node];
            let above = self.parents[parent];
            let uncle =
                std::mem::replace(&mut self.children[above][usize::from(self.children[above][0] == parent)], node);
            self.children[parent][usize::from(self.children[parent][0] != node)] = uncle;
            (self.parents[node], self.parents[uncle]) = (above, parent);
            node = above;
        }
        Some(leaf as u8)
    }
}

fn huffman(stream: &[u8], trees: usize, out: &mut [u8]) -> Option<()> {
    const MOST_TREES: usize = 1024;
    let balanced = SplayTree {
        children: std::array::from_fn(|node| [2 * node, 2 * node + 1]),
        parents: std::array::from_fn(|node| node / 2),
    };
    let mut trees = (1..=MOST_TREES).contains(&trees).then(|| vec![balanced; trees])?;
    let mut bits = bits(stream);
    for value in out.chunks_mut(trees.len()) {
        for (byte, tree) in value.iter_mut().zip(&mut trees) {
            *byte = tree.decode(&mut bits)?;
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_and_literals_decode_and_a_cut_stream_fails() {
        let mut out = [0; 6];
        Coder::RunLength.decode(&[0x81, 9, 1, 4, 5], &mut out).unwrap();
        assert_eq!(out, [9, 9, 9, 9, 4, 5]);
        assert!(Coder::RunLength.decode(&[0x81, 9, 1, 4], &mut out).is_err());
    }

    #[test]
    fn bit_fields_take_their_sign_and_fill() {
        let mut out = [0; 4];
        let coder = Coder::Bits { width: 2, extend_sign: true, fill_ones: false, top: 5, length: 4 };
        coder.decode(&[0b0101_1001], &mut out).unwrap();
        assert_eq!(out, [20i16, -28].map(i16::to_be_bytes).as_flattened());
    }
}
