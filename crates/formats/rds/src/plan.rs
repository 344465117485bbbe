//! The object that a tree becomes, as fixed bytes with slots between them for values.
//!
//! A group whose variables are columns is a data frame. A lone array, whose only companions are its coordinates of
//! text, is written bare with those as `dimnames`. Any other group is a named list.

use tabgrid_core::{
    Attribute, Attributes, ByteOrder, Dimension, Error, Group, Result, ResultExt, Variable, WriteOptions, join_path,
};
use tabgrid_rvector::{Class, Encoder, NA_INTEGER, ORDERED, Storage, VectorType, writable_text};

use crate::attributes::{DIMENSIONS, ESCAPE, NAME, TYPE, is_structural};
use crate::object::{code, flag};
use crate::serialize::{Serializer, code_of};
use crate::tree::DEFAULT_NAME;

pub enum Slot {
    Bytes(Vec<u8>),
    /// The elements of the variable at this path.
    Values(String),
    /// The levels of the factor at this path.
    Levels(String),
}

/// Where a vector stands, which decides what it must say of its dimensions.
#[derive(Clone, Copy)]
enum Role<'a> {
    Column,
    Element,
    /// The whole file, with the root that holds its coordinates.
    Bare(&'a Group),
}

struct Planner<'a> {
    slots: Vec<Slot>,
    out: Serializer,
    options: &'a WriteOptions,
}

pub fn plan(tree: &Group, options: &WriteOptions) -> Result<Vec<Slot>> {
    let mut planner = Planner { slots: Vec::new(), out: Serializer::default(), options };
    match options.options.parse("version")?.unwrap_or(3) {
        version @ (2 | 3) => planner.out.header(version),
        _ => return Err(Error::usage("`version` is 2 or 3")),
    }
    match lone_array(tree) {
        Some(array) => planner.vector("", array, Role::Bare(tree))?,
        None => planner.group("", tree)?,
    }
    planner.slots.push(Slot::Bytes(planner.out.0));
    Ok(planner.slots)
}

fn lone_array(tree: &Group) -> Option<&Variable> {
    let array = tree.variables.iter().find(|variable| variable.dimensions.len() > 1)?;
    let is_label = |other: &Variable| {
        let axes = array.dimensions.iter().filter(|dimension| dimension.name == other.name).count();
        other.is_coordinate()
            && axes == 1
            && other.data_type.is_string()
            && other.attributes.is_empty()
            && other.cells() > 0
    };
    let is_alone = tree.variables.iter().all(|other| other.name == array.name || is_label(other));
    (is_alone && tree.groups.is_empty() && tree.attributes.is_empty()).then_some(array)
}

fn name_of(dimension: &Dimension) -> &str {
    if dimension.anonymous { "" } else { &dimension.name }
}

fn r_size(size: u64) -> Result<u32> {
    i32::try_from(size)
        .map(i32::cast_unsigned)
        .map_err(|_| Error::refused(format!("R cannot hold a dimension of {size}")))
}

fn classes(vector: &VectorType, ordered: bool) -> &'static [&'static str] {
    match vector.class {
        Class::Factor if ordered => &["ordered", "factor"],
        Class::Factor => &["factor"],
        Class::Date => &["Date"],
        Class::Instant(_) => &["POSIXct", "POSIXt"],
        Class::Span(_) => &["difftime"],
        Class::TimeOfDay(_) => &["hms", "difftime"],
        _ if vector.storage == Storage::Integer64 => &["integer64"],
        _ => &[],
    }
}

impl Planner<'_> {
    fn slot(&mut self, slot: Slot) {
        self.slots.extend([Slot::Bytes(std::mem::take(&mut self.out.0)), slot]);
    }

    fn group(&mut self, path: &str, group: &Group) -> Result<()> {
        let rows = group.row_dimension().filter(|_| group.groups.is_empty());
        let names =
            group.variables.iter().map(|it| it.name.as_str()).chain(group.groups.iter().map(|it| it.name.as_str()));
        let names: Vec<&str> = names.collect();
        self.out.begin(code::LIST, flag::HAS_ATTRIBUTES | rows.map_or(0, |_| flag::HAS_CLASS), names.len() as u64);
        for variable in &group.variables {
            self.vector(path, variable, rows.map_or(Role::Element, |_| Role::Column)).in_variable(&variable.name)?;
        }
        group.groups.iter().try_for_each(|child| self.group(&join_path(path, &child.name), child))?;
        self.out.tag("names").texts(&names);
        if let Some(rows) = rows {
            self.out.tag("class").texts(&["data.frame"]);
            let numbered = [NA_INTEGER.cast_unsigned(), r_size(rows.extent())?.wrapping_neg()];
            self.out.tag("row.names").integers(if rows.extent() == 0 { &[] } else { &numbered });
            if !rows.anonymous {
                self.out.tag(DIMENSIONS).texts(&[&rows.name]);
            }
        }
        self.own(&group.attributes, false)?;
        self.out.null();
        Ok(())
    }

    fn vector(&mut self, group: &str, variable: &Variable, role: Role<'_>) -> Result<()> {
        let (path, vector) = (join_path(group, &variable.name), VectorType::of(&variable.data_type)?);
        let classes = classes(&vector, variable.layout.details.get(ORDERED).is_some());
        let is_plain_run = matches!(role, Role::Column) || matches!(&variable.dimensions[..], [only] if only.anonymous);
        let has_attributes = !(is_plain_run && classes.is_empty() && variable.attributes.is_empty());
        let flags = if classes.is_empty() { 0 } else { flag::HAS_CLASS }
            | if has_attributes { flag::HAS_ATTRIBUTES } else { 0 };
        self.out.begin(code_of(vector.storage), flags, variable.cells());
        self.slot(Slot::Values(path.clone()));
        if !is_plain_run {
            self.dimensions(variable, role)?;
        }
        if vector.class == Class::Factor {
            self.out.tag("levels");
            self.slot(Slot::Levels(path));
        }
        self.class(&vector, classes);
        if variable.data_type.is_temporal() && variable.data_type != vector.data_type() {
            self.out.tag(TYPE).texts(&[&variable.data_type.to_string()]);
        }
        self.own(&variable.attributes, vector.class != Class::Plain)?;
        if has_attributes {
            self.out.null();
        }
        Ok(())
    }

    fn class(&mut self, vector: &VectorType, classes: &[&str]) {
        if !classes.is_empty() {
            self.out.tag("class").texts(classes);
        }
        match &vector.class {
            Class::Instant(zone) => self.out.tag("tzone").texts(&[zone]),
            Class::Span(_) | Class::TimeOfDay(_) => self.out.tag("units").texts(&["secs"]),
            _ => {}
        }
    }

    fn dimensions(&mut self, variable: &Variable, role: Role<'_>) -> Result<()> {
        let names: Vec<&str> = variable.dimensions.iter().map(name_of).collect();
        if names.len() < 2 {
            self.out.tag(DIMENSIONS).texts(&names);
            return Ok(());
        }
        self.out.tag("dim").integers(&variable.shape().into_iter().map(r_size).collect::<Result<Vec<_>>>()?);
        let root = if let Role::Bare(root) = role { Some(root) } else { None };
        if names.iter().any(|name| !name.is_empty()) {
            self.out.tag("dimnames").begin(code::LIST, flag::HAS_ATTRIBUTES, names.len() as u64);
            for name in &names {
                match root.and_then(|root| root.find_variable(name)).filter(|labels| labels.is_coordinate()) {
                    Some(labels) => self.vector("", labels, Role::Column)?,
                    None => self.out.null(),
                }
            }
            self.out.tag("names").texts(&names);
            self.out.null();
        }
        if root.is_some() && variable.name != DEFAULT_NAME {
            self.out.tag(NAME).texts(&[&variable.name]);
        }
        Ok(())
    }

    fn own(&mut self, attributes: &Attributes, is_time: bool) -> Result<()> {
        for (name, attribute) in attributes {
            let is_reserved =
                is_structural(name, is_time) || name.is_empty() || name.starts_with('.') || name.starts_with(ESCAPE);
            self.out.tag(&format!("{}{name}", if is_reserved { ESCAPE } else { "" }));
            self.value(name, attribute).map_err(|error| error.at(format!("attribute `{name}`")))?;
        }
        Ok(())
    }

    fn value(&mut self, name: &str, attribute: &Attribute) -> Result<()> {
        let Some(values) = attribute.values() else { return self.value(name, &Attribute::text(attribute.to_text())) };
        let plain = tabgrid_core::values::plain_type(values.data_type()).clone();
        let encoder = Encoder::new(&Variable::column(name, plain), self.options)?;
        let (storage, classes) = (encoder.vector.storage, classes(&encoder.vector, false));
        let flags = if classes.is_empty() { 0 } else { flag::HAS_CLASS | flag::HAS_ATTRIBUTES };
        self.out.begin(code_of(storage), flags, values.len() as u64);
        match storage {
            Storage::Text => self.out.strings(&writable_text(values)?),
            _ => self.out.0.extend_from_slice(&storage.stored(ByteOrder::Big).encode(&encoder.encode(values)?)?),
        }
        self.class(&encoder.vector, classes);
        if !classes.is_empty() {
            self.out.null();
        }
        Ok(())
    }
}
