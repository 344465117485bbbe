//! `tabgrid._native`: the library's calls, with Python's values on one side and Arrow's on the other.
//!
//! The package in `python/tabgrid` gives them their signatures and documentation.

mod array;
mod blocks;
mod capsule;
mod cluster;
mod commands;
mod flags;
mod handle;
mod memory;
mod numpy;
mod running;

use pyo3::prelude::*;

/// Runs one command line, the program's name first, and returns its exit status.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    // The system's allocator returns large blocks as they are freed.
    py.detach(|| tabgrid_cli::run_with_trim(arguments, || {}))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        // A library's panic on damaged input is raised as an error with the file's name.
        std::panic::set_hook(Box::new(|_| {}));
    }
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<array::Array>()?;
    module.add_class::<capsule::Batches>()?;
    module.add_class::<cluster::Staging>()?;
    module.add_class::<cluster::StoreCopy>()?;
    module.add_class::<handle::Handle>()?;
    module.add_function(wrap_pyfunction!(commands::run, module)?)?;
    module.add_function(wrap_pyfunction!(handle::open, module)?)?;
    module.add_function(wrap_pyfunction!(handle::open_sql, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(memory::from_arrays, module)?)?;
    module.add_function(wrap_pyfunction!(memory::from_columns, module)?)?;
    module.add_function(wrap_pyfunction!(memory::from_stream, module)?)
}
