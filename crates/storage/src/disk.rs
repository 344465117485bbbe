//! The calls that change the disk. Every commit sequence is made of these, and each passes [`faults`] first.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, IoSlice};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::fs::{CWD, RenameFlags, Timespec, Timestamps, UTIME_NOW};
use rustix::io::Errno;

use crate::faults::{self, Mode};

/// The kernel cuts a killed write only at a multiple of this.
pub const PAGE: u64 = 4096;
/// Bytes moved at a time.
pub const PIECE: u64 = 1 << 20;

fn step(path: &Path) -> io::Result<()> {
    faults::strike(path).map_or(Ok(()), |_| Err(faults::injected()))
}

/// A file open for writing.
pub struct Writable {
    pub file: File,
    pub path: PathBuf,
}

impl Writable {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: OpenOptions::new().read(true).write(true).open(path)?, path: path.to_owned() })
    }

    pub fn create(path: &Path, mode: u32) -> io::Result<Self> {
        step(path)?;
        let file = OpenOptions::new().read(true).write(true).create_new(true).mode(mode).open(path)?;
        Ok(Self { file, path: path.to_owned() })
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        match faults::strike(&self.path) {
            None => return self.file.write_all_at(bytes, offset),
            Some(Mode::Torn) => {
                let cut = (offset + bytes.len() as u64 / 2).next_multiple_of(PAGE) - offset;
                if cut < bytes.len() as u64 {
                    self.file.write_all_at(&bytes[..cut as usize], offset)?;
                }
            }
            Some(_) => {}
        }
        Err(faults::injected())
    }

    /// Writes `pieces` one after another, in one call where the system takes them all.
    pub fn write_pieces_at(&self, mut offset: u64, mut pieces: &mut [IoSlice<'_>]) -> io::Result<()> {
        step(&self.path)?;
        IoSlice::advance_slices(&mut pieces, 0);
        while !pieces.is_empty() {
            match rustix::io::retry_on_intr(|| rustix::io::pwritev(&self.file, pieces, offset))? {
                0 => return Err(ErrorKind::WriteZero.into()),
                wrote => {
                    IoSlice::advance_slices(&mut pieces, wrote);
                    offset += wrote as u64;
                }
            }
        }
        Ok(())
    }

    pub fn set_len(&self, length: u64) -> io::Result<()> {
        step(&self.path)?;
        self.file.set_len(length)
    }

    pub fn sync(&self) -> io::Result<()> {
        step(&self.path)?;
        self.file.sync_data()
    }
}

/// Gives a file or folder a new modification time before it is edited, which is how readers notice the edit.
/// Where the file system's clock is coarse, that means waiting for it to tick.
pub fn announce_edit(file: &File) -> io::Result<()> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let before = file.metadata()?.modified()?;
    for pause in 0..12 {
        let touched = rustix::fs::futimens(file, &Timestamps { last_access: now, last_modification: now });
        // Some mounts let nobody set times. Their writes still do.
        if touched.is_err() || file.metadata()?.modified()? != before {
            break;
        }
        std::thread::sleep(Duration::from_micros(500 << pause));
    }
    Ok(())
}

/// Syncs a file's content, or the names in a folder.
pub fn sync(path: &Path) -> io::Result<()> {
    step(path)?;
    match File::open(path)?.sync_all() {
        // Some network file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}

pub fn create_folder(path: &Path, mode: u32) -> io::Result<()> {
    step(path)?;
    DirBuilder::new().mode(mode).create(path)
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    step(to)?;
    fs::rename(from, to)
}

/// Renames with `flags`. `false` means that the file system does not know them, and nothing happened.
pub fn rename_with(from: &Path, to: &Path, flags: RenameFlags) -> io::Result<bool> {
    step(to)?;
    match rustix::fs::renameat_with(CWD, from, CWD, to, flags) {
        Ok(()) => Ok(true),
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

pub fn link(from: &Path, to: &Path) -> io::Result<()> {
    step(to)?;
    fs::hard_link(from, to)
}

/// Removes a file, or a folder with all that it holds, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    let Some(metadata) = found(fs::symlink_metadata(path))? else { return Ok(()) };
    step(path)?;
    found(if metadata.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }).map(drop)
}

pub fn remove_empty_folder(path: &Path) -> io::Result<()> {
    step(path)?;
    fs::remove_dir(path)
}

/// Gives `path` the permissions of the file that it will replace, and its owner as far as this user may.
pub fn inherit(path: &Path, old: &Metadata) -> io::Result<()> {
    use std::os::unix::fs::chown;
    let new = fs::metadata(path)?;
    if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
        chown(path, Some(old.uid()), Some(old.gid())).or_else(|_| chown(path, None, Some(old.gid()))).ok();
    }
    if new.mode() == old.mode() { Ok(()) } else { fs::set_permissions(path, old.permissions()) }
}

/// Reads `range` without the pass that would fill the buffer with zeros first.
pub fn read(file: &File, range: std::ops::Range<u64>) -> io::Result<Vec<u8>> {
    let length = (range.end - range.start) as usize;
    let mut buffer = Vec::with_capacity(length);
    while buffer.len() < length {
        let offset = range.start + buffer.len() as u64;
        if rustix::io::retry_on_intr(|| rustix::io::pread(file, spare_capacity(&mut buffer), offset))? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    buffer.truncate(length);
    Ok(buffer)
}

/// Turns "there is no such file" into `None`.
pub fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// Whether anything has this name, even a link to nowhere.
pub fn is_taken(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// What tells one file from another, whatever their names.
pub fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// Whether `path` still leads to the open `file`.
pub fn names(path: &Path, file: &File) -> io::Result<bool> {
    let open = identity(&file.metadata()?);
    Ok(found(fs::metadata(path))?.is_some_and(|named| identity(&named) == open))
}

/// Cuts `range` at every multiple of `size`.
pub fn pieces(range: std::ops::Range<u64>, size: u64) -> impl Iterator<Item = std::ops::Range<u64>> {
    let mut start = range.start;
    std::iter::from_fn(move || {
        let piece = start..(start / size + 1).saturating_mul(size).min(range.end);
        start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}
