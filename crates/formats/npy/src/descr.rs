//! The `descr` of a header: a type string, or a list of fields in which nameless bytes are padding.

use std::fmt::Write;

use npyz::DType;
use tabgrid_core::values::type_name;
use tabgrid_core::{ByteOrder, Error, Member, Padding, Result, StoredType, limits};

pub fn read(dtype: &DType) -> Result<StoredType> {
    if dtype.uses_pickled_array() {
        return Err(Error::refused("the array is a pickle of Python objects, and loading a pickle can run any code")
            .help("save it again with a plain type, such as `array.astype(str)`"));
    }
    let size = limits::check("one value", dtype.num_bytes().map_or(u64::MAX, |size| size as u64), limits::FIELD_BYTES)?;
    Ok(match dtype {
        DType::Plain(descr) => StoredType::from_numpy(&descr.to_string())?,
        DType::Array(length, inner) => {
            let (shape, element) = match read(inner)? {
                StoredType::Array { shape, element } => ([vec![*length], shape].concat(), element),
                element => (vec![*length], Box::new(element)),
            };
            limits::check("one value", limits::check_shape(&shape)?, limits::FIELD_BYTES)?;
            StoredType::Array { shape, element }
        }
        DType::Record(fields) => {
            let (mut members, mut offset) = (Vec::new(), 0);
            for field in fields {
                let stored = read(&field.dtype)?;
                if !(field.name.is_empty() && matches!(stored, StoredType::Opaque { .. })) {
                    members.push(Member { name: field.name.clone(), offset, stored });
                }
                offset += field.dtype.num_bytes().unwrap_or(0);
            }
            StoredType::Compound { name: String::new(), size, members }
        }
    })
}

/// The nearest layout that NumPy has. UTF-8 becomes NumPy's own text, since it would read `S` as bytes.
pub fn nearest(stored: StoredType) -> StoredType {
    match stored {
        StoredType::FixedText { bytes, utf8: true, .. } => {
            StoredType::Utf32 { chars: bytes.max(1), order: ByteOrder::Little }
        }
        StoredType::FixedText { bytes, .. } => {
            StoredType::FixedText { bytes: bytes.max(1), padding: Padding::Zeros, utf8: false }
        }
        StoredType::Array { shape, element } => StoredType::Array { shape, element: Box::new(nearest(*element)) },
        StoredType::Compound { members, .. } => {
            StoredType::packed(members.into_iter().map(|member| (member.name, nearest(member.stored))))
        }
        other => other,
    }
}

/// The Python literal, spaced as NumPy spaces it. Members must be in the order of their offsets.
pub fn write(stored: &StoredType) -> Result<String> {
    let unfit = || Error::refused(format!("NumPy has no type for {}", type_name(&stored.data_type())));
    let StoredType::Compound { members, size, .. } = stored else {
        return Ok(format!("'{}'", stored.to_numpy().ok_or_else(unfit)?));
    };
    let (mut fields, mut end) = (Vec::new(), 0);
    let padding = |bytes: usize| (bytes > 0).then(|| format!("('', '|V{bytes}')"));
    for Member { name, offset, stored } in members {
        fields.extend(padding(offset - end));
        fields.push(match stored {
            StoredType::Array { shape, element } => {
                format!("({}, {}, {})", quoted(name), write(element)?, tuple(shape))
            }
            _ => format!("({}, {})", quoted(name), write(stored)?),
        });
        end = offset + stored.size().ok_or_else(unfit)?;
    }
    fields.extend(padding(size - end));
    Ok(format!("[{}]", fields.join(", ")))
}

pub fn tuple(sizes: &[u64]) -> String {
    let items: Vec<String> = sizes.iter().map(u64::to_string).collect();
    format!("({}{})", items.join(", "), if sizes.len() == 1 { "," } else { "" })
}

/// A string literal in ASCII, so that every version of the header can hold it.
fn quoted(text: &str) -> String {
    let mut literal = String::from("'");
    for character in text.chars() {
        match character {
            '\'' | '\\' => literal.extend(['\\', character]),
            ' '..='~' => literal.push(character),
            _ => drop(write!(literal, "\\U{:08x}", u32::from(character))),
        }
    }
    literal + "'"
}
