//! `plot`.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tabgrid::{Context, Error, PlotKind, PlotOptions, Result};

use super::inspect::Inputs;
use crate::print;

/// The most columns and rows of the terminal that a chart takes.
const LARGEST: (usize, usize) = (140, 32);

#[derive(Args)]
#[command(after_help = "\
Examples:
  tabgrid plot era5.nc --vars t2m --sel lat=48.9,lon=2.3
  tabgrid plot era5.nc --vars t2m --slice time=-1 --out latest.png
  tabgrid plot sensor.parquet --vars inside,outside --out lines.svg
  tabgrid plot visits.csv --vars age --kind histogram")]
pub(crate) struct Plot {
    /// [default: a line for one dimension, a map for two, a histogram for more]
    #[arg(long, value_parser = PossibleValuesParser::new(PlotKind::ALL.map(PlotKind::name)).try_map(|name| name.parse::<PlotKind>()))]
    kind: Option<PlotKind>,
    /// The variable along a line [default: the coordinate, or a table's first column of times]
    #[arg(long, value_name = "NAME")]
    x: Option<String>,
    /// Write a .png or .svg file
    #[arg(long, short, value_name = "FILE")]
    out: Option<String>,
    /// The picture's size in pixels [default: 960x540]
    #[arg(long, value_name = "WxH", value_parser = size, requires = "out")]
    size: Option<(u32, u32)>,
    /// Replace an existing picture
    #[arg(long, requires = "out")]
    overwrite: bool,
    #[command(flatten)]
    inputs: Inputs,
}

fn size(text: &str) -> Result<(u32, u32)> {
    let sides = text.split_once('x').and_then(|(width, height)| width.parse().ok().zip(height.parse().ok()));
    sides.ok_or_else(|| Error::usage("write it as 1200x800"))
}

impl Plot {
    pub fn run(self, context: &Context) -> Result<()> {
        let Self { kind, x, out, size, overwrite, inputs } = self;
        let options = PlotOptions { kind, x, out, overwrite, size: size.unwrap_or(PlotOptions::default().size) };
        let chart = tabgrid::plot(&inputs.query()?, &options, context)?;
        if let Some(out) = &options.out {
            context.note(format!("wrote {} ({})", tabgrid::storage::display_name(out), chart.kind().name()));
            return Ok(());
        }
        let (rows, columns) = console::Term::stdout().size();
        let (columns, rows) = (LARGEST.0.min(columns.into()), LARGEST.1.min(rows.saturating_sub(1).into()));
        print::lines([chart.to_text(columns, rows, console::colors_enabled())])
    }
}
