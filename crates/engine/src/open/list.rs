//! The files that paths, globs and folders stand for, in natural order.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tabgrid_core::{Content, Context, Error, Folder, Input, Result, ResultExt, limits};
use tabgrid_storage::{display_name, is_url};

use super::detect;
use crate::hive::{self, Keys};

/// Inputs that can be read only once, kept for a second start.
pub(crate) type Pipes = Arc<Mutex<HashMap<String, Input>>>;

/// One file or store of a dataset.
#[derive(Clone)]
pub(crate) struct Found {
    pub location: String,
    pub keys: Keys,
    /// Already open, because it is a pipe or had to be looked at.
    pub input: Option<Input>,
}

/// The files and stores that these paths, globs and folders stand for.
pub fn list_files(locations: &[String], context: &Context) -> Result<Vec<String>> {
    Ok(find(locations, &Pipes::default(), context)?.into_iter().map(|found| found.location).collect())
}

pub(crate) fn find(locations: &[String], pipes: &Pipes, context: &Context) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for location in locations {
        let before = found.len();
        if is_glob(location) {
            for path in matches(location)? {
                add(&path, true, pipes, context, &mut found).in_file(&path)?;
            }
        } else {
            add(location, locations.len() > 1, pipes, context, &mut found).in_file(display_name(location))?;
        }
        if found.len() == before {
            return Err(Error::usage("no files are there").in_file(display_name(location)));
        }
    }
    if found.is_empty() {
        return Err(Error::usage("no input was given"));
    }
    hive::keep_innermost(found.iter_mut().map(|found| &mut found.keys).collect());
    Ok(found)
}

fn is_glob(location: &str) -> bool {
    !is_url(location) && location.contains(['*', '?', '[']) && !Path::new(location).exists()
}

fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

/// Any text passes for CSV, so a folder's description would become rows.
fn is_prose(name: &str) -> bool {
    let name = name.to_lowercase();
    let stem = name.strip_suffix(".txt").unwrap_or(&name);
    ["readme", "license", "licence"].contains(&stem) || name.ends_with(".md") || name.ends_with(".rst")
}

fn matches(pattern: &str) -> Result<Vec<String>> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    let paths = glob::glob_with(pattern, options).map_err(|why| Error::usage(why).in_file(pattern))?;
    let mut paths: Vec<String> = paths
        .map(|path| Ok(path.map_err(std::io::Error::from).in_file(pattern)?.to_string_lossy().into_owned()))
        .collect::<Result<_>>()?;
    let last = |path: &str| path.rsplit('/').next().is_some_and(is_hidden);
    paths.retain(|path| !last(path) || last(pattern));
    paths.sort_by(|a, b| natord::compare(a, b));
    Ok(paths)
}

/// With `among_others`, the `key=value` folders in the path itself count as keys.
fn add(location: &str, among_others: bool, pipes: &Pipes, context: &Context, found: &mut Vec<Found>) -> Result<()> {
    let path = Path::new(location);
    let keys = |path: Option<&Path>| {
        path.filter(|_| among_others).map(|path| hive::keys_in(&path.to_string_lossy())).unwrap_or_default()
    };
    if location != "-" && path.is_file() {
        found.push(Found { location: location.into(), keys: keys(path.parent()), input: None });
        return Ok(());
    }
    let kept = pipes.lock().get(location).cloned();
    let input = kept.map_or_else(|| tabgrid_storage::open(location, context), Ok)?;
    match &input.content {
        Content::Folder(folder) if detect(&input)?.is_none() => {
            return walk(location.trim_end_matches('/'), folder.as_ref(), "", &keys(Some(path)), context, found);
        }
        Content::File(_) if !is_url(location) => drop(pipes.lock().insert(location.into(), input.clone())),
        _ => {}
    }
    found.push(Found {
        location: location.into(),
        keys: keys(path.parent()),
        input: (!among_others || !path.is_dir()).then_some(input),
    });
    Ok(())
}

fn walk(
    base: &str,
    folder: &dyn Folder,
    prefix: &str,
    keys: &Keys,
    context: &Context,
    found: &mut Vec<Found>,
) -> Result<()> {
    context.check()?;
    limits::check_nesting("folders", prefix.matches('/').count())?;
    let mut entries = folder.list(prefix)?;
    entries.sort_by(|a, b| natord::compare(&a.name, &b.name));
    let has = |name: &str| entries.iter().any(|entry| entry.is_folder && entry.name == name);
    let below = |name: &str| tabgrid_core::join_path(prefix, name);
    let is_iceberg =
        || Ok::<_, Error>(folder.list(&below("metadata"))?.iter().any(|it| it.name.ends_with(".metadata.json")));
    if has("_delta_log") || (has("metadata") && is_iceberg()?) {
        return Err(Error::refused("this is a Delta or Iceberg table, whose log decides which of its files count")
            .help("export it with a tool that reads the log, or name its current files"));
    }
    for entry in entries.iter().filter(|entry| !is_hidden(&entry.name)) {
        let (key, location) = (below(&entry.name), format!("{base}/{}", below(&entry.name)));
        let hive_keys = if entry.is_folder { hive::keys_in(&entry.name) } else { Keys::new() };
        let is_store = || detect(&tabgrid_storage::open(&location, context)?).map(|format| format.is_some());
        if entry.is_folder && (!hive_keys.is_empty() || !is_store()?) {
            walk(base, folder, &key, &[keys.clone(), hive_keys].concat(), context, found)?;
        } else if is_prose(&entry.name) {
            context.note(format!("{} is left out, as it describes the data", display_name(&location)));
        } else {
            found.push(Found { location, keys: keys.clone(), input: None });
        }
    }
    Ok(())
}
