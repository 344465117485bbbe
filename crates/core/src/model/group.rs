//! Groups, and paths through the tree.

use std::cell::Cell;

use crate::{Attributes, Dimension, Error, Options, Result, Variable};

/// The path `group`, then that of each group around it, up to the root.
pub fn outwards(group: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(group), |path| (!path.is_empty()).then(|| split_path(path).0))
}

/// A node of the tree. Paths below it are names joined by `/`; the group's own path is empty.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// Empty for the root.
    pub name: String,
    pub attributes: Attributes,
    /// The dimensions declared here. A variable may also use those of the groups above.
    pub dimensions: Vec<Dimension>,
    pub variables: Vec<Variable>,
    pub row_groups: Vec<RowGroup>,
    pub links: Vec<Link>,
    pub groups: Vec<Group>,
    /// Its values come as rows, through `Source::scan`, rather than as regions.
    pub by_rows: bool,
    /// Facts that only the group's own format understands, keyed `format:fact`.
    pub details: Options,
}

/// A run of rows that is stored together. `Source::statistics` gives its bounds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowGroup {
    pub rows: u64,
    pub stored_bytes: Option<u64>,
}

/// A name that stands for an object elsewhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub name: String,
    pub target: LinkTarget,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkTarget {
    /// A path in the same file, absolute or relative to the link's group. It may lead nowhere.
    Soft(String),
    /// Another name for the object at this absolute path.
    Hard(String),
    External {
        file: String,
        path: String,
    },
}

/// `name` inside the group at `group`.
pub fn join_path(group: &str, name: &str) -> String {
    if group.is_empty() || name.is_empty() { format!("{group}{name}") } else { format!("{group}/{name}") }
}

/// A path's group and its last name.
pub fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

impl Group {
    /// A root that holds these variables and declares their dimensions.
    pub fn of_variables(variables: Vec<Variable>) -> Self {
        let mut root = Self { variables, ..Self::default() };
        root.declare_dimensions();
        root
    }

    pub fn group(&self, path: &str) -> Result<&Self> {
        let mut names = path.split('/').filter(|name| !name.is_empty());
        names.try_fold(self, |group, name| group.groups.iter().find(|child| child.name == name)).ok_or_else(|| {
            let paths: Vec<String> = self.walk().into_iter().skip(1).map(|(path, _)| path).collect();
            Error::unknown("group", path, paths.iter().map(String::as_str))
        })
    }

    /// The group at `path`, made along with its parents if it is missing.
    pub fn make_group(&mut self, path: &str) -> &mut Self {
        path.split('/').filter(|name| !name.is_empty()).fold(self, |group, name| {
            let position = group.groups.iter().position(|child| child.name == name).unwrap_or_else(|| {
                group.groups.push(Self { name: name.into(), ..Self::default() });
                group.groups.len() - 1
            });
            &mut group.groups[position]
        })
    }

    /// The position among this group's own variables of the one named `name`.
    pub fn position(&self, name: &str) -> Result<usize> {
        let names = || self.variables.iter().map(|variable| variable.name.as_str());
        self.search(name).ok_or_else(|| Error::unknown("variable", name, names()))
    }

    /// Callers mostly go through the variables in order, so a search that starts where the last one ended keeps
    /// their loops linear. An index by name would go stale, since `variables` is edited in place everywhere.
    fn search(&self, name: &str) -> Option<usize> {
        thread_local!(static LAST: Cell<usize> = const { Cell::new(0) });
        let (count, last) = (self.variables.len(), LAST.get());
        let found = (last..count).chain(0..last.min(count)).find(|at| self.variables[*at].name == name);
        found.inspect(|at| LAST.set(*at))
    }

    /// The path of the group that holds the variable at `path`, and its position there.
    /// A column's own name may hold a `/`.
    pub fn locate<'a>(&self, path: &'a str) -> Option<(&'a str, usize)> {
        if let Some(position) = self.search(path) {
            return Some(("", position));
        }
        let (name, rest) = path.split_once('/')?;
        let (inner, position) = self.groups.iter().find(|child| child.name == name)?.locate(rest)?;
        Some((&path[..if inner.is_empty() { name.len() } else { name.len() + 1 + inner.len() }], position))
    }

    pub fn find_variable(&self, path: &str) -> Option<&Variable> {
        let (group, position) = self.locate(path)?;
        self.group(group).ok()?.variables.get(position)
    }

    /// The variable at `path`, or an error that offers the nearest name.
    pub fn variable(&self, path: &str) -> Result<&Variable> {
        self.find_variable(path).ok_or_else(|| {
            let all = self.all_variables();
            Error::unknown("variable", path, all.iter().map(|(path, _)| path.as_str()))
        })
    }

    pub fn variable_mut(&mut self, path: &str) -> Option<&mut Variable> {
        let (group, position) = self.locate(path)?;
        self.make_group(group).variables.get_mut(position)
    }

    /// This group and all below it with their paths, parents first.
    pub fn walk(&self) -> Vec<(String, &Self)> {
        let (mut found, mut waiting) = (Vec::new(), vec![(String::new(), self)]);
        while let Some((path, group)) = waiting.pop() {
            waiting.extend(group.groups.iter().rev().map(|child| (join_path(&path, &child.name), child)));
            found.push((path, group));
        }
        found
    }

    /// Calls `visit` on this group and all below it, parents first.
    pub fn visit_mut(&mut self, visit: &mut dyn FnMut(&str, &mut Self) -> Result<()>) -> Result<()> {
        let mut waiting = vec![(String::new(), self)];
        while let Some((path, group)) = waiting.pop() {
            visit(&path, group)?;
            waiting.extend(group.groups.iter_mut().rev().map(|child| (join_path(&path, &child.name), child)));
        }
        Ok(())
    }

    /// Every variable in or below this group with its path, in the order of [`walk`](Self::walk).
    pub fn all_variables(&self) -> Vec<(String, &Variable)> {
        self.variables_of(|_| true)
    }

    /// Those of [`all_variables`](Self::all_variables) that are read by regions, and not as a table's rows.
    pub fn grid_variables(&self) -> Vec<(String, &Variable)> {
        self.variables_of(|group| !group.by_rows)
    }

    fn variables_of(&self, is_wanted: fn(&Self) -> bool) -> Vec<(String, &Variable)> {
        let groups = self.walk().into_iter().filter(|(_, group)| is_wanted(group));
        groups
            .flat_map(|(path, group)| group.variables.iter().map(move |each| (join_path(&path, &each.name), each)))
            .collect()
    }

    /// The path of the group that declares the dimension `name`, as the variable at `path` sees it.
    pub fn scope_of<'a>(&self, path: &'a str, name: &str) -> Option<&'a str> {
        let declares = |group: &Self| group.dimensions.iter().any(|it| it.name == name);
        outwards(self.locate(path)?.0).find(|group| self.group(group).is_ok_and(declares))
    }

    /// The path of the variable that labels the dimension `name`, as seen from the group at `from`.
    pub fn coordinate(&self, from: &str, name: &str) -> Option<String> {
        outwards(from).find_map(|group| {
            let path = join_path(group, name);
            self.find_variable(&path).is_some_and(Variable::is_coordinate).then_some(path)
        })
    }

    /// Calls `change` on every declaration and use of a dimension in or below this group.
    pub fn change_dimensions(&mut self, change: &mut dyn FnMut(&mut Dimension)) {
        let used = self.variables.iter_mut().flat_map(|variable| &mut variable.dimensions);
        self.dimensions.iter_mut().chain(used).for_each(&mut *change);
        self.groups.iter_mut().for_each(|child| child.change_dimensions(change));
    }

    /// Names the anonymous dimensions, and declares every dimension that is used and not yet declared.
    ///
    /// Within a group, anonymous dimensions at the same position and of the same size become one.
    pub fn declare_dimensions(&mut self) {
        self.declare_below(&[]);
    }

    fn declare_below(&mut self, above: &[Dimension]) {
        let mut made: Vec<(usize, Dimension)> = Vec::new();
        for variable in 0..self.variables.len() {
            for axis in 0..self.variables[variable].dimensions.len() {
                let mut used = self.variables[variable].dimensions[axis].clone();
                if used.name.is_empty() {
                    let twin = made.iter().find(|(at, other)| *at == axis && other.size == used.size);
                    used.name = twin.map_or_else(|| self.free_name(axis), |(_, other)| other.name.clone());
                    if twin.is_none() {
                        made.push((axis, used.clone()));
                    }
                    self.variables[variable].dimensions[axis].name.clone_from(&used.name);
                }
                let named = |other: &&Dimension| other.name == used.name;
                let inherited = above.iter().rev().find(named).is_some_and(|it| it.size == used.size && !it.anonymous);
                if !inherited && !self.dimensions.iter().any(|other| named(&other)) {
                    self.dimensions.push(used);
                }
            }
        }
        let visible = [above, &self.dimensions].concat();
        self.groups.iter_mut().for_each(|child| child.declare_below(&visible));
    }

    fn free_name(&self, axis: usize) -> String {
        let stem = format!("dim_{axis}");
        let similar = self.dimensions.iter().filter(|other| other.name.starts_with(&stem)).count();
        let mut candidates = (similar..).map(|n| if n == 0 { stem.clone() } else { format!("{stem}_{n}") });
        let taken = |name: &String| {
            self.dimensions.iter().any(|other| other.name == *name)
                || self.variables.iter().any(|other| other.name == *name)
        };
        candidates.find(|name| !taken(name)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::DataType;

    use super::*;

    fn array(name: &str, shape: &[u64]) -> Variable {
        Variable::new(name, DataType::Int8, shape.iter().copied().map(Dimension::anonymous).collect())
    }

    #[test]
    fn anonymous_dimensions_are_shared_by_position_and_size() {
        let root = Group::of_variables(vec![array("a", &[4, 4]), array("b", &[4]), array("c", &[5])]);
        let names = |name| root.variable(name).unwrap().dimensions.iter().map(|d| d.name.clone()).collect::<Vec<_>>();
        assert_eq!([names("a"), names("b"), names("c")], [vec!["dim_0", "dim_1"], vec!["dim_0"], vec!["dim_0_1"]]);
    }

    #[test]
    fn a_name_may_hold_a_slash() {
        let mut root = Group::default();
        root.make_group("a/b").variables.push(array("m/s", &[1]));
        assert_eq!(root.locate("a/b/m/s"), Some(("a/b", 0)));
    }
}
