//! The sink of an HDF5 or NetCDF-4 file. Chunks are cut and encoded on the workers, and a commit only stores them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use tabgrid_chunked::{Chain, ChunkGrid, StoredChunk};
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{
    Bytes, Commit, Dimension, Error, Region, Result, ResultExt, Sink, Variable, WriteOptions, split_path,
};

use tabgrid_storage::{PositionedFile, Transaction};

use crate::Dataset;
use crate::dataset::Storage;
use crate::library::file::File;
use crate::library::{Id, dataset, group, lock};

type Finish = Box<dyn FnOnce() -> Result<()> + Send + Sync>;

/// An HDF5 file that is open for writing. Dropping it unfinished writes nothing more.
pub struct Writer {
    pub(super) file: Arc<File>,
    pub(super) lossy: bool,
    targets: HashMap<String, Target>,
    /// Chunks may be there already.
    editing: bool,
    finish: Vec<Finish>,
}

struct Target {
    dataset: Dataset,
    stored_as: Variable,
}

impl Writer {
    fn over(
        file: Arc<File>,
        options: &WriteOptions,
        finish: impl FnOnce() -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { file, lossy: options.lossy, targets: HashMap::new(), editing: false, finish: vec![Box::new(finish)] }
    }

    pub(super) fn create(path: &Path, options: &WriteOptions) -> Result<Self> {
        let staged = Arc::new(PositionedFile::open(path, true)?);
        Ok(Self::over(File::create(staged.clone())?, options, move || staged.finish()))
    }

    /// Opens a file that nothing else sees until it is finished.
    pub fn staged(path: &Path, options: &WriteOptions) -> Result<Self> {
        let staged = Arc::new(PositionedFile::open(path, false)?);
        Ok(Self::over(File::editing(staged.clone()), options, move || staged.finish()))
    }

    /// Opens a file that the caller has locked. Finishing commits every change at once, through the journal.
    pub fn transaction(path: &Path, options: &WriteOptions) -> Result<Self> {
        let transaction = Transaction::begin(path, &options.context)?;
        let file = File::editing(transaction.file("")?);
        Ok(Self { editing: true, ..Self::over(file, options, move || transaction.commit()) })
    }

    /// Adds a step that follows the closing of the file.
    pub fn then(&mut self, step: impl FnOnce() -> Result<()> + Send + Sync + 'static) {
        self.finish.push(Box::new(step));
    }

    /// Whether the file has a link at `path`, in a group that exists.
    pub fn has(&self, path: &str) -> Result<bool> {
        let (parent, name) = split_path(path);
        group::has(&self.file.object(parent)?, name)
    }

    /// Has the regions of the variable at `path` go to the dataset at `stored_at`, which grows to `shape`.
    /// Returns `false` if the dataset cannot grow so far, or cannot be written in place.
    pub fn bind(&mut self, path: &str, stored_at: &str, shape: &[u64]) -> Result<bool> {
        let id = self.file.dataset(stored_at)?;
        let extent = dataset::extent(&id)?;
        if extent.shape != shape {
            let within = |((old, new), limit): ((&u64, &u64), &u64)| old <= new && new <= limit;
            if shape.len() != extent.shape.len() || !extent.shape.iter().zip(shape).zip(&extent.limits).all(within) {
                return Ok(false);
            }
            dataset::resize(&id, shape)?;
        }
        self.bind_open(path, stored_at, &id)
    }

    pub(super) fn bind_open(&mut self, path: &str, stored_at: &str, id: &Id) -> Result<bool> {
        let dataset = Dataset::describe(&self.file, stored_at, id, self.lossy)?;
        let writable = match &dataset.storage {
            Storage::Chunks(_, chain) => chain.can_encode(),
            // The library's own filters keep only some bits of each value.
            Storage::Library => {
                dataset.layout.codecs.iter().all(|codec| !matches!(codec, tabgrid_core::Codec::Other(_)))
            }
            Storage::Contiguous(_) => true,
            Storage::UnknownFilter(_) | Storage::Elsewhere(..) => false,
        };
        if !writable || !dataset.datatype.form.is_writable() {
            return Ok(false);
        }
        let dimensions = dataset.extent.shape.iter().copied().map(Dimension::anonymous).collect();
        let stored_as = Variable::of_stored(split_path(path).1, dataset.datatype.stored.clone(), dimensions);
        let stored_as = Variable { layout: dataset.layout.clone(), ..stored_as };
        self.targets.insert(path.to_owned(), Target { dataset, stored_as });
        self.file.medium.check().map(|()| true)
    }

    fn dataset(&self, path: &str) -> Result<&Dataset> {
        let unknown = || Error::unknown("variable", path, self.targets.keys().map(String::as_str));
        self.targets.get(path).map(|target| &target.dataset).ok_or_else(unknown)
    }

    /// A commit that does `job` on the dataset, and reports any write that failed.
    fn commit<'a>(&'a self, dataset: &'a Dataset, job: impl FnOnce(&Id) -> Result<()> + Send + 'a) -> Commit<'a> {
        Box::new(move || {
            let _lock = lock();
            let outcome = job(&*self.file.dataset(&dataset.path)?);
            self.file.medium.check().and(outcome.in_variable(&dataset.path))
        })
    }

    fn store(&self, id: &Id, grid: &ChunkGrid, index: &[u64], chunk: &[u8]) -> Result<()> {
        let start = Region::block(index, grid.chunk_shape()).start();
        // Over a chunk of the same length, the library would keep the old record of skipped filters.
        if self.editing && dataset::locate(id, &start, self.file.medium.blob.size())?.is_some_and(|old| old.mask != 0) {
            dataset::write_chunk(id, &start, &[0])?;
        }
        dataset::write_chunk(id, &start, chunk)?;
        self.file.medium.check()
    }

    fn encode_chunks<'a>(
        &'a self,
        dataset: &'a Dataset,
        (grid, chain): (&'a ChunkGrid, &Chain),
        region: &Region,
        values: &ArrayRef,
    ) -> Result<Commit<'a>> {
        let existing = |index: &[u64], out: &mut [u8]| match dataset.locate(grid, index)? {
            Some(StoredChunk { range, mask }) => {
                chain.decode(&self.file.medium.blob.read(range)?, mask, out).map(|()| true)
            }
            None => Ok(false),
        };
        let mut chunks = Vec::new();
        grid.cut(region, &dataset.datatype.stored.encode(values)?, existing, |index, chunk| {
            chunks.push((index.to_vec(), chain.encode(chunk)?));
            Ok(())
        })?;
        Ok(self
            .commit(dataset, move |id| chunks.iter().try_for_each(|(index, chunk)| self.store(id, grid, index, chunk))))
    }
}

impl Sink for Writer {
    fn stored_as(&self, path: &str) -> Option<&Variable> {
        self.targets.get(path).map(|target| &target.stored_as).filter(|variable| variable.layout.chunks.is_some())
    }

    fn encode_region(&self, path: &str, region: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        let dataset = self.dataset(path)?;
        if let Storage::Chunks(grid, chain) = &dataset.storage {
            return self.encode_chunks(dataset, (grid, chain), region, values).in_variable(path);
        }
        let cells = dataset.datatype.form.encode(values, &dataset.references).in_variable(path)?;
        let region = region.clone();
        Ok(self.commit(dataset, move |id| dataset::write(id, &dataset.datatype, &region, &cells)))
    }

    fn copy_chunk(&self, path: &str, region: &Region, chunk: Bytes) -> Result<Option<Commit<'_>>> {
        let dataset = self.dataset(path)?;
        let Some((grid, index)) = dataset.portable_chunk(region) else { return Ok(None) };
        // What a chunk holds past the edge would show once the dataset grows, where it must be the fill value.
        let block = Region::block(&index, grid.chunk_shape());
        let hides_cells = |axis: usize| region[axis].end < block[axis].end.min(dataset.extent.limits[axis]);
        if (0..region.len()).any(hides_cells) {
            return Ok(None);
        }
        Ok(Some(self.commit(dataset, move |id| self.store(id, grid, &index, &chunk))))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.close()?;
        self.finish.into_iter().try_for_each(|step| step())
    }
}
