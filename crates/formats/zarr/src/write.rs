//! Writing chunks and documents, into a new store or as an edit of an old one.
//!
//! Chunks are files of their own, so each thread writes those that it encodes. The documents come last.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use parking_lot::Mutex;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{
    Bytes, Commit, Error, Group, Output, Region, Result, ResultExt, Sink, Variable, WriteOptions, join_path,
};
use tabgrid_storage::Transaction;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::fetch::Fetcher;
use crate::metadata::array::Array;
use crate::metadata::describe::describe;
use crate::metadata::fill::FILL;
use crate::metadata::hierarchy::{Hierarchy, Node, check_name};
use crate::metadata::{Version, attributes};
use crate::read::find;

pub struct Writer {
    pub destination: Destination,
    /// By variable.
    pub arrays: HashMap<String, Written>,
    pub hierarchy: Hierarchy,
    /// The positions of the nodes that are new or changed.
    pub changed: Vec<usize>,
}

pub struct Written {
    pub array: Array,
    /// Chunks that hold only the fill value are left out.
    pub sparse: bool,
}

pub enum Destination {
    Folder(PathBuf),
    Archive(Box<Mutex<ZipWriter<BufWriter<File>>>>),
    /// Along with the way to the chunks that are there already.
    Edit(Box<(Transaction, Fetcher)>),
}

pub fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let (version, path) = (Version::chosen(&options.options)?, output.path()?);
    let destination = if output.name.to_lowercase().ends_with(".zip") {
        Destination::Archive(Box::new(Mutex::new(ZipWriter::new(BufWriter::new(File::create_new(path)?)))))
    } else {
        fs::create_dir(path)?;
        Destination::Folder(path.to_owned())
    };
    let mut writer = Writer::new(destination, Hierarchy { version, nodes: Vec::new() });
    writer.define(tree, options)?;
    match options.options.get("root") {
        None | Some("group") => writer.hierarchy.nodes[0].consolidates = true,
        Some("array") => writer.drop_root_group()?,
        Some(other) => return Err(Error::usage(format!("`root={other}` is neither `group` nor `array`"))),
    }
    Ok(Box::new(writer))
}

impl Writer {
    pub fn new(destination: Destination, hierarchy: Hierarchy) -> Self {
        Self { destination, arrays: HashMap::new(), hierarchy, changed: Vec::new() }
    }

    /// Adds the groups and variables of `tree`. A group that exists keeps the attributes that it has.
    pub fn define(&mut self, tree: &Group, options: &WriteOptions) -> Result<()> {
        let Hierarchy { version, nodes } = &mut self.hierarchy;
        let mut positions: HashMap<String, usize> = nodes.iter().map(|node| node.path.clone()).zip(0..).collect();
        let taken =
            |path: &str| Error::refused(format!("the name `{path}` is taken")).help("give it another with `--rename`");
        for (path, group) in tree.walk() {
            if !path.is_empty() {
                check_name(&group.name)?;
            }
            let position = *positions.entry(path.clone()).or_insert(nodes.len());
            let is_new = position == nodes.len();
            if is_new {
                nodes.push(Node::group(&path, Default::default(), *version));
            }
            let Node { is_array: false, attributes, .. } = &mut nodes[position] else { return Err(taken(&path)) };
            let count = attributes.len();
            for (name, value) in attributes::write(&group.attributes) {
                attributes.entry(name).or_insert(value);
            }
            self.changed.extend((is_new || attributes.len() > count).then_some(position));

            for variable in &group.variables {
                check_name(&variable.name)?;
                let path = join_path(&path, &variable.name);
                if positions.insert(path.clone(), nodes.len()).is_some() {
                    return Err(taken(&path));
                }
                let node = describe(&path, variable, *version, &options.options).in_variable(&path)?;
                let array = Array::open(&node, *version).in_variable(&path)?;
                array.chunks().in_variable(&path)?;
                let sparse = variable.layout.fill.is_some() || variable.attributes.contains_key(FILL);
                self.arrays.insert(path, Written { array, sparse });
                self.changed.push(nodes.len());
                nodes.push(node);
            }
        }
        Ok(())
    }

    /// Makes the only array the root, with the group's attributes added to its own.
    fn drop_root_group(&mut self) -> Result<()> {
        let nodes = <[Node; 2]>::try_from(std::mem::take(&mut self.hierarchy.nodes)).ok();
        let (Some([group, mut array]), Some(written)) = (nodes, self.arrays.values_mut().next()) else {
            return Err(Error::refused("a store whose root is an array holds nothing else")
                .help("convert it to a new store, with `--out-opt root=group`"));
        };
        array.path.clear();
        for (name, value) in group.attributes {
            array.attributes.entry(name).or_insert(value);
        }
        written.array = Array::open(&array, self.hierarchy.version)?;
        (self.hierarchy.nodes, self.changed) = (vec![array], vec![0]);
        Ok(())
    }

    fn write_region(&self, written: &Written, region: &Region, values: &ArrayRef) -> Result<()> {
        let chunks = written.array.chunks()?;
        let old = if let Destination::Edit(edit) = &self.destination { Some(&edit.1) } else { None };
        let fetch = |index: &[u64]| old.map_or(Ok(None), |old| old.one(chunks, index));
        let Some(sharding) = &chunks.sharding else {
            let put = |index: &[u64], chunk| self.destination.put(&chunks.key(index), &[chunk]);
            return chunks.encode(region, values, written.sparse, fetch, put);
        };
        let mut shards: BTreeMap<Vec<u64>, Vec<Option<Bytes>>> = BTreeMap::new();
        chunks.encode(region, values, written.sparse, fetch, |index, chunk| {
            let (shard, position) = sharding.locate(index);
            shards.entry(shard).or_insert_with(|| vec![None; sharding.capacity()])[position] = Some(chunk);
            Ok(())
        })?;
        for (shard, mut inside) in shards {
            let untouched: Vec<usize> = (0..inside.len()).filter(|&position| inside[position].is_none()).collect();
            if let Some(old) = old.filter(|_| !untouched.is_empty()) {
                let kept = old.in_shard(chunks, sharding, &shard, &untouched)?;
                untouched.into_iter().zip(kept).for_each(|(position, chunk)| inside[position] = chunk);
            }
            self.destination.put(&chunks.key(&shard), &sharding.pieces(inside)?)?;
        }
        Ok(())
    }
}

impl Destination {
    fn put(&self, key: &str, pieces: &[Bytes]) -> Result<()> {
        let write = |out: &mut dyn Write| pieces.iter().try_for_each(|piece| out.write_all(piece));
        match self {
            Self::Folder(root) => {
                let path = root.join(key);
                let file = File::create_new(&path).or_else(|error| match (error.kind(), path.parent()) {
                    (ErrorKind::NotFound, Some(folder)) => {
                        fs::create_dir_all(folder).and_then(|()| File::create_new(&path))
                    }
                    _ => Err(error),
                })?;
                let mut out = BufWriter::with_capacity(if pieces.len() > 1 { 64 << 10 } else { 0 }, file);
                write(&mut out)?;
                Ok(out.flush()?)
            }
            Self::Archive(archive) => {
                let is_large = pieces.iter().map(Bytes::len).sum::<usize>() >= u32::MAX as usize;
                let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
                let mut archive = archive.lock();
                archive.start_file(key, options.large_file(is_large)).map_err(|error| Error::from_library(&error))?;
                Ok(write(&mut *archive)?)
            }
            Self::Edit(edit) => match pieces {
                [only] => edit.0.put(key, only),
                _ => edit.0.put(key, &pieces.concat()),
            },
        }
    }
}

impl Sink for Writer {
    fn stored_as(&self, path: &str) -> Option<&Variable> {
        self.arrays.get(path).map(|written| &written.array.variable)
    }

    fn encode_region(&self, path: &str, region: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        self.write_region(find(&self.arrays, path)?, region, values).in_variable(path)?;
        Ok(Box::new(|| Ok(())))
    }

    fn copy_chunk(&self, path: &str, region: &Region, chunk: Bytes) -> Result<Option<Commit<'_>>> {
        let chunks = find(&self.arrays, path)?.array.chunks()?;
        let Some(index) = chunks.copyable(region) else { return Ok(None) };
        self.destination.put(&chunks.key(&index), &[chunk])?;
        Ok(Some(Box::new(|| Ok(()))))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        for (key, document) in self.hierarchy.documents(&self.changed) {
            self.destination.put(&key, &[document.into()])?;
        }
        match self.destination {
            Destination::Folder(_) => Ok(()),
            Destination::Archive(archive) => {
                Ok(archive.into_inner().finish().map_err(|error| Error::from_library(&error))?.flush()?)
            }
            Destination::Edit(edit) => edit.0.commit(),
        }
    }
}
