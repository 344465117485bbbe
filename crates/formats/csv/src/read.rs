//! Opens delimited text: settles the dialect and the names, and leaves the rows to a `TextTable`.

use std::sync::Arc;

use tabgrid_core::{Bytes, Error, Input, Options, ReadOptions, Result, Source};
use tabgrid_infer::lines::{Fault, Lines, Outline, TextFile, TextTable, Top};
use tabgrid_infer::{Reading, Spelling};

use crate::dialect::{self, Dialect};
use crate::heading::{Cell, Heading, Row};
use crate::split::{Fields, Syntax};

/// The start of the keys under which a tree's details hold the dialect.
pub(crate) const DETAIL: &str = "csv:";

/// A file's first lines and what they show.
struct Head {
    text: Bytes,
    /// Where `text` starts in the file.
    offset: u64,
    heading: Heading,
}

pub(crate) fn open<const USUAL_DELIMITER: u8>(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let (file, top) = (TextFile::open(input, &options.options)?, Top::from_options(&options.options)?);
    let head = Head::find(&file, &top, &options.options, USUAL_DELIMITER)?;
    let (syntax, first) = (head.heading.syntax, head.heading.rows.first());
    let note = |text: &str| options.context.note(format!("{}: {text}", file.name()));
    let header = first.filter(|_| top.has_header().unwrap_or_else(|| head.starts_with_names(&note)));
    let table_start = first.map_or(head.text.len(), |row| row.span.start);
    if first.is_some() && !head.text[..table_start].trim_ascii().is_empty() {
        let line = file.line_at(head.offset + table_start as u64)?;
        note(&format!("the table starts at line {line}; `--in-opt skip=0` reads the lines above it too"));
    }

    let mut spelling = Spelling::from_options(&options.options)?;
    if syntax.delimiter != b',' && options.options.get("decimal").is_none() && spelling.thousands.is_none() {
        spelling.decimal = None;
    }
    let found = header.map(|row| row.cells.iter().map(|cell| &cell.text[..]).collect());
    let names = top.names(&file, head.offset + table_start as u64, found, head.heading.width())?;
    // In a table of one column with no header, blank lines at the top are nulls.
    let start = header.map_or(if names.len() == 1 { 0 } else { table_start }, |row| row.span.end);
    let splitter =
        Arc::new(Fields { syntax, columns: names.len(), quotes_all: names.len() > 1 && head.heading.quotes_all() });
    let outline = Outline { file: file.clone(), start: head.offset + start as u64, names, splitter, spelling };
    let table = TextTable::open(outline, options)?.with_typed_text(!syntax.padded);
    table.explain_text(&options.context);
    if header.is_some_and(|row| matches!(&row.cells[..], [_, .., last] if last.text.is_empty())) {
        note("the header ends with a delimiter, which makes a last column with no name; `--drop` leaves it out");
    }
    if let Some(doubt) = doubt_about_last_row(&file, syntax)? {
        note(doubt);
    }

    let decimal = table.readings().iter().filter_map(Reading::decimal_mark).min().unwrap_or(b'.');
    let line_end = Lines::ending(first.map_or(&[], |row| head.line_end(row)));
    let dialect = Dialect { syntax, line_end, decimal, null: String::new() }.options();
    let details = dialect.iter().map(|(key, value)| (format!("{DETAIL}{key}"), value)).collect();
    let flavour = head.flavour(dialect, header, &file);
    Ok(Arc::new(table.described(flavour, &details)))
}

impl Head {
    fn find(file: &TextFile, top: &Top, options: &Options, usual_delimiter: u8) -> Result<Self> {
        let (chosen, quote) = (dialect::delimiter(options)?, dialect::quote(options)?);
        let (offset, keep_all) = (file.after_lines(top.skip.unwrap_or(0))?, top.skip.is_some());
        file.examine(offset, &mut |text, is_end| {
            let (declared, skipped) = declared_delimiter(text).unzip();
            let (text, offset) = (text.slice(skipped.unwrap_or(0)..), offset + skipped.unwrap_or(0) as u64);
            let lines = Lines::decided(&text, is_end);
            let read = |quote| -> Result<Heading> {
                let delimiter = chosen.or(declared).unwrap_or(usual_delimiter);
                let syntax = Syntax { delimiter, quote, padded: delimiter == b' ' }.checked()?;
                let find = if chosen.or(declared).is_some() { Heading::of } else { Heading::best };
                Ok(find(lines, is_end, syntax, keep_all))
            };
            let mut heading = read(quote.unwrap_or(Some(b'"')))?;
            if heading.is_broken && quote.is_none() {
                // Many writers of tab-separated text know no quoting, and leave quotes in their text as they are.
                let bare = read(None)?;
                if bare.syntax.delimiter == b'\t' && bare.percent_alike() == 100 {
                    heading = bare;
                }
            }
            if heading.is_broken && heading.rows.is_empty() {
                let fault = Fault::new(0, Error::damaged("the first row has a quote that does not close its field"));
                return Err(file.locate(offset, fault).help("if quotes mean nothing here, pass `--in-opt quote=none`"));
            }
            let only_comments = heading.rows.iter().all(|row| row.is_comment(&text));
            let is_enough = is_end || heading.is_broken || (heading.rows.len() > 2 && !only_comments);
            Ok((is_enough || (text.len() >= 4 << 20 && !heading.rows.is_empty())).then_some(Self {
                text,
                offset,
                heading,
            }))
        })
    }

    /// The first row is the header unless it is all numbers, some of them no mere counts or years.
    fn starts_with_names(&self, note: &dyn Fn(&str)) -> bool {
        let [first, below @ ..] = &self.heading.rows[..] else { return false };
        if first.cells.iter().all(Cell::is_number) {
            let are_labels = first.cells.iter().all(|cell| cell.text.iter().all(u8::is_ascii_digit));
            note(match are_labels {
                true => {
                    "the first row is all numbers and is read as names; if it is data, pass `--in-opt header=false`"
                }
                false => {
                    "the first row is all numbers and is read as data; if it is names, pass `--in-opt header=true`"
                }
            });
            return are_labels;
        }
        let has_gaps = first.cells[1..].iter().any(|cell| cell.text.is_empty());
        if has_gaps && below.split_first().is_some_and(|(second, rest)| second.names(rest)) {
            note("the second row looks like the header; if it is, pass `--in-opt skip=1`");
        }
        true
    }

    fn line_end(&self, row: &Row) -> &[u8] {
        let line = &self.text[row.span.clone()];
        &line[line.iter().rposition(|byte| !matches!(byte, b'\n' | b'\r')).map_or(0, |last| last + 1)..]
    }

    fn flavour(&self, mut flavour: Options, header: Option<&Row>, file: &TextFile) -> Options {
        if file.has_bom() {
            flavour.set("bom", true);
        }
        match header {
            None if self.heading.rows.is_empty() => {}
            None => flavour.set("header", false),
            Some(row) => {
                let line = &self.text[row.span.start..row.span.end - self.line_end(row).len()];
                flavour.set("header_line", String::from_utf8_lossy(line));
                if let Some(preamble) = str::from_utf8(&self.text[..row.span.start]).ok().filter(|it| !it.is_empty()) {
                    flavour.set("preamble", preamble);
                }
            }
        }
        flavour
    }
}

/// Spreadsheets write rows of bare delimiters where cells were once used, and people add sums.
fn doubt_about_last_row(file: &TextFile, syntax: Syntax) -> Result<Option<&'static str>> {
    const TAIL: usize = 1 << 10;
    if !file.is_read_in_place() {
        return Ok(None);
    }
    let (tail, _) = file.text_at(file.size_hint().saturating_sub(TAIL as u64), TAIL)?;
    let last = tail.rsplit(|byte| matches!(byte, b'\n' | b'\r')).find(|line| !line.is_empty());
    Ok(last.and_then(|line| {
        let first = line.split(|byte| *byte == syntax.delimiter).next().filter(|first| first.len() < line.len())?;
        if line.iter().all(|byte| *byte == syntax.delimiter) {
            return Some("the last row is only delimiters, and is read as a row of nulls");
        }
        tabgrid_infer::names_a_total(str::from_utf8(first).ok()?.trim_matches('"'))
            .then_some("the last row looks like totals, and is read as a row of values; `--slice :-1` leaves it out")
    }))
}

/// The delimiter in a first line `sep=;`, which Excel obeys, and that line's length.
fn declared_delimiter(text: &[u8]) -> Option<(u8, usize)> {
    let (line, next) = Lines::of(text, false).next()?;
    match text[line] {
        [b's', b'e', b'p', b'=', delimiter] if delimiter.is_ascii() => Some((delimiter, next)),
        _ => None,
    }
}
