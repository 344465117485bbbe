//! A new classic file.

use std::path::Path;

use tabgrid_core::values::type_name;
use tabgrid_core::{Attributes, Blob, Error, Group, Kind, Result, ResultExt, Sink, Variable, WriteOptions};
use tabgrid_storage::SyncedFile;

use super::header::{Entry, Header, RawAttribute, Version, too_large};
use super::records::{ClassicSink, Store};
use crate::kind::FileKind;
use crate::names;
use crate::types::Atomic;

/// Room after the header, so that adding an attribute seldom moves the data.
const SPARE_HEADER_BYTES: u64 = 256;

struct NewFile(SyncedFile);

impl Store for NewFile {
    fn will_overwrite(&mut self) -> Result<()> {
        Ok(())
    }

    fn file(&self) -> &dyn Blob {
        &self.0
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.0.write_at(offset, bytes)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// The tree's dimensions have been fitted to the classic model.
pub(crate) fn create(path: &Path, tree: &Group, version: Version, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let dimensions = tree.dimensions.iter().map(|dimension| {
        Ok((
            names::check("dimension", &dimension.name)?.to_owned(),
            if dimension.unlimited { 0 } else { dimension.extent() },
        ))
    });
    let variables = tree.variables.iter().map(|variable| entry(variable, tree, version).in_variable(&variable.name));
    let mut header = Header {
        version,
        records: tree.dimensions.iter().find(|dimension| dimension.unlimited).map_or(0, |dimension| dimension.extent()),
        streaming: false,
        dimensions: dimensions.collect::<Result<_>>()?,
        attributes: raw_attributes(&tree.attributes, version)?,
        variables: variables.collect::<Result<_>>()?,
    };
    let size = place(&mut header)?;
    let bytes = header.encode()?;
    std::fs::write(path, bytes)?;
    let file = SyncedFile::open(path)?;
    file.set_len(size)?;
    Ok(Box::new(ClassicSink::new(Box::new(NewFile(file)), &header, None, &options.context)?))
}

fn raw_attributes(attributes: &Attributes, version: Version) -> Result<Vec<RawAttribute>> {
    attributes.iter().map(|(name, value)| RawAttribute::new(name, value, version)).collect()
}

fn entry(variable: &Variable, tree: &Group, version: Version) -> Result<Entry> {
    let held = FileKind::Classic(version).types().has(Kind::of(&variable.data_type, variable.stored.as_ref()));
    let atomic = Atomic::of(&variable.data_type).filter(|_| held).ok_or_else(|| {
        Error::refused(format!("this kind of NetCDF cannot hold {}", type_name(&variable.data_type)))
            .help("pass `--out-opt kind=netcdf4`")
    })?;
    let dimensions = variable.dimensions.iter().map(|used| {
        let position =
            tree.dimensions.iter().position(|declared| (&declared.name, declared.size) == (&used.name, used.size));
        position.ok_or_else(|| Error::refused(format!("the dimension `{}` has two sizes", used.name)))
    });
    Ok(Entry {
        name: names::check("variable", &variable.name)?.to_owned(),
        dimensions: dimensions.collect::<Result<_>>()?,
        attributes: raw_attributes(&variable.attributes, version)?,
        atomic,
        begin: 0,
    })
}

/// Gives each variable its position, and returns the file's size.
fn place(header: &mut Header) -> Result<u64> {
    let mut order: Vec<usize> = (0..header.variables.len()).collect();
    order.sort_by_key(|&position| header.has_records(&header.variables[position]));
    let mut end = header.encode()?.len() as u64 + SPARE_HEADER_BYTES;
    for &position in &order {
        let bytes = header.slab_bytes(&header.variables[position])?.next_multiple_of(4);
        // Before CDF-5, only the last variable may pass the 32 bits of the field for its size.
        if bytes > u64::from(u32::MAX) && header.version != Version::Cdf5 && Some(&position) != order.last() {
            return Err(too_large());
        }
        header.variables[position].begin = end;
        end = end.checked_add(bytes).ok_or_else(too_large)?;
    }
    Ok(header.records_end()?.unwrap_or(end))
}
