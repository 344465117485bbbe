//! Grids joined along one dimension, in the order of its coordinate.
//!
//! The first member gives the tree. Values of the others are re-encoded into its units and packing, exactly.
//! Variables without the dimension must be equal in all members.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, make_comparator, new_null_array};
use arrow::compute::SortOptions;
use tabgrid_core::values::{cast_exact, concat};
use tabgrid_core::{
    Bytes, Context, Dimension, Error, Group, Region, Result, ResultExt, Source, Variable, assemble, pipeline,
};

use super::Members;
use super::types::common_type;
use crate::fit::recode::recode_as_described;
use crate::{Step, cf, read_all};

struct Grids {
    tree: Group,
    members: Members,
    /// Positions of members in joined order, each with its first index along the dimension.
    order: Vec<(usize, u64)>,
    /// By path, for the variables that are joined.
    joined: HashMap<String, Joined>,
}

struct Joined {
    axis: usize,
    /// The members lack the axis: each is one step along it.
    stacked: bool,
    /// By member.
    steps: Vec<Step>,
}

/// The members as one grid. Without a `dimension`, it is the only unlimited one, or the first of a lone array.
pub(crate) fn join_grids(members: Members, dimension: Option<&str>, context: &Context) -> Result<Arc<dyn Source>> {
    let name = dimension.map_or_else(|| usual_dimension(&members.list[0].tree), |name| Ok(name.to_owned()))?;
    let length =
        |tree: &Group| tree.all_variables().iter().find_map(|(_, it)| Some(it.dimensions[it.axis(&name)?].extent()));
    let stacked = length(&members.list[0].tree).is_none();
    let positions = by_coordinate(&members, &name, context)?;
    let mut tree = Group::clone(&members.list[positions[0]].tree);
    let (mut order, mut total) = (Vec::new(), 0);
    for &position in &positions {
        let member = &members.list[position];
        let missing =
            || Error::refused(format!("it has no dimension `{name}`, which the others have")).in_file(&member.name);
        order.push((position, total));
        total += if stacked { 1 } else { length(&member.tree).ok_or_else(missing)? };
        if let Some((path, _)) =
            member.tree.all_variables().into_iter().find(|(path, _)| tree.find_variable(path).is_none())
        {
            return Err(only_in_some(&path).in_file(&member.name));
        }
    }
    let (mut joined, mut shared) = (HashMap::new(), Vec::new());
    for path in tree.all_variables().into_iter().map(|(path, _)| path).collect::<Vec<_>>() {
        let Some(variable) = tree.variable_mut(&path) else { continue };
        let axis = if stacked { (!variable.is_coordinate()).then_some(0) } else { variable.axis(&name) };
        let steps = unite(&members, positions[0], &path, variable, axis.filter(|_| !stacked))?;
        let Some(axis) = axis else {
            shared.push((path, steps));
            continue;
        };
        if stacked {
            variable.dimensions.insert(0, Dimension::new(&name, total));
            variable.layout.chunks.iter_mut().chain(&mut variable.layout.shards).for_each(|shape| shape.insert(0, 1));
        }
        joined.insert(path, Joined { axis, stacked, steps });
    }
    check_shared(&members, positions[0], &shared, &name, context)?;
    tree.change_dimensions(&mut |dimension| {
        if dimension.name == name {
            dimension.size = Some(total);
        }
    });
    tree.declare_dimensions();
    Ok(Arc::new(Grids { tree, members, order, joined }))
}

fn only_in_some(path: &str) -> Error {
    Error::refused("only some of the files have it")
        .in_variable(path)
        .help("choose what to join with `--vars` or `--drop`")
}

fn usual_dimension(tree: &Group) -> Result<String> {
    let declared: Vec<&Dimension> = tree.walk().into_iter().flat_map(|(_, group)| &group.dimensions).collect();
    let unlimited: Vec<_> = declared.iter().filter(|dimension| dimension.unlimited).collect();
    match (&unlimited[..], &declared[..]) {
        ([only], _) => Ok(only.name.clone()),
        (_, [only]) => Ok(only.name.clone()),
        (_, [first, ..]) if first.anonymous && tree.all_variables().len() == 1 => Ok(first.name.clone()),
        _ => {
            let names: Vec<&str> = declared.iter().map(|dimension| dimension.name.as_str()).collect();
            Err(Error::usage("several grids need a dimension to be joined along")
                .help(format!("pass `--dim` with one of {}, or with a new name to stack them", names.join(", "))))
        }
    }
}

/// The members' positions in the order of their coordinate values, or as given where there are none.
fn by_coordinate(members: &Members, name: &str, context: &Context) -> Result<Vec<usize>> {
    let mut positions: Vec<usize> = (0..members.list.len()).collect();
    let labels = |tree: &Group| {
        tree.all_variables().into_iter().find(|(_, it)| it.name == name && it.dimensions.len() <= 1).map(|it| it.0)
    };
    let paths: Option<Vec<String>> = members.list.iter().map(|member| labels(&member.tree)).collect();
    let Some(paths) = paths else { return Ok(positions) };
    let single = Context { threads: 1, ..context.clone() };
    let values = pipeline::map(context, paths.iter().enumerate(), |(position, path)| {
        read_all(cf::decode(&members.source_of(position, path)?, cf::Calendars::AsText)?.as_ref(), path, &single)
    })?;
    let common =
        values.iter().try_fold(values[0].data_type().clone(), |so_far, next| common_type(&so_far, next.data_type()));
    let Some(common) = common else { return Ok(positions) };
    let ends = values.iter().flat_map(|values| match values.len() {
        0 => [new_null_array(&common, 1), new_null_array(&common, 1)],
        length => [values.slice(0, 1), values.slice(length - 1, 1)],
    });
    let ends = concat(&ends.map(|end| cast_exact(&end, &common)).collect::<Result<Vec<_>>>()?)?;
    let empty: Vec<usize> = positions.extract_if(.., |at| values[*at].is_empty()).collect();
    let compare = make_comparator(&ends, &ends, SortOptions::default())?;
    let descending = positions
        .iter()
        .map(|at| compare(2 * at, 2 * at + 1))
        .find(|order| order.is_ne())
        .is_some_and(|order| order.is_gt());
    let along = |a: usize, b: usize| if descending { compare(b, a) } else { compare(a, b) };
    positions.sort_by(|a, b| along(2 * a, 2 * b));
    if let Some(pair) = positions.windows(2).find(|pair| along(2 * pair[0] + 1, 2 * pair[1]).is_ge()) {
        let (a, b) = (&members.list[pair[0]].name, &members.list[pair[1]].name);
        context.note(format!("{a} and {b} overlap in `{name}`; the records of both are kept"));
    }
    Ok([positions, empty].concat())
}

/// Widens `united` to hold the variable of every member, and returns each member's step into it.
fn unite(
    members: &Members,
    first: usize,
    path: &str,
    united: &mut Variable,
    joined_axis: Option<usize>,
) -> Result<Vec<Step>> {
    let outline = |variable: &Variable| {
        let each = variable.dimensions.iter().enumerate();
        let size = |axis, it: &Dimension| {
            if Some(axis) == joined_axis { it.name.clone() } else { format!("{}={}", it.name, it.extent()) }
        };
        each.map(|(axis, dimension)| size(axis, dimension)).collect::<Vec<_>>().join(", ")
    };
    let mut own = Vec::new();
    for member in &members.list {
        let variable = member.tree.find_variable(path).ok_or_else(|| only_in_some(path).in_file(&member.name))?;
        if outline(variable) != outline(united) {
            let cause =
                format!("its dimensions are ({}) here and ({}) in the first file", outline(variable), outline(united));
            return Err(Error::refused(cause).in_variable(path).in_file(&member.name));
        }
        if let Some(common) =
            common_type(&united.data_type, &variable.data_type).filter(|_| cf::Encoding::of(united).is_plain())
        {
            if common != united.data_type && common.is_numeric() {
                let to = common.clone();
                cf::retype_fills(united, &Step::convert(move |fills| cast_exact(fills, &to)), &common)?;
            }
            united.retype(common);
        }
        united.stored.take_if(|stored| stored.size() != variable.stored_type().ok().and_then(|own| own.size()));
        united.nullable |= variable.nullable;
        own.push((variable, member));
    }
    united.layout.stored_bytes = own.iter().map(|(variable, _)| variable.layout.stored_bytes).sum();
    let united = cf::inheriting(united, path, &members.list[first].tree);
    let steps = own.into_iter().map(|(variable, member)| {
        recode_as_described(&cf::inheriting(variable, path, &member.tree), &united)
            .in_variable(path)
            .in_file(&member.name)
    });
    steps.collect()
}

fn check_shared(
    members: &Members,
    first: usize,
    shared: &[(String, Vec<Step>)],
    name: &str,
    context: &Context,
) -> Result<()> {
    let single = Context { threads: 1, ..context.clone() };
    for (path, steps) in shared {
        let read = |position: usize| {
            steps[position].apply(&read_all(members.source_of(position, path)?.as_ref(), path, &single)?)
        };
        let expected = read(first)?;
        pipeline::map(context, 0..members.list.len(), |position| match read(position) {
            Ok(values) if *values == *expected => Ok(()),
            Err(error) if error.kind() != tabgrid_core::ErrorKind::Refused => Err(error),
            _ => Err(Error::refused(format!(
                "it differs from that of {}, and does not lie along `{name}`",
                members.list[first].name
            ))
            .in_variable(path)
            .in_file(&members.list[position].name)
            .help(format!("only files on the same grid can be joined; if it does not matter, pass `--drop {path}`"))),
        })?;
    }
    Ok(())
}

impl Grids {
    /// The members that `region` touches: each with the region's share of it, there and in its own indices.
    fn pieces(&self, joined: &Joined, region: &Region) -> Vec<(usize, Region, Region)> {
        let range = &region[joined.axis];
        let first = self.order.partition_point(|(_, start)| *start <= range.start) - 1;
        let touched = self.order.iter().enumerate().skip(first).take_while(|(_, (_, start))| *start < range.end);
        let pieces = touched.map(|(at, &(position, start))| {
            let end = self.order.get(at + 1).map_or(range.end, |(_, next)| range.end.min(*next));
            let from = range.start.max(start);
            let own = region.with(joined.axis, from - start..end - start);
            (position, region.with(joined.axis, from..end), own.iter().skip(joined.stacked.into()).cloned().collect())
        });
        pieces.filter(|(_, piece, _)| piece.cells() > 0).collect()
    }
}

impl Source for Grids {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let Some(joined) = self.joined.get(path) else {
            return cast_exact(
                &self.members.source(self.order[0].0)?.read(path, region)?,
                &self.tree.variable(path)?.data_type,
            );
        };
        let pieces = self.pieces(joined, region).into_iter().map(|(position, piece, own)| {
            let values =
                joined.steps[position].apply(&self.members.source_of(position, path)?.read(path, &own)?).map_err(
                    |error| error.help("the files encode it differently; pass `--decode` to join the decoded values"),
                );
            Ok((piece, values.in_variable(path).in_file(&self.members.list[position].name)?))
        });
        assemble(region, &pieces.collect::<Result<Vec<_>>>()?)
    }

    fn stored_chunk(&self, path: &str, region: &Region, like: &Variable) -> Result<Option<Bytes>> {
        let Some(joined) = self.joined.get(path).filter(|joined| !joined.stacked) else { return Ok(None) };
        match &self.pieces(joined, region)[..] {
            [(position, _, own)] if matches!(joined.steps[*position], Step::Keep) => {
                self.members.source(*position)?.stored_chunk(path, own, like)
            }
            _ => Ok(None),
        }
    }

    fn absent_chunks(&self, path: &str) -> Result<u64> {
        (0..self.members.list.len()).map(|position| self.members.source(position)?.absent_chunks(path)).sum()
    }
}
