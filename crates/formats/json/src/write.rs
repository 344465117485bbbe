//! Writes rows as objects: one to a line, or as the items of an array.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use memchr::{memchr, memchr_iter};
use tabgrid_core::arrow::array::Array;
use tabgrid_core::values::batch_bytes;
use tabgrid_core::{Batches, Change, Commit, Context, Error, Group, Output, Result, Sink, WriteOptions};
use tabgrid_infer::lines::TextOutput;

use crate::print::{NonFinite, Object};
use crate::table::TAKES_LINES;

const BETWEEN_ITEMS: &[u8] = b",\n";

struct Writer {
    output: TextOutput,
    names: Vec<String>,
    is_array: bool,
    has_items: AtomicBool,
    non_finite: NonFinite,
    context: Context,
}

pub(crate) fn create_json(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let is_array = match options.options.get("orient") {
        None | Some("records") => true,
        Some("lines") => false,
        Some(other) => {
            return Err(Error::refused(format!("JSON is not written with `orient={other}`"))
                .help("pass `--out-opt orient=records` for an array of objects"));
        }
    };
    Writer::boxed(TextOutput::create(output)?, tree, is_array, options)
}

pub(crate) fn create_lines(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    Writer::boxed(TextOutput::create(output)?, tree, false, options)
}

pub(crate) fn append_lines(
    path: &Path,
    tree: &Group,
    change: &Change,
    options: &WriteOptions,
) -> Result<Option<Box<dyn Sink>>> {
    if !matches!(change, Change::AppendRows { .. }) || tree.details.get(TAKES_LINES).is_none() {
        return Ok(None);
    }
    Writer::boxed(TextOutput::append(path, tree, "\n", &options.context)?, tree, false, options).map(Some)
}

impl Writer {
    fn boxed(output: TextOutput, tree: &Group, is_array: bool, options: &WriteOptions) -> Result<Box<dyn Sink>> {
        let as_null = match options.options.get("nonfinite") {
            None | Some("words") => false,
            Some("null") => true,
            Some(other) => return Err(Error::unknown("spelling of `nonfinite`", other, ["words", "null"])),
        };
        Ok(Box::new(Self {
            output,
            names: tree.variables.iter().map(|variable| variable.name.clone()).collect(),
            is_array,
            has_items: AtomicBool::new(false),
            non_finite: NonFinite { as_null, ..NonFinite::default() },
            context: options.context.clone(),
        }))
    }

    /// Adds a line for each row. That of a part's first item has no start, as the commit makes it.
    #[inline(always)]
    fn lines(&self, rows: usize, has_first_item: bool, out: &mut Vec<u8>, mut print: impl FnMut(usize, &mut Vec<u8>)) {
        for row in 0..rows {
            if self.is_array && !(has_first_item && row == 0) {
                out.extend_from_slice(BETWEEN_ITEMS);
            }
            print(row, out);
            if !self.is_array {
                out.push(b'\n');
            }
        }
    }

    fn write(&self, text: &[u8]) -> Result<()> {
        self.output.encode(vec![text.to_vec()])?()
    }
}

impl Sink for Writer {
    fn encode_rows(&self, _group: &str, batches: Batches) -> Result<Commit<'_>> {
        let (mut blocks, mut row_bytes, mut is_empty) = (Vec::new(), None, true);
        for batch in batches {
            let batch = batch?;
            let (fields, rows) = (batch.schema_ref().fields().iter().map(AsRef::as_ref), batch.num_rows());
            let object = Object::new(self.names.iter(), fields.zip(batch.columns()))?;
            let mut block =
                Vec::with_capacity(row_bytes.map_or_else(|| batch_bytes(&batch) as usize, |each| each * rows));
            let is_first = is_empty && self.is_array;
            is_empty &= rows == 0;
            let records = object.records().filter(|records| records.null_count() == 0);
            // One search of all records for line ends is much quicker than one of each.
            let is_copied = records.is_some_and(|records| {
                self.lines(rows, is_first, &mut block, |row, out| out.extend_from_slice(records.value(row).as_bytes()));
                memchr_iter(b'\n', &block).count() + usize::from(is_first) == rows && memchr(b'\r', &block).is_none()
            });
            if !is_copied {
                block.clear();
                self.lines(rows, is_first, &mut block, object.in_order(rows, &self.non_finite));
            }
            row_bytes = block.len().checked_div(rows).map(|each| each + each / 16 + 1);
            blocks.push(block);
        }
        let commit = self.output.encode(blocks)?;
        Ok(Box::new(move || {
            if self.is_array && !is_empty {
                self.write(if self.has_items.swap(true, Ordering::Relaxed) { BETWEEN_ITEMS } else { b"[\n" })?;
            }
            commit()
        }))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        if self.is_array {
            self.write(if self.has_items.load(Ordering::Relaxed) { b"\n]\n" } else { b"[]\n" })?;
        }
        if self.non_finite.written.load(Ordering::Relaxed) {
            self.context.note("`NaN` and `Infinity` are written as Python writes them; for strict JSON pass `--out-opt nonfinite=null`");
        }
        self.output.finish()
    }
}
