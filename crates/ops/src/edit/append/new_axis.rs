//! Arrays as one record each, along a dimension that they lack.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use tabgrid_core::{Dimension, Group, Region, Result, Source};

struct WithNewAxis {
    tree: Group,
    inner: Arc<dyn Source>,
    axes: HashMap<String, usize>,
}

/// `source` with an unlimited dimension of one entry at the position that `axis_of` gives for a path.
pub(super) fn with_new_axis(
    source: &Arc<dyn Source>,
    axis_of: &dyn Fn(&str) -> Option<usize>,
    name: &str,
) -> Result<Arc<dyn Source>> {
    let all = source.tree().all_variables().into_iter();
    let axes: HashMap<String, usize> = all.filter_map(|(path, _)| axis_of(&path).map(|axis| (path, axis))).collect();
    if axes.is_empty() {
        return Ok(source.clone());
    }
    let mut tree = source.tree().clone();
    for (path, &axis) in &axes {
        let Some(variable) = tree.variable_mut(path) else { continue };
        variable.dimensions.insert(axis, Dimension { unlimited: true, ..Dimension::new(name, 1) });
        variable.layout.chunks.iter_mut().chain(&mut variable.layout.shards).for_each(|shape| shape.insert(axis, 1));
    }
    tree.declare_dimensions();
    Ok(Arc::new(WithNewAxis { tree, inner: source.clone(), axes }))
}

impl Source for WithNewAxis {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let own = region.iter().enumerate().filter(|(axis, _)| self.axes.get(path) != Some(axis));
        self.inner.read(path, &own.map(|(_, range)| range.clone()).collect())
    }
}
