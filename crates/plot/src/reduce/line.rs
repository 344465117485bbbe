//! A line through the lowest and the highest point of each narrow column, which looks like the line through all.

use tabgrid_core::{Context, Error, Result, Source};

use super::bins::{Bin, Bins, range_of};
use super::field::{Field, stream};
use super::{Reduced, coordinate, long_axes};
use crate::chart::{Line, Marks};
use crate::scale::{Scale, Unit};

const MOST_COLUMNS: usize = 4096;

#[derive(Clone, Copy, Default)]
enum Column {
    #[default]
    Empty,
    /// It has points, and none has a value.
    Missing,
    /// The lowest point and the highest.
    Points([(f64, f64); 2]),
}

impl Bin for Column {
    fn join(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Points([low, high]), Self::Points([lower, higher])) => {
                *low = if lower.1 < low.1 { lower } else { *low };
                *high = if higher.1 >= high.1 { higher } else { *high };
            }
            (Self::Points(_), _) | (_, Self::Empty) => {}
            _ => *self = other,
        }
    }
}

pub(super) fn of(source: &dyn Source, fields: &[Field<'_>], x: Option<&str>, context: &Context) -> Result<Reduced> {
    let main = &fields[0];
    let axis = long_axes(main.variable).first().copied();
    let dimension = axis.map(|axis| &main.variable.dimensions[axis]);
    let along = x.map(|x| Field::new(source, x)).transpose()?.or_else(|| coordinate(source, main, dimension?));
    let all: Vec<Field<'_>> = fields.iter().chain(&along).cloned().collect();
    let outline = |field: &Field<'_>| {
        let table = source
            .tree()
            .locate(&field.path)
            .and_then(|(path, _)| source.tree().group(path).ok()?.by_rows.then(|| path.to_owned()));
        let dimensions = long_axes(field.variable).into_iter().map(|axis| &field.variable.dimensions[axis]);
        (table, dimensions.map(|it| (it.name.clone(), it.size)).collect::<Vec<_>>())
    };
    if let Some(other) = all.iter().find(|field| outline(field) != outline(main)) {
        return Err(Error::usage(format!("`{}` and `{}` do not lie along the same dimension", main.path, other.path)));
    }
    let mut reduced: Vec<Bins<Column>> = fields.iter().map(|_| Bins::new(MOST_COLUMNS)).collect();
    stream(source, &all, context, |region, columns| {
        let indices = || axis.map_or(0..1, |axis| region[axis].clone()).map(|index| index as f64).collect();
        let xs: std::borrow::Cow<'_, [f64]> = columns.get(fields.len()).map_or_else(indices, Into::into);
        for (bins, ys) in reduced.iter_mut().zip(columns) {
            bins.add(&xs, |n| if ys[n].is_finite() { Column::Points([(xs[n], ys[n]); 2]) } else { Column::Missing });
        }
    })?;
    let lines: Vec<Line> =
        fields.iter().zip(&reduced).map(|(field, bins)| Line { name: field.label(), runs: runs(&bins.bins) }).collect();
    let heights = range_of(lines.iter().flat_map(|line| line.runs.iter().flatten()).map(|(_, y)| *y));
    let (ends, heights) = reduced[0].range.zip(heights).ok_or_else(|| main.has_no_values())?;
    let by_index = || Scale::new(dimension.map_or("index", |it| &it.name).into(), ends, Unit::Whole);
    let y = match fields {
        [only] => only.scale(heights),
        _ => Scale::new(
            String::new(),
            heights,
            if fields.iter().all(|it| it.unit() == main.unit()) { main.unit() } else { Unit::Real },
        ),
    };
    Ok((along.map_or_else(by_index, |field| field.scale(ends)), y.padded(), Marks::Lines(lines)))
}

fn runs(columns: &[Column]) -> Vec<Vec<(f64, f64)>> {
    let run = |columns: &[Column]| {
        let mut points: Vec<(f64, f64)> = Vec::new();
        for column in columns {
            if let Column::Points([low, high]) = *column {
                points.extend(if low.0 <= high.0 { [low, high] } else { [high, low] });
            }
        }
        points.dedup();
        points
    };
    columns.split(|column| matches!(column, Column::Missing)).map(run).filter(|points| !points.is_empty()).collect()
}
