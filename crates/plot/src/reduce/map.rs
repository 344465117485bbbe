//! A grid as pixels. Each keeps the least and the greatest of its cells, and shows the more unusual of the two.

use tabgrid_core::{Context, Result, Source};
use tabgrid_engine::read_all;

use super::bins::range_of;
use super::field::{Field, stream};
use super::{Reduced, coordinate};
use crate::chart::{Marks, Raster};
use crate::draw::Frame;
use crate::scale::{Scale, Unit};

/// A longer coordinate is not held in memory; its dimension is drawn by index.
const LONGEST_COORDINATE: u64 = 1 << 22;

/// One dimension, laid along one side of the picture.
struct Side {
    scale: Scale,
    /// Where each cell's centre lies, if a coordinate that only rises or only falls says so.
    centres: Option<Vec<f64>>,
    cells: u64,
    pixels: usize,
}

impl Side {
    fn new(source: &dyn Source, field: &Field<'_>, axis: usize, pixels: usize, context: &Context) -> Result<Self> {
        let dimension = &field.variable.dimensions[axis];
        let cells = dimension.extent();
        if let Some(labels) = coordinate(source, field, dimension).filter(|_| cells <= LONGEST_COORDINATE) {
            let centres = labels.numbers(&read_all(source, &labels.path, context)?)?;
            let is_ordered = centres.is_sorted_by(|a, b| a < b) || centres.is_sorted_by(|a, b| a > b);
            if let (true, [first, second, ..], [.., before, last]) = (is_ordered, &centres[..], &centres[..]) {
                let (a, b) = (first - (second - first) / 2.0, last + (last - before) / 2.0);
                if a.is_finite() && b.is_finite() {
                    return Ok(Self {
                        scale: labels.scale((a.min(b), a.max(b))),
                        centres: Some(centres),
                        cells,
                        pixels,
                    });
                }
            }
        }
        let scale = Scale::new(dimension.name.clone(), (-0.5, cells as f64 - 0.5), Unit::Whole);
        Ok(Self { scale, centres: None, cells, pixels })
    }

    /// Where the cell's centre lies, in pixels from the scale's first end.
    fn place(&self, cell: u64) -> f64 {
        self.scale.place(self.centres.as_ref().map_or(cell as f64, |centres| centres[cell as usize]))
            * self.pixels as f64
    }

    fn pixel(&self, cell: u64) -> usize {
        (self.place(cell) as usize).min(self.pixels - 1)
    }

    /// For each pixel, the one that holds the nearest cell: itself, unless cells are larger than pixels.
    fn sources(&self) -> Vec<usize> {
        let mut nearest = vec![None; self.pixels];
        (0..self.cells).for_each(|cell| nearest[self.pixel(cell)] = Some(self.place(cell)));
        let held: Vec<(usize, f64)> =
            nearest.iter().enumerate().filter_map(|(pixel, place)| Some((pixel, (*place)?))).collect();
        let source = |pixel: usize| {
            let after = held.partition_point(|(other, _)| *other < pixel);
            let distance =
                |(other, place): &&(usize, f64)| if *other == pixel { 0.0 } else { (place - pixel as f64 - 0.5).abs() };
            let around = held[after.saturating_sub(1)..].iter().take(2);
            around.min_by(|a, b| distance(a).total_cmp(&distance(b))).map_or(pixel, |(other, _)| *other)
        };
        (0..self.pixels).map(source).collect()
    }
}

pub(super) fn of(
    source: &dyn Source,
    field: &Field<'_>,
    axes: [usize; 2],
    size: (u32, u32),
    context: &Context,
) -> Result<Reduced> {
    if field.variable.cells() == 0 {
        return Err(field.has_no_values());
    }
    // Time and longitude run from left to right, whichever way round they are stored.
    let lies_flat = |axis: usize| {
        coordinate(source, field, &field.variable.dimensions[axis])
            .is_some_and(|it| matches!(it.unit(), Unit::Time(_)) || it.units() == Some("degrees_east"))
    };
    let is_turned = lies_flat(axes[0]) && !lies_flat(axes[1]);
    let (Frame { width, height, .. }, [up, across]) =
        (Frame::new(size, true), if is_turned { [axes[1], axes[0]] } else { axes });
    let (width, height) = (width as usize, height as usize);
    let (x, mut y) =
        (Side::new(source, field, across, width, context)?, Side::new(source, field, up, height, context)?);
    if y.centres.is_none() {
        // As in an image, the first row is at the top.
        y.scale.ends = (y.scale.ends.1, y.scale.ends.0);
    }
    let (mut extremes, mut mean, mut count) = (vec![(f64::NAN, f64::NAN); width * height], 0.0, 0u64);
    let offset = |axis: usize, cell: u64| if axis == up { y.pixel(cell) * width } else { x.pixel(cell) };
    stream(source, std::slice::from_ref(field), context, |region, columns| {
        let inner: Vec<usize> = region[axes[1]].clone().map(|cell| offset(axes[1], cell)).collect();
        for (cell, values) in region[axes[0]].clone().zip(columns[0].chunks(inner.len())) {
            let (outer, mut sum, mut found) = (offset(axes[0], cell), 0.0, 0);
            for (inner, &value) in inner.iter().zip(values).filter(|(_, value)| value.is_finite()) {
                let (low, high) = &mut extremes[outer + inner];
                (*low, *high, sum, found) = (value.min(*low), value.max(*high), sum + value, found + 1);
            }
            count += found;
            mean += (sum - mean * found as f64) / count.max(1) as f64;
        }
    })?;
    let ends = range_of(extremes.iter().flat_map(|&(low, high)| [low, high])).ok_or_else(|| field.has_no_values())?;
    let (columns, rows) = (x.sources(), y.sources());
    let pixels = rows.iter().rev().flat_map(|row| columns.iter().map(move |column| row * width + column));
    let values = pixels.map(|at| Raster::bolder(mean, extremes[at].1, extremes[at].0)).collect();
    Ok((x.scale, y.scale, Marks::Map(Raster { width, values, mean }, field.scale(ends))))
}
