//! A stable sort of byte strings, none of which is the start of another.
//!
//! The first few bytes in which the keys differ at all are packed with the row's number into one word, and the
//! words are sorted a byte at a time. Rows that tie go through the same again with the bytes after those.

/// The bytes that are looked at in one go.
const WINDOW: usize = 16;
/// So few rows are sorted by comparing their keys.
const FEW: usize = 6;
/// Below this, counting bytes costs more than comparing words.
const MANY: usize = 512;

/// The positions of the keys in ascending order.
pub(super) fn order_of(keys: &[&[u8]]) -> Vec<u32> {
    let row_bytes = (keys.len().max(1).ilog2() / 8 + 1) as usize;
    let row_of = |word: u64| (word & ((1 << (8 * row_bytes)) - 1)) as usize;
    let (mut all, mut spare): (Vec<u64>, _) = ((0..keys.len() as u64).collect(), Vec::new());
    let mut tied = vec![(0..keys.len(), 0)];
    while let Some((range, depth)) = tied.pop() {
        let words = &mut all[range.clone()];
        if words.len() <= FEW {
            words.sort_by_key(|word| keys[row_of(*word)]);
            continue;
        }
        let first = window(keys[row_of(words[0])], depth);
        let (differing, longest) = words
            .iter()
            .map(|word| keys[row_of(*word)])
            .fold((0, 0), |(bits, longest), key| (bits | (window(key, depth) ^ first), key.len().max(longest)));
        let differing = differing.to_be_bytes();
        let mut places = (0..WINDOW).filter(|at| differing[*at] != 0);
        let (mut picked, mut count) = ([0; 8], 0);
        for at in places.by_ref().take(8 - row_bytes) {
            (picked[count], count) = (at, count + 1);
        }
        for word in words.iter_mut() {
            let bytes = window(keys[row_of(*word)], depth).to_be_bytes();
            let packed = picked[..count].iter().fold(0, |packed, at| packed << 8 | u64::from(bytes[at % WINDOW]));
            *word = packed << (8 * row_bytes) | row_of(*word) as u64;
        }
        if words.len() < MANY {
            words.sort_unstable();
        } else {
            sort_by_bytes(words, row_bytes..row_bytes + count, &mut spare);
        }
        let next = depth + places.next().unwrap_or(WINDOW);
        let mut start = range.start;
        for equal in words.chunk_by(|a, b| (a ^ b) >> (8 * row_bytes) == 0).take_while(|_| next < longest) {
            if equal.len() > 1 {
                tied.push((start..start + equal.len(), next));
            }
            start += equal.len();
        }
    }
    all.into_iter().map(|word| row_of(word) as u32).collect()
}

/// The key's bytes from `depth` on, with zeros past its end.
#[inline(always)]
fn window(key: &[u8], depth: usize) -> u128 {
    let rest = key.get(depth..).unwrap_or_default();
    if let Some(bytes) = rest.first_chunk() {
        return u128::from_be_bytes(*bytes);
    }
    let missing = 8 * (WINDOW - rest.len()) as u32;
    let low = match (key.last_chunk(), rest.first_chunk(), rest.last_chunk()) {
        (Some(end), ..) => u128::from_be_bytes(*end),
        (_, Some(head), Some(tail)) => {
            u128::from(u64::from_be_bytes(*head)) << (64 - missing) | u128::from(u64::from_be_bytes(*tail))
        }
        _ => rest.iter().fold(0, |low, byte| low << 8 | u128::from(*byte)),
    };
    low.unbounded_shl(missing)
}

/// A stable sort by the `bytes` of each word, counted from the least significant.
fn sort_by_bytes(words: &mut [u64], bytes: std::ops::Range<usize>, spare: &mut Vec<u64>) {
    if spare.len() < words.len() {
        *spare = vec![0; words.len()];
    }
    let (is_odd, length) = (bytes.len() % 2 == 1, words.len());
    let (mut from, mut to) = (words, &mut spare[..length]);
    for byte in bytes {
        let digit = |word: u64| usize::from((word >> (8 * byte)) as u8);
        let mut starts = [0u32; 256];
        from.iter().for_each(|word| starts[digit(*word)] += 1);
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &word in from.iter() {
            let start = &mut starts[digit(word)];
            to[*start as usize] = word;
            *start += 1;
        }
        std::mem::swap(&mut from, &mut to);
    }
    if is_odd {
        to.copy_from_slice(from);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::large::tests::seeded(60))]
        #[test]
        fn agrees_with_a_stable_comparison_sort(
            lead in 0..20usize,
            tails in prop::collection::vec(prop::collection::vec(prop::sample::select(vec![0u8, 1, 255]), 0..24), 0..1200),
        ) {
            let keys: Vec<Vec<u8>> = tails.iter().map(|tail| [&vec![9; lead][..], tail, &[2]].concat()).collect();
            let keys: Vec<&[u8]> = keys.iter().map(Vec::as_slice).collect();
            let mut expected: Vec<u32> = (0..keys.len() as u32).collect();
            expected.sort_by_key(|row| keys[*row as usize]);
            prop_assert_eq!(super::order_of(&keys), expected);
        }
    }
}
