//! The byte shuffle: the first byte of every value, then the second of every value, and so on.
//! Bytes after the last whole value stay as they are.
//!
//! The common widths are loops over whole integers, compiled once for each set of vector instructions.

use multiversion::multiversion;

macro_rules! vectorised {
    ($split:ident, $join:ident, $integer:ty, $width:literal) => {
        #[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
        fn $split(input: &[u8], out: &mut [u8]) {
            // Each block is read once per plane, so it must stay in the first cache.
            const BLOCK: usize = 2048;
            let values = input.as_chunks::<$width>().0;
            for (number, block) in values.chunks(BLOCK).enumerate() {
                for plane in 0..$width {
                    for (byte, value) in out[plane * values.len() + number * BLOCK..].iter_mut().zip(block) {
                        *byte = (<$integer>::from_le_bytes(*value) >> (8 * plane)) as u8;
                    }
                }
            }
        }

        #[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
        fn $join(input: &[u8], out: &mut [u8]) {
            let values = out.as_chunks_mut::<$width>().0;
            let count = values.len();
            let planes: [&[u8]; $width] = std::array::from_fn(|plane| &input[plane * count..][..count]);
            for at in 0..count {
                let mut value: $integer = 0;
                for (plane, bytes) in planes.iter().enumerate() {
                    value |= <$integer>::from(bytes[at]) << (8 * plane);
                }
                values[at] = value.to_le_bytes();
            }
        }
    };
}

vectorised!(split_2, join_2, u16, 2);
vectorised!(split_4, join_4, u32, 4);
vectorised!(split_8, join_8, u64, 8);

/// Spreads values of `width` bytes into planes. `out` is as long as `input`.
pub fn shuffle(input: &[u8], width: usize, out: &mut [u8]) {
    let (input, out) = whole_values(input, width, out);
    match width {
        0 | 1 => out.copy_from_slice(input),
        2 => split_2(input, out),
        4 => split_4(input, out),
        8 => split_8(input, out),
        _ => plain(input, width, out),
    }
}

/// Undoes [`shuffle`].
pub fn unshuffle(input: &[u8], width: usize, out: &mut [u8]) {
    let (input, out) = whole_values(input, width, out);
    match width {
        0 | 1 => out.copy_from_slice(input),
        2 => join_2(input, out),
        4 => join_4(input, out),
        8 => join_8(input, out),
        _ => plain(input, input.len() / width, out),
    }
}

/// Copies the bytes after the last whole value, and returns what is left of both buffers.
fn whole_values<'a, 'b>(input: &'a [u8], width: usize, out: &'b mut [u8]) -> (&'a [u8], &'b mut [u8]) {
    let whole = input.len() - input.len() % width.max(1);
    out[whole..].copy_from_slice(&input[whole..]);
    (&input[..whole], &mut out[..whole])
}

/// Transposes a matrix of bytes that has this many `columns`.
fn plain(input: &[u8], columns: usize, out: &mut [u8]) {
    let rows = input.len() / columns.max(1);
    for (column, line) in out.chunks_exact_mut(rows.max(1)).enumerate() {
        line.iter_mut().zip(input[column..].iter().step_by(columns)).for_each(|(to, from)| *to = *from);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn bytes_go_into_planes_and_the_rest_stays() {
        let mut out = [0; 7];
        shuffle(b"abcABC!", 3, &mut out);
        assert_eq!(&out, b"aAbBcC!");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_vector_code_agrees_with_its_plain_twin(length in 0..20_000usize, width in 1..10usize) {
            let input: Vec<u8> = (0..length).map(|at| (at * at / 7 + at) as u8).collect();
            let (mut fast, mut slow, mut back) = (vec![0; length], vec![0; length], vec![0; length]);
            shuffle(&input, width, &mut fast);
            let (whole, planes) = whole_values(&input, width, &mut slow);
            plain(whole, width, planes);
            unshuffle(&fast, width, &mut back);
            prop_assert!(fast == slow && back == input);
        }
    }
}
