//! A classic file as a [`Source`].

use std::collections::HashMap;
use std::sync::Arc;

use tabgrid_chunked::Contiguous;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{
    Attributes, Blob, ByteOrder, Dimension, Error, Group, Options, Region, Result, ResultExt, Source, StoredType,
    Variable,
};

use super::header::{Header, RawAttribute};
use crate::kind::FileKind;
use crate::types::{CHAR, settle_fill};

struct Classic {
    file: Arc<dyn Blob>,
    tree: Group,
    arrays: HashMap<String, (Contiguous, StoredType)>,
    flavour: Options,
}

pub(crate) fn open(file: &Arc<dyn Blob>) -> Result<Arc<dyn Source>> {
    let (header, _) = Header::read(&**file)?;
    let dimension = |(name, size): &(String, u64)| match size {
        0 => Dimension { unlimited: true, ..Dimension::new(name, header.records) },
        _ => Dimension::new(name, *size),
    };
    let dimensions = header.dimensions.iter().map(dimension).collect();
    let mut tree = Group { attributes: attributes(&header.attributes)?, dimensions, ..Group::default() };
    let mut arrays = HashMap::new();
    for (entry, array) in header.variables.iter().zip(header.arrays()?) {
        let dimensions = entry.dimensions.iter().map(|&position| tree.dimensions[position].clone()).collect();
        let mut variable = Variable::new(&entry.name, entry.atomic.data_type(), dimensions);
        // The byte order is the format's and not the variable's, so a copy does not inherit it.
        variable.stored = (entry.atomic.0 == CHAR).then_some(StoredType::Char);
        variable.attributes = attributes(&entry.attributes)?;
        variable.layout.stored_bytes = Some(variable.cells() * entry.atomic.width() as u64);
        settle_fill(&mut variable)?;
        tree.variables.push(variable);
        arrays.insert(entry.name.clone(), (array, entry.atomic.stored(ByteOrder::Big)));
    }
    let flavour = FileKind::Classic(header.version).record(&mut tree);
    Ok(Arc::new(Classic { file: file.clone(), tree, arrays, flavour }))
}

fn attributes(raw: &[RawAttribute]) -> Result<Attributes> {
    raw.iter().map(|attribute| Ok((attribute.name.clone(), attribute.value()?))).collect()
}

impl Source for Classic {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let unknown = || Error::unknown("variable", path, self.arrays.keys().map(String::as_str));
        let (array, stored) = self.arrays.get(path).ok_or_else(unknown)?;
        array
            .read(&*self.file, region)
            .and_then(|bytes| stored.decode(bytes, region.cells() as usize))
            .in_variable(path)
    }

    fn flavour(&self) -> Options {
        self.flavour.clone()
    }
}
