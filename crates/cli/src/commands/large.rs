//! `dedup`, `sort`, `join`, `split` and `shrink`.

use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use tabgrid::core::values::type_name;
use tabgrid::core::{parse_size, size_text};
use tabgrid::{Context, DedupOptions, Destination, JoinOptions, Matches, Result, SortKey, SplitBy, Written};

use crate::flags::{Reading, Rewriting, Writing, inputs_and_output};
use crate::print::{self, Table, counted};

/// The hint for a missing output.
const OR_IN_PLACE: &str = "name the output last, or pass `--in-place`";

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Drop repeated rows, across files too, and keep the order of the rest
    Dedup(Dedup),
    /// Sort rows; ties keep their order, and missing values come last
    Sort(Sort),
    /// Join two tables on equal keys: the left columns, then the right's other columns
    Join(Join),
    /// Cut a table into a folder of files, or into the nested groups of an HDF5 file
    Split(Split),
    /// Narrow types without changing a value, and report the memory that it saves
    Shrink(Shrink),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Dedup(command) => command.run(context),
            Self::Sort(command) => command.run(context),
            Self::Join(command) => command.run(context),
            Self::Split(command) => command.run(context),
            Self::Shrink(command) => command.run(context),
        }
    }
}

fn print_written(written: &[Written], context: &Context) {
    match written {
        [only] => print::written(only, context),
        _ => context.note(format!("rewrote {}", counted(written.len() as u64, "file"))),
    }
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  tabgrid dedup export.jsonl unique.jsonl
  tabgrid dedup events.csv latest.csv --by id --keep last
  tabgrid dedup chunks/ --in-place --memory 1GB")]
pub(crate) struct Dedup {
    /// The columns that make rows equal [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    by: Vec<String>,
    /// Which of several equal rows stays
    #[arg(long, value_enum, default_value = "first")]
    keep: Keep,
    #[command(flatten)]
    files: Rewriting,
}

#[derive(Clone, Copy, ValueEnum)]
enum Keep {
    First,
    Last,
}

impl Dedup {
    fn run(self, context: &Context) -> Result<()> {
        let (query, to) = self.files.resolve(OR_IN_PLACE)?;
        let keep = match self.keep {
            Keep::First => tabgrid::Keep::First,
            Keep::Last => tabgrid::Keep::Last,
        };
        let done = tabgrid::dedup(&query, &to, &DedupOptions { by: self.by, keep }, context)?;
        context.note(format!(
            "dropped {} of {}",
            counted(done.dropped, "duplicate"),
            counted(done.kept + done.dropped, "row")
        ));
        print_written(&done.written, context);
        Ok(())
    }
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  tabgrid sort visits.csv sorted.csv --by zip,amount:desc
  tabgrid sort 'logs/*.parquet' all.parquet --by time --memory 2GB
  tabgrid sort sensor.parquet --in-place --by time")]
pub(crate) struct Sort {
    /// The columns to sort by; NAME:desc descends
    #[arg(long, required = true, value_name = "A,B:desc", value_delimiter = ',')]
    by: Vec<String>,
    #[command(flatten)]
    files: Rewriting,
}

impl Sort {
    fn run(self, context: &Context) -> Result<()> {
        let (query, to) = self.files.resolve(OR_IN_PLACE)?;
        let by: Vec<SortKey> = self.by.iter().map(|key| key.as_str().into()).collect();
        print_written(&tabgrid::sort(&query, &to, &by, context)?, context);
        Ok(())
    }
}

#[derive(Args)]
#[command(after_help = "\
--from, --in-opt, --types and --decode apply to both tables. --group, --slice, --sel and --row-groups apply to the left
table, and --vars, --drop, --where, --with, --rename and --dims to the result.

Examples:
  tabgrid join cases.csv exposure.parquet joined.parquet --on zip,year --how left
  tabgrid join orders.csv customers.csv unknown.csv --on customer=id --how anti")]
pub(crate) struct Join {
    /// A file, glob, folder or URL
    left: String,
    /// The same; it is held in memory if it fits, so name the smaller table here
    right: String,
    /// The output; `-` is standard output
    out: String,
    /// The key columns; LEFT=RIGHT pairs two names. Null keys never match
    #[arg(long, required = true, value_name = "A,B=C", value_delimiter = ',')]
    on: Vec<String>,
    /// Which rows to give
    #[arg(long, value_enum, default_value = "inner")]
    how: How,
    /// Added to the name of a right column that the left table has too
    #[arg(long, default_value = "_right", allow_hyphen_values = true)]
    suffix: String,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    writing: Writing,
}

#[derive(Clone, Copy, ValueEnum)]
enum How {
    Inner,
    Left,
    Right,
    #[value(alias = "outer")]
    Full,
    Semi,
    Anti,
}

impl Join {
    fn run(self, context: &Context) -> Result<()> {
        let how = match self.how {
            How::Inner => tabgrid::How::Inner,
            How::Left => tabgrid::How::Left,
            How::Right => tabgrid::How::Right,
            How::Full => tabgrid::How::Full,
            How::Semi => tabgrid::How::Semi,
            How::Anti => tabgrid::How::Anti,
        };
        let mut options = JoinOptions { suffix: self.suffix, ..JoinOptions::new(&self.on, how) };
        let [left, right] = options.share_flags(self.reading.query(&[self.left])?, &self.right, context)?;
        let joined = tabgrid::join(&left, &right, &self.writing.target(&self.out)?, &options, context)?;
        for (side, Matches { matched, unmatched }) in [("left", joined.left), ("right", joined.right)] {
            context.note(format!(
                "{side}: {} matched, {} unmatched",
                counted(matched, "row"),
                counted(unmatched, "row")
            ));
        }
        print::written(&joined.written, context);
        Ok(())
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("cut").required(true), after_help = "\
Examples:
  tabgrid split visits.csv shards --by year,state --to parquet
  tabgrid split export.jsonl chunks --size 5MB
  tabgrid split visits.parquet shards.h5 --by year
  tabgrid convert shards whole.parquet")]
pub(crate) struct Split {
    /// Files, globs, folders or URLs, and then the folder or `.h5` file to make
    #[arg(required = true, value_name = "IN... OUT")]
    paths: Vec<String>,
    /// One shard for each value of these columns, under names such as year=2020
    #[arg(long, group = "cut", value_name = "A,B", value_delimiter = ',')]
    by: Vec<String>,
    /// Shards of this many rows
    #[arg(long, group = "cut", value_name = "N")]
    rows: Option<u64>,
    /// Files of at most this size, such as 5MB
    #[arg(long, group = "cut", value_parser = parse_size)]
    size: Option<u64>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    writing: Writing,
}

impl Split {
    fn run(self, context: &Context) -> Result<()> {
        let (inputs, output) = inputs_and_output(&self.paths, "name the output last")?;
        let by = self.rows.map(SplitBy::Rows).or(self.size.map(SplitBy::Size)).unwrap_or(SplitBy::Columns(self.by));
        let sharded = tabgrid::split(&self.reading.query(inputs)?, &self.writing.target(output)?, &by, context)?;
        context.note(format!("made {}", counted(sharded.shards, "shard")));
        print::written(&sharded.written, context);
        Ok(())
    }
}

#[derive(Args)]
#[command(after_help = "\
With one path and no --in-place, it only reports.

Examples:
  tabgrid shrink visits.csv
  tabgrid shrink visits.csv small.parquet
  tabgrid shrink visits.parquet --in-place --json")]
pub(crate) struct Shrink {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    files: Rewriting,
}

impl Shrink {
    fn run(self, context: &Context) -> Result<()> {
        let Rewriting { paths, in_place, reading, .. } = &self.files;
        let (query, to) = match paths.len() == 1 && !in_place {
            true => (reading.query(paths)?, None),
            false => self.files.resolve(OR_IN_PLACE).map(|(query, to)| (query, Some(to)))?,
        };
        let shrunk = tabgrid::shrink(&query, to.as_ref(), context)?;
        let mut table = Table::new(["variable", "type", "memory", "new type", "new memory"])
            .aligned_right([false, false, true, false, true]);
        for it in &shrunk.variables {
            let (before, after) = (type_name(&it.before), type_name(&it.after));
            table.push([it.path.clone(), before, size_text(it.bytes_before), after, size_text(it.bytes_after)]);
        }
        let (before, after) = shrunk.bytes();
        table.push(["all", "", &size_text(before), "", &size_text(after)]);
        let report = if self.json { vec![format!("{:#}", shrunk.to_json())] } else { table.lines("") };
        match &to {
            Some(Destination::New(target)) if target.path == "-" => context.note(report.join("\n")),
            _ => print::lines(report)?,
        }
        if to.is_some() {
            print_written(&shrunk.written, context);
        }
        Ok(())
    }
}
