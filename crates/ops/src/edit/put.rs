//! Overwrites one region of one variable.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::compute::take;
use tabgrid_core::{
    Context, Dimension, Error, Group, Growth, Region, Result, ResultExt, Source, Variable, join_path, split_path,
};
use tabgrid_engine::{Axis, Placement, Query, Slice, Step, Target, as_matrix, by_regions, cf, recode};

use super::attr::Owner;
use super::locked::Locked;
use super::reparse::{reparsed, type_in_grid};

/// Writes the values of `query` over the `slice` of a variable in `target`, and returns the region.
///
/// Where `owner` names no variable, its group must have only one that is not a coordinate.
/// The values broadcast as in NumPy. A slice past the end of an unlimited dimension grows the target.
pub fn put(query: &Query, target: &Target, owner: &Owner, slice: Option<&str>, context: &Context) -> Result<Region> {
    let input = query.open(context)?;

    let edit = || {
        let locked = Locked::open(target, context)?;
        let path = overwritten(locked.tree(), owner)?;
        let to = locked.tree().variable(&path)?;
        if locked.holds.holds_only_tables() {
            return Err(Error::refused(format!("{} has no cells that can be overwritten", locked.format.name))
                .help("rewrite the table with `tabgrid convert --in-place --with`"));
        }
        let axes = Slice::parse(slice.unwrap_or("..."))?;
        if let Some(name) = axes.names().find(|name| to.axis(name).is_none()) {
            return Err(Error::unknown("dimension", name, to.dimensions.iter().map(|it| it.name.as_str())));
        }
        let axes = axes.resolve(&to.dimensions, true)?;
        let strided =
            || Error::refused("a region to overwrite has no steps").help("put each run of neighbours on its own");
        let region: Region = axes.iter().map(|axis| axis.as_range().ok_or_else(strided)).collect::<Result<_>>()?;
        let is_matrix =
            input.tree().by_rows && input.tree().variables.len() > 1 && input.tree().find_variable(&to.name).is_none();
        let wanted = type_in_grid(tabgrid_engine::restore(&locked.dataset.source)?.tree(), &path);
        let is_used = |name: &str| is_matrix || name == to.name || input.tree().variables.len() == 1;
        let parsed = reparsed(query, &input, &|name| wanted.clone().filter(|_| is_used(name)), context)?;
        let mut values = by_regions(&parsed.source, context)?;
        if is_matrix {
            values = as_matrix(&values).in_file(&input.name)?;
        }
        let from = offered(values.tree(), &path).in_file(&input.name)?;
        let described = cf::inheriting(to, &path, locked.tree());
        let new: Arc<dyn Source> = Arc::new(Broadcast::new(&values, &from, &described, &axes).in_variable(&path)?);
        let variables = growths(locked.tree(), &path, &region)?;
        let placements = [Placement { from: to.name.clone(), to: path.clone(), offset: region.start() }];
        if region.cells() > 0 {
            locked.write_regions(&variables, &new, &placements)?;
        }
        Ok(region)
    };
    edit().in_file(tabgrid_storage::display_name(&target.path))
}

/// The path of the tree's variable that is not a coordinate, if it has just one.
fn only_data(tree: &Group) -> Option<String> {
    let mut data = tree.all_variables().into_iter().filter(|(_, variable)| !variable.is_coordinate());
    data.next().filter(|_| data.next().is_none()).map(|(path, _)| path)
}

/// The path of the target's variable that `owner` stands for.
fn overwritten(tree: &Group, owner: &Owner) -> Result<String> {
    let path = owner.path();
    if owner.variable.is_some() {
        return tree.variable(&path).map(|_| path);
    }
    let group = tree.group(&path)?;
    only_data(group).map(|only| join_path(&path, &only)).ok_or_else(|| {
        let place = if path.is_empty() { "it".into() } else { format!("the group `{path}`") };
        match group.all_variables().len() {
            0 => Error::usage(format!("{place} has no variables")).help("make one with `tabgrid create`"),
            _ => Error::usage(format!("{place} has no single data variable"))
                .help("name the one to overwrite with `--vars`"),
        }
    })
}

/// The input's variable at `path`, or else the first of its name, or else the only one that is not a coordinate.
fn offered(tree: &Group, path: &str) -> Result<String> {
    let all = tree.all_variables();
    let named =
        all.iter().find(|(own, _)| own == path).or_else(|| all.iter().find(|(_, it)| it.name == split_path(path).1));
    let found = named.map(|(own, _)| own.clone()).or_else(|| only_data(tree));
    found.ok_or_else(|| Error::unknown("variable", path, all.iter().map(|(own, _)| own.as_str())))
}

/// The new shape of the variable at `path`, and of all that share a dimension which `region` passes.
fn growths(tree: &Group, path: &str, region: &Region) -> Result<Vec<Growth>> {
    let own = tree.variable(path)?;
    let passed: Vec<(&Dimension, u64)> = own
        .dimensions
        .iter()
        .zip(region.iter())
        .filter(|(it, range)| range.end > it.extent())
        .map(|(it, range)| (it, range.end))
        .collect();
    let mut found = Vec::new();
    for (group_path, group) in tree.walk() {
        for variable in &group.variables {
            let other = join_path(&group_path, &variable.name);
            let size = |dimension: &Dimension| {
                let is_shared = || tree.scope_of(&other, &dimension.name) == tree.scope_of(path, &dimension.name);
                let grows =
                    passed.iter().find(|(it, _)| *it == dimension && (other == path || (!it.anonymous && is_shared())));
                grows.map_or(dimension.extent(), |(_, size)| *size)
            };
            let shape: Vec<u64> = variable.dimensions.iter().map(size).collect();
            tabgrid_core::limits::check_shape(&shape)?;
            if other == path || shape != variable.shape() {
                found.push(Growth { path: other, shape });
            }
        }
    }
    Ok(found)
}

/// One variable, re-encoded for the target and repeated to the shape of the region.
struct Broadcast {
    tree: Group,
    inner: Arc<dyn Source>,
    path: String,
    step: Step,
    /// For each dimension of the values, the region's axis; `None` where the values have one entry.
    axes: Vec<Option<usize>>,
}

impl Broadcast {
    fn new(inner: &Arc<dyn Source>, path: &str, to: &Variable, choices: &[Axis]) -> Result<Self> {
        let from = inner.tree().variable(path)?;
        let kept: Vec<usize> = (0..choices.len()).filter(|&axis| !matches!(choices[axis], Axis::Point(_))).collect();
        let along = |axes: &[usize]| -> Option<Vec<Option<usize>>> {
            let sizes = from.shape().into_iter().rev().enumerate();
            let matched = sizes.map(|(back, size)| match axes.iter().rev().nth(back) {
                _ if size == 1 => Some(None),
                Some(&axis) if choices[axis].count() == size => Some(Some(axis)),
                _ => None,
            });
            matched.collect::<Option<Vec<_>>>().map(|reversed| reversed.into_iter().rev().collect())
        };
        let axes = along(&kept).or_else(|| along(&(0..choices.len()).collect::<Vec<_>>())).ok_or_else(|| {
            let wanted: Vec<u64> = kept.iter().map(|&axis| choices[axis].count()).collect();
            Error::refused(format!(
                "values of shape {:?} do not broadcast to the region's shape {wanted:?}",
                from.shape()
            ))
        })?;
        let misplaced = |(own, axis): (&Dimension, &Option<usize>)| {
            !own.anonymous && to.axis(&own.name).zip(*axis).is_some_and(|(a, b)| a != b)
        };
        if from.dimensions.iter().zip(&axes).any(misplaced) {
            return Err(Error::refused("the values have their dimensions in another order than the target"));
        }
        let mut variable = Variable::new(
            &to.name,
            to.data_type.clone(),
            choices.iter().map(|axis| Dimension::anonymous(axis.count())).collect(),
        );
        if axes.iter().copied().eq((0..choices.len()).map(Some)) {
            variable.layout.chunks.clone_from(&from.layout.chunks);
        }
        Ok(Self {
            tree: Group::of_variables(vec![variable]),
            inner: inner.clone(),
            path: path.into(),
            step: recode(&cf::inheriting(from, path, inner.tree()), to)?,
            axes,
        })
    }
}

impl Source for Broadcast {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let own: Region = self.axes.iter().map(|axis| axis.map_or(0..1, |axis| region[axis].clone())).collect();
        let values = self.step.apply(&self.inner.read(&self.path, &own)?).in_variable(path)?;
        if own.cells() == region.cells() {
            return Ok(values);
        }
        let positions = region.shape().into_iter().enumerate().fold(vec![0], |outer, (axis, size)| {
            let varies = u64::from(self.axes.contains(&Some(axis)));
            outer
                .iter()
                .flat_map(|outer| (0..size).map(move |index| outer * size.pow(varies as u32) + index * varies))
                .collect()
        });
        Ok(take(&values, &UInt64Array::from(positions), None)?)
    }
}
