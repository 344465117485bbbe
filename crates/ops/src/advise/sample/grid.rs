//! A smaller grid of the same form: evenly spaced runs of whole chunks along each dimension that must be cut.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use arrow::array::{ArrayRef, new_empty_array};
use tabgrid_core::values::array_bytes;
use tabgrid_core::{Context, Dimension, Group, Region, Result, Source, Variable, assemble, join_path, pipeline};
use tabgrid_engine::read_block;

/// With more small variables than this, some stand for the others, rather than crumbs of all.
const MOST_VARIABLES: usize = 32;
/// The fewest places along the first dimension that the sample comes from.
const FEWEST_PLACES: u64 = 4;
/// A variable is not cut below this size.
const SMALLEST_BYTES: f64 = 1024.0;

/// By a dimension's name and size, the runs of its indices that are kept.
type Cuts = HashMap<(String, u64), Vec<Range<u64>>>;

pub(super) struct Drawn {
    /// With its tables as they were.
    pub tree: Group,
    pub arrays: HashMap<String, ArrayRef>,
    /// The decoded size of all of the source's arrays.
    pub whole_bytes: u64,
}

fn bytes_of(variable: &Variable) -> u64 {
    variable.cells().saturating_mul(variable.value_bytes())
}

/// The size of the tree's arrays, going by their types and shapes.
pub(super) fn nominal_bytes(tree: &Group) -> u64 {
    tree.grid_variables().iter().fold(0, |sum, (_, variable)| bytes_of(variable).saturating_add(sum))
}

fn key(dimension: &Dimension) -> (String, u64) {
    (dimension.name.clone(), dimension.extent())
}

fn length(runs: &[Range<u64>]) -> u64 {
    runs.iter().map(|run| run.end - run.start).sum()
}

/// Takes about `bytes` of [`nominal_bytes`].
pub(super) fn draw(source: &dyn Source, bytes: u64, context: &Context) -> Result<Drawn> {
    let (mut chosen, all_bytes) = (source.tree().grid_variables(), nominal_bytes(source.tree()));
    chosen.sort_by_key(|(_, it)| (it.dimensions.len() < 2, std::cmp::Reverse(bytes_of(it))));
    if all_bytes > bytes {
        thin_out(&mut chosen, all_bytes);
    }
    let chosen_bytes = chosen.iter().map(|(_, it)| bytes_of(it) as f64).sum::<f64>();
    let mut cuts = Cuts::new();
    for (_, variable) in &chosen {
        let share = (bytes as f64 / chosen_bytes).max(SMALLEST_BYTES / bytes_of(variable) as f64);
        cut(variable, share, &mut cuts, context);
    }
    let (mut arrays, mut whole_bytes) = (HashMap::new(), 0.0);
    for (path, variable) in &chosen {
        let values = gather(source, path, variable, &cuts, context)?;
        whole_bytes += array_bytes(&values) as f64 * (variable.cells() as f64 / values.len().max(1) as f64);
        arrays.insert(path.clone(), values);
    }
    let paths: HashSet<&String> = arrays.keys().collect();
    let mut tree = source.tree().clone();
    tree.visit_mut(&mut |path, group| {
        if !group.by_rows {
            group.variables.retain(|variable| paths.contains(&join_path(path, &variable.name)));
            resize(group, &cuts);
        }
        Ok(())
    })?;
    Ok(Drawn { tree, arrays, whole_bytes: (whole_bytes * (all_bytes as f64 / chosen_bytes).max(1.0)) as u64 })
}

/// Keeps coordinates, large variables, one of each type and rank, and an even choice of the others.
fn thin_out(variables: &mut Vec<(String, &Variable)>, all_bytes: u64) {
    let is_minor = |it: &Variable| !it.is_coordinate() && bytes_of(it) < all_bytes / MOST_VARIABLES as u64;
    let step = variables.iter().filter(|(_, it)| is_minor(it)).count().div_ceil(MOST_VARIABLES);
    let (mut kinds, mut numbers) = (HashSet::new(), 0usize..);
    variables.retain(|(_, it)| {
        let is_new = kinds.insert((it.data_type.clone(), it.dimensions.len()));
        !is_minor(it) || numbers.next().is_some_and(|number| number.is_multiple_of(step)) || is_new
    });
}

/// Decides the variable's undecided dimensions so that about `share` of it is kept: by whole blocks as far as
/// that goes, and then by shortening the runs.
fn cut(variable: &Variable, mut share: f64, cuts: &mut Cuts, context: &Context) {
    let mut open = Vec::new();
    for (dimension, block) in variable.dimensions.iter().zip(read_block(variable, context)) {
        match cuts.get(&key(dimension)) {
            Some(runs) => share *= dimension.extent() as f64 / length(runs).max(1) as f64,
            None => open.push((dimension, block)),
        }
    }
    let mut all_runs = Vec::new();
    for (dimension, block) in &open {
        let (size, fewest) = (dimension.extent(), if all_runs.is_empty() { FEWEST_PLACES } else { 1 });
        let blocks = size.div_ceil(*block);
        let wanted = ((blocks as f64 * share).round() as u64).max(fewest).min(blocks);
        let starts = (0..wanted).map(|n| ((n as f64 + 0.5) * blocks as f64 / wanted as f64) as u64 * block);
        let runs: Vec<Range<u64>> = starts.map(|start| start..size.min(start + block)).collect();
        share *= size as f64 / length(&runs).max(1) as f64;
        all_runs.push(runs);
    }
    for ((dimension, _), mut runs) in open.into_iter().zip(all_runs) {
        let before = length(&runs);
        for run in runs.iter_mut().filter(|_| share < 0.75) {
            let kept = (((run.end - run.start) as f64 * share).round() as u64).max(1);
            let start = run.start + (run.end - run.start - kept) / 2;
            *run = start..start + kept;
        }
        share *= before as f64 / length(&runs).max(1) as f64;
        cuts.insert(key(dimension), runs);
    }
}

/// The kept values of one variable, in C order.
fn gather(source: &dyn Source, path: &str, variable: &Variable, cuts: &Cuts, context: &Context) -> Result<ArrayRef> {
    if variable.cells() == 0 {
        return Ok(new_empty_array(&variable.data_type));
    }
    let runs: Vec<&[Range<u64>]> = variable.dimensions.iter().map(|dimension| &cuts[&key(dimension)][..]).collect();
    let counts: Vec<u64> = runs.iter().map(|runs| runs.len() as u64).collect();
    let pieces = pipeline::map(context, Region::whole(&counts).indices(), |index| {
        let each = || runs.iter().zip(&index).map(|(runs, &at)| (*runs, at as usize));
        let from: Region = each().map(|(runs, at)| runs[at].clone()).collect();
        let to: Region = each().map(|(runs, at)| length(&runs[..at])..length(&runs[..=at])).collect();
        Ok((to, source.read(path, &from)?))
    })?;
    assemble(&Region::whole(&runs.iter().map(|runs| length(runs)).collect::<Vec<_>>()), &pieces)
}

/// Gives the group's own dimensions their kept sizes, and cuts down chunks that no longer fit.
fn resize(group: &mut Group, cuts: &Cuts) {
    let kept = |dimension: &Dimension| cuts.get(&key(dimension)).map_or(dimension.extent(), |runs| length(runs));
    group.row_groups.clear();
    group.dimensions.iter_mut().for_each(|dimension| dimension.size = Some(kept(dimension)));
    for Variable { dimensions, layout, .. } in &mut group.variables {
        for (axis, dimension) in dimensions.iter_mut().enumerate() {
            let size = kept(dimension);
            if size < dimension.extent() {
                layout.chunks.iter_mut().for_each(|chunks| chunks[axis] = chunks[axis].min(size));
                (dimension.size, layout.shards) = (Some(size), None);
            }
        }
    }
}
