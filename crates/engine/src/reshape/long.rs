//! A grid's long form: one row per cell, in C order. Coordinates come first, then the variables,
//! with those of fewer dimensions repeated and cell bounds as two columns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, UInt32Array, make_array};
use arrow::buffer::MutableBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, SchemaRef};
use indexmap::IndexMap;
use tabgrid_core::{
    Context, Dimension, Error, Group, Part, Parts, Predicate, Region, Result, Scan, Source, Statistics, Variable,
    batch_of, unique_names,
};

use crate::plan::{Plan, Restaged, plan};
use crate::{cf, read_all};

const BATCH_ROWS: u64 = 1 << 16;

#[derive(Clone)]
struct Origin {
    /// `None` for the index along a dimension that has no coordinate.
    path: Option<String>,
    /// For each of its own dimensions, the grid's axis.
    axes: Vec<usize>,
    /// For cell bounds, which of the two this column is.
    bound: Option<u64>,
}

struct Long {
    tree: Group,
    inner: Arc<dyn Source>,
    shape: Vec<u64>,
    origins: Vec<Origin>,
}

pub(super) fn long_form(source: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
    let tree = source.tree();
    let (all, bounds) = (tree.all_variables(), cf::bounds_of(tree));
    let is_bounds =
        |path: &String, variable: &Variable| bounds.contains_key(path) && variable.shape().last() == Some(&2);
    let own = |path: &String, variable: &Variable| {
        variable.dimensions[..variable.dimensions.len() - usize::from(is_bounds(path, variable))].to_vec()
    };
    let dimensions = all.iter().rev().map(|(path, it)| own(path, it)).max_by_key(Vec::len).unwrap_or_default();
    let mut names = HashSet::new();
    if !all.iter().all(|(_, variable)| names.insert(&variable.name)) {
        return Err(super::choose_a_group(&super::filled_groups(tree)));
    }
    let mut placed = Vec::new();
    for (path, variable) in &all {
        placed.push((path, *variable, axes_in(&own(path, variable), &dimensions).ok_or_else(|| unrelated(&all))?));
    }
    let mut columns: Vec<(Variable, Origin)> = Vec::new();
    for (axis, dimension) in dimensions.iter().enumerate() {
        let coordinate = placed
            .iter()
            .position(|(_, it, axes)| it.is_coordinate() && axes[..] == [axis])
            .map(|at| placed.remove(at));
        let origin =
            Origin { path: coordinate.as_ref().map(|(path, ..)| (*path).clone()), axes: vec![axis], bound: None };
        match coordinate {
            Some((_, variable, _)) => columns.push((variable.clone(), origin)),
            None if dimensions.len() > 1 => {
                columns.push((Variable::new(&dimension.name, DataType::Int64, Vec::new()), origin))
            }
            None => {}
        }
    }
    let describers: HashSet<String> = all.iter().flat_map(|(_, variable)| cf::references(variable)).collect();
    placed.sort_by_key(|(_, variable, _)| !describers.contains(&variable.name));
    for (path, variable, axes) in placed {
        for bound in if is_bounds(path, variable) { vec![Some(0), Some(1)] } else { vec![None] } {
            let name = bound.map_or_else(|| variable.name.clone(), |bound| format!("{}_{bound}", variable.name));
            columns.push((
                Variable { name, ..variable.clone() },
                Origin { path: Some(path.clone()), axes: axes.clone(), bound },
            ));
        }
    }
    let (mut columns, origins): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    for (name, column) in unique_names(columns.iter().map(|it| it.name.clone())).into_iter().zip(&mut columns) {
        (column.name, column.layout) =
            (name, tabgrid_core::Layout { codecs: column.layout.codecs.clone(), ..Default::default() });
    }
    let shape: Vec<u64> = if all.is_empty() { vec![0] } else { dimensions.iter().map(Dimension::extent).collect() };
    let mut table = Group::table(columns, Some(shape.iter().product()));
    let used = tree.walk().into_iter().filter(|(path, group)| path.is_empty() || !group.variables.is_empty());
    table.attributes = used.flat_map(|(_, group)| group.attributes.clone()).collect();
    Ok(Arc::new(Long { tree: table, inner: source.clone(), shape, origins }))
}

/// For each of a variable's dimensions, a different one of the grid's with the same name and size.
fn axes_in(own: &[Dimension], grid: &[Dimension]) -> Option<Vec<usize>> {
    own.iter().try_fold(Vec::new(), |mut axes, dimension| {
        let same = |axis: &usize| (&grid[*axis].name, grid[*axis].size) == (&dimension.name, dimension.size);
        axes.push((0..grid.len()).filter(same).find(|axis| !axes.contains(axis))?);
        Some(axes)
    })
}

fn unrelated(all: &[(String, &Variable)]) -> Error {
    let mut sets: IndexMap<Vec<&str>, Vec<&str>> = IndexMap::new();
    let data = all.iter().filter(|(_, variable)| !variable.is_coordinate());
    for (path, variable) in if data.clone().next().is_some() { data.collect::<Vec<_>>() } else { all.iter().collect() }
    {
        sets.entry(variable.dimensions.iter().map(|it| it.name.as_str()).collect()).or_default().push(path);
    }
    let choices = sets
        .iter()
        .take(12)
        .map(|(over, names)| format!("`--vars {}` over ({})", names[..names.len().min(12)].join(","), over.join(", ")));
    Error::refused("its variables lie on unrelated dimensions, so they do not make one table")
        .help(format!("choose {}", choices.collect::<Vec<_>>().join(", or ")))
}

/// What the parts of one scan share.
struct Reading {
    inner: Arc<dyn Source>,
    schema: SchemaRef,
    origins: Vec<Origin>,
    /// The whole values of the one-dimensional columns of a larger grid, by position in the scan.
    labels: HashMap<usize, ArrayRef>,
}

impl Reading {
    /// The rows of `slab`, given the already read values of any restaged columns.
    fn decode(self: Arc<Self>, slab: Region, restaged: &HashMap<usize, Restaged>) -> Result<tabgrid_core::Batches> {
        let own = |origin: &Origin| origin.axes.iter().map(|&axis| slab[axis].clone()).collect::<Region>();
        let read = self.origins.iter().enumerate().map(|(column, origin)| {
            let region = own(origin);
            let cut = |all: &ArrayRef| all.slice(region[0].start as usize, region.cells() as usize);
            Ok(match (&origin.path, self.labels.get(&column), restaged.get(&column)) {
                (_, Some(all), _) => cut(all),
                (_, _, Some(restaged)) => restaged.part(&region)?,
                (Some(path), ..) => {
                    self.inner.read(path, &region.iter().cloned().chain(origin.bound.map(|at| at..at + 1)).collect())?
                }
                (None, ..) => Arc::new(Int64Array::from_iter_values(region[0].clone().map(|index| index as i64))),
            })
        });
        let values: Vec<ArrayRef> = read.collect::<Result<_>>()?;
        let batches = slab.tiles(&crate::grow_block(
            &vec![1; slab.len()],
            &slab.iter().map(|it| it.end).collect::<Vec<_>>(),
            BATCH_ROWS,
        ));
        Ok(Box::new(batches.map(move |rows| {
            let columns = self.origins.iter().zip(&values).map(|(origin, values)| spread(values, origin, &slab, &rows));
            batch_of(&self.schema, columns.collect::<Result<_>>()?, rows.cells() as usize)
        })))
    }
}

/// A column for `rows`, a run of cells in `slab`, from the values that its variable has in the slab.
fn spread(values: &ArrayRef, origin: &Origin, slab: &Region, rows: &Region) -> Result<ArrayRef> {
    if origin.axes.iter().copied().eq(0..slab.len()) {
        return Ok(values.slice(slab.position_of(&rows.start()) as usize, rows.cells() as usize));
    }
    // Short runs of one label are quicker gathered.
    let times = |axis: usize| rows.shape()[axis + 1..].iter().product::<u64>();
    if let ([axis], Some(width), 0) = (&origin.axes[..], values.data_type().primitive_width(), values.null_count())
        && rows.cells() > 0
        && !(2..64).contains(&times(*axis))
    {
        let (own, shape) = (&rows[*axis], rows.shape());
        let labels = values.slice((own.start - slab[*axis].start) as usize, shape[*axis] as usize);
        return repeated(&labels, width, times(*axis), rows.cells());
    }
    let (sizes, mut strides, mut stride) = (slab.shape(), vec![0; slab.len()], 1);
    for &axis in origin.axes.iter().rev() {
        (strides[axis], stride) = (stride, stride * sizes[axis]);
    }
    let positions = (0..slab.len()).fold(vec![0u32], |outer, axis| {
        let steps: Vec<u32> =
            rows[axis].clone().map(|index| ((index - slab[axis].start) * strides[axis]) as u32).collect();
        let mut inner = Vec::with_capacity(outer.len() * steps.len());
        outer.iter().for_each(|base| inner.extend(steps.iter().map(|step| base + step)));
        inner
    });
    Ok(take(values, &UInt32Array::from(positions), None)?)
}

/// Each of the `labels`, of `width` bytes, so many `times` in a row, and all that again until there are `cells`.
fn repeated(labels: &ArrayRef, width: usize, times: u64, cells: u64) -> Result<ArrayRef> {
    let (labels, mut bytes) = (labels.to_data(), MutableBuffer::with_capacity(cells as usize * width));
    let own = &labels.buffers()[0][labels.offset() * width..][..labels.len() * width];
    if times == 1 {
        bytes.repeat_slice_n_times(own, cells as usize / labels.len());
    } else {
        let rounds = (cells / times) as usize / labels.len();
        (0..rounds).flat_map(|_| own.chunks(width)).for_each(|label| bytes.repeat_slice_n_times(label, times as usize));
    }
    Ok(make_array(labels.into_builder().offset(0).len(cells as usize).nulls(None).buffers(vec![bytes.into()]).build()?))
}

impl Long {
    /// The smallest box outside which no coordinate can match `predicate`.
    fn matching_box(&self, predicate: Option<&Predicate>, context: &Context) -> Result<Region> {
        const MOST_LABELS: u64 = 10_000_000;
        let narrow = |(axis, &size): (usize, &u64)| {
            let Some(predicate) = predicate.filter(|_| size <= MOST_LABELS) else { return Ok(0..size) };
            let labels = |column: usize| {
                let origin = &self.origins[column];
                let is_label = origin.axes == [axis]
                    && origin.bound.is_none()
                    && (self.shape.len() > 1 || self.is_coordinate(origin));
                is_label.then(|| self.labels(origin, context).map(Statistics::of_constants)).transpose()
            };
            let possible = predicate.may_match(size as usize, &labels)?;
            let (first, last) = (possible.iter().position(|it| *it), possible.iter().rposition(|it| *it));
            Ok(first.zip(last).map_or(0..0, |(first, last)| first as u64..last as u64 + 1))
        };
        self.shape.iter().enumerate().map(narrow).collect()
    }

    fn is_coordinate(&self, origin: &Origin) -> bool {
        origin.path.as_ref().and_then(|path| self.inner.tree().find_variable(path)).is_some_and(Variable::is_coordinate)
    }

    fn labels(&self, origin: &Origin, context: &Context) -> Result<ArrayRef> {
        match &origin.path {
            Some(path) => read_all(self.inner.as_ref(), path, context),
            None => Ok(Arc::new(Int64Array::from_iter_values(0..self.shape[origin.axes[0]] as i64))),
        }
    }
}

impl Source for Long {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        let context = scan.context.silent();
        let wanted = self.matching_box(scan.predicate.as_ref(), &context)?;
        let positions: Vec<usize> = scan.columns.iter().filter_map(|column| column.position()).collect();
        let origins: Vec<Origin> = positions.iter().map(|&at| self.origins[at].clone()).collect();
        let row_bytes = positions.iter().map(|&at| self.tree.variables[at].value_bytes()).sum::<u64>().max(1);
        let is_label = |origin: &Origin| origin.axes.len() == 1 && origin.bound.is_none() && self.shape.len() > 1;
        let labels = origins.iter().enumerate().filter(|(_, origin)| is_label(origin) && wanted.cells() > 0);
        let labels =
            labels.map(|(column, origin)| Ok((column, self.labels(origin, &context)?))).collect::<Result<_>>()?;
        // The largest variable's chunks decide the parts; those that are stored against C order are restaged.
        let full = origins
            .iter()
            .enumerate()
            .filter(|(_, it)| it.bound.is_none() && it.axes.iter().copied().eq(0..self.shape.len()));
        let full: Vec<(usize, String)> =
            full.filter_map(|(column, origin)| Some((column, origin.path.clone()?))).collect();
        let mut model = Variable::new(
            "",
            DataType::FixedSizeBinary(0),
            wanted.iter().map(|it| Dimension::anonymous(it.end - it.start)).collect(),
        );
        model.stored = Some(tabgrid_core::StoredType::Opaque { bytes: row_bytes as usize, tag: String::new() });
        model.layout.chunks =
            full.first().and_then(|(_, path)| self.inner.tree().find_variable(path)?.layout.chunks.clone());
        let total = wanted.cells();
        let bytes = scan.part_bytes.min(32 << 20).min((total * row_bytes / (4 * context.threads as u64)).max(1 << 20));
        let Plan { part, block } = plan(&model, None, Some(bytes), &context);
        let reading = Arc::new(Reading { inner: self.inner.clone(), schema: scan.schema(&self.tree), origins, labels });
        let (staged, memory) = (block.is_some(), context.memory / 6 / full.len().max(1) as u64);
        let blocks = Restaged::parts(&wanted, block.as_ref().unwrap_or(&wanted.shape()));
        Ok(Box::new(blocks.flat_map(move |block| -> Parts {
            let restage = |(column, path): &(usize, String)| {
                Ok((*column, Restaged::read(reading.inner.as_ref(), path, &block, &part, memory, &context)?))
            };
            let restaged = match full.iter().filter(|_| staged).map(restage).collect::<Result<HashMap<_, _>>>() {
                Ok(restaged) => Arc::new(restaged),
                Err(error) => return Box::new(std::iter::once(Err(error))),
            };
            let reading = reading.clone();
            Box::new(Restaged::parts(&block, &part).map(move |slab| {
                let (rows, reading, restaged) = (slab.cells(), reading.clone(), restaged.clone());
                Ok(Part::new(rows * row_bytes, move || reading.decode(slab, &restaged))
                    .with_rows(rows)
                    .with_share(rows, total))
            }))
        })))
    }
}
