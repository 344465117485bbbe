//! The project's own commands. Each installs what it needs below `target/tools`.
//!
//! This crate has no dependencies, so that it builds before cmake is there.

mod python;
mod tasks;
mod tidy;
mod tools;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
type Task = fn(&[String]) -> Result;

const TASKS: &[(&str, &str, Task)] = &[
    ("demo", "build tabgrid, and convert a NetCDF fixture to Zarr", tasks::demo),
    ("build", "build target/release/tabgrid", tasks::build),
    ("test", "run the linters and every test that needs no server", tasks::test),
    ("services", "test against real servers and programs, which it installs with micromamba", tasks::services),
    ("cluster", "test the Python package on Dask's workers and on Spark, which needs Java 17", python::cluster),
    ("conformance", "convert between every pair of formats, and print the matrix", tasks::conformance),
    ("bench", "time every format; `bench NAME` runs the script benches/NAME.py", tasks::bench),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Some((_, _, task)) = TASKS.iter().find(|(name, ..)| arguments.first().is_some_and(|first| first == name))
    else {
        eprintln!("usage: cargo xtask TASK");
        TASKS.iter().for_each(|(name, help, _)| eprintln!("  {name:12} {help}"));
        return ExitCode::from(2);
    };
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    match std::env::set_current_dir(root).map_err(Into::into).and_then(|()| task(&arguments[1..])) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
