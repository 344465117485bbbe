//! Defines the types that a file needs, each once, in its root, where every group sees them.

use std::collections::HashSet;
use std::ffi::c_int;

use tabgrid_core::values::type_name;
use tabgrid_core::{ByteOrder, Error, Result, StoredType};
use tabgrid_hdf5::Form;

use super::library::{GroupId, STRING};
use crate::names;
use crate::types::{Atomic, CHAR};

pub(super) struct UserTypes {
    root: GroupId,
    /// The names of the root's variables, dimensions and groups, which a type cannot have too.
    taken: HashSet<String>,
    defined: Vec<(StoredType, (c_int, Form))>,
}

impl UserTypes {
    pub fn new(root: GroupId, taken: HashSet<String>) -> Self {
        Self { root, taken, defined: Vec::new() }
    }

    /// The NetCDF type for `stored`, and how netcdf-c takes its values.
    pub fn of(&mut self, stored: &StoredType) -> Result<(c_int, Form)> {
        if let Some((_, known)) = self.defined.iter().find(|(known, _)| known == stored) {
            return Ok(known.clone());
        }
        let defined = self.define(stored)?;
        self.defined.push((stored.clone(), defined.clone()));
        Ok(defined)
    }

    fn define(&mut self, stored: &StoredType) -> Result<(c_int, Form)> {
        let lacking = || Error::refused(format!("NetCDF has no type for {} here", type_name(&stored.data_type())));
        let atomic = |atomic: Atomic| (atomic.0 as c_int, Form::Plain(atomic.stored(ByteOrder::NATIVE)));
        Ok(match stored {
            StoredType::Char => atomic(Atomic(CHAR)),
            StoredType::Int { .. } | StoredType::Float { .. } => {
                atomic(Atomic::of(&stored.data_type()).ok_or_else(lacking)?)
            }
            StoredType::FixedText { .. }
            | StoredType::Utf32 { .. }
            | StoredType::Text { .. }
            | StoredType::Reference => (STRING, Form::Text),
            StoredType::Opaque { bytes, tag } => {
                (self.root.opaque(&self.name(tag, "opaque"), *bytes)?, Form::Plain(stored.clone()))
            }
            StoredType::Enum { name, base, members } => {
                members.iter().try_for_each(|(name, _)| names::check("enum member", name).map(drop))?;
                let (base, form) = self.of(base)?;
                (self.root.enumeration(&self.name(name, "enum"), (base, form.size()), members)?, form)
            }
            StoredType::List { name, element } => {
                let (element, form) = self.of(element)?;
                (self.root.list(&self.name(name, "list"), element)?, Form::Sequence(Box::new(form)))
            }
            StoredType::Complex { bytes, .. } => {
                let part = StoredType::Float { bytes: bytes / 2, order: ByteOrder::NATIVE };
                self.compound(&format!("complex{}", 8 * bytes), &[("r", &part), ("i", &part)])?
            }
            StoredType::Compound { name, members, .. } => self.compound(
                name,
                &members.iter().map(|member| (member.name.as_str(), &member.stored)).collect::<Vec<_>>(),
            )?,
            StoredType::Bool | StoredType::Time { .. } | StoredType::Array { .. } | StoredType::Binary => {
                return Err(lacking());
            }
        })
    }

    fn compound(&mut self, name: &str, members: &[(&str, &StoredType)]) -> Result<(c_int, Form)> {
        let (mut placed, mut forms) = (Vec::new(), Vec::new());
        for &(name, stored) in members {
            let (shape, element) = match stored {
                StoredType::Array { shape, element } => (shape.clone(), &**element),
                _ => (Vec::new(), stored),
            };
            let (nc_type, form) = self.of(element)?;
            placed.push((names::check("field", name)?, 0, nc_type, shape.iter().map(|&size| size as c_int).collect()));
            forms.push((name.to_owned(), if shape.is_empty() { form } else { Form::Array(shape, Box::new(form)) }));
        }
        let form = Form::record(forms);
        if let Form::Record { fields, .. } = &form {
            placed.iter_mut().zip(fields).for_each(|(member, (_, offset, _))| member.1 = *offset);
        }
        Ok((self.root.compound(&self.name(name, "record"), form.size(), &placed)?, form))
    }

    /// The type's own name, or one after its class, numbered if it is taken.
    fn name(&self, own: &str, class: &str) -> String {
        let stem = names::check("type", own).map_or_else(|_| format!("{class}_t"), str::to_owned);
        let mut candidates = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}{number}") });
        candidates.find(|name| !self.taken.contains(name) && !self.root.has_type(name)).unwrap_or_default()
    }
}
