//! `--group`, `--vars`, `--drop`, `--rename` and `--types`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::DataType;
use indexmap::IndexSet;
use tabgrid_core::values::{cast_exact, cast_lossy};
use tabgrid_core::{Attribute, Context, Error, Group, Result, Source, Variable, join_path, split_path};

use crate::many::{Members, join_tables};
use crate::{Dataset, Step, View, cf, fit, hive, reshape};

/// In a layout's details: the variable was not asked for, but describes one that was.
pub(crate) const BROUGHT: &str = "tabgrid:brought";

pub(crate) fn expect_variable(tree: &Group, path: &str) -> Result<()> {
    tree.variable(path).map(drop)
}

/// The group at `path` as the root, or, for a glob, all groups that match it as one table.
pub(crate) fn group(source: &Arc<dyn Source>, path: &str, context: &Context) -> Result<Arc<dyn Source>> {
    let path = path.trim_matches('/');
    let tree = source.tree();
    if tree.group(path).is_ok() || !path.contains(['*', '?', '[']) {
        return subtree(source, path);
    }
    let pattern = glob::Pattern::new(path).map_err(Error::usage)?;
    let options = glob::MatchOptions { require_literal_separator: true, ..Default::default() };
    let matching = tree
        .walk()
        .into_iter()
        .filter(|(path, group)| pattern.matches_with(path, options) && !group.variables.is_empty());
    let mut paths: Vec<String> = matching.map(|(path, _)| path).collect();
    if paths.is_empty() {
        return Err(Error::usage(format!("no group with variables matches `{path}`")));
    }
    paths.sort_by(|a, b| natord::compare(a, b));
    let keys = paths.iter().map(|path| hive::keys_in(path)).collect();
    let (source, own_context) = (source.clone(), context.clone());
    let opener = move |position: usize, _: &[(String, DataType)]| {
        let own = Group { groups: Vec::new(), ..source.tree().group(&paths[position])?.clone() };
        Dataset::new(format!("group `{}`", paths[position]), View::with_tree(&source, &paths[position], own)?)
            .table(&own_context)
    };
    join_tables(Members::survey(keys, Arc::new(opener), context)?)
}

/// The group at `path` as the root, with the coordinates that it uses from the groups above.
fn subtree(source: &Arc<dyn Source>, path: &str) -> Result<Arc<dyn Source>> {
    let whole = source.tree();
    let mut tree = Group { name: String::new(), ..whole.group(path)?.clone() };
    let all = tree.all_variables();
    let mut origins: HashMap<_, _> =
        all.iter().map(|(own, _)| (own.clone(), (join_path(path, own), Step::Keep))).collect();
    let used: IndexSet<_> =
        all.iter().flat_map(|(_, it)| &it.dimensions).map(|it| (it.name.clone(), it.size)).collect();
    for (name, size) in used {
        let Some(outer) = whole.coordinate(path, &name).filter(|_| !origins.contains_key(&name) && !tree.by_rows)
        else {
            continue;
        };
        let mut coordinate = whole.variable(&outer)?.clone();
        if coordinate.dimensions[0].size == size {
            coordinate.layout.details.set(BROUGHT, true);
            tree.variables.push(coordinate);
            origins.insert(name, (outer, Step::Keep));
        }
    }
    tree.declare_dimensions();
    Ok(View::over(source, path, tree, origins))
}

/// For a file whose only content is one table in a group, or hive-named groups, that table as the root.
pub(crate) fn lone_table(source: &Arc<dyn Source>, vars: &[String], context: &Context) -> Result<Arc<dyn Source>> {
    let tree = source.tree();
    let by_path = !vars.is_empty() && vars.iter().all(|name| tree.find_variable(name).is_some());
    let tables: Vec<_> = tree.walk().into_iter().filter(|(_, group)| !group.variables.is_empty()).collect();
    match &tables[..] {
        _ if by_path || tree.by_rows => Ok(source.clone()),
        [(path, only)] if only.by_rows => subtree(source, path),

        _ if reshape::is_sharded(tree) => reshape::as_table(source, context),
        _ => Ok(source.clone()),
    }
}

/// For a file whose only content is a compound dataset, its table if any member `is_named`.
pub(crate) fn lone_compound(
    source: &Arc<dyn Source>,
    is_named: &dyn Fn(&str) -> bool,
    context: &Context,
) -> Result<Arc<dyn Source>> {
    let all = source.tree().all_variables();
    match &all[..] {
        [(path, Variable { data_type: DataType::Struct(members), .. })]
            if members.iter().any(|it| it.name() != path && is_named(it.name())) =>
        {
            reshape::as_table(source, context)
        }
        _ => Ok(source.clone()),
    }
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

/// Casts the named variables that exist. Asking for a narrower float is asking to round; nothing else may change.
pub(crate) fn retype(source: &Arc<dyn Source>, types: &[(String, DataType)]) -> Result<Arc<dyn Source>> {
    // A text source has the wanted type already, but its spelling as typed may be that of another.
    let differs = |(path, wanted): &(String, DataType)| {
        source.tree().find_variable(path).is_some_and(|it| it.data_type != *wanted || it.as_typed.is_some())
    };
    if !types.iter().any(differs) {
        return Ok(source.clone());
    }
    View::map(source, &mut |path, variable| {
        let Some((_, wanted)) = types.iter().find(|pair| pair.0 == path && differs(pair)) else {
            return Ok(Step::Keep);
        };
        let (wanted, rounds) = (wanted.clone(), wanted.is_floating() && variable.data_type.is_floating());
        let cast = Step::convert({
            let wanted = wanted.clone();
            move |values| if rounds { round(values, &wanted) } else { cast_exact(values, &wanted) }
        });
        variable.nullable |= variable.data_type.is_floating() && !wanted.is_floating();
        cf::retype_fills(variable, &cast, &wanted)?;
        variable.retype(wanted);
        Ok(cast)
    })
}

/// Rounds floats, but never a finite one to infinity.
fn round(values: &arrow::array::ArrayRef, to: &DataType) -> Result<arrow::array::ArrayRef> {
    use arrow::array::AsArray;
    let rounded = cast_lossy(values, to)?;
    let (before, after) = (cast_lossy(values, &DataType::Float64)?, cast_lossy(&rounded, &DataType::Float64)?);
    let [before, after] = [&before, &after].map(|it| it.as_primitive::<arrow::datatypes::Float64Type>().iter());
    match before.zip(after).position(|pair| matches!(pair, (Some(a), Some(b)) if a.is_finite() && !b.is_finite())) {
        Some(row) => cast_exact(&values.slice(row, 1), to),
        None => Ok(rounded),
    }
}
