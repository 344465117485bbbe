//! Writes an array a row per line, with one space between numbers, and adds rows to such a file.

use std::path::Path;

use arrow::array::ArrayRef;
use tabgrid_core::{Change, Commit, Error, Group, Output, Region, Result, Sink, WriteOptions};
use tabgrid_infer::Printer;
use tabgrid_infer::lines::{Lines, Page, TextOutput};

use crate::read::{DECIMAL, LINE_END};

struct Writer {
    output: TextOutput,
    width: u64,
    line_end: &'static str,
    has_commas: bool,
    /// The rows that the file had, which cannot be written to.
    old_rows: u64,
}

fn shape_of(tree: &Group) -> Vec<u64> {
    tree.variables.first().map(|variable| variable.shape()).unwrap_or_default()
}

pub(crate) fn create(output: &Output, tree: &Group, _options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let width = shape_of(tree).get(1).copied().unwrap_or(1);
    Ok(Box::new(Writer { output: TextOutput::create(output)?, width, line_end: "\n", has_commas: false, old_rows: 0 }))
}

pub(crate) fn edit(
    path: &Path,
    tree: &Group,
    change: &Change,
    options: &WriteOptions,
) -> Result<Option<Box<dyn Sink>>> {
    let (Change::Write { variables }, [old_rows, row @ ..]) = (change, &shape_of(tree)[..]) else { return Ok(None) };
    if !matches!(&variables[..], [growth] if growth.shape[0] > *old_rows && growth.shape[1..] == *row) {
        return Ok(None);
    }
    let line_end = Lines::ending(tree.details.get(LINE_END).unwrap_or_default().as_bytes());
    Ok(Some(Box::new(Writer {
        output: TextOutput::append(path, tree, line_end, &options.context)?,
        width: row.first().copied().unwrap_or(1),
        line_end,
        has_commas: tree.details.get(DECIMAL) == Some(","),
        old_rows: *old_rows,
    })))
}

impl Sink for Writer {
    fn encode_region(&self, _path: &str, region: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        if region[0].start < self.old_rows {
            return Err(
                Error::refused("text can only be added to").help("convert it to npy, whose values can be changed")
            );
        }
        let (printer, mut page) = (Printer::new(values)?, Page::default());
        let mut column = region.get(1).map_or(0, |columns| columns.start);
        for cell in 0..values.len() {
            page.print(&printer, cell);
            page.push(b' ');
            column += 1;
            if column == self.width {
                page.replace_last(self.line_end.as_bytes());
                column = 0;
            }
        }
        let mut blocks = page.into_blocks();
        if self.has_commas {
            blocks.iter_mut().flatten().filter(|byte| **byte == b'.').for_each(|point| *point = b',');
        }
        self.output.encode(blocks)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.output.finish()
    }
}
