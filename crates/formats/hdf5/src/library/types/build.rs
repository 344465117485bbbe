//! The datatype for a stored type, and for a form in memory.

use std::ffi::c_uint;

use hdf5_metno_sys::h5t::{self as t, H5T_class_t as Class, H5T_cset_t, H5T_order_t, H5T_str_t};
use tabgrid_core::{ByteOrder, Error, Padding, Result, StoredType};

use super::IEEE;
use crate::library::{Id, c_text, lock};
use crate::values::Form;

fn copy(id: i64) -> Result<Id> {
    h5!(t::H5Tcopy(id)).map(Id)
}

fn array_of(element: &Id, shape: &[u64]) -> Result<Id> {
    h5!(t::H5Tarray_create2(element.0, shape.len() as c_uint, shape.as_ptr())).map(Id)
}

fn compound_of<'a>(size: usize, members: impl Iterator<Item = Result<(&'a str, usize, Id)>>) -> Result<Id> {
    let id = Id(h5!(t::H5Tcreate(Class::H5T_COMPOUND, size.max(1)))?);
    for member in members {
        let (name, offset, member) = member?;
        let name = c_text(name)?;
        h5!(t::H5Tinsert(id.0, name.as_ptr(), offset, member.0))?;
    }
    Ok(id)
}

/// The type of values of `file_type` in memory, in `form`. What needs no conversion gets none.
pub(in crate::library) fn in_memory(file_type: &Id, form: &Form) -> Result<Id> {
    let _lock = lock();
    let element = |form| in_memory(&Id(h5!(t::H5Tget_super(file_type.0))?), form);
    match form {
        Form::Plain(_) | Form::Text | Form::Bytes | Form::Reference(_) => copy(file_type.0),
        Form::Converted(stored) => build(stored, false),
        Form::WideFloat => build(&StoredType::Float { bytes: 16, order: ByteOrder::NATIVE }, false),
        Form::WideInteger { signed } => {
            build(&StoredType::Int { bytes: 16, signed: *signed, order: ByteOrder::NATIVE }, false)
        }
        Form::Sequence(form) => {
            let element = element(form)?;
            h5!(t::H5Tvlen_create(element.0)).map(Id)
        }
        Form::Array(shape, form) => array_of(&element(form)?, shape),
        Form::Record { size, fields } => {
            let members = fields.iter().zip(0..).map(|((name, offset, form), member)| {
                let file_type = Id(h5!(t::H5Tget_member_type(file_type.0, member))?);
                Ok((name.as_str(), *offset, in_memory(&file_type, form)?))
            });
            compound_of(*size, members)
        }
    }
}

/// The type that h5py would write for `stored`. With `regions`, its references are to regions.
pub(crate) fn build(stored: &StoredType, regions: bool) -> Result<Id> {
    let _lock = lock();
    let ordered = |id: Id, order| {
        let order = if order == ByteOrder::Big { H5T_order_t::H5T_ORDER_BE } else { H5T_order_t::H5T_ORDER_LE };
        h5!(t::H5Tset_order(id.0, order)).map(|_| id)
    };
    match stored {
        StoredType::Bool => {
            let base = Box::new(StoredType::Int { bytes: 1, signed: true, order: ByteOrder::Little });
            let members = vec![("FALSE".into(), 0), ("TRUE".into(), 1)];
            build(&StoredType::Enum { name: String::new(), base, members }, false)
        }
        StoredType::Int { bytes, signed, order } => {
            let id = copy(if *signed { *t::H5T_STD_I8LE } else { *t::H5T_STD_U8LE })?;
            h5!(t::H5Tset_precision(id.0, 8 * bytes))?;
            ordered(id, *order)
        }
        StoredType::Float { bytes, order } => ordered(ieee(*bytes)?, *order),
        StoredType::Complex { bytes, order } => {
            let part = StoredType::Float { bytes: bytes / 2, order: *order };
            build(&StoredType::packed(["r", "i"].map(|name| (name.to_owned(), part.clone()))), false)
        }
        StoredType::Char => text(1, Padding::Zeros, false),
        StoredType::FixedText { bytes, padding, utf8 } => text((*bytes).max(1), *padding, *utf8),
        StoredType::Text { utf8 } => text(t::H5T_VARIABLE, Padding::Terminated, *utf8),
        StoredType::Utf32 { .. } => text(t::H5T_VARIABLE, Padding::Terminated, true),
        StoredType::Opaque { bytes, tag } => {
            let (id, tag) = (Id(h5!(t::H5Tcreate(Class::H5T_OPAQUE, *bytes))?), c_text(tag)?);
            h5!(t::H5Tset_tag(id.0, tag.as_ptr())).map(|_| id)
        }
        StoredType::Enum { base, members, .. } => {
            let integers = build(base, false)?;
            let id = Id(h5!(t::H5Tenum_create(integers.0))?);
            for (name, value) in members {
                let (name, mut value) = (c_text(name)?, value.to_le_bytes());
                if let StoredType::Int { bytes, order: ByteOrder::Big, .. } = **base {
                    value[..bytes].reverse();
                }
                h5!(t::H5Tenum_insert(id.0, name.as_ptr(), value.as_ptr().cast()))?;
            }
            Ok(id)
        }
        StoredType::Compound { size, members, .. } => {
            let types: Vec<Id> = members.iter().map(|member| build(&member.stored, regions)).collect::<Result<_>>()?;
            let sizes: Vec<usize> = types.iter().map(|id| h5!(t::H5Tget_size(id.0))).collect::<Result<_>>()?;
            let as_given = members.iter().zip(&sizes).all(|(member, &size)| member.stored.size() == Some(size));
            let placed = members.iter().zip(types).enumerate().map(|(position, (member, id))| {
                Ok((member.name.as_str(), if as_given { member.offset } else { sizes[..position].iter().sum() }, id))
            });
            compound_of(if as_given { *size } else { sizes.iter().sum() }, placed)
        }
        StoredType::Array { shape, element } => array_of(&build(element, regions)?, shape),
        StoredType::Binary => h5!(t::H5Tvlen_create(*t::H5T_STD_U8BE)).map(Id),
        StoredType::List { element, .. } => {
            let element = build(element, regions)?;
            h5!(t::H5Tvlen_create(element.0)).map(Id)
        }
        StoredType::Reference => copy(if regions { *t::H5T_STD_REF_DSETREG } else { *t::H5T_STD_REF_OBJ }),
        StoredType::Time { .. } => Err(Error::refused("HDF5 has no type for times")),
    }
}

fn ieee(bytes: usize) -> Result<Id> {
    let unknown = || Error::refused(format!("there is no float of {bytes} bytes"));
    let (_, exponent, bias) = IEEE.into_iter().find(|(width, ..)| *width == bytes).ok_or_else(unknown)?;
    let (id, bits) = (copy(*t::H5T_IEEE_F64LE)?, 8 * bytes);
    // The fields must fit the precision at every step.
    h5!(t::H5Tset_precision(id.0, bits.max(64)))?;
    h5!(t::H5Tset_fields(id.0, bits - 1, bits - 1 - exponent, exponent, 0, bits - 1 - exponent))?;
    h5!(t::H5Tset_size(id.0, bytes))?;
    h5!(t::H5Tset_ebias(id.0, bias))?;
    Ok(id)
}

fn text(bytes: usize, padding: Padding, utf8: bool) -> Result<Id> {
    let padding = match padding {
        Padding::Zeros => H5T_str_t::H5T_STR_NULLPAD,
        Padding::Terminated => H5T_str_t::H5T_STR_NULLTERM,
        Padding::Spaces => H5T_str_t::H5T_STR_SPACEPAD,
    };
    let id = copy(*t::H5T_C_S1)?;
    h5!(t::H5Tset_size(id.0, bytes))?;
    h5!(t::H5Tset_strpad(id.0, padding))?;
    h5!(t::H5Tset_cset(id.0, if utf8 { H5T_cset_t::H5T_CSET_UTF8 } else { H5T_cset_t::H5T_CSET_ASCII }))?;
    Ok(id)
}
