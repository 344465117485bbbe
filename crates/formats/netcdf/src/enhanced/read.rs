//! Turns the HDF5 view of a NetCDF-4 file into the one that netcdf-c gives.
//!
//! Each dimension scale is a dimension. An axis finds its dimension by the attached scale, else by number, else by
//! its size. An unlimited dimension is as long as its longest variable.

use std::collections::HashMap;
use std::sync::Arc;

use tabgrid_core::arrow::array::{Array, AsArray};
use tabgrid_core::arrow::datatypes::{DataType, Int64Type};
use tabgrid_core::values::cast_exact;
use tabgrid_core::{
    Attribute, Attributes, Blob, Dimension, Group, Member, ReadOptions, Result, Source, StoredType, Variable,
    join_path, split_path,
};
use tabgrid_hdf5::{Catalog, Hdf5Source, Scales, Strings};

use super::{CLASSIC_MODEL, DIMENSION_ID, DIMENSION_IDS, NOT_A_COORDINATE, PLACEHOLDER, RESERVED};
use crate::kind::FileKind;
use crate::types::{self, settle_fill};

/// The file's dimensions, and which of them each variable has.
#[derive(Default)]
struct Dimensions {
    all: Vec<Declared>,
    by_scale: HashMap<String, usize>,
    by_id: HashMap<i64, usize>,
    next_id: i64,
    of_variable: HashMap<String, Vec<usize>>,
}

struct Declared {
    group: String,
    id: i64,
    dimension: Dimension,
}

pub(crate) fn open(file: &Arc<dyn Blob>, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let Catalog { mut root, mut datasets, scales, types: names, unread } =
        Catalog::read(file, options, Strings::Whole)?;
    let kind =
        if root.attributes.contains_key(CLASSIC_MODEL) { FileKind::EnhancedAsClassic } else { FileKind::Enhanced };
    let mut dimensions = Dimensions::default();
    root.visit_mut(&mut |path, group| {
        group.variables.retain(|variable| dimensions.declare(path, variable, &scales));
        Ok(())
    })?;
    dimensions.assign("", &root, &scales);
    let mut declared: HashMap<&str, Vec<&Declared>> = HashMap::new();
    dimensions.all.iter().for_each(|each| declared.entry(&each.group).or_default().push(each));
    let mut renamed = HashMap::new();
    root.visit_mut(&mut |path, group| {
        let mut own = declared.remove(path).unwrap_or_default();
        own.sort_by_key(|each| each.id);
        group.dimensions = own.into_iter().map(|each| each.dimension.clone()).collect();
        tidy(&mut group.attributes, &names);
        for variable in &mut group.variables {
            let stored_at = join_path(path, &variable.name);
            let axes = dimensions.of_variable.get(&stored_at).into_iter().flatten();
            variable.dimensions = axes.map(|&position| dimensions.all[position].dimension.clone()).collect();
            variable.name = variable.name.strip_prefix(NOT_A_COORDINATE).unwrap_or(&variable.name).to_owned();
            variable.stored = variable.stored.as_ref().map(|stored| as_netcdf(stored, &names));
            tidy(&mut variable.attributes, &names);
            settle_fill(variable)?;
            renamed.extend(datasets.remove(&stored_at).map(|dataset| (join_path(path, &variable.name), dataset)));
        }
        Ok(())
    })?;
    let flavour = kind.record(&mut root);
    Ok(Arc::new(Hdf5Source::new(root, renamed, flavour, &unread)))
}

fn numbers(variable: &Variable, attribute: &str) -> Vec<i64> {
    let values = variable.attributes.get(attribute).and_then(|it| cast_exact(it.values()?, &DataType::Int64).ok());
    values.map(|values| values.as_primitive::<Int64Type>().values().to_vec()).unwrap_or_default()
}

impl Dimensions {
    fn add(&mut self, group: &str, id: i64, dimension: Dimension) -> usize {
        self.next_id = self.next_id.max(id.saturating_add(1));
        self.by_id.insert(id, self.all.len());
        self.all.push(Declared { group: group.to_owned(), id, dimension });
        self.all.len() - 1
    }

    /// Notes the dimension that a dataset stands for, if any, and returns whether it is a variable too.
    fn declare(&mut self, group: &str, dataset: &Variable, scales: &HashMap<String, Scales>) -> bool {
        let path = join_path(group, &dataset.name);
        let name = scales.get(&path).and_then(|scales| scales.name.as_ref());
        let (Some(name), Some(axis)) = (name, dataset.dimensions.first()) else { return true };
        let (is_variable, unlimited) = (!name.starts_with(PLACEHOLDER), axis.unlimited || axis.extent() == 0);
        let size = if unlimited && !is_variable { 0 } else { axis.extent() };
        let id = numbers(dataset, DIMENSION_ID).first().copied().unwrap_or(self.next_id);
        let position = self.add(group, id, Dimension { unlimited, ..Dimension::new(&dataset.name, size) });
        self.by_scale.insert(path, position);
        is_variable
    }

    /// Children come first, since that is the order in which netcdf-c numbers the dimensions that it makes up.
    fn assign(&mut self, path: &str, group: &Group, scales: &HashMap<String, Scales>) {
        group.groups.iter().for_each(|child| self.assign(&join_path(path, &child.name), child, scales));
        for variable in &group.variables {
            let (at, ids, mut chosen) = (join_path(path, &variable.name), numbers(variable, DIMENSION_IDS), Vec::new());
            for (position, axis) in variable.dimensions.iter().enumerate() {
                let attached = scales.get(&at).and_then(|scales| scales.attached.get(position)).into_iter().flatten();
                let scales = (position == 0).then_some(&at).into_iter().chain(attached);
                let numbered = ids.get(position).and_then(|id| self.by_id.get(id));
                let mut named = scales.filter_map(|scale| self.by_scale.get(scale)).chain(numbered).copied();
                let fits = |known: &Dimension| known.unlimited || known.size == axis.size;
                let found = named.find(|&known| fits(&self.all[known].dimension));
                let found = found.unwrap_or_else(|| self.of_size(split_path(&at).0, axis, &chosen));
                self.all[found].dimension.size = self.all[found].dimension.size.max(axis.size);
                chosen.push(found);
            }
            self.of_variable.insert(at, chosen);
        }
    }

    /// A dimension of the group that is like `axis` and not `taken`, made up if there is none.
    fn of_size(&mut self, group: &str, axis: &Dimension, taken: &[usize]) -> usize {
        let unlimited = axis.unlimited || axis.extent() == 0;
        let like = |known: &Declared| {
            known.group == group && (known.dimension.size, known.dimension.unlimited) == (axis.size, unlimited)
        };
        let found = (0..self.all.len()).find(|position| like(&self.all[*position]) && !taken.contains(position));
        found.unwrap_or_else(|| {
            let name = format!("phony_dim_{}", self.next_id);
            self.add(group, self.next_id, Dimension { name, unlimited, ..axis.clone() })
        })
    }
}

/// Drops the reserved attributes. Of the rest, only strings and user types keep a stored type.
fn tidy(attributes: &mut Attributes, names: &[(String, StoredType)]) {
    attributes.retain(|name, _| !RESERVED.contains(&name.as_str()));
    for attribute in attributes.values_mut() {
        let Attribute::Array { values, stored, .. } = &*attribute else { continue };
        let stored = match stored.clone().or_else(|| StoredType::of(values.data_type()).ok()) {
            Some(StoredType::FixedText { .. }) if values.is_empty() => {
                *attribute = Attribute::text("");
                continue;
            }
            None | Some(StoredType::Int { .. } | StoredType::Float { .. } | StoredType::FixedText { .. }) => None,
            Some(StoredType::Text { .. }) => Some(StoredType::Text { utf8: true }),
            Some(stored) => Some(as_netcdf(&stored, names)),
        };
        *attribute = types::attribute(values.clone(), stored);
    }
}

/// The type with text of one byte as char, and with the names that the file gives to it and its parts.
fn as_netcdf(stored: &StoredType, names: &[(String, StoredType)]) -> StoredType {
    let name = || names.iter().find(|(_, named)| named == stored).map(|(name, _)| name.clone()).unwrap_or_default();
    let inner = |element: &StoredType| Box::new(as_netcdf(element, names));
    match stored {
        StoredType::FixedText { bytes: 1, .. } => StoredType::Char,
        StoredType::Opaque { bytes, tag } if tag.is_empty() => StoredType::Opaque { bytes: *bytes, tag: name() },
        StoredType::Enum { base, members, .. } => {
            StoredType::Enum { name: name(), base: base.clone(), members: members.clone() }
        }
        StoredType::List { element, .. } => StoredType::List { name: name(), element: inner(element) },
        StoredType::Array { shape, element } => StoredType::Array { shape: shape.clone(), element: inner(element) },
        StoredType::Compound { size, members, .. } => {
            let members = members.iter().map(|member| Member { stored: *inner(&member.stored), ..member.clone() });
            StoredType::Compound { name: name(), size: *size, members: members.collect() }
        }
        other => other.clone(),
    }
}
