//! The calls of netcdf-c that define a file, behind safe wrappers. They hold libhdf5's lock.

use std::ffi::{CStr, CString, c_int};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use netcdf_sys as nc;
use tabgrid_core::{Error, ErrorKind, Result};
use tabgrid_hdf5::{Cells, c_text};

/// Calls netcdf-c under the lock, and turns its status into an error.
macro_rules! nc {
    ($call:expr) => {{
        let _lock = tabgrid_hdf5::lock();
        // SAFETY: the lock is held, the library checks identifiers itself, and each caller in this module passes
        // pointers to live buffers of the sizes that it names.
        check(unsafe { $call })
    }};
}

pub(super) const GLOBAL: c_int = nc::NC_GLOBAL;
pub(super) const STRING: c_int = nc::NC_STRING;

fn check(status: c_int) -> Result<()> {
    let system = io::Error::last_os_error();
    match status {
        nc::NC_NOERR => Ok(()),
        // The library reports a write that failed as whatever it was doing at the time.
        _ if matches!(
            system.kind(),
            io::ErrorKind::StorageFull | io::ErrorKind::FileTooLarge | io::ErrorKind::QuotaExceeded
        ) =>
        {
            Err(system.into())
        }
        1.. => Err(io::Error::from_raw_os_error(status).into()),
        _ => {
            // SAFETY: it returns a static string for any status.
            let cause = unsafe { CStr::from_ptr(nc::nc_strerror(status)) }.to_string_lossy();
            let kind = if status == nc::NC_EHDFERR { ErrorKind::Io(io::ErrorKind::Other) } else { ErrorKind::Refused };
            Err(Error::new(kind, cause))
        }
    }
}

/// A file in define mode.
pub(super) struct Definitions(Option<GroupId>);

#[derive(Clone, Copy)]
pub(super) struct GroupId(c_int);

/// Absolute, so that the library cannot take it for a URL.
fn c_path(path: &Path) -> Result<CString> {
    CString::new(std::path::absolute(path)?.as_os_str().as_bytes()).map_err(Error::usage)
}

impl Definitions {
    /// The caller attaches the dimension scales, which the library does in quadratic time.
    pub fn create(path: &Path, classic_model: bool) -> Result<(Self, GroupId)> {
        let model = if classic_model { nc::NC_CLASSIC_MODEL } else { 0 };
        let (path, mut id) = (c_path(path)?, 0);
        nc!(nc::nc_create(path.as_ptr(), nc::NC_NETCDF4 | nc::NC_NODIMSCALE_ATTACH | model, &mut id))?;
        Ok((Self(Some(GroupId(id))), GroupId(id)))
    }

    pub fn reopen(path: &Path) -> Result<(Self, GroupId)> {
        let (path, mut id) = (c_path(path)?, 0);
        nc!(nc::nc_open(path.as_ptr(), nc::NC_WRITE, &mut id))?;
        let this = Self(Some(GroupId(id)));
        nc!(nc::nc_redef(id))?;
        Ok((this, GroupId(id)))
    }

    pub fn close(mut self) -> Result<()> {
        self.0.take().map_or(Ok(()), |root| nc!(nc::nc_close(root.0)))
    }
}

impl Drop for Definitions {
    fn drop(&mut self) {
        if self.0.take().is_some_and(|root| nc!(nc::nc_abort(root.0)).is_err()) {
            // The file is a staged one that is about to be removed.
        }
    }
}

impl GroupId {
    /// The child group of this name, made if it is missing.
    pub fn group(self, name: &str) -> Result<Self> {
        let (name, mut id) = (c_text(name)?, 0);
        nc!(nc::nc_inq_grp_ncid(self.0, name.as_ptr(), &mut id))
            .or_else(|_| nc!(nc::nc_def_grp(self.0, name.as_ptr(), &mut id)))?;
        Ok(Self(id))
    }

    /// The dimension of this name, here or in a group above.
    pub fn find_dimension(self, name: &str) -> Result<c_int> {
        let (name, mut id) = (c_text(name)?, 0);
        nc!(nc::nc_inq_dimid(self.0, name.as_ptr(), &mut id)).map(|()| id)
    }

    /// With no size, it is unlimited.
    pub fn dimension(self, name: &str, size: Option<u64>) -> Result<c_int> {
        let (name, mut id) = (c_text(name)?, 0);
        nc!(nc::nc_def_dim(self.0, name.as_ptr(), size.unwrap_or(0) as usize, &mut id)).map(|()| id)
    }

    pub fn variable(self, name: &str, nc_type: c_int, dimensions: &[c_int]) -> Result<c_int> {
        let (name, rank, mut id) = (c_text(name)?, dimensions.len() as c_int, 0);
        nc!(nc::nc_def_var(self.0, name.as_ptr(), nc_type, rank, dimensions.as_ptr(), &mut id)).map(|()| id)
    }

    /// There is a size in `chunks` for each of the variable's dimensions.
    pub fn chunk(self, variable: c_int, chunks: &[u64], filters: &[(u32, Vec<u32>)]) -> Result<()> {
        let mut sizes: Vec<usize> = chunks.iter().map(|&size| size as usize).collect();
        sizes.resize(nc::NC_MAX_VAR_DIMS as usize, 1);
        nc!(nc::nc_def_var_chunking(self.0, variable, nc::NC_CHUNKED, sizes.as_ptr()))?;
        filters.iter().try_for_each(|(id, settings)| {
            nc!(nc::nc_def_var_filter(self.0, variable, *id, settings.len(), settings.as_ptr()))
        })
    }

    /// `cells` are in the form of `nc_type`.
    pub fn attribute(self, variable: c_int, name: &str, nc_type: c_int, count: usize, cells: &Cells) -> Result<()> {
        let (name, cells) = (c_text(name)?, cells.exactly(count as u64)?);
        nc!(nc::nc_put_att(self.0, variable, name.as_ptr(), nc_type, count, cells))
    }

    pub fn has_type(self, name: &str) -> bool {
        c_text(name).and_then(|name| nc!(nc::nc_inq_typeid(self.0, name.as_ptr(), null_mut()))).is_ok()
    }

    pub fn opaque(self, name: &str, size: usize) -> Result<c_int> {
        let (name, mut id) = (c_text(name)?, 0);
        nc!(nc::nc_def_opaque(self.0, size, name.as_ptr(), &mut id)).map(|()| id)
    }

    pub fn list(self, name: &str, element: c_int) -> Result<c_int> {
        let (name, mut id) = (c_text(name)?, 0);
        nc!(nc::nc_def_vlen(self.0, name.as_ptr(), element, &mut id)).map(|()| id)
    }

    /// `base` is an integer type of `width` bytes.
    pub fn enumeration(self, name: &str, (base, width): (c_int, usize), members: &[(String, i128)]) -> Result<c_int> {
        let (name, mut id) = (c_text(name)?, 0);
        nc!(nc::nc_def_enum(self.0, base, name.as_ptr(), &mut id))?;
        for (name, value) in members {
            let (name, value) =
                (c_text(name)?, if cfg!(target_endian = "big") { value << (128 - 8 * width) } else { *value });
            nc!(nc::nc_insert_enum(self.0, id, name.as_ptr(), (&raw const value).cast()))?;
        }
        Ok(id)
    }

    /// Each member is a name, an offset, a type and, for an array, its shape.
    pub fn compound(self, name: &str, size: usize, members: &[(&str, usize, c_int, Vec<c_int>)]) -> Result<c_int> {
        let (name, mut id) = (c_text(name)?, 0);
        nc!(nc::nc_def_compound(self.0, size, name.as_ptr(), &mut id))?;
        for (name, offset, nc_type, shape) in members {
            let (name, rank) = (c_text(name)?, shape.len() as c_int);
            nc!(nc::nc_insert_array_compound(self.0, id, name.as_ptr(), *offset, *nc_type, rank, shape.as_ptr()))?;
        }
        Ok(id)
    }
}
