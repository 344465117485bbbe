//! Names the dimensions of a plain HDF5 file: after an axis's first scale of the right length, or its label.
//!
//! Invariant: within a group, one name has one size. An axis that would break that stays anonymous.

use std::collections::HashMap;

use tabgrid_core::{Result, join_path, split_path};

use super::{Catalog, Scales};
use crate::marks;

pub(super) fn name(catalog: &mut Catalog) -> Result<()> {
    let Catalog { root, datasets, scales, .. } = catalog;
    let is_scale = |path: &str, size: u64| {
        scales.get(path).is_some_and(|scales| scales.name.is_some())
            && datasets.get(path).is_some_and(|dataset| dataset.extent.shape == [size])
    };
    root.visit_mut(&mut |group_path, group| {
        let own_scales = group.variables.iter().filter(|it| is_scale(&join_path(group_path, &it.name), it.cells()));
        let mut sizes: HashMap<String, u64> = own_scales.map(|scale| (scale.name.clone(), scale.cells())).collect();
        for variable in &mut group.variables {
            let path = join_path(group_path, &variable.name);
            let Some(Scales { name: scale_name, attached, labels }) = scales.get(&path) else { continue };
            if let Some(other) = scale_name.as_ref().filter(|name| **name != variable.name) {
                variable.layout.details.set(marks::SCALE_NAME, other);
            }
            for (axis, dimension) in variable.dimensions.iter_mut().enumerate() {
                let (size, attached) = (dimension.extent(), attached.get(axis).map_or(&[][..], Vec::as_slice));
                let label = labels.get(axis).map(String::as_str).filter(|label| !label.is_empty());
                let scale = [&path].into_iter().chain(attached).find(|scale| is_scale(scale, size));
                let mut names = scale.map(|scale| split_path(scale).1).into_iter().chain(label);
                let Some(name) = names.find(|name| *sizes.entry((*name).to_owned()).or_insert(size) == size) else {
                    continue;
                };
                (dimension.name, dimension.anonymous) = (name.to_owned(), false);
                if let Some(label) = label.filter(|label| *label != name) {
                    variable.layout.details.set(marks::label(name), label);
                }
                if !attached.is_empty() {
                    variable.layout.details.set(marks::scales(name), attached.join("\n"));
                }
            }
        }
        Ok(())
    })?;
    root.declare_dimensions();
    Ok(())
}
