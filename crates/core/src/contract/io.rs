//! Where a format's bytes come from and go to. `tabgrid-storage` supplies the implementations.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use crate::{Error, Result};

/// A file's bytes, read by position from any thread.
pub trait Blob: Send + Sync {
    fn size(&self) -> u64;

    /// Fills `buffer`, or fails if the file ends first.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// Reads one range. One that passes the end is reported before anything is allocated.
    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let mut buffer = vec![0; self.check_range(&range)?];
        self.read_at(range.start, &mut buffer)?;
        Ok(buffer.into())
    }

    /// Reads several ranges. A remote file merges them and fetches them together.
    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        ranges.iter().map(|range| self.read(range.clone())).collect()
    }

    /// Whether each read is a round trip, so that few large ones beat many small ones.
    fn is_remote(&self) -> bool {
        false
    }

    /// The local file with exactly these bytes, for libraries that need a path.
    fn path(&self) -> Option<&Path> {
        None
    }

    /// The length of `range`, once it is seen to lie inside the file.
    fn check_range(&self, range: &Range<u64>) -> Result<usize> {
        let length = range.end.checked_sub(range.start).filter(|_| range.end <= self.size());
        length.and_then(|length| usize::try_from(length).ok()).ok_or_else(|| {
            let (start, end, size) = (range.start, range.end, self.size());
            Error::damaged(format!(
                "the file is cut short or damaged: it has {size} bytes and refers to bytes {start} to {end}"
            ))
        })
    }
}

impl Blob for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        buffer.copy_from_slice(&self.read(offset..offset.saturating_add(buffer.len() as u64))?);
        Ok(())
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.check_range(&range)?;
        Ok(self.slice(range.start as usize..range.end as usize))
    }
}

/// Files under keys such as `temp/c/0/0`: a folder, an archive or a prefix in an object store.
pub trait Folder: Send + Sync {
    /// The file at `key`, or `None` if there is none. A key never reaches outside the folder.
    fn file(&self, key: &str) -> Result<Option<Arc<dyn Blob>>>;

    /// What is directly inside the folder at `prefix` (empty for the top), in any order.
    fn list(&self, prefix: &str) -> Result<Vec<Entry>>;

    /// The whole file at `key`, in one request.
    fn get(&self, key: &str) -> Result<Option<Bytes>> {
        self.file(key)?.map(|file| file.read(0..file.size())).transpose()
    }

    fn is_remote(&self) -> bool {
        false
    }
}

/// One name in a [`Folder`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub is_folder: bool,
}

/// What a format is asked to open.
#[derive(Clone)]
pub struct Input {
    /// The path or URL as messages show it, with no secret in it.
    pub name: String,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    File(Arc<dyn Blob>),
    Folder(Arc<dyn Folder>),
    /// A URL that answers queries and has no bytes of its own.
    Service(String),
}

impl Input {
    pub fn file(&self) -> Result<&Arc<dyn Blob>> {
        match &self.content {
            Content::File(file) => Ok(file),
            _ => Err(Error::usage("this format is a single file, and the path is not one")),
        }
    }
}

/// Where a format writes. The engine moves it into place afterwards, or removes it on failure.
#[derive(Clone, Debug)]
pub struct Output {
    /// The name that the user gave. Its extension may ask for `.gz` or `.zst`.
    pub name: String,
    /// The file or folder to create; nothing is there yet. `None` is standard output, which only
    /// formats that declare `streams` are given.
    pub staged: Option<PathBuf>,
}

impl Output {
    pub fn path(&self) -> Result<&Path> {
        self.staged.as_deref().ok_or_else(|| Error::usage("this format cannot be written to standard output"))
    }
}
