//! Edits of a store in a local folder.
//!
//! Every file is replaced whole, in one transaction, in this order: chunks, the documents of arrays, then
//! consolidated metadata. An append changes no old cell, so readers see the old data until the last rename.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use tabgrid_core::{
    AttributeEdit, Change, Context, Error, Folder, Group, Growth, Result, ResultExt, Sink, WriteOptions,
};
use tabgrid_storage::Transaction;

use crate::fetch::Fetcher;
use crate::metadata::Version;
use crate::metadata::array::Array;
use crate::metadata::attributes::{self, DIMENSIONS};
use crate::metadata::describe::{missing_value, set_missing};
use crate::metadata::fill::{FILL, OTHER_FILL};
use crate::metadata::hierarchy::{Hierarchy, MARKERS};
use crate::read::find;
use crate::store;
use crate::write::{Destination, Writer, Written};

pub fn begin(path: &Path, _tree: &Group, change: &Change, options: &WriteOptions) -> Result<Option<Box<dyn Sink>>> {
    if !path.is_dir() {
        return Ok(None);
    }
    check_not_inside_a_store(path)?;
    let transaction = Transaction::begin(path, &options.context)?;
    let folder = open_folder(path, &options.context)?;
    let hierarchy = Hierarchy::read(&*folder)?;
    let destination = Destination::Edit(Box::new((transaction, Fetcher::new(folder.clone(), &options.context))));
    let mut writer = Writer::new(destination, hierarchy);
    let is_in_place = match change {
        Change::AppendRows { .. } => false,
        Change::Write { variables } => grow(&mut writer, variables)?,
        Change::Define { tree } => define(&mut writer, &*folder, tree, options)?,
        Change::Attributes { path, edits } => edit_attributes(&mut writer, path, edits)?,
    };
    Ok(is_in_place.then(|| Box::new(writer) as _))
}

fn open_folder(path: &Path, context: &Context) -> Result<Arc<dyn Folder>> {
    let path = std::path::absolute(path)?;
    let name = path.to_str().ok_or_else(|| Error::usage("the path is not UTF-8"))?;
    store::open(&tabgrid_storage::open(name, context)?, context)
}

/// The consolidated metadata of a group further up lies outside the lock and the transaction, and would go stale.
fn check_not_inside_a_store(path: &Path) -> Result<()> {
    let path = path.canonicalize()?;
    let mut groups =
        path.ancestors().skip(1).take_while(|folder| MARKERS.iter().any(|name| folder.join(name).exists()));
    match groups.find(|folder| Hierarchy::is_consolidated(folder)) {
        None => Ok(()),
        Some(root) => Err(Error::refused(format!("it is part of the consolidated store {}", root.display()))
            .help("name that store, and this part of it with `--vars` or `--into`")),
    }
}

/// The position of each node by the path of its group or variable.
fn positions(hierarchy: &Hierarchy) -> HashMap<String, usize> {
    let paths = hierarchy.nodes.iter().map(|node| if node.is_array { Array::path_of(node) } else { &node.path });
    paths.map(str::to_owned).zip(0..).chain([(String::new(), 0)]).collect()
}

fn grow(writer: &mut Writer, variables: &[Growth]) -> Result<bool> {
    let positions = positions(&writer.hierarchy);
    for Growth { path, shape } in variables {
        let position = *find(&positions, path)?;
        let node = &mut writer.hierarchy.nodes[position];
        if node.document.insert("shape".into(), shape.clone().into()) != Some(shape.clone().into()) {
            writer.changed.push(position);
        }
        let array = Array::open(node, writer.hierarchy.version).in_variable(path)?;
        if !array.chunks().in_variable(path)?.codecs.can_encode() {
            return Ok(false);
        }
        writer.arrays.insert(path.clone(), Written { array, sparse: false });
    }
    Ok(true)
}

fn define(writer: &mut Writer, folder: &dyn Folder, tree: &Group, options: &WriteOptions) -> Result<bool> {
    if writer.hierarchy.nodes[0].is_array {
        return Ok(false);
    }
    writer.define(tree, options)?;
    // Files left by an array that was half removed would pass for the new one's chunks.
    for path in writer.arrays.keys() {
        if !folder.list(path)?.is_empty() {
            return Err(
                Error::refused(format!("the folder `{path}` is in the way")).help("remove it, or choose another name")
            );
        }
    }
    Ok(true)
}

fn edit_attributes(writer: &mut Writer, path: &str, edits: &[AttributeEdit]) -> Result<bool> {
    let (version, position) = (writer.hierarchy.version, *find(&positions(&writer.hierarchy), path)?);
    let node = &mut writer.hierarchy.nodes[position];
    for AttributeEdit { name, value } in edits {
        match value {
            Some(value) => node.attributes.insert(name.clone(), attributes::write_one(value)),
            None => node.attributes.shift_remove(name),
        };
        if !node.is_array || name != FILL {
            continue;
        }
        // Here `_FillValue` is the `fill_value`, so a change of it would change every absent chunk.
        if version == Version::V2 && node.attributes.contains_key(DIMENSIONS) {
            return Ok(false);
        }
        node.attributes.shift_remove(OTHER_FILL);
        let stored = Array::open(node, version)?.variable.stored_type()?;
        if let Some(missing) =
            value.as_ref().and_then(|value| missing_value(value, &stored)).filter(|_| version == Version::V3)
        {
            set_missing(&mut node.attributes, &missing, &stored, version)?;
        }
    }
    writer.changed.push(position);
    Ok(true)
}
