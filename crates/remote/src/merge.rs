//! Chooses the requests that cover a set of ranges.
//!
//! Neighbours are joined across the smallest gaps first, for as long as the unwanted bytes stay a small share.

use std::ops::Range;

/// A gap this small costs less than the headers of another request.
const FREE_GAP: u64 = 512;
/// A gap this large takes longer to download than another request takes.
const WIDEST_GAP: u64 = 1 << 20;
/// Unwanted bytes may be this many, plus one for every `SHARE` that are wanted.
const ALLOWANCE: u64 = 32 << 10;
const SHARE: u64 = 8;

/// Sorted ranges, with gaps between them, such that each of `wanted` that is not empty lies inside one.
pub fn merge(wanted: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut sorted: Vec<_> = wanted.into_iter().filter(|range| !range.is_empty()).collect();
    sorted.sort_unstable_by_key(|range| range.start);
    let apart = join(sorted, |_, gap| gap <= FREE_GAP);

    let mut spare = ALLOWANCE + apart.iter().map(|range| range.end - range.start).sum::<u64>() / SHARE;
    let mut gaps: Vec<(u64, usize)> = apart.windows(2).map(|pair| pair[1].start - pair[0].end).zip(1..).collect();
    gaps.sort_unstable();
    let mut is_bridged = vec![false; apart.len()];
    for (gap, next) in gaps {
        if gap <= spare.min(WIDEST_GAP) {
            spare -= gap;
            is_bridged[next] = true;
        }
    }
    join(apart, |index, _| is_bridged[index])
}

/// Joins a range to the one before it if `should`, given its position and the gap.
fn join(sorted: Vec<Range<u64>>, should: impl Fn(usize, u64) -> bool) -> Vec<Range<u64>> {
    let mut joined: Vec<Range<u64>> = Vec::new();
    for (index, range) in sorted.into_iter().enumerate() {
        match joined.last_mut() {
            Some(last) if should(index, range.start.saturating_sub(last.end)) => last.end = last.end.max(range.end),
            _ => joined.push(range),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn near_ranges_share_a_request_and_far_ones_do_not() {
        assert_eq!(merge([9_000..9_100, 0..10, 5..20, 7..7, 900_000..900_010]), [0..9_100, 900_000..900_010]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_range_is_covered_with_little_waste(spans in prop::collection::vec((0..4_000_000u64, 1..50_000u64), 0..60)) {
            let merged = merge(spans.iter().map(|&(start, length)| start..start + length));
            for &(start, length) in &spans {
                prop_assert!(merged.iter().any(|range| range.start <= start && start + length <= range.end));
            }
            prop_assert!(merged.windows(2).all(|pair| pair[0].end < pair[1].start));
            let wanted: u64 = spans.iter().map(|(_, length)| length + FREE_GAP).sum();
            prop_assert!(merged.iter().map(|range| range.end - range.start).sum::<u64>() <= wanted + wanted / SHARE + ALLOWANCE);
        }
    }
}
