//! Adds rows to a table, or records to a grid.
//!
//! The new values are cast to the target's types, and checked against the keys that it already has, before
//! its first byte changes. Invariant: the old values are never rewritten with another encoding.

mod appender;
mod grid;
mod keys;
mod new_axis;
mod overlap;
mod records;
mod shards;
mod table;

use std::path::Path;
use std::str::FromStr;

use tabgrid_core::{Context, Error, Options, Registration, Result, ResultExt, Structure};
use tabgrid_engine::{Dataset, OpenFile, Query, Target, View, format_of_name, named_format};

pub use self::appender::Appender;
use super::below::below;
use super::define::define_in;
use super::locked::{Locked, lock, reading_options};

/// What to do with a new row whose key the target already has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overlap {
    #[default]
    Error,
    /// Drop it if it is equal in every column, and refuse it otherwise.
    Skip,
    /// Do not look.
    Allow,
}

impl FromStr for Overlap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = [("error", Self::Error), ("skip", Self::Skip), ("allow", Self::Allow)];
        let found = known.iter().find(|(name, _)| *name == text).map(|(_, overlap)| *overlap);
        found.ok_or_else(|| Error::unknown("way to treat overlap", text, known.map(|(name, _)| name)))
    }
}

/// The flags of `append`. The dimension to grow along is the query's `dim`.
#[derive(Clone, Debug, Default)]
pub struct AppendOptions {
    /// `--key`. Without it, a named pandas index or the coordinate along the dimension is the key.
    pub key: Vec<String>,
    /// `--into`
    pub into: Option<String>,
    /// `--on-overlap`
    pub on_overlap: Overlap,
}

/// What an append did, in rows or records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Appended {
    pub added: u64,
    pub skipped: u64,
    /// The target did not exist before.
    pub created: bool,
}

impl AppendOptions {
    fn group(&self) -> &str {
        self.into.as_deref().unwrap_or_default().trim_matches('/')
    }

    /// Refuses `--into` for a target of this structure, if that has no place for a group or a named table.
    fn check_group(&self, structure: Structure) -> Result<()> {
        if self.group().is_empty() || matches!(structure, Structure::Tree | Structure::Tables) {
            return Ok(());
        }
        Err(Error::usage("it has no groups to append into").help("drop `--into`"))
    }
}

/// Appends what `query` selects to `target`, and creates that if it is missing.
pub fn append(query: &Query, target: &Target, options: &AppendOptions, context: &Context) -> Result<Appended> {
    // A slow pipe is read to its end before anyone is made to wait for the lock.
    let input = query.open(context)?;
    let edit = || {
        let path = Path::new(&target.path);
        if !path.exists() && !tabgrid_storage::is_url(&target.path) {
            if target.path.ends_with('/') && format_of_name(&target.path)?.is_none() {
                options.check_group(Structure::Table)?;
                std::fs::create_dir_all(path)?;
            } else {
                match start(&input, query, target, options, false, context) {
                    // Another writer got there first.
                    Err(_) if path.exists() => {}
                    outcome => return outcome,
                }
            }
        }
        let lock = lock(&target.path, context)?;
        if path.is_file() && path.metadata()?.len() == 0 {
            return start(&input, query, target, options, true, context);
        }
        if path.is_dir() && OpenFile::format_of(&tabgrid_storage::open(&target.path, context)?)?.is_none() {
            options.check_group(Structure::Table)?;
            return shards::append(query, &input, target, options, context);
        }
        let fallback = query.from.as_deref().map(named_format).transpose()?;
        let locked =
            Locked::with(lock, target, fallback, &|format| target_options(format, query, &input, target), context)?;
        options.check_group(locked.holds.structure)?;
        match locked.tree().group(options.group()) {
            _ if locked.holds.holds_only_tables() => table::append(query, &input, &locked, options),
            Ok(group) if group.by_rows && locked.holds.keeps_tables() => table::append(query, &input, &locked, options),
            Ok(group) if !group.all_variables().is_empty() => grid::append(query, &input, &locked, options),
            _ => {
                let growing = growing(&input, query.dim.as_deref())?;
                define_in(&locked, &below(&growing.source, options.group())?)?;
                Ok(Appended { added: records(&growing, context)?, ..Appended::default() })
            }
        }
    };
    edit().in_file(tabgrid_storage::display_name(&target.path))
}

/// How to read a target whose bytes do not say it all: as an input of its format is read, or as it is written.
/// A format that does not record its type or shape is taken to have those of the input's records.
fn target_options(format: &Registration, query: &Query, input: &Dataset, target: &Target) -> Options {
    let accepts = |key: &str| format.read_options.iter().any(|(own, _)| *own == key);
    let same_format = input.format.is_some_and(|own| own.name == format.name);
    let of_input = query.options.iter().filter(|(key, _)| same_format && !["skip", "offset"].contains(key));
    let mut options = reading_options(format, &of_input.chain(target.options.iter()).collect());
    if let Some(array) = input.tree().variables.first().filter(|_| accepts("dtype") && accepts("shape")) {
        let sizes = array.shape().into_iter().skip(1).map(|size| format!("x{size}"));
        options.set("shape", format!("-1{}", sizes.collect::<String>()));
        if let Some(dtype) =
            array.stored_type().ok().and_then(|it| it.to_numpy()).filter(|_| options.get("dtype").is_none())
        {
            options.set("dtype", dtype);
        }
    }
    options
}

/// The input with the dimension that appends will follow marked as unlimited.
fn growing(input: &Dataset, dimension: Option<&str>) -> Result<Dataset> {
    let mut tree = input.tree().clone();
    if tree.by_rows {
        return Ok(input.clone());
    }
    let all = input.tree().all_variables();
    let used = || all.iter().flat_map(|(_, variable)| &variable.dimensions);
    let first = || {
        used()
            .find(|it| it.unlimited)
            .or_else(|| all.iter().rev().max_by_key(|(_, it)| it.dimensions.len())?.1.dimensions.first())
    };
    let Some(name) = dimension.or_else(|| Some(&first()?.name)) else { return Ok(input.clone()) };
    if !used().any(|it| it.name == name) {
        let stacks = |path: &str| input.tree().find_variable(path).is_some_and(|it| !it.is_coordinate());
        return Ok(input.with(new_axis::with_new_axis(&input.source, &|path| stacks(path).then_some(0), name)?));
    }
    tree.change_dimensions(&mut |it| it.unlimited |= it.name == name);
    Ok(input.with(View::with_tree(&input.source, "", tree)?))
}

/// The length of the input's unlimited dimension.
fn records(input: &Dataset, context: &Context) -> Result<u64> {
    if input.tree().by_rows {
        return tabgrid_engine::count_rows(input.source.as_ref(), "", &context.silent());
    }
    let all = input.tree().all_variables();
    Ok(all.iter().flat_map(|(_, it)| &it.dimensions).find(|it| it.unlimited).map_or(1, tabgrid_core::Dimension::extent))
}

/// Makes the target from the first batch.
fn start(
    input: &Dataset,
    query: &Query,
    target: &Target,
    options: &AppendOptions,
    overwrite: bool,
    context: &Context,
) -> Result<Appended> {
    options.key.iter().try_for_each(|name| input.tree().variable(name).map(drop)).in_file(&input.name)?;
    let to =
        target.to.clone().or_else(|| query.from.clone().filter(|_| matches!(format_of_name(&target.path), Ok(None))));
    if let Some(format) = to.as_deref().map_or_else(|| format_of_name(&target.path), |to| named_format(to).map(Some))? {
        options.check_group(format.writer_with(&target.options)?.1.structure)?;
    }
    let growing = growing(input, query.dim.as_deref())?;
    let placed = growing.with(below(&growing.source, options.group())?);
    let written = Target { to, overwrite, ..target.clone() }.write(&placed, context)?;
    Ok(Appended { added: written.rows.map_or_else(|| records(&growing, context), Ok)?, skipped: 0, created: true })
}
