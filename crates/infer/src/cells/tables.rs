//! The tree of a file of named tables.

use tabgrid_core::{Group, unique_names};

/// A lone table is the root. Several are its groups, in order, with any `/` in a name as `_`.
pub fn tree_of_tables(mut tables: Vec<(String, Group)>) -> Group {
    if tables.len() <= 1 {
        return tables.pop().map_or_else(|| Group::table(Vec::new(), Some(0)), |(_, only)| only);
    }
    let names = unique_names(tables.iter().map(|(name, _)| name.replace('/', "_")));
    let groups = tables.into_iter().zip(names).map(|((_, table), name)| Group { name, ..table });
    Group { groups: groups.collect(), ..Group::default() }
}

/// The position among the tables of the one at the path `group`.
pub fn table_position(tree: &Group, group: &str) -> usize {
    tree.groups.iter().position(|table| table.name == group).unwrap_or(0)
}
