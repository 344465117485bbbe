//! The Python package, and its tests on a cluster.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;

use crate::Result;
use crate::tasks::TEST_PACKAGES;
use crate::tools::{built, cargo, python_tool, python_with, run};

/// Builds the extension, and installs the checkout with it in the virtual environment `bin`.
pub fn develop(bin: &Path) -> Result {
    // With `--tests`, the dependencies have the features that `cargo test --workspace` has built them with.
    run(cargo("build")?.args(["--workspace", "--lib", "--tests"]))?;
    let extension = built(&format!("release/{DLL_PREFIX}tabgrid_python{DLL_SUFFIX}"))?;
    run(python_tool(bin, "python", &[])?.arg("python/develop.py").arg(extension))
}

pub fn cluster(arguments: &[String]) -> Result {
    let bin = python_with(&[TEST_PACKAGES, "tests/cluster/requirements.txt"])?;
    develop(&bin)?;
    run(python_tool(&bin, "pytest", &[])?.args(["--quiet", "tests/cluster"]).args(arguments))
}
