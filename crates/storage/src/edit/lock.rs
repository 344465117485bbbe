//! Taking turns, with `flock` on the target itself: the lock that libhdf5 takes.
//!
//! An editor holds it exclusively for the whole edit. A reader holds it shared while it opens the target,
//! and after that as a [`lease`].

use std::fs::{self, File, OpenOptions, TryLockError};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tabgrid_core::{Context, Error, Result, ResultExt};

use super::recover;
use super::target::Target;
use crate::read::file::Stamp;
use crate::read::lease;
use crate::{disk, display_name, is_url};

/// The locks of this process. `flock` would make it wait for itself.
static HELD: Mutex<Vec<Held>> = Mutex::new(Vec::new());

struct Held {
    target: Target,
    /// The target as it was when it was locked.
    stamp: Stamp,
    holder: Opener,
}

fn find_held<T>(find: impl FnMut(&Held) -> Option<T>) -> Option<T> {
    // A forked child inherits the list, and none of the locks.
    HELD.lock().iter().filter(|held| held.holder.process == std::process::id()).find_map(find)
}

/// Who opened or locked something, and when.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Opener {
    process: u32,
    thread: ThreadId,
    moment: u64,
}

impl Opener {
    pub fn now() -> Self {
        static MOMENTS: AtomicU64 = AtomicU64::new(0);
        Self {
            process: std::process::id(),
            thread: thread::current().id(),
            moment: MOMENTS.fetch_add(1, Ordering::Relaxed),
        }
    }

    /// Whether all changes since `seen` are the opener's own, in an edit that is still under way.
    /// An editor may go on reading what it is changing.
    pub fn is_editing(&self, seen: Stamp) -> bool {
        let is_own = |held: &Held| {
            let saw_all_others = held.stamp == seen || held.holder.moment < self.moment;
            held.stamp.identity == seen.identity && held.holder.thread == self.thread && saw_all_others
        };
        find_held(|held| is_own(held).then_some(())).is_some()
    }
}

fn holder_of(metadata: &fs::Metadata) -> Option<ThreadId> {
    find_held(|held| (held.stamp.identity == disk::identity(metadata)).then_some(held.holder.thread))
}

pub fn is_held_by_this_thread(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| holder_of(&metadata) == Some(thread::current().id()))
}

/// The folder around `path` that this process has locked.
pub fn held_folder_around(path: &Path) -> Option<Target> {
    find_held(|held| (held.target.is_folder && path.starts_with(&held.target.path)).then(|| held.target.clone()))
}

/// Repeats `attempt` until it gives a value. A blocking `flock` could not be stopped.
pub fn wait<T>(path: &Path, context: &Context, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let (began, mut has_told) = (Instant::now(), false);
    loop {
        if let Some(value) = attempt()? {
            return Ok(value);
        }
        context.check()?;
        let waited = began.elapsed();
        if waited > Duration::from_secs(1) && !std::mem::replace(&mut has_told, true) {
            context.note(format!("waiting for another program to finish with {}", path.display()));
        }
        thread::sleep((waited / 8).clamp(Duration::from_micros(200), Duration::from_millis(25)));
    }
}

/// The right to edit a file or folder. Other editors, in this process or another, wait until it is dropped.
pub struct Lock {
    file: File,
    target: Target,
    holder: Opener,
}

impl Lock {
    /// Waits for its turn, then undoes whatever a killed run left.
    pub fn acquire(path: &Path, context: &Context) -> Result<Self> {
        if let Some(url) = path.to_str().filter(|path| is_url(path)) {
            return Err(Error::refused("what lies behind a URL cannot be locked, so it cannot be edited safely")
                .help("edit a local copy, or write a new object with `convert`")
                .in_file(display_name(url)));
        }
        let lock = wait(path, context, || Self::attempt(path)).in_file(path.display())?;
        recover::before_editing(&lock.target, context).in_file(path.display())?;
        Ok(lock)
    }

    fn attempt(path: &Path) -> Result<Option<Self>> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() && !metadata.is_dir() {
            return Err(Error::refused("only a file or folder can be edited"));
        }
        if holder_of(&metadata) == Some(thread::current().id()) {
            return Err(Error::usage("it is already being edited here").help("finish that edit first"));
        }
        let target = Target::canonical(path)?;
        // NFS locks a file exclusively only if it is open for writing.
        let file = OpenOptions::new().read(true).write(true).open(path).or_else(|_| File::open(path))?;
        lease::end_own(disk::identity(&metadata));
        let mut held = HELD.lock();
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => {
                return Err(Error::refused(format!("its file system cannot lock it: {error}"))
                    .help("edit it on a local disk, or mount the file system with locks"));
            }
            Ok(()) => {}
        }
        // The editor before may have put a new file under this name.
        if !disk::names(&target.path, &file)? {
            return Ok(None);
        }
        let holder = Opener::now();
        held.push(Held { target: target.clone(), stamp: Stamp::of(&file.metadata()?), holder });
        Ok(Some(Self { file, target, holder }))
    }

    /// The target, with symbolic links resolved.
    pub fn path(&self) -> &Path {
        &self.target.path
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.holder.process != std::process::id() {
            return;
        }
        if self.target.is_folder && disk::is_taken(&self.target.workshop()) {
            disk::remove_empty_folder(&self.target.workshop()).ok();
        }
        let mut held = HELD.lock();
        held.retain(|held| held.holder != self.holder);
        // Closing is not enough while a forked child has the descriptor.
        self.file.unlock().ok();
    }
}

/// A reader's short hold on a target.
pub struct Glance<'a>(Option<&'a File>);

impl<'a> Glance<'a> {
    /// Waits until no other process is editing `file`.
    pub fn take(file: &'a File, path: &Path, context: &Context) -> Result<Self> {
        wait(path, context, || Self::attempt(file))
    }

    pub fn attempt(file: &'a File) -> Result<Option<Self>> {
        Ok(match file.try_lock_shared() {
            Ok(()) => Some(Self(Some(file))),
            Err(TryLockError::WouldBlock) => holder_of(&file.metadata()?).map(|_| Self(None)),
            // Where nothing can be locked, nothing is edited either.
            Err(TryLockError::Error(_)) => Some(Self(None)),
        })
    }

    /// False when this very process is editing the target.
    pub fn is_between_edits(&self) -> bool {
        self.0.is_some()
    }
}

impl Drop for Glance<'_> {
    fn drop(&mut self) {
        if let Some(file) = self.0 {
            file.unlock().ok();
        }
    }
}
