//! A workbook's sheets as a [`Source`].
//!
//! A sheet's columns and their types come from its first rows, and are verified on the rest.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use tabgrid_core::pipeline::Stream;
use tabgrid_core::{
    Error, ErrorKind, Group, Input, Options, Part, Parts, ReadOptions, Result, Scan, Source, UNREAD, Variable,
    unique_names,
};
use tabgrid_infer::{Cell, CellBatches, CellGuess, CellReading, Spelling, table_position, tree_of_tables};

use crate::header::{TOP_ROWS, holds_names, is_total, title_rows};
use crate::workbook::{Row, Workbook};

const SAMPLE_CELLS: usize = 30_000;

struct Sheets {
    workbook: Arc<Workbook>,
    tree: Group,
    sheets: Vec<Arc<Sheet>>,
    verified: OnceLock<Result<()>>,
    /// The tree is all that the workbook holds.
    is_plain: bool,
}

struct Sheet {
    name: String,
    /// The number of the last row above the values.
    above: u32,
    columns: Range<usize>,
    readings: Vec<CellReading>,
    spelling: Spelling,
    group: Group,
}

pub(crate) fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let workbook = Workbook::open(input.file()?)?;
    let wanted = options.options.get("sheet");
    if let Some(name) = wanted.filter(|name| !workbook.sheets.iter().any(|other| other == name)) {
        return Err(Error::unknown("sheet", name, workbook.sheets.iter().map(String::as_str)));
    }
    let names = workbook.sheets.iter().filter(|name| wanted.is_none_or(|wanted| wanted == *name));
    let sheets = names.filter_map(|name| Sheet::survey(&workbook, name, options).transpose());
    let sheets = sheets.map(|sheet| sheet.map(Arc::new)).collect::<Result<Vec<_>>>()?;
    let tree = tree_of_tables(sheets.iter().map(|sheet| (sheet.name.clone(), sheet.group.clone())).collect());
    let is_plain = workbook.is_own && options.options.is_empty();
    Ok(Arc::new(Sheets { workbook: Arc::new(workbook), tree, sheets, verified: OnceLock::new(), is_plain }))
}

/// The number of the last row above the values, and the names by column.
type Heading = (u32, Vec<(usize, String)>);

/// `None` for an empty sheet.
fn heading(workbook: &Workbook, sheet: &str, options: &ReadOptions) -> Result<Option<Heading>> {
    let (skip, mut top) = (options.options.parse::<u32>("skip")?, Vec::new());
    workbook.rows(sheet, &mut |row| {
        if row.number > skip.unwrap_or(0) {
            top.push(Row { number: row.number, cells: row.cells.iter().map(|(at, it)| (*at, it.owned())).collect() });
        }
        Ok(if top.len() < TOP_ROWS { Continue(()) } else { Break(()) })
    })?;
    let titles = if skip.is_some() || workbook.is_own { 0 } else { title_rows(&top) };
    let Some(first) = top.get(titles) else { return Ok(None) };
    let note = |text: String| options.context.note(format!("sheet `{sheet}`: {text}"));
    if titles > 0 {
        note(format!("the rows above row {} are taken for a title; `--in-opt skip=0` reads them", first.number));
    }
    let has_names = options.options.parse("header")?.unwrap_or_else(|| {
        holds_names(first) || {
            note(format!("row {} holds values; `--in-opt header=true` takes them for names", first.number));
            false
        }
    });
    let names = first.cells.iter().filter(|_| has_names).map(|(column, value)| (*column, value.text()));
    Ok(Some((first.number - u32::from(!has_names), names.collect())))
}

impl Sheet {
    fn survey(workbook: &Workbook, name: &str, options: &ReadOptions) -> Result<Option<Self>> {
        let Some((above, named)) = heading(workbook, name, options)? else { return Ok(None) };
        let mut spelling = Spelling::from_options(&options.options)?;
        // Unless told, each column of numbers typed as text shows its own decimal mark.
        spelling.decimal.take_if(|_| options.options.get("decimal").or(options.options.get("thousands")).is_none());
        let mut guesses = vec![CellGuess::default(); named.last().map_or(0, |(column, _)| column + 1)];
        let mut left = named.first().map_or(usize::MAX, |(column, _)| *column);
        let (mut cells, mut rows, mut last, mut ends_in_total, mut is_whole) = (0, 0, above, false, true);
        workbook.rows(name, &mut |row| {
            options.context.check()?;
            is_whole = options.settle_types || cells < SAMPLE_CELLS;
            if row.number > above && is_whole {
                for (column, value) in &row.cells {
                    guesses.resize_with(guesses.len().max(column + 1), CellGuess::default);
                    guesses[*column].observe(value.cell(&spelling), &spelling);
                    left = left.min(*column);
                }
                (cells, rows, last, ends_in_total) = (cells + row.cells.len(), rows + 1, row.number, is_total(row));
            }
            Ok(if is_whole { Continue(()) } else { Break(()) })
        })?;
        if is_whole && ends_in_total {
            options
                .context
                .note(format!("sheet `{name}`: row {last} looks like totals, and is read as a row of values"));
        }
        let columns = left..guesses.len();
        let mut names = vec![String::new(); columns.len()];
        named.into_iter().for_each(|(column, name)| names[column - left] = name);
        let names = unique_names(names);
        let read = |(name, guess): (&String, _)| CellReading::new(name, guess, &spelling, options);
        let readings: Vec<_> = names.iter().zip(guesses.drain(left..)).map(read).collect();
        for (column, _) in names.iter().zip(&readings).filter(|(_, reading)| reading.keeps_numbers_as_text()) {
            let way_out = format!("`--types {column}=float64` reads them");
            options.context.note(format!("sheet `{name}`: column `{column}` holds numbers typed as text; {way_out}"));
        }
        let variables = names.iter().zip(&readings).map(|(name, it)| Variable::column(name, it.data_type().clone()));
        let rows = if columns.len() == 1 { u64::from(last - above) } else { rows };
        let group = Group::table(variables.collect(), is_whole.then_some(rows));
        Ok(Some(Self { name: name.into(), above, columns, readings, spelling, group }))
    }

    fn send_rows(&self, workbook: &Workbook, scan: &Scan, send: &dyn Fn(Part) -> ControlFlow<()>) -> Result<()> {
        let (mut batches, mut last) = (CellBatches::new(&self.group, &self.readings, &self.spelling, scan), self.above);
        let mut flow = Continue(());
        workbook.rows(&self.name, &mut |row| {
            if row.number <= self.above {
                return Ok(Continue(()));
            }
            let mut cells = vec![Cell::Null; self.columns.len()];
            for (column, value) in &row.cells {
                if !self.columns.contains(column) {
                    return Err(Error::new(
                        ErrorKind::Provisional,
                        "a value lies beside the columns of the first rows",
                    ));
                }
                cells[column - self.columns.start] = value.cell(&self.spelling);
            }
            // In a table of one column, an empty row is a missing value.
            let first = if cells.len() == 1 { last + 1 } else { row.number };
            for number in first..=row.number {
                let part =
                    batches.push(|position| Ok(if number == row.number { cells[position] } else { Cell::Null }))?;
                flow = part.filter(|_| flow.is_continue()).map_or(flow, send);
            }
            last = row.number;
            Ok(flow)
        })?;
        batches.rest()?.filter(|_| flow.is_continue()).map(send);
        Ok(())
    }
}

impl Source for Sheets {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        self.verified.get_or_init(|| self.workbook.verify()).clone()?;
        let Some(sheet) = self.sheets.get(table_position(&self.tree, group)).cloned() else {
            return Ok(Box::new(std::iter::empty()));
        };
        let (workbook, scan) = (self.workbook.clone(), scan.clone());
        Ok(Box::new(Stream::spawn(move |send| sheet.send_rows(&workbook, &scan, send))?))
    }

    fn flavour(&self) -> Options {
        let name = self.sheets.iter().filter(|_| self.sheets.len() == 1).map(|only| ("sheet", only.name.as_str()));
        let unread = (UNREAD, "all but the values read: formulas, formatting, charts and titles");
        name.chain((!self.is_plain).then_some(unread)).collect()
    }

    fn is_provisional(&self) -> bool {
        self.sheets.iter().any(|sheet| sheet.group.rows().is_none())
    }
}
