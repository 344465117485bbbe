//! NumPy's type strings, such as `<f8`, which several formats use.

use super::{ByteOrder, Padding, StoredType};
use crate::{Error, Result, limits};

impl StoredType {
    /// Reads an array-protocol type string. With no `<` or `>` it is little-endian.
    pub fn from_numpy(descr: &str) -> Result<Self> {
        let unknown = || {
            Error::refused(format!("the NumPy type `{descr}` is not supported"))
                .help("types look like `<f8`, `>i2`, `u1`, `S10` or `<M8[ns]`")
        };
        let body = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
        let (code, rest) = body.split_at_checked(1).ok_or_else(unknown)?;
        let (count, unit) = rest.split_once('[').unwrap_or((rest, "]"));
        let count = if code == "?" { 1 } else { count.parse().map_err(|_| unknown())? };
        let bytes = limits::check("one value", count, limits::FIELD_BYTES)?;
        let order =
            if descr.starts_with('>') && (bytes > 1 || code == "U") { ByteOrder::Big } else { ByteOrder::Little };
        Ok(match (code, bytes) {
            ("b" | "?", 1) => Self::Bool,
            ("i" | "u", 1 | 2 | 4 | 8) => Self::Int { bytes, signed: code == "i", order },
            ("f", 2 | 4 | 8) => Self::Float { bytes, order },
            ("c", 8 | 16) => Self::Complex { bytes, order },
            ("M" | "m", 8) => {
                Self::Time { unit: unit.strip_suffix(']').ok_or_else(unknown)?.into(), span: code == "m", order }
            }
            ("S" | "a", _) => Self::FixedText { bytes, padding: Padding::Zeros, utf8: false },
            ("U", chars) => Self::Utf32 { chars, order },
            ("V", _) => Self::Opaque { bytes, tag: String::new() },
            _ => return Err(unknown()),
        })
    }

    /// The type string; `None` for compounds, arrays and types of no fixed size.
    pub fn to_numpy(&self) -> Option<String> {
        let mark = |order: &ByteOrder| if *order == ByteOrder::Big { '>' } else { '<' };
        Some(match self {
            Self::Bool => "|b1".into(),
            Self::Int { bytes, signed, order } => {
                format!("{}{}{bytes}", if *bytes == 1 { '|' } else { mark(order) }, if *signed { 'i' } else { 'u' })
            }
            Self::Float { bytes, order } => format!("{}f{bytes}", mark(order)),
            Self::Complex { bytes, order } => format!("{}c{bytes}", mark(order)),
            Self::Time { unit, span, order } => {
                let unit = if unit.is_empty() { String::new() } else { format!("[{unit}]") };
                format!("{}{}8{unit}", mark(order), if *span { 'm' } else { 'M' })
            }
            Self::Char => "|S1".into(),
            Self::FixedText { bytes, .. } => format!("|S{bytes}"),
            Self::Utf32 { chars, order } => format!("{}U{chars}", mark(order)),
            Self::Opaque { bytes, .. } => format!("|V{bytes}"),
            Self::Enum { base, .. } => return base.to_numpy(),
            _ => return None,
        })
    }
}
