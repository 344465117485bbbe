//! Numbers of a fixed bit width, packed from the lowest bit up. Eight of them fill `width` bytes.

use multiversion::multiversion;

/// The bits that it takes to hold `largest`.
pub fn width_of(largest: u64) -> u32 {
    u64::BITS - largest.leading_zeros()
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub fn largest(values: &[u32]) -> u32 {
    let mut largest = 0;
    for value in values {
        largest = largest.max(*value);
    }
    largest
}

/// Appends `values`, each below `2^width`, padded with zeros to a multiple of eight.
pub fn pack(values: &[u32], width: u32, out: &mut Vec<u8>) {
    let (groups, rest) = values.as_chunks::<8>();
    let (start, step) = (out.len(), width as usize);
    let end = start + values.len().div_ceil(8) * step;
    // Each group is stored with whole words, which the next one partly overwrites.
    out.resize(end + 32, 0);
    pack_groups(groups, width, &mut out[start..]);
    if !rest.is_empty() {
        let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0));
        pack_groups(&[last], width, &mut out[end - step..]);
    }
    out.truncate(end);
}

#[multiversion(targets("x86_64+avx2+bmi2"))]
fn pack_groups(groups: &[[u32; 8]], width: u32, bytes: &mut [u8]) {
    #[inline(always)]
    fn pair(group: &[u32; 8], at: usize, width: u32) -> u64 {
        u64::from(group[at]) | u64::from(group[at + 1]) << width
    }
    let step = width as usize;
    // With an odd width, the halves of a group share a byte.
    let shared = 4 * (width % 2);
    for (position, group) in groups.iter().enumerate() {
        let room = &mut bytes[position * step..][..32];
        let pairs = [pair(group, 0, width), pair(group, 2, width), pair(group, 4, width), pair(group, 6, width)];
        if width <= 16 {
            let (low, high) = (pairs[0] | pairs[1] << (2 * width), pairs[2] | pairs[3] << (2 * width));
            let carried = low.wrapping_shr(4 * width - shared) & ((1 << shared) - 1);
            room[..8].copy_from_slice(&low.to_le_bytes());
            room[step / 2..][..8].copy_from_slice(&(high << shared | carried).to_le_bytes());
        } else {
            let low = u128::from(pairs[0]) | u128::from(pairs[1]) << (2 * width);
            let high = u128::from(pairs[2]) | u128::from(pairs[3]) << (2 * width);
            let carried = low.wrapping_shr(4 * width - shared) & ((1 << shared) - 1);
            room[..16].copy_from_slice(&low.to_le_bytes());
            room[step / 2..][..16].copy_from_slice(&(high << shared | carried).to_le_bytes());
        }
    }
}

/// The value at `position`, for any width up to 64. Bits past the end of `bytes` are zero.
#[inline]
pub fn value_at(bytes: &[u8], position: usize, width: u32) -> u64 {
    let bit = position * width as usize;
    let rest = bytes.get(bit / 8..).unwrap_or_default();
    let mask = ((1u128 << width) - 1) as u64;
    match rest.first_chunk() {
        Some(word) if width <= 56 => u64::from_le_bytes(*word) >> (bit % 8) & mask,
        _ => {
            (u128::from_le_bytes(std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))) >> (bit % 8)) as u64
                & mask
        }
    }
}

/// Fills `out` with the values from position `first` on, for any width up to 32.
pub fn unpack(bytes: &[u8], first: usize, width: u32, out: &mut [u32]) {
    let one_by_one = |first: usize, out: &mut [u32]| {
        out.iter_mut().zip(first..).for_each(|(value, position)| *value = value_at(bytes, position, width) as u32);
    };
    let (head, body) = out.split_at_mut((first.next_multiple_of(8) - first).min(out.len()));
    one_by_one(first, head);
    let first = first + head.len();
    let done = unpack_groups(bytes.get(first / 8 * width as usize..).unwrap_or_default(), width, body);
    one_by_one(first + done, &mut body[done..]);
}

/// Unpacks as many leading groups as the processor's vectors can, and returns the number of values.
#[cfg(target_arch = "x86_64")]
fn unpack_groups(bytes: &[u8], width: u32, out: &mut [u32]) -> usize {
    use std::arch::x86_64::{
        __m128i, __m256i, _mm256_and_si256, _mm256_set_m128i, _mm256_set1_epi32, _mm256_shuffle_epi8, _mm256_srlv_epi32,
    };

    #[target_feature(enable = "avx2")]
    fn with_avx2(bytes: &[u8], width: u32, out: &mut [u32]) -> usize {
        // Each half of the vector loads the bytes of four values; each lane then takes the four that hold its own.
        let starts: [u32; 8] = std::array::from_fn(|lane| lane as u32 % 4 * width + lane as u32 / 4 * (4 * width % 8));
        let picks: __m256i = bytemuck::cast(starts.map(|bit| bit / 8 * 0x0101_0101 + 0x0302_0100));
        let shifts: __m256i = bytemuck::cast(starts.map(|bit| bit % 8));
        let (mask, step) = (_mm256_set1_epi32((1 << width) - 1), width as usize);
        let mut done = 0;
        for (position, group) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let Some(window) = bytes.get(position * step..position * step + 32) else { break };
            let half = |at: usize| bytemuck::pod_read_unaligned::<__m128i>(&window[at..at + 16]);
            let words = _mm256_shuffle_epi8(_mm256_set_m128i(half(step / 2), half(0)), picks);
            *group = bytemuck::cast(_mm256_and_si256(_mm256_srlv_epi32(words, shifts), mask));
            done += 8;
        }
        done
    }

    if width > 25 || !is_x86_feature_detected!("avx2") {
        return 0;
    }
    // SAFETY: the processor has AVX2.
    unsafe { with_avx2(bytes, width, out) }
}

#[cfg(not(target_arch = "x86_64"))]
fn unpack_groups(_: &[u8], _: u32, _: &mut [u32]) -> usize {
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_packs_and_unpacks_as_single_values_read() {
        for width in 0..=32 {
            let values: Vec<u32> =
                (1..204u64).map(|n| (n.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32 >> (32 - width)) as u32).collect();
            let mut bytes = Vec::new();
            pack(&values, width, &mut bytes);
            assert_eq!(bytes.len(), 26 * width as usize);
            assert!(values.iter().enumerate().all(|(at, value)| value_at(&bytes, at, width) == u64::from(*value)));
            for first in [0, 3, 16, 201] {
                let mut out = vec![0; values.len() - first];
                unpack(&bytes, first, width, &mut out);
                assert_eq!(out, values[first..], "width {width}");
            }
        }
    }
}
