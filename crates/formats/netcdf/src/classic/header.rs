//! A classic header, where it puts each variable, and its bytes.

use tabgrid_chunked::Contiguous;
use tabgrid_core::arrow::buffer::Buffer;
use tabgrid_core::{Attribute, ByteOrder, Error, Padding, Result, bytes_to_text, limits, text_to_bytes};

use crate::kind::FileKind;
use crate::types::{self, Atomic, CHAR, FILL_VALUE, Held};

pub(super) const DIMENSION_TAG: u32 = 10;
pub(super) const VARIABLE_TAG: u32 = 11;
pub(super) const ATTRIBUTE_TAG: u32 = 12;
/// The position of the number of records.
pub(super) const RECORDS_AT: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    Cdf1 = 1,
    /// With 64-bit offsets.
    Cdf2 = 2,
    /// With 64-bit counts too, and unsigned and 64-bit integers.
    Cdf5 = 5,
}

impl Version {
    pub(super) fn count_bytes(self) -> usize {
        if self == Self::Cdf5 { 8 } else { 4 }
    }

    pub(super) fn offset_bytes(self) -> usize {
        if self == Self::Cdf1 { 4 } else { 8 }
    }

    /// The bytes of a count, which must be below the sign bit.
    pub(super) fn count(self, count: u64) -> Result<Vec<u8>> {
        number(count, self.count_bytes())
    }
}

pub(super) fn too_large() -> Error {
    Error::refused("the data is too large for this kind of NetCDF").help("pass `--out-opt kind=netcdf4` or `kind=cdf5`")
}

fn number(value: u64, bytes: usize) -> Result<Vec<u8>> {
    if value >> (8 * bytes - 1) != 0 { Err(too_large()) } else { Ok(value.to_be_bytes()[8 - bytes..].to_vec()) }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub version: Version,
    pub records: u64,
    /// The number of records is not stated, and follows from the file's size.
    pub streaming: bool,
    /// Size 0 marks the record dimension.
    pub dimensions: Vec<(String, u64)>,
    pub attributes: Vec<RawAttribute>,
    pub variables: Vec<Entry>,
}

/// A variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub name: String,
    /// Positions among the header's dimensions.
    pub dimensions: Vec<usize>,
    pub attributes: Vec<RawAttribute>,
    pub atomic: Atomic,
    pub begin: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct RawAttribute {
    pub name: String,
    pub atomic: Atomic,
    pub bytes: Vec<u8>,
}

impl RawAttribute {
    pub fn new(name: &str, value: &Attribute, version: Version) -> Result<Self> {
        let encode = || match Held::of(value, FileKind::Classic(version))? {
            Held::Numbers(atomic, values) => Ok((atomic, atomic.stored(ByteOrder::Big).encode(&values)?.to_vec())),
            Held::Chars(bytes) if bytes.is_empty() && name == FILL_VALUE => Ok((Atomic(CHAR), vec![0])),
            Held::Chars(bytes) => Ok((Atomic(CHAR), bytes)),
            Held::Other(..) => Err(Error::refused("classic NetCDF has no such type")),
        };
        let (atomic, bytes) = encode().map_err(|error| error.at(format!("attribute `{name}`")))?;
        Ok(Self { name: name.to_owned(), atomic, bytes })
    }

    pub fn value(&self) -> Result<Attribute> {
        if self.atomic.0 == CHAR {
            return Ok(Attribute::text(bytes_to_text(Padding::Zeros.trim(&self.bytes))));
        }
        let count = self.bytes.len() / self.atomic.width();
        Ok(types::attribute(self.atomic.stored(ByteOrder::Big).decode(Buffer::from(&self.bytes[..]), count)?, None))
    }
}

impl Entry {
    /// The bytes of its fill value.
    pub fn fill(&self) -> Vec<u8> {
        let declared = self.attributes.iter().find(|attribute| attribute.name == FILL_VALUE);
        let own =
            declared.and_then(|fill| self.atomic.stored(ByteOrder::Big).encode(fill.value().ok()?.values()?).ok());
        own.as_deref().filter(|bytes| bytes.len() == self.atomic.width()).unwrap_or(self.atomic.default_fill()).to_vec()
    }
}

impl Header {
    pub fn has_records(&self, entry: &Entry) -> bool {
        entry.dimensions.first().is_some_and(|&first| self.dimensions[first].1 == 0)
    }

    pub fn shape(&self, entry: &Entry) -> Vec<u64> {
        let sizes = entry.dimensions.iter().map(|&position| self.dimensions[position].1);
        sizes.map(|size| if size == 0 { self.records } else { size }).collect()
    }

    /// The bytes of a variable, or of one record of it, before padding.
    pub fn slab_bytes(&self, entry: &Entry) -> Result<u64> {
        Ok(limits::check_shape(&self.shape(entry)[usize::from(self.has_records(entry))..])?
            * entry.atomic.width() as u64)
    }

    /// The bytes from one record to the next. Slabs are padded to four bytes, unless there is only one.
    pub fn record_bytes(&self) -> Result<u64> {
        let in_records = self.variables.iter().filter(|entry| self.has_records(entry));
        match &in_records.map(|entry| self.slab_bytes(entry)).collect::<Result<Vec<_>>>()?[..] {
            [only] => Ok(*only),
            slabs => Ok(slabs.iter().fold(0, |all: u64, slab| all.saturating_add(slab.next_multiple_of(4)))),
        }
    }

    /// Where the records start, if there are record variables.
    pub fn first_record(&self) -> Option<u64> {
        self.variables.iter().filter(|entry| self.has_records(entry)).map(|entry| entry.begin).min()
    }

    /// The size of a file that ends with its last record.
    pub fn records_end(&self) -> Result<Option<u64>> {
        let bytes = self.records.checked_mul(self.record_bytes()?);
        self.first_record()
            .map(|first| bytes.and_then(|bytes| first.checked_add(bytes)).ok_or_else(too_large))
            .transpose()
    }

    /// Where each variable's values lie.
    pub fn arrays(&self) -> Result<Vec<Contiguous>> {
        let stride = self.record_bytes()?;
        let array = |entry: &Entry| Contiguous {
            record_stride: self.has_records(entry).then_some(stride),
            ..Contiguous::new(entry.begin, &self.shape(entry), entry.atomic.width())
        };
        Ok(self.variables.iter().map(array).collect())
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut out = Encoder { bytes: vec![b'C', b'D', b'F', self.version as u8], version: self.version };
        out.count(self.records)?;
        out.list(DIMENSION_TAG, &self.dimensions, |out, (name, size)| out.name(name).and_then(|()| out.count(*size)))?;
        out.attributes(&self.attributes)?;
        out.list(VARIABLE_TAG, &self.variables, |out, entry| {
            out.name(&entry.name)?;
            out.count(entry.dimensions.len() as u64)?;
            entry.dimensions.iter().try_for_each(|&position| out.count(position as u64))?;
            out.attributes(&entry.attributes)?;
            out.bytes.extend(entry.atomic.0.to_be_bytes());
            // Readers work this size out for themselves, and all ones stands for any that does not fit.
            let (size, width) = (self.slab_bytes(entry)?.next_multiple_of(4), self.version.count_bytes());
            out.bytes.extend(&size.min(u64::MAX >> (64 - 8 * width)).to_be_bytes()[8 - width..]);
            out.bytes.extend(number(entry.begin, self.version.offset_bytes())?);
            Ok(())
        })?;
        Ok(out.bytes)
    }
}

struct Encoder {
    bytes: Vec<u8>,
    version: Version,
}

impl Encoder {
    fn count(&mut self, count: u64) -> Result<()> {
        self.bytes.extend(self.version.count(count)?);
        Ok(())
    }

    fn counted(&mut self, bytes: &[u8], width: usize) -> Result<()> {
        self.count((bytes.len() / width) as u64)?;
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        Ok(())
    }

    fn name(&mut self, name: &str) -> Result<()> {
        self.counted(&text_to_bytes(name), 1)
    }

    fn list<T>(&mut self, tag: u32, items: &[T], mut put: impl FnMut(&mut Self, &T) -> Result<()>) -> Result<()> {
        self.bytes.extend(if items.is_empty() { 0 } else { tag }.to_be_bytes());
        self.count(items.len() as u64)?;
        items.iter().try_for_each(|item| put(self, item))
    }

    fn attributes(&mut self, attributes: &[RawAttribute]) -> Result<()> {
        self.list(ATTRIBUTE_TAG, attributes, |out, attribute| {
            out.name(&attribute.name)?;
            out.bytes.extend(attribute.atomic.0.to_be_bytes());
            out.counted(&attribute.bytes, attribute.atomic.width())
        })
    }
}
