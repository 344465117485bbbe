//! The `convert` command that writes a candidate, quoted for a POSIX shell.

use std::path::Path;

use tabgrid_core::values::type_name;
use tabgrid_engine::{Query, format_of_name};
use tabgrid_storage::{display_name, is_url};

use super::Candidate;

/// `None` where the values come from no file. A URL is given without its secrets, since advice is passed around.
pub(super) fn convert(query: &Query, candidate: &Candidate, extension: &str) -> Option<String> {
    let input = |path: &String| match path.as_str() {
        url if is_url(url) => display_name(url),
        dashed if dashed.starts_with('-') && dashed != "-" => format!("./{dashed}"),
        plain => plain.into(),
    };
    let output = free_name(&input(query.inputs.first().filter(|_| query.source.is_none())?), extension);
    let is_evident = format_of_name(&output).ok().flatten().is_some_and(|format| format.name == candidate.format);
    let writing = [
        ("to", (!is_evident).then(|| candidate.format.into())),
        ("compression", candidate.compression.map(String::from)),
        ("chunks", candidate.chunks.clone()),
        ("row-group-rows", candidate.row_group_rows.map(|rows| rows.to_string())),
    ];
    let mut words: Vec<String> = query.inputs.iter().map(input).chain([output]).collect();
    for (flag, value) in reading(query).into_iter().chain(writing) {
        match value {
            Some(value) if value.starts_with('-') => words.push(format!("--{flag}={value}")),
            Some(value) => words.extend([format!("--{flag}"), value]),
            None => {}
        }
    }
    words.extend(query.decode.then(|| "--decode".into()));
    Some(format!("tabgrid convert {}", shlex::try_join(words.iter().map(String::as_str)).ok()?))
}

fn reading(query: &Query) -> Vec<(&'static str, Option<String>)> {
    let list = |names: &[String]| (!names.is_empty()).then(|| names.join(","));
    let pair = |flag, name: &str, value: &str| (flag, Some(format!("{name}={value}")));
    let mut flags = vec![
        ("from", query.from.clone()),
        ("group", query.group.clone()),
        ("vars", list(&query.vars)),
        ("drop", list(&query.drop)),
        ("slice", query.slice.clone()),
        ("sel", query.sel.clone()),
        ("where", query.condition.clone()),
        ("row-groups", query.row_groups.clone()),
        ("dim", query.dim.clone()),
        ("dims", list(&query.dims)),
    ];
    flags.extend(query.options.iter().map(|(key, value)| pair("in-opt", key, value)));
    flags.extend(query.types.iter().map(|(name, data_type)| pair("types", name, &type_name(data_type))));
    flags.extend(query.rename.iter().map(|(old, new)| pair("rename", old, new)));
    flags.extend(query.with.iter().map(|(name, expression)| pair("with", name, expression)));
    flags
}

/// A name like the input's that nothing in the working directory has.
fn free_name(input: &str, extension: &str) -> String {
    let stem = Path::new(input).file_prefix().and_then(|stem| stem.to_str());
    let stem = stem.filter(|stem| !stem.contains(['*', '?', '[']) && !stem.starts_with(['-', '.'])).unwrap_or("data");
    let mut names =
        (1..).map(|n| if n == 1 { format!("{stem}.{extension}") } else { format!("{stem}-{n}.{extension}") });
    names.find(|name| Path::new(name).symlink_metadata().is_err()).unwrap_or_default()
}
