//! Groups, and the links in them.

use std::collections::HashMap;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use hdf5_metno_sys::h5::{H5_index_t, H5_iter_order_t};
use hdf5_metno_sys::h5g::H5Gcreate2;
use hdf5_metno_sys::h5i::{H5I_type_t, H5Iget_type, hid_t};
use hdf5_metno_sys::h5l::{
    H5L_info2_t, H5Lcreate_external, H5Lcreate_hard, H5Lcreate_soft, H5Lexists, H5Lget_val, H5Literate2,
    H5Lunpack_elink_val, H5Lvisit2,
};
use hdf5_metno_sys::h5o::{H5O_INFO_BASIC, H5O_info1_t, H5Oget_info2, H5Oopen};
use hdf5_metno_sys::h5p::{H5P_CLS_GROUP_CREATE, H5P_DEFAULT};
use tabgrid_core::{Error, LinkTarget, Result};

use super::file::absolute;
use super::{Id, c_text, lock, properties, text_at};

const HARD: c_int = 0;
const SOFT: c_int = 1;
const EXTERNAL: c_int = 64;

/// Where a name in a group leads.
pub(crate) enum Target {
    /// To the object at this address.
    Object(u64),
    Link(LinkTarget),
}

pub(crate) enum ObjectKind {
    Group,
    Dataset,
    Type,
}

struct Listed {
    name: String,
    kind: c_int,
    order: i64,
    /// For a hard link, the start of its token, which is the address; and otherwise the size of the link's value.
    value: u64,
}

unsafe extern "C" fn list(_: hid_t, name: *const c_char, info: *const H5L_info2_t, found: *mut c_void) -> c_int {
    // SAFETY: the library passes a name and its record, and `found` is the caller's vector. The kind is read as
    // a number, since a file may hold one that the binding's enum lacks.
    unsafe {
        let order = if (*info).corder_valid != 0 { (*info).corder } else { 0 };
        let (kind, value) = (*(&raw const (*info).type_).cast(), *(&raw const (*info).u).cast());
        (*found.cast::<Vec<Listed>>()).push(Listed { name: text_at(name), kind, order, value });
    }
    0
}

/// The names in a group, in the order of their creation if the group records it, and else sorted.
pub(crate) fn members(group: &Id) -> Result<Vec<(String, Target)>> {
    let mut found: Vec<Listed> = Vec::new();
    let (index, order) = (H5_index_t::H5_INDEX_NAME, H5_iter_order_t::H5_ITER_NATIVE);
    h5!(H5Literate2(group.0, index, order, null_mut(), Some(list), (&raw mut found).cast()))?;
    found.sort_by(|a, b| (a.order, &a.name).cmp(&(b.order, &b.name)));
    found.into_iter().map(|link| Ok((link.name.clone(), target(group, &link)?))).collect()
}

fn target(group: &Id, link: &Listed) -> Result<Target> {
    if link.kind == HARD {
        return Ok(Target::Object(link.value));
    }
    let (name, size) = (c_text(&link.name)?, usize::try_from(link.value).unwrap_or(0).min(1 << 20));
    let mut value = vec![0u8; size + 1];
    h5!(H5Lget_val(group.0, name.as_ptr(), value.as_mut_ptr().cast(), size, H5P_DEFAULT))?;
    let (mut file, mut path) = (null(), value.as_ptr().cast());
    if link.kind == EXTERNAL {
        h5!(H5Lunpack_elink_val(value.as_ptr().cast(), size, &mut 0, &mut file, &mut path))?;
    }
    // SAFETY: both are null or point into `value`, which ends in a zero.
    let (file, path) = unsafe { (text_at(file), text_at(path)) };
    match link.kind {
        SOFT => Ok(Target::Link(LinkTarget::Soft(path))),
        EXTERNAL => Ok(Target::Link(LinkTarget::External { file, path })),
        kind => Err(Error::refused(format!("the link `{}` is of the user-defined class {kind}", link.name))),
    }
}

/// One absolute path for each object in the file.
pub(super) fn paths_by_address(root: &Id) -> Result<HashMap<u64, String>> {
    let mut found: Vec<Listed> = Vec::new();
    let (index, order) = (H5_index_t::H5_INDEX_NAME, H5_iter_order_t::H5_ITER_NATIVE);
    h5!(H5Lvisit2(root.0, index, order, Some(list), (&raw mut found).cast()))?;
    let objects = found.into_iter().rev().filter(|link| link.kind == HARD);
    Ok(objects.map(|link| (link.value, format!("/{}", link.name))).chain([(address(root)?, "/".into())]).collect())
}

pub(crate) fn open(group: &Id, name: &str) -> Result<Id> {
    let name = c_text(name)?;
    h5!(H5Oopen(group.0, name.as_ptr(), H5P_DEFAULT)).map(Id)
}

pub(crate) fn kind(object: &Id) -> Result<ObjectKind> {
    Ok(match h5!(H5Iget_type(object.0))? {
        H5I_type_t::H5I_GROUP => ObjectKind::Group,
        H5I_type_t::H5I_DATASET => ObjectKind::Dataset,
        _ => ObjectKind::Type,
    })
}

pub(crate) fn address(object: &Id) -> Result<u64> {
    let mut info = H5O_info1_t::default();
    h5!(H5Oget_info2(object.0, &mut info, H5O_INFO_BASIC))?;
    Ok(info.addr)
}

pub(crate) fn has(group: &Id, name: &str) -> Result<bool> {
    let name = c_text(name)?;
    Ok(h5!(H5Lexists(group.0, name.as_ptr(), H5P_DEFAULT))? > 0)
}

pub(crate) fn create(parent: &Id, name: &str) -> Result<Id> {
    let _lock = lock();
    let (link, creation) = (properties::link_named(name)?, properties::ordered_group(*H5P_CLS_GROUP_CREATE)?);
    let name = c_text(name)?;
    h5!(H5Gcreate2(parent.0, name.as_ptr(), link.0, creation.0, H5P_DEFAULT)).map(Id)
}

pub(crate) fn link(group: &Id, name: &str, target: &LinkTarget) -> Result<()> {
    let (name, link) = (c_text(name)?, properties::link_named(name)?);
    match target {
        LinkTarget::Soft(path) => {
            let path = c_text(path)?;
            h5!(H5Lcreate_soft(path.as_ptr(), group.0, name.as_ptr(), link.0, H5P_DEFAULT))
        }
        LinkTarget::Hard(path) => {
            let path = absolute(path)?;
            h5!(H5Lcreate_hard(group.0, path.as_ptr(), group.0, name.as_ptr(), link.0, H5P_DEFAULT))
        }
        LinkTarget::External { file, path } => {
            let (file, path) = (c_text(file)?, c_text(path)?);
            h5!(H5Lcreate_external(file.as_ptr(), path.as_ptr(), group.0, name.as_ptr(), link.0, H5P_DEFAULT))
        }
    }
    .map(drop)
}
