//! Work that several processes share. Each opens the same dataset and makes the same plan, so that only the
//! number of a part, or the bounds of a block, has to travel.

use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tabgrid::core::{CreateFn, Output, Part, Parts, Region, Scan, Sink, WriteOptions, parse_size};
use tabgrid::engine::{Axis, Fitted, Placement, chain_small, copy_regions, grow_block};
use tabgrid::{Context, Dataset, Error, Group, Result, storage};

use crate::blocks::{CUT, cut};
use crate::capsule::Unforked;
use crate::flags::Flags;
use crate::handle::Handle;
use crate::running::{Running, raised};

/// A part's rows, where they are known, and about its decoded bytes.
pub type Outline = (Option<u64>, u64);
type Bounds = Vec<(u64, u64)>;

fn parts(table: &Dataset, bytes: u64, context: &Context) -> Result<Parts> {
    let scan = Scan { part_bytes: bytes.max(1), ..Scan::all(context, table.tree()) };
    Ok(chain_small(table.source.scan("", &scan)?, scan.part_bytes, 1))
}

pub fn outlines(table: &Dataset, bytes: u64, context: &Context) -> Result<Vec<Outline>> {
    parts(table, bytes, context)?.map(|part| context.check().and(part).map(|it| (it.rows, it.bytes))).collect()
}

/// Where the last search for a part ended, so that parts asked for in order are found in one pass.
#[derive(Default)]
pub struct Cursor(Mutex<Option<Search>>);

struct Search {
    bytes: u64,
    next: usize,
    parts: Unforked<Part>,
}

impl Cursor {
    pub fn part(&self, table: &Dataset, bytes: u64, index: usize, planned: Outline, context: &Context) -> Result<Part> {
        let last = self.0.lock().take().filter(|it| it.bytes == bytes && it.next <= index && !it.parts.is_inherited());
        let mut search = match last {
            Some(search) => search,
            None => Search { bytes, next: 0, parts: Unforked::new(parts(table, bytes, context)?) },
        };
        let part = search
            .parts
            .by_ref()
            .take(index + 1 - search.next)
            .try_fold((search.next, None), |(next, _), it| it.map(|part| (next + 1, Some(part))))?;
        match part {
            (next, Some(part)) if next == index + 1 && (part.rows, part.bytes) == planned => {
                *self.0.lock() = Some(Search { next, ..search });
                Ok(part)
            }
            _ => Err(Error::refused("it has changed since it was cut into parts")
                .in_file(&table.name)
                .help("open it again")),
        }
    }
}

/// An output that workers fill, and that appears only when it is committed.
#[pyclass(frozen, module = "tabgrid._native")]
pub struct Staging {
    #[pyo3(get)]
    path: PathBuf,
    staging: Mutex<Option<storage::Staging>>,
}

#[pymethods]
impl Staging {
    #[new]
    fn new(py: Python<'_>, input: &Handle, path: String, overwrite: bool) -> PyResult<Self> {
        if storage::is_url(&path) {
            let refusal = Error::refused("workers cannot commit to a URL as one");
            return Err(raised(
                refusal.in_file(storage::display_name(&path)).help("write to a file system that they share"),
            ));
        }
        let (dataset, target) = (input.settled(py)?, tabgrid::Target { overwrite, ..tabgrid::Target::new(path) });
        let staging = py.detach(|| target.stage(dataset, &input.running.context)).map_err(raised)?;
        Ok(Self { path: std::path::absolute(staging.path())?, staging: Mutex::new(Some(staging)) })
    }

    fn commit(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.staging.lock().take().map_or(Ok(()), storage::Staging::commit)).map_err(raised)
    }

    /// Removes whatever was not committed.
    fn close(&self, py: Python<'_>) {
        py.detach(|| *self.staging.lock() = None);
    }
}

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
