//! `advise`, and its advice for a person.

use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use console::style;
use tabgrid::core::size_text;
use tabgrid::{Access, Advice, AdviseOptions, Candidate, Context, Error, Result, seconds_text};

use super::inspect::Inputs;
use crate::print::{self, Table, safe};

#[derive(Args)]
#[command(after_help = "\
Examples:
  tabgrid advise visits.csv --access columns
  tabgrid advise era5.nc --vars t2m --access series --all
  tabgrid advise 'logs/*.jsonl' --json")]
pub(crate) struct Advise {
    /// The read that matters most [default: reading everything]
    #[arg(long, value_parser = PossibleValuesParser::new(Access::ALL.map(Access::name)).try_map(|name| name.parse::<Access>()))]
    access: Option<Access>,
    /// About how long to measure for
    #[arg(long, value_name = "N", default_value_t = AdviseOptions::default().time.as_secs_f64())]
    seconds: f64,
    /// List every codec and layout, not only the best of each format
    #[arg(long)]
    all: bool,
    /// Print every figure as JSON
    #[arg(long)]
    json: bool,
    /// Also write a page with charts
    #[cfg(feature = "plot")]
    #[arg(long, value_name = "FILE.html")]
    report: Option<String>,
    /// Replace an existing report
    #[cfg(feature = "plot")]
    #[arg(long, requires = "report")]
    overwrite: bool,
    #[command(flatten)]
    inputs: Inputs,
}

impl Advise {
    pub fn run(self, context: &Context) -> Result<()> {
        let advice = self.advice(context)?;
        if self.json { print::json(&advice.to_json()) } else { print::lines(lines(&advice, self.all)) }
    }

    fn advice(&self, context: &Context) -> Result<Advice> {
        let time =
            Duration::try_from_secs_f64(self.seconds).map_err(|error| Error::usage(format!("`--seconds`: {error}")))?;
        let advise = || tabgrid::advise(&self.inputs.query()?, &AdviseOptions { access: self.access, time }, context);
        #[cfg(feature = "plot")]
        if let Some(path) = &self.report {
            let advice = tabgrid::write_report(path, self.overwrite, context, advise)?;
            context.note(format!("wrote {}", tabgrid::storage::display_name(path)));
            return Ok(advice);
        }
        advise()
    }
}

fn lines(advice: &Advice, all: bool) -> Vec<String> {
    let shown = if all { advice.candidates.iter().collect() } else { advice.best_of_each_format() };
    let mut lines = table(advice, &shown).lines("");
    let mut section = |heading: &str, items: &[String]| {
        if !items.is_empty() {
            lines.extend([String::new(), style(safe(heading)).bold().to_string()]);
            lines.extend(items.iter().map(|item| format!("  {}", safe(item))));
        }
    };
    section("Does not fit", &advice.unfit.iter().map(|it| format!("{}: {}", it.format, it.reason)).collect::<Vec<_>>());
    section("Method", &advice.method().split_inclusive(". ").map(|it| it.trim_end().into()).collect::<Vec<_>>());
    section(&format!("About {}", advice.input), &advice.findings);
    section(&format!("Use {}", advice.choice().label()), &advice.reasons());
    lines.extend(advice.choice().command.iter().flat_map(|command| [String::new(), format!("  {}", safe(command))]));
    lines
}

fn table(advice: &Advice, candidates: &[&Candidate]) -> Table {
    let header = ["format", "cost", "on disk", "in memory", "write", "read"].into_iter();
    let header = header.chain(advice.access.map(Access::name)).chain(["can", "drawbacks"]);
    let numbers = 5 + usize::from(advice.access.is_some());
    let mut table = Table::new(header).aligned_right((0..=numbers).map(|column| column > 0));
    for candidate in candidates {
        let (measures, holds) = (&candidate.measures, &candidate.holds);
        let mut row = vec![candidate.label(), format!("{:.2}", candidate.cost)];
        row.extend([measures.disk_bytes, measures.memory_bytes].map(size_text));
        row.extend([measures.write_seconds, measures.read_seconds].map(seconds_text));
        row.extend(advice.access.map(|_| seconds_text(measures.access_seconds)));
        let can = [holds.appends.then_some("append"), holds.partial_reads.then_some("partial")];
        row.extend([can.into_iter().flatten().collect::<Vec<_>>().join(" "), candidate.drawbacks()]);
        table.push(row);
    }
    table
}
