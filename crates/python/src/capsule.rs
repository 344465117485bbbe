//! Rows in and out: Arrow's C stream interface in PyCapsules, and an iterator of batches.

use std::ffi::CStr;
use std::num::NonZeroUsize;

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tabgrid::core::batch_of;
use tabgrid::core::pipeline::guard;
use tabgrid::{Error, Group, Result};

use crate::handle::Handle;
use crate::running::{Running, raised};

const STREAM: &CStr = c"arrow_array_stream";

pub type Rows = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub fn of_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyCapsule>> {
    let exported = FFI_ArrowSchema::try_from(schema).map_err(|error| raised(error.into()))?;
    PyCapsule::new_with_value(py, exported, c"arrow_schema")
}

pub fn of_rows(py: Python<'_>, schema: SchemaRef, rows: Rows) -> PyResult<Bound<'_, PyCapsule>> {
    let model = schema.clone();
    // The stream hands its message on as a C string.
    let failed = |error: Error| Error::new(error.kind(), error.to_string().replace('\0', "\\0")).into();
    let batches = Unforked::new(rows)
        .map(move |batch| batch.and_then(|it| batch_of(&model, it.columns().to_vec(), it.num_rows())).map_err(failed));
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)));
    PyCapsule::new_with_value(py, stream, STREAM)
}

/// Takes the stream out of a capsule.
pub fn reader(capsule: &Bound<'_, PyCapsule>) -> PyResult<RecordBatchStreamReader> {
    let stream = capsule.pointer_checked(Some(STREAM))?.cast::<FFI_ArrowArrayStream>();
    // SAFETY: the protocol says that a capsule of this name holds a stream, which the consumer may move out.
    unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr()) }.map_err(|error| raised(error.into()))
}

/// An iterator that threads may be feeding. A forked child has no such threads, and must not wait for them.
pub struct Unforked<T> {
    items: Option<Box<dyn Iterator<Item = Result<T>> + Send>>,
    process: u32,
}

impl<T> Unforked<T> {
    pub fn new(items: Box<dyn Iterator<Item = Result<T>> + Send>) -> Self {
        Self { items: Some(items), process: std::process::id() }
    }

    pub fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }
}

impl<T> Iterator for Unforked<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        if self.is_inherited() {
            return Some(Err(Error::usage("an iterator does not survive a fork").help("start a new one in the child")));
        }
        let items = self.items.as_mut()?;
        guard(|| items.next().transpose()).transpose()
    }
}

impl<T> Drop for Unforked<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(self.items.take());
        }
    }
}

/// A table's rows as small tables in memory.
#[pyclass(frozen, module = "tabgrid._native")]
pub struct Batches {
    table: Group,
    size: Option<NonZeroUsize>,
    /// The rows to come, and those left over from the last batch.
    rows: Mutex<(Unforked<RecordBatch>, Option<RecordBatch>)>,
    running: Running,
}

impl Batches {
    pub fn new(table: &Group, rows: Rows, size: Option<NonZeroUsize>, running: &Running) -> Self {
        let mut table = table.clone();
        table.set_rows(None);
        Self { table, size, rows: Mutex::new((Unforked::new(rows), None)), running: running.clone() }
    }

    fn draw(&self) -> Result<Vec<RecordBatch>> {
        let (rows, rest) = &mut *self.rows.lock();
        let (mut drawn, mut room) = (Vec::new(), self.size.map_or(usize::MAX, NonZeroUsize::get));
        while room > 0 && (self.size.is_some() || drawn.is_empty()) {
            let Some(batch) = rest.take().map(Ok).or_else(|| rows.next()).transpose()? else { break };
            let taken = batch.num_rows().min(room);
            drawn.extend((taken > 0).then(|| batch.slice(0, taken)));
            *rest = (taken < batch.num_rows()).then(|| batch.slice(taken, batch.num_rows() - taken));
            room -= taken;
        }
        Ok(drawn)
    }
}

#[pymethods]
impl Batches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Handle>> {
        let drawn = py.detach(|| self.draw()).map_err(raised)?;
        Ok((!drawn.is_empty()).then(|| Handle::of_rows(self.table.clone(), drawn, &self.running)))
    }
}
