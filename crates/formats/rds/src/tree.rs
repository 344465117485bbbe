//! A parsed object as a tree. What is no vector is listed with no type, and refused only if it is read.

use std::collections::HashMap;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use tabgrid_core::values::parse_type;
use tabgrid_core::{Context, Dimension, Error, Group, Result, ResultExt, Variable, join_path, limits, unique_names};
use tabgrid_rvector::{Class, ORDERED, Storage, VectorType};

use crate::attributes::{DIMENSIONS, Describer, NAME, TYPE};
use crate::object::{Object, Value};
use crate::vector::Vector;

/// The name of a file's only array, unless it records another.
pub const DEFAULT_NAME: &str = "data";

#[derive(Clone)]
pub struct Content {
    pub vector_type: VectorType,
    pub vector: Vector,
    pub levels: Option<ArrayRef>,
    /// The type that a time had before it was written.
    pub original: Option<DataType>,
}

pub struct Builder<'a> {
    pub describer: Describer<'a>,
    /// The column to read row names into.
    pub row_names: Option<&'a str>,
    pub context: &'a Context,
    /// By path.
    pub contents: HashMap<String, Result<Content>>,
}

fn unreadable(what: &str) -> Error {
    Error::refused(format!("it is {what}, which is not read"))
        .help("leave it out with `--drop`, or choose others with `--vars`")
}

/// Whether a vector read as `found` is still what `original` was written as. R keeps attributes through many changes.
fn is_same_time(original: &DataType, found: &DataType) -> bool {
    original.is_temporal() && VectorType::of(original).is_ok_and(|written| written.data_type() == *found)
}

impl Builder<'_> {
    pub fn root(&mut self, object: &Object) -> Result<Group> {
        let mut root = match &object.value {
            Value::List(elements) => self.list("", object, elements)?,
            Value::Vector(_) => {
                let (mut root, name) = (Group::default(), self.describer.texts(object, NAME)?.pop());
                self.add_array("", &mut root, name.as_deref().unwrap_or(DEFAULT_NAME), object, &[])?;
                root
            }
            Value::Other(what) => {
                return Err(Error::refused(format!("the file holds {what}, and no data frame or array")));
            }
            _ => return Err(Error::refused("the file holds no data frame or array")),
        };
        root.declare_dimensions();
        Ok(root)
    }

    fn list(&mut self, path: &str, object: &Object, elements: &[Object]) -> Result<Group> {
        let (is_frame, mut names) = (self.describer.is(object, "data.frame")?, self.describer.texts(object, "names")?);
        names.resize(elements.len(), String::new());
        let mut group = Group::default();
        if is_frame {
            group = self.frame(path, object, elements, names)?;
        } else {
            let named = |(name, number): (String, u64)| {
                if name.is_empty() { number.to_string() } else { name.replace('/', "_") }
            };
            let names = unique_names(names.into_iter().zip(1..).map(named));
            for (name, element) in names.iter().zip(elements) {
                match &element.value {
                    Value::Null => {}
                    Value::List(inner) => {
                        group
                            .groups
                            .push(Group { name: name.clone(), ..self.list(&join_path(path, name), element, inner)? });
                    }
                    _ => self.add_array(path, &mut group, name, element, &names).in_variable(name)?,
                }
            }
        }
        Ok(Group { attributes: self.describer.own(object, false)?, ..group })
    }

    fn frame(&mut self, path: &str, object: &Object, columns: &[Object], mut names: Vec<String>) -> Result<Group> {
        let labels = object.attribute("row.names");
        let mut rows = labels.and_then(Object::vector).or_else(|| columns.first()?.vector()).map_or(0, |it| it.length);
        let is_numbered = labels.and_then(Object::vector).is_none_or(|labels| labels.storage != Storage::Text);
        let mut labels = labels;
        // Plain row numbers are stored as `NA` and their count.
        if is_numbered
            && rows == 2
            && let Some(&[first, count]) = self.describer.integers(object, "row.names")?.as_deref()
            && first == i64::from(i32::MIN)
        {
            (rows, labels) = (count.unsigned_abs(), None);
        }
        let mut columns: Vec<&Object> = columns.iter().collect();
        match (self.row_names, labels) {
            (Some(name), Some(labels)) => {
                names.insert(0, name.into());
                columns.insert(0, labels);
            }
            (None, Some(_)) if !is_numbered && rows > 0 => {
                self.context.note("the row names are left out; `--in-opt row_names=NAME` reads them as a column");
            }
            _ => {}
        }
        let columns = unique_names(names)
            .into_iter()
            .zip(columns)
            .map(|(name, column)| self.variable(path, &name, column, rows).in_variable(&name));
        let mut table = Group::table(columns.collect::<Result<_>>()?, Some(rows));
        if let [name] = &self.describer.texts(object, DIMENSIONS)?[..] {
            table.change_dimensions(&mut |dimension| *dimension = Dimension::new(name, rows));
        }
        Ok(table)
    }

    /// The variable, without dimensions, for an object that should have this many `cells`.
    fn variable(&mut self, path: &str, name: &str, object: &Object, cells: u64) -> Result<Variable> {
        let mut variable = Variable::column(name, DataType::Null);
        let content = match &object.value {
            Value::Vector(vector) if vector.length == cells => {
                let (vector_type, vector) = self.describer.typed(object, vector)?;
                let levels = (vector_type.class == Class::Factor).then(|| self.describer.levels(object)).transpose()?;
                if self.describer.is(object, "ordered")? {
                    variable.layout.details.set(ORDERED, true);
                }
                (variable.data_type, variable.nullable) = (vector_type.data_type(), vector.storage != Storage::Raw);
                variable.attributes = self.describer.own(object, vector_type.class != Class::Plain)?;
                let original = self.describer.texts(object, TYPE)?.pop().and_then(|name| parse_type(&name).ok());
                let original = original.filter(|original| is_same_time(original, &variable.data_type));
                variable.data_type = original.clone().unwrap_or(variable.data_type);
                Ok(Content { vector_type, vector, levels, original })
            }
            Value::Vector(vector) => {
                Err(unreadable(&format!("a vector of {} values in place of {cells}", vector.length)))
            }
            Value::Other(what) => Err(unreadable(what)),
            _ => Err(unreadable("a list")),
        };
        self.contents.insert(join_path(path, name), content);
        Ok(variable)
    }

    /// Adds an array and its labels. `siblings` are the names that the group's variables have or will have.
    fn add_array(
        &mut self,
        path: &str,
        group: &mut Group,
        name: &str,
        object: &Object,
        siblings: &[String],
    ) -> Result<()> {
        let length = object.vector().map_or(1, |vector| vector.length);
        let dimnames = object.attribute("dimnames");
        let (shape, mut names, labels): (Vec<u64>, _, Vec<&Object>) = match self.describer.integers(object, "dim")? {
            Some(shape) => (
                shape.into_iter().map(|size| size as u64).collect(),
                dimnames.map(|dimnames| self.describer.texts(dimnames, "names")).transpose()?.unwrap_or_default(),
                if let Some(Value::List(labels)) = dimnames.map(|it| &it.value) {
                    labels.iter().collect()
                } else {
                    Vec::new()
                },
            ),
            None => {
                let names = self.describer.texts(object, DIMENSIONS)?;
                let is_scalar = length == 1
                    && names.is_empty()
                    && (object.attribute(DIMENSIONS).is_some() || object.vector().is_none());
                (
                    if is_scalar { Vec::new() } else { vec![length] },
                    names,
                    object.attribute("names").into_iter().collect(),
                )
            }
        };
        let mut variable = self.variable(path, name, object, limits::check_shape(&shape)?)?;
        names.resize(shape.len(), String::new());
        for (axis, (size, mut label)) in shape.into_iter().zip(names).enumerate() {
            let labels = labels.get(axis).filter(|labels| labels.vector().is_some_and(|labels| labels.length == size));
            if label.is_empty() && labels.is_none() {
                variable.dimensions.push(Dimension::anonymous(size));
                continue;
            }
            if label.is_empty() {
                label = if siblings.is_empty() { format!("dim_{axis}") } else { format!("{name}_dim_{axis}") };
            }
            // A dimension is shared only where nothing could be mislabelled by it.
            let is_taken = |label: &String| {
                let mut used = group.dimensions.iter().filter(|other| other.name == *label);
                let is_labelled =
                    self.contents.contains_key(&join_path(path, label)) && !siblings.contains(label) && label != name;
                is_labelled
                    || used.any(|other| labels.is_some() || other.size != Some(size))
                    || (labels.is_some() && (label == name || siblings.contains(label)))
            };
            while is_taken(&label) {
                label.push('_');
            }
            let dimension = Dimension::new(&label, size);
            if let Some(labels) = labels {
                let coordinate = self.variable(path, &label, labels, size)?;
                group.variables.push(Variable { dimensions: vec![dimension.clone()], ..coordinate });
            }
            if !group.dimensions.contains(&dimension) {
                group.dimensions.push(dimension.clone());
            }
            variable.dimensions.push(dimension);
        }
        group.variables.push(variable);
        Ok(())
    }
}
