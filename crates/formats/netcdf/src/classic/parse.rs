//! Reads a classic header. Invariant: every variable of a header that parses lies inside the file.

use std::collections::HashSet;

use tabgrid_core::{Blob, Bytes, Error, Padding, Result, ResultExt, bytes_to_text, limits};

use super::header::{ATTRIBUTE_TAG, DIMENSION_TAG, Entry, Header, RawAttribute, VARIABLE_TAG, Version};
use crate::types::Atomic;

const FIRST_READ_BYTES: u64 = 16 << 10;

struct Parser<'a> {
    file: &'a dyn Blob,
    /// The start of the file, read further as needed.
    held: Bytes,
    position: u64,
    version: Version,
}

impl Header {
    /// The header, and its length in bytes.
    pub fn read(file: &dyn Blob) -> Result<(Self, u64)> {
        let mut parser = Parser { file, held: Bytes::new(), position: 0, version: Version::Cdf1 };
        let version = match parser.take(4)? {
            b"CDF\x01" => Version::Cdf1,
            b"CDF\x02" => Version::Cdf2,
            b"CDF\x05" => Version::Cdf5,
            _ => return Err(Error::damaged("this is not a known version of classic NetCDF")),
        };
        parser.version = version;
        let records = parser.count()?;
        let dimensions = parser.list(DIMENSION_TAG, |parser| Ok((parser.name()?, parser.count()?)))?;
        let attributes = parser.attributes()?;
        let variables = parser.list(VARIABLE_TAG, |parser| parser.entry(&dimensions))?;
        let streaming = records == u64::MAX >> (64 - 8 * version.count_bytes());
        let mut header = Self { version, records, streaming, dimensions, attributes, variables };
        if streaming {
            let bytes = header.first_record().map_or(0, |first| file.size().saturating_sub(first));
            header.records = bytes.div_ceil(header.record_bytes()?.max(1));
        }
        header.check(file, parser.position)?;
        Ok((header, parser.position))
    }

    fn check(&self, file: &dyn Blob, length: u64) -> Result<()> {
        let mut names = HashSet::new();
        for (entry, array) in self.variables.iter().zip(self.arrays()?) {
            let end = array.end().in_variable(&entry.name)?;
            if entry.begin < length || !names.insert(&entry.name) {
                return Err(Error::damaged("it lies in the header, or is listed twice").in_variable(&entry.name));
            }
            if end > entry.begin {
                file.check_range(&(entry.begin..end)).in_variable(&entry.name)?;
            }
        }
        Ok(())
    }
}

impl Parser<'_> {
    fn take(&mut self, length: u64) -> Result<&[u8]> {
        let range = self.position..self.position.saturating_add(length);
        if range.end > self.held.len() as u64 {
            self.file.check_range(&range)?;
            limits::check("the header", range.end, limits::HEADER_BYTES)?;
            self.held = self.file.read(0..(2 * range.end).max(FIRST_READ_BYTES).min(self.file.size()))?;
        }
        self.position = range.end;
        Ok(&self.held[range.start as usize..range.end as usize])
    }

    fn number(&mut self, bytes: usize) -> Result<u64> {
        Ok(self.take(bytes as u64)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn count(&mut self) -> Result<u64> {
        self.number(self.version.count_bytes())
    }

    /// A count, that many values of `width` bytes, and padding.
    fn counted(&mut self, width: usize) -> Result<&[u8]> {
        let bytes = self.count()?.saturating_mul(width as u64).min(u64::MAX / 2);
        Ok(&self.take(bytes.next_multiple_of(4))?[..bytes as usize])
    }

    fn name(&mut self) -> Result<String> {
        Ok(bytes_to_text(Padding::Terminated.trim(self.counted(1)?)).into())
    }

    fn atomic(&mut self) -> Result<Atomic> {
        let code = self.number(4)? as u32;
        Atomic::with_code(code).ok_or_else(|| self.damaged(&format!("{code} is not a type")))
    }

    fn damaged(&self, cause: &str) -> Error {
        Error::damaged(format!("the header is damaged before byte {}: {cause}", self.position))
    }

    fn list<T>(&mut self, tag: u32, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let (found, count) = (self.number(4)?, self.count()?);
        if found != u64::from(tag) && (found, count) != (0, 0) {
            return Err(self.damaged("a list has the wrong tag"));
        }
        (0..count).map(|_| item(self)).collect()
    }

    fn attributes(&mut self) -> Result<Vec<RawAttribute>> {
        self.list(ATTRIBUTE_TAG, |parser| {
            let (name, atomic) = (parser.name()?, parser.atomic()?);
            Ok(RawAttribute { name, atomic, bytes: parser.counted(atomic.width())?.to_vec() })
        })
    }

    fn entry(&mut self, declared: &[(String, u64)]) -> Result<Entry> {
        let (name, rank) = (self.name()?, self.count()?);
        let dimension = |axis| {
            let position = self.count()? as usize;
            let usable = declared.get(position).is_some_and(|(_, size)| *size > 0 || axis == 0);
            usable.then_some(position).ok_or_else(|| self.damaged("a variable has a dimension that it cannot have"))
        };
        let dimensions = (0..rank).map(dimension).collect::<Result<_>>()?;
        let (attributes, atomic, _size) = (self.attributes()?, self.atomic()?, self.count()?);
        Ok(Entry { name, dimensions, attributes, atomic, begin: self.number(self.version.offset_bytes())? })
    }
}
