//! Rows as delimited text.
//!
//! A null is nothing and empty text is `""`. A field is quoted only where it would otherwise read back as
//! something else. How to write each column is decided once per batch. A few rows at a time are printed column by
//! column, each onto a line of its own, and the lines are then put on the page.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field};
use memchr::{memchr, memchr_iter, memchr3};
use tabgrid_core::values::plain_type;
use tabgrid_core::{AS_TYPED, Error, Group, RECORD, Result, ResultExt};
use tabgrid_infer::lines::Page;
use tabgrid_infer::{Class, Guess, LANES, Printer, Shorts, Spelling};

use crate::dialect::Dialect;
use crate::heading::DELIMITERS;

/// No power of two, so that the lines' ends do not compete for a few places in the cache.
const LINE_BYTES: usize = 320;
/// A space, and what the usual spellings of a missing value start with.
const DOUBTFUL_STARTS: &[u8] = b" Nn#<\\";

pub(crate) struct Encoder {
    dialect: Dialect,
    columns: Vec<(String, DataType)>,
    /// The bytes that need quotes.
    special: Vec<u8>,
    /// The bytes that keep a cell as typed from being copied as it is.
    harmful: Vec<u8>,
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
    /// Whether its short values can be printed together.
    has_shorts: bool,
    null: Vec<u8>,
}

impl Encoder {
    pub fn new(dialect: Dialect, table: &Group) -> Self {
        let columns = table.variables.iter().map(|it| (it.name.clone(), plain_type(&it.data_type).clone()));
        let is_harmful = |byte: &u8| {
            let is_other_mark = matches!(byte, b'.' | b',') && *byte != dialect.decimal;
            dialect.syntax.is_special(*byte) || *byte == b' ' || is_other_mark
        };
        let special = (0..=u8::MAX).filter(|byte| dialect.syntax.is_special(*byte)).collect();
        Self { special, harmful: (0..=u8::MAX).filter(is_harmful).collect(), dialect, columns: columns.collect() }
    }

    /// The names, quoted wherever a reader could take the line for data, a comment or another dialect.
    pub fn header(&self) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        for (position, (name, _)) in self.columns.iter().enumerate() {
            let (name, mut guess) = (name.as_bytes(), Guess::default());
            guess.observe(name, &Spelling::default());
            let misleads = guess.is_number()
                || name.trim_ascii() != name
                || name.starts_with(b"#")
                || name.starts_with("\u{feff}".as_bytes())
                || name.iter().any(|byte| DELIMITERS.contains(byte));
            if position > 0 {
                line.push(self.dialect.syntax.delimiter);
            }
            self.field(name, misleads, &mut line)?;
        }
        Ok(line)
    }

    pub fn rows(&self, batch: &RecordBatch, page: &mut Page) -> Result<()> {
        let columns = self.columns_of(batch)?;
        let Some((last, leading)) = columns.split_last() else { return Ok(()) };
        let (delimiter, line_end) = (self.dialect.syntax.delimiter, self.dialect.line_end.as_bytes());
        let mut lines: Vec<_> = (0..LANES.min(batch.num_rows())).map(|_| Vec::with_capacity(LINE_BYTES)).collect();
        let mut shorts = Shorts::default();
        for first in (0..batch.num_rows()).step_by(LANES) {
            let rows = first..batch.num_rows().min(first + LANES);
            let lines = &mut lines[..rows.len()];
            for (column, separator) in leading.iter().map(|it| (it, delimiter)).chain([(last, line_end[0])]) {
                self.cells(column, rows.clone(), &mut shorts, lines, separator).in_variable(column.name)?;
            }
            for line in lines {
                if let [_, second] = line_end {
                    line.push(*second);
                }
                page.extend(line);
                line.clear();
            }
        }
        Ok(())
    }

    /// Adds a column's `rows` to their `lines`, each followed by `separator`.
    fn cells(
        &self,
        column: &Column<'_>,
        rows: Range<usize>,
        shorts: &mut Shorts,
        lines: &mut [Vec<u8>],
        separator: u8,
    ) -> Result<()> {
        if column.has_shorts
            && let Some((mut others, nulls)) = column.printer.print_shorts(rows.clone(), shorts)
        {
            others |= if column.null.is_empty() { 0 } else { nulls };
            others |= match column.way {
                Way::Bare => 0,
                Way::Clean => shorts.starting_with(DOUBTFUL_STARTS),
                Way::Text => shorts.starting_with(DOUBTFUL_STARTS) | shorts.holding(&self.special),
                _ => shorts.holding(&self.harmful),
            };
            let skipped = others | nulls;
            while let lane = others.trailing_zeros() as usize
                && let Some(line) = lines.get_mut(lane)
            {
                self.cell(column, rows.start + lane, line)?;
                others &= others - 1;
            }
            shorts.append_to(lines, skipped, separator);
        } else {
            for (row, line) in rows.zip(lines) {
                self.cell(column, row, line)?;
                line.push(separator);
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
            let is_typed = field.metadata().get(AS_TYPED).is_some();
            let way = match printer.class() {
                _ if spans.is_some() => Way::Bare,
                _ if is_typed && is_fractional => Way::Respelled { is_fractional },
                _ if is_typed => Way::Typed { is_text },
                Class::Text if printer.packed().is_some_and(|texts| self.is_clean(texts)) => Way::Clean,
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
            let is_views = array.data_type() == &DataType::Utf8View;
            let has_shorts = match way {
                _ if spans.is_some() => false,
                _ if is_typed => is_views,
                Way::Text => is_views && self.dialect.null.is_empty(),
                _ => matches!(way, Way::Bare | Way::Clean),
            };
            Ok(Column { name: field.name(), printer, way, has_shorts, null })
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
    fn is_clean(&self, texts: &StringArray) -> bool {
        let offsets = texts.value_offsets();
        let all = &texts.value_data()[offsets[0] as usize..offsets[offsets.len() - 1] as usize];
        self.dialect.null.is_empty() && !self.has_special(all)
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

    #[inline(always)]
    fn cell(&self, column: &Column<'_>, row: usize, line: &mut Vec<u8>) -> Result<()> {
        match (column.way, column.printer.text(row)) {
            _ if column.printer.is_null(row) => line.extend_from_slice(&column.null),
            (Way::Bare, Some(text)) => line.extend_from_slice(text.as_bytes()),
            (Way::Bare, None) => column.printer.print(row, line),
            (Way::Clean, Some(text)) if !reads_otherwise(text.as_bytes()) => line.extend_from_slice(text.as_bytes()),
            (_, text) => return self.guarded_cell(column, row, text.unwrap_or_default(), line),
        }
        Ok(())
    }

    /// Writes a value that may need quotes. `text` is the value, if it is held as text.
    fn guarded_cell(&self, column: &Column<'_>, row: usize, text: &str, line: &mut Vec<u8>) -> Result<()> {
        match column.way {
            Way::Respelled { is_fractional } => {
                let start = line.len();
                column.printer.print(row, line);
                let marks = line[start..].iter_mut().filter(|byte| is_fractional && matches!(byte, b'.' | b','));
                marks.for_each(|mark| *mark = self.dialect.decimal);
                if line.len() > start && !self.has_special(&line[start..]) {
                    return Ok(());
                }
                self.field(&line.split_off(start), true, line)
            }
            Way::Typed { is_text } => {
                self.field(text.as_bytes(), text.is_empty() || (is_text && text.starts_with(' ')), line)
            }
            _ => self.field(text.as_bytes(), reads_otherwise(text.as_bytes()) || text == self.dialect.null, line),
        }
    }

    /// Writes a field, in quotes if it has a special byte or if it `misleads` without them.
    #[inline]
    fn field(&self, text: &[u8], misleads: bool, line: &mut Vec<u8>) -> Result<()> {
        match (self.dialect.syntax.quote, self.has_special(text)) {
            (Some(quote), needed) if needed || misleads => {
                let mut done = 0;
                line.push(quote);
                for at in memchr_iter(quote, text) {
                    // The quote ends this piece and starts the next.
                    line.extend_from_slice(&text[done..=at]);
                    done = at;
                }
                line.extend_from_slice(&text[done..]);
                line.push(quote);
            }
            (_, false) => line.extend_from_slice(text),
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
        .is_none_or(|first| DOUBTFUL_STARTS.contains(first) && (*first == b' ' || Spelling::is_usually_missing(text)))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Float64Array, Int64Array};
    use arrow::compute::cast;
    use arrow::datatypes::{Schema, TimeUnit};
    use proptest::prelude::*;
    use tabgrid_core::Column::{AsTyped, Value};
    use tabgrid_core::Variable;

    use super::*;

    type Row = (Option<i64>, Option<String>, Option<String>);

    /// A column of each kind, as values, and then text and numbers as typed.
    fn table(rows: &[Row]) -> (Group, RecordBatch) {
        let whole: ArrayRef = Arc::new(rows.iter().map(|row| row.0).collect::<Int64Array>());
        let floats = Arc::new(rows.iter().map(|row| row.0.map(|it| it as f64 / 100.0)).collect::<Float64Array>());
        let words: ArrayRef = Arc::new(rows.iter().map(|row| row.1.as_deref()).collect::<StringArray>());
        let marked: ArrayRef = Arc::new(rows.iter().map(|row| row.2.as_deref()).collect::<StringArray>());
        let as_type = |values: &ArrayRef, to: DataType| cast(values, &to).unwrap();
        let mut arrays = vec![words, marked, whole.clone(), floats];
        arrays.extend(
            [DataType::Boolean, DataType::Timestamp(TimeUnit::Microsecond, None)].map(|to| as_type(&whole, to)),
        );
        (0..2).for_each(|at| arrays.push(as_type(&arrays[at], DataType::Utf8View)));
        let values = arrays.len();
        let types = arrays.iter().chain(&arrays[..4]).map(|array| array.data_type().clone()).enumerate();
        let column =
            |(at, data_type)| Variable { as_typed: Some("delimited"), ..Variable::column(format!("c{at}"), data_type) };
        let table = Group::table(types.map(column).collect(), None);
        (0..4).for_each(|at| arrays.push(as_type(&arrays[at], DataType::Utf8View)));
        let fields = (0..arrays.len()).map(|at| if at < values { Value(at) } else { AsTyped(at) }.field(&table));
        let batch = RecordBatch::try_new(Arc::new(Schema::new(fields.collect::<Vec<_>>())), arrays).unwrap();
        (table, batch)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn short_cells_are_printed_together_as_each_is_alone(
            rows in prop::collection::vec((
                prop::option::of((any::<i64>(), 8..64u32).prop_map(|(bits, shift)| bits >> shift)),
                prop::option::of("NA|null|[ aNé#]{0,40}"),
                prop::option::of("[ a1.,;\"\t\r\n]{0,6}"),
            ), 1..=LANES),
            options in prop::sample::select(vec![
                vec![],
                vec![("na", "NA")],
                vec![("delimiter", "space")],
                vec![("delimiter", ";"), ("decimal", ",")],
            ]),
        ) {
            let (table, batch) = table(&rows);
            let encoder = Encoder::new(Dialect::from_options(&options.into_iter().collect(), b',').unwrap(), &table);
            let print = |column: &Column<'_>| {
                let mut lines = vec![Vec::new(); rows.len()];
                encoder.cells(column, 0..rows.len(), &mut Shorts::default(), &mut lines, b'|').unwrap();
                lines
            };
            let columns = encoder.columns_of(&batch).unwrap();
            prop_assert!(columns.iter().any(|column| column.has_shorts));
            for column in columns {
                prop_assert_eq!(print(&column), print(&Column { has_shorts: false, ..column }));
            }
        }
    }
}
