//! Which folders `--overwrite` may replace.

use std::path::Path;

use tabgrid_core::{Context, Error, Result};
use tabgrid_storage::Staging;

use super::Target;
use crate::{Dataset, OpenFile, format_of_name};

impl Target {
    /// Begins a new output at the path. `--overwrite` replaces a folder only if it is a store or holds shards,
    /// and holds none of the dataset's files.
    pub fn stage(&self, dataset: &Dataset, context: &Context) -> Result<Staging> {
        if let Some(folder) = Path::new(&self.path).canonicalize().ok().filter(|path| self.overwrite && path.is_dir()) {
            let inside = |file: &String| {
                Path::new(file).canonicalize().is_ok_and(|file| file != folder && file.starts_with(&folder))
            };
            if dataset.files.iter().any(inside) {
                return Err(
                    Error::refused("this folder holds an input, so it is not replaced").help("write to another path")
                );
            }
            if OpenFile::format_of(&tabgrid_storage::open(&self.path, context)?)?.is_none()
                && !holds_only_shards(&folder)?
            {
                return Err(Error::refused("this folder holds more than a store or shards, so it is not replaced")
                    .help("remove it yourself, or write to another path"));
            }
        }
        Staging::begin(&self.path, self.overwrite, context)
    }
}

/// Whether everything in the folder is a `key=value` folder, a part such as `part-0001.parquet`, or a marker.
fn holds_only_shards(folder: &Path) -> Result<bool> {
    for entry in folder.read_dir()? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name().to_string_lossy().into_owned()))?;
        let number = name.strip_prefix("part").map(|rest| rest.trim_start_matches(['-', '_', '.']));
        let is_part = number.is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit()))
            && format_of_name(&name).is_ok_and(|it| it.is_some());
        let is_marker =
            ["_SUCCESS", "_metadata", "_common_metadata"].contains(&name.as_str()) || name.ends_with(".crc");
        let in_hive = folder.file_name().is_some_and(|name| name.to_string_lossy().contains('='))
            && format_of_name(&name).is_ok_and(|it| it.is_some());
        if !(is_part || is_marker || in_hive || (path.is_dir() && name.contains('=') && holds_only_shards(&path)?)) {
            return Ok(false);
        }
    }
    Ok(true)
}
