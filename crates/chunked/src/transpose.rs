//! Reordering an array's axes, a cache-sized tile at a time.

use tabgrid_core::Region;

const TILE: usize = 32;

/// Writes the C-order array `input` of this `shape` to `out` with its axes reordered: axis `n` of the result is
/// axis `order[n]` of the input.
pub fn transpose(input: &[u8], shape: &[u64], order: &[usize], width: usize, out: &mut [u8]) {
    let stride = |shape: &[u64], axis: usize| shape[axis + 1..].iter().product::<u64>() as usize;
    let moved: Vec<u64> = order.iter().map(|&axis| shape[axis]).collect();
    let axis = |at: usize| Axis { size: moved[at] as usize, from: stride(shape, order[at]), to: stride(&moved, at) };
    let mut axes: Vec<Axis> = (0..order.len()).map(axis).filter(|axis| axis.size != 1).collect();
    if input.is_empty() || axes.iter().all(|axis| axis.from == axis.to) {
        return out.copy_from_slice(input);
    }
    // A tile spans the axis that is innermost in the result, and the one that is innermost in the input.
    let columns = axes.remove(axes.len() - 1);
    axes.sort_by_key(|axis| axis.from);
    let rows = axes.remove(0);
    let outer: Region = axes.iter().map(|axis| 0..axis.size as u64).collect();
    for index in outer.indices() {
        let steps = || index.iter().zip(&axes);
        let input = &input[steps().map(|(&at, axis)| at as usize * axis.from).sum::<usize>() * width..];
        let out = &mut out[steps().map(|(&at, axis)| at as usize * axis.to).sum::<usize>() * width..];
        match width {
            1 => plane(input, &rows, &columns, 1, out),
            2 => plane(input, &rows, &columns, 2, out),
            4 => plane(input, &rows, &columns, 4, out),
            8 => plane(input, &rows, &columns, 8, out),
            _ => plane(input, &rows, &columns, width, out),
        }
    }
}

/// An axis with its strides, in cells, in the input and in the result.
struct Axis {
    size: usize,
    from: usize,
    to: usize,
}

/// Inlined so that a constant `width` makes each copy one move.
#[inline(always)]
fn plane(input: &[u8], rows: &Axis, columns: &Axis, width: usize, out: &mut [u8]) {
    for top in (0..rows.size).step_by(TILE) {
        for left in (0..columns.size).step_by(TILE) {
            for row in top..rows.size.min(top + TILE) {
                for column in left..columns.size.min(left + TILE) {
                    let from = (row * rows.from + column * columns.from) * width;
                    out[(row * rows.to + column) * width..][..width].copy_from_slice(&input[from..][..width]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::grid::tests::positions;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_cell_lands_at_its_reordered_index(
            shape in (1..40u64, 1..4u64, 1..40u64).prop_map(<[u64; 3]>::from),
            order in Just(vec![0, 1, 2]).prop_shuffle(),
        ) {
            let whole = Region::whole(&shape);
            let input = positions(&shape, &whole);
            let mut out = vec![0; input.len()];
            transpose(&input, &shape, &order, 2, &mut out);
            let moved: Region = order.iter().map(|&axis| 0..shape[axis]).collect();
            for (index, value) in whole.indices().zip(input.chunks(2)) {
                let at = moved.position_of(&order.iter().map(|&axis| index[axis]).collect::<Vec<_>>()) as usize;
                prop_assert_eq!(&out[2 * at..][..2], value);
            }
        }
    }
}
