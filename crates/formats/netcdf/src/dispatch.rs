//! Sends each request to the classic or the enhanced format.

use std::path::Path;
use std::sync::Arc;

use tabgrid_core::{
    Blob, Change, Confidence, Group, Input, Output, Probe, ReadOptions, Result, Sink, Source, WriteOptions,
};
use tabgrid_storage::SyncedFile;

use crate::kind::FileKind;
use crate::{classic, enhanced};

/// What netcdf-c wrote before it began to sign its files with `_NCProperties`.
const OLD_MARKS: [&[u8]; 3] = [b"_Netcdf4Dimid", b"_nc3_strict", enhanced::PLACEHOLDER.as_bytes()];

pub(crate) fn sniff(probe: &Probe<'_>) -> Confidence {
    let Some(file) = probe.input.file().ok().filter(|_| tabgrid_hdf5::has_signature(probe)) else {
        return Confidence::No;
    };
    let marked = || OLD_MARKS.iter().any(|mark| memchr::memmem::find(probe.head, mark).is_some());
    let ours = crate::EXTENSIONS.contains(&probe.extension)
        || (!tabgrid_hdf5::EXTENSIONS.contains(&probe.extension) && marked())
        || tabgrid_hdf5::root_has_attribute(file, "_NCProperties");
    if ours { Confidence::Certain } else { Confidence::No }
}

fn is_classic(file: &dyn Blob) -> Result<bool> {
    Ok(file.read(0..4)?.starts_with(b"CDF"))
}

pub(crate) fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let file = input.file()?;
    if is_classic(&**file)? { classic::open(file) } else { enhanced::open(file, options) }
}

pub(crate) fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let kind = FileKind::chosen(&options.options)?;
    let tree = kind.fit_dimensions(tree, &options.context)?;
    match kind {
        FileKind::Classic(version) => classic::create(output.path()?, &tree, version, options),
        FileKind::Enhanced | FileKind::EnhancedAsClassic => enhanced::create(output.path()?, &tree, kind, options),
    }
}

pub(crate) fn edit(
    path: &Path,
    target: &Group,
    change: &Change,
    options: &WriteOptions,
) -> Result<Option<Box<dyn Sink>>> {
    let file = SyncedFile::open(path)?;
    if is_classic(&file)? {
        classic::edit(path, file, change, options)
    } else {
        enhanced::edit(path, target, change, options)
    }
}
