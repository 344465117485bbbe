//! The tasks that build, test and time the workspace.

use std::process::Command;

use crate::tools::{built, cargo, conda_with, python_tool, python_with, run};
use crate::{Result, python, tidy};

pub const TEST_PACKAGES: &str = "tests/requirements.txt";

pub fn build(_: &[String]) -> Result {
    run(cargo("build")?.args(["--package", "tabgrid-cli"]))
}

pub fn demo(_: &[String]) -> Result {
    build(&[])?;
    let tabgrid = || built("release/tabgrid").map(Command::new);
    let output = built("demo.zarr")?;
    run(tabgrid()?.args(["convert", "fixtures/weather.nc"]).arg(&output).arg("--overwrite"))?;
    run(tabgrid()?.arg("info").arg(&output))?;
    run(tabgrid()?.args(["diff", "fixtures/weather.nc"]).arg(&output))
}

pub fn test(_: &[String]) -> Result {
    let bin = python_with(&[TEST_PACKAGES])?;
    let tool = |name| python_tool(&bin, name, &[]);
    tidy::check()?;
    run(Command::new("cargo").args(["fmt", "--all", "--check"]))?;
    run(tool("ruff")?.args(["format", "--check"]))?;
    run(tool("ruff")?.arg("check"))?;
    run(&mut tool("mypy")?)?;
    run(cargo("clippy")?.args(["--workspace", "--all-targets", "--", "-D", "warnings"]))?;
    run(cargo("test")?.args(["--workspace", "--quiet", "--no-fail-fast"]))?;
    example()?;
    build(&[])?;
    python::develop(&bin)?;
    run(tool("pytest")?.args(["--quiet", "tests", "--ignore", "tests/services", "--ignore", "tests/cluster"]))
}

/// Tests the example format as its own project, with this one's versions of the dependencies.
fn example() -> Result {
    let manifest = ["--manifest-path", "examples/idx/Cargo.toml"];
    std::fs::copy("Cargo.lock", "examples/idx/Cargo.lock")?;
    run(Command::new("cargo").args(["fmt", "--check"]).args(manifest))?;
    let cargo = |subcommand: &str| {
        let mut command = Command::new("cargo");
        command.args([subcommand, "--release", "--quiet"]).args(manifest).arg("--target-dir").arg(built("example")?);
        Ok::<_, Box<dyn std::error::Error>>(command)
    };
    run(cargo("clippy")?.args(["--all-targets", "--", "-D", "warnings"]))?;
    run(&mut cargo("test")?)
}

pub fn services(arguments: &[String]) -> Result {
    let bin = python_with(&[TEST_PACKAGES, "tests/services/requirements.txt"])?;
    let programs = [
        conda_with("seaweedfs", &["seaweedfs"])?,
        conda_with("r", &["r-base", "r-fst", "r-bit64"])?,
        conda_with("gdal", &["gdal"])?,
    ];
    build(&[])?;
    run(python_tool(&bin, "pytest", &programs)?.args(["--quiet", "tests/services"]).args(arguments))
}

pub fn conformance(_: &[String]) -> Result {
    // Choosing the package alone would change the dependencies' features, and build them again.
    run(cargo("build")?.args(["--workspace", "--bin", "matrix"]))?;
    run(&mut Command::new(built("release/matrix")?))
}

pub fn bench(arguments: &[String]) -> Result {
    let script = arguments
        .first()
        .map(|name| format!("benches/{name}.py"))
        .filter(|script| std::path::Path::new(script).exists());
    let Some(script) = script else {
        return run(cargo("test")?.args(["--workspace", "--bench", "formats", "--", "--bench"]).args(arguments));
    };
    let bin = python_with(&[TEST_PACKAGES, "benches/requirements.txt"])?;
    build(&[])?;
    if script == "benches/bindings.py" {
        python::develop(&bin)?;
    }
    run(python_tool(&bin, "python", &[])?.arg(script).arg(built("release/tabgrid")?).args(&arguments[1..]))
}
