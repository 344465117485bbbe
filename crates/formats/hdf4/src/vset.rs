//! Vgroups (lists of elements) and Vdatas (tables), in which the SD interface keeps its catalogue.

use tabgrid_core::{Attribute, Bytes, Error, Result};

use crate::elements::{Elements, Key};
use crate::number;

pub const VDATA: u16 = 1962;
const VDATA_RECORDS: u16 = 1963;
pub const VGROUP: u16 = 1965;

pub struct Vgroup {
    pub members: Vec<Key>,
    pub name: String,
    pub class: String,
}

impl Vgroup {
    pub fn read(elements: &Elements, reference: u16) -> Result<Self> {
        let mut fields = elements.fields((VGROUP, reference))?;
        let count = fields.short()?.into();
        let members = fields.shorts(count)?.into_iter().zip(fields.shorts(count)?).collect();
        Ok(Self { members, name: fields.text()?, class: fields.text()? })
    }

    pub fn references(&self, tag: u16) -> impl Iterator<Item = u16> {
        self.members.iter().filter(move |member| member.0 == tag).map(|member| member.1)
    }
}

pub struct Vdata {
    reference: u16,
    records: u64,
    pub record_bytes: usize,
    /// The number type of each field.
    types: Vec<u16>,
    pub name: String,
    pub class: String,
}

impl Vdata {
    pub fn read(elements: &Elements, reference: u16) -> Result<Self> {
        let mut fields = elements.fields((VDATA, reference))?;
        let (_interlace, records, record_bytes) = (fields.short()?, fields.long()?, fields.short()?.into());
        let count = fields.short()?.into();
        let types = fields.shorts(count)?;
        // Each field's size, offset, order and name.
        fields.bytes(6 * count)?;
        (0..count).try_for_each(|_| fields.text().map(drop))?;
        Ok(Self { reference, records, record_bytes, types, name: fields.text()?, class: fields.text()? })
    }

    pub fn records(&self, elements: &Elements) -> Result<Bytes> {
        elements.fields((VDATA_RECORDS, self.reference))?.bytes(self.records as usize * self.record_bytes)
    }

    pub fn attribute(&self, elements: &Elements) -> Result<Attribute> {
        let code = self.types.first().ok_or_else(|| Error::damaged("it has no type"));
        code.and_then(|code| number::attribute(&number::of_code(*code)?, &self.records(elements)?))
            .map_err(|error| error.at(format!("attribute `{}`", self.name)))
    }
}
