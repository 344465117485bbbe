//! New outputs appear whole or not at all: they are made in a private folder beside the target, then renamed.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::RenameFlags;
use tabgrid_core::{Context, Error, Result, ResultExt};

use crate::edit::lock;
use crate::edit::target::{self, Target};
use crate::location::{Uploader, scheme_of};
use crate::scratch::Scratch;
use crate::{Lock, TempDir, clean_up, disk, display_name, exists, is_url};

/// Holds the old data, under the target's name, while a file system that cannot exchange two names replaces it.
const PREVIOUS: &str = ".tabgrid-previous";

/// An output in the making. Dropping it leaves the target as it was.
pub struct Staging {
    name: String,
    staged: PathBuf,
    destination: Destination,
    replace: bool,
    context: Context,
}

enum Destination {
    Path {
        target: PathBuf,
        scratch: Scratch,
        is_locked: bool,
    },
    /// A device or pipe, which a rename would destroy.
    Device {
        path: PathBuf,
        _folder: TempDir,
    },
    Url {
        url: String,
        uploader: Uploader,
        _folder: TempDir,
    },
}

/// The refusal to replace what the user did not ask to replace.
pub fn already_exists() -> Error {
    Error::refused("it already exists").help("pass `--overwrite` to replace it")
}

impl Staging {
    /// Prepares to create `target`, a path or URL. One that exists is refused unless `replace` is set.
    pub fn begin(target: &str, replace: bool, context: &Context) -> Result<Self> {
        let name = display_name(target);
        let chosen = if is_url(target) {
            Self::for_url(target, replace, context)
        } else {
            Self::for_path(Path::new(target), replace, context)
        };
        let (staged, destination) = chosen.in_file(&name)?;
        Ok(Self { name, staged, destination, replace, context: context.clone() })
    }

    fn for_url(url: &str, replace: bool, context: &Context) -> Result<(PathBuf, Destination)> {
        let uploader = scheme_of(url)?.uploader.ok_or_else(|| {
            Error::refused("this kind of URL can only be read").help("write to a local path or an object store")
        })?;
        if replace {
            (uploader.check_replace)(url, context)?;
        } else if exists(url, context)? {
            return Err(already_exists());
        }
        let folder = TempDir::create(context)?;
        Ok((folder.path().join("output"), Destination::Url { url: url.to_owned(), uploader, _folder: folder }))
    }

    fn for_path(path: &Path, replace: bool, context: &Context) -> Result<(PathBuf, Destination)> {
        if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
            let folder = TempDir::create(context)?;
            return Ok((folder.path().join("output"), Destination::Device { path: path.to_owned(), _folder: folder }));
        }
        clean_up(path, context)?;
        if !replace && disk::is_taken(path) {
            return Err(already_exists());
        }
        let target = Target::resolve(path, path.is_dir())?;
        let scratch = Scratch::create(&target.staging_stem()).map_err(|error| {
            let folder = disk::parent(&target.path).display();
            Error::new(tabgrid_core::ErrorKind::Io(error.kind()), format!("cannot write in {folder}: {error}"))
        })?;
        let staged = scratch.path.join(target.path.file_name().unwrap_or("output".as_ref()));
        let is_locked = lock::is_held_by_this_thread(&target.path);
        Ok((staged, Destination::Path { target: target.path, scratch, is_locked }))
    }

    /// Where to create the file or folder. Nothing is there yet.
    pub fn path(&self) -> &Path {
        &self.staged
    }

    /// Puts the output in place. Replacing waits for the target's editor, unless that is the calling thread.
    pub fn commit(self) -> Result<()> {
        self.context.check()?;
        match &self.destination {
            Destination::Path { target, scratch, is_locked } => self.rename(target, scratch, *is_locked),
            Destination::Device { path, .. } => self.pour(path).map_err(Error::from),
            Destination::Url { url, uploader, .. } => (uploader.upload)(&self.staged, url, self.replace, &self.context),
        }
        .in_file(&self.name)
    }

    fn pour(&self, device: &Path) -> io::Result<()> {
        io::copy(&mut File::open(&self.staged)?, &mut OpenOptions::new().write(true).open(device)?).map(drop)
    }

    fn rename(&self, target: &Path, scratch: &Scratch, is_locked: bool) -> Result<()> {
        if !(self.replace && disk::is_taken(target)) {
            match rename_new(&self.staged, target) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists && self.replace => {}
                Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(already_exists()),
                result => return Ok(result?),
            }
        }
        sync_tree(&self.staged)?;
        let must_lock = !is_locked && !lock::is_held_by_this_thread(target);
        let _turn = must_lock.then(|| Lock::acquire(target, &self.context)).transpose()?;
        let (old, new) = (fs::metadata(target)?, fs::metadata(&self.staged)?);
        if old.is_dir() == new.is_dir() {
            disk::inherit(&self.staged, &old)?;
        }
        if !old.is_dir() && !new.is_dir() {
            disk::rename(&self.staged, target)?;
        } else if !disk::rename_with(&self.staged, target, RenameFlags::EXCHANGE)? {
            let previous = scratch.path.join(PREVIOUS);
            disk::create_folder(&previous, 0o700)?;
            disk::rename(target, &previous.join(self.staged.file_name().unwrap_or_default()))?;
            disk::rename(&self.staged, target).inspect_err(|_| restore_previous(scratch))?;
        }
        // The rename has happened, so this must not report failure. Without the sync, a power cut brings back the
        // old data whole.
        disk::sync(disk::parent(target)).ok();
        Ok(())
    }
}

/// Renames, unless the new name is taken.
fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    if disk::rename_with(from, to, RenameFlags::NOREPLACE)? || disk::link(from, to).is_ok() {
        return Ok(());
    }
    if disk::is_taken(to) { Err(ErrorKind::AlreadyExists.into()) } else { disk::rename(from, to) }
}

fn sync_tree(root: &Path) -> io::Result<()> {
    walkdir::WalkDir::new(root).contents_first(true).into_iter().try_for_each(|entry| disk::sync(entry?.path()))
}

fn restore_previous(scratch: &Scratch) {
    let previous = scratch.path.join(PREVIOUS);
    if fs::symlink_metadata(&previous).is_ok_and(|metadata| metadata.is_dir()) {
        for entry in fs::read_dir(previous).into_iter().flatten().flatten() {
            rename_new(&entry.path(), &disk::parent(&scratch.path).join(entry.file_name())).ok();
        }
    }
}

/// Removes the staging that killed runs left beside `target`.
pub fn sweep(target: &Target, gaps: usize) {
    Scratch::all_abandoned(&target.staging_stem(), gaps).iter().for_each(restore_previous);
}

/// Removes `path`, seen in a listing, if it is the staging of a killed run.
pub fn sweep_listed(path: &Path) {
    if target::is_staging(path) {
        Scratch::abandoned(path).iter().for_each(restore_previous);
    }
}
