//! The differences that TIFF stores along a row in place of the samples. Rows here are little-endian.

use tabgrid_chunked::Scratch;
use tabgrid_chunked::codec::unshuffle;

pub const NONE: u64 = 1;
pub const HORIZONTAL: u64 = 2;
pub const FLOATING: u64 = 3;

macro_rules! for_width {
    ($width:expr, $bytes:ident, $integer:ident => $body:block) => {
        match $width {
            1 => for_width!(@ u8, $bytes, $integer, $body),
            2 => for_width!(@ u16, $bytes, $integer, $body),
            4 => for_width!(@ u32, $bytes, $integer, $body),
            _ => for_width!(@ u64, $bytes, $integer, $body),
        }
    };
    (@ $type:ty, $bytes:ident, $integer:ident, $body:block) => {{
        const $bytes: usize = size_of::<$type>();
        type $integer = $type;
        $body
    }};
}

/// Writes each sample of `row`, less the one `stride` samples before it, to `out`.
pub fn difference(row: &[u8], width: usize, stride: usize, out: &mut [u8]) {
    out[..stride * width].copy_from_slice(&row[..stride * width]);
    for_width!(width, N, T => {
        let (row, out) = (row.as_chunks::<N>().0, out.as_chunks_mut::<N>().0);
        for ((out, sample), before) in out[stride..].iter_mut().zip(&row[stride..]).zip(row) {
            *out = T::from_le_bytes(*sample).wrapping_sub(T::from_le_bytes(*before)).to_le_bytes();
        }
    });
}

/// Undoes [`difference`].
pub fn accumulate(row: &mut [u8], width: usize, stride: usize) {
    for_width!(width, N, T => {
        let row = row.as_chunks_mut::<N>().0;
        for band in 0..stride {
            let mut sum: T = 0;
            for sample in row[band..].iter_mut().step_by(stride) {
                sum = sum.wrapping_add(T::from_le_bytes(*sample));
                *sample = sum.to_le_bytes();
            }
        }
    });
}

/// Undoes the predictor for floats: differences of bytes, which lie in planes from the highest to the lowest.
pub fn accumulate_floats(row: &mut [u8], width: usize, stride: usize) {
    accumulate(row, 1, stride);
    let (mut planes, plane) = (Scratch::new(row.len()), row.len() / width);
    planes.chunks_mut(plane).zip(row.rchunks(plane)).for_each(|(low_first, stored)| low_first.copy_from_slice(stored));
    unshuffle(&planes, width, row);
}

pub fn swap_bytes(samples: &mut [u8], width: usize) {
    for_width!(width, N, T => {
        samples.as_chunks_mut::<N>().0.iter_mut().for_each(|sample| *sample = T::from_be_bytes(*sample).to_le_bytes());
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn differences_wrap_and_keep_bands_apart() {
        let (row, mut stored) = ([10, 200, 5, 201, 5, 0], [0; 6]);
        difference(&row, 1, 2, &mut stored);
        assert_eq!(stored, [10, 200, 251, 1, 0, 55]);
        accumulate(&mut stored, 1, 2);
        assert_eq!(stored, row);
    }

    #[test]
    fn floats_come_from_planes_of_differences() {
        let mut stored = [0x3f, 0x01, 0x40, 0x80, 0, 0, 0, 0];
        accumulate_floats(&mut stored, 4, 1);
        assert_eq!(stored, [1f32, 2.0].map(f32::to_le_bytes).as_flattened());
    }
}
