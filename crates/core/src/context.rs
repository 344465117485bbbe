//! What a running operation may use, whom it reports to, and how it is stopped.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, ErrorKind, Result};

/// Receives an operation's notes and progress, from any thread.
pub trait Observer: Send + Sync {
    /// Something that the user should know and that is not an error.
    fn note(&self, text: &str);
    /// A pass over the data starts; `total` is in bytes, where it is known.
    fn begin(&self, _label: &str, _total: Option<u64>) {}
    fn advance(&self, _bytes: u64) {}
    fn end(&self) {}
}

/// The resources and the observer of an operation. Clones share the stop flag.
#[derive(Clone)]
pub struct Context {
    pub threads: usize,
    /// Bytes that the operation may hold at once.
    pub memory: u64,
    pub temp_dir: PathBuf,
    /// Set it, from any thread or a signal handler, to stop the operation.
    pub stop: Arc<AtomicBool>,
    pub observer: Option<Arc<dyn Observer>>,
}

impl Context {
    /// As many cores as the memory affords, the system's temporary folder, no observer.
    pub fn with_memory(memory: u64) -> Self {
        /// Each thread has buffers of its own, whatever the size of its part.
        const THREAD_BYTES: u64 = 48 << 20;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            threads: cores.min((memory / THREAD_BYTES).max(2) as usize),
            memory,
            temp_dir: std::env::temp_dir(),
            stop: Arc::default(),
            observer: None,
        }
    }

    /// The same context with no notes or progress, for a pass that the user need not hear of.
    #[must_use]
    pub fn silent(&self) -> Self {
        Self { observer: None, ..self.clone() }
    }

    /// The same context with more threads than cores, as far as memory allows, for work that mostly waits for a server.
    #[must_use]
    pub fn for_network(&self) -> Self {
        Self { threads: self.threads.max((self.memory / (64 << 20)).min(16) as usize), ..self.clone() }
    }

    /// How many parts the pipeline holds at once: one per thread, and a few that wait for their turn.
    pub fn window(&self) -> usize {
        if self.threads <= 1 { 1 } else { self.threads + self.threads.div_ceil(2) }
    }

    /// The decoded size of a part, such that a full window, with encoded copies, takes under half the budget.
    pub fn part_bytes(&self) -> u64 {
        self.part_bytes_for(0, 64 << 20)
    }

    /// The `usual` size of a part, or more for a table of so many `columns` that each would get only a crumb.
    /// Either is cut to what the budget allows.
    pub fn part_bytes_for(&self, columns: usize, usual: u64) -> u64 {
        // Whatever the usual size is, it is meant for up to this many columns.
        const NARROW: u64 = 1024;
        let wanted = usual.max(usual.saturating_mul(columns as u64) / NARROW);
        (self.memory / (6 * self.window().max(3) as u64)).min(wanted).max(1 << 10)
    }

    /// Fails once the user has asked to stop.
    pub fn check(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
        }
        Ok(())
    }

    pub fn note(&self, text: impl Display) {
        if let Some(observer) = &self.observer {
            observer.note(&text.to_string());
        }
    }

    /// Runs one pass over the data under a progress report.
    pub fn pass<T>(&self, label: &str, total: Option<u64>, run: impl FnOnce() -> T) -> T {
        let Some(observer) = &self.observer else { return run() };
        observer.begin(label, total);
        let result = run();
        observer.end();
        result
    }

    pub fn advance(&self, bytes: u64) {
        if let Some(observer) = &self.observer {
            observer.advance(bytes);
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Context({} threads, {})", self.threads, size_text(self.memory))
    }
}

/// Reads `512MB` (powers of 1000), `2GiB` (powers of 1024) or a bare count of bytes.
pub fn parse_size(text: &str) -> Result<u64> {
    let size = text.trim().parse::<bytesize::ByteSize>();
    size.map(|size| size.as_u64())
        .map_err(|_| Error::usage(format!("`{text}` is not a size")).help("write it as 512MB, 2GB or 64KiB"))
}

/// A size for people, in powers of 1000.
pub fn size_text(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}
