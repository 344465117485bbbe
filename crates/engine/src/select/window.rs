//! A grid with only some indices along its dimensions.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::compute::take;
use tabgrid_core::{Attribute, Bytes, Dimension, Error, Group, Region, Result, Source, Variable, assemble, join_path};

use super::slice::{Axis, Slice};
use crate::plan::CHUNK_COST;

/// The most bytes read at once around indices that are not neighbours.
const SPARSE_READ_BYTES: u64 = 4 << 20;

struct Window {
    inner: Arc<dyn Source>,
    tree: Group,
    /// By path, one choice per dimension of the inner variable.
    axes: HashMap<String, Vec<Axis>>,
}

/// Applies `--slice`. Positions count along the dimensions of the variable that has the most.
pub(crate) fn slice(source: &Arc<dyn Source>, slice: &Slice) -> Result<Arc<dyn Source>> {
    let all = source.tree().all_variables();
    let used: Vec<&Dimension> = all.iter().flat_map(|(_, variable)| &variable.dimensions).collect();
    if let Some(name) = slice.names().find(|name| !used.iter().any(|dimension| dimension.name == *name)) {
        let known: indexmap::IndexSet<&str> = used.iter().map(|dimension| dimension.name.as_str()).collect();
        return Err(Error::unknown("dimension", name, known));
    }
    if !slice.has_positions() {
        return window(source, &|dimension| Ok(slice.resolve(std::slice::from_ref(dimension), false)?.remove(0)));
    }
    let rank = all.iter().map(|(_, variable)| variable.dimensions.len()).max().unwrap_or(0);
    let mut largest = all.iter().filter(|(_, it)| {
        it.dimensions.len() == rank && !(rank > 0 && it.layout.details.get(super::BROUGHT).is_some())
    });
    let (path, main) = largest.next().or(all.first()).ok_or_else(|| Error::usage("there is no variable to slice"))?;
    let outline =
        |variable: &Variable| variable.dimensions.iter().map(|it| (it.name.clone(), it.size)).collect::<Vec<_>>();
    let bounds = crate::cf::bounds_of(source.tree());
    if let Some((other, _)) =
        largest.find(|(path, other)| outline(other) != outline(main) && !bounds.contains_key(path))
    {
        return Err(Error::usage(format!(
            "`{path}` and `{other}` have different dimensions, so positions are ambiguous"
        ))
        .help("name the dimensions, as in `--slice time=0:10`, or choose with `--vars`"));
    }
    let choices = slice.resolve(&main.dimensions, false)?;
    if main
        .dimensions
        .iter()
        .zip(&choices)
        .any(|(it, choice)| main.axis(&it.name).is_some_and(|first| choices[first] != *choice))
    {
        return Err(Error::refused("one dimension is used twice, and cannot be cut in two ways").in_variable(path));
    }
    window(source, &|dimension| {
        let axis = main.axis(&dimension.name).filter(|&axis| main.dimensions[axis].size == dimension.size);
        Ok(axis.map_or_else(|| Axis::all(dimension.extent()), |axis| choices[axis].clone()))
    })
}

/// The grid with the indices that `choose` gives for each dimension.
pub fn window(source: &Arc<dyn Source>, choose: &dyn Fn(&Dimension) -> Result<Axis>) -> Result<Arc<dyn Source>> {
    let cut = |dimensions: &mut Vec<Dimension>| -> Result<Vec<Axis>> {
        let choices = dimensions.iter().map(choose).collect::<Result<Vec<_>>>()?;
        let kept = dimensions.iter().zip(&choices).filter(|(_, choice)| !matches!(choice, Axis::Point(_)));
        *dimensions =
            kept.map(|(dimension, choice)| Dimension { size: Some(choice.count()), ..dimension.clone() }).collect();
        Ok(choices)
    };
    let (mut tree, mut axes) = (source.tree().clone(), HashMap::new());
    tree.visit_mut(&mut |path, group| {
        if group.by_rows {
            return Err(Error::usage(format!("`{path}` is one of several tables")).help("choose one with `--group`"));
        }
        cut(&mut group.dimensions)?;
        for variable in &mut group.variables {
            let before = variable.clone();
            let choices = cut(&mut variable.dimensions)?;
            if choices.iter().zip(before.shape()).any(|(choice, size)| *choice != Axis::all(size)) {
                cut_layout(variable, &before, &choices);
                keep_point_coordinates(variable, &before, &|name| source.tree().coordinate(path, name).is_some());
                axes.insert(join_path(path, &variable.name), choices);
            }
        }
        Ok(())
    })?;
    Ok(Arc::new(Window { inner: source.clone(), tree, axes }))
}

fn cut_layout(variable: &mut Variable, before: &Variable, choices: &[Axis]) {
    let layout = &mut variable.layout;
    (layout.shards, layout.stored_bytes) = (None, None);
    let Some(chunks) = &before.layout.chunks else { return };
    let kept =
        chunks.iter().zip(choices).zip(before.shape()).filter(|((_, choice), _)| !matches!(choice, Axis::Point(_)));
    let cut = kept.map(|((&chunk, choice), size)| match choice {
        _ if *choice == Axis::all(size) => chunk,
        Axis::Steps { step, .. } => (chunk / step.unsigned_abs()).min(choice.count()).max(1),
        _ => chunk.min(choice.count()).max(1),
    });
    let cut: Vec<u64> = cut.collect();
    if cut.iter().product::<u64>() < chunks.iter().product() && layout.details.get(CHUNK_COST).is_none() {
        layout.details.set(CHUNK_COST, chunks.iter().product::<u64>() * before.value_bytes());
    }
    layout.chunks = (!cut.is_empty()).then_some(cut);
}

/// A coordinate cut to one point becomes a scalar, which CF knows as a coordinate only by this attribute.
fn keep_point_coordinates(variable: &mut Variable, before: &Variable, has_coordinate: &dyn Fn(&str) -> bool) {
    let gone = before
        .dimensions
        .iter()
        .map(|it| it.name.as_str())
        .filter(|name| variable.axis(name).is_none() && has_coordinate(name));
    let gone: Vec<&str> = gone.filter(|name| *name != variable.name).collect();
    if !gone.is_empty() {
        let names: Vec<&str> = before.text_attribute("coordinates").into_iter().chain(gone).collect();
        variable.attributes.insert("coordinates".into(), Attribute::text(names.join(" ")));
    }
}

/// `region` with a range of one for each dimension that went.
fn with_points(region: &Region, choices: &[Axis]) -> Region {
    let mut ranges = region.iter().cloned();
    choices
        .iter()
        .map(|choice| if matches!(choice, Axis::Point(_)) { None } else { ranges.next() }.unwrap_or(0..1))
        .collect()
}

/// The smallest inner region around the choices in `region`.
fn hull(region: &Region, choices: &[Axis]) -> Region {
    let around = |(range, choice): (&std::ops::Range<u64>, &Axis)| {
        let (first, last) = (choice.at(range.start), choice.at(range.end - 1));
        first.min(last)..first.max(last) + 1
    };
    region.iter().zip(choices).map(around).collect()
}

impl Window {
    fn gather(&self, path: &str, region: &Region, choices: &[Axis], value_bytes: u64) -> Result<ArrayRef> {
        let hull = hull(region, choices);
        if choices.iter().all(|choice| choice.as_range().is_some()) {
            return self.inner.read(path, &hull);
        }
        let widest = (0..region.len()).find(|&axis| region[axis].end - region[axis].start > 1);
        if let Some(axis) = widest.filter(|_| hull.cells() * value_bytes > SPARSE_READ_BYTES) {
            let (range, middle) = (&region[axis], region[axis].start.midpoint(region[axis].end));
            let halves = [region.with(axis, range.start..middle), region.with(axis, middle..range.end)].into_iter();
            let halves = halves.map(|half| self.gather(path, &half, choices, value_bytes).map(|values| (half, values)));
            return assemble(region, &halves.collect::<Result<Vec<_>>>()?);
        }
        let positions =
            region.iter().zip(choices).zip(hull.iter()).fold(vec![0], |outer, ((range, choice), around)| {
                let size = around.end - around.start;
                outer
                    .iter()
                    .flat_map(|outer| range.clone().map(move |n| outer * size + choice.at(n) - around.start))
                    .collect()
            });
        Ok(take(&self.inner.read(path, &hull)?, &UInt64Array::from(positions), None)?)
    }
}

impl Source for Window {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        match self.axes.get(path) {
            Some(choices) => {
                self.gather(path, &with_points(region, choices), choices, self.tree.variable(path)?.value_bytes())
            }
            None => self.inner.read(path, region),
        }
    }

    fn stored_chunk(&self, path: &str, region: &Region, like: &Variable) -> Result<Option<Bytes>> {
        match self.axes.get(path) {
            None => self.inner.stored_chunk(path, region, like),
            Some(choices)
                if choices.len() == region.len() && choices.iter().all(|choice| choice.as_range().is_some()) =>
            {
                self.inner.stored_chunk(path, &hull(region, choices), like)
            }
            Some(_) => Ok(None),
        }
    }
}
