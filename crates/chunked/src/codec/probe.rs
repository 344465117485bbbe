//! Estimates how much of an input repeats itself, from a fifth of its positions.

/// One position in this many is remembered, and a probe tries this many in a row, so it meets any long repeat.
const STRIDE: usize = 16;
/// The positions that share one probe.
pub(super) const STRETCH: usize = 8 * STRIDE;
/// Repeats are rare if fewer than one probe in this many meets one.
const RARITY: usize = 64;

/// Whether repeats from up to about `reach` positions back are rare.
///
/// `key_at` gives what follows a position of a stretch, and is not asked for the last fifteen. `None` never repeats.
pub(super) fn are_repeats_rare<T>(
    stretches: impl ExactSizeIterator<Item = T>,
    reach: usize,
    key_at: impl Fn(&T, usize) -> Option<u64>,
) -> bool {
    let slot_bits = (4 * reach / STRIDE).next_power_of_two().ilog2().max(1);
    let slot = |key: u64| ((key ^ key >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - slot_bits)) as usize;
    let (mut seen, mut repeats, probes) = (vec![u64::MAX; 1 << slot_bits], 0, stretches.len());
    for stretch in stretches {
        let key_at = |at: usize| key_at(&stretch, at);
        // The probe comes after most of its own stretch, so that it also meets short runs.
        let probe = STRETCH - 2 * STRIDE + 1;
        for key in (0..probe.div_ceil(STRIDE)).filter_map(|at| key_at(at * STRIDE)) {
            seen[slot(key)] = key;
        }
        let is_seen = |at: usize| key_at(probe + at).is_some_and(|key| seen[slot(key)] == key);
        repeats += usize::from((0..STRIDE).fold(false, |any, at| any | is_seen(at)));
        if repeats * RARITY >= probes {
            return false;
        }
        key_at(STRETCH - STRIDE).into_iter().for_each(|key| seen[slot(key)] = key);
    }
    true
}
