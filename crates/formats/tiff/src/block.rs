//! Decodes one strip or tile into little-endian samples of whole bytes.

use std::io::Read;

use tabgrid_chunked::{Scratch, codec};
use tabgrid_core::{ByteOrder, Bytes, Codec, Error, Result};
use weezl::decode::Configuration;
use weezl::{BitOrder, LzwStatus};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::predictor::{self, FLOATING, HORIZONTAL};

pub const UNCOMPRESSED: u64 = 1;
const FAX4: u64 = 4;
const LZW: u64 = 5;
pub const JPEG: u64 = 7;
pub const DEFLATE: u64 = 8;
const PACKBITS: u64 = 32773;
const OLD_DEFLATE: u64 = 32946;
const LZMA: u64 = 34925;
pub const ZSTD: u64 = 50000;

/// How an image's blocks are encoded.
pub struct Encoding {
    pub compression: u64,
    pub predictor: u64,
    pub order: ByteOrder,
    pub lowest_bit_first: bool,
    /// The pixels in a row of a block, and the samples in each.
    pub columns: usize,
    pub samples: usize,
    /// The stored bits of a sample, and its decoded bytes. Each half of a complex number counts as a sample.
    pub bits: usize,
    pub width: usize,
    pub signed: bool,
    pub jpeg_tables: Bytes,
    pub ycbcr: bool,
}

impl Encoding {
    pub fn codec(&self) -> Option<Codec> {
        let name = match self.compression {
            UNCOMPRESSED => return None,
            DEFLATE | OLD_DEFLATE => return Some(Codec::Zlib(None)),
            ZSTD => return Some(Codec::Zstd(None)),
            2 | 3 => "fax3",
            FAX4 => "fax4",
            LZW => "lzw",
            6 => "old jpeg",
            JPEG => "jpeg",
            PACKBITS => "packbits",
            LZMA => "lzma",
            34887 => "lerc",
            50001 => "webp",
            other => return Some(Codec::Other(format!("compression {other}"))),
        };
        Some(Codec::Other(name.into()))
    }

    /// Whether the stored bytes are the samples themselves.
    pub fn is_plain(&self) -> bool {
        self.compression == UNCOMPRESSED && self.bits == 8 * self.width && !self.lowest_bit_first
    }

    /// Fills the first `rows` rows of `out`, which has room for a whole block.
    pub fn decode(&self, stored: &mut [u8], rows: usize, out: &mut [u8]) -> Result<()> {
        if self.lowest_bit_first && self.compression != JPEG {
            stored.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        let row = self.columns * self.samples * self.width;
        if self.bits != 8 * self.width {
            let packed_row = (self.columns * self.samples * self.bits).div_ceil(8);
            let mut packed = Scratch::new(out.len() / row * packed_row);
            self.decompress(stored, rows * packed_row, &mut packed)?;
            packed.chunks(packed_row).zip(out.chunks_mut(row)).for_each(|(packed, out)| self.unpack(packed, out));
            return Ok(());
        }
        self.decompress(stored, rows * row, out)?;
        let out = &mut out[..rows * row];
        if self.order == ByteOrder::Big && self.predictor != FLOATING {
            predictor::swap_bytes(out, self.width);
        }
        match self.predictor {
            HORIZONTAL => out.chunks_mut(row).for_each(|row| predictor::accumulate(row, self.width, self.samples)),
            FLOATING => out.chunks_mut(row).for_each(|row| predictor::accumulate_floats(row, self.width, self.samples)),
            _ => {}
        }
        Ok(())
    }

    fn decompress(&self, stored: &[u8], needed: usize, out: &mut [u8]) -> Result<()> {
        let wrote = match self.compression {
            UNCOMPRESSED => codec::copy(&stored[..stored.len().min(needed)], out)?,
            DEFLATE | OLD_DEFLATE => codec::zlib_decode(stored, out)?,
            ZSTD => codec::zstd_decode(stored, out)?,
            LZW => lzw(stored, &mut out[..needed])?,
            PACKBITS => packbits(stored, &mut out[..needed]),
            LZMA => liblzma::read::XzDecoder::new(stored).read_exact(&mut out[..needed]).map(|()| needed)?,
            JPEG => self.jpeg(stored, out)?,
            FAX4 if self.bits * self.samples == 1 => self.fax(stored, &mut out[..needed])?,
            _ => {
                let name = self.codec().map(|codec| codec.name()).unwrap_or_default();
                return Err(Error::refused(format!("the image is compressed with {name}, which is not supported"))
                    .help("rewrite it with `gdal_translate -co COMPRESS=DEFLATE`"));
            }
        };
        codec::expect_size(wrote.min(needed), needed)
    }

    /// Widens samples that are packed from the highest bit down.
    fn unpack(&self, packed: &[u8], out: &mut [u8]) {
        let (mut bytes, mut held, mut count) = (packed.iter(), 0u64, 0);
        for sample in out.chunks_mut(self.width) {
            while count < self.bits {
                (held, count) = (held << 8 | u64::from(*bytes.next().unwrap_or(&0)), count + 8);
            }
            let (top, spare) = (held << (64 - count), 64 - self.bits);
            let value = if self.signed { (top as i64 >> spare) as u64 } else { top >> spare };
            sample.copy_from_slice(&value.to_le_bytes()[..self.width]);
            count -= self.bits;
        }
    }

    fn jpeg(&self, stored: &[u8], out: &mut [u8]) -> Result<usize> {
        // The shared tables are a stream of their own. Their end marker and the block's start marker go.
        let stream = match (self.jpeg_tables.split_last_chunk::<2>(), stored.split_first_chunk::<2>()) {
            (Some((tables, _)), Some((_, scan))) => [tables, scan].concat(),
            _ => stored.to_vec(),
        };
        let corrupt = |why| Error::damaged(format!("the JPEG data is corrupt: {why}"));
        let options = DecoderOptions::default().set_strict_mode(true).set_max_width(1 << 16).set_max_height(1 << 16);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&stream), options);
        decoder.decode_headers().map_err(corrupt)?;
        let colors = decoder.input_colorspace().filter(|_| !self.ycbcr).unwrap_or(ColorSpace::RGB);
        decoder.set_options(options.jpeg_set_out_colorspace(colors));
        let fits = decoder.info().is_some_and(|info| usize::from(info.width) == self.columns)
            && (colors.num_components(), self.bits) == (self.samples, 8);
        let size = decoder.output_buffer_size().filter(|_| fits);
        let size = size.ok_or_else(|| Error::damaged("the JPEG data does not have the shape of its block"))?;
        decoder.decode_into(codec::front(out, size)?).map_err(corrupt)?;
        Ok(size)
    }

    fn fax(&self, stored: &[u8], out: &mut [u8]) -> Result<usize> {
        let too_large = |_| Error::refused("a fax block has a side of more than 65,535 pixels");
        let (columns, row_bytes) = (u16::try_from(self.columns).map_err(too_large)?, self.columns.div_ceil(8));
        let height = u16::try_from(out.len() / row_bytes).map_err(too_large)?;
        out.fill(0);
        let mut rows = out.chunks_mut(row_bytes);
        let decoded = fax::decoder::decode_g4(stored.iter().copied(), columns, Some(height), |changes| {
            let Some(row) = rows.next() else { return };
            for (at, color) in fax::decoder::pels(changes, columns).enumerate() {
                row[at / 8] |= u8::from(color == fax::Color::Black) << (7 - at % 8);
            }
        });
        decoded.map(|()| out.len()).ok_or_else(|| Error::damaged("the fax data is corrupt"))
    }
}

fn lzw(mut stored: &[u8], out: &mut [u8]) -> Result<usize> {
    // Writers from before TIFF 6.0 put the lowest bit first, which shows in the opening code.
    let configuration = match stored {
        [0, second, ..] if second & 1 == 1 => Configuration::new(BitOrder::Lsb, 8),
        _ => Configuration::with_tiff_size_switch(BitOrder::Msb, 8),
    };
    let (mut decoder, mut wrote) = (configuration.with_yield_on_full_buffer(true).build(), 0);
    while wrote < out.len() {
        let step = decoder.decode_bytes(stored, &mut out[wrote..]);
        (stored, wrote) = (&stored[step.consumed_in..], wrote + step.consumed_out);
        let status = step.status.map_err(|why| Error::damaged(format!("the LZW data is corrupt: {why}")))?;
        if matches!(status, LzwStatus::Done) || step.consumed_in + step.consumed_out == 0 {
            break;
        }
    }
    Ok(wrote)
}

fn packbits(mut stored: &[u8], out: &mut [u8]) -> usize {
    let mut wrote = 0;
    while let [control, rest @ ..] = stored {
        let room = &mut out[wrote..];
        let (took, gave) = match (usize::from(*control), rest.first()) {
            (128, _) | (_, None) => (0, 0),
            (control @ ..128, _) => {
                let literal = (control + 1).min(rest.len());
                let length = literal.min(room.len());
                room[..length].copy_from_slice(&rest[..length]);
                (literal, length)
            }
            (control, Some(byte)) => {
                let length = (257 - control).min(room.len());
                room[..length].fill(*byte);
                (1, length)
            }
        };
        (stored, wrote) = (&rest[took..], wrote + gave);
    }
    wrote
}

#[cfg(test)]
mod tests {
    #[test]
    fn packbits_gives_runs_and_literals_and_stops_short_on_cut_data() {
        let mut out = [0; 6];
        assert_eq!(super::packbits(&[0xfe, 7, 0x80, 2, 1, 2, 3], &mut out), 6);
        assert_eq!(out, [7, 7, 7, 1, 2, 3]);
        assert_eq!(super::packbits(&[5, 1, 2], &mut out), 2);
    }
}
