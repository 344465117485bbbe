//! The header: the magic bytes, a version, a length, and a Python dictionary padded with spaces.

use npyz::{NpyHeader, Order};
use tabgrid_chunked::Contiguous;
use tabgrid_core::{Blob, Error, Result, StoredType, Variable, limits};

use crate::descr;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// The magic bytes, the version and a length of four bytes. Version 1 has a length of two.
const PRELUDE: usize = 12;
const ALIGNMENT: usize = 64;
/// Spaces that let the first size grow to any number of digits.
const ROOM_TO_GROW: usize = 21;
/// The parser's time doubles with each level of brackets.
const BRACKETS: usize = 16;
const HEADER_BYTES: u64 = 16 << 20;

/// An array's type, and where its values lie.
#[derive(Clone, Debug)]
pub struct Header {
    pub stored: StoredType,
    pub values: Contiguous,
}

impl Header {
    /// Reads the header at `start`, and sees that the file has all the values that it declares.
    pub fn read(file: &dyn Blob, start: u64) -> Result<Self> {
        let prelude = file.read(start..start + PRELUDE as u64)?;
        let (text_start, length) = match prelude.strip_prefix(MAGIC) {
            Some(&[1, 0, a, b, _, _]) => (PRELUDE - 2, u32::from_le_bytes([a, b, 0, 0])),
            Some(&[2 | 3, 0, a, b, c, d]) => (PRELUDE, u32::from_le_bytes([a, b, c, d])),
            Some([major, minor, ..]) => {
                return Err(Error::refused(format!("npy version {major}.{minor} is not supported")));
            }
            _ => return Err(Error::damaged("it does not start as an npy file does")),
        };
        let offset = start + (text_start + limits::check("the header", length.into(), HEADER_BYTES)?) as u64;
        let bytes = [&prelude[text_start..], &file.read(start + PRELUDE as u64..offset)?].concat();
        let text = match prelude[MAGIC.len()] {
            3 => String::from_utf8(bytes).map_err(Error::damaged)?,
            _ => bytes.into_iter().map(char::from).collect(),
        };
        let text = modernised(text.trim_end())?;
        let framed = [MAGIC, &[3, 0], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
        let parsed = NpyHeader::from_reader(&framed[..]).map_err(|why| {
            Error::damaged(format!("the header is not valid: {}", why.to_string().lines().next().unwrap_or_default()))
        })?;
        let stored = descr::read(&parsed.dtype())?;
        let values = Contiguous::new(offset, parsed.shape(), stored.size().unwrap_or(0));
        let values = Contiguous { fortran: parsed.order() == Order::Fortran && parsed.shape().len() > 1, ..values };
        file.check_range(&(offset..values.end()?))?;
        Ok(Self { stored, values })
    }

    /// The header of a new file that holds `variable`, and its bytes.
    pub fn of(variable: &Variable) -> Result<(Self, Vec<u8>)> {
        let stored = descr::nearest(variable.stored_type()?);
        let values = Contiguous::new(0, &variable.shape(), stored.size().unwrap_or(0));
        let mut header = Self { stored, values };
        let length = (PRELUDE + header.dictionary()?.len() + ROOM_TO_GROW).next_multiple_of(ALIGNMENT);
        header.values.offset = length as u64;
        let bytes = header.bytes()?.ok_or_else(|| Error::refused("the header is over 4 GB"))?;
        Ok((header, bytes))
    }

    fn dictionary(&self) -> Result<String> {
        let (descr, shape) = (descr::write(&self.stored)?, descr::tuple(&self.values.shape));
        let fortran = if self.values.fortran { "True" } else { "False" };
        Ok(format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}"))
    }

    /// All the bytes before the values; `None` if the dictionary does not fit there.
    pub(crate) fn bytes(&self) -> Result<Option<Vec<u8>>> {
        let length = self.values.offset as usize;
        let mut bytes = match (u16::try_from(length - (PRELUDE - 2)), u32::try_from(length - PRELUDE)) {
            (Ok(rest), _) => [MAGIC, &[1, 0], &rest.to_le_bytes()].concat(),
            (_, Ok(rest)) => [MAGIC, &[2, 0], &rest.to_le_bytes()].concat(),
            _ => return Ok(None),
        };
        bytes.extend(self.dictionary()?.bytes());
        Ok((bytes.len() < length).then(|| {
            bytes.resize(length - 1, b' ');
            bytes.push(b'\n');
            bytes
        }))
    }
}

/// The dictionary without Python 2's marks on long integers and on text, once its depth is seen to be safe.
fn modernised(text: &str) -> Result<String> {
    let (mut kept, mut quote, mut is_escaped, mut depth) = (String::new(), None, false, 0usize);
    for character in text.chars() {
        match (quote, character) {
            (Some(_), _) if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) if open == character => quote = None,
            (None, '\'' | '"') => {
                quote = Some(character);
                kept.truncate(kept.trim_end_matches('u').len());
            }
            (None, 'L') => continue,
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > BRACKETS {
            return Err(Error::refused(format!(
                "the header's brackets are nested past the limit of {BRACKETS} levels"
            )));
        }
        kept.push(character);
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use tabgrid_core::{Bytes, Dimension};

    use super::*;

    fn read(dictionary: &[u8], values: usize) -> Result<Header> {
        let length = (dictionary.len() as u16).to_le_bytes();
        Header::read(&Bytes::from([MAGIC, &[1, 0], &length, dictionary, &vec![0; values]].concat()), 0)
    }

    #[test]
    fn a_header_from_python_2_is_read() {
        let header = read(b"{'descr': [(u'L\xe9', '<i2'), ('', '|V2')], 'fortran_order': True, 'shape': (2L, 3L)}", 24);
        let Header { stored, values } = header.unwrap();
        assert_eq!(descr::write(&stored).unwrap(), r"[('L\U000000e9', '<i2'), ('', '|V2')]");
        assert_eq!((values.shape, values.fortran), (vec![2, 3], true));
    }

    #[test]
    fn bad_files_are_refused_with_the_cause() {
        let cause = |dictionary: &[u8]| read(dictionary, 7).unwrap_err().cause().to_owned();
        assert!(cause(b"{'descr': '|O', 'fortran_order': False, 'shape': (1,)}").contains("pickle"));
        assert!(cause(b"{'descr': '<f8', 'fortran_order': False, 'shape': (1,)}").contains("cut short"));
        assert!(cause(&[b'('; 5000]).contains("nested past the limit"));
    }

    #[test]
    fn any_field_name_stays_a_name() {
        let stored = StoredType::packed([("a'), \\\n\0\u{1f600}".to_owned(), StoredType::Bool)]);
        let (_, bytes) = Header::of(&Variable::of_stored("", stored.clone(), vec![Dimension::anonymous(0)])).unwrap();
        assert_eq!(bytes.len() % ALIGNMENT, 0);
        assert_eq!(Header::read(&Bytes::from(bytes), 0).unwrap().stored, stored);
    }
}
