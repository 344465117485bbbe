//! `--group`, and the lone table that a selection means without it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use indexmap::IndexSet;
use tabgrid_core::{Context, Error, Group, Result, Source, Variable, join_path};

use super::BROUGHT;
use crate::many::{Members, join_tables};
use crate::{Dataset, Step, View, hive, reshape};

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
    let tables = reshape::filled_groups(tree);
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
