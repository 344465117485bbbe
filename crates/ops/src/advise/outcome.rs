//! What `advise` found, as data, as sentences and as JSON.

use serde_json::{Value, json};
use tabgrid_core::{Capabilities, size_text};

use super::Access;

/// The ranked candidates for one dataset.
#[derive(Clone, Debug)]
pub struct Advice {
    /// The input as messages name it.
    pub input: String,
    pub format: Option<&'static str>,
    /// The size of the input's files, where they are local.
    pub disk_bytes: Option<u64>,
    /// The size of all selected values once they are decoded.
    pub memory_bytes: u64,
    /// The share of the values in the largest sample, from 0 to 1.
    pub sampled: f64,
    /// The share of the input that the sample is spread over: 1, unless time ran out before its end.
    pub reached: f64,
    pub access: Option<Access>,
    /// The read that was weighed, such as "one map of `t2m`".
    pub read: String,
    /// Best first, and never empty.
    pub candidates: Vec<Candidate>,
    pub unfit: Vec<Unfit>,
    /// What is poor about the input's own layout.
    pub findings: Vec<String>,
}

/// One format with one codec and layout.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub format: &'static str,
    pub compression: Option<&'static str>,
    pub chunks: Option<String>,
    pub row_group_rows: Option<u64>,
    pub holds: Capabilities,
    pub measures: Measures,
    /// [`Measures::cost`] as a multiple of the recommended candidate's.
    pub cost: f64,
    /// The share of the values that it was measured on. Below 1, its figures are extrapolated.
    pub sampled: f64,
    /// What would not come back.
    pub losses: Vec<String>,
    /// Why other tools might not read it as they expect.
    pub caveats: Vec<String>,
    /// The shell command that writes it; `None` for values that come from no file.
    pub command: Option<String>,
}

/// Figures for the whole input. Times are those of one core, with the file in the page cache.
#[derive(Clone, Copy, Debug)]
pub struct Measures {
    pub disk_bytes: u64,
    pub memory_bytes: u64,
    pub write_seconds: f64,
    pub read_seconds: f64,
    /// The read that [`Advice::read`] names.
    pub access_seconds: f64,
}

/// A format that could not be measured.
#[derive(Clone, Debug)]
pub struct Unfit {
    pub format: &'static str,
    pub reason: String,
}

impl Measures {
    /// How the cost is reckoned, for people.
    pub const COST: &str =
        "Cost weighs size 60%, the read 30% and the write 10%, as a geometric mean; lower is better.";

    /// A weighted geometric mean of size, the named read and the write. Lower is better.
    pub fn cost(&self) -> f64 {
        /// Differences below these bytes and seconds matter to nobody.
        const LEAST: (f64, f64) = (65_536.0, 0.02);
        (self.disk_bytes as f64 + LEAST.0).powf(0.6)
            * (self.access_seconds + LEAST.1).powf(0.3)
            * (self.write_seconds + LEAST.1).powf(0.1)
    }
}

/// A time for people, to two or three digits.
pub fn seconds_text(seconds: f64) -> String {
    match seconds {
        ..0.00995 => format!("{:.1} ms", seconds * 1e3),
        ..0.9995 => format!("{:.0} ms", seconds * 1e3),
        ..99.95 => format!("{seconds:.1} s"),
        ..6000.0 => format!("{:.1} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

fn percent(share: f64) -> String {
    if share < 0.001 { "under 0.1%".into() } else { format!("{:.1}%", share * 100.0) }
}

impl Candidate {
    /// Whether it has neither a loss nor a caveat. Only such candidates compete, where there are any.
    pub fn is_plain(&self) -> bool {
        self.losses.is_empty() && self.caveats.is_empty()
    }

    /// Its codec and layout, such as `zstd, chunks time=1,lat=90`.
    pub fn settings(&self) -> String {
        let codec = self.compression.map(|codec| if codec == "none" { "uncompressed" } else { codec }.to_owned());
        let chunks = self.chunks.as_ref().map(|chunks| format!("chunks {chunks}"));
        let rows = self.row_group_rows.map(|rows| format!("row groups of {rows}"));
        [codec, chunks, rows].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// The format with its settings.
    pub fn label(&self) -> String {
        let settings = self.settings();
        if settings.is_empty() { self.format.into() } else { format!("{} ({settings})", self.format) }
    }

    /// Its losses, then its caveats.
    pub fn drawbacks(&self) -> String {
        [&self.losses[..], &self.caveats].concat().join("; ")
    }

    fn to_json(&self) -> Value {
        json!({
            "format": self.format,
            "compression": self.compression,
            "chunks": self.chunks,
            "row_group_rows": self.row_group_rows,
            "cost": self.cost,
            "disk_bytes": self.measures.disk_bytes,
            "memory_bytes": self.measures.memory_bytes,
            "write_seconds": self.measures.write_seconds,
            "read_seconds": self.measures.read_seconds,
            "access_seconds": self.measures.access_seconds,
            "sampled": self.sampled,
            "losses": self.losses,
            "caveats": self.caveats,
            "append": self.holds.appends,
            "partial_reads": self.holds.partial_reads,
            "read_by": self.holds.read_by,
            "command": self.command,
        })
    }
}

impl Advice {
    pub fn choice(&self) -> &Candidate {
        &self.candidates[0]
    }

    /// The best candidate of each format, best first.
    pub fn best_of_each_format(&self) -> Vec<&Candidate> {
        let mut seen = std::collections::HashSet::new();
        self.candidates.iter().filter(|candidate| seen.insert(candidate.format)).collect()
    }

    /// Why the choice is recommended, one sentence each.
    pub fn reasons(&self) -> Vec<String> {
        let Candidate { measures, holds, .. } = self.choice();
        let now = self.disk_bytes.map(|bytes| format!(" (the input takes {})", size_text(bytes))).unwrap_or_default();
        let about = if self.choice().sampled < 1.0 { "about " } else { "" };
        let mut reasons = vec![format!(
            "It takes {about}{} on disk{now}, and reading {} takes {about}{}.",
            size_text(measures.disk_bytes),
            self.read,
            seconds_text(measures.access_seconds)
        )];
        if let Some(next) = self.best_of_each_format().get(1) {
            reasons.push(format!(
                "The next format, {}, takes {} and {}.",
                next.label(),
                size_text(next.measures.disk_bytes),
                seconds_text(next.measures.access_seconds)
            ));
        }
        if self.candidates.iter().any(|other| other.cost < 1.0 && other.is_plain()) {
            reasons
                .push("It is in a near tie, which goes to the format that can do most and is read most widely.".into());
        }
        reasons.push(match self.choice().drawbacks() {
            none if none.is_empty() => "It keeps the structure, types and attributes.".into(),
            drawbacks => format!("No candidate is without a drawback. Here: {drawbacks}."),
        });
        let can = |able: bool| if able { "can" } else { "cannot" };
        reasons.push(format!(
            "It {} be appended to in place, and {} be read in part, on disk or in the cloud.",
            can(holds.appends),
            can(holds.partial_reads)
        ));
        if !holds.read_by.is_empty() {
            reasons.push(format!("It is read by {}.", holds.read_by.join(", ")));
        }
        reasons
    }

    /// What was measured and what was extrapolated.
    pub fn method(&self) -> String {
        let least = self.candidates.iter().map(|candidate| candidate.sampled).fold(1.0, f64::min);
        let extent = match () {
            () if least >= 1.0 => "Every candidate was measured on all values.".into(),
            () if self.choice().sampled >= 1.0 => {
                format!(
                    "The choice was measured on all values; slower ones are extrapolated from {} or more.",
                    percent(least)
                )
            }
            () => format!(
                "Figures are extrapolated from samples spread over {}: {} of the values for the choice, and {} for the slowest.",
                if self.reached < 1.0 {
                    format!(
                        "the first {} of the input, which is as far as there was time to read",
                        percent(self.reached)
                    )
                } else {
                    "the whole input".into()
                },
                percent(self.choice().sampled),
                percent(least)
            ),
        };
        format!("{extent} Times are tabgrid's own, on one core, from the page cache. {}", Measures::COST)
    }

    /// The document that `advise --json` prints.
    pub fn to_json(&self) -> Value {
        let unfit = self.unfit.iter().map(|unfit| json!({"format": unfit.format, "reason": unfit.reason}));
        json!({
            "input": {"name": self.input, "format": self.format, "disk_bytes": self.disk_bytes, "memory_bytes": self.memory_bytes},
            "access": self.access.map(Access::name),
            "read": self.read,
            "sampled": self.sampled,
            "reached": self.reached,
            "choice": self.choice().to_json(),
            "reasons": self.reasons(),
            "findings": self.findings,
            "candidates": self.candidates.iter().map(Candidate::to_json).collect::<Vec<_>>(),
            "unfit": unfit.collect::<Vec<_>>(),
            "method": self.method(),
        })
    }
}
