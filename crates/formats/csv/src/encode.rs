//! Rows as delimited text.
//!
//! A null is nothing and empty text is `""`. A field is quoted only where it would otherwise read back as
//! something else. How to write each column is decided once per batch. A few rows at a time are printed column by
//! column into slots, which are then pasted into lines; what fits no slot is written on its own.

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field};
use memchr::{memchr, memchr_iter, memchr3};
use tabgrid_core::values::plain_type;
use tabgrid_core::{AS_TYPED, Error, Group, RECORD, Result, ResultExt};
use tabgrid_infer::lines::Page;
use tabgrid_infer::{Class, Guess, Printer, Slot, Spelling};

use crate::dialect::Dialect;
use crate::heading::DELIMITERS;

const SLOTS_IN_CACHE: usize = 4096;

pub(crate) struct Encoder {
    dialect: Dialect,
    columns: Vec<(String, DataType)>,
    /// The bytes that a cell as typed may hold and still be copied as it is. Zero pads a slot.
    harmless: [bool; 256],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    /// Nothing in it needs quotes.
    Bare,
    /// Text that needs quotes only if it reads as missing or starts with a space.
    Clean,
    /// Text that may hold anything.
    Text,
    /// A cell as it was typed, in which `NA` keeps its meaning.
    Typed { is_text: bool },
    /// A number or a date that may hold the delimiter, or needs the other decimal mark.
    Respelled { is_fractional: bool },
}

struct Column<'a> {
    name: &'a str,
    printer: Printer,
    way: Way,
    /// Whether it is worth printing into slots.
    fits_slots: bool,
    null: Vec<u8>,
}

impl Encoder {
    pub fn new(dialect: Dialect, table: &Group) -> Self {
        let columns = table.variables.iter().map(|it| (it.name.clone(), plain_type(&it.data_type).clone()));
        let is_harmless = |byte: u8| {
            let is_other_mark = matches!(byte, b'.' | b',') && byte != dialect.decimal;
            !dialect.syntax.is_special(byte) && byte != b' ' && !is_other_mark
        };
        Self { harmless: std::array::from_fn(|byte| is_harmless(byte as u8)), dialect, columns: columns.collect() }
    }

    /// The names, quoted wherever a reader could take the line for data, a comment or another dialect.
    pub fn header(&self, page: &mut Page) -> Result<()> {
        for (position, (name, _)) in self.columns.iter().enumerate() {
            let (name, mut guess) = (name.as_bytes(), Guess::default());
            guess.observe(name, &Spelling::default());
            let misleads = guess.is_number()
                || name.trim_ascii() != name
                || name.starts_with(b"#")
                || name.starts_with("\u{feff}".as_bytes())
                || name.iter().any(|byte| DELIMITERS.contains(byte));
            if position > 0 {
                page.push(self.dialect.syntax.delimiter);
            }
            self.field(name, misleads, page)?;
        }
        Ok(())
    }

    pub fn rows(&self, batch: &RecordBatch, page: &mut Page) -> Result<()> {
        let columns = self.columns_of(batch)?;
        let (delimiter, line_end) = (self.dialect.syntax.delimiter, self.dialect.line_end.as_bytes());
        let (width, mut scratch) = (columns.len().max(1), Vec::new());
        let height = (SLOTS_IN_CACHE / width).clamp(Slot::ROWS / 4, Slot::ROWS);
        let mut slots = vec![Slot::VACANT; width * height];
        for first in (0..batch.num_rows()).step_by(height).filter(|_| !columns.is_empty()) {
            let rows = first..batch.num_rows().min(first + height);
            for (at, column) in columns.iter().enumerate().filter(|(_, it)| it.fits_slots) {
                let null_is_empty = column.null.is_empty() && column.way == Way::Bare;
                column.printer.fill(rows.clone(), &mut slots[at..], width, null_is_empty);
                let own = slots[at..].iter_mut().step_by(width);
                match column.way {
                    Way::Bare => {}
                    Way::Clean => own.filter(|it| it.text().is_some_and(reads_otherwise)).for_each(Slot::vacate),
                    _ => own.filter(|it| !it.is_all_of(&self.harmless)).for_each(Slot::vacate),
                }
            }
            for (row, slots) in rows.zip(slots.chunks_exact(width)) {
                let mut at = page.paste(slots, delimiter);
                while let Some(column) = columns.get(at) {
                    self.cell(column, row, &mut scratch, page).in_variable(column.name)?;
                    page.push(delimiter);
                    at += 1 + page.paste(&slots[at + 1..], delimiter);
                }
                page.replace_last(line_end);
            }
        }
        Ok(())
    }

    fn columns_of<'a>(&'a self, batch: &'a RecordBatch) -> Result<Vec<Column<'a>>> {
        let mut position = 0;
        let column = |(field, array): (&'a std::sync::Arc<Field>, &ArrayRef)| {
            let printer = Printer::new(array).in_variable(field.name())?;
            let spans = field.metadata().get(RECORD).and_then(|count| count.parse::<usize>().ok());
            let data_type = self.columns.get(position).map_or(&DataType::Utf8, |(_, data_type)| data_type);
            position += spans.unwrap_or(1);
            let is_text = matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
            let is_fractional = data_type.is_floating() || data_type.is_decimal();
            let respells = (is_fractional && self.dialect.decimal != b'.')
                || b".:+- ".iter().any(|byte| self.dialect.syntax.is_special(*byte));
            let way = match printer.class() {
                _ if spans.is_some() => Way::Bare,
                _ if field.metadata().get(AS_TYPED).is_some() && is_fractional => Way::Respelled { is_fractional },
                _ if field.metadata().get(AS_TYPED).is_some() => Way::Typed { is_text },
                Class::Text if self.is_clean(array) => Way::Clean,
                Class::Text => Way::Text,
                _ if respells => Way::Respelled { is_fractional },
                _ => Way::Bare,
            };
            let null = match spans {
                Some(count) => self.null_record(count),
                // Most readers skip an empty line. Text cannot help it, as `""` is taken.
                None if self.columns.len() == 1 && !is_text && self.has_plain_nulls() => b"\"\"".to_vec(),
                None => self.dialect.null.clone().into_bytes(),
            };
            let is_typed = field.metadata().get(AS_TYPED).is_some();
            let fits_slots = spans.is_none() && (is_typed || matches!(way, Way::Bare | Way::Clean));
            Ok(Column { name: field.name(), printer, way, fits_slots, null })
        };
        batch.schema_ref().fields().iter().zip(batch.columns()).map(column).collect()
    }

    fn has_plain_nulls(&self) -> bool {
        self.dialect.null.is_empty() && self.dialect.syntax.quote == Some(b'"')
    }

    /// The side of an outer join that found no match.
    fn null_record(&self, fields: usize) -> Vec<u8> {
        vec![self.dialect.null.as_bytes(); fields].join(&self.dialect.syntax.delimiter)
    }

    /// Whether one look at all of an array's text shows that no value holds a special byte.
    fn is_clean(&self, array: &ArrayRef) -> bool {
        array.as_string_opt::<i32>().filter(|_| self.dialect.null.is_empty()).is_some_and(|texts| {
            let offsets = texts.value_offsets();
            !self.has_special(&texts.value_data()[offsets[0] as usize..offsets[offsets.len() - 1] as usize])
        })
    }

    #[inline]
    fn has_special(&self, text: &[u8]) -> bool {
        const WORTH_A_SEARCH: usize = 16;
        let syntax = self.dialect.syntax;
        if text.len() < WORTH_A_SEARCH {
            return text.iter().fold(false, |found, byte| found | syntax.is_special(*byte));
        }
        memchr3(syntax.delimiter, b'\n', b'\r', text).or_else(|| memchr(syntax.quote?, text)).is_some()
    }

    fn cell(&self, column: &Column<'_>, row: usize, scratch: &mut Vec<u8>, page: &mut Page) -> Result<()> {
        if column.printer.is_null(row) {
            page.extend(&column.null);
            return Ok(());
        }
        let text = column.printer.text(row).unwrap_or_default();
        match column.way {
            Way::Bare => {
                page.print(&column.printer, row);
                Ok(())
            }
            Way::Respelled { is_fractional } => {
                scratch.clear();
                column.printer.print(row, scratch);
                let marks = scratch.iter_mut().filter(|byte| is_fractional && matches!(byte, b'.' | b','));
                marks.for_each(|mark| *mark = self.dialect.decimal);
                self.field(scratch, scratch.is_empty(), page)
            }
            Way::Typed { is_text } => {
                self.field(text.as_bytes(), text.is_empty() || (is_text && text.starts_with(' ')), page)
            }
            _ => self.field(text.as_bytes(), reads_otherwise(text.as_bytes()) || text == self.dialect.null, page),
        }
    }

    /// Writes a field, in quotes if it has a special byte or if it `misleads` without them.
    #[inline]
    fn field(&self, text: &[u8], misleads: bool, page: &mut Page) -> Result<()> {
        match (self.dialect.syntax.quote, self.has_special(text)) {
            (Some(quote), needed) if needed || misleads => {
                let mut done = 0;
                page.push(quote);
                for at in memchr_iter(quote, text) {
                    // The quote ends this piece and starts the next.
                    page.extend(&text[done..=at]);
                    done = at;
                }
                page.extend(&text[done..]);
                page.push(quote);
            }
            (_, false) => page.extend(text),
            _ => {
                let cause =
                    format!("`{}` cannot be written without quotes", String::from_utf8_lossy(text).escape_debug());
                return Err(Error::refused(cause).help("write a new file with `--out-opt 'quote=\"'`"));
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn reads_otherwise(text: &[u8]) -> bool {
    // One test of the first byte spares ordinary words a branch on their length.
    text.first()
        .is_none_or(|first| b" Nn#<\\".contains(first) && (*first == b' ' || Spelling::is_usually_missing(text)))
}
