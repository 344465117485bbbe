//! Reading: the objects of a file as a tree, and its datasets as a [`Source`].

mod catalog;
mod dimensions;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub use catalog::{Catalog, Scales, Strings};
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{
    Blob, Bytes, Confidence, Error, Group, Input, Options, Probe, ReadOptions, Region, Result, ResultExt, Source,
    UNREAD, Variable,
};

use crate::Dataset;
use crate::library::attribute;
use crate::library::file::File;

const SIGNATURE: &[u8; 8] = b"\x89HDF\r\n\x1a\n";

/// Whether the input has HDF5's signature: at the start, or after a user block of 512 bytes times a power of two.
pub fn has_signature(probe: &Probe<'_>) -> bool {
    let Ok(file) = probe.input.file() else { return false };
    let after_blocks = std::iter::successors(Some(512u64), |at| at.checked_mul(2));
    [0].into_iter().chain(after_blocks).take_while(|at| at + 8 <= file.size()).any(|at| {
        match probe.head.get(at as usize..at as usize + 8) {
            Some(bytes) => bytes == SIGNATURE,
            None => {
                crate::EXTENSIONS.contains(&probe.extension)
                    && file.read(at..at + 8).is_ok_and(|it| it == SIGNATURE[..])
            }
        }
    })
}

/// NetCDF-4 files are HDF5 too, and their own format is more certain of them.
pub(crate) fn sniff(probe: &Probe<'_>) -> Confidence {
    if has_signature(probe) { Confidence::Likely } else { Confidence::No }
}

/// Whether `file` opens as HDF5 and its root has this attribute.
pub fn root_has_attribute(file: &Arc<dyn Blob>, name: &str) -> bool {
    File::reading(file.clone()).object("").and_then(|root| attribute::exists(&root, name)).unwrap_or(false)
}

pub(crate) fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let mut catalog = Catalog::read(input.file()?, options, Strings::AsMarked)?;
    dimensions::name(&mut catalog)?;
    catalog.unread.extend((!catalog.types.is_empty()).then_some("its named types"));
    Ok(Arc::new(Hdf5Source::new(catalog.root, catalog.datasets, Options::default(), &catalog.unread)))
}

/// A tree whose variables are HDF5 datasets. One that is longer than its dataset is padded with its fill value.
pub struct Hdf5Source {
    tree: Group,
    /// With each variable, less its attributes.
    datasets: HashMap<String, (Dataset, Variable)>,
    flavour: Options,
}

impl Hdf5Source {
    /// `datasets` are keyed by the paths of the tree's variables.
    pub fn new(
        tree: Group,
        mut datasets: HashMap<String, Dataset>,
        mut flavour: Options,
        unread: &BTreeSet<&str>,
    ) -> Self {
        if !unread.is_empty() {
            flavour.set(UNREAD, unread.iter().copied().collect::<Vec<_>>().join(" and "));
        }
        let bind = |(path, variable): (String, &Variable)| {
            let (stored, layout) = (variable.stored.clone(), variable.layout.clone());
            let bare = Variable { stored, layout, ..Variable::new("", variable.data_type.clone(), Vec::new()) };
            datasets.remove(&path).map(|dataset| (path, (dataset, bare)))
        };
        Self { datasets: tree.all_variables().into_iter().filter_map(bind).collect(), tree, flavour }
    }

    fn dataset(&self, path: &str) -> Result<&(Dataset, Variable)> {
        self.datasets
            .get(path)
            .ok_or_else(|| Error::unknown("variable", path, self.datasets.keys().map(String::as_str)))
    }
}

impl Source for Hdf5Source {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let (dataset, variable) = self.dataset(path)?;
        dataset.read(region, variable.layout.fill.as_ref()).in_variable(path)
    }

    fn stored_chunk(&self, path: &str, region: &Region, like: &Variable) -> Result<Option<Bytes>> {
        let (dataset, variable) = self.dataset(path)?;
        if variable.same_encoding(like) { dataset.stored_chunk(region).in_variable(path) } else { Ok(None) }
    }

    fn absent_chunks(&self, path: &str) -> Result<u64> {
        self.dataset(path)?.0.absent_chunks().in_variable(path)
    }

    fn flavour(&self) -> Options {
        self.flavour.clone()
    }
}
