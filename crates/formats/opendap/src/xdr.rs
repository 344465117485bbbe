//! The `.dods` response: a description of what follows, the line `Data:`, and values in XDR (RFC 4506).

use std::io::{BufRead, Read};
use std::sync::Arc;

use tabgrid_core::arrow::array::{ArrayRef, StringBuilder};
use tabgrid_core::{Error, Result, StoredType, bytes_to_text, limits};

use crate::dds::{self, Declaration, Kind};
use crate::tokens::server_error;

const START_OF_ROW: [u8; 4] = [0x5a, 0, 0, 0];
const END_OF_ROWS: [u8; 4] = [0xa5, 0, 0, 0];

pub struct Response<R> {
    reader: R,
    /// The atomic variables, in the order of their values.
    pub leaves: Vec<Declaration>,
}

/// Values of one variable, as they are gathered.
pub struct Values {
    declared: StoredType,
    count: usize,
    numbers: Vec<u8>,
    texts: StringBuilder,
}

impl Values {
    pub fn new(declared: &StoredType) -> Self {
        Self { declared: declared.clone(), count: 0, numbers: Vec::new(), texts: StringBuilder::new() }
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        match self.declared.size() {
            Some(_) => self.declared.decode(self.numbers.into(), self.count),
            None => Ok(Arc::new(self.texts.finish())),
        }
    }
}

fn collect_leaves(declarations: &[Declaration], leaves: &mut Vec<Declaration>) {
    for declaration in declarations {
        match declaration.kind {
            Kind::Atomic(_) => leaves.push(declaration.clone()),
            _ => collect_leaves(declaration.members(), leaves),
        }
    }
}

pub fn mismatch() -> Error {
    Error::damaged("the server sent other data than was asked for")
}

impl<R: BufRead> Response<R> {
    pub fn new(mut reader: R) -> Result<Self> {
        let mut description = Vec::new();
        while !description.trim_ascii_end().ends_with(b"\nData:") {
            let room = limits::FIELD_BYTES - description.len() as u64;
            if (&mut reader).take(room).read_until(b'\n', &mut description)? == 0 {
                return Err(server_error(&bytes_to_text(&description)).unwrap_or_else(mismatch));
            }
        }
        let mut leaves = Vec::new();
        collect_leaves(&dds::parse(&bytes_to_text(&description))?, &mut leaves);
        Ok(Self { reader, leaves })
    }

    fn word(&mut self) -> Result<[u8; 4]> {
        let mut word = [0; 4];
        self.reader.read_exact(&mut word)?;
        Ok(word)
    }

    fn length(&mut self) -> Result<usize> {
        Ok(u32::from_be_bytes(self.word()?) as usize)
    }

    /// Adds `length` bytes to `out`, and skips their padding.
    fn opaque(&mut self, length: usize, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.resize(start + length.next_multiple_of(4), 0);
        self.reader.read_exact(&mut out[start..])?;
        out.truncate(start + length);
        Ok(())
    }

    pub fn scalar(&mut self, values: &mut Values) -> Result<()> {
        values.count += 1;
        match values.declared.size() {
            None => {
                let (length, mut text) = (self.length()? as u64, Vec::new());
                self.opaque(limits::check("a string", length, limits::FIELD_BYTES)?, &mut text)?;
                values.texts.append_value(bytes_to_text(&text));
            }
            // Most servers send a lone byte as an integer. Pydap sends it first, and pads it.
            Some(1) => values.numbers.push(self.word().map(|[first, .., last]| if last == 0 { first } else { last })?),
            Some(2) => values.numbers.extend(&self.word()?[2..]),
            Some(size) => self.opaque(size, &mut values.numbers)?,
        }
        Ok(())
    }

    /// Reads an array that must have `count` values. An array of numbers gives its count twice.
    pub fn array(&mut self, count: usize, values: &mut Values) -> Result<()> {
        let size = values.declared.size();
        if self.length()? != count || (size.is_some() && self.length()? != count) {
            return Err(mismatch());
        }
        match size {
            None => return (0..count).try_for_each(|_| self.scalar(values)),
            Some(2) => {
                let mut words = Vec::new();
                self.opaque(4 * count, &mut words)?;
                values.numbers.extend(words.as_chunks().0.iter().flat_map(|&[_, _, high, low]| [high, low]));
            }
            Some(size) => self.opaque(size * count, &mut values.numbers)?,
        }
        values.count += count;
        Ok(())
    }

    /// Whether a row of a sequence follows.
    pub fn has_row(&mut self) -> Result<bool> {
        match self.word()? {
            START_OF_ROW => Ok(true),
            END_OF_ROWS => Ok(false),
            _ => Err(mismatch()),
        }
    }

    /// Fails if the values were cut off by an error message, which may have passed for the rest of them.
    pub fn finish(&mut self) -> Result<()> {
        if self.reader.fill_buf()?.trim_ascii().is_empty() { Ok(()) } else { Err(mismatch()) }
    }
}
