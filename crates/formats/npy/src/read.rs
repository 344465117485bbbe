//! Arrays as a source. A region is read without the rest.

use std::collections::HashMap;
use std::sync::Arc;

use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::arrow::datatypes::DataType;
use tabgrid_core::{
    Blob, Dimension, Error, Group, Input, Options, ReadOptions, Region, Result, ResultExt, Source, Variable,
};

use crate::header::{Header, MAGIC};

/// The name of a file's array.
const NAME: &str = "data";

/// Named arrays, each in a file.
pub struct Arrays {
    tree: Group,
    pub flavour: Options,
    by_name: HashMap<String, (Arc<dyn Blob>, Result<Header>)>,
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let file = input.file()?;
    let file = tabgrid_storage::unpacked_blob(file.clone(), &options.context)?;
    let (mut arrays, mut start) = (Vec::new(), 0);
    // Saving to one open file again and again puts arrays one after another. Any other bytes after an array are
    // those of an append that did not finish.
    while arrays.is_empty() || starts_an_array(&*file, start)? {
        let header = Header::read(&*file, start)?;
        start = header.values.end()?;
        let name = if arrays.is_empty() { NAME.to_owned() } else { format!("{NAME}_{}", arrays.len() + 1) };
        arrays.push((name, file.clone(), Ok(header)));
    }
    Ok(Arc::new(Arrays::new(arrays)))
}

fn starts_an_array(file: &dyn Blob, start: u64) -> Result<bool> {
    Ok(file.read(start..file.size().min(start + MAGIC.len() as u64))? == MAGIC)
}

impl Arrays {
    /// An array whose header is an error is still listed, and only its values are refused.
    pub fn new(arrays: Vec<(String, Arc<dyn Blob>, Result<Header>)>) -> Self {
        let variable = |(name, _, header): &(String, _, Result<Header>)| {
            let Ok(Header { stored, values }) = header else {
                return Variable::new(name, DataType::Binary, Vec::new());
            };
            let dimensions = values.shape.iter().copied().map(Dimension::anonymous).collect();
            let mut variable = Variable::of_stored(name, stored.clone(), dimensions);
            variable.layout.stored_bytes = Some(variable.cells() * values.width as u64);
            variable
        };
        let tree = Group::of_variables(arrays.iter().map(variable).collect());
        Self {
            tree,
            flavour: Options::default(),
            by_name: arrays.into_iter().map(|(name, file, header)| (name, (file, header))).collect(),
        }
    }
}

impl Source for Arrays {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn flavour(&self) -> Options {
        self.flavour.clone()
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let known = || self.by_name.keys().map(String::as_str);
        let (file, header) = self.by_name.get(path).ok_or_else(|| Error::unknown("variable", path, known()))?;
        let Header { stored, values } = header.as_ref().map_err(Error::clone).in_variable(path)?;
        stored.decode(values.read(&**file, region).in_variable(path)?, region.cells() as usize)
    }
}
