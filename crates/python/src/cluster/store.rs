//! Copying a grid to a store, a block per process.

use std::fs;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tabgrid::core::{CreateFn, Output, Region, Sink, WriteOptions, parse_size};
use tabgrid::engine::{Axis, Fitted, Placement, copy_regions, grow_block};
use tabgrid::{Error, Group, Result};

use crate::blocks::{CUT, cut};
use crate::flags::Flags;
use crate::handle::Handle;
use crate::running::Running;

type Bounds = Vec<(u64, u64)>;

/// A grid on its way to a store in which each chunk is a file, and the metadata is written only at the end.
#[pyclass(frozen, module = "tabgrid._native")]
pub struct StoreCopy {
    fitted: Fitted,
    tree: Group,
    create: CreateFn,
    options: WriteOptions,
    running: Running,
}

impl StoreCopy {
    fn sink(&self, folder: &Path) -> Result<Box<dyn Sink>> {
        let output = Output { name: "the store".into(), staged: Some(folder.into()) };
        (self.create)(&output, &self.tree, &self.options)
    }
}

#[pymethods]
impl StoreCopy {
    #[new]
    fn new(py: Python<'_>, input: &Handle, flags: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (dataset, mut flags, running) = (input.settled(py)?, Flags::new(flags)?, &input.running);
        let target = flags.target()?;
        flags.finish()?;
        running.run(py, |context| {
            if dataset.tree().walk().iter().any(|(_, group)| group.by_rows) {
                let refusal = Error::refused("a table's rows cannot be placed in a store before all are counted");
                return Err(refusal.in_file(&dataset.name).help("write a Parquet folder, or convert in one process"));
            }
            let format = target.format(None)?;
            target.options.check(format.name, format.write_options)?;
            let options = target.write_options(dataset, format, &running.context);
            let (create, holds) = format.writer_with(&options.options)?;
            let fitted = Fitted::new(&dataset.source, format.name, &holds, target.lossy, context)?;
            let mut tree = fitted.source.tree().clone();
            target.lay_out(&mut tree, format, &holds, dataset.format.is_some_and(|it| it.name == format.name))?;
            Ok(Self { fitted, tree, create, options, running: running.clone() })
        })
    }

    /// Writes the metadata at `store`, and returns blocks of about `size` that share no chunk of the store.
    fn define(&self, py: Python<'_>, store: PathBuf, size: &str) -> PyResult<Vec<(String, Bounds)>> {
        self.running.run(py, |context| {
            let (bytes, sink, mut blocks) = (parse_size(size)?, self.sink(&store)?, Vec::new());
            for (path, variable) in self.fitted.source.tree().all_variables() {
                let (shape, layout) = (variable.shape(), sink.stored_as(&path).map(|it| &it.layout));
                let written = layout.and_then(|it| it.shards.as_ref().or(it.chunks.as_ref())).unwrap_or(&shape);
                let read = variable.layout.chunks.as_ref().unwrap_or(written);
                let whole_units = |block: &[u64]| -> Vec<u64> {
                    block.iter().zip(written).map(|(size, unit)| size.next_multiple_of(*unit.max(&1))).collect()
                };
                let block = whole_units(&grow_block(&whole_units(read), &shape, bytes / variable.value_bytes()));
                let bounds = |tile: Region| (path.clone(), tile.iter().map(|it| (it.start, it.end)).collect());
                blocks.extend(variable.region().tiles(&block).map(bounds));
            }
            self.fitted.notes.iter().for_each(|note| context.note(note));
            sink.finish().map(|()| blocks)
        })
    }

    /// Writes one block in the new folder `attempt`, and moves its chunks into `store`. A block may be written
    /// any number of times, and no kill leaves part of a chunk in the store.
    fn write(&self, py: Python<'_>, store: PathBuf, attempt: PathBuf, path: String, bounds: Bounds) -> PyResult<()> {
        self.running.run(py, |context| {
            let axes: Vec<Axis> =
                bounds.iter().map(|&(start, end)| Axis::Steps { start, step: 1, count: end - start }).collect();
            let block = cut(&self.fitted.source, &path, &axes)?;
            let placement = Placement { from: CUT.into(), to: path, offset: bounds.iter().map(|it| it.0).collect() };
            copy_regions(block.as_ref(), self.sink(&attempt)?.as_ref(), &[placement], context)?;
            Ok(move_files(&attempt, &store)?)
        })
    }
}

/// Moves everything in `from` to the same place in `to`, which exists.
fn move_files(from: &Path, to: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(from)?.collect::<Result<Vec<_>, _>>()? {
        let place = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            fs::create_dir(&place).or_else(|error| if place.is_dir() { Ok(()) } else { Err(error) })?;
            move_files(&entry.path(), &place)?;
        } else {
            fs::rename(entry.path(), place)?;
        }
    }
    fs::remove_dir(from)
}
