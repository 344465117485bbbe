//! `dedup`, `sort`, `join`, `split` and `shrink`.

use clap::Subcommand;
use tabgrid::{Context, Result};

#[derive(Subcommand)]
pub(crate) enum Command {}

impl Command {
    pub fn run(self, _context: &Context) -> Result<()> {
        match self {}
    }
}
