//! A target's content after a change, as a source: what is written when the change cannot be made in place.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::MutableBuffer;
use arrow::compute::take;
use tabgrid_core::{Bytes, Group, Growth, Parts, Region, Result, Scan, Source, Variable, assemble};
use tabgrid_engine::Placement;

/// `count` copies of what the variable's unwritten cells read as.
pub(super) fn filled(variable: &Variable, count: usize) -> Result<ArrayRef> {
    let declared = variable
        .attributes
        .get("_FillValue")
        .and_then(|it| it.values())
        .filter(|it| *it.data_type() == variable.data_type);
    let one = match (variable.layout.fill.as_ref().or(declared), variable.stored_type()?) {
        (Some(fill), _) => fill.clone(),
        (None, stored) if stored.size().is_some() => {
            stored.decode(MutableBuffer::from_len_zeroed(stored.size().unwrap_or(0)).into(), 1)?
        }
        _ => tabgrid_core::values::cast_exact(
            &(Arc::new(arrow::array::StringArray::from(vec![""])) as ArrayRef),
            &variable.data_type,
        )?,
    };
    Ok(take(&one, &UInt32Array::from(vec![0; count]), None)?)
}

/// The target's tree with these variables grown. A dimension that grew becomes unlimited, to grow in place next time.
pub(super) fn grown(tree: &Group, growths: &[Growth]) -> Result<Group> {
    let mut grown = tree.clone();
    for Growth { path, shape } in growths {
        let group = tree.locate(path).map_or("", |(group, _)| group);
        for (axis, (old, &size)) in tree
            .variable(path)?
            .dimensions
            .iter()
            .zip(shape)
            .enumerate()
            .filter(|(_, (old, size))| old.extent() != **size)
        {
            let new = tabgrid_core::Dimension { size: Some(size), unlimited: true, ..old.clone() };
            grown.variable_mut(path).into_iter().for_each(|variable| variable.dimensions[axis] = new.clone());
            for scope in tabgrid_core::outwards(group) {
                grown
                    .make_group(scope)
                    .dimensions
                    .iter_mut()
                    .filter(|it| *it == old)
                    .for_each(|declared| *declared = new.clone());
            }
        }
    }
    Ok(grown)
}

/// A grid of shape `tree` that has the `old` values, and over them the `new` ones at their places.
pub(super) struct Patched {
    pub tree: Group,
    pub old: Arc<dyn Source>,
    pub new: Arc<dyn Source>,
    pub placements: Vec<Placement>,
}

impl Patched {
    /// Where new values lie in the variable at `path`.
    fn patch(&self, path: &str) -> Result<Option<(&Placement, Region)>> {
        let Some(placement) = self.placements.iter().find(|placement| placement.to == path) else { return Ok(None) };
        Ok(Some((placement, self.new.tree().variable(&placement.from)?.region().moved_by(&placement.offset))))
    }
}

impl Source for Patched {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let mut pieces = Vec::new();
        if let Some(old) =
            self.old.tree().find_variable(path).map(|it| it.region().overlap(region)).filter(|it| it.cells() > 0)
        {
            pieces.push((old.clone(), self.old.read(path, &old)?));
        }
        if let Some((placement, new)) =
            self.patch(path)?.map(|(it, patch)| (it, patch.overlap(region))).filter(|(_, it)| it.cells() > 0)
        {
            let values = self.new.read(&placement.from, &new.counted_from(&placement.offset))?;
            if new == *region {
                return Ok(values);
            }
            pieces.push((new, values));
        }
        if !matches!(&pieces[..], [(only, _)] if only == region) {
            pieces.insert(0, (region.clone(), filled(self.tree.variable(path)?, region.cells() as usize)?));
        }
        assemble(region, &pieces)
    }

    fn stored_chunk(&self, path: &str, region: &Region, like: &Variable) -> Result<Option<Bytes>> {
        let is_old = self.old.tree().find_variable(path).is_some_and(|old| old.region().overlap(region) == *region);
        if !is_old || self.patch(path)?.is_some_and(|(_, patch)| patch.overlap(region).cells() > 0) {
            return Ok(None);
        }
        self.old.stored_chunk(path, region, like)
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        if self.placements.iter().any(|it| self.tree.locate(&it.to).is_some_and(|(own, _)| own == group)) {
            let error = tabgrid_core::Error::refused("a table takes whole rows, and no region");
            return Err(error.help("append to it with `--into GROUP`, or write it anew with `convert`"));
        }
        self.old.scan(group, scan)
    }
}

/// The `old` tables, with the rows of the root of `new` after those of the one at `group`.
pub(super) struct Extended {
    pub tree: Group,
    pub old: Arc<dyn Source>,
    pub group: String,
    pub new: Arc<dyn Source>,
}

impl Source for Extended {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        let old = self
            .old
            .tree()
            .group(group)
            .is_ok_and(|table| !table.variables.is_empty())
            .then(|| self.old.scan(group, scan));
        let new = (group == self.group).then(|| self.new.scan("", scan));
        Ok(Box::new(old.transpose()?.into_iter().chain(new.transpose()?).flatten()))
    }
}
