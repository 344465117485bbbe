//! How large a stored schema and its records are once they are spelled out, as the decoder spells them.
//!
//! A few names that each use the last one twice stand for billions of types, so the schema is measured first.
//! A few bytes of a record can stand for billions of empty items, or for gigabytes of wide nulls. Where the schema
//! allows either, each record is walked and measured before the decoder sees it.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tabgrid_core::{Error, Result, limits};

use crate::container::{read_count, read_long, read_size};

/// Types that any schema may stand for. A longer one may stand for one per byte.
const TYPES: u64 = 100_000;
/// Values in one block that take none of its bytes.
const EMPTY_VALUES: u64 = 1 << 26;
/// What a number or an offset is taken to need.
const SLOT_BYTES: u64 = 8;
/// A null item up to this wide is bounded well enough by the byte that it takes in its block.
const NARROW_BYTES: u64 = 64;

/// How a value is stored.
#[derive(Default)]
enum Form {
    #[default]
    Varint,
    Fixed(u64),
    /// Bytes after their length.
    Counted,
    Record(Vec<Arc<Extent>>),
    Union(Vec<Arc<Extent>>),
    /// A map's items are records of a key and a value.
    Items(Arc<Extent>),
}

#[derive(Default)]
pub struct Extent {
    form: Form,
    types: u64,
    levels: usize,
    /// The bytes that a decoded value takes even where it is null.
    pub width: u64,
    /// The width of the widest value in it that may be null.
    null_width: u64,
    /// Whether its values take no stored bytes.
    is_empty: bool,
    /// Whether it has items that are empty, or that have wide nulls.
    has_cheap_items: bool,
}

/// The named types so far, by namespace and name.
#[derive(Default)]
struct Names<'a> {
    known: HashMap<(&'a str, &'a str), Arc<Extent>>,
    is_used: bool,
}

/// What the records of one block stand for beyond their bytes.
#[derive(Default)]
pub struct Tally {
    empty_values: u64,
    null_bytes: u64,
}

impl Tally {
    fn add_empty(&mut self, count: u64, each: &Extent) -> Result<()> {
        let values = count.saturating_mul(each.types);
        self.empty_values = self.empty_values.saturating_add(values);
        // Counted as a byte each, so that a batch does not gather those of many blocks.
        self.null_bytes = self.null_bytes.saturating_add(values);
        if self.empty_values > EMPTY_VALUES {
            return Err(Error::refused(format!("a block has more than the limit of {EMPTY_VALUES} empty values"))
                .help("the file is probably damaged; if it is sound, have its writer make smaller blocks"));
        }
        Ok(())
    }
}

impl Extent {
    /// The extent of `schema`, whose text has `length` bytes, and whether it refers to a type by name.
    pub fn of(schema: &Value, length: usize) -> Result<(Arc<Self>, bool)> {
        let (mut names, most) = (Names::default(), TYPES.max(length as u64));
        let extent = names.measure(schema, "")?;
        if extent.types > most {
            return Err(Error::refused(format!("the schema's names stand for more than the limit of {most} types"))
                .help("the file is probably damaged; if it is sound, have its writer leave out unused fields"));
        }
        limits::check("the fixed part of one record", extent.width, limits::FIELD_BYTES)?;
        Ok((extent, names.is_used))
    }

    fn new(form: Form) -> Result<Arc<Self>> {
        let inner = match &form {
            Form::Record(members) | Form::Union(members) => &members[..],
            Form::Items(item) => std::slice::from_ref(item),
            _ => &[],
        };
        let sum = |of: fn(&Self) -> u64| inner.iter().map(|it| of(it)).fold(0, u64::saturating_add);
        let mut extent = Self {
            types: sum(|it| it.types).saturating_add(u64::from(!matches!(form, Form::Union(_)))),
            levels: inner.iter().map(|it| it.levels).max().unwrap_or(0),
            width: SLOT_BYTES,
            null_width: inner.iter().map(|it| it.null_width).max().unwrap_or(0),
            has_cheap_items: inner.iter().any(|it| it.has_cheap_items),
            ..Self::default()
        };
        match &form {
            Form::Varint | Form::Counted => {}
            Form::Fixed(bytes) => (extent.width, extent.is_empty) = (*bytes, *bytes == 0),
            Form::Record(fields) => {
                (extent.width, extent.is_empty) = (sum(|it| it.width), fields.iter().all(|it| it.is_empty));
                extent.levels += 1;
            }
            Form::Union(choices) if choices.iter().any(|it| matches!(it.form, Form::Union(_))) => {
                return Err(Error::damaged("the schema has a union directly inside another"));
            }
            Form::Union(_) => (extent.width, extent.null_width) = (sum(|it| it.width), sum(|it| it.width)),
            Form::Items(item) => {
                limits::check("the fixed part of one item", item.width, limits::FIELD_BYTES)?;
                extent.has_cheap_items |= item.is_empty || item.null_width > NARROW_BYTES;
                extent.levels += 1;
            }
        }
        limits::check_nesting("the schema's types", extent.levels)?;
        Ok(Arc::new(Self { form, ..extent }))
    }

    /// The tally at the start of a block of `rows` such records.
    pub fn begin_block(&self, rows: u64) -> Result<Tally> {
        let mut tally = Tally::default();
        tally.add_empty(if self.is_empty { rows } else { 0 }, self)?;
        Ok(tally)
    }

    /// The room for the nulls of the record that `stored` starts with, if it may be more than the type's width.
    pub fn null_bytes_in(&self, mut stored: &[u8], tally: &mut Tally) -> Result<u64> {
        tally.null_bytes = 0;
        if self.has_cheap_items {
            self.walk(&mut stored, tally)?;
        }
        limits::check("the room for one record's nulls", tally.null_bytes, limits::CHUNK_BYTES)?;
        Ok(tally.null_bytes)
    }

    fn walk(&self, stored: &mut &[u8], tally: &mut Tally) -> Result<()> {
        let skip = |stored: &mut &[u8], bytes: u64| {
            let skipped = stored.split_off(..bytes as usize);
            skipped.map(drop).ok_or_else(|| Error::damaged("a record runs past the end of its block"))
        };
        match &self.form {
            _ if self.is_empty => tally.add_empty(1, self),
            Form::Varint => read_long(stored).map(drop),
            Form::Fixed(bytes) => skip(stored, *bytes),
            Form::Counted => read_size(stored).and_then(|bytes| skip(stored, bytes)),
            Form::Record(fields) => fields.iter().try_for_each(|field| field.walk(stored, tally)),
            Form::Union(choices) => {
                let chosen = choices.get(read_size(stored)? as usize);
                let chosen = chosen.ok_or_else(|| Error::damaged("a value is none of its union's choices"))?;
                // A union of more choices is decoded densely, with no room for those that are not taken.
                if choices.len() == 2 && matches!(chosen.form, Form::Fixed(0)) {
                    tally.null_bytes = tally.null_bytes.saturating_add(self.width);
                    return Ok(());
                }
                chosen.walk(stored, tally)
            }
            Form::Items(item) => {
                while let count @ 1.. = read_count(stored)? {
                    match item.is_empty {
                        true => tally.add_empty(count, item)?,
                        false => (0..count).try_for_each(|_| item.walk(stored, tally))?,
                    }
                }
                Ok(())
            }
        }
    }
}

impl<'a> Names<'a> {
    /// `space` is the namespace around `schema`. What is not a type is left for the decoder to refuse.
    fn measure(&mut self, schema: &'a Value, space: &'a str) -> Result<Arc<Extent>> {
        let qualified = |name: &'a str, space: &'a str| name.rsplit_once('.').unwrap_or((space, name));
        let name = schema["name"].as_str().map(|name| qualified(name, schema["namespace"].as_str().unwrap_or(space)));
        let form = match (schema, schema["type"].as_str()) {
            (Value::String(word), _) => match (word.as_str(), self.known.get(&qualified(word, space))) {
                ("null", _) => Form::Fixed(0),
                ("boolean", _) => Form::Fixed(1),
                ("float", _) => Form::Fixed(4),
                ("double", _) => Form::Fixed(8),
                ("bytes" | "string", _) => Form::Counted,
                ("int" | "long", _) | (_, None) => Form::Varint,
                (_, Some(known)) => {
                    self.is_used = true;
                    return Ok(known.clone());
                }
            },
            (Value::Array(choices), _) => {
                Form::Union(choices.iter().map(|choice| self.measure(choice, space)).collect::<Result<_>>()?)
            }
            (_, Some("record" | "error")) => {
                let (fields, space) =
                    (schema["fields"].as_array().into_iter().flatten(), name.map_or(space, |it| it.0));
                Form::Record(fields.map(|field| self.measure(&field["type"], space)).collect::<Result<_>>()?)
            }
            (_, Some("array")) => Form::Items(self.measure(&schema["items"], space)?),
            (_, Some("map")) => {
                let entry = vec![Extent::new(Form::Counted)?, self.measure(&schema["values"], space)?];
                Form::Items(Extent::new(Form::Record(entry))?)
            }
            (_, Some("fixed")) => Form::Fixed(schema["size"].as_u64().unwrap_or(0)),
            (_, Some("enum")) => Form::Varint,
            (Value::Object(_), _) => return self.measure(&schema["type"], space),
            _ => Form::Varint,
        };
        let extent = Extent::new(form)?;
        if let Some(name) = name.filter(|_| !matches!(extent.form, Form::Items(_))) {
            self.known.insert(name, extent.clone());
        }
        Ok(extent)
    }
}
