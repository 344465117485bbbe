//! Parses the values at one place in the rows straight into the buffers of an Arrow array.
//!
//! Invariant: a value is taken only if the plan would be the same with that value seen.

use std::ops::Range;
use std::sync::Arc;

use tabgrid_core::arrow::array::{
    ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int64Array, ListArray, MapArray, NullArray, StringArray,
    StructArray, UInt64Array,
};
use tabgrid_core::arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use tabgrid_core::arrow::datatypes::{DataType, Field, Fields};
use tabgrid_core::values::append_span;
use tabgrid_core::values::cast_exact;
use tabgrid_core::{Error, ErrorKind, Result};
use tabgrid_infer::{Misfit, StringGuess};

use crate::canonical::{canonical, in_key_order, mixed_text};
use crate::cursor::Cursor;
use crate::members::Members;
use crate::plan::{DECIMAL_DIGITS, Plan, entries_field, entry_fields, member_fields};

/// The cells that wide items may take in any chunk, and for each of its bytes. Items that are evenly so sparse are
/// planned as maps, so this stops only what a survey cannot see: one sparse stretch among dense ones.
const ITEM_CELLS: usize = 1 << 23;
const ITEM_CELLS_PER_BYTE: usize = 32;

pub(crate) struct Builder {
    values: Values,
    /// The rows that are null.
    nulls: Vec<usize>,
    cast: Option<DataType>,
    /// For wide items of a list or a map, the cells that each takes. Otherwise 0.
    item_cells: usize,
}

#[repr(u8)]
enum Values {
    Signed(Vec<i64>),
    Float(Vec<f64>),
    Text(Texts),
    Bool(Vec<bool>),
    Null,
    Unsigned(Vec<u64>),
    Decimal(Vec<i128>),
    Mixed(Texts),
    Parsed(Box<tabgrid_infer::Builder>),
    List(Vec<i32>, Box<Builder>),
    Struct(Box<Members>, Fields),
    Map(Vec<i32>, Texts, Box<Builder>),
}

/// A block of text is far below 2 GiB, so offsets fit.
struct Texts {
    ends: Vec<i32>,
    bytes: Vec<u8>,
}

impl Texts {
    fn new(rows: usize) -> Self {
        Self { ends: offsets(rows), bytes: Vec::with_capacity(8 * rows) }
    }

    #[inline(always)]
    fn push(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
        self.ends.push(self.bytes.len() as i32);
    }

    /// Each span must be a string with its quotes.
    #[inline(never)]
    fn extend_unquoted(&mut self, text: &str, spans: impl Iterator<Item = Range<usize>>) {
        self.ends.extend(spans.map(|span| {
            debug_assert!(matches!(text.as_bytes()[span.clone()], [b'"', .., b'"']));
            append_span(&mut self.bytes, text.as_bytes(), span.start + 1..span.end - 1);
            self.bytes.len() as i32
        }));
    }

    fn finish(self, nulls: Option<NullBuffer>) -> ArrayRef {
        let ends = OffsetBuffer::new(self.ends.into());
        debug_assert!(
            str::from_utf8(&self.bytes).is_ok_and(|all| ends.iter().all(|end| all.is_char_boundary(*end as usize)))
        );
        // SAFETY: between two ends lie whole characters only. `push` takes a `str`, `mixed_text` writes only pieces
        // of one and ASCII, and `Cells::others` lets a span reach `extend_unquoted` only if it is a string in its
        // quotes. The last end is the length of `bytes`, and `nulls` has one bit per row.
        Arc::new(unsafe { StringArray::new_unchecked(ends, Buffer::from_vec(self.bytes), nulls) })
    }
}

fn offsets(rows: usize) -> Vec<i32> {
    let mut ends = Vec::with_capacity(rows + 1);
    ends.push(0);
    ends
}

#[cold]
pub(crate) fn disagrees(cause: &str) -> Error {
    Error::new(ErrorKind::Provisional, cause)
}

impl Builder {
    /// `rows` is the number of values to make room for.
    pub fn new(plan: &Plan, rows: usize) -> Self {
        let values = match plan {
            Plan::Null => Values::Null,
            Plan::Bool => Values::Bool(Vec::with_capacity(rows)),
            Plan::Signed => Values::Signed(Vec::with_capacity(rows)),
            Plan::Unsigned => Values::Unsigned(Vec::with_capacity(rows)),
            Plan::Decimal => Values::Decimal(Vec::with_capacity(rows)),
            Plan::Float => Values::Float(Vec::with_capacity(rows)),
            Plan::Text => Values::Text(Texts::new(rows)),
            Plan::Mixed => Values::Mixed(Texts::new(rows)),
            Plan::Parsed(reading, spelling) => {
                Values::Parsed(Box::new(tabgrid_infer::Builder::new(reading, spelling, rows)))
            }
            Plan::List(items) => Values::List(offsets(rows), Self::of_items(items, rows)),
            Plan::Struct(keys) => Values::Struct(Box::new(Members::all(keys)), member_fields(keys)),
            Plan::Map(values) => Values::Map(offsets(rows), Texts::new(0), Self::of_items(values, 0)),
            Plan::Cast(plan, to) => return Self { cast: Some(to.clone()), ..Self::new(plan, rows) },
        };
        Self { values, nulls: Vec::new(), cast: None, item_cells: 0 }
    }

    fn of_items(plan: &Plan, rows: usize) -> Box<Self> {
        // An item takes at least a byte, so narrower ones cannot pass the limit, and are not counted.
        let item_cells = Some(plan.arrays()).filter(|cells| *cells > ITEM_CELLS_PER_BYTE).unwrap_or(0);
        Box::new(Self { item_cells, ..Self::new(plan, rows) })
    }

    fn len(&self) -> usize {
        match &self.values {
            Values::Null => self.nulls.len(),
            Values::Bool(values) => values.len(),
            Values::Signed(values) => values.len(),
            Values::Unsigned(values) => values.len(),
            Values::Decimal(values) => values.len(),
            Values::Float(values) => values.len(),
            Values::Parsed(values) => values.rows(),
            Values::Struct(members, _) => members.len(),
            Values::Text(Texts { ends, .. })
            | Values::Mixed(Texts { ends, .. })
            | Values::List(ends, _)
            | Values::Map(ends, ..) => ends.len() - 1,
        }
    }

    pub fn push_null(&mut self) {
        self.nulls.push(self.len());
        match &mut self.values {
            Values::Null => {}
            Values::Bool(values) => values.push(false),
            Values::Signed(values) => values.push(0),
            Values::Unsigned(values) => values.push(0),
            Values::Decimal(values) => values.push(0),
            Values::Float(values) => values.push(0.0),
            Values::Text(texts) | Values::Mixed(texts) => texts.push(""),
            Values::Parsed(values) => values.push_null(),
            Values::Struct(members, _) => members.push_empty(),
            Values::List(ends, _) | Values::Map(ends, ..) => ends.push(ends[ends.len() - 1]),
        }
    }

    /// Reads the value at the cursor, whose first byte is `first`.
    #[inline(always)]
    pub fn read(&mut self, cursor: &mut Cursor<'_>, first: u8, depth: usize) -> Result<()> {
        let start = cursor.at;
        match &mut self.values {
            Values::Signed(values) if matches!(first, b'-'..=b'9') => {
                if let Some(value) = cursor.number()?.short_integer() {
                    values.push(value);
                    return Ok(());
                }
            }
            Values::Float(values) if matches!(first, b'-'..=b'9') => {
                let number = cursor.number()?;
                if let Some(value) = number.short_float().or_else(|| number.float(cursor.since(start))) {
                    values.push(value);
                    return Ok(());
                }
            }
            Values::Text(texts) if first == b'"' => {
                let string = cursor.string()?;
                texts.push(&string.text()?);
                return Ok(());
            }
            Values::Bool(values) if matches!(first, b't' | b'f') => {
                values.push(first == b't');
                return cursor.truth(first == b't');
            }
            _ => {}
        }
        cursor.at = start;
        self.read_rest(cursor, depth)
    }

    /// Adds cells that [`Cells::others`](crate::alike::Cells::others) found plain, with their `bits`.
    pub fn extend(&mut self, text: &str, spans: impl Iterator<Item = Range<usize>>, bits: &[i64]) {
        match &mut self.values {
            Values::Signed(values) => values.extend_from_slice(bits),
            Values::Float(values) => values.extend(bits.iter().map(|bits| f64::from_bits(*bits as u64))),
            Values::Bool(values) => values.extend(bits.iter().map(|bits| *bits != 0)),
            Values::Text(texts) => texts.extend_unquoted(text, spans),
            _ => {}
        }
    }

    fn read_next(&mut self, cursor: &mut Cursor<'_>, depth: usize) -> Result<()> {
        let first = cursor.peek();
        self.read(cursor, first, depth)
    }

    /// As [`read_next`](Self::read_next), unless the chunk's items would then take too much room.
    fn read_counted(&mut self, cursor: &mut Cursor<'_>, depth: usize) -> Result<()> {
        cursor.item_cells += self.item_cells;
        if cursor.item_cells > ITEM_CELLS + ITEM_CELLS_PER_BYTE * cursor.text().len() {
            let cause =
                format!("so many items lack most of their {} keys that the nulls would fill memory", self.item_cells);
            return Err(Error::refused(cause)
                .help("read the column as text with `--types NAME=string`, `--drop` it, or raise `--memory`"));
        }
        self.read_next(cursor, depth)
    }

    /// Nulls, the rarer plans and spellings, and values that disagree with the plan.
    #[inline(never)]
    fn read_rest(&mut self, cursor: &mut Cursor<'_>, depth: usize) -> Result<()> {
        match (cursor.peek(), &mut self.values) {
            (b'n', _) => cursor.word("null").map(|()| self.push_null()),
            (_, Values::Mixed(texts)) => mixed_text(cursor, depth, &mut texts.bytes).map(|()| texts.push("")),
            (_, Values::Parsed(values)) => parse(values, cursor, depth),
            (b'{', Values::Struct(members, _)) => members.read_object(cursor, depth),
            (b'[', Values::List(ends, items)) => {
                match items.item_cells {
                    0 => cursor.items(|cursor| items.read_next(cursor, depth + 1))?,
                    _ => cursor.items(|cursor| items.read_counted(cursor, depth + 1))?,
                }
                ends.push(items.len() as i32);
                Ok(())
            }
            (b'{', Values::Map(ends, keys, values)) => {
                in_key_order(cursor, depth, &mut |cursor, key| {
                    keys.push(key);
                    values.read_counted(cursor, depth + 1)
                })?;
                ends.push(values.len() as i32);
                Ok(())
            }
            (first, values) => {
                let text = cursor.raw(depth)?;
                let fits = |whole: &i128| whole.unsigned_abs() < 10u128.pow(DECIMAL_DIGITS.into());
                let whole = text.parse::<i128>().ok();
                let taken = match values {
                    Values::Signed(values) => whole.and_then(|it| it.try_into().ok()).map(|it| values.push(it)),
                    Values::Unsigned(values) => whole.and_then(|it| it.try_into().ok()).map(|it| values.push(it)),
                    Values::Decimal(values) => whole.filter(fits).map(|it| values.push(it)),
                    Values::Float(values) if matches!(first, b'N' | b'I') => {
                        text.parse().ok().map(|it| values.push(it))
                    }
                    _ => None,
                };
                taken.ok_or_else(|| disagrees("a value is not of the type that the first rows suggested"))
            }
        }
    }

    pub fn finish(self) -> Result<ArrayRef> {
        let nulls = validity(&self.nulls, self.len());
        let array: ArrayRef = match self.values {
            Values::Null => Arc::new(NullArray::new(self.nulls.len())),
            Values::Bool(values) => Arc::new(BooleanArray::new(values.into(), nulls)),
            Values::Signed(values) => Arc::new(Int64Array::new(values.into(), nulls)),
            Values::Unsigned(values) => Arc::new(UInt64Array::new(values.into(), nulls)),
            Values::Float(values) => Arc::new(Float64Array::new(values.into(), nulls)),
            Values::Decimal(values) => {
                Arc::new(Decimal128Array::new(values.into(), nulls).with_precision_and_scale(DECIMAL_DIGITS, 0)?)
            }
            Values::Text(texts) | Values::Mixed(texts) => texts.finish(nulls),
            Values::Parsed(mut values) => values.finish()?,
            Values::Struct(members, fields) => Arc::new(StructArray::try_new(fields, members.finish()?, nulls)?),
            Values::List(ends, items) => {
                let items = items.finish()?;
                let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
                Arc::new(ListArray::try_new(field, OffsetBuffer::new(ends.into()), items, nulls)?)
            }
            Values::Map(ends, keys, values) => {
                let values = values.finish()?;
                let fields = entry_fields(values.data_type().clone());
                let entries = StructArray::try_new(fields.clone(), vec![keys.finish(None), values], None)?;
                Arc::new(MapArray::try_new(
                    entries_field(fields),
                    OffsetBuffer::new(ends.into()),
                    entries,
                    nulls,
                    false,
                )?)
            }
        };
        self.cast.map_or_else(|| Ok(array.clone()), |to| cast_exact(&array, &to))
    }
}

/// Hands a string's text to a parser of text. Under a type that the user chose, any other value's text too.
fn parse(values: &mut tabgrid_infer::Builder, cursor: &mut Cursor<'_>, depth: usize) -> Result<()> {
    let (forced, is_string) = (values.reading().is_forced(), cursor.peek() == b'"');
    let mut push = |text: &[u8], fits: bool| {
        let pushed = if fits || forced { values.push_at(text, 0..text.len()) } else { Err(Misfit) };
        pushed.map_err(|Misfit| values.reading().misfit(text))
    };
    if is_string {
        let text = cursor.string()?.text()?;
        return push(text.as_bytes(), StringGuess::may_be_moment(&text));
    }
    if !matches!(cursor.peek(), b'[' | b'{') {
        return push(cursor.raw(depth)?.as_bytes(), false);
    }
    let mut text = Vec::new();
    canonical(cursor, depth, &mut text)?;
    push(&text, false)
}

pub(crate) fn validity(nulls: &[usize], rows: usize) -> Option<NullBuffer> {
    (!nulls.is_empty()).then(|| {
        let mut bits = vec![u8::MAX; rows.div_ceil(8)];
        nulls.iter().for_each(|row| bits[row / 8] ^= 1 << (row % 8));
        NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(bits), 0, rows))
    })
}
