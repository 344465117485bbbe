//! The commit of what several processes write.

use std::path::PathBuf;

use parking_lot::Mutex;
use pyo3::prelude::*;
use tabgrid::{Error, storage};

use crate::handle::Handle;
use crate::running::raised;

/// An output that workers fill, and that appears only when it is committed.
#[pyclass(frozen, module = "tabgrid._native")]
pub struct Staging {
    #[pyo3(get)]
    path: PathBuf,
    staging: Mutex<Option<storage::Staging>>,
}

#[pymethods]
impl Staging {
    #[new]
    fn new(py: Python<'_>, input: &Handle, path: String, overwrite: bool) -> PyResult<Self> {
        if storage::is_url(&path) {
            let refusal = Error::refused("workers cannot commit to a URL as one");
            return Err(raised(
                refusal.in_file(storage::display_name(&path)).help("write to a file system that they share"),
            ));
        }
        let (dataset, target) = (input.settled(py)?, tabgrid::Target { overwrite, ..tabgrid::Target::new(path) });
        let staging = py.detach(|| target.stage(dataset, &input.running.context)).map_err(raised)?;
        Ok(Self { path: std::path::absolute(staging.path())?, staging: Mutex::new(Some(staging)) })
    }

    fn commit(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.staging.lock().take().map_or(Ok(()), storage::Staging::commit)).map_err(raised)
    }

    /// Removes whatever was not committed.
    fn close(&self, py: Python<'_>) {
        py.detach(|| *self.staging.lock() = None);
    }
}
