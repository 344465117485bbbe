use clap::Args;
use tabgrid::{Context, Result};

use crate::flags::{Reading, Writing, inputs_and_output};
use crate::print;

/// Copy data into any format, with a selection and a layout
#[derive(Args)]
#[command(after_help = "\
Examples:
  tabgrid convert visits.csv visits.parquet
  tabgrid convert era5.nc paris.csv --vars t2m --sel lat=48.9,lon=2.3
  tabgrid convert 'daily/*.nc' series.zarr --dim time --chunks lat=16,lon=16
  tabgrid convert log.parquet --in-place --compression zstd:9")]
pub(crate) struct Convert {
    /// Files, globs, folders or URLs, and then the output; `-` is standard input or output
    #[arg(required = true, value_name = "IN... OUT")]
    paths: Vec<String>,
    /// Rewrite the input itself: merge small row groups, recompress or rechunk
    #[arg(long)]
    in_place: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    writing: Writing,
}

impl Convert {
    pub fn run(self, context: &Context) -> Result<()> {
        let written = if self.in_place {
            tabgrid::convert_in_place(&self.reading.query(&self.paths)?, &self.writing.target("")?, context)?
        } else {
            let (inputs, output) = inputs_and_output(&self.paths)?;
            tabgrid::convert(&self.reading.query(inputs)?, &self.writing.target(output)?, context)?
        };
        print::written(&written, context);
        Ok(())
    }
}
