//! Installing and running the programs that the tasks use.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;

/// Static HDF5 and netcdf-c need cmake 3.26, which is newer than some systems' own.
const CMAKE: &str = "cmake==4.5.2";

pub fn run(command: &mut Command) -> Result {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let line: Vec<_> =
        std::iter::once(program).chain(command.get_args()).map(|word| word.to_string_lossy().into_owned()).collect();
    let line = line.join(" ");
    eprintln!("$ {line}");
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{line}` ended with {status}").into()),
        Err(error) => Err(format!("`{line}` could not start: {error}").into()),
    }
}

/// A path below cargo's build folder.
pub fn built(path: &str) -> Result<PathBuf> {
    Ok(std::path::absolute(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))?.join(path))
}

/// Runs `install` unless it has already been run for `wanted` in `folder`.
fn once(folder: &Path, name: &str, wanted: &str, install: impl FnOnce() -> Result) -> Result {
    let stamp = folder.join(format!(".{}", name.replace('/', "-")));
    if std::fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    install()?;
    Ok(std::fs::write(stamp, wanted)?)
}

/// The `bin` folder of the project's virtual environment, once it has these packages or requirements files.
pub fn python_with(requirements: &[&str]) -> Result<PathBuf> {
    let environment = built("tools/python")?;
    let bin = environment.join("bin");
    once(&environment, "created", "", || run(Command::new("python3").args(["-m", "venv"]).arg(&environment)))?;
    for requirement in requirements {
        let listed = std::fs::read_to_string(requirement).ok();
        once(&environment, requirement, listed.as_deref().unwrap_or(requirement), || {
            let file_flag = listed.as_ref().map(|_| "--requirement");
            run(Command::new(bin.join("python"))
                .args(["-m", "pip", "install", "--quiet"])
                .args(file_flag)
                .arg(requirement))
        })?;
    }
    Ok(bin)
}

/// The `bin` folder of an environment with these conda-forge packages.
pub fn conda_with(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let environment = built(&format!("tools/{name}"))?;
    once(&environment, "installed", &packages.join(" "), || {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        run(create.arg(&environment).args(packages))
            .map_err(|error| format!("{error}; this task needs micromamba on the PATH").into())
    })?;
    Ok(environment.join("bin"))
}

/// A cargo command on the whole workspace in its one profile, so that all tasks share one build.
pub fn cargo(subcommand: &str) -> Result<Command> {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args([subcommand, "--release", "--locked"]);
    // `cargo run` describes this crate in these, and a build script that watches them would be run again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_MANIFEST_", "CARGO_PKG_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    if std::env::var_os("CMAKE").is_none() {
        command.env("CMAKE", python_with(&[CMAKE])?.join("cmake"));
    }
    Ok(command)
}

/// A program of the virtual environment `bin`, with the built binary and the `folders` on its PATH.
pub fn python_tool(bin: &Path, program: &str, folders: &[PathBuf]) -> Result<Command> {
    let own = [built("release")?, bin.into()].into_iter().chain(folders.iter().cloned());
    let path = std::env::join_paths(own.chain(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())))?;
    let mut command = Command::new(bin.join(program));
    command.env("PATH", path).env("TABGRID", built("release/tabgrid")?);
    Ok(command)
}
