//! Fitting the tree: tables, groups, links, names and ranks.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tabgrid_core::{Dimension, Error, Feed, Group, Kind, Parts, Result, Scan, Source, StoredType, Structure, Variable};

use super::{Fit, list};
use crate::reshape::{as_table, choose_a_group, filled_groups, is_sharded, links};
use crate::select::BROUGHT;
use crate::{Step, View};

impl Fit<'_> {
    pub(super) fn structure(&mut self, source: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
        let source = if self.holds.links { source.clone() } else { self.without_links(source)? };
        let filled = filled_groups(source.tree()).len();
        match self.holds.structure {
            Structure::Tables if filled > 1 && !is_sharded(source.tree()) => self.tables(&source),
            Structure::Tables if source.tree().groups.iter().any(|child| child.by_rows) => Ok(source),
            Structure::Table | Structure::Tables => as_table(&source, self.context),
            Structure::Array => {
                let flat = self.flatten(&source)?;
                self.one_array(&flat)
            }
            Structure::Variables => self.flatten(&source),
            Structure::Tree => {
                let all = source.tree().all_variables();
                match all.iter().find(|(_, variable)| {
                    variable.name.contains('/') || [".", "..", ""].contains(&variable.name.as_str())
                }) {
                    Some((path, _)) => {
                        Err(Error::refused(format!("in {} this name would be read as a path", self.format))
                            .in_variable(path)
                            .help(format!("give it another with `--rename '{path}=NAME'`")))
                    }
                    None => Ok(source.clone()),
                }
            }
        }
    }

    /// Makes dimensions of the axes of a stored array type, as NumPy does, for a grid format with no such type.
    pub(super) fn spread_arrays(&self, source: Arc<dyn Source>) -> Result<Arc<dyn Source>> {
        let (tree, holds) = (source.tree(), self.holds);
        let become_fields = holds.structure == Structure::Array && tree.variables.len() > 1;
        let has_arrays = |group: &Group| {
            !group.by_rows && group.variables.iter().any(|it| matches!(it.stored, Some(StoredType::Array { .. })))
        };
        let needless = holds.feed == Feed::Rows || holds.types.has(Kind::FixedList) || become_fields;
        if needless || !tree.walk().iter().any(|(_, group)| has_arrays(group)) {
            return Ok(source);
        }
        let spread = View::map_tree(&source, "", tree.clone(), &mut |_, variable| {
            let Some(StoredType::Array { shape, element }) = variable.stored.clone() else { return Ok(Step::Keep) };
            let (&size, inner) = shape.split_first().ok_or_else(|| Error::damaged("its array type has no shape"))?;
            let stored = if inner.is_empty() { *element } else { StoredType::Array { shape: inner.to_vec(), element } };
            variable.retype(stored.data_type());
            variable.stored = Some(stored);
            variable.dimensions.push(Dimension::anonymous(size));
            variable.layout.chunks.iter_mut().for_each(|chunks| chunks.push(size));
            Ok(Step::Split(size, Arc::new(|lists| StoredType::flatten(lists, 1))))
        })?;
        self.spread_arrays(spread)
    }

    fn without_links(&mut self, source: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
        let followed = links::follow(source)?;
        let groups = followed.tree().walk();
        let left: Vec<_> = groups
            .iter()
            .flat_map(|(path, it)| it.links.iter().map(|link| tabgrid_core::join_path(path, &link.name)))
            .collect();
        if !left.is_empty() {
            self.notes.push(format!(
                "{} has no links, and these lead to nothing that can be copied: {}",
                self.format,
                list(&left)
            ));
        }
        Ok(followed)
    }

    /// Each group that has variables as a table of the root.
    fn tables(&mut self, source: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
        let (mut tree, mut tables) =
            (Group { attributes: source.tree().attributes.clone(), ..Group::default() }, HashMap::new());
        let filled = filled_groups(source.tree());
        let names = filled.iter().map(|(path, _)| if path.is_empty() { "data".into() } else { path.replace('/', "_") });
        for ((path, group), name) in filled.iter().zip(tabgrid_core::unique_names(names)) {
            let own = View::with_tree(source, path, Group { groups: Vec::new(), ..(*group).clone() })?;
            let table = as_table(&own, self.context).map_err(|error| error.at(format!("group `/{path}`")))?;
            tree.groups.push(Group { name: name.clone(), ..table.tree().clone() });
            tables.insert(name, table);
        }
        Ok(Arc::new(Tables { tree, tables }))
    }

    /// All variables at the root. Their names must tell them apart.
    fn flatten(&mut self, source: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
        let tree = source.tree();
        let filled = filled_groups(tree);
        if tree.groups.is_empty() {
            return Ok(source.clone());
        }
        if is_sharded(tree) || filled.iter().any(|(_, group)| group.by_rows) {
            return as_table(source, self.context);
        }
        let (all, mut names) = (tree.all_variables(), HashSet::new());
        if !all.iter().all(|(_, variable)| names.insert(&variable.name)) {
            return Err(choose_a_group(&filled));
        }
        if filled.iter().filter(|(_, group)| !group.variables.iter().all(is_brought)).count() > 1 {
            self.lose("", format!("{} has no groups", self.format), "choose one with `--group`")?;
        }
        let origins = all.iter().map(|(path, variable)| (variable.name.clone(), (path.clone(), Step::Keep))).collect();
        let mut flat = Group::of_variables(all.iter().map(|(_, variable)| (*variable).clone()).collect());
        flat.attributes = tree.walk().into_iter().flat_map(|(_, group)| group.attributes.clone()).collect();
        Ok(View::over(source, "", flat, origins))
    }

    /// One variable, or the columns of a table, which are combined once their types are fitted.
    fn one_array(&mut self, source: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
        let mut tree = source.tree().clone();
        let (brought, asked): (Vec<_>, Vec<_>) = tree.variables.drain(..).partition(is_brought);
        let names = |variables: &[Variable]| variables.iter().map(|it| it.name.clone()).collect::<Vec<_>>();
        if !brought.is_empty() {
            self.notes.push(format!(
                "{} holds one array, so these are left out: {}",
                self.format,
                list(&names(&brought))
            ));
        }
        tree.variables = asked;
        if tree.variables.is_empty() || (tree.variables.len() > 1 && tree.row_dimension().is_none()) {
            return Err(Error::refused(format!(
                "{} holds one array, and there are {} variables",
                self.format,
                tree.variables.len()
            ))
            .help(format!("choose one with `--vars`: {}", list(&names(&tree.variables)))));
        }
        View::with_tree(source, "", tree)
    }

    pub(super) fn check_ranks(&self, tree: &Group) -> Result<()> {
        let (least, most) = self.holds.ranks;
        let all = tree.all_variables();
        // Beside an array, its coordinates and scalars need not have its rank.
        let describes =
            |it: &Variable| all.len() > 1 && (it.is_coordinate() || it.dimensions.is_empty() || is_brought(it));
        let fits = |it: &Variable| (least..=most).contains(&it.dimensions.len()) || describes(it);
        match all.iter().find(|(_, it)| self.holds.feed == Feed::Regions && !fits(it)) {
            Some((path, variable)) => {
                let cause = format!(
                    "it has {} dimensions, and {} holds {least} to {most}",
                    variable.dimensions.len(),
                    self.format
                );
                Err(Error::refused(cause)
                    .in_variable(path)
                    .help("cut it down with `--slice`, or leave it out with `--drop`"))
            }
            None => Ok(()),
        }
    }
}

fn is_brought(variable: &Variable) -> bool {
    variable.layout.details.get(BROUGHT).is_some()
}

/// Separate tables as the groups of one root.
struct Tables {
    tree: Group,
    tables: HashMap<String, Arc<dyn Source>>,
}

impl Source for Tables {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        self.tables
            .get(group)
            .ok_or_else(|| Error::unknown("table", group, self.tables.keys().map(String::as_str)))?
            .scan("", scan)
    }
}
