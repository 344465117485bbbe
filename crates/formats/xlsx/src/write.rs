//! Writes one sheet per table, row by row through a temporary file.
//!
//! Invariants: text is always written as a string, never as a formula, and a value that no cell holds exactly
//! is written as text that reads back as that value, or is refused.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::PathBuf;

use parking_lot::Mutex;
use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet, XlsxError};
use tabgrid_core::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, RecordBatch};
use tabgrid_core::arrow::compute::cast;
use tabgrid_core::arrow::datatypes::{DataType, Int64Type, TimeUnit};
use tabgrid_core::values::{cast_exact, plain_type, ticks_of};
use tabgrid_core::{Batches, Commit, Error, Group, Output, Result, ResultExt, Sink, WriteOptions};
use tabgrid_infer::Printer;

use crate::cells::{END_OF_DATES, MILLIS_PER_DAY};

pub(crate) const MOST_COLUMNS: usize = 16_384;
/// The archive's comment, which says that the workbook holds only values. Programs that save it again drop it.
pub(crate) const OWN_MARK: &[u8] = b"tabgrid";
const MOST_ROWS: u64 = 1_048_575;
/// The serial number of 1970-01-01.
const UNIX_EPOCH: i64 = 25_569;
/// The serial number of 1900-03-01. Spreadsheets disagree on the days before it.
const FIRST_SURE_DATE: i64 = 61;

struct Writer {
    path: PathBuf,
    /// With the number of rows in each sheet.
    book: Mutex<(Workbook, Vec<u32>)>,
    /// The position of each sheet, by the path of its group.
    sheets: HashMap<String, usize>,
}

fn failure(error: XlsxError) -> Error {
    match error {
        XlsxError::IoError(error) => error.into(),
        XlsxError::MaxStringLengthExceeded => {
            Error::refused("a cell holds up to 32,767 characters, and this text has more")
                .help("leave the column out with `--drop`, or choose another format")
        }
        XlsxError::ZipError(error) => Error::from_library(&error),
        other => Error::refused(other),
    }
}

fn too_many_rows() -> Error {
    Error::refused("a sheet holds up to 1,048,575 rows below its header")
        .help("cut the table with `tabgrid split --rows`")
}

pub(crate) fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let (mut book, mut sheets, bold) = (Workbook::new(), HashMap::new(), Format::new().set_bold());
    book.set_tempdir(&options.context.temp_dir).map_err(failure)?;
    for (path, table) in tree.walk().into_iter().filter(|(_, group)| !group.variables.is_empty()) {
        if table.variables.len() > MOST_COLUMNS {
            return Err(Error::refused("a sheet holds up to 16,384 columns").help("choose some with `--vars`"));
        }
        if table.rows().is_some_and(|rows| rows > MOST_ROWS) {
            return Err(too_many_rows());
        }
        let name = if path.is_empty() { options.options.get("sheet").unwrap_or("Sheet1") } else { &path };
        let sheet = book.add_worksheet_with_constant_memory().map_err(failure)?;
        sheet.set_name(name).map_err(|error| failure(error).help("write that table on its own, with `--group`"))?;
        sheet.set_formula_result_default("").set_freeze_panes(1, 0).map_err(failure)?;
        for (column, variable) in (0..).zip(&table.variables) {
            sheet.write_string_with_format(0, column, &variable.name, &bold).map_err(failure)?;
            if variable.data_type.is_temporal() {
                // A date that is wider than its column shows as `####`.
                sheet.set_column_width(column, 22).map_err(failure)?;
            }
        }
        sheets.insert(path, sheets.len());
    }
    let (book, path) = (Mutex::new((book, vec![0; sheets.len()])), output.path()?.to_owned());
    Ok(Box::new(Writer { path, book, sheets }))
}

enum Cells {
    Bool(BooleanArray),
    Number(Float64Array),
    /// Serial numbers, null where a value has none and is written as text.
    Moment(Float64Array, Format),
    Text,
}

/// The serial numbers of the dates or times that are whole milliseconds within a spreadsheet's calendar.
fn serials(array: &ArrayRef) -> Result<Cells> {
    let scale = |unit: &TimeUnit| match unit {
        TimeUnit::Second => (1000, 1),
        TimeUnit::Millisecond => (1, 1),
        TimeUnit::Microsecond => (1, 1000),
        TimeUnit::Nanosecond => (1, 1_000_000),
    };
    let dates = (UNIX_EPOCH, FIRST_SURE_DATE..END_OF_DATES);
    let ((times, per), (epoch, days), pattern) = match array.data_type() {
        DataType::Time32(unit) | DataType::Time64(unit) => (scale(unit), (0, 0..1), "hh:mm:ss"),
        DataType::Timestamp(unit, _) => (scale(unit), dates, "yyyy-mm-dd hh:mm:ss"),
        DataType::Date32 => ((MILLIS_PER_DAY, 1), dates, "yyyy-mm-dd"),
        _ => ((1, 1), dates, "yyyy-mm-dd"),
    };
    let serial = |tick: i64| {
        let millis =
            (tick % per == 0).then_some(tick / per)?.checked_mul(times)?.checked_add(epoch * MILLIS_PER_DAY)?;
        days.contains(&millis.div_euclid(MILLIS_PER_DAY)).then(|| millis as f64 / MILLIS_PER_DAY as f64)
    };
    let ticks = cast(&ticks_of(array)?, &DataType::Int64)?;
    Ok(Cells::Moment(ticks.as_primitive::<Int64Type>().unary_opt(serial), Format::new().set_num_format(pattern)))
}

fn cells(array: &ArrayRef) -> Result<(Cells, Printer)> {
    let array = &cast(array, plain_type(array.data_type()))?;
    let cells = match array.data_type() {
        DataType::Boolean => Cells::Bool(array.as_boolean().clone()),
        DataType::Date32
        | DataType::Date64
        | DataType::Time32(_)
        | DataType::Time64(_)
        | DataType::Timestamp(_, None) => serials(array)?,
        number if number.is_numeric() => Cells::Number(cast_exact(array, &DataType::Float64)?.as_primitive().clone()),
        _ => Cells::Text,
    };
    Ok((cells, Printer::new(array)?))
}

fn write_cell(sheet: &mut Worksheet, at: (u32, u16), (cells, printer): &(Cells, Printer), row: usize) -> Result<()> {
    let (line, column) = at;
    let written = match cells {
        Cells::Bool(values) => sheet.write_boolean(line, column, values.value(row)),
        Cells::Number(values) if values.value(row).is_finite() => sheet.write_number(line, column, values.value(row)),
        Cells::Moment(serials, format) if serials.is_valid(row) => {
            sheet.write_number_with_format(line, column, serials.value(row), format)
        }
        // The library leaves out an empty string, which would read back as missing.
        _ if printer.text(row) == Some("") => sheet.write_formula(line, column, Formula::new("\"\"")),
        _ => {
            let mut text = Vec::new();
            printer.print(row, &mut text);
            sheet.write_string(line, column, String::from_utf8_lossy(&text))
        }
    };
    written.map(drop).map_err(failure)
}

fn write_batch(
    sheet: &mut Worksheet,
    written: &mut u32,
    batch: &RecordBatch,
    columns: &[(Cells, Printer)],
) -> Result<()> {
    if u64::from(*written) + batch.num_rows() as u64 > MOST_ROWS {
        return Err(too_many_rows());
    }
    for row in 0..batch.num_rows() {
        *written += 1;
        let mut is_empty = true;
        for (column, cells) in (0..).zip(columns).filter(|(_, (_, printer))| !printer.is_null(row)) {
            let name = batch.schema_ref().field(column.into()).name();
            write_cell(sheet, (*written, column), cells, row)
                .map_err(|it| it.at(format!("row {written}")))
                .in_variable(name)?;
            is_empty = false;
        }
        if is_empty {
            // Readers drop a row that has no cell.
            sheet.write_formula(*written, 0, Formula::new("NA()").set_result("#N/A")).map_err(failure)?;
        }
    }
    Ok(())
}

impl Sink for Writer {
    fn encode_rows(&self, group: &str, batches: Batches) -> Result<Commit<'_>> {
        let position = *self.sheets.get(group).ok_or_else(|| Error::refused("a sheet needs a column"))?;
        let mut encoded = Vec::new();
        for batch in batches {
            let batch = batch?;
            let columns = batch.columns().iter().zip(batch.schema_ref().fields());
            let columns = columns.map(|(array, field)| cells(array).in_variable(field.name()));
            encoded.push((columns.collect::<Result<Vec<_>>>()?, batch));
        }
        Ok(Box::new(move || {
            let (book, written) = &mut *self.book.lock();
            let sheet = book.worksheet_from_index(position).map_err(failure)?;
            encoded.iter().try_for_each(|(columns, batch)| write_batch(sheet, &mut written[position], batch, columns))
        }))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let mut file = BufWriter::new(File::create_new(&self.path)?);
        self.book.into_inner().0.save_to_writer(&mut file).map_err(failure)?;
        // An archive ends with the length of its comment, and then the comment.
        file.seek(SeekFrom::End(-2))?;
        file.write_all(&[&(OWN_MARK.len() as u16).to_le_bytes(), OWN_MARK].concat())?;
        Ok(file.flush()?)
    }
}
