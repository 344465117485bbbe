//! The commands that only look.

use clap::{Args, Subcommand};
use tabgrid::{Context, Query, Result};

use super::Status;
use crate::flags::Reading;
use crate::print;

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
        }
        Ok(Status::Done)
    }
}
