//! Reads, sets and removes attributes.

use arrow::datatypes::DataType;
use serde_json::Value;
use tabgrid_core::values::from_json;
use tabgrid_core::{
    Attribute, AttributeSupport, Attributes, Change, Context, Error, Group, Result, ResultExt, join_path,
};
use tabgrid_engine::{Query, Target, View, attribute_edits};

use super::locked::Locked;

/// Whose attributes or values: the root's, unless a group or a variable in it is named.
#[derive(Clone, Debug, Default)]
pub struct Owner {
    pub group: Option<String>,
    pub variable: Option<String>,
}

impl Owner {
    pub(super) fn path(&self) -> String {
        let [group, variable] =
            [&self.group, &self.variable].map(|name| name.as_deref().unwrap_or_default().trim_matches('/'));
        join_path(group, variable)
    }

    fn attributes<'a>(&self, tree: &'a Group) -> Result<&'a Attributes> {
        match (tree.variable(&self.path()), tree.group(&self.path())) {
            (Ok(variable), _) => Ok(&variable.attributes),
            (_, Ok(group)) => Ok(&group.attributes),
            (Err(error), _) if self.variable.is_some() => Err(error),
            (_, Err(error)) => Err(error),
        }
    }
}

fn no_such(name: &str, attributes: &Attributes) -> Error {
    Error::unknown("attribute", name, attributes.keys().map(String::as_str))
}

/// The attribute `name` as JSON, or all of them as an object.
pub fn attr_get(query: &Query, owner: &Owner, name: Option<&str>, context: &Context) -> Result<Value> {
    let dataset = query.open_as(false, context)?;
    let attributes = owner.attributes(dataset.tree()).in_file(&dataset.name)?;
    match name {
        Some(name) => {
            attributes.get(name).map(Attribute::to_json).ok_or_else(|| no_such(name, attributes)).in_file(&dataset.name)
        }
        None => Ok(Value::Object(attributes.iter().map(|(name, value)| (name.clone(), value.to_json())).collect())),
    }
}

/// An attribute from JSON, or else from plain text. With a `data_type`, its values must fit that.
pub fn parse_attribute(text: &str, data_type: Option<&DataType>) -> Result<Attribute> {
    let value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    let loses_digits = value.is_f64() && text.trim().trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    match data_type {
        Some(wanted) if wanted.is_string() && !value.is_array() => Ok(Attribute::text(value.as_str().unwrap_or(text))),
        Some(wanted) => {
            from_json(&value, Some(wanted)).map(|(values, shape)| Attribute::Array { values, shape, stored: None })
        }
        None if loses_digits => Ok(Attribute::text(text)),
        None => Ok(Attribute::from_json(value)),
    }
}

/// Sets an attribute, whatever type it had before.
pub fn attr_set(target: &Target, owner: &Owner, name: &str, value: &Attribute, context: &Context) -> Result<()> {
    edit(target, owner, name, Some(value), context).in_file(tabgrid_storage::display_name(&target.path))
}

pub fn attr_remove(target: &Target, owner: &Owner, name: &str, context: &Context) -> Result<()> {
    edit(target, owner, name, None, context).in_file(tabgrid_storage::display_name(&target.path))
}

fn edit(target: &Target, owner: &Owner, name: &str, value: Option<&Attribute>, context: &Context) -> Result<()> {
    let locked = Locked::open(target, context)?;
    let (path, stored) = (owner.path(), owner.attributes(locked.tree())?);
    if locked.holds.attributes == AttributeSupport::None {
        return Err(Error::refused(format!("{} has no attributes", locked.format.name))
            .help("convert it to Parquet, HDF5, NetCDF or Zarr first"));
    }
    if value.is_none() && !stored.contains_key(name) {
        return Err(no_such(name, stored));
    }
    // A fill value means nothing in any type but its variable's.
    let fill_type =
        locked.tree().find_variable(&path).map(|it| &it.data_type).filter(|it| it.is_numeric() && name == "_FillValue");
    let typed = value
        .zip(fill_type)
        .map(|(value, data_type)| parse_attribute(&value.to_json().to_string(), Some(data_type)))
        .transpose()?;
    let edits = attribute_edits(stored, name, typed.as_ref().or(value), &locked.holds)?;
    let rewritten = || {
        let mut tree = locked.tree().clone();
        let attributes = match tree.variable_mut(&path) {
            Some(variable) => &mut variable.attributes,
            None => &mut tree.make_group(&path).attributes,
        };
        for edit in edits.iter().cloned() {
            match edit.value {
                Some(value) => attributes.insert(edit.name, value),
                None => attributes.shift_remove(&edit.name),
            };
        }
        View::with_tree(&locked.dataset.source, "", tree)
    };
    locked.apply(&Change::Attributes { path: path.clone(), edits: edits.clone() }, |_| Ok(()), rewritten)
}
