//! `convert`.

use clap::Args;
use tabgrid::{Context, Destination, Result};

use crate::flags::{OR_STANDARD_OUTPUT, Rewriting};
use crate::print;

const IN_PLACE_HELP: &str = "Rewrite the input itself: merge small row groups, recompress or rechunk";

#[derive(Args)]
#[command(mut_args = |arg| if arg.get_id() == "in_place" { arg.help(IN_PLACE_HELP) } else { arg })]
#[command(after_help = "\
Examples:
  tabgrid convert visits.csv visits.parquet
  tabgrid convert era5.nc paris.csv --vars t2m --sel lat=48.9,lon=2.3
  tabgrid convert 'daily/*.nc' series.zarr --dim time --chunks lat=16,lon=16
  tabgrid convert log.parquet --in-place --compression zstd:9")]
pub(crate) struct Convert {
    #[command(flatten)]
    files: Rewriting,
}

impl Convert {
    pub fn run(self, context: &Context) -> Result<()> {
        let written = match self.files.resolve(OR_STANDARD_OUTPUT)? {
            (query, Destination::New(target)) => tabgrid::convert(&query, &target, context)?,
            (query, Destination::InPlace(target)) => tabgrid::convert_in_place(&query, &target, context)?,
        };
        print::written(&written, context);
        Ok(())
    }
}
