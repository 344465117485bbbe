//! Runs a job without the GIL, on a thread of its own.
//!
//! Python handles signals only on its main thread, so the caller's thread waits in short steps. Between them it
//! looks for Ctrl-C and passes on notes and progress.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use tabgrid::core::Observer;
use tabgrid::core::pipeline::guard;
use tabgrid::{Context, Error, ErrorKind, Result};

pyo3::import_exception!(tabgrid.errors, DamagedError);
pyo3::import_exception!(tabgrid.errors, RefusedError);
pyo3::import_exception!(tabgrid.errors, UsageError);

const STEP: Duration = Duration::from_millis(50);
/// Progress shows only once a pass proves long.
const PATIENCE: Duration = Duration::from_millis(300);
const STACK_BYTES: usize = 16 << 20;

/// The exception that stands for an error.
pub fn raised(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Usage => UsageError::new_err(message),
        ErrorKind::Refused | ErrorKind::Provisional => RefusedError::new_err(message),
        ErrorKind::Damaged => DamagedError::new_err(message),
        ErrorKind::Io(kind) => io::Error::new(kind, message).into(),
        ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(message),
    }
}

/// Calls Python from inside a job.
pub fn call_back<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    Python::attach(|py| call(py).map_err(Error::usage))
}

/// What jobs may use.
#[derive(Clone)]
pub struct Running {
    /// It has no observer, and is never stopped.
    pub context: Context,
    pub quiet: bool,
}

impl Default for Running {
    fn default() -> Self {
        Self { context: tabgrid::default_context(), quiet: false }
    }
}

impl Running {
    /// Returns once the job has ended, also after Ctrl-C, so that it has cleaned up by then.
    pub fn run<T: Send>(&self, py: Python<'_>, job: impl FnOnce(&Context) -> Result<T> + Send) -> PyResult<T> {
        let report = Arc::new(Report::default());
        let observer = (!self.quiet).then(|| report.clone() as Arc<dyn Observer>);
        let context = &Context { stop: Arc::default(), observer, ..self.context.clone() };
        let wait = || {
            std::thread::scope(|scope| {
                let (sender, finished) = channel();
                let work = move || sender.send(guard(|| job(context))).is_ok();
                std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
                loop {
                    match finished.recv_timeout(STEP) {
                        Ok(outcome) => return outcome.map_err(raised),
                        Err(RecvTimeoutError::Disconnected) => return Err(PyRuntimeError::new_err("the job was lost")),
                        Err(RecvTimeoutError::Timeout) => {
                            Python::attach(|py| py.check_signals().and_then(|()| report.show(py)))
                                .inspect_err(|_| context.stop.store(true, Ordering::Relaxed))?
                        }
                    }
                }
            })
        };
        let outcome = py.detach(wait);
        report.0.lock().passes.clear();
        report.show(py)?;
        outcome
    }
}

#[derive(Default)]
struct Report(Mutex<Pending>);

#[derive(Default)]
struct Pending {
    notes: Vec<String>,
    /// The innermost last.
    passes: Vec<Pass>,
    is_bar_drawn: bool,
}

struct Pass {
    label: String,
    done: u64,
    total: Option<u64>,
    began: Instant,
}

impl Report {
    fn show(&self, py: Python<'_>) -> PyResult<()> {
        let mut pending = self.0.lock();
        let long = pending.passes.last().filter(|pass| pass.began.elapsed() > PATIENCE);
        let bar = long.map(|pass| (pass.label.clone(), pass.done, pass.total));
        let was_drawn = std::mem::replace(&mut pending.is_bar_drawn, bar.is_some());
        let notes = std::mem::take(&mut pending.notes);
        drop(pending);
        if was_drawn || bar.is_some() || !notes.is_empty() {
            py.import("tabgrid._progress")?.call_method1("report", (notes, bar))?;
        }
        Ok(())
    }
}

impl Observer for Report {
    fn note(&self, text: &str) {
        self.0.lock().notes.push(text.into());
    }

    fn begin(&self, label: &str, total: Option<u64>) {
        self.0.lock().passes.push(Pass { label: label.into(), done: 0, total, began: Instant::now() });
    }

    fn advance(&self, bytes: u64) {
        if let Some(pass) = self.0.lock().passes.last_mut() {
            pass.done += bytes;
        }
    }

    fn end(&self) {
        self.0.lock().passes.pop();
    }
}
