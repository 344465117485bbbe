//! Declarations and attributes as a tree: a structure is a group, a sequence a table, and a grid a variable with
//! its coordinates.

use std::collections::HashMap;

use tabgrid_core::arrow::datatypes::DataType;
use tabgrid_core::values::reinterpret;
use tabgrid_core::{Attribute, Attributes, Dimension, Error, Group, Result, StoredType, Variable, join_path};

use crate::das::Container;
use crate::dds::{Declaration, Kind, integer};
use crate::tokens::unescape;

/// How to ask the server for one variable.
pub struct Address {
    /// Its dotted name in a constraint.
    pub id: String,
    pub declared: StoredType,
}

#[derive(Default)]
pub struct Builder {
    /// By the variable's path in the tree.
    pub addresses: HashMap<String, Address>,
    unlimited: Option<String>,
}

impl Builder {
    pub fn root(&mut self, declarations: &[Declaration], mut attributes: Container) -> Result<Group> {
        let extra = attributes.take("DODS_EXTRA").flatten();
        self.unlimited = extra.get("Unlimited_Dimension").and_then(Attribute::as_text).map(unescape);
        let mut root = self.group("", "", declarations, attributes)?;
        if let ([], [table]) = (&root.variables[..], &root.groups[..])
            && table.by_rows
        {
            // A dataset that is one sequence is that table.
            let mut table = root.groups.remove(0);
            let moved =
                self.addresses.drain().map(|(path, address)| (path[table.name.len() + 1..].to_owned(), address));
            self.addresses = moved.collect();
            table.name.clear();
            table.attributes.extend(root.attributes);
            root = table;
        }
        root.declare_dimensions();
        Ok(root)
    }

    fn group(&mut self, path: &str, prefix: &str, members: &[Declaration], mut attributes: Container) -> Result<Group> {
        let (mut group, mut sizes, mut maps) = (Group::default(), HashMap::new(), Vec::new());
        for member in members {
            let (name, id) = (name_of(member), format!("{prefix}{}", member.name));
            let mut own = attributes.take(&unescape(&member.name));
            match &member.kind {
                Kind::Atomic(_) => group.variables.push(self.variable(path, name, id, member, own, &mut sizes)?),
                _ if !member.dimensions.is_empty() => return Err(unsupported(&name, "an array of structures")),
                Kind::Grid(parts) => {
                    let (array, its_maps) = parts.split_first().ok_or_else(|| unsupported(&name, "an empty grid"))?;
                    let mut array = array.clone();
                    for ((dimension, _), map) in array.dimensions.iter_mut().zip(its_maps) {
                        *dimension = Some(map.name.clone());
                    }
                    let inner = own.take(&unescape(&array.name));
                    own.attributes.extend(inner.flatten());
                    maps.extend(
                        its_maps.iter().map(|map| (format!("{id}.{}", map.name), map, own.take(&unescape(&map.name)))),
                    );
                    let id = format!("{id}.{}", array.name);
                    group.variables.push(self.variable(path, name, id, &array, own, &mut sizes)?);
                }
                Kind::Structure(members) | Kind::Sequence(members) => {
                    let mut inner = self.group(&join_path(path, &name), &format!("{id}."), members, own)?;
                    inner.name = name;
                    if matches!(member.kind, Kind::Sequence(_)) {
                        inner = into_table(inner)?;
                    }
                    group.groups.push(inner);
                }
            }
        }
        // Most servers also declare each map on its own.
        for (id, map, mut own) in maps {
            let name = name_of(map);
            if !self.addresses.contains_key(&join_path(path, &name)) {
                let mut map = map.clone();
                map.dimensions.iter_mut().for_each(|(dimension, _)| *dimension = Some(map.name.clone()));
                own.attributes.extend(attributes.take(&unescape(&map.name)).flatten());
                group.variables.push(self.variable(path, name, id, &map, own, &mut sizes)?);
            }
        }
        group.attributes = group_attributes(attributes);
        Ok(group)
    }

    /// `sizes` are those of the group's dimensions so far.
    fn variable(
        &mut self,
        group: &str,
        name: String,
        id: String,
        declaration: &Declaration,
        attributes: Container,
        sizes: &mut HashMap<String, u64>,
    ) -> Result<Variable> {
        let Kind::Atomic(declared) = &declaration.kind else { return Err(unsupported(&name, "a grid of structures")) };
        let dimensions = declaration.dimensions.iter().map(|(name, size)| match name.as_deref().map(unescape) {
            // The protocol lets one name have two sizes.
            Some(name) if sizes.entry(name.clone()).or_insert(*size) == size => {
                Dimension { unlimited: self.unlimited.as_ref() == Some(&name), ..Dimension::new(name, *size) }
            }
            _ => Dimension::anonymous(*size),
        });
        let mut variable = Variable::new(name, declared.data_type(), dimensions.collect());
        variable.attributes = attributes.flatten();
        if *declared == integer(1, false) {
            settle_sign(&mut variable)?;
        }
        if self.addresses.insert(join_path(group, &variable.name), Address { id, declared: declared.clone() }).is_some()
        {
            return Err(Error::damaged(format!("the server declares `{}` twice", variable.name)));
        }
        Ok(variable)
    }
}

/// A `/` stays escaped, since it would part the path.
fn name_of(declaration: &Declaration) -> String {
    unescape(&declaration.name).replace('/', "%2F")
}

fn unsupported(name: &str, what: &str) -> Error {
    Error::refused(format!("`{name}` is {what}, which cannot be read over OPeNDAP")).help("download the file instead")
}

fn into_table(group: Group) -> Result<Group> {
    if !group.groups.is_empty() || group.variables.iter().any(|variable| !variable.dimensions.is_empty()) {
        return Err(unsupported(&group.name, "a sequence that holds more than plain values"));
    }
    Ok(Group { name: group.name, attributes: group.attributes, ..Group::table(group.variables, None) })
}

/// The protocol's bytes are unsigned. Servers mark NetCDF's signed ones with `_Unsigned = "false"`.
fn settle_sign(variable: &mut Variable) -> Result<()> {
    if variable.text_attribute("_Unsigned").is_some_and(|text| text.eq_ignore_ascii_case("false")) {
        variable.data_type = DataType::Int8;
        variable.attributes.shift_remove("_Unsigned");
    }
    for attribute in variable.attributes.values_mut() {
        if let Attribute::Array { values, .. } = attribute
            && matches!(values.data_type(), DataType::Int8 | DataType::UInt8)
        {
            *values = reinterpret(values, &variable.data_type)?;
        }
    }
    Ok(())
}

/// What no variable claimed. A container such as `NC_GLOBAL` holds the group's own attributes.
fn group_attributes(mut rest: Container) -> Attributes {
    let is_global = |(name, _): &mut (String, Container)| name.to_lowercase().ends_with("global");
    let global: Vec<_> = rest.containers.extract_if(.., is_global).collect();
    global.into_iter().flat_map(|(_, container)| container.flatten()).chain(rest.flatten()).collect()
}
