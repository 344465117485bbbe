//! A chart, reduced to what can be seen, and not yet drawn.

use std::str::FromStr;

use tabgrid_core::{Error, Result};

use crate::scale::Scale;

/// The kinds of chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlotKind {
    Line,
    Histogram,
    Map,
}

impl PlotKind {
    pub const ALL: [Self; 3] = [Self::Line, Self::Histogram, Self::Map];

    pub fn name(self) -> &'static str {
        match self {
            Self::Line => "line",
            Self::Histogram => "histogram",
            Self::Map => "map",
        }
    }
}

impl FromStr for PlotKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|kind| kind.name() == text);
        known.ok_or_else(|| Error::unknown("kind of plot", text, Self::ALL.map(Self::name)))
    }
}

/// A chart of bounded size, to be drawn with [`to_text`](Self::to_text), [`to_png`](Self::to_png) or
/// [`to_svg`](Self::to_svg).
#[derive(Clone, Debug)]
pub struct Chart {
    pub(crate) title: String,
    /// The input, and the coordinates that were cut to one point.
    pub(crate) subtitle: String,
    pub(crate) x: Scale,
    pub(crate) y: Scale,
    pub(crate) marks: Marks,
    pub(crate) size: (u32, u32),
}

#[derive(Clone, Debug)]
pub(crate) enum Marks {
    Lines(Vec<Line>),
    /// The counts of bars of equal width that fill the horizontal scale.
    Bars(Vec<u64>),
    Map(Raster, Scale),
}

#[derive(Clone, Debug)]
pub(crate) struct Line {
    pub name: String,
    /// Runs of points, with missing values between them.
    pub runs: Vec<Vec<(f64, f64)>>,
}

/// Values in rows from the top, with NaN where there is none.
#[derive(Clone, Debug)]
pub(crate) struct Raster {
    pub width: usize,
    pub values: Vec<f64>,
    pub mean: f64,
}

impl Chart {
    pub fn kind(&self) -> PlotKind {
        match self.marks {
            Marks::Lines(_) => PlotKind::Line,
            Marks::Bars(_) => PlotKind::Histogram,
            Marks::Map(..) => PlotKind::Map,
        }
    }
}

impl Raster {
    /// Of two values that share a pixel, the one that is shown: the further from the mean, so that spikes stay.
    pub fn bolder(mean: f64, a: f64, b: f64) -> f64 {
        if a.is_nan() || (b - mean).abs() > (a - mean).abs() { b } else { a }
    }

    pub fn height(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn resized(&self, width: usize, height: usize) -> Self {
        let span = |at: usize, to: usize, from: usize| at * from / to..((at + 1) * from / to).max(at * from / to + 1);
        let pixel = |at: usize| {
            let (rows, columns) = (span(at / width, height, self.height()), span(at % width, width, self.width));
            let values = rows.flat_map(|row| &self.values[row * self.width..][columns.clone()]);
            values.fold(f64::NAN, |shown, &value| Self::bolder(self.mean, shown, value))
        };
        Self { width, values: (0..width * height).map(pixel).collect(), mean: self.mean }
    }
}

/// Text from a file, on one line of at most `most` characters, without those that drive a terminal or break XML.
pub(crate) fn printable(text: &str, most: usize) -> String {
    let is_control = |it: char| {
        it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let cut = text.chars().count() > most;
    let shown =
        text.chars().take(most.saturating_sub(cut.into())).map(|it| if is_control(it) { '\u{fffd}' } else { it });
    shown.chain(cut.then_some('…')).collect()
}
