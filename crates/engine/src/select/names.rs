//! `--vars`, `--drop` and `--rename`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;
use tabgrid_core::{Attribute, Error, Group, Result, Source, Variable, join_path, split_path};

use crate::{Step, View, cf, fit};

/// In a layout's details: the variable was not asked for, but describes one that was.
pub(crate) const BROUGHT: &str = "tabgrid:brought";

pub(crate) fn expect_variable(tree: &Group, path: &str) -> Result<()> {
    tree.variable(path).map(drop)
}

/// Only the variables in `wanted`, if it names any, in that order and with what describes them; less `dropped`.
pub(crate) fn variables(source: &Arc<dyn Source>, wanted: &[String], dropped: &[String]) -> Result<Arc<dyn Source>> {
    if wanted.is_empty() && dropped.is_empty() {
        return Ok(source.clone());
    }
    let whole = source.tree();
    let paths = |names: &[String]| -> Result<IndexSet<String>> {
        let each = names.iter().map(|name| paths_named(whole, name));
        Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    };
    let (mut kept, dropped) = (paths(wanted)?, paths(dropped)?);
    let asked = kept.len();
    let tables = whole.walk().into_iter().filter(|(_, group)| group.by_rows);
    let indexes = tables.map(|(path, table)| (path, fit::pandas::index_columns(table))).collect();
    let mut next = 0;
    while let Some(path) = kept.get_index(next).cloned() {
        kept.extend(describers(whole, &path, &indexes)?);
        next += 1;
    }
    let mut tree = whole.clone();
    tree.visit_mut(&mut |path, group| {
        let rank = |variable: &Variable| kept.get_index_of(&join_path(path, &variable.name));
        group
            .variables
            .retain(|it| (wanted.is_empty() || rank(it).is_some()) && !dropped.contains(&join_path(path, &it.name)));
        group.variables.sort_by_cached_key(rank);
        for variable in &mut group.variables {
            if rank(variable).is_some_and(|rank| rank >= asked) {
                variable.layout.details.set(BROUGHT, true);
            }
        }
        group.links.retain(|_| wanted.is_empty());
        Ok(())
    })?;
    if !wanted.is_empty() {
        prune(&mut tree);
    }
    View::with_tree(source, "", tree)
}

/// The variable of this path, or all those in the group of this path.
fn paths_named(tree: &Group, name: &str) -> Result<Vec<String>> {
    if tree.find_variable(name).is_some() {
        return Ok(vec![name.into()]);
    }
    let path = name.trim_matches('/');
    match (tree.variable(path), tree.group(path)) {
        (Ok(_), _) => Ok(vec![path.into()]),
        (_, Ok(group)) if !path.is_empty() => {
            Ok(group.all_variables().iter().map(|(own, _)| join_path(path, own)).collect())
        }
        (Err(error), _) => Err(error),
    }
}

/// The coordinates, bounds, grid mapping or pandas index that go with the variable at `path`.
/// `indexes` has the index columns of each table, by its path.
fn describers(tree: &Group, path: &str, indexes: &HashMap<String, Vec<String>>) -> Result<Vec<String>> {
    let (variable, group) = (tree.variable(path)?, tree.locate(path).map_or("", |(group, _)| group));
    let names = indexes.get(group).cloned().unwrap_or_else(|| cf::references(variable));
    let beside = names.iter().map(|name| join_path(group, name)).filter(|path| tree.find_variable(path).is_some());
    let named = variable.dimensions.iter().filter(|dimension| !dimension.anonymous);
    Ok(named.filter_map(|dimension| tree.coordinate(group, &dimension.name)).chain(beside).collect())
}

/// Removes the groups and dimensions that no variable needs.
fn prune(group: &mut Group) {
    group.groups.iter_mut().for_each(prune);
    group.groups.retain(|child| !child.variables.is_empty() || !child.groups.is_empty());
    let all = group.all_variables();
    let used: HashSet<String> = all.iter().flat_map(|(_, it)| &it.dimensions).map(|it| it.name.clone()).collect();
    group.dimensions.retain(|dimension| used.contains(&dimension.name) || group.by_rows);
}

/// Gives variables and dimensions new names. A coordinate and its dimension are renamed together.
pub(crate) fn rename(source: &Arc<dyn Source>, pairs: &[(String, String)]) -> Result<Arc<dyn Source>> {
    if pairs.is_empty() {
        return Ok(source.clone());
    }
    let mut tree = source.tree().clone();
    let renamed = |name: &str| pairs.iter().find(|(old, _)| old == name).map(|(_, new)| new.clone());
    let mut found = HashSet::new();
    tree.change_dimensions(&mut |dimension| {
        let of_coordinate = |(old, _): &&(String, String)| {
            split_path(old).1 == dimension.name && source.tree().find_variable(old).is_none_or(Variable::is_coordinate)
        };
        if let Some((old, new)) = pairs.iter().find(of_coordinate) {
            found.insert(old);
            (dimension.name, dimension.anonymous) = (new.clone(), false);
        }
    });
    pairs
        .iter()
        .filter(|(old, _)| !found.contains(old))
        .try_for_each(|(old, _)| expect_variable(source.tree(), old))?;
    for (_, group) in tree.walk() {
        let mut names = HashSet::new();
        if let Some(twice) = group.dimensions.iter().find(|it| !names.insert(&it.name)) {
            return Err(Error::usage(format!("two dimensions would be named `{}`", twice.name)));
        }
    }
    fit::pandas::rename(&mut tree, &renamed);
    View::map_tree(source, "", tree, &mut |path, variable| {
        variable.name = renamed(path).unwrap_or_else(|| variable.name.clone());
        for key in cf::REFERENCES {
            if let Some(names) =
                variable.text_attribute(key).filter(|names| names.split_whitespace().any(|it| renamed(it).is_some()))
            {
                let names: Vec<String> =
                    names.split_whitespace().map(|name| renamed(name).unwrap_or_else(|| name.into())).collect();
                variable.attributes.insert(key.into(), Attribute::text(names.join(" ")));
            }
        }
        Ok(Step::Keep)
    })
}
