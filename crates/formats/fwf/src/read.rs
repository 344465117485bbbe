//! Opens fixed-width text. Without `widths` or a ruler, finding the columns takes a pass over every line, since
//! any line may fill what looks like a gap.

use std::sync::Arc;

use tabgrid_core::{Context, Error, Input, OptionDoc, ReadOptions, Result, Source, pipeline};
use tabgrid_infer::Spelling;
use tabgrid_infer::lines::{Chunk, Cutting, Lines, Outline, Records, Run, TextFile, TextTable, Top, as_utf8};

use crate::columns::{self, Ink};
use crate::split::Positions;

pub(crate) const OPTIONS: &[OptionDoc] = &[
    ("widths", "the characters in each column, as `8,3,12`"),
    Top::HEADER,
    Top::NAMES,
    Top::SKIP,
    Spelling::NA,
    Spelling::DECIMAL,
    Spelling::THOUSANDS,
    Spelling::DATES,
    TextFile::ENCODING,
];

/// The line of names.
#[derive(Default)]
struct Header {
    line: String,
    /// The columns' edges, if a ruler follows it.
    ruled: Option<Vec<usize>>,
    /// The bytes up to the first row.
    length: u64,
}

pub(crate) fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let (file, top) = (TextFile::open(input, &options.options)?, Top::from_options(&options.options)?);
    let offset = file.after_lines(top.skip.unwrap_or(0))?;
    let header = top.has_header().unwrap_or(true).then(|| Header::read(&file, offset)).transpose()?;
    let start = offset + header.as_ref().map_or(0, |header| header.length);
    let edges = match (options.options.get("widths"), header.as_ref().and_then(|header| header.ruled.clone())) {
        (Some(widths), _) => edges_of(widths)?,
        (None, Some(edges)) => edges,
        (None, None) => {
            let (names, rows) = (header.as_ref().map(|it| Ink::of(&it.line)), ink_of(&file, start, &options.context)?);
            let width = rows.width().max(names.as_ref().map_or(0, Ink::width));
            [columns::starts(names.as_ref(), &rows), vec![width]].concat()
        }
    };
    let (count, splitter) = (edges.len() - 1, Positions { edges });
    let cut = |Header { line, .. }| {
        let mut cells = Vec::new();
        let outcome = splitter.cells(line.as_bytes(), 0..line.len(), |cell| cells.push(line[cell].to_owned()));
        outcome.map(|()| cells).map_err(|fault| file.locate(offset, fault))
    };
    let found = header.map(cut).transpose()?;
    let names = top.names(&file, offset, found.as_ref().map(|it| it.iter().map(String::as_bytes).collect()), count)?;
    if names.len() != count {
        return Err(
            Error::usage(format!("there are {} names for {count} columns", names.len())).help("give `widths` as well")
        );
    }
    let spelling = Spelling::from_options(&options.options)?;
    let table = TextTable::open(Outline { file, start, names, splitter: Arc::new(splitter), spelling }, options)?;
    table.explain_text(&options.context);
    Ok(Arc::new(table.with_typed_text(false)))
}

impl Header {
    fn read(file: &TextFile, offset: u64) -> Result<Self> {
        file.examine(offset, &mut |text, is_end| {
            let mut lines = Lines::of(text, is_end).skip_while(|(line, _)| text[line.clone()].trim_ascii().is_empty());
            let (first, second) = (lines.next(), lines.next());
            let Some((line, next)) = first.filter(|_| is_end || second.is_some()) else {
                return Ok(is_end.then(Self::default));
            };
            let line = as_utf8(&text[line.clone()]).map_err(|fault| file.locate(offset + line.start as u64, fault))?;
            let ruler = second.and_then(|(ruler, next)| {
                let starts = columns::starts_by_ruler(str::from_utf8(&text[ruler.clone()]).ok()?)?;
                Some(([starts, vec![ruler.len().max(line.chars().count())]].concat(), next))
            });
            let length = ruler.as_ref().map_or(next, |(_, next)| *next) as u64;
            Ok(Some(Self { line: line.into(), ruled: ruler.map(|(edges, _)| edges), length }))
        })
    }
}

fn edges_of(widths: &str) -> Result<Vec<usize>> {
    let mut edges = vec![0];
    for width in widths.split(',') {
        let width = width.trim().parse::<std::num::NonZeroU32>();
        let width =
            width.map_err(|_| Error::usage(format!("option `widths={widths}`: give numbers above 0, as `8,3,12`")))?;
        edges.push(edges[edges.len() - 1] + width.get() as usize);
    }
    Ok(edges)
}

fn ink_of(file: &TextFile, from: u64, context: &Context) -> Result<Ink> {
    const CHUNK: usize = 256 << 10;
    let bytes = file.run_bytes(context, context.part_bytes().min(8 << 20));
    let runs = file.runs(Cutting { from, bytes, records: Arc::new(Lines), exact: false })?;
    let look = |mut run: Run| {
        let mut ink = Ink::default();
        let mut take = |chunk: &Chunk| {
            let whole = if chunk.is_end { chunk.text.len() } else { Lines.whole(&chunk.text) };
            let text = as_utf8(&chunk.text[..whole])?;
            Lines::of(text.as_bytes(), true).for_each(|(line, _)| ink.add(0, &text[line]));
            Ok(whole)
        };
        while run.next_chunk(CHUNK, &mut take)?.is_some() {}
        Ok(ink)
    };
    let mut all = Ink::default();
    pipeline::run(context, runs, look, |ink| {
        all.merge(0, &ink);
        Ok(())
    })?;
    Ok(all)
}
