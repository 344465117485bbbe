//! Python's frames and arrays as datasets.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatchReader};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tabgrid::core::values::cast_exact;
use tabgrid::core::{Attributes, Region, ResultExt, Source, batch_of, join_path};
use tabgrid::{Dimension, Error, Group, InMemory, Result, Variable};

use crate::capsule;
use crate::handle::Handle;
use crate::numpy::{Given, GivenAttribute};
use crate::running::{Running, call_back, raised};

/// All rows of an Arrow stream. They are not copied.
#[pyfunction]
pub fn from_stream(capsule: &Bound<'_, PyCapsule>) -> PyResult<Handle> {
    let (reader, running) = (capsule::reader(capsule)?, Running::default());
    let schema = reader.schema();
    let read = |context: &tabgrid::Context| reader.map(|batch| context.check().and(Ok(batch?))).collect();
    Ok(Handle::of(InMemory::table(&schema, running.run(capsule.py(), read)?), &running))
}

/// A table of named arrays of one length.
#[pyfunction]
pub fn from_columns(columns: Vec<(String, Given)>) -> PyResult<Handle> {
    let describe = |(name, given): &(String, Given)| Variable {
        nullable: given.values.null_count() > 0,
        stored: given.stored.clone(),
        ..Variable::new(name, given.values.data_type().clone(), Vec::new())
    };
    let table = Group::table(columns.iter().map(describe).collect(), None);
    let rows = columns.first().map_or(0, |(_, given)| given.values.len());
    let batch = batch_of(&table.schema(), columns.into_iter().map(|(_, it)| it.values).collect(), rows);
    Ok(Handle::of_rows(table, vec![batch.map_err(raised)?], &Running::default()))
}

type GivenAttributes = Vec<(String, GivenAttribute)>;

/// As `tabgrid._values.GivenVariable`.
#[derive(FromPyObject)]
pub struct GivenVariable {
    group: String,
    name: String,
    /// The name or none, the size, and whether it is unlimited.
    dimensions: Vec<(Option<String>, u64, bool)>,
    sample: Given,
    nullable: bool,
    attrs: GivenAttributes,
    chunks: Option<Vec<u64>>,
    read: Py<PyAny>,
}

/// Arrays that Python slices on request, so that lazy ones are never whole in memory.
struct Arrays {
    tree: Group,
    readers: HashMap<String, Py<PyAny>>,
}

impl Source for Arrays {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let (variable, reader) = (self.tree.variable(path)?, &self.readers[path]);
        let bounds: Vec<_> = region.iter().map(|range| (range.start, range.end)).collect();
        let Given { values, .. } = call_back(|py| reader.bind(py).call1((bounds,))?.extract()).in_variable(path)?;
        if values.len() as u64 != region.cells() || (values.null_count() > 0 && !variable.nullable) {
            return Err(
                Error::usage("a slice of it has another shape, or a mask that the whole lacks").in_variable(path)
            );
        }
        cast_exact(&values, &variable.data_type).in_variable(path)
    }
}

/// A tree of groups, each with its attributes, and the arrays in them.
#[pyfunction]
pub fn from_arrays(groups: Vec<(String, GivenAttributes)>, variables: Vec<GivenVariable>) -> Handle {
    let attributes = |given: GivenAttributes| given.into_iter().map(|(name, it)| (name, it.0)).collect::<Attributes>();
    let (mut tree, mut readers) = (Group::default(), HashMap::new());
    for (path, given) in groups {
        tree.make_group(&path).attributes = attributes(given);
    }
    for given in variables {
        let dimensions = given.dimensions.into_iter().map(|(name, size, unlimited)| Dimension {
            unlimited,
            ..name.map_or(Dimension::anonymous(size), |name| Dimension::new(name, size))
        });
        let mut variable = Variable::new(&given.name, given.sample.values.data_type().clone(), dimensions.collect());
        (variable.stored, variable.nullable) = (given.sample.stored, given.nullable);
        (variable.attributes, variable.layout.chunks) = (attributes(given.attrs), given.chunks);
        tree.make_group(&given.group).variables.push(variable);
        readers.insert(join_path(&given.group, &given.name), given.read);
    }
    tree.declare_dimensions();
    Handle::of(Arc::new(Arrays { tree, readers }), &Running::default())
}
