//! The commands' arguments. Each runs one library call and prints its result.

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
pub(crate) use edit::Command as Edit;
use tabgrid::{Context, Result};

/// How a command that did not fail ended.
#[derive(Clone, Copy)]
pub(crate) enum Status {
    Done = 0,
    /// `diff` or `check` found something.
    Found = 1,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Inspect(inspect::Command),
    Convert(convert::Convert),
    #[command(flatten)]
    Edit(Edit),
    #[command(flatten)]
    Large(large::Command),
    #[cfg(feature = "sql")]
    Sql(sql::Sql),
    Advise(advise::Advise),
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
