//! Walks a file's groups, and reads everything but the values.
//!
//! An object is listed under the first name that reaches it. Its other names are hard links, which ends cycles.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tabgrid_core::arrow::array::{Array, AsArray};
use tabgrid_core::arrow::datatypes::UInt64Type;
use tabgrid_core::{
    Attribute, Attributes, Blob, Dimension, Error, Group, Link, LinkTarget, Padding, ReadOptions, Result, ResultExt,
    StoredType, Variable, join_path, limits,
};

use super::SIGNATURE;
use crate::dataset::Storage;
use crate::library::attribute::{self, Opened};
use crate::library::file::{File, linked_file, open_linked};
use crate::library::group::{self, ObjectKind, Target};
use crate::library::reference::ReferenceKind;
use crate::library::space::UNLIMITED;
use crate::library::types::Datatype;
use crate::library::{Id, dataset};
use crate::values::{Form, References};
use crate::{Dataset, marks};

/// A variable's stored size is stated only up to this many chunks, since it takes a walk of their whole index.
const CHUNKS_SIZED: u64 = 4096;
const LINKED: &str = "its links to values elsewhere";

/// Where an attribute's text of fixed length ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strings {
    /// Where its type says.
    AsMarked,
    /// After its last byte that is not zero, as in NetCDF.
    Whole,
}

/// What the attributes of the dimension scale convention say of one dataset.
#[derive(Default)]
pub struct Scales {
    /// If it is a scale, its name as one, which may be empty.
    pub name: Option<String>,
    /// The paths of the scales that are attached to each axis.
    pub attached: Vec<Vec<String>>,
    pub labels: Vec<String>,
}

/// The contents of a file. Every dimension is still anonymous and undeclared.
#[derive(Default)]
pub struct Catalog {
    pub root: Group,
    pub datasets: HashMap<String, Dataset>,
    pub scales: HashMap<String, Scales>,
    /// The named types, by their last names.
    pub types: Vec<(String, StoredType)>,
    /// What the tree does not show, and a file written from it would lack.
    pub unread: BTreeSet<&'static str>,
}

/// An object: its file, by identity, and its address there.
type Place = (*const File, u64);

struct Walk<'a> {
    catalog: Catalog,
    options: &'a ReadOptions,
    strings: Strings,
    round: bool,
    seen: HashMap<Place, String>,
    files: HashMap<PathBuf, Arc<File>>,
    /// The scales of each dataset, which may come later in the walk.
    attached: Vec<(String, Vec<Vec<Place>>)>,
}

impl Catalog {
    pub fn read(blob: &Arc<dyn Blob>, options: &ReadOptions, strings: Strings) -> Result<Self> {
        let round = match options.options.get("wide_floats") {
            None | Some("exact") => false,
            Some("round") => true,
            Some(other) => return Err(Error::unknown("choice for wide_floats", other, ["exact", "round"])),
        };
        let file = File::reading(blob.clone());
        let (catalog, seen, files, attached) = Default::default();
        let mut walk = Walk { catalog, options, strings, round, seen, files, attached };
        // These come before the lock, for which the threads that open other files are waiting.
        walk.files.extend(file.real_path().map(|path| (path.to_owned(), file.clone())));
        let mut start = [0; SIGNATURE.len()];
        file.medium.read(0, &mut start)?;
        walk.catalog.unread.extend((start != *SIGNATURE).then_some("its user block"));
        let _lock = file.enter();
        let root = file.object("")?;
        walk.seen.insert((Arc::as_ptr(&file), group::address(&root)?), String::new());
        walk.catalog.root = walk.group(&file, &root, ("", ""), 0)?;
        for (path, axes) in walk.attached {
            let paths = |scales: Vec<Place>| scales.iter().filter_map(|scale| walk.seen.get(scale).cloned()).collect();
            walk.catalog.scales.entry(path).or_default().attached = axes.into_iter().map(paths).collect();
        }
        // A small file needs the library no more, and the next one can have its memory.
        file.rest();
        Ok(walk.catalog)
    }
}

impl Walk<'_> {
    /// `paths` are the group's path in the tree and in its file, which differ behind an external link.
    fn group(&mut self, file: &Arc<File>, id: &Id, paths: (&str, &str), depth: usize) -> Result<Group> {
        limits::check_nesting("groups", depth)?;
        let here = |error: Error| if paths.0.is_empty() { error } else { error.at(format!("group `{}`", paths.0)) };
        let attributes = self.attributes(file, id, attribute::names(id).map_err(here)?).map_err(here)?;
        let mut group = Group { attributes, ..Group::default() };
        for (name, target) in group::members(id).map_err(here)? {
            self.options.context.check()?;
            let path = join_path(paths.0, &name);
            let (file, inner, object, address) = match target {
                Target::Object(address) => (file.clone(), join_path(paths.1, &name), None, address),
                Target::Link(target) => match self.follow(file, &target) {
                    Some((file, inner, object, address)) => (file, inner, Some(object), address),
                    None => {
                        group.links.push(Link { name, target });
                        continue;
                    }
                },
            };
            if let Some(first) = self.seen.get(&(Arc::as_ptr(&file), address)) {
                group.links.push(Link { name, target: LinkTarget::Hard(format!("/{first}")) });
                continue;
            }
            let object =
                object.map_or_else(|| group::open(id, &name), Ok).map_err(|error| error.at(format!("`{path}`")))?;
            let kind = group::kind(&object)?;
            if !matches!(kind, ObjectKind::Type) {
                self.seen.insert((Arc::as_ptr(&file), address), path.clone());
            }
            match kind {
                ObjectKind::Group => {
                    group.groups.push(Group { name, ..self.group(&file, &object, (&path, &inner), depth + 1)? })
                }
                ObjectKind::Dataset => {
                    group.variables.push(self.variable(&file, &object, name, (&path, &inner)).in_variable(&path)?);
                }
                ObjectKind::Type => self.catalog.types.push((name, Datatype::of(&object)?.stored)),
            }
        }
        Ok(group)
    }

    /// The file, path, object and address that an external link leads to, if they exist below the file's folder.
    fn follow(&mut self, from: &Arc<File>, target: &LinkTarget) -> Option<(Arc<File>, String, Id, u64)> {
        let LinkTarget::External { file, path } = target else { return None };
        let found = linked_file(from.folder()?, Path::new(file))?;
        let file = match self.files.get(&found) {
            Some(file) => file.clone(),
            None => File::reading(open_linked(&found).ok()?),
        };
        self.files.insert(found, file.clone());
        let _lock = file.enter();
        let object = file.object(path).ok()?;
        let address = group::address(&object).ok()?;
        self.catalog.unread.insert(LINKED);
        Some((file, path.trim_matches('/').to_owned(), object, address))
    }

    fn variable(&mut self, file: &Arc<File>, id: &Id, name: String, paths: (&str, &str)) -> Result<Variable> {
        let mut dataset = Dataset::describe(file, paths.1, id, self.round)?;
        dataset.locate_few(id);
        let axes = dataset.extent.shape.iter().zip(&dataset.extent.limits);
        let dimensions =
            axes.map(|(&size, &limit)| Dimension { unlimited: limit == UNLIMITED, ..Dimension::anonymous(size) });
        let mut variable = Variable::of_stored(name, dataset.datatype.stored.clone(), dimensions.collect());
        variable.layout = dataset.layout.clone();
        let may_walk = !self.options.skip_sizes && !file.medium.blob.is_remote();
        if dataset.chunk_count().is_none_or(|chunks| chunks <= CHUNKS_SIZED && may_walk) {
            variable.layout.stored_bytes = dataset::stored_bytes(id);
        }
        self.catalog.unread.extend(matches!(dataset.storage, Storage::Elsewhere(..)).then_some(LINKED));
        self.catalog.unread.extend((!dataset.datatype.form.is_writable()).then_some("its unusual types"));
        if dataset.extent.null {
            variable.layout.details.set(marks::NULL_SPACE, true);
        }
        if dataset
            .datatype
            .form
            .any(|form| matches!(form, Form::Reference(ReferenceKind::Region | ReferenceKind::Revised)))
        {
            variable.layout.details.set(marks::REGIONS, true);
        }
        let mut names = attribute::names(id)?;
        let attached = names.iter().any(|name| name == marks::DIMENSION_LIST).then(|| attached_scales(file, id));
        if let Some(axes) = attached.transpose()?.flatten() {
            self.attached.push((paths.0.to_owned(), axes));
            names.retain(|name| name != marks::DIMENSION_LIST);
        }
        names.retain(|name| name != marks::REFERENCE_LIST);
        variable.attributes = self.attributes(file, id, names)?;
        self.catalog.scales.insert(paths.0.to_owned(), take_scales(&mut variable));
        self.catalog.datasets.insert(paths.0.to_owned(), dataset);
        Ok(variable)
    }

    fn attributes(&self, file: &Arc<File>, object: &Id, names: Vec<String>) -> Result<Attributes> {
        let references = References::within(file, self.round);
        let read = |name: &str| {
            let mut opened = Opened::new(object, name)?;
            if let (Form::Plain(StoredType::FixedText { padding, .. }), Strings::Whole) =
                (&mut opened.datatype.form, self.strings)
            {
                *padding = Padding::Zeros;
            }
            let values = opened.read(&references)?;
            let Opened { datatype: Datatype { stored, .. }, extent, .. } = opened;
            // A stored type on no values stands for the null dataspace; on others, it is kept where it says something.
            let says_more = StoredType::of(values.data_type()).ok().as_ref() != Some(&stored);
            let stored = (extent.null || (says_more && !values.is_empty())).then_some(stored);
            Ok::<_, Error>(Attribute::Array { values, shape: extent.shape, stored })
        };
        let named = |name: String| match read(&name) {
            Ok(attribute) => Ok((name, attribute)),
            Err(error) => Err(error.at(format!("attribute `{name}`"))),
        };
        names.into_iter().map(named).collect()
    }
}

/// The scales on each axis, unless the attribute of that name is something else.
fn attached_scales(file: &Arc<File>, dataset: &Id) -> Result<Option<Vec<Vec<Place>>>> {
    let opened = Opened::new(dataset, marks::DIMENSION_LIST)?;
    if opened.datatype.form != Form::Sequence(Box::new(Form::Reference(ReferenceKind::Object))) {
        return Ok(None);
    }
    let lists = opened.read(&References::default())?;
    let axes = lists.as_list::<i32>().iter().flatten().map(|scales| {
        scales.as_primitive::<UInt64Type>().values().iter().map(|&address| (Arc::as_ptr(file), address)).collect()
    });
    Ok(Some(axes.collect()))
}

/// Takes the rest of the convention's attributes off the variable.
fn take_scales(variable: &mut Variable) -> Scales {
    let mut scales = Scales::default();
    if variable.text_attribute(marks::CLASS) == Some(marks::SCALE_CLASS) {
        variable.attributes.shift_remove(marks::CLASS);
        scales.name =
            Some(variable.attributes.shift_remove(marks::NAME).map(|name| name.to_text()).unwrap_or_default());
    }
    let labels =
        variable.attributes.get(marks::DIMENSION_LABELS).and_then(|labels| labels.values()?.as_string_opt::<i32>());
    if let Some(labels) = labels.filter(|labels| labels.len() == variable.dimensions.len()) {
        scales.labels = labels.iter().flatten().map(str::to_owned).collect();
        variable.attributes.shift_remove(marks::DIMENSION_LABELS);
    }
    scales
}
