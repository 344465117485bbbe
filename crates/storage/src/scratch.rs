//! Private folders that do not outlive their run.
//!
//! They have numbered names, so that they are found without listing the folder around them. A run holds a lock
//! on its own for as long as it lives. Invariant: only a folder whose lock can be taken is swept away.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use crate::disk;

/// Runs that ended out of order leave gaps in the numbers. A thorough sweep looks past this many.
pub const GAPS: usize = 8;

pub struct Scratch {
    pub path: PathBuf,
    _lock: File,
}

impl Scratch {
    /// Creates the first free one of `{stem}0`, `{stem}1`, ...
    pub fn create(stem: &Path) -> io::Result<Self> {
        let mut number = 0;
        loop {
            let path = numbered(stem, number);
            number += 1;
            match disk::create_folder(&path, 0o700) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                result => result?,
            }
            // Until it is locked, another run may take it for dead.
            let Some(lock) = disk::found(open_folder(&path))? else { continue };
            let is_contested = matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock));
            if !is_contested && disk::names(&path, &lock)? {
                return Ok(Self { path, _lock: lock });
            }
        }
    }

    /// Takes over the folder at `path` if its run is dead. Dropping the result removes it.
    pub fn abandoned(path: &Path) -> Option<Self> {
        let lock = open_folder(path).ok()?;
        (lock.try_lock().is_ok() && disk::names(path, &lock).ok()?).then(|| Self { path: path.to_owned(), _lock: lock })
    }

    /// The folders of `stem` that dead runs left, up to the first `gaps` free numbers in a row.
    pub fn all_abandoned(stem: &Path, gaps: usize) -> Vec<Self> {
        let (mut dead, mut free) = (Vec::new(), 0);
        for path in (0..).map(|number| numbered(stem, number)) {
            if disk::is_taken(&path) {
                dead.extend(Self::abandoned(&path));
                free = 0;
            } else {
                free += 1;
                if free >= gaps {
                    break;
                }
            }
        }
        dead
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What cannot be removed now is swept by a later run.
        disk::remove(&self.path).ok();
    }
}

fn numbered(stem: &Path, number: usize) -> PathBuf {
    let mut path = OsString::from(stem);
    path.push(number.to_string());
    path.into()
}

fn open_folder(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}
