//! Arrow values as JSON.

use std::sync::atomic::{AtomicBool, Ordering};

use tabgrid_core::arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use tabgrid_core::arrow::buffer::{NullBuffer, OffsetBuffer};
use tabgrid_core::arrow::compute::cast;
use tabgrid_core::arrow::datatypes::{DataType, Field};
use tabgrid_core::values::plain_type;
use tabgrid_core::{AS_TYPED, RECORD, Result};
use tabgrid_infer::{Class, LANES, Printer, Shorts};

use crate::canonical::close;
use crate::document::on_one_line;
use crate::string::{key_text, quote};

/// What to do with floats that JSON has no number for.
#[derive(Default)]
pub(crate) struct NonFinite {
    pub as_null: bool,
    /// One was written as `NaN` or `Infinity`.
    pub written: AtomicBool,
}

pub(crate) enum Value {
    Plain(Printer),
    List(OffsetBuffer<i64>, Option<NullBuffer>, Box<Value>),
    Struct(Option<NullBuffer>, Object),
    Map(OffsetBuffer<i32>, Option<NullBuffer>, Printer, Box<Value>),
}

enum Member {
    Value(Vec<u8>, Value),
    /// JSON text, and null where the key was absent.
    AsTyped(Vec<u8>, StringViewArray),
    /// A whole object, which stands for this many of the keys.
    Record(Vec<Vec<u8>>, StringViewArray),
}

/// The columns of a batch, or the members of a struct.
pub(crate) struct Object(Vec<Member>);

impl Object {
    /// `names` has a name for each variable, of which a record stands for several.
    pub fn new<'a>(
        mut names: impl Iterator<Item = &'a String>,
        columns: impl Iterator<Item = (&'a Field, &'a ArrayRef)>,
    ) -> Result<Self> {
        let mut key = || key_text(names.next().map_or("", String::as_str));
        let member = |(field, array): (&Field, &ArrayRef)| {
            let views = || cast(array, &DataType::Utf8View).map(|views| views.as_string_view().clone());
            Ok(match field.metadata().get(RECORD).and_then(|count| count.parse::<usize>().ok()) {
                Some(count) => Member::Record((0..count).map(|_| key()).collect(), views()?),
                None if field.metadata().get(AS_TYPED).is_some() => Member::AsTyped(key(), views()?),
                None => Member::Value(key(), Value::new(array)?),
            })
        };
        columns.map(member).collect::<Result<_>>().map(Self)
    }

    /// The rows as they were typed, if that is all that they are.
    pub fn records(&self) -> Option<&StringViewArray> {
        if let [Member::Record(_, records)] = &self.0[..] { Some(records) } else { None }
    }

    /// A function that prints the first so many `rows`, in order. It prints their numbers [`LANES`] at a time.
    pub fn in_order(&self, rows: usize, non_finite: &NonFinite) -> impl FnMut(usize, &mut Vec<u8>) {
        let printers = self.0.iter().map(|member| match member {
            Member::Value(_, Value::Plain(printer)) if rows >= LANES && printer.class() == Class::Number => {
                Some(printer)
            }
            _ => None,
        });
        let is_direct = |printer: &&Printer| printer.packed().is_none();
        let mut ahead: Vec<_> = printers.map(|it| Some((it.filter(is_direct)?, Box::<Shorts>::default()))).collect();
        move |row, out| {
            if row % LANES == 0 {
                let next = row..rows.min(row + LANES);
                for column in &mut ahead {
                    column.take_if(|(printer, shorts)| printer.print_shorts(next.clone(), shorts).is_none());
                }
            }
            let short = |at: usize, out: &mut Vec<u8>| {
                ahead[at]
                    .as_ref()
                    .is_some_and(|(printer, shorts)| !printer.is_null(row) && shorts.append_one(row % LANES, out))
            };
            self.print(row, non_finite, out, short);
        }
    }

    /// `short` may print the value of the member at a position, and says whether it did.
    #[inline(always)]
    fn print(
        &self,
        row: usize,
        non_finite: &NonFinite,
        out: &mut Vec<u8>,
        short: impl Fn(usize, &mut Vec<u8>) -> bool,
    ) {
        if let Some(records) = self.records()
            && records.is_valid(row)
        {
            return on_one_line(records.value(row).as_bytes(), out);
        }
        out.push(b'{');
        for (at, member) in self.0.iter().enumerate() {
            match member {
                Member::Value(key, value) => {
                    out.extend_from_slice(key);
                    if !short(at, out) {
                        value.print(row, non_finite, out);
                    }
                }
                Member::AsTyped(_, texts) if texts.is_null(row) => continue,
                Member::AsTyped(key, texts) => {
                    out.extend_from_slice(key);
                    on_one_line(texts.value(row).as_bytes(), out);
                }
                Member::Record(keys, records) if records.is_null(row) => {
                    keys.iter().for_each(|key| out.extend(key.iter().chain(b"null,")));
                    continue;
                }
                Member::Record(_, records) => match records.value(row).as_bytes() {
                    [b'{', inner @ .., b'}'] if !inner.trim_ascii().is_empty() => on_one_line(inner.trim_ascii(), out),
                    _ => continue,
                },
            }
            out.push(b',');
        }
        close(out, b'}');
    }
}

impl Value {
    fn new(array: &ArrayRef) -> Result<Self> {
        let array = cast(array, plain_type(array.data_type()))?;
        let nulls = array.nulls().cloned();
        Ok(match array.data_type() {
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::ListView(item)
            | DataType::LargeListView(item)
            | DataType::FixedSizeList(item, _) => {
                let lists = cast(&array, &DataType::LargeList(item.clone()))?;
                let lists = lists.as_list::<i64>();
                Self::List(lists.offsets().clone(), nulls, Box::new(Self::new(lists.values())?))
            }
            DataType::Struct(fields) => {
                let columns = fields.iter().map(AsRef::as_ref).zip(array.as_struct().columns());
                Self::Struct(nulls, Object::new(fields.iter().map(|field| field.name()), columns)?)
            }
            DataType::Map(..) => {
                let maps = array.as_map();
                Self::Map(
                    maps.offsets().clone(),
                    nulls,
                    Printer::new(maps.keys())?,
                    Box::new(Self::new(maps.values())?),
                )
            }
            _ => Self::Plain(Printer::new(&array)?),
        })
    }

    #[inline]
    fn print(&self, row: usize, non_finite: &NonFinite, out: &mut Vec<u8>) {
        match self {
            Self::Plain(printer) if printer.is_null(row) => out.extend_from_slice(b"null"),
            Self::Plain(printer) => match printer.class() {
                Class::Bool | Class::Number if printer.is_finite(row) => printer.print(row, out),
                Class::Bool | Class::Number => non_finite.print(printer, row, out),
                Class::Moment | Class::Text => print_string(printer, row, out),
            },
            nested => nested.print_nested(row, non_finite, out),
        }
    }

    #[inline(never)]
    fn print_nested(&self, row: usize, non_finite: &NonFinite, out: &mut Vec<u8>) {
        let is_valid = |nulls: &Option<NullBuffer>| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        match self {
            Self::Struct(nulls, members) if is_valid(nulls) => members.print(row, non_finite, out, |_, _| false),
            Self::List(ends, nulls, items) if is_valid(nulls) => {
                out.push(b'[');
                for item in ends[row] as usize..ends[row + 1] as usize {
                    items.print(item, non_finite, out);
                    out.push(b',');
                }
                close(out, b']');
            }
            Self::Map(ends, nulls, keys, values) if is_valid(nulls) => {
                out.push(b'{');
                for entry in ends[row] as usize..ends[row + 1] as usize {
                    print_string(keys, entry, out);
                    out.push(b':');
                    values.print(entry, non_finite, out);
                    out.push(b',');
                }
                close(out, b'}');
            }
            _ => out.extend_from_slice(b"null"),
        }
    }
}

#[inline]
fn print_string(printer: &Printer, row: usize, out: &mut Vec<u8>) {
    if let Some(text) = printer.text(row) {
        return quote(text.as_bytes(), out);
    }
    out.push(b'"');
    printer.print(row, out);
    out.push(b'"');
}

impl NonFinite {
    #[inline(never)]
    fn print(&self, printer: &Printer, row: usize, out: &mut Vec<u8>) {
        if self.as_null {
            return out.extend_from_slice(b"null");
        }
        self.written.store(true, Ordering::Relaxed);
        printer.print(row, out);
        if out.ends_with(b"inf") {
            out.truncate(out.len() - 3);
            out.extend_from_slice(b"Infinity");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tabgrid_core::arrow::array::{Float64Array, Int64Array};

    use super::*;

    #[test]
    fn numbers_printed_ahead_are_those_printed_alone() {
        let whole = |row: i64| (row % 7 > 0).then_some((i64::MIN + row) >> (row % 64));
        let odd = [f64::NAN, f64::NEG_INFINITY, -0.0, 1e300, 1.0 / 3.0];
        let float = |row: i64| odd.get(row as usize % 20).copied().or(whole(row + 30).map(|it| it as f64 / 100.0));
        let floats: ArrayRef = Arc::new((0..200).map(float).collect::<Float64Array>());
        let singles = cast(&floats, &DataType::Float32).unwrap();
        let arrays = [Arc::new((0..200).map(whole).collect::<Int64Array>()), floats, singles];
        let (names, field) = (["a", "b", "c"].map(String::from), Field::new("", DataType::Null, true));
        let object = Object::new(names.iter(), arrays.iter().map(|array| (&field, array))).unwrap();
        let (non_finite, mut ahead, mut alone) = (NonFinite::default(), Vec::new(), Vec::new());
        let mut in_order = object.in_order(200, &non_finite);
        for row in 0..200 {
            in_order(row, &mut ahead);
            object.print(row, &non_finite, &mut alone, |_, _| false);
        }
        assert_eq!(String::from_utf8(ahead), String::from_utf8(alone));
    }
}
