//! References as text: the path of an object, and for a region `//` and its blocks or points.
//!
//! `/data//0:2,3:5;4:6,3:5` is two blocks, `/data//1,2;3,4` two points and `/data//all` every cell.
//! No path holds `//`.

use std::sync::Arc;

use hdf5_metno_sys::h5d::H5Dget_space;
use hdf5_metno_sys::h5p::H5P_DEFAULT;
use hdf5_metno_sys::h5r::{
    H5R_ref_t, H5R_type_t, H5Rcreate, H5Rdereference2, H5Rdestroy, H5Rget_region, H5Rget_type, H5Ropen_object,
    H5Ropen_region,
};
use hdf5_metno_sys::h5s::{
    H5S_sel_type, H5S_seloper_t, H5Sget_select_elem_npoints, H5Sget_select_elem_pointlist,
    H5Sget_select_hyper_blocklist, H5Sget_select_hyper_nblocks, H5Sget_select_type, H5Sselect_elements, H5Sselect_none,
};
use tabgrid_core::{Error, Region, Result, limits};

use super::file::{File, absolute};
use super::space::{Extent, select};
use super::{Id, group};

/// What stands between a path and a selection.
pub(crate) const SELECTION: &str = "//";

/// How a reference lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    Object,
    Region,
    /// The kind of HDF5 1.12, which is either.
    Revised,
}

impl ReferenceKind {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Object => 8,
            Self::Region => 12,
            Self::Revised => size_of::<H5R_ref_t>(),
        }
    }
}

/// The text for the reference in `cell`, empty for a null one.
///
/// # Safety
/// `cell` holds a reference of this kind as the library wrote it, and is used only once.
pub(crate) unsafe fn to_text(file: &Arc<File>, kind: ReferenceKind, cell: &[u8]) -> Result<String> {
    if cell.iter().all(|&byte| byte == 0) {
        return Ok(String::new());
    }
    let (id, region) = (file.id()?, H5R_type_t::H5R_DATASET_REGION1);
    let (object, space) = match kind {
        ReferenceKind::Object => return Ok(file.path_at(bytemuck::pod_read_unaligned(cell))?.to_owned()),
        ReferenceKind::Region => {
            let object = Id(h5!(H5Rdereference2(id.0, H5P_DEFAULT, region, cell.as_ptr().cast()))?);
            (object, Some(Id(h5!(H5Rget_region(id.0, region, cell.as_ptr().cast()))?)))
        }
        ReferenceKind::Revised => {
            // SAFETY: as the caller promises.
            let mut reference = unsafe { cell.as_ptr().cast::<H5R_ref_t>().read_unaligned() };
            let object = h5!(H5Ropen_object(&reference, H5P_DEFAULT, H5P_DEFAULT)).map(Id);
            let is_region = matches!(h5!(H5Rget_type(&reference)), Ok(H5R_type_t::H5R_DATASET_REGION2));
            let space = is_region.then(|| h5!(H5Ropen_region(&reference, H5P_DEFAULT, H5P_DEFAULT)).map(Id));
            h5!(H5Rdestroy(&mut reference))?;
            (object?, space.transpose()?)
        }
    };
    let path = file.path_at(group::address(&object)?)?;
    space.map_or(Ok(path.to_owned()), |space| Ok(format!("{path}{SELECTION}{}", selection_text(&space)?)))
}

fn selection_text(space: &Id) -> Result<String> {
    let rank = Extent::of(space)?.shape.len().max(1);
    let room = |items: i64, each: usize| {
        let bytes = limits::check("a selection", (items as u64).saturating_mul(8 * each as u64), limits::FIELD_BYTES)?;
        Ok::<_, Error>(vec![0u64; bytes / 8])
    };
    let items: Vec<Vec<String>> = match h5!(H5Sget_select_type(space.0))? {
        H5S_sel_type::H5S_SEL_NONE => Vec::new(),
        H5S_sel_type::H5S_SEL_POINTS => {
            let count = h5!(H5Sget_select_elem_npoints(space.0))?;
            let mut points = room(count, rank)?;
            h5!(H5Sget_select_elem_pointlist(space.0, 0, count as u64, points.as_mut_ptr()))?;
            points.chunks(rank).map(|point| point.iter().map(u64::to_string).collect()).collect()
        }
        H5S_sel_type::H5S_SEL_HYPERSLABS => {
            let count = h5!(H5Sget_select_hyper_nblocks(space.0))?;
            let mut corners = room(count, 2 * rank)?;
            h5!(H5Sget_select_hyper_blocklist(space.0, 0, count as u64, corners.as_mut_ptr()))?;
            let ranges = |block: &[u64]| {
                (0..rank).map(|axis| format!("{}:{}", block[axis], block[rank + axis].saturating_add(1))).collect()
            };
            corners.chunks(2 * rank).map(ranges).collect()
        }
        _ => return Ok("all".into()),
    };
    Ok(items.iter().map(|axes| axes.join(",")).collect::<Vec<_>>().join(";"))
}

/// Writes the reference that `text` stands for into `cell`, which is zeros and of the kind's size.
pub(crate) fn from_text(file: &Arc<File>, kind: ReferenceKind, text: &str, cell: &mut [u8]) -> Result<()> {
    let (path, selection) = text.split_once(SELECTION).unwrap_or((text, "all"));
    let object = file.object(path).map_err(|_| {
        Error::refused(format!("a reference leads to `{path}`, which is not in the output"))
            .help("select that object too, or pass `--lossy` to write a null reference")
    })?;
    let (kind, space) = match kind {
        ReferenceKind::Object if cell.len() == kind.size() && selection == "all" => (H5R_type_t::H5R_OBJECT1, None),
        ReferenceKind::Region if cell.len() == kind.size() => {
            let space = Id(h5!(H5Dget_space(object.0))?);
            select_text(&space, selection)?;
            (H5R_type_t::H5R_DATASET_REGION1, Some(space))
        }
        _ => return Err(Error::refused(format!("`{text}` cannot be stored as a reference of this kind"))),
    };
    let (path, mut aligned) = (absolute(path)?, [0u64; 2]);
    let space_id = space.as_ref().map_or(-1, |space| space.0);
    h5!(H5Rcreate(aligned.as_mut_ptr().cast(), object.0, path.as_ptr(), kind, space_id))?;
    cell.copy_from_slice(&bytemuck::bytes_of(&aligned)[..cell.len()]);
    Ok(())
}

fn select_text(space: &Id, selection: &str) -> Result<()> {
    if selection == "all" {
        return Ok(());
    }
    let shape = Extent::of(space)?.shape;
    let wrong = || Error::refused(format!("a reference selects `{selection}` in a dataset of shape {shape:?}"));
    let range = |axis: &str| match axis.split_once(':') {
        Some((start, end)) => Some(start.parse().ok()?..end.parse().ok()?),
        None => axis.parse().ok().map(|at: u64| at..at.saturating_add(1)),
    };
    h5!(H5Sselect_none(space.0))?;
    for item in selection.split(';').filter(|item| !item.is_empty()) {
        let region: Option<Region> = item.split(',').map(range).collect();
        let inside = |region: &Region| region.len() == shape.len() && region.overlap(&Region::whole(&shape)) == *region;
        let region = region.filter(inside).ok_or_else(wrong)?;
        if item.contains(':') {
            select(space, &region, true)?;
        } else {
            let point = region.start();
            h5!(H5Sselect_elements(space.0, H5S_seloper_t::H5S_SELECT_APPEND, 1, point.as_ptr()))?;
        }
    }
    Ok(())
}
