//! Opens a file. An object's attributes follow its values, so opening unpacks and walks all of it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use tabgrid_core::values::cast_exact;
use tabgrid_core::{Error, Group, Input, Parts, ReadOptions, Region, Result, Scan, Source, join_path};
use tabgrid_rvector::{ReadColumn, ReadSettings, factor, parts};

use crate::attributes::Describer;
use crate::packing::unpack;
use crate::parse::parse;
use crate::tree::{Builder, Content};
use crate::vector::Serialized;

struct Rds {
    tree: Group,
    data: Serialized,
    contents: HashMap<String, Result<Content>>,
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let (settings, context) = (ReadSettings::new(&options.options)?, &options.context);
    let (data, object) = parse(unpack(input.file()?, context)?, settings.encoding, context)?;
    let (describer, row_names) = (Describer { data: &data, settings }, options.options.get("row_names"));
    let mut builder = Builder { describer, row_names, context, contents: HashMap::new() };
    let (tree, contents) = (builder.root(&object)?, builder.contents);
    Ok(Arc::new(Rds { tree, data, contents }))
}

impl Content {
    fn decode(&self, elements: ArrayRef) -> Result<ArrayRef> {
        let values = self.vector_type.decode(elements)?;
        match (&self.levels, &self.original) {
            (Some(levels), _) => factor(&values, levels),
            (_, Some(original)) => cast_exact(&values, original),
            _ => Ok(values),
        }
    }
}

impl Rds {
    fn content(&self, path: &str) -> Result<&Content> {
        self.contents.get(path).ok_or_else(|| Error::unknown("variable", path, []))?.as_ref().map_err(Error::clone)
    }
}

impl Source for Rds {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        let table = self.tree.group(group)?;
        parts(table, scan, |column| {
            let content = self.content(&join_path(group, &table.variables[column].name))?.clone();
            let (data, bytes) = (self.data.clone(), content.vector.element_bytes());
            Ok((Box::new(move |rows| content.decode(data.read(&content.vector, rows)?)) as ReadColumn, bytes))
        })
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let content = self.content(path)?;
        content.decode(self.data.read_region(&content.vector, &self.tree.variable(path)?.shape(), region)?)
    }
}
