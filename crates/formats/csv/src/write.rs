//! Creates delimited text and appends to it.

use std::path::Path;

use tabgrid_core::{
    Batches, Change, Commit, Group, Options, Output, Result, Sink, WriteOptions, pipeline, unique_names,
};
use tabgrid_infer::lines::{Page, TextOutput};

use crate::dialect::Dialect;
use crate::encode::Encoder;
use crate::heading::Heading;
use crate::read::DETAIL;

struct Writer {
    encoder: Encoder,
    output: TextOutput,
}

pub(crate) fn create<const USUAL_DELIMITER: u8>(
    output: &Output,
    table: &Group,
    options: &WriteOptions,
) -> Result<Box<dyn Sink>> {
    let settings = &options.options;
    let dialect = Dialect::from_options(settings, USUAL_DELIMITER)?;
    let (encoder, mut top) = (Encoder::new(dialect.clone(), table), Page::default());
    if settings.parse("bom")?.unwrap_or(false) {
        top.extend("\u{feff}".as_bytes());
    }
    if settings.parse("header")?.unwrap_or(true) && !table.variables.is_empty() {
        match settings.get("header_line").filter(|line| names_columns(line, &dialect, table)) {
            Some(line) => top.extend([settings.get("preamble").unwrap_or_default(), line].concat().as_bytes()),
            None => top.extend(&encoder.header()?),
        }
        top.extend(dialect.line_end.as_bytes());
    }
    let output = TextOutput::create(output)?;
    output.encode(top.into_blocks())?()?;
    Ok(Box::new(Writer { encoder, output }))
}

/// New rows follow the target's own dialect.
pub(crate) fn edit(
    path: &Path,
    table: &Group,
    change: &Change,
    options: &WriteOptions,
) -> Result<Option<Box<dyn Sink>>> {
    if !matches!(change, Change::AppendRows { .. }) || table.variables.is_empty() {
        return Ok(None);
    }
    let own = table.details.iter().filter_map(|(key, value)| Some((key.strip_prefix(DETAIL)?, value)));
    let settings: Options = options.options.iter().chain(own).collect();
    let dialect = Dialect::from_options(&settings, b',')?;
    let output = TextOutput::append(path, table, dialect.line_end, &options.context)?;
    Ok(Some(Box::new(Writer { encoder: Encoder::new(dialect, table), output })))
}

fn names_columns(line: &str, dialect: &Dialect, table: &Group) -> bool {
    let heading = Heading::of(line.as_bytes(), true, dialect.syntax, true);
    let [row] = &heading.rows[..] else { return false };
    let names = unique_names(row.cells.iter().map(|cell| String::from_utf8_lossy(&cell.text).into_owned()));
    !heading.is_broken && names.iter().eq(table.variables.iter().map(|variable| &variable.name))
}

impl Sink for Writer {
    fn encode_rows(&self, _group: &str, batches: Batches) -> Result<Commit<'_>> {
        let mut batches = batches.fuse();
        // Threads with no part left print the rest. A packed file's members would then depend on when that was.
        let mut page = Page::default();
        while (self.output.is_packed() || !pipeline::has_spare())
            && let Some(batch) = batches.next()
        {
            self.encoder.rows(&batch?, &mut page)?;
        }
        let rest = pipeline::map_on_spare(batches, |batch| {
            let mut page = Page::default();
            self.encoder.rows(&batch?, &mut page).map(|()| page)
        })?;
        self.output.encode([page].into_iter().chain(rest).flat_map(Page::into_blocks).collect())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.output.finish()
    }
}
