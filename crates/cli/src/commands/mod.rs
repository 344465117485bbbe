//! The commands' arguments. Each runs one library call and prints its result.
//!
//! Only the command that is run has its arguments defined, so each one's summary stands on its variant.

mod advise;
mod convert;
mod edit;
mod inspect;
mod large;
#[cfg(feature = "plot")]
mod plot;
mod shell;
#[cfg(feature = "sql")]
mod sql;

use clap::Subcommand;
use tabgrid::{Context, Result};

/// How a command that did not fail ended.
#[derive(Clone, Copy)]
pub(crate) enum Status {
    Done = 0,
    /// `diff` or `check` found something.
    Found = 1,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    #[command(flatten)]
    Inspect(inspect::Command),
    /// Copy data into any format, with a selection and a layout
    Convert(convert::Convert),
    #[command(flatten)]
    Edit(edit::Command),
    #[command(flatten)]
    Large(large::Command),
    /// Run SQL over any supported paths; without --out, print a table on a terminal and CSV elsewhere
    #[cfg(feature = "sql")]
    Sql(sql::Sql),
    /// Try formats, codecs and layouts on a sample of the data, and recommend one
    Advise(advise::Advise),
    /// Draw a line, histogram or map, in the terminal or as PNG or SVG
    #[cfg(feature = "plot")]
    Plot(plot::Plot),
    #[command(flatten)]
    Shell(shell::Command),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Status> {
        match self {
            Self::Inspect(command) => return command.run(context),
            Self::Convert(command) => command.run(context)?,
            Self::Edit(command) => command.run(context)?,
            #[cfg(feature = "sql")]
            Self::Sql(command) => command.run(context)?,
            Self::Advise(command) => command.run(context)?,
            #[cfg(feature = "plot")]
            Self::Plot(command) => command.run(context)?,
            Self::Shell(command) => command.run()?,
            Self::Large(command) => command.run(context)?,
        }
        Ok(Status::Done)
    }
}
