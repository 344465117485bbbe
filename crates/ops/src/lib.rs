//! One module per command. Each is one call that the command line and Python pass their arguments to.

mod advise;
mod check;
mod convert;
mod diff;
pub mod edit;
mod formats;
mod info;
pub mod large;
mod show;
mod stats;

pub use advise::{Access, Advice, AdviseOptions, Candidate, Measures, Unfit, advise, seconds_text};
pub use check::{Checked, check};
pub use convert::{convert, convert_in_place};
pub use diff::{Difference, Tolerance, diff};
pub use formats::describe_formats;
pub use info::{dtype, info, info_json};
pub use show::{End, Preview, show};
pub use stats::{Stats, stats, stats_from_metadata};
