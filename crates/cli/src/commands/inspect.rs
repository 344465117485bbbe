//! The commands that only look.

use clap::{Args, Subcommand};
use tabgrid::{Context, End, Query, Result, Tolerance};

use super::Status;
use crate::flags::Reading;
use crate::print::{self, counted, safe};

#[derive(Args)]
pub(crate) struct Inputs {
    /// Files, globs, folders or URLs, read as one dataset; `-` is standard input
    #[arg(required = true, value_name = "IN")]
    paths: Vec<String>,
    #[command(flatten)]
    reading: Reading,
}

impl Inputs {
    pub fn query(&self) -> Result<Query> {
        self.reading.query(&self.paths)
    }
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// List the formats built in, what each can do, and its options
    #[command(after_help = "Examples:\n  tabgrid formats\n  tabgrid formats csv\n  tabgrid formats --json")]
    Formats {
        /// Show this format's options
        name: Option<String>,
        #[arg(long)]
        json: bool,
    },
    /// Show groups, dimensions, variables, attributes and layout, without values
    #[command(after_help = "Examples:\n  tabgrid info era5.nc\n  tabgrid info shards/ --json")]
    Info {
        #[command(flatten)]
        inputs: Inputs,
        #[arg(long)]
        json: bool,
    },
    /// Show values, laid out for a person
    #[command(
        after_help = "Examples:\n  tabgrid show visits.parquet --tail 5\n  tabgrid show era5.nc --vars t2m --sel lat=48.9,lon=2.3"
    )]
    Show {
        #[command(flatten)]
        inputs: Inputs,
        /// The first N rows
        #[arg(long, value_name = "N", default_value_t = 20)]
        head: u64,
        /// The last N rows
        #[arg(long, value_name = "N", conflicts_with = "head")]
        tail: Option<u64>,
    },
    /// Count, nulls, min, max, mean and standard deviation of each variable
    #[command(
        after_help = "Examples:\n  tabgrid stats era5.nc --vars t2m\n  tabgrid stats sensor.parquet --from-metadata --json"
    )]
    Stats {
        #[command(flatten)]
        inputs: Inputs,
        #[arg(long)]
        json: bool,
        /// Use only the statistics that the file stores, and read no values
        #[arg(long)]
        from_metadata: bool,
    },
    /// Compare structure, attributes and values, across formats; exit with 1 if they differ
    #[command(
        after_help = "Examples:\n  tabgrid diff era5.nc era5.zarr\n  tabgrid diff old.csv new.parquet --rtol 1e-6 --json"
    )]
    Diff {
        a: String,
        b: String,
        #[arg(long)]
        json: bool,
        /// Numbers this far apart are the same
        #[arg(long, value_name = "X", default_value_t = 0.0)]
        atol: f64,
        /// Numbers this share of B's apart are the same
        #[arg(long, value_name = "X", default_value_t = 0.0)]
        rtol: f64,
        #[command(flatten)]
        reading: Reading,
    },
    /// Undo an interrupted edit, read everything and name what is damaged; exit with 1 if anything is
    #[command(after_help = "Examples:\n  tabgrid check run.zarr\n  tabgrid check 'archive/*.nc' --json")]
    Check {
        #[command(flatten)]
        inputs: Inputs,
        #[arg(long)]
        json: bool,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Status> {
        match self {
            Self::Formats { json: true, .. } => print::json(&tabgrid::describe_formats())?,
            Self::Formats { name, .. } => print::formats(name.as_deref())?,
            Self::Info { inputs, json: true } => {
                print::json(&tabgrid::info_json(&tabgrid::info(&inputs.query()?, context)?)?)?
            }
            Self::Info { inputs, .. } => print::tree(&tabgrid::info(&inputs.query()?, context)?)?,
            Self::Show { inputs, head, tail } => {
                print::previews(&tabgrid::show(&inputs.query()?, tail.map_or(End::Head(head), End::Tail), context)?)?
            }
            Self::Stats { inputs, json, from_metadata } => {
                let all = if from_metadata { tabgrid::stats_from_metadata } else { tabgrid::stats }(
                    &inputs.query()?,
                    context,
                )?;
                if json {
                    print::json(&all.iter().map(|(path, it)| (path.clone(), it.to_json())).collect())
                } else {
                    print::stats(&all)
                }?;
            }
            Self::Diff { a, b, json, atol, rtol, reading } => {
                let found = tabgrid::diff(
                    &reading.query(&[a])?,
                    &reading.query(&[b])?,
                    Tolerance { absolute: atol, relative: rtol },
                    context,
                )?;
                let document = || serde_json::json!({"equal": found.is_empty(), "differences": found.iter().map(|it| it.to_json()).collect::<Vec<_>>()});
                let line = |it: &tabgrid::Difference| {
                    safe(&format!("{}: {}", if it.path.is_empty() { "/" } else { &it.path }, it.message)).into_owned()
                };
                let printed = if json { print::json(&document()) } else { print::lines(found.iter().map(line)) };
                if found.is_empty() && !json {
                    context.note("no differences");
                }
                return verdict(found.is_empty(), printed);
            }
            Self::Check { inputs, json } => {
                let checked = tabgrid::check(&inputs.query()?, context)?;
                return verdict(
                    checked.problems.is_empty(),
                    if json { print::json(&checked.to_json()) } else { print_check(&checked) },
                );
            }
        }
        Ok(Status::Done)
    }
}

/// A finding stays one even if nobody reads it to the end.
fn verdict(is_clean: bool, printed: Result<()>) -> Result<Status> {
    match printed {
        Err(error) if error.kind() != tabgrid::ErrorKind::Io(std::io::ErrorKind::BrokenPipe) => Err(error),
        _ => Ok(if is_clean { Status::Done } else { Status::Found }),
    }
}

fn print_check(checked: &tabgrid::Checked) -> Result<()> {
    let problems = checked.problems.iter().flat_map(|problem| problem.lines()).map(|line| safe(line).into_owned());
    let absent = checked
        .absent_chunks
        .iter()
        .map(|(path, count)| format!("{}: {} absent, read as the fill value", safe(path), counted(*count, "chunk")));
    let outcome =
        if checked.problems.is_empty() { "ok".into() } else { counted(checked.problems.len() as u64, "problem") };
    let summary = format!(
        "{outcome}: {}, {}",
        counted(checked.files as u64, "file"),
        counted(checked.variables as u64, "variable")
    );
    print::lines(problems.chain(absent).chain([summary]))
}
