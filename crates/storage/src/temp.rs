//! Temporary space in `Context::temp_dir`. None of it outlives a run, even a killed one, past the next run.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::RwLock;
use tabgrid_core::{Blob, Bytes, Context, Error, Result};

use crate::disk;
use crate::scratch::{GAPS, Scratch};
use crate::write::reserve::Reserve;

fn no_room(error: io::Error, folder: &Path) -> Error {
    let cause = format!("cannot write temporary data in {}: {error}", folder.display());
    Error::new(tabgrid_core::ErrorKind::Io(error.kind()), cause).help("choose another folder with `--temp-dir`")
}

/// A file with no name, which the system frees when it is dropped.
pub struct TempFile {
    file: File,
    size: AtomicU64,
    reserve: Reserve,
    folder: PathBuf,
}

impl TempFile {
    pub fn create(context: &Context) -> Result<Self> {
        let folder = context.temp_dir.clone();
        let file = tempfile::tempfile_in(&folder).map_err(|error| no_room(error, &folder))?;
        Ok(Self { file, size: AtomicU64::new(0), reserve: Reserve::default(), folder })
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.size.fetch_max(offset + bytes.len() as u64, Ordering::Relaxed);
        self.file.write_all_at(bytes, offset).map_err(|error| no_room(error, &self.folder))
    }

    /// Adds `bytes` at the end, from any thread, and returns their offset.
    pub fn append(&self, bytes: &[u8]) -> Result<u64> {
        let offset = self.size.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.reserve.cover(&self.file, offset, offset + bytes.len() as u64);
        self.write_at(offset, bytes).map(|()| offset)
    }
}

impl Blob for TempFile {
    fn size(&self) -> u64 {
        self.size.load(Ordering::Relaxed)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.check_range(&(offset..offset.saturating_add(buffer.len() as u64)))?;
        Ok(self.file.read_exact_at(buffer, offset)?)
    }

    fn read(&self, range: std::ops::Range<u64>) -> Result<Bytes> {
        self.check_range(&range)?;
        Ok(disk::read(&self.file, range)?.into())
    }
}

/// Bytes that grow at the end: in memory up to a limit, and in a [`TempFile`] from there on.
pub struct Spool {
    parts: RwLock<(Vec<u8>, Option<TempFile>)>,
    limit: u64,
    context: Context,
}

impl Spool {
    pub fn new(limit: u64, context: &Context) -> Self {
        Self { parts: RwLock::default(), limit, context: context.clone() }
    }

    /// Returns the offset of `bytes`.
    pub fn append(&self, bytes: &[u8]) -> Result<u64> {
        let (head, tail) = &mut *self.parts.write();
        let held = head.len() as u64;
        match tail {
            Some(tail) => Ok(held + tail.append(bytes)?),
            None if held + bytes.len() as u64 > self.limit => {
                Ok(held + tail.insert(TempFile::create(&self.context)?).append(bytes)?)
            }
            None => {
                head.extend_from_slice(bytes);
                Ok(held)
            }
        }
    }
}

impl Blob for Spool {
    fn size(&self) -> u64 {
        let (head, tail) = &*self.parts.read();
        head.len() as u64 + tail.as_ref().map_or(0, Blob::size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.check_range(&(offset..offset.saturating_add(buffer.len() as u64)))?;
        let (head, tail) = &*self.parts.read();
        let held = head.get(offset as usize..).unwrap_or_default();
        let (front, back) = buffer.split_at_mut(held.len().min(buffer.len()));
        front.copy_from_slice(&held[..front.len()]);
        tail.as_ref().map_or(Ok(()), |tail| tail.read_at(offset.saturating_sub(head.len() as u64), back))
    }
}

/// A private folder, removed when it is dropped. Creating one removes those of killed runs.
pub struct TempDir(Scratch);

impl TempDir {
    pub fn create(context: &Context) -> Result<Self> {
        let stem = context.temp_dir.join(format!("tabgrid-{}-", rustix::process::geteuid().as_raw()));
        drop(Scratch::all_abandoned(&stem, GAPS));
        Scratch::create(&stem).map(Self).map_err(|error| no_room(error, &context.temp_dir))
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }
}

/// A blob's bytes under a local path: its own if it has one, or that of a temporary copy.
pub struct LocalCopy {
    path: PathBuf,
    _folder: Option<TempDir>,
}

impl LocalCopy {
    pub fn of(blob: &Arc<dyn Blob>, context: &Context) -> Result<Self> {
        if let Some(path) = blob.path() {
            return Ok(Self { path: path.to_owned(), _folder: None });
        }
        let folder = TempDir::create(context)?;
        let path = folder.path().join("copy");
        let mut file = File::create_new(&path)?;
        for piece in disk::pieces(0..blob.size(), context.part_bytes()) {
            context.check()?;
            file.write_all(&blob.read(piece)?).map_err(|error| no_room(error, &context.temp_dir))?;
        }
        Ok(Self { path, _folder: Some(folder) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}
