//! One dataset: how its values are stored, and how a region of them is read.
//!
//! Values of a fixed layout are read and decoded here, on the calling thread, and the library only says where
//! they lie. It reads the rest itself: variable lengths, unusual numbers, its own filters, and other files.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use hdf5_metno_sys::h5d::H5D_layout_t;
use tabgrid_chunked::{Chain, ChunkGrid, Contiguous, Filter, StoredChunk, chunk_name};
use tabgrid_core::arrow::array::{ArrayRef, UInt8Array};
use tabgrid_core::arrow::compute::take;
use tabgrid_core::{Bytes, Codec, Error, Layout, Region, Result, StoredType, assemble, limits};

use crate::library::file::{File, linked_file, open_linked};
use crate::library::properties::{Creation, FilterSpec};
use crate::library::space::Extent;
use crate::library::types::Datatype;
use crate::library::{Id, dataset};
use crate::values::{Form, References};

/// The filters that only libhdf5 has.
const LIBRARY_FILTERS: [(u32, &str); 2] = [(5, "nbit"), (6, "scaleoffset")];
/// Levels of virtual datasets that are made of others.
const VIRTUAL_DEPTH: usize = 8;

/// A dataset of an open file.
pub struct Dataset {
    pub(crate) file: Arc<File>,
    /// Its path in that file.
    pub(crate) path: String,
    pub(crate) datatype: Datatype,
    pub(crate) storage: Storage,
    pub(crate) references: References,
    pub(crate) layout: Layout,
    pub extent: Extent,
    /// Where each of its few chunks lies, in C order, or empty.
    located: Vec<Option<StoredChunk>>,
}

pub(crate) enum Storage {
    Chunks(ChunkGrid, Chain),
    Contiguous(Contiguous),
    Library,
    /// Chunks that nothing here can decode.
    UnknownFilter(u32),
    /// In other datasets or in flat files. Each is a file's name, and a path in it or none.
    Elsewhere(BTreeSet<(String, Option<String>)>, OnceLock<Result<()>>),
}

impl Dataset {
    pub(crate) fn describe(file: &Arc<File>, path: &str, id: &Id, lossy: bool) -> Result<Self> {
        let _lock = file.enter();
        let (file_type, creation) = (dataset::file_type(id)?, Creation::of(id)?);
        let (datatype, extent) = (Datatype::of(&file_type)?, dataset::extent(id)?);
        let references = References::within(file, lossy);
        let simple = !datatype.form.any(|form| matches!(form, Form::Reference(_) | Form::WideFloat));
        let fill = if simple { creation.fill(&file_type, &datatype, &references)? } else { None };
        let mut this = Self {
            file: file.clone(),
            path: path.to_owned(),
            datatype,
            storage: Storage::Library,
            references,
            layout: Layout { fill, ..Layout::default() },
            extent,
            located: Vec::new(),
        };
        let elsewhere = |sources| Storage::Elsewhere(sources, OnceLock::new());
        match creation.layout()? {
            H5D_layout_t::H5D_CHUNKED => this.describe_chunks(&creation)?,
            H5D_layout_t::H5D_VIRTUAL => {
                let sources = creation.virtual_sources()?.into_iter();
                this.storage = elsewhere(sources.map(|(file, path)| (file, Some(path))).collect());
            }
            H5D_layout_t::H5D_CONTIGUOUS => {
                let flat: BTreeSet<_> = creation.external_files()?.into_iter().map(|file| (file, None)).collect();
                if !flat.is_empty() {
                    this.storage = elsewhere(flat);
                } else if let Some(offset) = dataset::offset(id).filter(|_| this.datatype.form.is_plain()) {
                    this.storage = Storage::Contiguous(Contiguous::new(offset, &this.extent.shape, this.width()));
                }
            }
            _ => {}
        }
        Ok(this)
    }

    fn describe_chunks(&mut self, creation: &Creation) -> Result<()> {
        let (chunks, filters, width) = (creation.chunks()?, creation.filters()?, self.width());
        let ours = |(id, settings): &FilterSpec| Filter::from_hdf5(*id, settings, width);
        let library = |id: u32| LIBRARY_FILTERS.iter().find(|(known, _)| *known == id).map(|(_, name)| *name);
        let codec = |filter: &FilterSpec| match (ours(filter), library(filter.0)) {
            (Some(Filter::Shuffle { .. }), _) if !self.datatype.form.is_plain() => Codec::Shuffle,
            (Some(ours), _) => ours.to_codec(width),
            (None, name) => Codec::Other(name.map_or_else(|| format!("filter-{}", filter.0), str::to_owned)),
        };
        self.layout.codecs = filters.iter().map(codec).collect();
        let chain: Option<Vec<Filter>> = filters.iter().map(ours).collect();
        if let Some((id, _)) = filters.iter().find(|filter| ours(filter).is_none() && library(filter.0).is_none()) {
            self.storage = Storage::UnknownFilter(*id);
        } else if let (Some(chain), Form::Plain(stored)) = (chain, &self.datatype.form)
            && !creation.has_raw_edges()?
        {
            let fill = self.layout.fill.as_ref().map(|fill| stored.encode(fill)).transpose()?;
            self.storage =
                Storage::Chunks(ChunkGrid::new(&self.extent.shape, &chunks, width, fill.as_deref())?, Chain(chain));
        }
        self.layout.chunks = Some(chunks);
        Ok(())
    }

    fn width(&self) -> usize {
        self.datatype.form.size()
    }

    pub fn stored_type(&self) -> &StoredType {
        &self.datatype.stored
    }

    /// Notes where its chunks lie, if they are few, so that reading needs neither the library's lock nor its handle.
    /// One of many small files would otherwise be opened again for each variable. The file must not be edited.
    pub(crate) fn locate_few(&mut self, id: &Id) {
        const FEW: u64 = 16;
        let Storage::Chunks(grid, _) = &self.storage else { return };
        if grid.chunks().cells() <= FEW && !self.file.medium.blob.is_remote() {
            let size = self.file.medium.blob.size();
            let locate =
                |index: Vec<u64>| dataset::locate(id, &Region::block(&index, grid.chunk_shape()).start(), size);
            // An index that cannot be read fails where its values are needed.
            self.located = grid.chunks().indices().map(locate).collect::<Result<_>>().unwrap_or_default();
        }
    }

    /// Where the chunk at `index` lies, if it was written.
    pub(crate) fn locate(&self, grid: &ChunkGrid, index: &[u64]) -> Result<Option<StoredChunk>> {
        if !self.located.is_empty() {
            return Ok(self.located[grid.chunks().position_of(index) as usize].clone());
        }
        let _lock = crate::library::lock();
        let start = Region::block(index, grid.chunk_shape()).start();
        dataset::locate(&*self.file.dataset(&self.path)?, &start, self.file.medium.blob.size())
    }

    /// The values in `region`. Cells past the dataset's own extent are `padding`, or else the type's zero.
    pub(crate) fn read(&self, region: &Region, padding: Option<&ArrayRef>) -> Result<ArrayRef> {
        let inside = region.overlap(&Region::whole(&self.extent.shape));
        if inside == *region {
            return self.read_inside(region);
        }
        let mut pieces = vec![(region.clone(), self.datatype.repeat(padding, region.cells() as usize)?)];
        if inside.cells() > 0 {
            pieces.push((inside.clone(), self.read_inside(&inside)?));
            // The first piece gives the result its type, and a later one covers an earlier.
            pieces.insert(0, pieces[1].clone());
        }
        assemble(region, &pieces)
    }

    fn read_inside(&self, region: &Region) -> Result<ArrayRef> {
        let blob = &*self.file.medium.blob;
        let bytes = match &self.storage {
            Storage::Chunks(grid, chain) if chain.0.is_empty() && self.is_sliver(grid, region) => {
                return self.read_slivers(grid, region);
            }
            Storage::Chunks(grid, chain) => grid.read_from(blob, chain, region, |index| self.locate(grid, index))?,
            Storage::Contiguous(array) => array.read(blob, region)?,
            Storage::UnknownFilter(id) => {
                return Err(Error::refused(format!("its chunks need the HDF5 filter {id}, which is not built in"))
                    .help("leave it out with `--drop`, or recompress it with `h5repack` and that filter's plugin"));
            }
            Storage::Library | Storage::Elsewhere(..) => {
                self.check_sources(0)?;
                let _lock = self.file.enter();
                let flat =
                    matches!(&self.storage, Storage::Elsewhere(sources, _) if sources.iter().any(|it| it.1.is_none()));
                let id = if flat { self.file.flat_dataset(&self.path) } else { self.file.dataset(&self.path) };
                return dataset::read(&*id?, &self.datatype, region, &self.references);
            }
        };
        self.datatype.stored.decode(bytes, region.cells() as usize)
    }

    /// Whether `region` leaves so much of each chunk unread that reading less is worth further requests.
    fn is_sliver(&self, grid: &ChunkGrid, region: &Region) -> bool {
        let wanted = region.cells() * self.width() as u64 / region.blocks(grid.chunk_shape()).cells().max(1);
        let request_bytes = if self.file.medium.blob.is_remote() { 4 << 20 } else { 16 << 10 };
        grid.chunk_bytes() as u64 > request_bytes.max(4 * wanted)
    }

    /// Reads chunks that have no filters as the small contiguous arrays that they are.
    fn read_slivers(&self, grid: &ChunkGrid, region: &Region) -> Result<ArrayRef> {
        let piece = |part: Region| {
            let (index, cells) = (part.blocks(grid.chunk_shape()).start(), part.cells() as usize);
            let Some(StoredChunk { range, .. }) = self.locate(grid, &index)? else {
                return Ok((part, self.datatype.repeat(self.layout.fill.as_ref(), cells)?));
            };
            let array = Contiguous::new(range.start, grid.chunk_shape(), self.width());
            if array.end()? != range.end {
                return Err(Error::damaged("it is stored with the wrong size").at(chunk_name(&index)));
            }
            let inside = part.counted_from(&Region::block(&index, grid.chunk_shape()).start());
            Ok((part, self.datatype.stored.decode(array.read(&*self.file.medium.blob, &inside)?, cells)?))
        };
        assemble(region, &region.tiles(grid.chunk_shape()).map(piece).collect::<Result<Vec<_>>>()?)
    }

    /// Refuses values that lie outside the file's folder or nowhere, which the library would read as fill.
    fn check_sources(&self, depth: usize) -> Result<()> {
        let Storage::Elsewhere(sources, checked) = &self.storage else { return Ok(()) };
        if depth > VIRTUAL_DEPTH {
            return Err(Error::damaged("virtual datasets are made of each other without end"));
        }
        let check = |(name, path): &(String, Option<String>)| {
            // With `%b`, a name stands for as many numbered sources as exist; the driver guards those.
            let numbered = |name: &str| name.replace("%%", "").contains("%b");
            let file = match path {
                Some(path) if numbered(name) || numbered(path) => return Ok(()),
                Some(_) if name == "." => self.file.clone(),
                Some(_) => File::reading(open_linked(&self.linked(&name.replace("%%", "%"), true)?)?),
                // The library would look for them in the working directory.
                None if depth > 0 => return Err(Error::refused("a virtual dataset's source cannot lie in flat files")),
                None => return self.linked(name, false).map(drop),
            };
            let path = path.as_deref().unwrap_or_default().replace("%%", "%");
            let source = file.object(&path).and_then(|id| Self::describe(&file, &path, &id, true));
            source
                .and_then(|source| source.check_sources(depth + 1))
                .map_err(|error| error.at(format!("source `{name}`")))
        };
        // A source that is this very dataset is described anew, so this cell is never entered twice.
        checked.get_or_init(|| sources.iter().try_for_each(check)).clone()
    }

    /// The library also looks for a source that was `moved` along with the file, by its last name.
    fn linked(&self, name: &str, moved: bool) -> Result<std::path::PathBuf> {
        let path = Path::new(name);
        let last = path.file_name().map(Path::new).filter(|_| moved && path.is_absolute());
        let found = self
            .file
            .folder()
            .and_then(|folder| [path].into_iter().chain(last).find_map(|name| linked_file(folder, name)));
        found.ok_or_else(|| {
            Error::refused(format!("its values lie in `{name}`, which is not a file below this file's own folder"))
                .help("put the files together in one local folder, or leave the variable out with `--drop`")
        })
    }

    /// The chunk that covers exactly `region`, as it is stored, if all its filters were applied.
    pub(crate) fn stored_chunk(&self, region: &Region) -> Result<Option<Bytes>> {
        let Some((grid, index)) = self.portable_chunk(region) else { return Ok(None) };
        let read = || match self.locate(grid, &index)? {
            Some(StoredChunk { range, mask: 0 }) => self.file.medium.blob.read(range).map(Some),
            _ => Ok(None),
        };
        read().map_err(|error| error.at(chunk_name(&index)))
    }

    /// The index of the chunk that covers exactly `region`, if its bytes mean the same in other formats.
    pub(crate) fn portable_chunk(&self, region: &Region) -> Option<(&ChunkGrid, Vec<u64>)> {
        match &self.storage {
            // Each format frames LZ4 in its own way.
            Storage::Chunks(grid, chain) if !chain.0.contains(&Filter::Lz4) => Some((grid, grid.chunk_at(region)?)),
            _ => None,
        }
    }

    /// The number of chunks that cover its extent.
    pub(crate) fn chunk_count(&self) -> Option<u64> {
        Some(Region::whole(&self.extent.shape).blocks(self.layout.chunks.as_ref()?).cells())
    }

    pub(crate) fn absent_chunks(&self) -> Result<u64> {
        let Some(all) = self.chunk_count() else { return Ok(0) };
        Ok(all.saturating_sub(dataset::stored_chunks(&*self.file.dataset(&self.path)?)?))
    }
}

impl Datatype {
    /// `count` times `value`, or the type's zero.
    fn repeat(&self, value: Option<&ArrayRef>, count: usize) -> Result<ArrayRef> {
        limits::check("one read", (count as u64).saturating_mul(self.form.size() as u64), limits::CHUNK_BYTES)?;
        let value = value.cloned().map_or_else(|| self.form.zero(), Ok)?;
        Ok(take(&value, &UInt8Array::from(vec![0; count]), None)?)
    }
}
