//! How large a stored schema is once each use of a named type is spelled out, as the decoder spells it.
//!
//! A few names that each use the last one twice stand for billions of types, so the schema is measured first.
//! Namespaces are left out: a name stands for the largest of the types that have it, which can only overcount.

use std::collections::HashMap;

use serde_json::Value;
use tabgrid_core::{Error, Result, limits};

/// Types that any schema may stand for. A longer one may stand for one per byte.
const TYPES: u64 = 100_000;

#[derive(Clone, Copy, Default)]
pub struct Extent {
    types: u64,
    levels: usize,
    /// The bytes of its `fixed` types, which take their room even where they are null.
    pub fixed_bytes: u64,
    /// The most of those that one null stands for.
    null_bytes: u64,
    /// The same for a null inside an array or a map, of which a record may have any number.
    null_item_bytes: u64,
    /// Whether a union with such bytes has its null, if any, after its first choice.
    has_late_null: bool,
    /// Whether it refers to a type by name.
    pub has_references: bool,
}

impl Extent {
    /// The extent of `schema`, whose text has `length` bytes, or a refusal if it is past a limit.
    pub fn of(schema: &Value, length: usize) -> Result<Self> {
        let (extent, most) = (Self::measure(schema, &mut HashMap::new()), TYPES.max(length as u64));
        limits::check_nesting("the schema's types", extent.levels)?;
        limits::check("the fixed part of one record", extent.fixed_bytes, limits::FIELD_BYTES)?;
        if extent.types > most {
            return Err(Error::refused(format!("the schema's names stand for more than the limit of {most} types"))
                .help("the file is probably damaged; if it is sound, have its writer leave out unused fields"));
        }
        Ok(extent)
    }

    /// The most that null items can take once these stored `records` are decoded. Each has a byte there: a zero
    /// if null is its first choice, and otherwise any.
    pub fn null_item_bytes_in(&self, records: &[u8]) -> u64 {
        if self.null_item_bytes == 0 {
            return 0;
        }
        let nulls = records.iter().filter(|byte| **byte == 0 || self.has_late_null).count();
        self.null_item_bytes.saturating_mul(nulls as u64)
    }

    fn measure<'a>(schema: &'a Value, named: &mut HashMap<&'a str, Self>) -> Self {
        let short = |name: &'a str| name.rsplit_once('.').map_or(name, |(_, last)| last);
        let mut sum = |members: &mut dyn Iterator<Item = &'a Value>| {
            members.map(|member| Self::measure(member, named)).fold(Self::default(), Self::beside)
        };
        let single = Self { types: 1, ..Self::default() };
        let extent = match (schema, schema["type"].as_str()) {
            (Value::String(name), _) => {
                return named.get(short(name)).map_or(single, |known| Self { has_references: true, ..*known });
            }
            (Value::Array(choices), _) => {
                let union = sum(&mut choices.iter());
                let is_late = union.fixed_bytes > 0 && schema[0] != "null";
                return Self { null_bytes: union.fixed_bytes, has_late_null: union.has_late_null || is_late, ..union };
            }
            (_, Some("record" | "error")) => {
                sum(&mut schema["fields"].as_array().into_iter().flatten().map(|field| &field["type"])).nested()
            }
            (_, Some("array")) => sum(&mut schema.get("items").into_iter()).repeated(),
            (_, Some("map")) => sum(&mut schema.get("values").into_iter()).repeated(),
            (_, Some("enum")) => single,
            (_, Some("fixed")) => Self { fixed_bytes: schema["size"].as_u64().unwrap_or(0), ..single },
            _ => return sum(&mut schema.get("type").into_iter()),
        };
        if let Some(name) = schema["name"].as_str() {
            let known = named.entry(short(name)).or_default();
            known.types = known.types.max(extent.types);
            known.levels = known.levels.max(extent.levels);
            known.fixed_bytes = known.fixed_bytes.max(extent.fixed_bytes);
            known.null_bytes = known.null_bytes.max(extent.null_bytes);
            known.null_item_bytes = known.null_item_bytes.max(extent.null_item_bytes);
        }
        extent
    }

    fn beside(self, other: Self) -> Self {
        Self {
            types: self.types.saturating_add(other.types),
            levels: self.levels.max(other.levels),
            fixed_bytes: self.fixed_bytes.saturating_add(other.fixed_bytes),
            null_bytes: self.null_bytes.max(other.null_bytes),
            null_item_bytes: self.null_item_bytes.max(other.null_item_bytes),
            has_late_null: self.has_late_null || other.has_late_null,
            has_references: self.has_references || other.has_references,
        }
    }

    fn repeated(self) -> Self {
        Self { null_item_bytes: self.null_bytes, ..self.nested() }
    }

    fn nested(self) -> Self {
        Self { types: self.types.saturating_add(1), levels: self.levels + 1, ..self }
    }
}
