//! Variables and their dimensions.

use arrow::datatypes::DataType;

use crate::values::fixed_bytes;
use crate::{Attribute, Attributes, Layout, Region, Result, StoredType};

/// One axis of a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dimension {
    pub name: String,
    /// `None` where only reading everything would tell, as for the rows of a text file.
    pub size: Option<u64>,
    pub unlimited: bool,
    /// The file gives it no name. It has no coordinate, and formats that can leave it unnamed do.
    pub anonymous: bool,
}

impl Dimension {
    pub fn new(name: impl Into<String>, size: u64) -> Self {
        Self { name: name.into(), size: Some(size), unlimited: false, anonymous: false }
    }

    /// A dimension that [`Group::declare_dimensions`](crate::Group::declare_dimensions) will name.
    pub fn anonymous(size: u64) -> Self {
        Self { anonymous: true, ..Self::new("", size) }
    }

    /// The size, or 0 while it is unknown.
    pub fn extent(&self) -> u64 {
        self.size.unwrap_or(0)
    }
}

/// A named array or column.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub data_type: DataType,
    /// Whether its arrays may hold Arrow nulls.
    pub nullable: bool,
    /// How the file lays out one value, where that says more than `data_type`.
    pub stored: Option<StoredType>,
    pub dimensions: Vec<Dimension>,
    pub attributes: Attributes,
    pub layout: Layout,
    /// The family of text formats in whose spelling [`Column::AsTyped`](crate::Column::AsTyped) gives it.
    /// A dialect follows a slash, as in `delimited/dmy`, where the text would mean something else among the
    /// family's other text.
    pub as_typed: Option<&'static str>,
}

impl Variable {
    /// A variable without nulls, attributes or layout.
    pub fn new(name: impl Into<String>, data_type: DataType, dimensions: Vec<Dimension>) -> Self {
        Self {
            name: name.into(),
            data_type,
            nullable: false,
            stored: None,
            dimensions,
            attributes: Attributes::new(),
            layout: Layout::default(),
            as_typed: None,
        }
    }

    /// A variable whose Arrow type follows from how it is stored.
    pub fn of_stored(name: impl Into<String>, stored: StoredType, dimensions: Vec<Dimension>) -> Self {
        Self {
            nullable: stored.is_nullable(),
            stored: Some(stored.clone()),
            ..Self::new(name, stored.data_type(), dimensions)
        }
    }

    pub fn shape(&self) -> Vec<u64> {
        self.dimensions.iter().map(Dimension::extent).collect()
    }

    pub fn region(&self) -> Region {
        Region::whole(&self.shape())
    }

    pub fn cells(&self) -> u64 {
        self.dimensions.iter().map(Dimension::extent).product()
    }

    /// The position of the dimension named `name`.
    pub fn axis(&self, name: &str) -> Option<usize> {
        self.dimensions.iter().position(|dimension| dimension.name == name)
    }

    /// Whether it labels its only dimension, by having that dimension's name.
    pub fn is_coordinate(&self) -> bool {
        matches!(&self.dimensions[..], [only] if !only.anonymous && only.name == self.name)
    }

    /// Its stored type, or else the plainest one for its Arrow type.
    pub fn stored_type(&self) -> Result<StoredType> {
        self.stored.clone().map_or_else(|| StoredType::of(&self.data_type), Ok)
    }

    /// Changes the type and forgets everything that described the old one.
    pub fn retype(&mut self, data_type: DataType) {
        if self.data_type != data_type {
            (self.data_type, self.stored, self.as_typed, self.layout.fill) = (data_type, None, None, None);
        }
    }

    /// Whether both have text as typed, in spellings that must not meet in one column.
    pub fn is_spelled_unlike(&self, other: &Self) -> bool {
        self.as_typed.zip(other.as_typed).is_some_and(|(ours, theirs)| ours != theirs)
    }

    pub fn text_attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name).and_then(Attribute::as_text)
    }

    /// The bytes that one decoded value takes: exact for fixed widths, and a guess otherwise.
    pub fn value_bytes(&self) -> u64 {
        const TYPICAL: u64 = 32;
        let stored = self.stored.as_ref().and_then(StoredType::size);
        let width = self.data_type.primitive_width().or((self.data_type == DataType::Boolean).then_some(1));
        width.or(stored).map_or_else(|| fixed_bytes(&self.data_type).max(TYPICAL), |bytes| bytes.max(1) as u64)
    }

    /// Whether a stored chunk of `other` means the same as one of this variable, byte for byte.
    pub fn same_encoding(&self, other: &Self) -> bool {
        let fixed = |variable: &Self| variable.stored_type().ok().filter(|stored| stored.size().is_some());
        let (ours, theirs) = (&self.layout, &other.layout);
        ours.chunks.is_some()
            && (&ours.chunks, &ours.codecs) == (&theirs.chunks, &theirs.codecs)
            && (ours.shards.is_none() && theirs.shards.is_none())
            && !ours.codecs.iter().any(|codec| matches!(codec, crate::Codec::Other(_)))
            && fixed(self).is_some_and(|stored| Some(stored) == fixed(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_value_counts_for_its_whole_width() {
        let bytes = |data_type| Variable::column("a", data_type).value_bytes();
        assert_eq!(bytes(DataType::new_fixed_size_list(DataType::Float32, 768, true)), 3072);
        assert_eq!(bytes(DataType::FixedSizeBinary(1000)), 1000);
        assert_eq!(bytes(DataType::Int16), 2);
    }
}
