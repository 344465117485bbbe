//! A local folder.
//!
//! A transaction changes the folder's own modification time first. So while that time stands, every file is of
//! the state that was opened; after it, only the files that have not changed since.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};
use tabgrid_core::{Blob, Entry, Error, Folder, Result};

use super::file::{LocalFile, Stamp, overtaken};
use crate::edit::lock::Opener;
use crate::edit::past::Past;
use crate::edit::target;
use crate::write::staging;
use crate::{check_key, disk};

pub struct LocalFolder {
    root: PathBuf,
    stamp: Stamp,
    opened: SystemTime,
    opener: Opener,
    past: Past,
}

impl LocalFolder {
    pub fn new(root: PathBuf, metadata: &Metadata, past: Past) -> Self {
        Self { root, stamp: Stamp::of(metadata), opened: file_clock(), opener: Opener::now(), past }
    }

    /// Fails if an edit has begun since the folder was opened, and may have touched `path`.
    fn check_unchanged(&self, path: &Path) -> Result<()> {
        let now = Stamp::of(&disk::found(fs::metadata(&self.root))?.ok_or_else(overtaken)?);
        if now == self.stamp || self.opener.is_editing(self.stamp) {
            return Ok(());
        }
        // The absence of a file is as old as the nearest folder above it.
        let witness = path.ancestors().find_map(|path| fs::symlink_metadata(path).ok()).ok_or_else(overtaken)?;
        let changed = Duration::new(witness.ctime().max(0) as u64, witness.ctime_nsec() as u32);
        if now.identity != self.stamp.identity || SystemTime::UNIX_EPOCH + changed >= self.opened {
            return Err(overtaken());
        }
        Ok(())
    }
}

/// A time no later than that of any change to a file from now on. Linux stamps files with a clock that lags.
fn file_clock() -> SystemTime {
    SystemTime::now() - Duration::from_millis(10)
}

impl Folder for LocalFolder {
    fn file(&self, key: &str) -> Result<Option<Arc<dyn Blob>>> {
        check_key(key)?;
        let path = self.root.join(key);
        let stored = self.past.stored_at(&path);
        // Without NONBLOCK, a pipe in the folder would hang the read.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let opened =
            stored.map(|stored| disk::found(rustix::fs::open(stored, flags, Mode::empty()).map_err(Into::into)));
        let file = opened.transpose().map_err(|error| Error::from(error).at(format!("`{key}`")))?.flatten();
        let file = file.map(File::from).map(|file| file.metadata().map(|metadata| (file, metadata))).transpose()?;
        self.check_unchanged(&path)?;
        match file.zip(stored) {
            Some(((file, metadata), stored)) if metadata.is_file() => {
                Ok(Some(self.past.rewind(&path, Arc::new(LocalFile::new(file, stored.to_owned(), &metadata)))))
            }
            None if stored.is_some_and(Path::is_symlink) => {
                Err(Error::damaged(format!("`{key}` is a link to nowhere")))
            }
            _ => Ok(None),
        }
    }

    fn list(&self, prefix: &str) -> Result<Vec<Entry>> {
        check_key(prefix)?;
        let folder = self.root.join(prefix);
        let mut entries = Vec::new();
        for entry in disk::found(fs::read_dir(&folder))?.into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name().into_string().map_err(|name| {
                Error::refused(format!("the name {name:?} is not UTF-8"))
                    .help("rename it, or move it out of the folder")
            })?;
            if target::is_private(&name) {
                staging::sweep_listed(&entry.path());
                continue;
            }
            let kind = entry.file_type()?;
            entries.push(Entry { name, is_folder: kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()) });
        }
        self.past.rewind_listing(&folder, &mut entries);
        // Names that come and go at the top, such as a new output's, are no edit of what is being read.
        if !prefix.is_empty() {
            self.check_unchanged(&folder)?;
        }
        Ok(entries)
    }
}
