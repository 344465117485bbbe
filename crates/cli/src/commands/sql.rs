//! `sql`.

use std::io::IsTerminal;

use clap::Args;
use tabgrid::{Context, End, Query, Result};

use crate::flags::{Reading, Writing};
use crate::print;

/// The most rows that are laid out on a terminal.
const SHOWN_ROWS: u64 = 1000;

#[derive(Args)]
#[command(after_help = "\
Examples:
  tabgrid sql \"SELECT lat, avg(t2m) AS mean FROM 'era5.nc' GROUP BY lat ORDER BY lat\"
  tabgrid sql \"SELECT * FROM 'logs/*.csv' JOIN 'hosts.parquet' USING (host)\" --out joined.parquet")]
pub(crate) struct Sql {
    /// A query whose tables are quoted paths, globs, folders or URLs
    query: String,
    /// Write the result here
    #[arg(long, short, value_name = "OUT")]
    out: Option<String>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    writing: Writing,
}

impl Sql {
    pub fn run(self, context: &Context) -> Result<()> {
        let (reading, mut target) =
            (self.reading.query(&[])?, self.writing.target(self.out.as_deref().unwrap_or("-"))?);
        if self.out.is_none() && target.to.is_none() && std::io::stdout().is_terminal() {
            let answer = Query::of(tabgrid::open_sql(&self.query, &reading, context)?.source);
            return print::previews(&tabgrid::show(&answer, End::Head(SHOWN_ROWS), context)?);
        }
        if target.path == "-" {
            target.to.get_or_insert_with(|| "csv".into());
        }
        print::written(&tabgrid::sql(&self.query, &reading, &target, context)?, context);
        Ok(())
    }
}
