//! New NetCDF-4 files, and edits of them.

use std::path::Path;
use std::sync::Arc;

use tabgrid_core::arrow::array::{Array, ArrayRef, StringArray, new_empty_array};
use tabgrid_core::arrow::datatypes::DataType;
use tabgrid_core::{
    Attribute, AttributeEdit, Change, Error, Group, Growth, Padding, Result, ResultExt, Sink, StoredType, WriteOptions,
    bytes_to_text, join_path, split_path,
};
use tabgrid_hdf5::{Attachment, Writer};
use tabgrid_storage::Staging;

use super::define::{Defined, define};
use super::library::Definitions;
use super::{NOT_A_COORDINATE, RESERVED};
use crate::kind::FileKind;
use crate::names;
use crate::types::{FILL_VALUE, Held};

pub(crate) fn create(path: &Path, tree: &Group, kind: FileKind, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let (file, root) = Definitions::create(path, kind == FileKind::EnhancedAsClassic)?;
    let defined = define(root, tree, &Group::default(), kind, options)?;
    file.close()?;
    let writer = fill(path, &defined, options)?;
    let mut attachments: Vec<Attachment> = Vec::new();
    for Defined { path, scales, .. } in defined {
        // A coordinate is its own first axis's scale, and a scale can have none attached.
        if scales.first().is_some_and(|first| *first != path) {
            attachments.push((stored_at(&writer, &path)?, scales.into_iter().map(|scale| vec![scale]).collect()));
        }
    }
    writer.attach(&attachments)?;
    Ok(Box::new(writer))
}

/// A writer for the variables that netcdf-c has just defined in the staged file.
fn fill(staged: &Path, defined: &[Defined], options: &WriteOptions) -> Result<Writer> {
    let mut writer = Writer::staged(staged, options)?;
    for Defined { path, shape, odd_fill, .. } in defined {
        let found = stored_at(&writer, path).and_then(|at| writer.has(&at)).unwrap_or(false);
        if !found || !grow(&mut writer, path, shape)? {
            // netcdf-c has stored it under its normalised name.
            return Err(Error::refused("NetCDF allows only names in Unicode's composed form, NFC")
                .help("give it another with `--rename`")
                .in_variable(path));
        }
        if let Some(fill) = odd_fill {
            let unfit = || Error::refused("its `_FillValue` is not of its own type").in_variable(path);
            let edit =
                AttributeEdit { name: FILL_VALUE.into(), value: Some(as_stored(fill.clone()).ok_or_else(unfit)?) };
            writer.edit_attributes(&stored_at(&writer, path)?, &[edit])?;
        }
    }
    Ok(writer)
}

/// The path of the dataset or group that holds what NetCDF has at `path`.
fn stored_at(writer: &Writer, path: &str) -> Result<String> {
    let (group, name) = split_path(path);
    let apart = join_path(group, &format!("{NOT_A_COORDINATE}{name}"));
    Ok(if writer.has(&apart)? { apart } else { path.to_owned() })
}

fn grow(writer: &mut Writer, path: &str, shape: &[u64]) -> Result<bool> {
    stored_at(writer, path).and_then(|at| writer.bind(path, &at, shape)).in_variable(path)
}

pub(crate) fn edit(
    path: &Path,
    target: &Group,
    change: &Change,
    options: &WriteOptions,
) -> Result<Option<Box<dyn Sink>>> {
    let writer = match change {
        Change::Write { variables } => write_values(path, variables, options)?,
        Change::Define { tree } => add(path, target, tree, options)?,
        Change::Attributes { path: owner, edits } => {
            set_attributes(path, owner, edits, FileKind::of(target)?, options)?
        }
        Change::AppendRows { .. } => None,
    };
    Ok(writer.map(|writer| Box::new(writer) as Box<dyn Sink>))
}

fn write_values(path: &Path, variables: &[Growth], options: &WriteOptions) -> Result<Option<Writer>> {
    let mut writer = Writer::transaction(path, options)?;
    for Growth { path, shape } in variables {
        if !grow(&mut writer, path, shape)? {
            return Ok(None);
        }
    }
    Ok(Some(writer))
}

/// netcdf-c cannot write through the journal, so it works on a copy that then takes the file's place.
fn add(path: &Path, target: &Group, tree: &Group, options: &WriteOptions) -> Result<Option<Writer>> {
    let Some(name) = path.to_str() else { return Ok(None) };
    let staging = Staging::begin(name, true, &options.context)?;
    std::fs::copy(path, staging.path())?;
    // It opens for writing only files that record the order of their objects.
    let Ok((file, root)) = Definitions::reopen(staging.path()) else { return Ok(None) };
    let mut tree = FileKind::Enhanced.fit_dimensions(tree, &options.context)?;
    tree.visit_mut(&mut |path, group| {
        // A dimension that the target has further up is shared, rather than hidden by a new one.
        let above = tabgrid_core::outwards(path);
        let known: Vec<_> = above.filter_map(|path| target.group(path).ok()).flat_map(|it| &it.dimensions).collect();
        group.dimensions.retain(|new| !known.iter().any(|old| (&old.name, old.size) == (&new.name, new.size)));
        Ok(())
    })?;
    let defined = define(root, &tree, target, FileKind::of(target)?, options)?;
    file.close()?;
    let mut writer = fill(staging.path(), &defined, options)?;
    writer.then(move || staging.commit());
    Ok(Some(writer))
}

/// Attributes are plain HDF5, so they change in place. A `_FillValue` is also part of its dataset, which cannot.
fn set_attributes(
    path: &Path,
    owner: &str,
    edits: &[AttributeEdit],
    kind: FileKind,
    options: &WriteOptions,
) -> Result<Option<Writer>> {
    let mut stored_edits = Vec::new();
    for AttributeEdit { name, value } in edits {
        if RESERVED.contains(&name.as_str()) {
            return Err(Error::refused(format!("NetCDF keeps the attribute name `{name}` for itself")));
        }
        let held = value.as_ref().map(|value| names::check("attribute", name).and_then(|_| Held::of(value, kind)));
        let value = held.transpose()?.map(as_stored);
        if name == FILL_VALUE || matches!(value, Some(None)) {
            return Ok(None);
        }
        stored_edits.push(AttributeEdit { name: name.clone(), value: value.flatten() });
    }
    let writer = Writer::transaction(path, options)?;
    Ok(writer.edit_attributes(&stored_at(&writer, owner)?, &stored_edits)?.then_some(writer))
}

/// The HDF5 attribute that netcdf-c would write, unless it needs a user type.
fn as_stored(held: Held) -> Option<Attribute> {
    let chars = |bytes: usize| Some(StoredType::FixedText { bytes, padding: Padding::Terminated, utf8: false });
    Some(match held {
        Held::Chars(bytes) if bytes.is_empty() => {
            Attribute::Array { values: new_empty_array(&DataType::Utf8), shape: vec![0], stored: chars(1) }
        }
        Held::Chars(bytes) => {
            let values: ArrayRef = Arc::new(StringArray::from(vec![&*bytes_to_text(&bytes)]));
            Attribute::Array { values, shape: Vec::new(), stored: chars(bytes.len()) }
        }
        Held::Numbers(_, values) => Attribute::list(values),
        Held::Other(_, values) if *values.data_type() == DataType::Utf8 => Attribute::list(values),
        Held::Other(..) => return None,
    })
}
