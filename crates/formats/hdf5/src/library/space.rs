//! Dataspaces: shapes, and selections in them.

use std::ptr::null;

use hdf5_metno_sys::h5s::{
    H5S_UNLIMITED, H5S_class_t, H5S_seloper_t, H5Screate, H5Screate_simple, H5Sget_simple_extent_dims,
    H5Sget_simple_extent_type, H5Sselect_hyperslab,
};
use tabgrid_core::{Region, Result, limits};

use super::Id;

/// The limit of an axis that can grow without end.
pub const UNLIMITED: u64 = H5S_UNLIMITED;

/// The shape of a dataset or attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    pub shape: Vec<u64>,
    /// The size to which each axis can grow.
    pub limits: Vec<u64>,
    /// It has no cells and no shape; `shape` is then `[0]`.
    pub null: bool,
}

impl Extent {
    pub(crate) fn fixed(shape: &[u64]) -> Self {
        Self { shape: shape.to_vec(), limits: shape.to_vec(), null: false }
    }

    pub(crate) fn of(space: &Id) -> Result<Self> {
        if h5!(H5Sget_simple_extent_type(space.0))? == H5S_class_t::H5S_NULL {
            return Ok(Self { null: true, ..Self::fixed(&[0]) });
        }
        let (mut shape, mut most) = ([0; limits::RANK], [0; limits::RANK]);
        let rank = h5!(H5Sget_simple_extent_dims(space.0, shape.as_mut_ptr(), most.as_mut_ptr()))? as usize;
        limits::check_shape(&shape[..rank])?;
        Ok(Self { shape: shape[..rank].to_vec(), limits: most[..rank].to_vec(), null: false })
    }

    pub(crate) fn cells(&self) -> u64 {
        self.shape.iter().product()
    }

    pub(crate) fn space(&self) -> Result<Id> {
        let rank = self.shape.len().min(self.limits.len()) as i32;
        match rank {
            _ if self.null => h5!(H5Screate(H5S_class_t::H5S_NULL)),
            0 => h5!(H5Screate(H5S_class_t::H5S_SCALAR)),
            _ => h5!(H5Screate_simple(rank, self.shape.as_ptr(), self.limits.as_ptr())),
        }
        .map(Id)
    }
}

/// Selects `region`, of the space's own rank, alone or besides what is selected.
pub(super) fn select(space: &Id, region: &Region, besides: bool) -> Result<()> {
    let (mut start, mut shape) = (region.start(), region.shape());
    if !start.is_empty() {
        [&mut start, &mut shape].into_iter().for_each(|axes| axes.resize(limits::RANK, 0));
        let operation = if besides { H5S_seloper_t::H5S_SELECT_OR } else { H5S_seloper_t::H5S_SELECT_SET };
        h5!(H5Sselect_hyperslab(space.0, operation, start.as_ptr(), null(), shape.as_ptr(), null()))?;
    }
    Ok(())
}
