//! Reads the numbers as one array. Its shape takes a pass over the file, which also notes where the rows lie.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::concat;
use arrow::datatypes::DataType;
use tabgrid_core::{
    Confidence, Context, Dimension, Group, Input, OptionDoc, Probe, ReadOptions, Region, Result, Source, Variable,
    assemble,
};
use tabgrid_infer::lines::{Lines, Outline, TextFile, TextTable, Top};
use tabgrid_infer::{Dates, Spelling};

use crate::split::{Numbers, words};

pub(crate) const OPTIONS: &[OptionDoc] = &[Top::SKIP, Spelling::DECIMAL, TextFile::ENCODING];
/// Keys among a tree's details.
pub(crate) const LINE_END: &str = "text:line_end";
pub(crate) const DECIMAL: &str = "text:decimal";
const NAME: &str = "data";

struct Matrix {
    /// One column of all the numbers.
    numbers: TextTable,
    width: u64,
    tree: Group,
    context: Context,
}

pub(crate) fn sniff(probe: &Probe<'_>) -> Confidence {
    let (text, is_end) = TextFile::probed(probe);
    let cells = Lines::of(text, is_end).flat_map(|(line, _)| words(text, line));
    let mut cells = cells.take(200).map(|word| &text[word]).peekable();
    let is_number = |cell: &[u8]| str::from_utf8(cell).is_ok_and(|cell| cell.parse::<f64>().is_ok());
    if cells.peek().is_some() && cells.all(is_number) { Confidence::Likely } else { Confidence::No }
}

pub(crate) fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let file = TextFile::open(input, &options.options)?.with_random_access(&options.context)?;
    let start = file.after_lines(Top::from_options(&options.options)?.skip.unwrap_or(0))?;
    let (width, line_end) = file.examine(start, &mut |text, is_end| {
        let width = Lines::of(text, is_end).map(|(line, _)| words(text, line).count()).find(|width| *width > 0);
        Ok(width.or(is_end.then_some(1)).map(|width| (width, Lines::ending(text))))
    })?;
    let spelling =
        Spelling { missing: Some(Vec::new()), dates: Dates::Never, ..Spelling::from_options(&options.options)? };
    let mut details = file.details();
    details.set(LINE_END, line_end);
    details.set(DECIMAL, char::from(spelling.decimal.unwrap_or(b'.')));

    let outline = Outline { file, start, names: vec![NAME.into()], splitter: Arc::new(Numbers { width }), spelling };
    let settled = ReadOptions { settle_types: true, ..options.clone() };
    let mut numbers = TextTable::open(outline, &settled)?;
    let rows = numbers.tree().rows().unwrap_or(0) / width as u64;
    if !numbers.readings()[0].data_type().is_numeric() {
        numbers.force(0, &DataType::Float64);
        numbers.read_rows(&options.context, 0..rows.min(1)).map_err(|error| {
            error.help("`text` is numbers alone: pass `--in-opt skip=N` for a heading, or `--from csv` or `--from fwf`")
        })?;
    }
    let mut dimensions = vec![Dimension { unlimited: true, ..Dimension::anonymous(rows) }];
    dimensions.extend((width > 1).then(|| Dimension::anonymous(width as u64)));
    let variable = Variable::new(NAME, numbers.readings()[0].data_type().clone(), dimensions);
    let tree = Group { details, ..Group::of_variables(vec![variable]) };
    Ok(Arc::new(Matrix { numbers, width: width as u64, tree, context: options.context.clone() }))
}

impl Source for Matrix {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, _path: &str, region: &Region) -> Result<ArrayRef> {
        let rows = region[0].clone();
        let batches = self.numbers.read_rows(&self.context, rows.start * self.width..rows.end * self.width)?;
        let values = concat(&batches.iter().map(|batch| batch.column(0).as_ref()).collect::<Vec<_>>())?;
        assemble(region, &[(self.tree.variables[0].region().with(0, rows), values)])
    }
}
