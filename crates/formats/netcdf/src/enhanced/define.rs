//! Has netcdf-c define a tree's groups, dimensions, variables and attributes. No values are written.

use std::ffi::c_int;
use std::sync::Arc;

use tabgrid_core::arrow::array::{Array, ArrayRef, UInt8Array};
use tabgrid_core::arrow::datatypes::DataType;
use tabgrid_core::values::cast_exact;
use tabgrid_core::{
    Attribute, Attributes, ByteOrder, Dimension, Error, Group, Result, ResultExt, StoredType, Variable, WriteOptions,
    join_path,
};
use tabgrid_hdf5::{Form, References, chunks_for, filters_for};

use super::RESERVED;
use super::library::{GLOBAL, GroupId};
use super::user_types::UserTypes;
use crate::kind::FileKind;
use crate::names;
use crate::types::{CHAR, FILL_VALUE, Held};

/// A variable that has been defined.
pub(super) struct Defined {
    pub path: String,
    pub shape: Vec<u64>,
    /// The path of the dimension scale of each axis.
    pub scales: Vec<String>,
    /// A `_FillValue` that its type cannot hold. Old files have them, and netcdf-c reads but does not write them.
    pub odd_fill: Option<Held>,
}

/// A dimension that the group at hand can use.
#[derive(Clone)]
struct Visible {
    dimension: Dimension,
    id: c_int,
    scale: String,
}

struct Definer<'a> {
    kind: FileKind,
    options: &'a WriteOptions,
    types: UserTypes,
    defined: Vec<Defined>,
}

/// Adds `tree` to a file that holds `existing`.
pub(super) fn define(
    root: GroupId,
    tree: &Group,
    existing: &Group,
    kind: FileKind,
    options: &WriteOptions,
) -> Result<Vec<Defined>> {
    let names = [tree, existing].into_iter().flat_map(|group| {
        let variables = group.variables.iter().map(|variable| &variable.name);
        variables.chain(group.dimensions.iter().map(|it| &it.name)).chain(group.groups.iter().map(|it| &it.name))
    });
    let mut definer =
        Definer { kind, options, types: UserTypes::new(root, names.cloned().collect()), defined: Vec::new() };
    definer.group(root, "", tree, Some(existing), Vec::new())?;
    Ok(definer.defined)
}

impl Definer<'_> {
    fn group(
        &mut self,
        id: GroupId,
        path: &str,
        group: &Group,
        existing: Option<&Group>,
        mut visible: Vec<Visible>,
    ) -> Result<()> {
        let see = |dimension: &Dimension, id| Visible {
            dimension: dimension.clone(),
            id,
            scale: join_path(path, &dimension.name),
        };
        let known = existing.map_or(&[][..], |existing| &existing.dimensions);
        for dimension in known {
            visible.push(see(dimension, id.find_dimension(&dimension.name)?));
        }
        for dimension in group.dimensions.iter().filter(|new| known.iter().all(|old| old.name != new.name)) {
            let mut uses = group.variables.iter().flat_map(|variable| &variable.dimensions);
            let unlimited = dimension.unlimited || uses.any(|used| used.unlimited && used.name == dimension.name);
            let defined =
                id.dimension(names::check("dimension", &dimension.name)?, dimension.size.filter(|_| !unlimited))?;
            visible.push(see(&Dimension { unlimited, ..dimension.clone() }, defined));
        }
        self.attributes(id, GLOBAL, &group.attributes, None)?;
        for variable in &group.variables {
            self.options.context.check()?;
            let path = join_path(path, &variable.name);
            self.variable(id, &path, variable, &visible).in_variable(&path)?;
        }
        for child in &group.groups {
            let existing = existing.and_then(|existing| existing.groups.iter().find(|old| old.name == child.name));
            let id = id.group(names::check("group", &child.name)?)?;
            self.group(id, &join_path(path, &child.name), child, existing, visible.clone())?;
        }
        Ok(())
    }

    fn variable(&mut self, group: GroupId, path: &str, variable: &Variable, visible: &[Visible]) -> Result<()> {
        let axes = variable.dimensions.iter().map(|used| {
            let found = visible.iter().rfind(|it| (&it.dimension.name, it.dimension.size) == (&used.name, used.size));
            found.ok_or_else(|| Error::refused(format!("the dimension `{}` has two sizes", used.name)))
        });
        let axes: Vec<&Visible> = axes.collect::<Result<_>>()?;
        let stored = variable.stored_type()?;
        let (nc_type, form) = self.types.of(&stored)?;
        let ids: Vec<c_int> = axes.iter().map(|axis| axis.id).collect();
        let id = group.variable(names::check("variable", &variable.name)?, nc_type, &ids)?;
        let dimensions = axes.iter().map(|axis| axis.dimension.clone()).collect();
        if let Some(chunks) = chunks_for(&Variable { dimensions, ..variable.clone() }) {
            // netcdf-c allows no filters on values of variable length.
            let width = (!form.has_pointers()).then(|| form.size());
            let filters = width.map(|width| filters_for(variable, Some(width), &chunks)).unwrap_or_default();
            group.chunk(id, &chunks, &filters)?;
        }
        self.attributes(group, id, &variable.attributes, Some(&stored))?;
        let scales = axes.iter().map(|axis| axis.scale.clone()).collect();
        let odd_fill = variable.attributes.get(FILL_VALUE).filter(|fill| fill_of(fill, &stored.data_type()).is_none());
        let odd_fill = odd_fill.map(|fill| Held::of(fill, self.kind)).transpose()?;
        self.defined.push(Defined { path: path.to_owned(), shape: variable.shape(), scales, odd_fill });
        Ok(())
    }

    /// `own_type` is the type of the variable that they belong to.
    fn attributes(
        &mut self,
        group: GroupId,
        owner: c_int,
        attributes: &Attributes,
        own_type: Option<&StoredType>,
    ) -> Result<()> {
        for (name, value) in attributes {
            let forbidden = names::check("attribute", name).err();
            if RESERVED.contains(&name.as_str()) || (forbidden.is_some() && self.options.lossy) {
                self.options
                    .context
                    .note(format!("the attribute `{name}` is left out: NetCDF does not allow that name"));
                continue;
            }
            forbidden.map_or(Ok(()), Err)?;
            let fill = match own_type.filter(|_| name == FILL_VALUE) {
                Some(stored) => match fill_of(value, &stored.data_type()) {
                    Some(fill) => Some((stored, fill)),
                    None => continue,
                },
                None => None,
            };
            let put = || {
                let (nc_type, form, values) = match fill {
                    Some((stored, fill)) => self.typed(stored, fill)?,
                    None => self.held(Held::of(value, self.kind)?)?,
                };
                group.attribute(owner, name, nc_type, values.len(), &form.encode(&values, &References::default())?)
            };
            put().map_err(|error| error.at(format!("attribute `{name}`")))?;
        }
        Ok(())
    }

    fn held(&mut self, held: Held) -> Result<(c_int, Form, ArrayRef)> {
        match held {
            Held::Chars(bytes) => {
                Ok((CHAR as c_int, Form::Plain(StoredType::of(&DataType::UInt8)?), Arc::new(UInt8Array::from(bytes))))
            }
            Held::Numbers(atomic, values) => self.typed(&atomic.stored(ByteOrder::NATIVE), values),
            Held::Other(stored, values) => self.typed(&stored, values),
        }
    }

    fn typed(&mut self, stored: &StoredType, values: ArrayRef) -> Result<(c_int, Form, ArrayRef)> {
        self.types.of(stored).map(|(nc_type, form)| (nc_type, form, values))
    }
}

/// A `_FillValue` in its variable's type, if that type holds it.
fn fill_of(fill: &Attribute, data_type: &DataType) -> Option<ArrayRef> {
    let values = fill.values().filter(|values| values.len() == 1 && values.null_count() == 0)?;
    let alike = values.data_type().is_string() == data_type.is_string();
    cast_exact(values, data_type).ok().filter(|_| alike)
}
