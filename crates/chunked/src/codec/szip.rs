//! szip, decoded: CCSDS 121.0 coding of scan lines that are each padded to whole blocks.

use tabgrid_core::{Error, Result};

use super::rice::Rice;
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
            bits @ 1..=31 => (bits, 1),
            bits @ (32 | 64) => (8, bits as usize / 8),
            bits => return Err(Error::refused(format!("szip with {bits} bits per pixel is not supported"))),
        };
        if !(2..=64).contains(&self.pixels_per_block) || !(1..=4096).contains(&self.pixels_per_line) {
            return Err(corrupt("szip", "its block or line has an impossible size"));
        }
        let (block, line) = (self.pixels_per_block as usize, self.pixels_per_line as usize);
        let rice =
            Rice { bits, block, interval: line.div_ceil(block), predicted: self.options & NEAREST_NEIGHBOUR != 0 };
        let width = bits.div_ceil(8).next_power_of_two() as usize;
        let (pixels, mut bytes) = (out.len() / width, Vec::with_capacity(out.len()));
        let keep_line = |padded: &[u64]| {
            for pixel in padded.iter().take(line) {
                match self.options & BIG_ENDIAN {
                    0 => bytes.extend_from_slice(&pixel.to_le_bytes()[..width]),
                    _ => bytes.extend_from_slice(&pixel.to_be_bytes()[8 - width..]),
                }
            }
        };
        let samples = pixels / line * rice.interval * block + pixels % line;
        rice.decode(input, samples, keep_line)
            .ok_or_else(|| corrupt("szip", "it is cut short or holds a wrong code"))?;
        expect_size(bytes.len(), out.len())?;
        unshuffle(&bytes, planes, out);
        Ok(())
    }
}
