//! An HDF5 file. The library's handle costs half a megabyte, so only the most recent files keep theirs,
//! and the others open it again when they are next used.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use hdf5_metno_sys::h5d::H5Dopen2;
use hdf5_metno_sys::h5f::{
    H5F_ACC_RDONLY, H5F_ACC_RDWR, H5F_ACC_TRUNC, H5F_libver_t, H5F_scope_t, H5Fcreate, H5Fflush, H5Fopen,
};
use hdf5_metno_sys::h5o::H5Oopen;
use hdf5_metno_sys::h5p::{
    H5P_CLS_DATASET_ACCESS, H5P_CLS_FILE_ACCESS, H5P_CLS_FILE_CREATE, H5P_DEFAULT, H5Pset_cache, H5Pset_driver,
    H5Pset_efile_prefix, H5Pset_libver_bounds,
};
use parking_lot::{Mutex, ReentrantMutexGuard};
use tabgrid_core::{Blob, Context, Result};

use super::medium::{Medium, Writable};
use super::{Id, c_text, driver, group, lock, properties};

const FILES_KEPT_OPEN: usize = 16;
const DATASETS_KEPT_OPEN: usize = 16;
/// The library's own cache of decoded chunks, for the layouts that it reads.
const CACHE_SLOTS: usize = 31;
const CACHE_BYTES: usize = 4 << 20;

static RECENT: Mutex<VecDeque<Weak<File>>> = Mutex::new(VecDeque::new());

pub(crate) struct File {
    pub medium: Arc<Medium>,
    /// Taken only under the library's lock.
    open: Mutex<Option<Open>>,
    paths: OnceLock<HashMap<u64, String>>,
    real_path: OnceLock<Option<PathBuf>>,
}

struct Open {
    datasets: HashMap<String, Arc<Id>>,
    id: Arc<Id>,
}

impl File {
    fn over(medium: Medium) -> Arc<Self> {
        let (open, paths, real_path) = Default::default();
        Arc::new(Self { medium: Arc::new(medium), open, paths, real_path })
    }

    pub fn reading(blob: Arc<dyn Blob>) -> Arc<Self> {
        Self::over(Medium::reading(blob))
    }

    pub fn editing(file: Arc<dyn Writable>) -> Arc<Self> {
        Self::over(Medium::writing(file))
    }

    /// A new file in the format of HDF5 1.8, the oldest in which attributes have no size limit.
    pub fn create(file: Arc<dyn Writable>) -> Result<Arc<Self>> {
        let this = Self::editing(file);
        let _lock = lock();
        let (creation, access) =
            (properties::ordered_group(*H5P_CLS_FILE_CREATE)?, access(H5F_libver_t::H5F_LIBVER_V18)?);
        let open = this.start(|| h5!(H5Fcreate(c"new".as_ptr(), H5F_ACC_TRUNC, creation.0, access.0)))?;
        *this.open.lock() = Some(open);
        Ok(this)
    }

    fn start(&self, call: impl FnOnce() -> Result<i64>) -> Result<Open> {
        driver::OPENING.set(Some(self.medium.clone()));
        let id = call();
        driver::OPENING.set(None);
        Ok(Open { datasets: HashMap::new(), id: Arc::new(Id(id?)) })
    }

    fn with_open<T>(self: &Arc<Self>, job: impl FnOnce(&mut Open) -> Result<T>) -> Result<T> {
        let _lock = lock();
        let mut slot = self.open.lock();
        if let Some(open) = &mut *slot {
            return job(open);
        }
        let name = c_text(&self.real_path().map_or("file".into(), Path::to_string_lossy))?;
        // What an edit adds is in the oldest format that holds it, so the file keeps the readers that it had.
        static ACCESS: LazyLock<Result<Id>> = LazyLock::new(|| access(H5F_libver_t::H5F_LIBVER_EARLIEST));
        let access = ACCESS.as_ref().map_err(Clone::clone)?;
        let mode = if self.medium.is_writable() { H5F_ACC_RDWR } else { H5F_ACC_RDONLY };
        let open = slot.insert(self.start(|| h5!(H5Fopen(name.as_ptr(), mode, access.0)))?);
        if !self.medium.is_writable() {
            let mut recent = RECENT.lock();
            // It is still listed if it has rested, and as the oldest it would wait for its own `slot`.
            recent.retain(|other| other.as_ptr() != Arc::as_ptr(self));
            recent.push_back(Arc::downgrade(self));
            if let Some(oldest) = (recent.len() > FILES_KEPT_OPEN).then(|| recent.pop_front()?.upgrade()).flatten() {
                oldest.rest();
            }
        }
        job(open)
    }

    /// Gives up the handle of a file that is only read, until it is next used.
    pub fn rest(&self) {
        let _lock = lock();
        self.open.lock().take();
        self.medium.rest();
    }

    /// Holds the lock, and lets the library follow links into this file's folder.
    pub fn enter(&self) -> ReentrantMutexGuard<'static, ()> {
        let guard = lock();
        driver::FOLDER.set(self.folder().map(Path::to_owned));
        guard
    }

    /// The local file's path, with symbolic links resolved.
    pub fn real_path(&self) -> Option<&Path> {
        self.real_path.get_or_init(|| self.medium.blob.path()?.canonicalize().ok()).as_deref()
    }

    pub fn folder(&self) -> Option<&Path> {
        self.real_path()?.parent()
    }

    pub fn id(self: &Arc<Self>) -> Result<Arc<Id>> {
        self.with_open(|open| Ok(open.id.clone()))
    }

    /// The group, dataset or named type at `path`.
    pub fn object(self: &Arc<Self>, path: &str) -> Result<Id> {
        let (file, path) = (self.id()?, absolute(path)?);
        h5!(H5Oopen(file.0, path.as_ptr(), H5P_DEFAULT)).map(Id)
    }

    /// The dataset at `path`, which stays open for a while.
    pub fn dataset(self: &Arc<Self>, path: &str) -> Result<Arc<Id>> {
        self.with_open(|open| {
            if let Some(dataset) = open.datasets.get(path) {
                return Ok(dataset.clone());
            }
            if open.datasets.len() >= DATASETS_KEPT_OPEN {
                open.datasets.clear();
            }
            let name = absolute(path)?;
            let dataset = Arc::new(Id(h5!(H5Dopen2(open.id.0, name.as_ptr(), H5P_DEFAULT))?));
            open.datasets.insert(path.to_owned(), dataset.clone());
            Ok(dataset)
        })
    }

    /// The dataset at `path`, whose values are in flat files that are named relative to this one.
    pub fn flat_dataset(self: &Arc<Self>, path: &str) -> Result<Arc<Id>> {
        let _lock = lock();
        let (file, name, access) = (self.id()?, absolute(path)?, properties::list(*H5P_CLS_DATASET_ACCESS)?);
        h5!(H5Pset_efile_prefix(access.0, c"${ORIGIN}".as_ptr()))?;
        Ok(Arc::new(Id(h5!(H5Dopen2(file.0, name.as_ptr(), access.0))?)))
    }

    /// The absolute path of the object at `address`, or none if nothing links to it.
    pub fn path_at(self: &Arc<Self>, address: u64) -> Result<&str> {
        let paths = match self.paths.get() {
            Some(paths) => paths,
            None => {
                let paths = group::paths_by_address(&self.object("")?)?;
                self.paths.get_or_init(|| paths)
            }
        };
        Ok(paths.get(&address).map_or("", String::as_str))
    }

    /// Writes out and closes a file that was opened for writing.
    pub fn close(&self) -> Result<()> {
        let _lock = lock();
        if let Some(mut open) = self.open.lock().take() {
            open.datasets.clear();
            h5!(H5Fflush(open.id.0, H5F_scope_t::H5F_SCOPE_LOCAL))?;
        }
        self.medium.check()
    }
}

impl Drop for File {
    fn drop(&mut self) {
        self.medium.abandon();
    }
}

fn access(oldest: H5F_libver_t) -> Result<Id> {
    let _lock = lock();
    let access = properties::list(*H5P_CLS_FILE_ACCESS)?;
    let driver = driver::id();
    h5!(H5Pset_driver(access.0, driver, std::ptr::null()))?;
    h5!(H5Pset_cache(access.0, 0, CACHE_SLOTS, CACHE_BYTES, 0.75))?;
    h5!(H5Pset_libver_bounds(access.0, oldest, H5F_libver_t::H5F_LIBVER_V200))?;
    Ok(access)
}

pub(super) fn absolute(path: &str) -> Result<std::ffi::CString> {
    c_text(&format!("/{}", path.trim_start_matches('/')))
}

/// The file that a link names, if it exists below `folder`, which has no symbolic links in its path.
pub(crate) fn linked_file(folder: &Path, name: &Path) -> Option<PathBuf> {
    folder.join(name).canonicalize().ok().filter(|path| path.starts_with(folder) && path.is_file())
}

pub(crate) fn open_linked(path: &Path) -> Result<Arc<dyn Blob>> {
    tabgrid_storage::open(&path.to_string_lossy(), &Context::with_memory(0))?.file().cloned()
}
