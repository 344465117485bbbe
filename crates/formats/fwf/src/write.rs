//! Writes fixed-width text. Widths are known only after the last row, so cells wait in a spool until then.
//!
//! Numbers are set right and the rest left, two spaces apart. Where a reader would not find these columns from the
//! gaps alone, a ruler under the header shows them.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tabgrid_core::values::plain_type;
use tabgrid_core::{Batches, Blob, Commit, Error, Group, Output, Result, ResultExt, Sink, WriteOptions, pipeline};
use tabgrid_infer::Printer;
use tabgrid_infer::lines::{TextOutput, as_utf8};
use tabgrid_storage::Spool;

use crate::columns::{self, Ink};

const GAP: usize = 2;

struct Writer {
    output: TextOutput,
    options: WriteOptions,
    /// Each column's name, and whether it is set right.
    columns: Vec<(String, bool)>,
    /// Cells in row order, each ended by LF.
    spool: Spool,
    written: Mutex<Written>,
    has_lost: AtomicBool,
}

#[derive(Default)]
struct Written {
    batches: Vec<Range<u64>>,
    /// Per column, with every cell set left.
    inks: Vec<Ink>,
}

pub(crate) fn create(output: &Output, table: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let columns = table.variables.iter().map(|it| (it.name.clone(), plain_type(&it.data_type).is_numeric()));
    let mut writer = Writer {
        output: TextOutput::create(output)?,
        options: options.clone(),
        columns: columns.collect(),
        spool: Spool::new(options.context.part_bytes(), &options.context),
        written: Mutex::new(Written { inks: vec![Ink::default(); table.variables.len()], ..Written::default() }),
        has_lost: AtomicBool::new(false),
    };
    for (position, variable) in table.variables.iter().enumerate() {
        writer.columns[position].0 = writer.fit(&variable.name).in_variable(&variable.name)?.into_owned();
    }
    Ok(Box::new(writer))
}

impl Writer {
    /// The text as a cell that reads back the same, or with `lossy` as nearly so as can be.
    fn fit<'a>(&self, text: &'a str) -> Result<std::borrow::Cow<'a, str>> {
        let loss = match text {
            "" => "empty text, which would read as null",
            _ if text.contains(['\n', '\r']) => "a line break",
            _ if text.starts_with(' ') || text.ends_with(' ') => "spaces around a value",
            _ => return Ok(text.into()),
        };
        if !self.options.lossy {
            let cause = format!("fixed-width text cannot hold {loss}: `{}`", text.escape_debug());
            return Err(Error::refused(cause).help("write CSV, or pass `--lossy` to accept the loss"));
        }
        if !self.has_lost.swap(true, Ordering::Relaxed) {
            self.options
                .context
                .note("line breaks became spaces, spaces around values are gone, and empty text is null");
        }
        Ok(text.replace(['\n', '\r'], " ").trim_matches(' ').to_owned().into())
    }

    /// Lays out cells, a row per line.
    fn lines<'a>(&self, cells: impl Iterator<Item = &'a str>, widths: &[usize]) -> Vec<u8> {
        let mut text = Vec::new();
        for (cell, column) in cells.zip((0..widths.len()).cycle()) {
            let spaces = widths[column] - cell.chars().count();
            let before = if self.columns[column].1 { spaces } else { 0 };
            text.resize(text.len() + before, b' ');
            text.extend_from_slice(cell.as_bytes());
            let is_last = column + 1 == widths.len();
            text.resize(text.len() + spaces - before + if is_last { 0 } else { GAP }, b' ');
            text.extend(is_last.then_some(b'\n'));
        }
        text
    }

    /// Whether the gaps alone would give a reader other columns than these.
    fn needs_ruler(&self, header: &str, inks: &[Ink], widths: &[usize]) -> bool {
        let (mut rows, mut at, mut spans) = (Ink::default(), 0, Vec::new());
        for ((ink, width), (_, is_right)) in inks.iter().zip(widths).zip(&self.columns) {
            rows.merge(at + if *is_right { width - ink.width() } else { 0 }, ink);
            spans.push(at..at + width);
            at += width + GAP;
        }
        let found = columns::starts(Some(&Ink::of(header)), &rows);
        found.len() != spans.len() || found.iter().zip(&spans).any(|(start, span)| !span.contains(start))
    }
}

impl Sink for Writer {
    fn encode_rows(&self, _group: &str, batches: Batches) -> Result<Commit<'_>> {
        let (mut inks, mut ranges) = (vec![Ink::default(); self.columns.len()], Vec::new());
        let (mut cells, mut printed) = (Vec::new(), Vec::new());
        for batch in batches {
            let batch = batch?;
            let printers = batch.columns().iter().map(Printer::new).collect::<Result<Vec<_>>>()?;
            for row in 0..batch.num_rows() {
                for ((printer, ink), (name, is_number)) in printers.iter().zip(&mut inks).zip(&self.columns) {
                    if !printer.is_null(row) {
                        printed.clear();
                        printer.print(row, &mut printed);
                        // A number as typed may have a decimal comma.
                        printed.iter_mut().filter(|byte| *is_number && **byte == b',').for_each(|mark| *mark = b'.');
                        let text = as_utf8(&printed).map_err(|fault| fault.error)?;
                        let cell =
                            if *is_number { text.trim_ascii().into() } else { self.fit(text).in_variable(name)? };
                        ink.add(0, &cell);
                        cells.extend_from_slice(cell.as_bytes());
                    }
                    cells.push(b'\n');
                }
                // Small pieces keep the memory bounded when one long value widens every line.
                if row % 256 == 255 || row + 1 == batch.num_rows() {
                    let start = self.spool.append(&cells)?;
                    ranges.push(start..start + cells.len() as u64);
                    cells.clear();
                }
            }
        }
        Ok(Box::new(move || {
            let mut written = self.written.lock();
            written.batches.extend(ranges);
            written.inks.iter_mut().zip(&inks).for_each(|(all, ink)| all.merge(0, ink));
            Ok(())
        }))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let Written { batches, inks } = std::mem::take(&mut *self.written.lock());
        let width = |(ink, (name, _)): (&Ink, &(String, bool))| ink.width().max(name.chars().count()).max(2);
        let widths: Vec<usize> = inks.iter().zip(&self.columns).map(width).collect();
        let laid_out = |range: Range<u64>| {
            let cells = self.spool.read(range)?;
            Ok::<_, Error>(self.lines(as_utf8(&cells).map_err(|fault| fault.error)?.split_terminator('\n'), &widths))
        };
        let mut top = self.lines(self.columns.iter().map(|(name, _)| name.as_str()), &widths);
        let first_rows = batches.first().cloned().map(laid_out).transpose()?.unwrap_or_default();
        let first_row = String::from_utf8_lossy(first_rows.split(|byte| *byte == b'\n').next().unwrap_or_default());
        let header = String::from_utf8_lossy(top.strip_suffix(b"\n").unwrap_or_default());
        if self.needs_ruler(&header, &inks, &widths) || columns::starts_by_ruler(&first_row).is_some() {
            let dashes: Vec<String> = widths.iter().map(|width| "-".repeat(*width)).collect();
            top.extend(self.lines(dashes.iter().map(String::as_str), &widths));
        }
        self.output.encode(vec![top])?()?;
        let encode = |range| self.output.encode(vec![laid_out(range)?]);
        pipeline::run(&self.options.context, batches.into_iter().map(Ok), encode, |commit| commit())?;
        self.output.finish()
    }
}
