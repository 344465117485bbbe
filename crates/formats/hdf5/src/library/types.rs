//! HDF5 datatypes to stored types, and back.

use std::ffi::{c_uint, c_void};

use hdf5_metno_sys::h5p::H5P_DEFAULT;
use hdf5_metno_sys::h5t::{self as t, H5T_class_t as Class, H5T_cset_t, H5T_order_t, H5T_sign_t, H5T_str_t};
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::arrow::buffer::MutableBuffer;
use tabgrid_core::{ByteOrder, Error, Member, Padding, Result, StoredType, limits};

use super::reference::ReferenceKind;
use super::space::Extent;
use super::{Id, allocated_text, c_text, lock};
use crate::values::{Form, NATIVE, References};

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
        describe(id, 0)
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

fn describe(id: &Id, depth: usize) -> Result<Datatype> {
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
    let native = |bytes| StoredType::Float { bytes, order: NATIVE };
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
pub(super) fn in_memory(file_type: &Id, form: &Form) -> Result<Id> {
    let _lock = lock();
    let element = |form| in_memory(&Id(h5!(t::H5Tget_super(file_type.0))?), form);
    match form {
        Form::Plain(_) | Form::Text | Form::Bytes | Form::Reference(_) => copy(file_type.0),
        Form::Converted(stored) => build(stored, false),
        Form::WideFloat => build(&StoredType::Float { bytes: 16, order: NATIVE }, false),
        Form::WideInteger { signed } => build(&StoredType::Int { bytes: 16, signed: *signed, order: NATIVE }, false),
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
