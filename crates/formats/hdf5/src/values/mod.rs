//! Values as libhdf5 and netcdf-c exchange them in memory: C structs, with pointers for what varies in length.

mod decode;
mod encode;

use std::sync::Arc;

pub use encode::Cells;
use tabgrid_core::StoredType;

use crate::library::file::File;
use crate::library::reference::ReferenceKind;

/// The bytes of a pointer or a length.
const WORD: usize = size_of::<usize>();

/// The layout of one value in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// Byte for byte as in the file.
    Plain(StoredType),
    /// A number of unusual width, which the library widens to this type.
    Converted(StoredType),
    /// An IEEE binary128 that stands for a float64.
    WideFloat,
    /// A 128-bit integer that stands for one of 64 bits.
    WideInteger {
        signed: bool,
    },
    /// A pointer to text that ends in a zero.
    Text,
    /// A length and a pointer to that many bytes.
    Bytes,
    /// A length and a pointer to that many elements.
    Sequence(Box<Form>),
    Reference(ReferenceKind),
    /// Named fields at their offsets.
    Record {
        size: usize,
        fields: Vec<(String, usize, Form)>,
    },
    Array(Vec<u64>, Box<Form>),
}

/// What references mean, and how strictly values are taken.
#[derive(Clone, Default)]
pub struct References {
    /// The file that they point into. With none, a reference is the number of its address.
    pub(crate) file: Option<Arc<File>>,
    /// New references are to regions.
    pub(crate) regions: bool,
    /// A wide float may be rounded, and a reference that leads nowhere may become null.
    pub(crate) lossy: bool,
}

impl References {
    pub(crate) fn within(file: &Arc<File>, lossy: bool) -> Self {
        Self { file: Some(file.clone()), regions: false, lossy }
    }
}

impl Form {
    /// The fields as a C compiler would place them.
    pub fn record(fields: Vec<(String, Self)>) -> Self {
        let (mut end, mut alignment) = (0usize, 1);
        let place = |(name, form): (String, Self)| {
            let offset = end.next_multiple_of(form.alignment());
            (end, alignment) = (offset + form.size(), alignment.max(form.alignment()));
            (name, offset, form)
        };
        let fields = fields.into_iter().map(place).collect();
        Self::Record { size: end.next_multiple_of(alignment), fields }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Plain(stored) | Self::Converted(stored) => stored.size().unwrap_or(0),
            Self::WideFloat | Self::WideInteger { .. } => 16,
            Self::Text => WORD,
            Self::Bytes | Self::Sequence(_) => 2 * WORD,
            Self::Reference(kind) => kind.size(),
            Self::Record { size, .. } => *size,
            Self::Array(shape, element) => shape.iter().product::<u64>() as usize * element.size(),
        }
    }

    fn alignment(&self) -> usize {
        match self {
            Self::Plain(StoredType::Int { .. } | StoredType::Float { .. } | StoredType::Enum { .. }) => self.size(),
            Self::Plain(_) => 1,
            Self::Record { fields, .. } => fields.iter().map(|(.., form)| form.alignment()).max().unwrap_or(1),
            Self::Array(_, element) => element.alignment(),
            _ => WORD,
        }
    }

    pub(crate) fn is_plain(&self) -> bool {
        matches!(self, Self::Plain(_))
    }

    /// Whether it, or anything inside it, passes `test`.
    pub(crate) fn any(&self, test: fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Sequence(element) | Self::Array(_, element) => element.any(test),
                Self::Record { fields, .. } => fields.iter().any(|(.., form)| form.any(test)),
                _ => false,
            }
    }

    /// Whether the library allocates memory for a value that it reads.
    pub fn has_pointers(&self) -> bool {
        self.any(|form| {
            matches!(form, Self::Text | Self::Bytes | Self::Sequence(_) | Self::Reference(ReferenceKind::Revised))
        })
    }

    /// Whether every Arrow value can be written. The library would clip one that an unusual width cannot hold.
    pub(crate) fn is_writable(&self) -> bool {
        !self.any(|form| {
            matches!(
                form,
                Self::Converted(_)
                    | Self::WideFloat
                    | Self::WideInteger { .. }
                    | Self::Reference(ReferenceKind::Revised)
            )
        })
    }
}
