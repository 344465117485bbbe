//! A store as a source.

use std::collections::HashMap;
use std::sync::Arc;

use tabgrid_chunked::{Scratch, chunk_name};
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{
    Bytes, Error, Group, Input, Options, ReadOptions, Region, Result, ResultExt, Source, Variable, split_path,
};

use crate::codecs::Heap;
use crate::fetch::Fetcher;
use crate::metadata::array::Array;
use crate::metadata::attributes;
use crate::metadata::hierarchy::Hierarchy;
use crate::store;

struct Store {
    tree: Group,
    flavour: Options,
    arrays: HashMap<String, Array>,
    fetcher: Fetcher,
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let folder = store::open(input, &options.context)?;
    let Hierarchy { version, nodes } = Hierarchy::read(&*folder)?;
    let (mut tree, mut arrays) = (Group::default(), HashMap::new());
    for node in &nodes {
        if !node.is_array {
            tree.make_group(&node.path).attributes = attributes::read(&node.attributes);
            continue;
        }
        let path = Array::path_of(node);
        let array = Array::open(node, version).in_variable(path)?;
        tree.make_group(split_path(path).0).variables.push(array.variable.clone());
        arrays.insert(path.to_owned(), array);
    }
    tree.declare_dimensions();
    let mut flavour = Options::default();
    flavour.set("version", version as u8);
    flavour.set("root", if nodes[0].is_array { "array" } else { "group" });
    Ok(Arc::new(Store { tree, flavour, arrays, fetcher: Fetcher::new(folder, &options.context) }))
}

pub fn find<'a, T>(arrays: &'a HashMap<String, T>, path: &str) -> Result<&'a T> {
    arrays.get(path).ok_or_else(|| Error::unknown("variable", path, arrays.keys().map(String::as_str)))
}

impl Source for Store {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let chunks = find(&self.arrays, path)?.chunks().in_variable(path)?;
        let mut next = self.fetcher.each(chunks, &region.blocks(chunks.grid.chunk_shape()));
        chunks.decode(region, |_| next()).in_variable(path)
    }

    fn stored_chunk(&self, path: &str, region: &Region, like: &Variable) -> Result<Option<Bytes>> {
        let Array { variable, chunks: Ok(chunks) } = find(&self.arrays, path)? else { return Ok(None) };
        // Past the array's edge a chunk holds our fill value, which would show if the copy grew.
        let is_clean = || region.shape() == chunks.grid.chunk_shape() || variable.layout.fill == like.layout.fill;
        let Some(index) = chunks.copyable(region).filter(|_| variable.same_encoding(like) && is_clean()) else {
            return Ok(None);
        };
        let whole = |stored: Bytes| {
            chunks
                .codecs
                .decode(&stored, &mut Scratch::new(chunks.grid.chunk_bytes()), &Heap::default())
                .map(|()| stored)
        };
        let stored = self.fetcher.one(chunks, &index).and_then(|stored| stored.map(whole).transpose());
        stored.map_err(|error| error.at(chunk_name(&index)).in_variable(path))
    }

    fn absent_chunks(&self, path: &str) -> Result<u64> {
        find(&self.arrays, path)?.chunks().and_then(|chunks| self.fetcher.absent(chunks)).in_variable(path)
    }

    fn flavour(&self) -> Options {
        self.flavour.clone()
    }
}
