//! As much of Thrift's compact protocol as it takes to write page headers and to splice footers.
//!
//! A struct is split into fields that stay encoded, so whatever another writer put there survives.

use std::collections::BTreeMap;

use tabgrid_core::{Bytes, Error, Result, limits};

use crate::encoding::varint;

const STOP: u8 = 0;
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;
const UUID: u8 = 13;

/// The fields of a struct by id, each as its type and its encoded value.
#[derive(Clone, Debug, Default)]
pub struct Struct(BTreeMap<i16, (u8, Bytes)>);

/// A list of structs, still encoded.
#[derive(Clone, Debug, Default)]
pub struct Structs {
    count: u64,
    items: Bytes,
}

impl Struct {
    /// The struct that `bytes` starts with, and its length.
    pub fn parse(bytes: &Bytes) -> Result<(Self, usize)> {
        let (mut reader, mut fields, mut id) = (Reader { bytes, at: 0 }, BTreeMap::new(), 0);
        while let Some(kind) = reader.field(&mut id)? {
            let start = reader.at;
            reader.skip(kind, 0)?;
            fields.insert(id, (kind, bytes.slice(start..reader.at)));
        }
        Ok((Self(fields), reader.at))
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let mut last = 0;
        for (&id, (kind, value)) in &self.0 {
            match u8::try_from(i32::from(id) - last) {
                Ok(step @ 1..=15) => out.push(step << 4 | kind),
                _ => {
                    out.push(*kind);
                    varint::write_signed(id.into(), out);
                }
            }
            out.extend_from_slice(value);
            last = id.into();
        }
        out.push(STOP);
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.write(&mut out);
        out
    }

    pub fn has(&self, id: i16) -> bool {
        self.0.contains_key(&id)
    }

    pub fn remove(&mut self, id: i16) {
        self.0.remove(&id);
    }

    pub fn integer(&self, id: i16) -> Option<i64> {
        let (_, value) = self.0.get(&id).filter(|(kind, _)| matches!(*kind, I16 | I32 | I64))?;
        varint::read_signed(value, &mut 0).ok()
    }

    pub fn binary(&self, id: i16) -> Option<&[u8]> {
        let (_, value) = self.0.get(&id).filter(|(kind, _)| *kind == BINARY)?;
        let mut at = 0;
        varint::read(value, &mut at).ok()?;
        value.get(at..)
    }

    /// The list at `id`; an absent one is empty.
    pub fn structs(&self, id: i16) -> Result<Structs> {
        let Some((_, bytes)) = self.0.get(&id).filter(|(kind, _)| *kind == LIST) else { return Ok(Structs::default()) };
        let mut reader = Reader { bytes, at: 0 };
        let (count, _) = reader.list()?;
        Ok(Structs { count, items: bytes.slice(reader.at..) })
    }

    pub fn set_i32(&mut self, id: i16, value: i32) -> &mut Self {
        self.set(id, I32, |out| varint::write_signed(value.into(), out))
    }

    pub fn set_i64(&mut self, id: i16, value: i64) -> &mut Self {
        self.set(id, I64, |out| varint::write_signed(value, out))
    }

    pub fn set_binary(&mut self, id: i16, value: &[u8]) -> &mut Self {
        self.set(id, BINARY, |out| {
            varint::write(value.len() as u64, out);
            out.extend_from_slice(value);
        })
    }

    pub fn set_struct(&mut self, id: i16, value: &Self) -> &mut Self {
        self.set(id, STRUCT, |out| value.write(out))
    }

    /// Sets the list at `id` to the items of `lists`, one list after another.
    pub fn set_structs(&mut self, id: i16, lists: &[Structs]) -> &mut Self {
        self.set(id, LIST, |out| {
            let count: u64 = lists.iter().map(|list| list.count).sum();
            out.push((count.min(15) as u8) << 4 | STRUCT);
            if count >= 15 {
                varint::write(count, out);
            }
            lists.iter().for_each(|list| out.extend_from_slice(&list.items));
        })
    }

    fn set(&mut self, id: i16, kind: u8, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        let mut value = Vec::new();
        write(&mut value);
        self.0.insert(id, (kind, value.into()));
        self
    }
}

/// The integer at `wanted` in the struct that `bytes` starts with. The fields after it are not read.
pub fn integer_in(bytes: &[u8], wanted: i16) -> Result<Option<i64>> {
    let (mut reader, mut id) = (Reader { bytes, at: 0 }, 0);
    while let Some(kind) = reader.field(&mut id)? {
        if id == wanted && matches!(kind, I16 | I32 | I64) {
            return varint::read_signed(bytes, &mut reader.at).map(Some);
        }
        reader.skip(kind, 0)?;
    }
    Ok(None)
}

impl Structs {
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The list, without the rest of the buffer that it was parsed from.
    pub fn detached(&self) -> Self {
        Self { count: self.count, items: Bytes::copy_from_slice(&self.items) }
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<Struct>> {
        let mut rest = self.items.clone();
        (0..self.count).map(move |_| {
            let (item, length) = Struct::parse(&rest)?;
            rest = rest.slice(length..);
            Ok(item)
        })
    }
}

impl FromIterator<Struct> for Structs {
    fn from_iter<I: IntoIterator<Item = Struct>>(structs: I) -> Self {
        let mut items = Vec::new();
        let count = structs.into_iter().inspect(|item| item.write(&mut items)).count() as u64;
        Self { count, items: items.into() }
    }
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    fn advance(&mut self, length: u64) -> Result<()> {
        if length > (self.bytes.len() - self.at) as u64 {
            return Err(Error::damaged("the footer is cut short"));
        }
        self.at += length as usize;
        Ok(())
    }

    fn byte(&mut self) -> Result<u8> {
        self.advance(1)?;
        Ok(self.bytes[self.at - 1])
    }

    fn number(&mut self) -> Result<u64> {
        varint::read(self.bytes, &mut self.at)
    }

    /// The type of the next field, with `id` moved on to it; `None` at the end of the struct.
    fn field(&mut self, id: &mut i16) -> Result<Option<u8>> {
        let header = self.byte()?;
        if header & 15 == STOP {
            return Ok(None);
        }
        *id = match header >> 4 {
            0 => varint::read_signed(self.bytes, &mut self.at)? as i16,
            step => id.wrapping_add(step.into()),
        };
        Ok(Some(header & 15))
    }

    fn list(&mut self) -> Result<(u64, u8)> {
        let header = self.byte()?;
        Ok((if header >> 4 == 15 { self.number()? } else { (header >> 4).into() }, header & 15))
    }

    /// A boolean takes a byte as an item, and none as a field.
    fn skip_item(&mut self, kind: u8, depth: usize) -> Result<()> {
        self.skip(if matches!(kind, TRUE | FALSE) { BYTE } else { kind }, depth + 1)
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Result<()> {
        limits::check_nesting("the footer's structures", depth)?;
        match kind {
            TRUE | FALSE => Ok(()),
            BYTE => self.advance(1),
            I16 | I32 | I64 => self.number().map(drop),
            DOUBLE => self.advance(8),
            UUID => self.advance(16),
            BINARY => self.number().and_then(|length| self.advance(length)),
            LIST | SET => {
                let (count, item) = self.list()?;
                (0..count).try_for_each(|_| self.skip_item(item, depth))
            }
            MAP => {
                let count = self.number()?;
                let kinds = if count == 0 { 0 } else { self.byte()? };
                (0..count).try_for_each(|_| {
                    self.skip_item(kinds >> 4, depth).and_then(|()| self.skip_item(kinds & 15, depth))
                })
            }
            STRUCT => {
                while let Some(kind) = self.field(&mut 0)? {
                    self.skip(kind, depth + 1)?;
                }
                Ok(())
            }
            _ => Err(Error::damaged(format!("the footer holds a value of the unknown type {kind}"))),
        }
    }
}
