//! Reading and writing the attributes of a group or dataset.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

use hdf5_metno_sys::h5::{H5_index_t, H5_iter_order_t};
use hdf5_metno_sys::h5a::{
    H5A_info_t, H5Acreate2, H5Adelete, H5Aexists, H5Aget_space, H5Aget_type, H5Aiterate2, H5Aopen, H5Aread, H5Awrite,
};
use hdf5_metno_sys::h5i::hid_t;
use hdf5_metno_sys::h5p::H5P_DEFAULT;
use hdf5_metno_sys::h5t::{H5Tget_size, H5Treclaim};
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::arrow::buffer::MutableBuffer;
use tabgrid_core::{Result, StoredType, limits};

use super::space::Extent;
use super::types::{self, Datatype};
use super::{Id, c_text, properties, text_at};
use crate::values::References;

/// The names of an object's attributes, in the order of their creation.
pub(crate) fn names(object: &Id) -> Result<Vec<String>> {
    unsafe extern "C" fn list(_: hid_t, name: *const c_char, info: *const H5A_info_t, found: *mut c_void) -> c_int {
        // SAFETY: the library passes a name and its record, and `found` is the vector below.
        unsafe { (*found.cast::<Vec<(u32, String)>>()).push(((*info).corder, text_at(name))) };
        0
    }
    let mut found: Vec<(u32, String)> = Vec::new();
    let (index, order) = (H5_index_t::H5_INDEX_NAME, H5_iter_order_t::H5_ITER_NATIVE);
    h5!(H5Aiterate2(object.0, index, order, null_mut(), Some(list), (&raw mut found).cast()))?;
    found.sort();
    Ok(found.into_iter().map(|(_, name)| name).collect())
}

pub(crate) fn exists(object: &Id, name: &str) -> Result<bool> {
    let name = c_text(name)?;
    Ok(h5!(H5Aexists(object.0, name.as_ptr()))? > 0)
}

/// Removes the attribute, if there is one.
pub(crate) fn remove(object: &Id, name: &str) -> Result<()> {
    if exists(object, name)? {
        let name = c_text(name)?;
        h5!(H5Adelete(object.0, name.as_ptr()))?;
    }
    Ok(())
}

/// An attribute that is open for reading.
pub(crate) struct Opened {
    id: Id,
    file_type: Id,
    pub datatype: Datatype,
    pub extent: Extent,
}

impl Opened {
    pub fn new(object: &Id, name: &str) -> Result<Self> {
        let name = c_text(name)?;
        let id = Id(h5!(H5Aopen(object.0, name.as_ptr(), H5P_DEFAULT))?);
        let (file_type, space) = (Id(h5!(H5Aget_type(id.0))?), Id(h5!(H5Aget_space(id.0))?));
        Ok(Self { datatype: Datatype::of(&file_type)?, extent: Extent::of(&space)?, file_type, id })
    }

    pub fn read(&self, references: &References) -> Result<ArrayRef> {
        let cells = self.extent.cells();
        limits::check("an attribute", cells.saturating_mul(self.datatype.form.size() as u64), limits::HEADER_BYTES)?;
        self.datatype.receive(&self.file_type, cells as usize, references, |memory_type, buffer| {
            h5!(H5Aread(self.id.0, memory_type.0, buffer)).map(drop)
        })
    }
}

/// Adds an attribute that the object does not have.
pub(crate) fn write(
    object: &Id,
    name: &str,
    (stored, extent): (&StoredType, &Extent),
    values: &ArrayRef,
    references: &References,
) -> Result<()> {
    let file_type = types::build(stored, references.regions)?;
    let (space, creation, name) = (extent.space()?, properties::attribute_named(name)?, c_text(name)?);
    let datatype = Datatype::of(&file_type)?;
    let cells = datatype.form.encode(values, references)?;
    let id = Id(h5!(H5Acreate2(object.0, name.as_ptr(), file_type.0, space.0, creation.0, H5P_DEFAULT))?);
    if extent.cells() > 0 {
        let memory_type = types::in_memory(&file_type, &datatype.form)?;
        let cells = cells.exactly(extent.cells())?;
        h5!(H5Awrite(id.0, memory_type.0, cells))?;
    }
    Ok(())
}

/// Creates the attribute again as it is, which makes it the object's last.
pub(crate) fn move_to_end(object: &Id, name: &str) -> Result<()> {
    let Opened { id, file_type, datatype, extent } = Opened::new(object, name)?;
    let (space, creation, stored_name) = (extent.space()?, properties::attribute_named(name)?, c_text(name)?);
    let bytes = extent.cells().saturating_mul(h5!(H5Tget_size(file_type.0))? as u64);
    let mut cells = MutableBuffer::from_len_zeroed(limits::check("an attribute", bytes.max(1), limits::HEADER_BYTES)?);
    h5!(H5Aread(id.0, file_type.0, cells.as_mut_ptr().cast()))?;
    drop(id);
    remove(object, name)?;
    let id = Id(h5!(H5Acreate2(object.0, stored_name.as_ptr(), file_type.0, space.0, creation.0, H5P_DEFAULT))?);
    h5!(H5Awrite(id.0, file_type.0, cells.as_ptr().cast()))?;
    if datatype.form.has_pointers() {
        h5!(H5Treclaim(file_type.0, space.0, H5P_DEFAULT, cells.as_mut_ptr().cast()))?;
    }
    Ok(())
}
