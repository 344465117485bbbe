//! Boxes of cells in an array, and copying between arrays that hold different boxes.

use std::fmt::{self, Display};
use std::ops::{Deref, Range};

use arrow::array::{Array, ArrayData, ArrayRef, make_array};
use arrow::buffer::MutableBuffer;
use arrow::compute::interleave;

use crate::{Error, Result};

/// One range of indices per dimension. With no dimensions it is the one cell of a scalar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Region(pub Vec<Range<u64>>);

impl Region {
    pub fn whole(shape: &[u64]) -> Self {
        shape.iter().map(|&size| 0..size).collect()
    }

    /// A run of rows.
    pub fn rows(rows: Range<u64>) -> Self {
        Self(vec![rows])
    }

    /// The whole block at `index` in a grid of blocks of this `shape`. It may pass the array's edge.
    pub fn block(index: &[u64], shape: &[u64]) -> Self {
        index.iter().zip(shape).map(|(index, size)| index * size..(index + 1) * size).collect()
    }

    pub fn start(&self) -> Vec<u64> {
        self.iter().map(|range| range.start).collect()
    }

    pub fn shape(&self) -> Vec<u64> {
        self.iter().map(length).collect()
    }

    pub fn cells(&self) -> u64 {
        self.iter().map(length).product()
    }

    /// The cells in both, which may be none.
    #[must_use]
    pub fn overlap(&self, other: &Self) -> Self {
        let common = |(a, b): (&Range<u64>, &Range<u64>)| {
            let start = a.start.max(b.start);
            start..a.end.min(b.end).max(start)
        };
        self.iter().zip(other.iter()).map(common).collect()
    }

    /// The same region with another range along one axis.
    #[must_use]
    pub fn with(&self, axis: usize, range: Range<u64>) -> Self {
        let mut changed = self.clone();
        changed.0[axis] = range;
        changed
    }

    /// The same cells, in an array in which this one's origin lies at `offset`.
    #[must_use]
    pub fn moved_by(&self, offset: &[u64]) -> Self {
        self.iter().zip(offset).map(|(range, offset)| range.start + offset..range.end + offset).collect()
    }

    /// The same cells, counted from `origin`, which none of them lies before.
    #[must_use]
    pub fn counted_from(&self, origin: &[u64]) -> Self {
        self.iter().zip(origin).map(|(range, origin)| range.start - origin..range.end - origin).collect()
    }

    /// The indices of the blocks that it touches in a grid of blocks of this `shape`, as a region of that grid.
    #[must_use]
    pub fn blocks(&self, shape: &[u64]) -> Self {
        let touched = |(range, &size): (&Range<u64>, &u64)| {
            if range.is_empty() { 0..0 } else { range.start / size.max(1)..range.end.div_ceil(size.max(1)) }
        };
        self.iter().zip(shape).map(touched).collect()
    }

    /// Every index in it, in C order.
    pub fn indices(&self) -> impl ExactSizeIterator<Item = Vec<u64>> + Send + use<> {
        let region = self.clone();
        (0..self.cells() as usize).map(move |position| region.index_at(position as u64))
    }

    /// The index of its cell at `position` in C order.
    pub fn index_at(&self, mut position: u64) -> Vec<u64> {
        let mut index = self.start();
        for (index, range) in index.iter_mut().zip(self.iter()).rev() {
            *index += position % length(range);
            position /= length(range);
        }
        index
    }

    /// The position in C order of the cell at `index`, which lies inside it.
    pub fn position_of(&self, index: &[u64]) -> u64 {
        self.iter().zip(index).fold(0, |position, (range, index)| position * length(range) + (index - range.start))
    }

    /// It, cut along a grid of blocks of this `shape` that starts at the origin, in C order.
    pub fn tiles(&self, shape: &[u64]) -> impl ExactSizeIterator<Item = Self> + Send + use<> {
        let (region, shape) = (self.clone(), shape.to_vec());
        self.blocks(&shape).indices().map(move |index| Self::block(&index, &shape).overlap(&region))
    }

    /// Calls `visit(position in a, position in b, cells)` for each longest run of its cells that is contiguous
    /// in both `a` and `b`, which contain it.
    pub fn for_each_run(&self, a: &Self, b: &Self, mut visit: impl FnMut(usize, usize, usize)) {
        if self.cells() == 0 {
            return;
        }
        let spans = |axis: &usize| self[*axis] == a[*axis] && self[*axis] == b[*axis];
        let outer = (0..self.len()).rev().find(|axis| !spans(axis)).unwrap_or(0);
        let run = self[outer.min(self.len())..].iter().map(length).product::<u64>() as usize;
        let stride = |region: &Self, axis: usize| region[axis + 1..].iter().map(length).product::<u64>() as usize;
        let steps: Vec<_> =
            (0..outer).map(|axis| (length(&self[axis]) as usize, stride(a, axis), stride(b, axis))).collect();
        let start = self.start();
        let (mut in_a, mut in_b) = (a.position_of(&start) as usize, b.position_of(&start) as usize);
        let mut counters = vec![0; outer];
        'runs: loop {
            visit(in_a, in_b, run);
            for (counter, &(count, step_a, step_b)) in counters.iter_mut().zip(&steps).rev() {
                *counter += 1;
                if *counter < count {
                    (in_a, in_b) = (in_a + step_a, in_b + step_b);
                    continue 'runs;
                }
                (*counter, in_a, in_b) = (0, in_a - step_a * (count - 1), in_b - step_b * (count - 1));
            }
            return;
        }
    }
}

fn length(range: &Range<u64>) -> u64 {
    range.end.saturating_sub(range.start)
}

impl Deref for Region {
    type Target = [Range<u64>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl FromIterator<Range<u64>> for Region {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        Self(ranges.into_iter().collect())
    }
}

/// As `--slice` takes it: `[0:10, 5:6]`.
impl Display for Region {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges: Vec<String> = self.iter().map(|range| format!("{}:{}", range.start, range.end)).collect();
        write!(out, "[{}]", ranges.join(", "))
    }
}

/// Copies the cells that two regions share, between their C-order buffers of `width` bytes a cell.
pub fn copy_overlap(from: &[u8], from_region: &Region, to: &mut [u8], to_region: &Region, width: usize) {
    from_region.overlap(to_region).for_each_run(from_region, to_region, |source, target, cells| {
        to[target * width..][..cells * width].copy_from_slice(&from[source * width..][..cells * width]);
    });
}

/// The values of `region`, gathered from pieces of one type that cover it between them.
/// Where pieces overlap, the later one counts.
pub fn assemble(region: &Region, pieces: &[(Region, ArrayRef)]) -> Result<ArrayRef> {
    let cells = region.cells() as usize;
    let Some((first_region, first)) = pieces.first() else {
        return Err(Error::damaged(format!("nothing covers the cells {region}")));
    };
    if first_region == region && pieces.len() == 1 {
        return Ok(first.clone());
    }
    let plain = pieces.iter().all(|(_, values)| values.null_count() == 0);
    if let Some(width) = first.data_type().primitive_width().filter(|_| plain) {
        let mut buffer = MutableBuffer::from_len_zeroed(cells * width);
        for (piece, values) in pieces {
            let data = values.to_data();
            copy_overlap(&data.buffers()[0][data.offset() * width..], piece, &mut buffer, region, width);
        }
        let data = ArrayData::builder(first.data_type().clone()).len(cells).add_buffer(buffer.into());
        return Ok(make_array(data.build()?));
    }
    let mut origins = vec![(0, 0); cells];
    for (number, (piece, _)) in pieces.iter().enumerate() {
        piece.overlap(region).for_each_run(piece, region, |source, target, cells| {
            origins[target..target + cells].iter_mut().zip(source..).for_each(|(origin, at)| *origin = (number, at));
        });
    }
    let arrays: Vec<&dyn Array> = pieces.iter().map(|(_, values)| values.as_ref()).collect();
    Ok(interleave(&arrays, &origins)?)
}

/// The largest block of at most `cells` cells, and at least one, that takes all it can of the last axes of `shape`.
pub fn leading_block(shape: &[u64], mut cells: u64) -> Vec<u64> {
    let mut block = shape.to_vec();
    for size in block.iter_mut().rev() {
        *size = cells.clamp(1, (*size).max(1));
        cells /= *size;
    }
    block
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{StringArray, UInt64Array};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn tiles_assemble_into_any_window(axes in prop::collection::vec((1..7u64, 1..5u64, 0..7u64, 1..7u64), 0..4)) {
            let whole: Region = axes.iter().map(|axis| 0..axis.0).collect();
            let tile: Vec<u64> = axes.iter().map(|axis| axis.1).collect();
            let window: Region = axes.iter().map(|&(size, _, at, len)| at % size..size.min(at % size + len)).collect();
            for as_text in [false, true] {
                let values = |region: &Region| -> ArrayRef {
                    let positions = region.indices().map(|index| whole.position_of(&index));
                    if as_text {
                        Arc::new(StringArray::from_iter_values(positions.map(|at| at.to_string())))
                    } else {
                        Arc::new(UInt64Array::from_iter_values(positions))
                    }
                };
                let pieces: Vec<_> = whole.tiles(&tile).map(|piece| (piece.clone(), values(&piece))).collect();
                prop_assert_eq!(&assemble(&window, &pieces).unwrap(), &values(&window));
            }
        }
    }
}
