//! What makes two rows the same, as one key per row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder, NullArray, RecordBatch};
use arrow::compute::kernels::cmp::eq;
use arrow::compute::nullif;
use csv_core::{ReadFieldResult, ReaderBuilder};
use tabgrid_core::{Column, Parts, Result, Scan, Source};
use tabgrid_engine::Dataset;

use crate::large::columns::{positions, unnamed};
use crate::large::flow::mapped;
use crate::large::keys::{DELIMITED, family, for_equality};

#[derive(Clone)]
pub(super) struct Identity {
    pub source: Arc<dyn Source>,
    columns: Vec<Column>,
    /// The delimiter and the quote, where the key is the whole line.
    line: Option<(u8, Option<u8>)>,
}

impl Identity {
    pub fn of(table: &Dataset, by: &[String]) -> Result<Self> {
        let (source, variables) = (table.source.clone(), &table.tree().variables);
        let keys = if by.is_empty() { (0..variables.len()).collect() } else { positions(table.tree(), by)? };
        let is_field = |at: usize| family(&variables[at]) == Some(DELIMITED);
        let mark =
            |option: &str| table.flavour.get(option).filter(|mark| mark.len() == 1).map(|mark| mark.as_bytes()[0]);
        let is_whole_line = by.is_empty() && source.has_records("") && keys.iter().all(|at| is_field(*at));
        let line = mark("delimiter").filter(|_| is_whole_line).map(|delimiter| (delimiter, mark("quote")));
        let form = |at| if is_field(at) { Column::AsTyped(at) } else { Column::Value(at) };
        let columns = if line.is_some() { vec![Column::Record] } else { keys.into_iter().map(form).collect() };
        Ok(Self { source, columns, line })
    }

    /// The columns that `scan` asks for, and then the key.
    pub fn scan(&self, scan: &Scan) -> Result<Parts> {
        let (mut input, asked, line) = (scan.clone(), scan.columns.len(), self.line);
        let positions = Column::include_in(self.columns.iter().copied(), &mut input.columns);
        let keys: Vec<_> = positions.into_iter().zip(self.columns.iter().copied()).collect();
        Ok(mapped(self.source.scan("", &input)?, move |batch| {
            let key = match line {
                Some((delimiter, quote)) => unquoted(batch.column(keys[0].0), delimiter, quote),
                None => of_columns(&batch, &keys)?,
            };
            unnamed([&batch.columns()[..asked], &[key]].concat(), batch.num_rows())
        }))
    }
}

fn of_columns(batch: &RecordBatch, keys: &[(usize, Column)]) -> Result<ArrayRef> {
    let column = |&(at, form): &(usize, Column)| match (batch.column(at), form) {
        // Unquoted, `""` and a field with nothing in it are the same.
        (fields, Column::AsTyped(_)) => nullif(fields, &eq(fields, &arrow::array::StringViewArray::new_scalar(""))?),
        (values, _) => Ok(values.clone()),
    };
    let mut columns = keys.iter().map(column).collect::<Result<Vec<_>, _>>()?;
    if columns.is_empty() {
        columns.push(Arc::new(NullArray::new(batch.num_rows())));
    }
    Ok(Arc::new(for_equality(&columns)?))
}

/// The lines with their fields unquoted. A delimiter inside a field becomes a byte that UTF-8 never has, so a
/// line without quotes is its own key.
fn unquoted(lines: &ArrayRef, delimiter: u8, quote: Option<u8>) -> ArrayRef {
    const INNER_DELIMITER: u8 = 0xff;
    let lines = lines.as_string_view().clone().to_binary_view();
    let each = || (0..lines.len()).map(|row| lines.value(row));
    let has = |quote: u8, line: &[u8]| memchr::memchr(quote, line).is_some();
    let Some(quote) = quote.filter(|quote| each().any(|line| has(*quote, line))) else { return Arc::new(lines) };
    let mut reader = ReaderBuilder::new().delimiter(delimiter).quote(quote).build();
    // The reader would take the start of its first line for a byte-order mark.
    reader.read_field(b"\n", &mut [0]);
    let (mut keys, mut key) = (BinaryViewBuilder::with_capacity(lines.len()), Vec::new());
    for line in each() {
        if !has(quote, line) {
            keys.append_value(line);
            continue;
        }
        key.resize(line.len() + 2, 0);
        let (mut field, mut end) = (0, 0);
        for mut rest in [line, b"\n"] {
            while !rest.is_empty() {
                let (outcome, read, written) = reader.read_field(rest, &mut key[end..]);
                (rest, end) = (&rest[read..], end + written);
                if matches!(outcome, ReadFieldResult::Field { .. }) {
                    key[field..end]
                        .iter_mut()
                        .filter(|byte| **byte == delimiter)
                        .for_each(|byte| *byte = INNER_DELIMITER);
                    key[end] = delimiter;
                    (field, end) = (end + 1, end + 1);
                }
            }
        }
        keys.append_value(&key[..end.saturating_sub(1)]);
    }
    Arc::new(keys.finish())
}
