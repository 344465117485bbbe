//! What a datatype in a file stands for.

use std::ffi::c_uint;

use hdf5_metno_sys::h5t::{self as t, H5T_class_t as Class, H5T_cset_t, H5T_order_t, H5T_sign_t, H5T_str_t};
use tabgrid_core::{ByteOrder, Error, Member, Padding, Result, StoredType, limits};

use super::{Datatype, IEEE};
use crate::library::reference::ReferenceKind;
use crate::library::{Id, allocated_text};
use crate::values::Form;

pub(super) fn describe(id: &Id, depth: usize) -> Result<Datatype> {
    limits::check_nesting("types", depth)?;
    let bytes = limits::check("one value", h5!(t::H5Tget_size(id.0))? as u64, limits::FIELD_BYTES)?;
    let base = || describe(&Id(h5!(t::H5Tget_super(id.0))?), depth + 1);
    let utf8 = || Ok::<_, Error>(h5!(t::H5Tget_cset(id.0))? == H5T_cset_t::H5T_CSET_UTF8);
    Ok(match h5!(t::H5Tget_class(id.0))? {
        Class::H5T_INTEGER => integer(id, bytes, h5!(t::H5Tget_sign(id.0))? == H5T_sign_t::H5T_SGN_2)?,
        Class::H5T_BITFIELD => integer(id, bytes, false)?,
        Class::H5T_TIME => integer(id, bytes, true)?,
        Class::H5T_FLOAT => float(id, bytes)?,
        Class::H5T_STRING if h5!(t::H5Tis_variable_str(id.0))? > 0 => {
            Datatype { stored: StoredType::Text { utf8: utf8()? }, form: Form::Text }
        }
        Class::H5T_STRING => {
            let padding = match h5!(t::H5Tget_strpad(id.0))? {
                H5T_str_t::H5T_STR_NULLTERM => Padding::Terminated,
                H5T_str_t::H5T_STR_SPACEPAD => Padding::Spaces,
                _ => Padding::Zeros,
            };
            Datatype::plain(StoredType::FixedText { bytes, padding, utf8: utf8()? })
        }
        Class::H5T_OPAQUE => {
            // SAFETY: `allocated_text` holds the lock.
            Datatype::plain(StoredType::Opaque { bytes, tag: allocated_text(|| unsafe { t::H5Tget_tag(id.0) }) })
        }
        Class::H5T_ENUM => enumeration(id, base()?)?,
        Class::H5T_COMPOUND => compound(id, bytes, depth)?,
        Class::H5T_COMPLEX => match base()?.form {
            Form::Plain(StoredType::Float { order, .. }) => Datatype::plain(StoredType::Complex { bytes, order }),
            _ => return Err(Error::refused("complex numbers of this float type cannot be read")),
        },
        Class::H5T_ARRAY => {
            let mut sizes = [0; limits::RANK];
            let rank = h5!(t::H5Tget_array_dims2(id.0, sizes.as_mut_ptr()))? as usize;
            let (shape, element) = (sizes[..rank].to_vec(), base()?);
            let cells = limits::check_shape(&shape)?;
            limits::check("one value", cells.saturating_mul(element.form.size().max(1) as u64), limits::FIELD_BYTES)?;
            let stored = StoredType::Array { shape: shape.clone(), element: Box::new(element.stored) };
            match element.form {
                Form::Plain(_) if stored.size() == Some(bytes) => Datatype::plain(stored),
                form => Datatype { stored, form: Form::Array(shape, Box::new(form)) },
            }
        }
        Class::H5T_VLEN if marks_bytes(&Id(h5!(t::H5Tget_super(id.0))?))? => {
            Datatype { stored: StoredType::Binary, form: Form::Bytes }
        }
        Class::H5T_VLEN => {
            let Datatype { stored, form } = base()?;
            let stored = StoredType::List { name: String::new(), element: Box::new(stored) };
            Datatype { stored, form: Form::Sequence(Box::new(form)) }
        }
        Class::H5T_REFERENCE => {
            let kinds =
                [(*t::H5T_STD_REF_OBJ, ReferenceKind::Object), (*t::H5T_STD_REF_DSETREG, ReferenceKind::Region)];
            let old = kinds.into_iter().find(|(known, _)| h5!(t::H5Tequal(id.0, *known)).is_ok_and(|same| same > 0));
            let kind = old.map_or(ReferenceKind::Revised, |(_, kind)| kind);
            Datatype { stored: StoredType::Reference, form: Form::Reference(kind) }
        }
        class => return Err(Error::damaged(format!("{class:?} is not a class of types"))),
    })
}

/// HDF5 has no type for bytes of any length. We write a list of big-endian uint8, whose order means nothing else.
fn marks_bytes(element: &Id) -> Result<bool> {
    Ok(h5!(t::H5Tequal(element.0, *t::H5T_STD_U8BE))? > 0)
}

/// The byte order of a number that fills all of its bytes.
fn full_order(id: &Id, bytes: usize) -> Result<Option<ByteOrder>> {
    Ok(match h5!(t::H5Tget_order(id.0))? {
        _ if h5!(t::H5Tget_precision(id.0))? != 8 * bytes => None,
        _ if bytes == 1 => Some(ByteOrder::Little),
        H5T_order_t::H5T_ORDER_LE => Some(ByteOrder::Little),
        H5T_order_t::H5T_ORDER_BE => Some(ByteOrder::Big),
        _ => None,
    })
}

fn integer(id: &Id, bytes: usize, signed: bool) -> Result<Datatype> {
    Ok(match full_order(id, bytes)? {
        Some(order) if matches!(bytes, 1 | 2 | 4 | 8) => Datatype::plain(StoredType::Int { bytes, signed, order }),
        _ => {
            // Between opposite orders of one size, the library only swaps the bytes, and so loses the sign.
            let big = bytes > 1 && h5!(t::H5Tget_order(id.0))? == H5T_order_t::H5T_ORDER_BE;
            let order = if big { ByteOrder::Big } else { ByteOrder::Little };
            let stored = StoredType::Int { bytes: bytes.next_power_of_two().min(8), signed, order };
            match h5!(t::H5Tget_precision(id.0))? {
                ..=64 => Datatype::converted(stored),
                65..=128 => Datatype { stored, form: Form::WideInteger { signed } },
                bits => return Err(Error::refused(format!("integers of {bits} bits cannot be read"))),
            }
        }
    })
}

fn float(id: &Id, bytes: usize) -> Result<Datatype> {
    let [mut sign, mut exponent_at, mut exponent, mut mantissa_at, mut mantissa] = [0; 5];
    h5!(t::H5Tget_fields(id.0, &mut sign, &mut exponent_at, &mut exponent, &mut mantissa_at, &mut mantissa))?;
    let ieee = IEEE[..3].contains(&(bytes, exponent, h5!(t::H5Tget_ebias(id.0))?))
        && (sign + 1, exponent_at, mantissa_at, mantissa + exponent + 1) == (8 * bytes, mantissa, 0, 8 * bytes)
        && h5!(t::H5Tget_norm(id.0))? == t::H5T_norm_t::H5T_NORM_IMPLIED;
    let native = |bytes| StoredType::Float { bytes, order: ByteOrder::NATIVE };
    Ok(match full_order(id, bytes)? {
        Some(order) if ieee => Datatype::plain(StoredType::Float { bytes, order }),
        _ if exponent < 8 && mantissa <= 23 => Datatype::converted(native(4)),
        _ if exponent < 11 && mantissa <= 52 => Datatype::converted(native(8)),
        _ => Datatype { stored: native(8), form: Form::WideFloat },
    })
}

fn member_names(id: &Id) -> Result<impl Iterator<Item = (c_uint, String)>> {
    // SAFETY: `allocated_text` holds the lock.
    let name = |member| allocated_text(|| unsafe { t::H5Tget_member_name(id.0, member) });
    Ok((0..h5!(t::H5Tget_nmembers(id.0))? as c_uint).map(move |member| (member, name(member))))
}

fn enumeration(id: &Id, base: Datatype) -> Result<Datatype> {
    let Form::Plain(StoredType::Int { bytes, signed, order }) = base.form else { return Ok(base) };
    let member = |(member, name)| {
        let mut value = [0u8; 16];
        h5!(t::H5Tget_member_value(id.0, member, value.as_mut_ptr().cast()))?;
        if order == ByteOrder::Big {
            value[..bytes].reverse();
        }
        let (value, spare) = (i128::from_le_bytes(value), 128 - 8 * bytes);
        Ok((name, if signed { value << spare >> spare } else { value }))
    };
    let members: Vec<(String, i128)> = member_names(id)?.map(member).collect::<Result<_>>()?;
    let has = |name: &str, value| members.contains(&(name.to_owned(), value));
    if bytes == 1 && members.len() == 2 && has("FALSE", 0) && has("TRUE", 1) {
        return Ok(Datatype::plain(StoredType::Bool));
    }
    Ok(Datatype::plain(StoredType::Enum { name: String::new(), base: Box::new(base.stored), members }))
}

fn compound(id: &Id, size: usize, depth: usize) -> Result<Datatype> {
    let (mut members, mut forms) = (Vec::new(), Vec::new());
    for (member, name) in member_names(id)? {
        let Datatype { stored, form } = describe(&Id(h5!(t::H5Tget_member_type(id.0, member))?), depth + 1)?;
        members.push(Member { name: name.clone(), offset: h5!(t::H5Tget_member_offset(id.0, member))?, stored });
        forms.push((name, form));
    }
    if !forms.iter().all(|(_, form)| form.is_plain()) {
        let stored = StoredType::packed(members.into_iter().map(|member| (member.name, member.stored)));
        return Ok(Datatype { stored, form: Form::record(forms) });
    }
    if let [real, imaginary] = &members[..]
        && let StoredType::Float { bytes: bytes @ (4 | 8), order } = real.stored
        && (real.name.as_str(), imaginary.name.as_str(), &imaginary.stored) == ("r", "i", &real.stored)
        && (real.offset, imaginary.offset, size) == (0, bytes, 2 * bytes)
    {
        return Ok(Datatype::plain(StoredType::Complex { bytes: size, order }));
    }
    Ok(Datatype::plain(StoredType::Compound { name: String::new(), size, members }))
}
