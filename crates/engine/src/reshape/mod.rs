//! Grids as tables, tables as grids, and links as the things that they point at.

pub(crate) mod grid;
pub(crate) mod links;
mod long;
pub(crate) mod records;
pub(crate) mod spool;

use std::sync::Arc;

use tabgrid_core::{Context, Error, Group, Result, Source};

use crate::{View, cf, select};

/// The groups that have variables, with their paths.
pub(crate) fn filled_groups(tree: &Group) -> Vec<(String, &Group)> {
    tree.walk().into_iter().filter(|(_, group)| !group.variables.is_empty()).collect()
}

/// Whether the tree is what `split` writes: groups named `key=value` or `part-00000`, with variables only in
/// the innermost.
pub(crate) fn is_sharded(tree: &Group) -> bool {
    let is_part = |name: &str| name.strip_prefix("part-").is_some_and(|number| number.parse::<u64>().is_ok());
    let groups = tree.walk();
    groups.len() > 1
        && groups.iter().all(|(path, group)| {
            (path.is_empty() || group.name.contains('=') || is_part(&group.name))
                && (group.variables.is_empty() || group.groups.is_empty())
        })
}

/// The dataset as one table at the root, read by rows.
pub(crate) fn as_table(source: &Arc<dyn Source>, context: &Context) -> Result<Arc<dyn Source>> {
    let tree = source.tree();
    if tree.by_rows && tree.groups.is_empty() {
        return Ok(source.clone());
    }
    if is_sharded(tree) {
        let shards = select::group(source, "**", context)?;
        return View::with_tree(&shards, "", Group { attributes: tree.attributes.clone(), ..shards.tree().clone() });
    }
    let filled = filled_groups(tree);
    match &filled[..] {
        [(path, only)] if only.by_rows => {
            View::with_tree(source, path, Group { groups: Vec::new(), ..(*only).clone() })
        }
        several if several.iter().any(|(_, group)| group.by_rows) => Err(choose_a_group(several)),
        _ => long::long_form(&records::members_as_columns(&cf::decode(source, cf::Calendars::AsText)?)?),
    }
}

pub(crate) fn choose_a_group(groups: &[(String, &Group)]) -> Error {
    let names: Vec<String> =
        groups.iter().take(20).map(|(path, _)| if path.is_empty() { "/".into() } else { path.clone() }).collect();
    Error::refused(format!("it has variables in {} groups, and only one can be taken here", groups.len()))
        .help(format!("choose with `--group` or `--vars`; the groups are: {}", names.join(", ")))
}
