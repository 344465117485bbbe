//! Makes this crate's changes to the disk fail, so that a test can stop a commit sequence at each step.
//!
//! A fault applies to the files below one folder, on every thread, so tests that run side by side in
//! folders of their own do not disturb each other.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;

/// How the chosen call fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It reports a full disk, and later calls work.
    Error,
    /// It and all later calls do nothing, clean-up included, as if the process had died.
    Killed,
    /// As `Killed`, but a write that spans several pages lands in part.
    Torn,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Error, Self::Killed, Self::Torn];
}

struct Fault {
    folder: PathBuf,
    at: usize,
    mode: Mode,
    calls: AtomicUsize,
}

static FAULTS: RwLock<Vec<Arc<Fault>>> = RwLock::new(Vec::new());

/// Runs `job` with call number `at` (from 0) below `folder` failing. A call is a creation, write, truncation,
/// sync, link, rename or removal. Returns the job's result and the number of calls, so the fault struck if that
/// is above `at`.
pub fn fail_at<T>(folder: &Path, at: usize, mode: Mode, job: impl FnOnce() -> T) -> (T, usize) {
    struct Armed(Arc<Fault>);
    impl Drop for Armed {
        fn drop(&mut self) {
            FAULTS.write().retain(|fault| !Arc::ptr_eq(fault, &self.0));
        }
    }
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let armed = Armed(Arc::new(Fault { folder, at, mode, calls: AtomicUsize::new(0) }));
    FAULTS.write().push(Arc::clone(&armed.0));
    let result = job();
    (result, armed.0.calls.load(Ordering::SeqCst))
}

/// The number of calls that `job` makes below `folder` when none fails.
pub fn count<T>(folder: &Path, job: impl FnOnce() -> T) -> (T, usize) {
    fail_at(folder, usize::MAX, Mode::Error, job)
}

/// Counts one call on `path`, and says how it fails if it does.
pub(crate) fn strike(path: &Path) -> Option<Mode> {
    let faults = FAULTS.read();
    let fault = faults.iter().find(|fault| path.starts_with(&fault.folder))?;
    let call = fault.calls.fetch_add(1, Ordering::SeqCst);
    if call == fault.at {
        return Some(fault.mode);
    }
    (call > fault.at && fault.mode != Mode::Error).then_some(Mode::Killed)
}

pub(crate) fn injected() -> io::Error {
    io::Error::new(io::ErrorKind::StorageFull, "injected fault")
}
