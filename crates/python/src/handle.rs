//! An open dataset: its tree, its variables, and its rows.

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::DataType;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use tabgrid::core::{Part, Scan, Source, batch_of, parse_size};
use tabgrid::engine::{batches_in_order, drive_parts, with_settled_types};
use tabgrid::{Context, Dataset, Group, InMemory, Query, Result};

use crate::array::Array;
use crate::blocks::Cache;
use crate::capsule::{self, Batches, Rows};
use crate::cluster::{self, Cursor, Outline};
use crate::flags::Flags;
use crate::numpy::attribute_objects;
use crate::running::{Running, raised};

#[pyclass(frozen, module = "tabgrid._native")]
pub struct Handle {
    /// As first opened. The types of a large text file are settled only once something depends on them.
    opened: Dataset,
    query: Query,
    settled: OnceLock<Dataset>,
    table: OnceLock<Dataset>,
    cursor: Cursor,
    cache: Arc<Cache>,
    pub running: Running,
}

#[pyfunction]
pub fn open(flags: &Bound<'_, PyDict>) -> PyResult<Handle> {
    let (py, mut flags) = (flags.py(), Flags::new(flags)?);
    let (query, as_table, running) = (flags.query()?, flags.or_default("table")?, flags.finish()?);
    let opened = running.run(py, |context| {
        if as_table {
            return query.open(context)?.table(context);
        }
        with_settled_types(|settled| query.open_as(settled, context))?.with_hard_links_followed()
    })?;
    Ok(Handle { query, ..Handle::new(opened, &running) })
}

#[pyfunction]
pub fn open_sql(text: &str, flags: &Bound<'_, PyDict>) -> PyResult<Handle> {
    let (py, flags) = (flags.py(), Flags::new(flags)?);
    let (reading, running) = (flags.reading(Query::default())?, flags.finish()?);
    Ok(Handle::new(running.run(py, |context| tabgrid::open_sql(text, &reading, context))?, &running))
}

impl Handle {
    fn new(opened: Dataset, running: &Running) -> Self {
        Self {
            query: Query::of(opened.source.clone()),
            opened,
            settled: OnceLock::new(),
            table: OnceLock::new(),
            cursor: Cursor::default(),
            cache: Arc::default(),
            running: running.clone(),
        }
    }

    pub fn of(source: Arc<dyn Source>, running: &Running) -> Self {
        Self::new(Dataset::new("the data", source), running)
    }

    pub fn of_rows(table: Group, batches: Vec<RecordBatch>, running: &Running) -> Self {
        Self::of(InMemory::rows(table, batches), running)
    }

    fn settle(&self, context: &Context) -> Result<&Dataset> {
        if !self.opened.provisional {
            return Ok(&self.opened);
        }
        once(&self.settled, || self.query.open(context))
    }

    /// With types that hold for every row.
    pub fn settled(&self, py: Python<'_>) -> PyResult<&Dataset> {
        let known = if self.opened.provisional { self.settled.get() } else { Some(&self.opened) };
        known.map_or_else(|| self.running.run(py, |context| self.settle(context)), Ok)
    }

    fn as_table(&self, context: &Context) -> Result<&Dataset> {
        once(&self.table, || self.settle(context)?.table(context))
    }

    fn table(&self, py: Python<'_>) -> PyResult<&Dataset> {
        self.table.get().map_or_else(|| self.running.run(py, |context| self.as_table(context)), Ok)
    }

    fn rows(&self, py: Python<'_>) -> PyResult<(&Group, Rows)> {
        let (table, context) = (self.table(py)?, self.running.context.clone());
        let source = table.source.clone();
        let start = move || -> Result<Rows> {
            Ok(Box::new(batches_in_order(&context, source.scan("", &Scan::all(&context, source.tree()))?)?))
        };
        // Some consumers open a stream only for its schema, so nothing is read before a batch is drawn.
        let rows =
            std::iter::once_with(start).flat_map(|it| it.unwrap_or_else(|error| Box::new([Err(error)].into_iter())));
        Ok((table.tree(), Box::new(rows)))
    }

    pub fn one_batch(&self) -> Result<RecordBatch> {
        let (tree, batches) = read_table(self.as_table(&self.running.context)?, false, &self.running.context)?;
        Ok(concat_batches(&tree.schema(), &batches)?)
    }
}

fn once<T>(slot: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    slot.get().map_or_else(|| make().map(|made| slot.get_or_init(|| made)), Ok)
}

fn read_table(table: &Dataset, text_as_views: bool, context: &Context) -> Result<(Group, Vec<RecordBatch>)> {
    let (mut tree, mut batches) = (table.tree().clone(), Vec::new());
    for column in tree.variables.iter_mut().filter(|it| text_as_views && it.data_type.is_string()) {
        column.retype(DataType::Utf8View);
    }
    let schema = tree.schema();
    let convert = |batch: RecordBatch| {
        let columns = batch.columns().iter().zip(schema.fields()).map(|(values, to)| cast(values, to.data_type()));
        batch_of(&schema, columns.collect::<Result<_, _>>()?, batch.num_rows())
    };
    let decode = |part: Part| part.decode()?.map(|batch| convert(batch?)).collect::<Result<Vec<_>>>();
    drive_parts(context, "reading", table.source.scan("", &Scan::all(context, table.tree()))?, decode, |decoded| {
        batches.extend(decoded);
        Ok(())
    })?;
    Ok((tree, batches))
}

#[pymethods]
impl Handle {
    #[getter]
    fn name(&self) -> &str {
        &self.opened.name
    }

    #[getter]
    fn format(&self) -> Option<&'static str> {
        self.opened.format.map(|format| format.name)
    }

    #[getter]
    fn files(&self) -> Vec<String> {
        self.opened.files.clone()
    }

    /// Its memory and threads, on which the cut into parts may depend.
    #[getter]
    fn resources(&self) -> (u64, usize) {
        (self.running.context.memory, self.running.context.threads)
    }

    fn group<'py>(&self, py: Python<'py>, path: &str) -> PyResult<Bound<'py, PyDict>> {
        let (group, facts) = (self.settled(py)?.tree().group(path).map_err(raised)?, PyDict::new(py));
        let dimensions = group.dimensions.iter().map(|it| (&it.name, it.size, it.unlimited));
        facts.set_item("attrs", attribute_objects(py, &group.attributes)?)?;
        facts.set_item("dimensions", dimensions.collect::<Vec<_>>())?;
        facts.set_item("variables", group.variables.iter().map(|it| &it.name).collect::<Vec<_>>())?;
        facts.set_item("groups", group.groups.iter().map(|it| &it.name).collect::<Vec<_>>())?;
        facts.set_item("links", group.links.iter().map(|it| &it.name).collect::<Vec<_>>())?;
        facts.set_item("is_table", group.by_rows)?;
        Ok(facts)
    }

    fn array(&self, py: Python<'_>, path: &str) -> PyResult<Array> {
        Array::new(py, &self.settled(py)?.source, path, &self.cache, &self.running)
    }

    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsule::of_schema(py, &self.table(py)?.tree().schema())
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let (table, rows) = self.rows(py)?;
        capsule::of_rows(py, table.schema(), rows)
    }

    fn batches(&self, py: Python<'_>, size: Option<std::num::NonZeroUsize>) -> PyResult<Batches> {
        let (table, rows) = self.rows(py)?;
        Ok(Batches::new(table, rows, size, &self.running))
    }

    /// All rows, in memory. This can start again, so text takes one pass.
    fn load(&self, py: Python<'_>, text_as_views: bool) -> PyResult<Self> {
        let (tree, batches) = self.running.run(py, |context| {
            with_settled_types(|settled| {
                if self.opened.provisional && !settled && self.settled.get().is_none() {
                    read_table(&self.opened.table(context)?, text_as_views, context)
                } else {
                    read_table(self.as_table(context)?, text_as_views, context)
                }
            })
        })?;
        Ok(Self::of_rows(tree, batches, &self.running))
    }

    fn parts(&self, py: Python<'_>, size: &str) -> PyResult<Vec<Outline>> {
        self.running.run(py, |context| cluster::outlines(self.as_table(context)?, parse_size(size)?, context))
    }

    fn part(&self, py: Python<'_>, size: &str, index: usize, planned: Outline) -> PyResult<Self> {
        let table = self.table(py)?;
        let batches = self.running.run(py, |context| {
            let part = self.cursor.part(table, parse_size(size)?, index, planned, &self.running.context)?;
            part.decode()?.map(|batch| context.check().and(batch)).collect()
        })?;
        Ok(Self::of_rows(table.tree().clone(), batches, &self.running))
    }
}
