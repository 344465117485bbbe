//! Creates the groups, datasets and links of a tree. Attributes come last, since references need their targets.

use tabgrid_chunked::Filter;
use tabgrid_core::arrow::array::{Array, ArrayRef};
use tabgrid_core::{
    Attribute, Error, Group, LinkTarget, Result, ResultExt, StoredType, Variable, join_path, split_path,
};

use super::Writer;
use crate::library::properties::Creation;
use crate::library::space::{Extent, UNLIMITED};
use crate::library::types::{self, Datatype};
use crate::library::{Id, dataset, group, lock};
use crate::marks;
use crate::values::References;

/// The size of the chunks of a variable that must have some and was given none.
const DEFAULT_CHUNK_BYTES: u64 = 1 << 20;

/// The chunks that HDF5 allows for a variable: some if it can grow, none for a scalar, and none past a fixed size.
pub fn chunks_for(variable: &Variable) -> Option<Vec<u64>> {
    let axes = &variable.dimensions;
    let default = || tabgrid_core::leading_block(&variable.shape(), DEFAULT_CHUNK_BYTES / variable.value_bytes());
    let given = variable.layout.chunks.clone().filter(|chunks| chunks.len() == axes.len() && !axes.is_empty());
    let chunks = given.or_else(|| axes.iter().any(|axis| axis.unlimited).then(default))?;
    let allowed =
        |(size, axis): (u64, &tabgrid_core::Dimension)| if axis.unlimited { size } else { size.min(axis.extent()) };
    Some(chunks.into_iter().zip(axes).map(|axis| allowed(axis).max(1)).collect())
}

/// The ids and settings of the filters for those of the variable's codecs that HDF5 has, on values of
/// `width` bytes or of variable length.
pub fn filters_for(variable: &Variable, width: Option<usize>, chunks: &[u64]) -> Vec<(u32, Vec<u32>)> {
    let bytes = chunks.iter().product::<u64>() as usize * width.unwrap_or(1);
    let filters = variable.layout.codecs.iter().filter_map(|codec| Filter::from_codec(codec, width.unwrap_or(1)));
    // The chunks of a type of variable length hold only pointers, and libhdf5 encodes those itself.
    let usable = filters.filter(|filter| width.is_some() || matches!(filter, Filter::Zlib { .. }));
    usable.filter_map(|filter| filter.to_hdf5(bytes)).collect()
}

/// The value for the variable's unwritten cells: its `_FillValue`, or else its layout's.
fn fill_for(variable: &Variable) -> Option<&ArrayRef> {
    let declared = variable.attributes.get("_FillValue").and_then(Attribute::values);
    let usable =
        |fill: &&ArrayRef| fill.len() == 1 && fill.null_count() == 0 && *fill.data_type() == variable.data_type;
    [declared, variable.layout.fill.as_ref()].into_iter().flatten().find(usable)
}

impl Writer {
    /// Adds `tree` to a file that holds `existing`.
    pub(super) fn define(&mut self, tree: &Group, existing: &Group) -> Result<()> {
        let _lock = lock();
        let groups = tree.walk();
        for (path, group) in &groups {
            let id = match split_path(path) {
                _ if path.is_empty() || self.has(path)? => self.file.object(path)?,
                (parent, _) => group::create(&self.file.object(parent)?, checked(&group.name)?)?,
            };
            for variable in &group.variables {
                let path = join_path(path, &variable.name);
                self.create_dataset(&id, &path, variable).in_variable(&path)?;
            }
        }
        for (path, group) in groups.iter().filter(|(_, group)| !group.links.is_empty()) {
            let id = self.file.object(path)?;
            for link in &group.links {
                let dangles = matches!(&link.target, LinkTarget::Hard(target) if self.file.object(target).is_err());
                if let (LinkTarget::Hard(target), true) = (&link.target, dangles) {
                    return Err(Error::refused(format!(
                        "`{}` is another name for `{target}`, which is not selected",
                        link.name
                    )));
                }
                group::link(&id, checked(&link.name)?, &link.target)?;
            }
        }
        for (path, group) in &groups {
            self.write_attributes(path, &group.attributes).map_err(|error| error.at(format!("group `/{path}`")))?;
            for variable in &group.variables {
                let path = join_path(path, &variable.name);
                self.write_attributes(&path, &variable.attributes).in_variable(&path)?;
            }
        }
        self.name_dimensions(tree, existing)?;
        self.file.medium.check()
    }

    fn create_dataset(&mut self, group: &Id, path: &str, variable: &Variable) -> Result<()> {
        let details = &variable.layout.details;
        let file_type = types::build(&variable.stored_type()?, details.get(marks::REGIONS).is_some())?;
        let Datatype { stored, form } = Datatype::of(&file_type)?;
        let limit = |axis: &tabgrid_core::Dimension| if axis.unlimited { UNLIMITED } else { axis.extent() };
        let null = details.get(marks::NULL_SPACE).is_some() && variable.shape() == [0];
        let extent = Extent { shape: variable.shape(), limits: variable.dimensions.iter().map(limit).collect(), null };
        let chunks = chunks_for(variable).filter(|_| !null);
        let filters = chunks.as_ref().map(|chunks| filters_for(variable, stored.size(), chunks)).unwrap_or_default();
        let fill = fill_for(variable).filter(|_| form.is_plain() || matches!(stored, StoredType::Text { .. }));
        let fill = fill.map(|fill| form.encode(fill, &References::default())).transpose()?;
        let creation = Creation::new(chunks.as_deref(), &filters, fill.map(|fill| (&file_type, fill)))?;
        let id = dataset::create(group, checked(&variable.name)?, &file_type, &extent, &creation)?;
        self.bind_open(path, path, &id).map(drop)
    }
}

fn checked(name: &str) -> Result<&str> {
    if name.is_empty() || name == "." || name.contains('/') {
        return Err(Error::refused(format!(
            "HDF5 does not allow the name `{name}`: it cannot be empty or `.`, or hold `/`"
        ))
        .help("give it another with `--rename`"));
    }
    Ok(name)
}
