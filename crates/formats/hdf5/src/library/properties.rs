//! Property lists: how groups and datasets are made, and how a dataset was.

use std::ffi::c_uint;
use std::ptr::null_mut;

use hdf5_metno_sys::h5d::{H5D_fill_value_t, H5D_layout_t, H5Dget_create_plist};
use hdf5_metno_sys::h5i::hid_t;
use hdf5_metno_sys::h5p as p;
use hdf5_metno_sys::h5t::H5T_cset_t;
use hdf5_metno_sys::h5z::{H5Z_FILTER_FLETCHER32, H5Z_FLAG_MANDATORY, H5Z_FLAG_OPTIONAL};
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{Result, bytes_to_text, limits};

use super::types::Datatype;
use super::{Id, copied_text, lock};
use crate::values::{Cells, References};

const IN_ORDER: c_uint = p::H5P_CRT_ORDER_TRACKED | p::H5P_CRT_ORDER_INDEXED;
const MOST_SETTINGS: usize = 256;

/// A filter's id and its settings.
pub(crate) type FilterSpec = (u32, Vec<u32>);

pub(super) fn list(class: hid_t) -> Result<Id> {
    h5!(p::H5Pcreate(class)).map(Id)
}

/// An object that keeps its attributes in order, and records no times, so that equal data gives equal files.
fn ordered_object(class: hid_t) -> Result<Id> {
    let list = list(class)?;
    h5!(p::H5Pset_attr_creation_order(list.0, IN_ORDER))?;
    h5!(p::H5Pset_obj_track_times(list.0, 0))?;
    Ok(list)
}

pub(super) fn ordered_group(class: hid_t) -> Result<Id> {
    let list = ordered_object(class)?;
    h5!(p::H5Pset_link_creation_order(list.0, IN_ORDER))?;
    Ok(list)
}

fn named(class: hid_t, name: &str) -> Result<Id> {
    let list = list(class)?;
    if !name.is_ascii() {
        h5!(p::H5Pset_char_encoding(list.0, H5T_cset_t::H5T_CSET_UTF8))?;
    }
    Ok(list)
}

pub(super) fn link_named(name: &str) -> Result<Id> {
    let _lock = lock();
    named(*p::H5P_CLS_LINK_CREATE, name)
}

pub(super) fn attribute_named(name: &str) -> Result<Id> {
    let _lock = lock();
    named(*p::H5P_CLS_ATTRIBUTE_CREATE, name)
}

/// How a dataset stores its values.
pub(crate) struct Creation(pub(super) Id);

impl Creation {
    /// `fill` is one value in the layout of its type.
    pub fn new(chunks: Option<&[u64]>, filters: &[FilterSpec], fill: Option<(&Id, Cells)>) -> Result<Self> {
        let _lock = lock();
        let list = ordered_object(*p::H5P_CLS_DATASET_CREATE)?;
        if let Some(chunks) = chunks {
            h5!(p::H5Pset_chunk(list.0, chunks.len() as i32, chunks.as_ptr()))?;
        }
        for (id, settings) in filters {
            let id = id.cast_signed();
            let flags = if id == H5Z_FILTER_FLETCHER32 { H5Z_FLAG_MANDATORY } else { H5Z_FLAG_OPTIONAL };
            h5!(p::H5Pset_filter(list.0, id, flags, settings.len(), settings.as_ptr()))?;
        }
        if let Some((datatype, fill)) = fill {
            let fill = fill.exactly(1)?;
            h5!(p::H5Pset_fill_value(list.0, datatype.0, fill))?;
        }
        Ok(Self(list))
    }

    pub fn of(dataset: &Id) -> Result<Self> {
        h5!(H5Dget_create_plist(dataset.0)).map(|id| Self(Id(id)))
    }

    pub fn layout(&self) -> Result<H5D_layout_t> {
        h5!(p::H5Pget_layout(self.0.0))
    }

    pub fn chunks(&self) -> Result<Vec<u64>> {
        let mut shape = [0; limits::RANK];
        let rank = h5!(p::H5Pget_chunk(self.0.0, limits::RANK as i32, shape.as_mut_ptr()))? as usize;
        Ok(shape[..rank.min(limits::RANK)].to_vec())
    }

    /// Whether chunks at the array's edge skip the filters, without their masks saying so.
    pub fn has_raw_edges(&self) -> Result<bool> {
        let mut options = 0;
        h5!(p::H5Pget_chunk_opts(self.0.0, &mut options))?;
        Ok(options != 0)
    }

    pub fn filters(&self) -> Result<Vec<FilterSpec>> {
        let filter = |position| {
            let (mut settings, mut count) = ([0; MOST_SETTINGS], MOST_SETTINGS);
            let room = settings.as_mut_ptr();
            let id =
                h5!(p::H5Pget_filter2(self.0.0, position, null_mut(), &mut count, room, 0, null_mut(), null_mut()))?;
            Ok((id.cast_unsigned(), settings[..count.min(MOST_SETTINGS)].to_vec()))
        };
        (0..h5!(p::H5Pget_nfilters(self.0.0))?.cast_unsigned()).map(filter).collect()
    }

    /// The fill value, if the dataset's writer chose one.
    pub fn fill(&self, file_type: &Id, datatype: &Datatype, references: &References) -> Result<Option<ArrayRef>> {
        let mut status = H5D_fill_value_t::H5D_FILL_VALUE_UNDEFINED;
        h5!(p::H5Pfill_value_defined(self.0.0, &mut status))?;
        let read = |memory_type: &Id, cell| h5!(p::H5Pget_fill_value(self.0.0, memory_type.0, cell)).map(drop);
        let chosen = status == H5D_fill_value_t::H5D_FILL_VALUE_USER_DEFINED;
        chosen.then(|| datatype.receive(file_type, 1, references, read)).transpose()
    }

    /// The flat files that hold a contiguous dataset's values, if it has them outside its own file.
    pub fn external_files(&self) -> Result<Vec<String>> {
        let name = |position| {
            let mut name = [0u8; 4096];
            h5!(p::H5Pget_external(self.0.0, position, name.len(), name.as_mut_ptr().cast(), null_mut(), null_mut()))?;
            Ok(bytes_to_text(tabgrid_core::Padding::Terminated.trim(&name)).into())
        };
        (0..h5!(p::H5Pget_external_count(self.0.0))?.cast_unsigned()).map(name).collect()
    }

    /// The file and the dataset of each source of a virtual dataset.
    pub fn virtual_sources(&self) -> Result<Vec<(String, String)>> {
        let mut count = 0;
        h5!(p::H5Pget_virtual_count(self.0.0, &mut count))?;
        let source = |position| {
            let file = copied_text(|name, size| h5!(p::H5Pget_virtual_filename(self.0.0, position, name, size)))?;
            Ok((file, copied_text(|name, size| h5!(p::H5Pget_virtual_dsetname(self.0.0, position, name, size)))?))
        };
        (0..count).map(source).collect()
    }
}
