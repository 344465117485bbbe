//! Dimension scales and labels.
//!
//! The attributes are written here, each once: libhdf5's own call opens every dataset that is already attached
//! to a scale before it adds the next, which takes minutes for thousands of variables.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tabgrid_core::arrow::array::{ArrayRef, AsArray, Int32Array, ListArray, StringArray, StructArray, UInt64Array};
use tabgrid_core::arrow::datatypes::{DataType, Int32Type, UInt64Type};
use tabgrid_core::values::cast_exact;
use tabgrid_core::{
    Attribute, Error, Group, Padding, Result, StoredType, Variable, join_path, split_path, text_to_bytes,
};

use super::Writer;
use crate::library::attribute::{self, Opened};
use crate::library::space::Extent;
use crate::library::{Id, group, lock};
use crate::marks;
use crate::values::References;

/// The path of a dataset that has no scales yet, and those of the scales for each of its axes.
pub type Attachment = (String, Vec<Vec<String>>);

/// The address and axis of each dataset that a scale is attached to.
type Users = Vec<(u64, i32)>;

impl Writer {
    /// Labels each named axis of the tree's variables, makes the coordinates scales, and attaches them.
    ///
    /// netcdf-c cannot open a file in which only some axes of a dataset have scales. So coordinates are attached
    /// where every axis has one, or where the source had them attached.
    pub(super) fn name_dimensions(&self, tree: &Group, existing: &Group) -> Result<()> {
        let added = tree.all_variables();
        let all: HashMap<String, &Variable> = existing.all_variables().into_iter().chain(added.clone()).collect();
        let mut attachments = Vec::new();
        for (path, variable) in &added {
            let details = &variable.layout.details;
            if variable.is_coordinate() || details.get(marks::SCALE_NAME).is_some() {
                self.make_scale(path, details.get(marks::SCALE_NAME).unwrap_or(&variable.name))?;
            }
            let axes = || variable.dimensions.iter();
            if variable.is_coordinate() || axes().all(|axis| axis.anonymous) {
                continue;
            }
            let labels = axes().map(|axis| match axis.anonymous {
                true => "",
                false => details.get(&marks::label(&axis.name)).unwrap_or(&axis.name),
            });
            let labels = Attribute::list(Arc::new(StringArray::from_iter_values(labels)));
            self.set_attribute(&self.file.object(path)?, marks::DIMENSION_LABELS, Some(&labels))?;

            let fits = |scale: &str, size| all.get(scale).filter(|scale| scale.shape() == [size]);
            let coordinates = axes().map(|axis| {
                let mut paths = tabgrid_core::outwards(path)
                    .skip(1)
                    .map(|group| join_path(group, &axis.name))
                    .filter(|_| !axis.anonymous);
                paths.find(|path| fits(path, axis.extent()).is_some_and(|scale| scale.is_coordinate()))
            });
            let coordinates: Option<Vec<String>> = coordinates.collect();
            let scales = axes().enumerate().map(|(position, axis)| {
                let mut scales: Vec<String> = coordinates.iter().map(|all| all[position].clone()).collect();
                let recorded = details.get(&marks::scales(&axis.name)).into_iter().flat_map(str::lines);
                let others = recorded.filter(|scale| fits(scale, axis.extent()).is_some_and(|it| it.is_coordinate()));
                let others: Vec<String> = others.map(str::to_owned).filter(|it| !scales.contains(it)).collect();
                scales.extend(others);
                scales
            });
            let scales: Vec<Vec<String>> = scales.collect();
            if scales.iter().any(|scales| !scales.is_empty()) {
                attachments.push((path.clone(), scales));
            }
        }
        self.attach(&attachments)
    }

    fn make_scale(&self, path: &str, name: &str) -> Result<()> {
        let scale = self.file.object(path)?;
        for (key, text) in [(marks::CLASS, marks::SCALE_CLASS), (marks::NAME, name)] {
            let bytes = text_to_bytes(text).len() + 1;
            let stored = Some(StoredType::FixedText { bytes, padding: Padding::Terminated, utf8: false });
            let value = Attribute::Array { values: Arc::new(StringArray::from(vec![text])), shape: Vec::new(), stored };
            self.set_attribute(&scale, key, Some(&value))?;
        }
        Ok(())
    }

    pub fn attach(&self, attachments: &[Attachment]) -> Result<()> {
        let _lock = lock();
        // Each scale's address, and its new users.
        let mut scales: BTreeMap<&str, (u64, Users)> = BTreeMap::new();
        for (path, axes) in attachments {
            let dataset = self.file.object(path)?;
            let (address, mut lists) = (group::address(&dataset)?, Vec::new());
            for (paths, axis) in axes.iter().zip(0..) {
                let mut list = Vec::new();
                for path in paths {
                    let known = scales.get(path.as_str()).map(|(address, _)| Ok(*address));
                    let scale = known.unwrap_or_else(|| group::address(&self.file.object(path)?))?;
                    scales.entry(path).or_insert((scale, Vec::new())).1.push((address, axis));
                    list.push(Some(scale));
                }
                lists.push(Some(list));
            }
            let stored = StoredType::List { name: String::new(), element: Box::new(StoredType::Reference) };
            let lists = ListArray::from_iter_primitive::<UInt64Type, _, _>(lists);
            write_addresses(&dataset, marks::DIMENSION_LIST, &stored, Arc::new(lists))?;
        }
        for (path, (_, added)) in scales {
            let scale = self.file.object(path)?;
            if !attribute::exists(&scale, marks::CLASS)? {
                self.make_scale(path, split_path(path).1)?;
            }
            let (datasets, axes): (Vec<u64>, Vec<i32>) = users_of(&scale)?.into_iter().chain(added).unzip();
            let columns: [(&str, ArrayRef); 2] =
                [("dataset", Arc::new(UInt64Array::from(datasets))), ("dimension", Arc::new(Int32Array::from(axes)))];
            let members = [StoredType::Reference, StoredType::of(&DataType::Int32)?];
            let stored = StoredType::packed(columns.iter().map(|(name, _)| (*name).to_owned()).zip(members));
            write_addresses(
                &scale,
                marks::REFERENCE_LIST,
                &stored,
                Arc::new(StructArray::try_from(columns.to_vec())?),
            )?;
        }
        self.file.medium.check()
    }
}

fn users_of(scale: &Id) -> Result<Users> {
    if !attribute::exists(scale, marks::REFERENCE_LIST)? {
        return Ok(Vec::new());
    }
    let records = Opened::new(scale, marks::REFERENCE_LIST)?.read(&References::default())?;
    let Some([datasets, axes]) = records.as_struct_opt().map(StructArray::columns) else {
        return Err(Error::damaged("a dimension scale's list of its datasets has the wrong type"));
    };
    let (datasets, axes) = (cast_exact(datasets, &DataType::UInt64)?, cast_exact(axes, &DataType::Int32)?);
    let datasets = datasets.as_primitive::<UInt64Type>().values().iter().copied();
    Ok(datasets.zip(axes.as_primitive::<Int32Type>().values().iter().copied()).collect())
}

fn write_addresses(object: &Id, name: &str, stored: &StoredType, values: ArrayRef) -> Result<()> {
    attribute::remove(object, name)?;
    attribute::write(object, name, (stored, &Extent::fixed(&[values.len() as u64])), &values, &References::default())
}
