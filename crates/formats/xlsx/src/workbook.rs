//! The archive, and a sheet's rows one at a time. Members are read in place and never unpacked to disk.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use calamine::{DataRef, Reader, SheetType, Xlsx, XlsxError};
use parking_lot::Mutex;
use tabgrid_core::{Blob, Confidence, Error, Probe, Result, limits};
use tabgrid_storage::BlobReader;
use zip::ZipArchive;

use crate::cells::Value;
use crate::write::{MOST_COLUMNS, OWN_MARK};

pub(crate) struct Workbook {
    blob: Arc<dyn Blob>,
    /// Opening reads all shared strings, so an open reader is kept for the next use.
    idle: Mutex<Option<Xlsx<BlobReader>>>,
    /// The names of its worksheets.
    pub sheets: Vec<String>,
    /// It is as tabgrid wrote it.
    pub is_own: bool,
}

/// The cells of one row that hold something, each with its column.
pub(crate) struct Row<'a> {
    /// From 1, as a spreadsheet shows it.
    pub number: u32,
    pub cells: Vec<(usize, Value<'a>)>,
}

pub(crate) fn sniff(probe: &Probe<'_>) -> Confidence {
    let archive = || ZipArchive::new(BlobReader::new(probe.input.file().ok()?.clone())).ok();
    let has_workbook = || archive().is_some_and(|archive| archive.index_for_name("xl/workbook.xml").is_some());
    if probe.head.starts_with(b"PK\x03\x04") && has_workbook() { Confidence::Certain } else { Confidence::No }
}

fn failure(error: XlsxError) -> Error {
    match error {
        XlsxError::Io(error) => error.into(),
        XlsxError::Password => Error::refused("the workbook is encrypted").help("save it without a password"),
        other => Error::from_library(&other),
    }
}

fn archive(blob: &Arc<dyn Blob>) -> Result<ZipArchive<BlobReader>> {
    if blob.read(0..blob.size().min(4))?[..] == *b"\xd0\xcf\x11\xe0" {
        return Err(Error::refused("this is an Excel 97 workbook, or an encrypted one")
            .help("save it as .xlsx, with no password"));
    }
    ZipArchive::new(BlobReader::new(blob.clone()))
        .map_err(|error| Error::damaged(format!("the file is empty, cut short, or no workbook ({error})")))
}

impl Workbook {
    pub fn open(blob: &Arc<dyn Blob>) -> Result<Self> {
        let mut archive = archive(blob)?;
        if let Ok(strings) = archive.by_name("xl/sharedStrings.xml") {
            limits::check("the workbook's table of strings", strings.size(), limits::HEADER_BYTES)?;
        }
        let reader = Xlsx::new(BlobReader::new(blob.clone())).map_err(failure)?;
        let sheets = reader.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let sheets = sheets.map(|sheet| sheet.name.clone()).collect();
        Ok(Self { blob: blob.clone(), idle: Mutex::new(Some(reader)), sheets, is_own: archive.comment() == OWN_MARK })
    }

    /// Checks every checksum. Reading a sheet stops at its last cell, before the checksum is reached.
    pub fn verify(&self) -> Result<()> {
        let mut archive = archive(&self.blob)?;
        for position in 0..archive.len() {
            let mut member = archive.by_index(position).map_err(|error| Error::from_library(&error))?;
            io::copy(&mut member, &mut io::sink())?;
        }
        Ok(())
    }

    /// Calls `visit` on each row of `sheet` that holds something.
    pub fn rows(&self, sheet: &str, visit: &mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>) -> Result<()> {
        let idle = self.idle.lock().take();
        let mut reader = idle.map_or_else(|| Xlsx::new(BlobReader::new(self.blob.clone())), Ok).map_err(failure)?;
        let outcome = visit_rows(&mut reader, sheet, visit);
        *self.idle.lock() = Some(reader);
        outcome.map_err(|error| error.at(format!("sheet `{sheet}`")))
    }
}

fn visit_rows(
    reader: &mut Xlsx<BlobReader>,
    sheet: &str,
    visit: &mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let mut cells = reader.worksheet_cells_reader(sheet).map_err(failure)?;
    let mut visit = |row: &Row<'_>| visit(row).map_err(|error| error.at(format!("row {}", row.number)));
    let mut row = Row { number: 0, cells: Vec::new() };
    while let Some(cell) = cells.next_cell().map_err(failure)? {
        if matches!(cell.get_value(), DataRef::Empty) {
            continue;
        }
        let (number, column) = (cell.get_position().0.saturating_add(1), cell.get_position().1 as usize);
        let is_ordered = row.cells.last().is_none_or(|(last, _)| (row.number, *last) < (number, column));
        if !is_ordered || column >= MOST_COLUMNS {
            return Err(Error::damaged(format!("the cells of row {number} are out of order or out of range")));
        }
        if number != row.number && !row.cells.is_empty() {
            if visit(&row)?.is_break() {
                return Ok(());
            }
            row.cells.clear();
        }
        row.number = number;
        row.cells.push((column, Value::of(cell.get_value())));
    }
    if row.cells.is_empty() { Ok(()) } else { visit(&row).map(drop) }
}
