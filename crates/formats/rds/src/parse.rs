//! Walks the serialization once. It notes where each vector lies and keeps none of its elements.
//!
//! Invariant: nothing is allocated by a declared length, and nesting and the number of kept objects are bounded.

use std::io::{BufRead, Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use tabgrid_core::{Blob, ByteOrder, Context, Error, Result, bytes_to_text, limits};
use tabgrid_rvector::{Charset, Storage};
use tabgrid_storage::BlobReader;

use crate::object::{NO_LENGTH, Object, Pairs, Value, code, flag};
use crate::vector::{Elements, Serialized, TEXT_RUN, Vector};

/// A longer list inside another is a column of lists, which is not read.
const LONGEST_INNER_LIST: u64 = 1 << 14;
const MOST_OBJECTS: u64 = 4 << 20;
const LONGEST_NAME: u64 = 1 << 16;

const CLOSURE: u8 = 3;
const ENVIRONMENT: u8 = 4;
const PROMISE: u8 = 5;
const CALL: u8 = 6;
const SPECIAL: u8 = 7;
const BUILTIN: u8 = 8;
const DOTS: u8 = 17;
const EXPRESSION: u8 = 20;
const BYTECODE: u8 = 21;
const POINTER: u8 = 22;
const WEAK_REFERENCE: u8 = 23;
const S4: u8 = 25;
const ALTREP: u8 = 238;
const REFERENCE: u8 = 255;

struct Parser<'a> {
    data: Serialized,
    reader: BlobReader,
    /// What each reference stands for: a symbol's name, or nothing that matters.
    references: Vec<Option<Arc<str>>>,
    kept: u64,
    context: &'a Context,
}

/// `encoding` is the user's choice for unmarked text.
pub fn parse(bytes: Arc<dyn Blob>, encoding: Option<Charset>, context: &Context) -> Result<(Serialized, Object)> {
    let order = match &bytes.read(0..2)?[..] {
        b"X\n" => ByteOrder::Big,
        b"B\n" => ByteOrder::Little,
        b"A\n" => return Err(Error::refused("RDS in ASCII is not read").help("save it again with `ascii = FALSE`")),
        b"RD" => {
            return Err(Error::refused("this is an R workspace").help("load it, and save one object with `saveRDS`"));
        }
        _ => return Err(Error::damaged("the file does not start as RDS does")),
    };
    let (reader, data) = (BlobReader::new(bytes.clone()), Serialized { bytes, order, unmarked: Charset::UTF8 });
    let mut parser = Parser { data, reader, references: Vec::new(), kept: 0, context };
    parser.skip(2)?;
    let (version, _writer, _oldest_reader) = (parser.word()?, parser.word()?, parser.word()?);
    let native = match version {
        2 => None,
        // Bytes past ASCII in R's C locale are most often UTF-8.
        3 => Some(parser.name()?).filter(|name| !name.contains("ASCII") && !name.starts_with("ANSI_X3")),
        other => return Err(Error::refused(format!("version {other} of R's serialization is not supported"))),
    };
    parser.data.unmarked = encoding.or_else(|| Charset::named(&native?)).unwrap_or(Charset::UTF8);
    let object = parser.item(0)?;
    Ok((parser.data, object))
}

impl Parser<'_> {
    fn word(&mut self) -> Result<u32> {
        let mut bytes = [0; 4];
        self.reader.read_exact(&mut bytes)?;
        Ok(self.data.word(bytes))
    }

    fn length(&mut self) -> Result<u64> {
        let length = match self.word()? {
            NO_LENGTH => u64::from(self.word()?) << 32 | u64::from(self.word()?),
            short => short.into(),
        };
        limits::check_shape(&[length])
    }

    /// Returns where the skipped bytes start.
    fn skip(&mut self, bytes: u64) -> Result<u64> {
        let start = self.reader.stream_position()?;
        self.data.bytes.check_range(&(start..start.saturating_add(bytes)))?;
        self.reader.seek(SeekFrom::Start(start + bytes))?;
        Ok(start)
    }

    fn name(&mut self) -> Result<Arc<str>> {
        let mut bytes = vec![0; limits::check("a name", self.word()?.into(), LONGEST_NAME)?];
        self.reader.read_exact(&mut bytes)?;
        Ok(bytes_to_text(&bytes).into())
    }

    fn item(&mut self, depth: usize) -> Result<Object> {
        let flags = self.word()?;
        self.item_with(flags, depth)
    }

    fn discard(&mut self, items: u64, depth: usize) -> Result<()> {
        let kept = self.kept;
        (0..items).try_for_each(|_| self.item(depth).map(|_| self.kept = kept))
    }

    fn item_with(&mut self, flags: u32, depth: usize) -> Result<Object> {
        limits::check_nesting("R objects", depth)?;
        self.context.check()?;
        self.kept += 1;
        if self.kept > MOST_OBJECTS {
            return Err(Error::refused(format!("the file holds more than {MOST_OBJECTS} separate objects")));
        }
        let inner = depth + 1;
        let value = match flags as u8 {
            code::NULL => return Ok(Value::Null.into()),
            code::SYMBOL => {
                let (_flags, name) = (self.word()?, self.name()?);
                self.references.push(Some(name.clone()));
                return Ok(Value::Symbol(name).into());
            }
            REFERENCE => return self.reference(flags),
            code::PAIRS => return Ok(Value::Pairs(self.pairs(flags, inner)?).into()),
            CLOSURE | PROMISE | CALL | DOTS => return self.pairs(flags, inner).map(|_| Value::Other("R code").into()),
            ALTREP => return self.compact(inner),
            ENVIRONMENT | 241 | 242 | 247..=253 => return self.environment(flags as u8, inner),
            code::LOGICAL => self.numbers(Storage::Logical)?,
            code::INTEGER => self.numbers(Storage::Integer)?,
            code::DOUBLE => self.numbers(Storage::Double)?,
            code::COMPLEX => self.numbers(Storage::Complex)?,
            code::RAW => self.numbers(Storage::Raw)?,
            code::TEXT => Value::Vector(self.texts()?),
            code::LIST | EXPRESSION => match self.length()? {
                length if depth > 0 && length > LONGEST_INNER_LIST => {
                    self.discard(length, inner).map(|()| Value::Other("a long list"))?
                }
                length => Value::List((0..length).map(|_| self.item(inner)).collect::<Result<_>>()?),
            },
            code::STRING => self.skip_string().map(|()| Value::Other("a bare string"))?,
            SPECIAL | BUILTIN => self.name().map(|_| Value::Other("R code"))?,
            BYTECODE => {
                self.word()?;
                self.bytecode(inner).map(|()| Value::Other("R code"))?
            }
            kind @ (POINTER | WEAK_REFERENCE) => {
                self.references.push(None);
                self.discard(if kind == POINTER { 2 } else { 0 }, inner).map(|()| Value::Other("a pointer"))?
            }
            S4 => Value::Other("an S4 object"),
            other => return Err(Error::damaged(format!("an item has the unknown type {other}"))),
        };
        let attributes = if flags & flag::HAS_ATTRIBUTES == 0 { Vec::new() } else { self.attributes(inner)? };
        Ok(Object { value, attributes })
    }

    fn attributes(&mut self, depth: usize) -> Result<Pairs> {
        Ok(if let Value::Pairs(pairs) = self.item(depth)?.value { pairs } else { Vec::new() })
    }

    fn reference(&mut self, flags: u32) -> Result<Object> {
        let number = if flags >> 8 == 0 { self.word()? } else { flags >> 8 };
        let target = self.references.get((number as usize).wrapping_sub(1));
        let target = target.ok_or_else(|| Error::damaged("a reference leads nowhere"))?;
        Ok(target.clone().map_or(Value::Other("an environment"), Value::Symbol).into())
    }

    /// A chain of cells, as a loop so that its length takes no stack. An end other than `NULL` is one more element.
    fn pairs(&mut self, mut flags: u32, depth: usize) -> Result<Pairs> {
        let mut pairs = Vec::new();
        loop {
            self.discard((flags & flag::HAS_ATTRIBUTES != 0).into(), depth)?;
            let tag = (flags & flag::HAS_TAG != 0).then(|| self.item(depth)).transpose()?;
            let tag = if let Some(Value::Symbol(name)) = tag.map(|tag| tag.value) { name } else { Arc::default() };
            pairs.push((tag, self.item(depth)?));
            flags = self.word()?;
            match flags as u8 {
                code::PAIRS => {}
                code::NULL => return Ok(pairs),
                _ => {
                    pairs.push((Arc::default(), self.item_with(flags, depth)?));
                    return Ok(pairs);
                }
            }
        }
    }

    fn environment(&mut self, kind: u8, depth: usize) -> Result<Object> {
        // One that is written out has a lock and four parts; a package or namespace has a zero and its names.
        if let ENVIRONMENT | 247..=249 = kind {
            self.references.push(None);
            self.word()?;
            let parts = if kind == ENVIRONMENT { 4 } else { self.word()? };
            self.discard(parts.into(), depth)?;
        }
        Ok(Value::Other("an environment").into())
    }

    /// Skips the instructions and constants of compiled code.
    fn bytecode(&mut self, depth: usize) -> Result<()> {
        self.discard(1, depth)?;
        for _ in 0..self.word()? {
            match self.word()? {
                kind if kind == u32::from(BYTECODE) => self.bytecode(depth + 1)?,
                kind => self.compiled_call(kind, depth + 1)?,
            }
        }
        Ok(())
    }

    fn compiled_call(&mut self, mut kind: u32, depth: usize) -> Result<()> {
        const WITH_ATTRIBUTES: [u32; 2] = [239, 240];
        const SHARED_USE: u32 = 243;
        const SHARED_DEFINITION: u32 = 244;
        limits::check_nesting("R objects", depth)?;
        loop {
            if kind == SHARED_DEFINITION {
                (_, kind) = (self.word()?, self.word()?);
            }
            match kind {
                SHARED_USE => return self.word().map(drop),
                _ if WITH_ATTRIBUTES.contains(&kind) => self.discard(2, depth)?,
                _ if kind == u32::from(code::PAIRS) || kind == u32::from(CALL) => self.discard(1, depth)?,
                _ => return self.discard(1, depth),
            }
            let head = self.word()?;
            self.compiled_call(head, depth + 1)?;
            kind = self.word()?;
        }
    }

    fn numbers(&mut self, storage: Storage) -> Result<Value> {
        let length = self.length()?;
        let start = self.skip(length * storage.width() as u64)?;
        Ok(Value::Vector(Vector { storage, length, elements: Elements::At(start) }))
    }

    fn skip_string(&mut self) -> Result<()> {
        let length = self.word()?;
        self.skip(if length == NO_LENGTH { 0 } else { length.into() }).map(drop)
    }

    fn texts(&mut self) -> Result<Vector> {
        let length = self.length()?;
        let mut bounds = vec![self.skip(0)?];
        for first in (0..length).step_by(TEXT_RUN as usize) {
            let mut left = TEXT_RUN.min(length - first);
            while left > 0 {
                let buffer = self.reader.fill_buf()?;
                let mut rest = buffer;
                while left > 0 && self.data.next_string(&mut rest).is_some() {
                    left -= 1;
                }
                let used = buffer.len() - rest.len();
                self.reader.consume(used);
                // This one passes the end of the buffer, or is no string.
                if left > 0 {
                    if self.word()? as u8 != code::STRING {
                        return Err(Error::damaged("a vector of text holds something else"));
                    }
                    self.skip_string()?;
                    left -= 1;
                }
            }
            bounds.push(self.skip(0)?);
        }
        Ok(Vector { storage: Storage::Text, length, elements: Elements::Texts(bounds.into()) })
    }

    /// A vector in one of R's alternative representations: its class, that class's state, and its attributes.
    fn compact(&mut self, depth: usize) -> Result<Object> {
        let class = self.item(depth)?.into_elements().into_iter().next().map(|class| class.value);
        let class = if let Some(Value::Symbol(name)) = class { name } else { Arc::default() };
        let (state, attributes) = (self.item(depth)?, self.attributes(depth)?);
        let numbers = |object: &Object, count: u64| {
            let vector = object.vector().filter(|vector| vector.length == count)?;
            let values =
                arrow::compute::cast(&self.data.read(vector, 0..count).ok()?, &arrow::datatypes::DataType::Float64);
            Some(values.ok()?.as_primitive::<Float64Type>().values().clone())
        };
        let vector = match &*class {
            "compact_intseq" | "compact_realseq" => {
                numbers(&state, 3).filter(|state| state[0] < 2f64.powi(53)).map(|state| Vector {
                    storage: if &*class == "compact_intseq" { Storage::Integer } else { Storage::Double },
                    length: state[0] as u64,
                    elements: Elements::Sequence { start: state[1], step: state[2] },
                })
            }
            "deferred_string" => match &state.into_elements()[..] {
                [source, penalty] => source.vector().zip(numbers(penalty, 1)).map(|(source, penalty)| Vector {
                    storage: Storage::Text,
                    length: source.length,
                    elements: Elements::Printed { source: Arc::new(source.clone()), penalty: penalty[0] as i32 },
                }),
                _ => None,
            },
            _ if class.starts_with("wrap_") => {
                let wrapped = state.into_elements().into_iter().next().map_or(Value::Null, |wrapped| wrapped.value);
                return Ok(Object { value: wrapped, attributes });
            }
            _ => None,
        };
        Ok(Object {
            value: vector.map_or(Value::Other("a vector that only its own package can read"), Value::Vector),
            attributes,
        })
    }
}

#[cfg(test)]
mod tests {
    use tabgrid_core::Bytes;

    use super::*;

    fn parsed(words: &[u32]) -> Result<Object> {
        let bytes: Vec<u8> =
            b"X\n".iter().copied().chain([2, 0, 0].iter().chain(words).flat_map(|word| word.to_be_bytes())).collect();
        let parse =
            move || parse(Arc::new(Bytes::from(bytes)), None, &Context::with_memory(1 << 20)).map(|(_, object)| object);
        std::thread::Builder::new().stack_size(8 << 20).spawn(parse).unwrap().join().unwrap()
    }

    #[test]
    fn declared_lengths_allocate_nothing() {
        for kind in [code::DOUBLE, code::TEXT, code::LIST] {
            assert!(parsed(&[kind.into(), NO_LENGTH, 1 << 20, 0]).is_err());
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        let error = parsed(&[code::LIST.into(), 1].repeat(100_000)).err().unwrap();
        assert_eq!(error.cause(), "R objects are nested past the limit of 100 levels");
        assert!(
            parsed(&[vec![BYTECODE.into(), 0], [code::NULL.into(), 1, BYTECODE.into()].repeat(100_000)].concat())
                .is_err()
        );
    }
}
