//! `orc-rust` stands on an older Arrow. Arrays and schemas cross by the C data interface, without a copy.

use std::mem::transmute;

use arrow::array::{Array, ArrayRef, make_array};
use arrow::datatypes::Schema;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_of_orc as old;
use tabgrid_core::{Error, Result};

fn fault(error: old::error::ArrowError) -> Error {
    Error::from_library(&error)
}

pub fn schema_from_orc(schema: &old::datatypes::Schema) -> Result<Schema> {
    let exported = old::ffi::FFI_ArrowSchema::try_from(schema).map_err(fault)?;
    // SAFETY: both are the C interface's `ArrowSchema`.
    Ok(Schema::try_from(&unsafe { transmute::<old::ffi::FFI_ArrowSchema, FFI_ArrowSchema>(exported) })?)
}

pub fn schema_to_orc(schema: &Schema) -> Result<old::datatypes::Schema> {
    let exported = FFI_ArrowSchema::try_from(schema)?;
    // SAFETY: both are the C interface's `ArrowSchema`.
    old::datatypes::Schema::try_from(&unsafe { transmute::<FFI_ArrowSchema, old::ffi::FFI_ArrowSchema>(exported) })
        .map_err(fault)
}

pub fn from_orc(values: &old::array::ArrayRef) -> Result<ArrayRef> {
    let exported = old::ffi::to_ffi(&values.to_data()).map_err(fault)?;
    // SAFETY: the structs are the C interface's in both versions, and Arrow has just filled them.
    unsafe {
        let array = transmute::<old::ffi::FFI_ArrowArray, FFI_ArrowArray>(exported.0);
        let schema = transmute::<old::ffi::FFI_ArrowSchema, FFI_ArrowSchema>(exported.1);
        Ok(make_array(arrow::ffi::from_ffi(array, &schema)?))
    }
}

pub fn to_orc(values: &ArrayRef) -> Result<old::array::ArrayRef> {
    let exported = arrow::ffi::to_ffi(&values.to_data())?;
    // SAFETY: the structs are the C interface's in both versions, and Arrow has just filled them.
    unsafe {
        let array = transmute::<FFI_ArrowArray, old::ffi::FFI_ArrowArray>(exported.0);
        let schema = transmute::<FFI_ArrowSchema, old::ffi::FFI_ArrowSchema>(exported.1);
        Ok(old::array::make_array(old::ffi::from_ffi(array, &schema).map_err(fault)?))
    }
}
