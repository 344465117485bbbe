//! Adds variables and groups to a file.

use std::collections::HashMap;
use std::sync::Arc;

use tabgrid_core::{
    Change, Context, Dimension, Error, Group, Result, ResultExt, Source, Structure, join_path, outwards, split_path,
};
use tabgrid_engine::{Fitted, Placement, Query, Step, Target, UNWRITTEN, View, copy_regions, read_all, recode};

use super::below::below;
use super::locked::Locked;
use super::rewrite::Patched;

/// Adds the variables and groups of `query` to `target`, below the group `into`. Returns the new variables' paths.
/// A variable that is already there is refused, unless it is a coordinate with the same values.
pub fn add(query: &Query, target: &Target, into: Option<&str>, context: &Context) -> Result<Vec<String>> {
    let input = query.open(context)?;
    define(&below(&input.source, into.unwrap_or_default())?, target, context)
        .in_file(tabgrid_storage::display_name(&target.path))
}

/// The named dimension that a variable in `group` would use.
pub(super) fn visible<'a>(tree: &'a Group, group: &str, name: &str) -> Option<&'a Dimension> {
    outwards(group)
        .find_map(|path| tree.group(path).ok()?.dimensions.iter().find(|it| it.name == name && !it.anonymous))
}

pub(super) fn define(source: &Arc<dyn Source>, target: &Target, context: &Context) -> Result<Vec<String>> {
    define_in(&Locked::open(target, context)?, source)
}

/// Adds the variables of `source`, whose root stands for the target's.
pub(super) fn define_in(locked: &Locked<'_>, source: &Arc<dyn Source>) -> Result<Vec<String>> {
    let (old, context, holds) = (locked.tree(), locked.context, &locked.holds);
    if !matches!(holds.structure, Structure::Tree | Structure::Variables) {
        return Err(Error::refused(format!("variables cannot be added to {}", locked.format.name))
            .help("use HDF5, NetCDF or Zarr, or `tabgrid join`"));
    }
    let fitted = Fitted::new(source, locked.format.name, holds, locked.target.lossy, context)?;
    let new = without_shared(&fitted.source, locked)?;
    let mut tree = new.tree().clone();
    locked.target.lay_out(&mut tree, locked.format, holds, false)?;
    let (mut merged, old_groups) = (old.clone(), groups_by_path(old));
    for (path, group) in tree.walk() {
        let is_new = !old_groups.contains_key(&path);
        let own = merged.make_group(&path);
        let undeclared: Vec<_> = group
            .dimensions
            .iter()
            .filter(|it| !own.dimensions.iter().any(|known| known.name == it.name))
            .cloned()
            .collect();
        own.dimensions.extend(undeclared);
        own.variables.extend(group.variables.clone());
        own.links.extend(group.links.clone());
        own.attributes.extend(group.attributes.clone().into_iter().filter(|_| is_new));
    }
    let all = tree.all_variables();
    let written = all.iter().filter(|(_, variable)| variable.layout.details.get(UNWRITTEN).is_none() || !holds.chunked);
    let placements: Vec<_> = written
        .map(|(path, it)| Placement { from: path.clone(), to: path.clone(), offset: vec![0; it.dimensions.len()] })
        .collect();
    let patched =
        Patched { tree: merged, old: locked.dataset.source.clone(), new: new.clone(), placements: placements.clone() };
    let feed = |sink: &dyn tabgrid_core::Sink| copy_regions(new.as_ref(), sink, &placements, context);
    locked.apply(&Change::Define { tree: tree.clone() }, feed, || Ok(Arc::new(patched)))?;
    fitted.notes.iter().for_each(|note| context.note(note));
    Ok(all.into_iter().map(|(path, _)| path).collect())
}

fn groups_by_path(tree: &Group) -> HashMap<String, &Group> {
    tree.walk().into_iter().collect()
}

/// `source` without what the target already has, once that is seen to agree.
fn without_shared(source: &Arc<dyn Source>, locked: &Locked<'_>) -> Result<Arc<dyn Source>> {
    let (old, mut tree) = (locked.tree(), source.tree().clone());
    let (mut renamed, old_groups) = (HashMap::new(), groups_by_path(old));
    tree.visit_mut(&mut |path, group| {
        if old.find_variable(path).is_some() {
            return Err(Error::refused(format!("`{path}` is a variable, where a group should be")));
        }
        let Some(present) = old_groups.get(path) else { return Ok(()) };
        group.attributes.clear();
        for dimension in &group.dimensions {
            match present.dimensions.iter().find(|it| it.name == dimension.name && it.size != dimension.size) {
                Some(_) if dimension.anonymous => drop(renamed.insert(
                    (dimension.name.clone(), dimension.size),
                    format!("{}_{}", dimension.name, dimension.extent()),
                )),
                Some(known) => {
                    return Err(Error::refused(format!(
                        "the dimension `{}` has {} entries in the target and {} in the input",
                        known.name,
                        known.extent(),
                        dimension.extent()
                    ))
                    .help("rename it with `--rename`, or add to a new group with `--into`"));
                }
                None => {}
            }
        }
        Ok(())
    })?;
    tree.change_dimensions(&mut |dimension| {
        if let Some(name) = renamed.get(&(dimension.name.clone(), dimension.size)) {
            dimension.name.clone_from(name);
        } else if let Some(known) = visible(old, "", &dimension.name).filter(|known| known.size == dimension.size) {
            dimension.unlimited = known.unlimited;
        }
    });
    let describers: Vec<String> =
        old.all_variables().iter().flat_map(|(_, it)| tabgrid_engine::cf::references(it)).collect();
    View::map_tree(source, "", tree, &mut |path, variable| {
        let taken = || {
            Error::refused("the target already has it")
                .help(format!("give it another name with `--rename {}=NAME`, or a group with `--into`", variable.name))
        };
        let (group, name) = split_path(path);
        let is_linked = old_groups.get(group).is_some_and(|it| it.links.iter().any(|link| link.name == name));
        let Some(present) = old.find_variable(path) else {
            return if is_linked || old_groups.contains_key(&join_path(group, name)) {
                Err(taken())
            } else {
                Ok(Step::Keep)
            };
        };
        let values = |source: &dyn Source| read_all(source, path, locked.context);
        let may_share =
            (variable.is_coordinate() || describers.contains(&variable.name)) && present.shape() == variable.shape();
        if may_share
            && *recode(variable, present)?.apply(&values(source.as_ref())?)? == *values(locked.dataset.source.as_ref())?
        {
            return Ok(Step::Drop);
        }
        Err(if may_share {
            Error::refused("this coordinate has other values in the target").help("add to a new group with `--into`")
        } else {
            taken()
        })
    })
}
