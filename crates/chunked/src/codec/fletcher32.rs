//! HDF5's Fletcher checksum: two sums, modulo 65535, over big-endian 16-bit words.

use tabgrid_core::{Error, Result};

/// The checksum, which is stored little-endian after the data.
pub fn fletcher32(data: &[u8]) -> u32 {
    // A sum that is a non-zero multiple of 65535 is written as 65535, never as 0.
    let reduce = |sum: u64| if sum == 0 { 0 } else { (sum - 1) % 0xffff + 1 };
    let (mut low, mut high) = (0, 0);
    for block in data.chunks(1 << 16) {
        let (words, odd) = block.as_chunks::<2>();
        for word in words.iter().copied().chain(odd.iter().map(|&byte| [byte, 0])) {
            low += u64::from(u16::from_be_bytes(word));
            high += low;
        }
        (low, high) = (reduce(low), reduce(high));
    }
    (high << 16 | low) as u32
}

/// The data before a checksum, once it is seen to match.
pub fn strip_fletcher32(input: &[u8]) -> Result<&[u8]> {
    let matches = |(data, stored): &(&[u8], &[u8; 4])| {
        let [a, b, c, d] = fletcher32(data).to_le_bytes();
        // HDF5 before 1.6.3 swapped the bytes of each half.
        **stored == [a, b, c, d] || **stored == [b, a, d, c]
    };
    let checked = input.split_last_chunk().filter(matches);
    checked.map(|(data, _)| data).ok_or_else(|| Error::damaged("the Fletcher-32 checksum does not match the data"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sums_are_of_big_endian_words() {
        assert_eq!(fletcher32(&[1, 2, 3]), 0x0504_0402);
        assert_eq!(fletcher32(&[0xff; 200_000]), 0xffff_ffff);
        assert_eq!(fletcher32(&[0; 10]), 0);
    }
}
