//! Attributes, in the types that h5py would give them.

use tabgrid_core::arrow::array::{Array, ArrayRef, AsArray};
use tabgrid_core::arrow::datatypes::DataType;
use tabgrid_core::{Attribute, AttributeEdit, Attributes, Padding, Result, StoredType, text_to_bytes};

use super::Writer;
use crate::library::reference::SELECTION;
use crate::library::space::Extent;
use crate::library::{Id, attribute, lock};
use crate::values::References;

/// What libhdf5 says of an attribute over 64 kB on an object in the format from before version 1.8,
/// and once 65,535 attributes have been created on one object.
const NO_ROOM: [&str; 2] = ["message is too large", "creation index can't be incremented"];

impl Writer {
    /// Sets attributes of the object at `path`, replacing any of the same names.
    pub(super) fn write_attributes(&self, path: &str, attributes: &Attributes) -> Result<()> {
        if attributes.is_empty() {
            return Ok(());
        }
        let object = self.file.object(path)?;
        attributes.iter().try_for_each(|(name, value)| self.set_attribute(&object, name, Some(value)))
    }

    /// Sets or removes attributes of the object at `path`. Returns `false` if only a rewrite can make room for one.
    pub fn edit_attributes(&self, path: &str, edits: &[AttributeEdit]) -> Result<bool> {
        let _lock = lock();
        let object = self.file.object(path)?;
        let edit = |AttributeEdit { name, value }: &AttributeEdit| {
            // A new value is a new attribute, which keeps the old one's place only if the later ones are made anew.
            let names = if value.is_some() { attribute::names(&object)? } else { Vec::new() };
            self.set_attribute(&object, name, value.as_ref())?;
            let mut later = names.iter().skip_while(|other| *other != name).skip(1);
            later.try_for_each(|other| attribute::move_to_end(&object, other))
        };
        match edits.iter().try_for_each(edit) {
            Err(error) if NO_ROOM.iter().any(|cause| error.cause().contains(cause)) => Ok(false),
            outcome => self.file.medium.check().and(outcome).map(|()| true),
        }
    }

    pub(super) fn set_attribute(&self, object: &Id, name: &str, value: Option<&Attribute>) -> Result<()> {
        let set = || match value {
            None => attribute::remove(object, name),
            Some(json @ Attribute::Json(_)) => self.set_attribute(object, name, Some(&Attribute::text(json.to_text()))),
            Some(Attribute::Array { values, shape, stored }) => {
                let null = values.is_empty() && stored.is_some() && shape == &[0];
                let stored = fitting_type(values, stored.as_ref())?;
                let references = References { regions: selects(values), ..References::within(&self.file, self.lossy) };
                attribute::remove(object, name)?;
                attribute::write(object, name, (&stored, &Extent { null, ..Extent::fixed(shape) }), values, &references)
            }
        };
        set().map_err(|error| error.at(format!("attribute `{name}`")))
    }
}

/// The given type if it holds the values, and otherwise the plainest that does.
fn fitting_type(values: &ArrayRef, given: Option<&StoredType>) -> Result<StoredType> {
    let given = given.filter(|stored| stored.data_type() == *values.data_type());
    let texts = || values.as_string_opt::<i32>().into_iter().flatten().flatten();
    let bytes = texts().map(|text| text_to_bytes(text).len()).max().unwrap_or(0);
    let has_zero = texts().any(|text| text.contains('\0'));
    match given {
        Some(stored @ StoredType::FixedText { bytes: room, padding, .. })
            if bytes <= *room && !(has_zero && *padding == Padding::Terminated) =>
        {
            Ok(stored.clone())
        }
        _ if has_zero => Ok(StoredType::FixedText { bytes, padding: Padding::Zeros, utf8: true }),
        Some(StoredType::FixedText { .. } | StoredType::Char) | None => StoredType::of(values.data_type()),
        Some(stored) => Ok(stored.clone()),
    }
}

/// Whether any text in `values` would, as a reference, select a region.
fn selects(values: &ArrayRef) -> bool {
    match values.data_type() {
        DataType::Utf8 => values.as_string::<i32>().iter().flatten().any(|text| text.contains(SELECTION)),
        DataType::List(_) => selects(values.as_list::<i32>().values()),
        DataType::FixedSizeList(..) => selects(values.as_fixed_size_list().values()),
        DataType::Struct(_) => values.as_struct().columns().iter().any(selects),
        _ => false,
    }
}
