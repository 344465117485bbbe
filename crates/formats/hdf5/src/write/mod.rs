//! Writing and editing. Both define what is missing, then hand a [`Writer`] the regions.

mod attributes;
mod define;
mod files;
mod scales;
mod writer;

use std::path::Path;

pub use define::{chunks_for, filters_for};
pub use scales::Attachment;
use tabgrid_core::{Change, Group, Output, Result, ResultExt, Sink, WriteOptions};
pub use writer::Writer;

pub(crate) fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let mut writer = Writer::create(output.path()?, options)?;
    writer.define(tree, &Group::default())?;
    Ok(Box::new(writer))
}

pub(crate) fn edit(
    path: &Path,
    target: &Group,
    change: &Change,
    options: &WriteOptions,
) -> Result<Option<Box<dyn Sink>>> {
    let mut writer = Writer::transaction(path, options)?;
    let in_place = match change {
        Change::Write { variables } => variables.iter().try_fold(true, |possible, growth| {
            Ok::<_, tabgrid_core::Error>(
                possible && writer.bind(&growth.path, &growth.path, &growth.shape).in_variable(&growth.path)?,
            )
        })?,
        Change::Define { tree } => writer.define(tree, target).map(|()| true)?,
        Change::Attributes { path, edits } => writer.edit_attributes(path, edits)?,
        Change::AppendRows { .. } => false,
    };
    Ok(in_place.then(|| Box::new(writer) as Box<dyn Sink>))
}
