//! The rules of `docs/architecture.md` that a compiler does not check.

use std::fs;
use std::path::PathBuf;

use crate::Result;

/// A crate, and the dependencies that it must not have.
const FORBIDDEN: [(&str, &[&str]); 4] = [
    ("crates/core", &["tabgrid-"]),
    ("crates/engine", &["tabgrid-ops", "tabgrid-sql"]),
    ("crates/formats/", &["tabgrid-engine", "tabgrid-ops", "tabgrid."]),
    ("crates/cli", &["tabgrid-"]),
];

fn crates_in(folder: &str) -> Result<Vec<PathBuf>> {
    Ok(fs::read_dir(folder)?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.join("Cargo.toml").exists())
        .collect())
}

pub fn check() -> Result {
    let (map, formats) = (fs::read_to_string("docs/architecture.md")?, crates_in("crates/formats")?);
    let names = |crates: &[PathBuf]| {
        crates.iter().filter_map(|it| Some(it.file_name()?.to_str()?.to_owned())).collect::<Vec<_>>()
    };
    let format_crates: Vec<String> = names(&formats).iter().map(|name| format!("tabgrid-{name}.")).collect();
    let (general, mut faults) = (crates_in("crates")?, Vec::new());
    faults.extend(
        names(&general)
            .iter()
            .filter(|name| !map.contains(&format!("| `{name}` |")))
            .map(|name| format!("docs/architecture.md does not list `{name}`")),
    );
    faults.extend(
        names(&formats)
            .iter()
            .map(|name| format!("docs/formats/{name}.md"))
            .filter(|page| fs::metadata(page).is_err())
            .map(|page| format!("{page} is missing")),
    );
    for path in general.iter().chain(&formats) {
        let (manifest, name) = (fs::read_to_string(path.join("Cargo.toml"))?, path.to_string_lossy());
        let dependencies =
            manifest.lines().skip_while(|line| *line != "[dependencies]").skip(1).take_while(|line| !line.is_empty());
        for line in dependencies {
            let is_forbidden = FORBIDDEN
                .iter()
                .any(|(owner, others)| name.starts_with(owner) && others.iter().any(|other| line.starts_with(other)));
            let names_a_format = !formats.contains(path) && format_crates.iter().any(|format| line.starts_with(format));
            if is_forbidden || names_a_format || (line.starts_with("datafusion") && name != "crates/sql") {
                faults.push(format!("{name} must not have `{line}`"));
            }
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}
