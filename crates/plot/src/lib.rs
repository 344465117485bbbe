//! Charts of a dataset, and the HTML report of `advise`.
//!
//! `reduce` streams any number of values into a [`Chart`] of bounded size, and `draw` turns that into text,
//! PNG or SVG.

mod chart;
mod draw;
mod plot;
mod reduce;
mod report;
mod scale;

pub use chart::{Chart, PlotKind};
pub use plot::{PlotOptions, plot};
pub use report::{report_html, write_report};
