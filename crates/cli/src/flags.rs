//! The flags that commands share, and the library values that they stand for.
//!
//! The structs have plain comments, since clap would take their documentation for the command's.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use tabgrid::core::parse_size;
use tabgrid::core::values::parse_type;
use tabgrid::{Codec, Context, Destination, Error, Query, Result, Target};

/// The hint for a missing output.
pub(crate) const OR_STANDARD_OUTPUT: &str = "name the output last, or `-` for standard output";

/// Help lists headings in the order of their first flags, and a deferred command gets the global ones before its own.
trait GlobalsLast {
    fn globals_last(self) -> Self;
}

impl GlobalsLast for clap::Command {
    fn globals_last(self) -> Self {
        let globals: Vec<_> =
            self.get_arguments().filter(|it| it.is_global_set()).map(|it| it.get_id().clone()).collect();
        // `mut_arg` puts its flag back at the end.
        globals.iter().fold(self, |command, id| command.mut_arg(id, |flag| flag))
    }
}

// What to read from the inputs, and how.
#[derive(Args, Clone, Default)]
#[command(globals_last())]
pub(crate) struct Reading {
    /// Read this group as the root; a glob reads several as one table
    #[arg(long, value_name = "PATH", help_heading = "Selection")]
    pub group: Option<String>,
    /// Only these variables, in this order, with their coordinates
    #[arg(long, visible_alias = "columns", value_name = "A,B", value_delimiter = ',', help_heading = "Selection")]
    pub vars: Vec<String>,
    /// Leave these variables out
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Selection")]
    pub drop: Vec<String>,
    /// By index, with Python's rules: time=0:10,lat=5 or -1,:,5
    #[arg(long, value_name = "INDICES", allow_hyphen_values = true, help_heading = "Selection")]
    pub slice: Option<String>,
    /// By coordinate value: time=2020-01..2020-03,lat=48.1
    #[arg(long, value_name = "VALUES", help_heading = "Selection")]
    pub sel: Vec<String>,
    /// Only the rows that meet an SQL condition
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true, help_heading = "Selection")]
    pub condition: Vec<String>,
    /// Only these row groups: -1 or 0:4,7
    #[arg(long, value_name = "INDICES", allow_hyphen_values = true, help_heading = "Selection")]
    pub row_groups: Option<String>,

    /// Give variables these types: zip=string,day=category,x=float32
    #[arg(long, value_name = "NAME=TYPE", help_heading = "Shaping")]
    pub types: Vec<String>,
    /// Rename variables or dimensions
    #[arg(long, value_name = "OLD=NEW", value_delimiter = ',', value_parser = pair, help_heading = "Shaping")]
    pub rename: Vec<(String, String)>,
    /// Add a column computed in SQL: "band=zip - zip % 100"
    #[arg(long, value_name = "NAME=SQL", value_parser = pair, help_heading = "Shaping")]
    pub with: Vec<(String, String)>,
    /// Apply CF packing, fill values and times
    #[arg(long, help_heading = "Shaping")]
    pub decode: bool,
    /// The dimension that several grids are joined or appended along
    #[arg(long, value_name = "NAME", help_heading = "Shaping")]
    pub dim: Option<String>,
    /// Make a grid of a table, with these columns as coordinates
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Shaping")]
    pub dims: Vec<String>,

    /// The inputs' format, where their bytes and names do not show it
    #[arg(long, value_name = "FORMAT", help_heading = "Reading")]
    pub from: Option<String>,
    /// An option of the inputs' format; `tabgrid formats` lists them
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, help_heading = "Reading")]
    pub in_opt: Vec<(String, String)>,
}

// How to write the output.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Writing", globals_last())]
pub(crate) struct Writing {
    /// The output's format, where its name does not show it
    #[arg(long, value_name = "FORMAT")]
    pub to: Option<String>,
    /// none, snappy, lz4, gzip[:N], zstd[:N], blosc-lz4[:N] or blosc-zstd[:N]
    #[arg(long, value_name = "CODEC")]
    pub compression: Option<String>,
    /// The shape or size of chunks: time=1,lat=100 or 1,100 or 8MB
    #[arg(long, value_name = "SHAPE", allow_hyphen_values = true)]
    pub chunks: Option<String>,
    /// Start a new row group after this many rows
    #[arg(long, value_name = "N")]
    pub row_group_rows: Option<u64>,
    /// Start a new row group whenever these columns change
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub row_group_by: Vec<String>,
    /// An option of the output's format; `tabgrid formats` lists them
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub out_opt: Vec<(String, String)>,
    /// Replace an existing output
    #[arg(long)]
    pub overwrite: bool,
    /// Accept the loss of what the output cannot hold, and list it
    #[arg(long)]
    pub lossy: bool,
}

// The arguments of a command that writes a new output or rewrites its inputs.
#[derive(Args)]
pub(crate) struct Rewriting {
    /// Files, globs, folders or URLs, and then the output; `-` is standard input or output
    #[arg(required = true, value_name = "IN... OUT")]
    pub paths: Vec<String>,
    /// Rewrite the inputs themselves, each in its own format: all of them change, or none
    #[arg(long)]
    pub in_place: bool,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    writing: Writing,
}

// What the command may use.
#[derive(Args)]
#[command(next_help_heading = "Running")]
pub(crate) struct Running {
    /// The most memory to use, such as 512MB [default: half of what the process may use]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
    /// [default: all cores, or as many as --memory can feed]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Where data that does not fit in memory goes [default: $TMPDIR]
    #[arg(long, global = true, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
    /// Print no notes and no progress
    #[arg(long, short, global = true)]
    quiet: bool,
}

fn pair(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').ok_or_else(|| Error::usage(format!("`{text}` has no `=`")))?;
    Ok((name.trim().into(), value.into()))
}

/// Splits at the commas that are not inside brackets, as in `price=decimal(9, 2),n=int8`.
fn split_outside_brackets(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    text.split(move |character| {
        depth += i32::from("([<".contains(character)) - i32::from(")]>".contains(character));
        character == ',' && depth <= 0
    })
}

impl Reading {
    pub fn query(&self, inputs: &[String]) -> Result<Query> {
        let Self {
            group,
            vars,
            drop,
            slice,
            sel,
            condition,
            row_groups,
            types,
            rename,
            with,
            decode,
            dim,
            dims,
            from,
            in_opt,
        } = self.clone();
        let types = types.iter().flat_map(|text| split_outside_brackets(text));
        let types = types
            .map(|text| pair(text).and_then(|(name, type_name)| Ok((name, parse_type(&type_name)?))))
            .collect::<Result<_>>()?;
        let sel = (!sel.is_empty()).then(|| sel.join(","));
        let condition = condition.into_iter().reduce(|all, next| format!("({all}) AND ({next})"));
        let options = in_opt.into_iter().collect();
        Ok(Query {
            group,
            vars,
            drop,
            slice,
            sel,
            condition,
            row_groups,
            types,
            rename,
            with,
            decode,
            dim,
            dims,
            from,
            options,
            ..Query::new(inputs)
        })
    }
}

impl Writing {
    pub fn target(&self, path: &str) -> Result<Target> {
        let Self { to, compression, chunks, row_group_rows, row_group_by, out_opt, overwrite, lossy } = self.clone();
        let compression = compression.as_deref().map(Codec::parse_choice).transpose()?;
        let options = out_opt.into_iter().collect();
        Ok(Target {
            path: path.into(),
            to,
            compression,
            chunks,
            row_group_rows,
            row_group_by,
            options,
            overwrite,
            lossy,
        })
    }
}

impl Rewriting {
    /// What to read and where it goes. `hint` is the help for a missing output.
    pub fn resolve(&self, hint: &str) -> Result<(Query, Destination)> {
        if self.in_place {
            return Ok((self.reading.query(&self.paths)?, Destination::InPlace(self.writing.target("")?)));
        }
        let (inputs, output) = inputs_and_output(&self.paths, hint)?;
        Ok((self.reading.query(inputs)?, Destination::New(self.writing.target(output)?)))
    }
}

impl Running {
    pub fn context(&self, is_remote: bool) -> Context {
        let default = self.memory.map_or_else(tabgrid::default_context, Context::with_memory);
        let default = if is_remote { default.for_network() } else { default };
        Context {
            threads: self.threads.map_or(default.threads, NonZeroUsize::get),
            temp_dir: self.temp_dir.clone().unwrap_or(default.temp_dir.clone()),
            observer: (!self.quiet).then(|| Arc::new(crate::progress::Terminal::default()) as _),
            ..default
        }
    }
}

/// Splits `IN... OUT` into the inputs and the output. `hint` is the help for a missing output.
pub(crate) fn inputs_and_output<'a>(paths: &'a [String], hint: &str) -> Result<(&'a [String], &'a str)> {
    match paths.split_last() {
        Some((output, inputs)) if !inputs.is_empty() => Ok((inputs, output)),
        _ => Err(Error::usage("an input and an output are needed").help(hint)),
    }
}
