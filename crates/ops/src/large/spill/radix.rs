//! A stable sort of byte strings, none of which is the start of another.
//!
//! The first bits in which the keys differ at all are packed with the row's number into one word, and the words are
//! sorted a digit at a time. Rows that tie go through the same again with the bytes after those.

/// The bytes that are looked at in one go.
const WINDOW: usize = 16;
/// So few rows are sorted by comparing their keys.
const FEW: usize = 6;
/// Below this, counting digits costs more than comparing words.
const MANY: usize = 1024;
const DIGIT_BITS: u32 = 10;
/// Few of a run's rows tie in so many.
const MOST_BITS: u32 = 4 * DIGIT_BITS;

/// The positions of the keys in ascending order.
pub(super) fn order_of(keys: &[&[u8]]) -> Vec<u32> {
    let row_bits = keys.len().max(1).ilog2() + 1;
    let row_of = |word: u64| (word & ((1 << row_bits) - 1)) as usize;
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
        let fields = Fields::of(differing, (u64::BITS - row_bits).min(MOST_BITS));
        for word in words.iter_mut() {
            *word = fields.pack(window(keys[row_of(*word)], depth)) << row_bits | row_of(*word) as u64;
        }
        if words.len() < MANY {
            words.sort_unstable();
        } else {
            sort_by_digits(words, row_bits..row_bits + fields.bits, &mut spare);
        }
        let next = depth + fields.whole_bytes;
        let mut start = range.start;
        for equal in words.chunk_by(|a, b| (a ^ b) >> row_bits == 0).take_while(|_| next < longest) {
            if equal.len() > 1 {
                tied.push((start..start + equal.len(), next));
            }
            start += equal.len();
        }
    }
    all.into_iter().map(|word| row_of(word) as u32).collect()
}

/// The stretches of a window's bits that are packed.
struct Fields {
    /// How far up each lies, and its width.
    each: [(u32, u32); 4],
    count: usize,
    bits: u32,
    /// The bytes at the start of the window in which keys with equal fields do not differ.
    whole_bytes: usize,
}

impl Fields {
    /// For the first bits, up to `most`, of those that are `differing`. A gap of a few bits is taken along.
    fn of(mut differing: u128, most: u32) -> Self {
        let mut this = Self { each: [(0, 0); 4], count: 0, bits: 0, whole_bytes: 0 };
        let near = (1..4).fold(differing, |near, apart| near | differing >> apart);
        while differing != 0 && this.bits < most && this.count < this.each.len() {
            let above = differing.leading_zeros();
            let stretch = u128::MAX >> above & !u128::MAX.unbounded_shr(above + (near << above).leading_ones());
            let width = (u128::BITS - above - (differing & stretch).trailing_zeros()).min(most - this.bits);
            let shift = u128::BITS - above - width;
            this.each[this.count] = (shift, width);
            (this.count, this.bits, differing) = (this.count + 1, this.bits + width, differing & !(u128::MAX << shift));
        }
        Self { whole_bytes: differing.leading_zeros() as usize / 8, ..this }
    }

    #[inline(always)]
    fn pack(&self, window: u128) -> u64 {
        let field = |(shift, width): (u32, u32)| (window >> shift) as u64 & ((1 << width) - 1);
        self.each[..self.count].iter().fold(0, |packed, it| packed << it.1 | field(*it))
    }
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

/// A stable sort by these `bits` of each word, counted from the least significant.
fn sort_by_digits(words: &mut [u64], bits: std::ops::Range<u32>, spare: &mut Vec<u64>) {
    if spare.len() < words.len() {
        *spare = vec![0; words.len()];
    }
    let (shifts, length) = (bits.step_by(DIGIT_BITS as usize), words.len());
    let (is_odd, mut from, mut to) = (shifts.len() % 2 == 1, words, &mut spare[..length]);
    for shift in shifts {
        let digit = |word: u64| (word >> shift) as usize % (1 << DIGIT_BITS);
        let mut starts = [0u32; 1 << DIGIT_BITS];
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
