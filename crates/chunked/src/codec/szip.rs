//! szip, decoded: CCSDS 121.0 coding of scan lines that are each padded to whole blocks.

use tabgrid_core::{Error, Result};
use tensogram_szip::{AEC_DATA_MSB, AEC_DATA_PREPROCESS, AEC_NOT_ENFORCE, AecParams, aec_decompress};

use super::{corrupt, expect_size, unshuffle};

const BIG_ENDIAN: u32 = 16;
const NEAREST_NEIGHBOUR: u32 = 32;

/// The settings that data was encoded with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Szip {
    pub options: u32,
    pub pixels_per_block: u32,
    pub bits_per_pixel: u32,
    pub pixels_per_line: u32,
}

impl Szip {
    /// Fills all of `out` from a stream with no header.
    pub fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<()> {
        // Wide pixels are coded as planes of bytes.
        let (bits, planes) = match self.bits_per_pixel {
            bits @ 1..=16 | bits @ 25..=31 => (bits, 1),
            bits @ (32 | 64) => (8, bits as usize / 8),
            bits => return Err(Error::refused(format!("szip with {bits} bits per pixel is not supported"))),
        };
        if !(2..=64).contains(&self.pixels_per_block) || !(1..=4096).contains(&self.pixels_per_line) {
            return Err(corrupt("szip", "its block or line has an impossible size"));
        }
        let flag = |option: u32, flag: u32| if self.options & option == 0 { 0 } else { flag };
        let settings = AecParams {
            bits_per_sample: bits,
            block_size: self.pixels_per_block,
            rsi: self.pixels_per_line.div_ceil(self.pixels_per_block),
            flags: AEC_NOT_ENFORCE | flag(BIG_ENDIAN, AEC_DATA_MSB) | flag(NEAREST_NEIGHBOUR, AEC_DATA_PREPROCESS),
        };
        let sample = bits.div_ceil(8) as usize;
        let line = self.pixels_per_line as usize * sample;
        let padded_line = (settings.rsi * settings.block_size) as usize * sample;
        let size = out.len() / line * padded_line + out.len() % line;
        let padded = aec_decompress(input, size, &settings).map_err(|why| corrupt("szip", why))?;
        expect_size(padded.len(), size)?;
        let lines: Vec<&[u8]> = padded.chunks(padded_line).map(|bytes| &bytes[..line.min(bytes.len())]).collect();
        unshuffle(&lines.concat(), planes, out);
        Ok(())
    }
}
