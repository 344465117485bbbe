//! The steps of commit sequences that need no journal, because each leaves a file that reads as old or new.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tabgrid_core::{Blob, Result};

use super::lock;
use super::target::Target;
use crate::disk::{self, Writable};
use crate::scratch::Scratch;

/// A locked file whose writes go straight to it. The caller orders them with [`sync`](Self::sync).
pub struct SyncedFile {
    file: Writable,
    size: AtomicU64,
    is_announced: Mutex<bool>,
}

impl SyncedFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = Writable::open(path)?;
        Ok(Self { size: AtomicU64::new(file.file.metadata()?.len()), file, is_announced: Mutex::new(false) })
    }

    fn announce(&self) -> Result<()> {
        let mut is_announced = self.is_announced.lock();
        if !*is_announced {
            disk::announce_edit(&self.file.file)?;
            *is_announced = true;
        }
        Ok(())
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            self.announce()?;
            self.file.write_at(offset, bytes)?;
            self.size.fetch_max(offset + bytes.len() as u64, Ordering::Relaxed);
        }
        Ok(())
    }

    pub fn set_len(&self, length: u64) -> Result<()> {
        self.announce()?;
        self.file.set_len(length)?;
        self.size.store(length, Ordering::Relaxed);
        Ok(())
    }

    /// Returns once everything written so far would survive a power cut.
    pub fn sync(&self) -> Result<()> {
        Ok(self.file.sync()?)
    }
}

impl Blob for SyncedFile {
    fn size(&self) -> u64 {
        self.size.load(Ordering::Relaxed)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.check_range(&(offset..offset.saturating_add(buffer.len() as u64)))?;
        Ok(self.file.file.read_exact_at(buffer, offset)?)
    }
}

/// Creates or replaces one file, whole and durably, along with any missing folders above it.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let replacements = Replacements::default();
    replacements.put(path, bytes)?;
    replacements.sync()
}

/// Files that are each replaced whole, from any thread, and whose folders are then synced once.
#[derive(Default)]
pub struct Replacements {
    folders: Mutex<BTreeSet<PathBuf>>,
}

impl Replacements {
    /// Writes and syncs a temporary file, and renames it to `path`. After a kill, the temporary file is removed
    /// by the next command on the locked folder around `path`, or else on `path`.
    pub fn put(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        static NAMES: AtomicU64 = AtomicU64::new(0);
        let path = std::path::absolute(path)?;
        for folder in missing_folders(&path) {
            ensure_folder(folder, 0o777)?;
            self.folders.lock().insert(disk::parent(folder).to_owned());
        }
        let scratch;
        let workshop = match lock::held_folder_around(&path) {
            Some(root) => ensure_folder(&root.workshop(), 0o777).map(|()| root.workshop())?,
            None => {
                scratch = Scratch::create(&Target { path: path.clone(), is_folder: false }.staging_stem())?;
                scratch.path.clone()
            }
        };
        let temporary = workshop.join(format!("{}.part", NAMES.fetch_add(1, Ordering::Relaxed)));
        let placed = write_successor(&temporary, &path, bytes).and_then(|()| disk::rename(&temporary, &path));
        placed.inspect_err(|_| drop(disk::remove(&temporary)))?;
        self.folders.lock().insert(disk::parent(&path).to_owned());
        Ok(())
    }

    /// Makes the names put so far durable.
    pub fn sync(&self) -> Result<()> {
        Ok(std::mem::take(&mut *self.folders.lock()).iter().try_for_each(|folder| disk::sync(folder))?)
    }
}

/// The folders above `path` that do not exist, outermost first.
pub fn missing_folders(path: &Path) -> Vec<&Path> {
    let mut missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| !disk::is_taken(folder)).collect();
    missing.reverse();
    missing
}

pub fn ensure_folder(path: &Path, mode: u32) -> std::io::Result<()> {
    if disk::is_taken(path) {
        return Ok(());
    }
    disk::create_folder(path, mode)
        .or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

/// Writes and syncs a new file at `path` that is fit to take the place of `old`.
pub fn write_successor(path: &Path, old: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let file = Writable::create(path, 0o666)?;
    if let Some(old) = disk::found(fs::metadata(old))? {
        disk::inherit(path, &old)?;
    }
    file.write_at(0, bytes)?;
    file.sync()
}
