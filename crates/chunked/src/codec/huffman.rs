//! Canonical Huffman codes, as deflate defines them (RFC 1951, 3.2.2).

/// A code's bits, first bit lowest, and their number.
pub(super) type Code = (u32, u32);

/// A complete code for symbols with these counts, with no code over `longest` bits.
pub(super) fn codes<const N: usize>(counts: &[u32; N], longest: u32) -> [Code; N] {
    let mut used: Vec<u64> =
        (0..N).filter(|at| counts[*at] > 0).map(|at| u64::from(counts[at]) << 16 | at as u64).collect();
    // Some decoders want a complete code, which takes two symbols.
    let unused = (0..N).filter(|at| counts[*at] == 0).map(|at| 1 << 16 | at as u64);
    used.extend(unused.take(2usize.saturating_sub(used.len())));
    used.sort_unstable();
    let flattened = |shift: u32| depths(used.iter().map(|each| ((each >> 16) as u32).div_ceil(1 << shift)).collect());
    let depths = (0..u32::BITS).map(flattened).find(|depths| depths[0] <= longest).unwrap_or_default();
    let (mut codes, mut next) = ([(0, 0); N], [0u32; 17]);
    for (each, depth) in used.iter().zip(depths) {
        codes[*each as u16 as usize].1 = depth;
        next[depth as usize + 1] += 1;
    }
    (1..next.len()).for_each(|length| next[length] = (next[length - 1] + next[length]) << 1);
    for (bits, length) in codes.iter_mut().filter(|(_, length)| *length > 0) {
        *bits = next[*length as usize].reverse_bits() >> (32 - *length);
        next[*length as usize] += 1;
    }
    codes
}

/// The depth of each leaf in the best tree for two or more rising `weights`. The first is the deepest.
fn depths(mut weights: Vec<u32>) -> Vec<u32> {
    let leaves = weights.len();
    let mut parents = vec![0; 2 * leaves - 1];
    weights.resize(2 * leaves - 1, u32::MAX);
    // Joined nodes also come out in rising order, so the lightest is first in one of two queues.
    let (mut leaf, mut joined) = (0, leaves);
    for parent in leaves..weights.len() {
        let mut lightest = || {
            let is_leaf = leaf < leaves && weights[leaf] <= weights[joined];
            let node = if is_leaf { &mut leaf } else { &mut joined };
            parents[*node] = parent;
            *node += 1;
            weights[*node - 1]
        };
        weights[parent] = lightest() + lightest();
    }
    let mut depths = vec![0; weights.len()];
    (0..weights.len() - 1).rev().for_each(|node| depths[node] = depths[parents[node]] + 1);
    depths.truncate(leaves);
    depths
}
