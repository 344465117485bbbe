//! The ways in which fst rearranges a block's elements before it compresses them.
//!
//! All of them work on 64-bit little-endian words, and pad the last word with zeros.

use tabgrid_rvector::NA_INTEGER;

/// The element of a group that each byte of a word holds.
const BYTE_ORDER: [usize; 8] = [6, 4, 2, 0, 7, 5, 3, 1];
/// The element of a group that each 16 bits of a word hold.
const SHORT_ORDER: [usize; 4] = [2, 0, 3, 1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    None,
    /// The bytes of 4-byte elements in planes, the highest first.
    Planes4,
    Planes8,
    /// Logicals in two bits each.
    Bits,
    /// Factor codes in 7 bits, and one for `NA`.
    Bytes,
    /// Factor codes in 15 bits, and one for `NA`.
    Shorts,
}

impl Packing {
    pub fn packed_length(self, plain: usize) -> usize {
        self.group_bytes().map_or(plain, |group| plain.div_ceil(group) * 8)
    }

    /// The plain bytes that shrink into one word, for the packings that shrink.
    pub fn group_bytes(self) -> Option<usize> {
        match self {
            Self::Bits => Some(128),
            Self::Bytes => Some(32),
            Self::Shorts => Some(16),
            Self::None | Self::Planes4 | Self::Planes8 => None,
        }
    }

    /// Fills `packed`, which has the [`packed_length`](Self::packed_length) of `plain`.
    pub fn pack(self, plain: &[u8], packed: &mut [u8]) {
        match self {
            Self::None => packed.copy_from_slice(plain),
            Self::Planes4 => planes::<4, true>(plain, packed),
            Self::Planes8 => planes::<8, true>(plain, packed),
            Self::Bits => shrink::<32>(plain, packed, |at, value| {
                let (half, pair) = (32 * (at % 2), at / 2);
                u64::from(value & 1) << (half + pair) | u64::from(value >> 31) << (half + 31 - pair)
            }),
            Self::Bytes => shrink::<8>(plain, packed, |at, value| field(&BYTE_ORDER, at, value)),
            Self::Shorts => shrink::<4>(plain, packed, |at, value| field(&SHORT_ORDER, at, value)),
        }
    }

    pub fn unpack(self, packed: &[u8], plain: &mut [u8]) {
        match self {
            Self::None => plain.copy_from_slice(packed),
            Self::Planes4 => planes::<4, false>(packed, plain),
            Self::Planes8 => planes::<8, false>(packed, plain),
            Self::Bits => expand::<32>(packed, plain, |at, word| {
                let (half, pair) = ((word >> (32 * (at % 2))) as u32, at / 2);
                (half >> pair) & 1 | (half << pair) & NA_INTEGER as u32
            }),
            Self::Bytes => expand::<8>(packed, plain, |at, word| code(&BYTE_ORDER, at, word)),
            Self::Shorts => expand::<4>(packed, plain, |at, word| code(&SHORT_ORDER, at, word)),
        }
    }
}

#[inline(always)]
fn shift_of<const N: usize>(order: &[usize; N], element: usize) -> usize {
    order.iter().position(|other| *other == element).unwrap_or(0) * (64 / N)
}

#[inline(always)]
fn field<const N: usize>(order: &[usize; N], element: usize, value: u32) -> u64 {
    let bits = 64 / N;
    u64::from((value | value >> (32 - bits)) & ((1 << bits) - 1)) << shift_of(order, element)
}

#[inline(always)]
fn code<const N: usize>(order: &[usize; N], element: usize, word: u64) -> u32 {
    let (bits, field) = (64 / N, (word >> shift_of(order, element)) as u32);
    field & ((1 << (bits - 1)) - 1) | (field << (32 - bits)) & NA_INTEGER as u32
}

/// Makes one word of each `N` integers, from what `bits_of` gives for each.
fn shrink<const N: usize>(plain: &[u8], packed: &mut [u8], bits_of: impl Fn(usize, u32) -> u64) {
    let word = |group: &[[u8; 4]]| {
        group.iter().enumerate().fold(0, |word, (at, value)| word | bits_of(at, u32::from_le_bytes(*value)))
    };
    let ((groups, rest), words) = (plain.as_chunks::<4>().0.as_chunks::<N>(), packed.as_chunks_mut::<8>().0);
    words.iter_mut().zip(groups).for_each(|(stored, group)| *stored = word(group).to_le_bytes());
    if let Some(last) = words.get_mut(groups.len()) {
        *last = word(rest).to_le_bytes();
    }
}

fn expand<const N: usize>(packed: &[u8], plain: &mut [u8], value_of: impl Fn(usize, u64) -> u32) {
    let group = |word: &[u8; 8]| -> [[u8; 4]; N] {
        std::array::from_fn(|at| value_of(at, u64::from_le_bytes(*word)).to_le_bytes())
    };
    let ((groups, rest), words) = (plain.as_chunks_mut::<4>().0.as_chunks_mut::<N>(), packed.as_chunks::<8>().0);
    groups.iter_mut().zip(words).for_each(|(values, word)| *values = group(word));
    if let Some(last) = words.get(groups.len()) {
        rest.copy_from_slice(&group(last)[..rest.len()]);
    }
}

/// Spreads each eight elements of `N` bytes over one word of each of `N` planes, or gathers them again.
/// Elements past the last full eight stay as they are.
fn planes<const N: usize, const SPREAD: bool>(from: &[u8], to: &mut [u8]) {
    let groups = from.len() / (8 * N);
    to[groups * 8 * N..].copy_from_slice(&from[groups * 8 * N..]);
    let (from, to) = (from.as_chunks::<8>().0, to.as_chunks_mut::<8>().0);
    for group in 0..groups {
        let place = |word: usize, in_planes: bool| if in_planes { word * groups + group } else { group * N + word };
        let mut words: [u64; N] = std::array::from_fn(|word| u64::from_le_bytes(from[place(N - 1 - word, !SPREAD)]));
        // Transposes the bytes, by swapping ever larger squares across the diagonal.
        for (side, mask) in [(1, 0x00ff_00ff_00ff_00ff), (2, 0x0000_ffff_0000_ffff), (4, 0xffff_ffff)] {
            for low in 0..N {
                if side < N && low & side == 0 {
                    let differing = (words[low] >> (8 * side) ^ words[low + side]) & mask;
                    words[low + side] ^= differing;
                    words[low] ^= differing << (8 * side);
                }
            }
        }
        for word in 0..N {
            to[place(word, SPREAD)] = words[N - 1 - word].to_le_bytes();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(packing: Packing, values: &[i32]) -> Vec<u8> {
        let plain: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let (mut packed, mut back) = (vec![0; packing.packed_length(plain.len())], vec![7; plain.len()]);
        packing.pack(&plain, &mut packed);
        packing.unpack(&packed, &mut back);
        assert_eq!(back, plain);
        packed
    }

    #[test]
    fn codes_and_logicals_lie_where_r_puts_them() {
        assert_eq!(packed(Packing::Bytes, &[1, 2, NA_INTEGER]), [0, 0, 0x80, 1, 0, 0, 0, 2]);
        assert_eq!(packed(Packing::Shorts, &[1, 300, NA_INTEGER]), [0, 0x80, 1, 0, 0, 0, 44, 1]);
        assert_eq!(packed(Packing::Bits, &[1, NA_INTEGER, 0]), [1, 0, 0, 0, 0, 0, 0, 0x80]);
    }

    #[test]
    fn planes_match_a_byte_by_byte_shuffle_at_every_length() {
        for count in (0..80).step_by(2) {
            let values: Vec<i32> = (1..=count).map(|n: i32| n.wrapping_mul(0x2545_f491)).collect();
            let plain = packed(Packing::None, &values);
            for (packing, width, order) in
                [(Packing::Planes4, 4, BYTE_ORDER), (Packing::Planes8, 8, [7, 6, 5, 4, 3, 2, 1, 0])]
            {
                let groups = plain.chunks_exact(8 * width);
                let plane =
                    |byte| groups.clone().flat_map(move |group| order.map(|element| group[element * width + byte]));
                let expected: Vec<u8> = (0..width).rev().flat_map(plane).chain(groups.remainder().to_vec()).collect();
                assert_eq!(packed(packing, &values), expected);
            }
        }
    }
}
