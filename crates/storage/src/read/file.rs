//! A local file, read with `pread`.
//!
//! Invariant: every byte returned is of the file as it was opened. An editor changes the modification time
//! before its first write, so a read is sound if that time is still the same after it.

use std::cell::RefCell;
use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use rustix::process::{Resource, getrlimit};
use tabgrid_core::{Blob, Bytes, Error, ErrorKind, Result};

use crate::disk;
use crate::edit::lock::Opener;

static SLOTS: LazyLock<u64> = LazyLock::new(|| getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 4);
static TAKEN: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The file without a slot that this thread read last, and is likely to read next.
    static LAST: RefCell<Option<(Stamp, Arc<File>)>> = const { RefCell::new(None) };
}

/// The right to keep a file open. One without it is opened again when read, so any number of inputs can be held.
pub struct Slot(());

impl Slot {
    pub fn take() -> Option<Self> {
        let one_more = |taken| (taken < *SLOTS).then_some(taken + 1);
        TAKEN.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok().map(|_| Self(()))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        TAKEN.fetch_sub(1, Ordering::Relaxed);
    }
}

/// One state of one file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub identity: (u64, u64),
    size: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let modified = (metadata.mtime(), metadata.mtime_nsec());
        Self { identity: disk::identity(metadata), size: metadata.len(), modified }
    }
}

pub fn overtaken() -> Error {
    Error::new(ErrorKind::Io(io::ErrorKind::ResourceBusy), "it changed while it was being read").help("read it again")
}

pub struct LocalFile {
    file: Option<(Arc<File>, Slot)>,
    path: PathBuf,
    stamp: Stamp,
    opener: Opener,
}

impl LocalFile {
    pub fn new(file: impl Into<Arc<File>>, path: PathBuf, metadata: &Metadata) -> Self {
        let file = Slot::take().map(|slot| (file.into(), slot));
        Self { file, path, stamp: Stamp::of(metadata), opener: Opener::now() }
    }

    fn reopen(&self) -> Result<Arc<File>> {
        LAST.with_borrow_mut(|last| match last {
            Some((stamp, file)) if *stamp == self.stamp => Ok(Arc::clone(file)),
            _ => {
                let file = disk::found(File::open(&self.path))?.ok_or_else(overtaken)?;
                let stamp = Stamp::of(&file.metadata()?);
                Ok(Arc::clone(&last.insert((stamp, Arc::new(file))).1))
            }
        })
    }

    fn checked<T>(&self, read: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        let reopened;
        let file = match &self.file {
            Some((file, _)) => file,
            None => {
                reopened = self.reopen()?;
                &reopened
            }
        };
        let result = read(file);
        let now = Stamp::of(&file.metadata()?);
        if now != self.stamp && !(now.identity == self.stamp.identity && self.opener.is_editing(self.stamp)) {
            return Err(overtaken());
        }
        Ok(result?)
    }
}

impl Blob for LocalFile {
    fn size(&self) -> u64 {
        self.stamp.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.check_range(&(offset..offset.saturating_add(buffer.len() as u64)))?;
        self.checked(|file| file.read_exact_at(buffer, offset))
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.check_range(&range)?;
        Ok(self.checked(|file| disk::read(file, range))?.into())
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }
}
