//! HDF5 datatypes to stored types, and back.

mod build;
mod describe;

use std::ffi::c_void;

use hdf5_metno_sys::h5p::H5P_DEFAULT;
use hdf5_metno_sys::h5t as t;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::arrow::buffer::MutableBuffer;
use tabgrid_core::{Result, StoredType, limits};

pub(crate) use self::build::build;
pub(super) use self::build::in_memory;
use super::space::Extent;
use super::{Id, lock};
use crate::values::{Form, References};

/// The width in bytes, exponent bits and exponent bias of the IEEE 754 types.
const IEEE: [(usize, usize, usize); 4] = [(2, 5, 15), (4, 8, 127), (8, 11, 1023), (16, 15, 16383)];

/// What a type in a file stands for, and how its values are handed over in memory.
#[derive(Clone, Debug)]
pub(crate) struct Datatype {
    pub stored: StoredType,
    pub form: Form,
}

impl Datatype {
    pub fn of(id: &Id) -> Result<Self> {
        let _lock = lock();
        describe::describe(id, 0)
    }

    fn plain(stored: StoredType) -> Self {
        Self { form: Form::Plain(stored.clone()), stored }
    }

    fn converted(stored: StoredType) -> Self {
        Self { form: Form::Converted(stored.clone()), stored }
    }

    /// The `count` values that `read` has the library put in a buffer, given the buffer's type.
    pub(super) fn receive(
        &self,
        file_type: &Id,
        count: usize,
        references: &References,
        read: impl FnOnce(&Id, *mut c_void) -> Result<()>,
    ) -> Result<ArrayRef> {
        let bytes = (count as u64).saturating_mul(self.form.size() as u64);
        let mut cells = MutableBuffer::from_len_zeroed(limits::check("one read", bytes, limits::CHUNK_BYTES)?);
        let converted = (!self.form.is_plain()).then(|| in_memory(file_type, &self.form)).transpose()?;
        let memory_type = converted.as_ref().unwrap_or(file_type);
        if count > 0 {
            read(memory_type, cells.as_mut_ptr().cast())?;
        }
        let cells = tabgrid_core::arrow::buffer::Buffer::from(cells);
        // SAFETY: the library filled the cells in this form, and what they point at is freed only below.
        let values = unsafe { self.form.decode(cells.clone(), count, references) };
        if count > 0 && self.form.has_pointers() {
            let space = Extent::fixed(&[count as u64]).space()?;
            h5!(t::H5Treclaim(memory_type.0, space.0, H5P_DEFAULT, cells.as_ptr().cast_mut().cast()))?;
        }
        values
    }
}
