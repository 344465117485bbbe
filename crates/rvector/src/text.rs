//! R's strings, each in its own encoding, as UTF-8.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, NullBufferBuilder, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use tabgrid_core::{Error, Result};

/// The encoding of stored text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charset(&'static Encoding);

impl Charset {
    pub const UTF8: Self = Self(UTF_8);
    /// R reads text marked `latin1` as Windows-1252.
    pub const LATIN1: Self = Self(WINDOWS_1252);

    /// The encoding with a name such as `latin1` or `CP1251`.
    pub fn named(name: &str) -> Option<Self> {
        Encoding::for_label_no_replacement(name.as_bytes()).map(Self)
    }
}

/// Gathers stored strings into one array.
pub struct TextBuilder {
    bytes: Vec<u8>,
    ends: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl TextBuilder {
    pub fn new(rows: usize) -> Self {
        let mut ends = Vec::with_capacity(rows + 1);
        ends.push(0);
        Self { bytes: Vec::new(), ends, nulls: NullBufferBuilder::new(rows) }
    }

    pub fn push_null(&mut self) {
        self.ends.push(self.bytes.len() as i32);
        self.nulls.append_null();
    }

    #[inline]
    pub fn push(&mut self, text: &[u8], charset: Charset) -> Result<()> {
        if charset == Charset::UTF8 {
            self.bytes.extend_from_slice(text);
        } else {
            let decoded = charset.0.decode_without_bom_handling_and_without_replacement(text);
            self.bytes.extend_from_slice(decoded.ok_or_else(|| not_in(charset))?.as_bytes());
        }
        self.ends.push(self.bytes.len() as i32);
        self.nulls.append_non_null();
        Ok(())
    }

    /// Adds UTF-8 strings that lie back to back in `text`, between each two of the ascending `bounds`.
    pub fn extend(&mut self, text: &[u8], bounds: &[u32]) {
        let ([first, ends @ ..], Some(last)) = (bounds, bounds.last()) else { return };
        let shift = (self.bytes.len() as u32).wrapping_sub(*first);
        self.bytes.extend_from_slice(&text[*first as usize..*last as usize]);
        self.ends.extend(ends.iter().map(|end| end.wrapping_add(shift) as i32));
        self.nulls.append_n_non_nulls(ends.len());
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        if self.bytes.len() > i32::MAX as usize {
            return Err(Error::refused("one run of rows holds over 2 GB of text").help("pass a smaller `--memory`"));
        }
        let texts = StringArray::try_new(OffsetBuffer::new(self.ends.into()), self.bytes.into(), self.nulls.finish());
        Ok(Arc::new(texts.map_err(|_| not_in(Charset::UTF8))?))
    }
}

fn not_in(charset: Charset) -> Error {
    Error::damaged(format!("some text is not {}", charset.0.name()))
        .help("name the encoding of unmarked text, as in `--in-opt encoding=latin1`")
}

/// Text of any Arrow layout as plain strings, once it is seen that R can hold them.
pub fn writable_text(values: &ArrayRef) -> Result<StringArray> {
    let texts = cast(values, &DataType::Utf8)?.as_string::<i32>().clone();
    let bytes = &texts.value_data()[texts.offsets()[0] as usize..texts.offsets()[values.len()] as usize];
    if memchr::memchr(0, bytes).is_some()
        && let Some(text) = texts.iter().flatten().find(|text| text.contains('\0'))
    {
        return Err(Error::refused(format!("R's text cannot hold the zero character in {text:.40?}"))
            .help("replace it with `--with`, or leave the variable out with `--drop`"));
    }
    Ok(texts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_of_mixed_encodings_become_utf8() {
        let mut texts = TextBuilder::new(4);
        texts.push(b"Z\xfcrich", Charset::LATIN1).unwrap();
        texts.push_null();
        texts.extend(b"..abc", &[2, 3, 5]);
        let expected = StringArray::from(vec![Some("Zürich"), None, Some("a"), Some("bc")]);
        assert_eq!(texts.finish().unwrap().as_string(), &expected);
    }

    #[test]
    fn wrong_bytes_and_zeros_are_refused() {
        let mut texts = TextBuilder::new(1);
        texts.push(b"\xfc", Charset::UTF8).unwrap();
        assert_eq!(texts.finish().unwrap_err().cause(), "some text is not UTF-8");
        assert!(writable_text(&(Arc::new(StringArray::from(vec!["a\0"])) as ArrayRef)).is_err());
    }
}
