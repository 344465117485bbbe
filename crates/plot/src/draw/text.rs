//! A chart in the terminal: Braille dots for lines, eighths of blocks for bars, and half blocks for maps.

use super::{Rgb, SERIES, shade};
use crate::Chart;
use crate::chart::{Line, Marks, Raster, printable};
use crate::scale::{Scale, Unit};

/// The levels of a map without colour, from low to high. A blank is a missing value.
const LEVELS: [char; 9] = ['.', ':', '-', '=', '+', '*', '#', '%', '@'];
/// The lines above and below the data.
const MARGIN_ROWS: usize = 7;

/// The characters that the data is drawn in.
struct Canvas {
    columns: usize,
    rows: usize,
    has_colour: bool,
}

impl Chart {
    /// The chart in about so many columns and rows. Without `colour` it holds no escape sequence.
    pub fn to_text(&self, columns: usize, rows: usize, colour: bool) -> String {
        let (all_columns, rows) = (columns.clamp(40, 1000), rows.clamp(MARGIN_ROWS + 5, 500) - MARGIN_ROWS);
        let mut labels = vec![String::new(); rows];
        for (place, label) in self.y.ticks(rows / 2) {
            labels[cell(1.0 - place, rows)] = label;
        }
        let margin = labels.iter().map(String::len).max().unwrap_or(0);
        let canvas = Canvas { columns: all_columns.saturating_sub(margin + 3).max(10), rows, has_colour: colour };
        let (body, legend) = match &self.marks {
            Marks::Lines(lines) => (canvas.lines(lines, &self.x, &self.y), canvas.legend(lines)),
            Marks::Bars(counts) => (canvas.bars(counts, &self.y), Vec::new()),
            Marks::Map(raster, scale) => (canvas.map(raster, scale), canvas.colour_bar(scale)),
        };
        let mut text = vec![printable(&format!("{} · {}", self.title, self.subtitle), all_columns)];
        text.extend(Some(printable(&self.y.label, all_columns)).filter(|label| !label.is_empty()));
        for (label, row) in labels.iter().zip(body) {
            text.push(format!("{label:>margin$} {}{row}", if label.is_empty() { '│' } else { '┤' }));
        }
        let (rule, ticks) = ruler(&self.x, canvas.columns);
        text.push(format!("{:margin$} └{rule}", ""));
        let name = format!("{:^1$}", printable(&self.x.label, canvas.columns), canvas.columns);
        text.extend([ticks, name].into_iter().chain(legend).map(|line| format!("{:margin$}  {line}", "")));
        text.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
    }
}

/// Which of `count` equal cells holds `place`.
fn cell(place: f64, count: usize) -> usize {
    ((place * count as f64) as usize).min(count - 1)
}

/// A horizontal axis, and the labels under it that have room.
fn ruler(scale: &Scale, columns: usize) -> (String, String) {
    let (mut rule, mut labels) = (vec!['─'; columns], String::new());
    for (place, label) in scale.ticks(columns / if matches!(scale.unit, Unit::Time(_)) { 13 } else { 8 }) {
        let at = cell(place, columns);
        let start = at.saturating_sub(label.len() / 2).min(columns.saturating_sub(label.len()));
        if labels.is_empty() || start > labels.len() {
            (rule[at], labels) = ('┬', format!("{labels:start$}{label}"));
        }
    }
    (rule.into_iter().collect(), labels)
}

/// The nearest of the 216 colours that every colour terminal has.
fn palette(colour: Rgb) -> u8 {
    16 + colour
        .iter()
        .fold(0, |code, level| 6 * code + if *level < 48 { 0 } else { (level.saturating_sub(35) / 40).max(1) })
}

impl Canvas {
    fn painted(&self, character: char, colour: Rgb) -> String {
        if self.has_colour { format!("\x1b[38;5;{}m{character}\x1b[0m", palette(colour)) } else { character.into() }
    }

    fn each_cell(&self, draw: impl Fn(usize, usize) -> String) -> Vec<String> {
        (0..self.rows).map(|row| (0..self.columns).map(|column| draw(column, row)).collect()).collect()
    }

    fn lines(&self, lines: &[Line], x: &Scale, y: &Scale) -> Vec<String> {
        /// The bit of each dot of a Braille character, by row and column.
        const DOTS: [[u32; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];
        let (width, height) = (2 * self.columns, 4 * self.rows);
        let mut cells = vec![(0, SERIES[0]); self.columns * self.rows];
        for (line, &colour) in lines.iter().zip(SERIES.iter().cycle()) {
            let place = |point: &(f64, f64)| (x.place(point.0), 1.0 - y.place(point.1));
            let segments = line.runs.iter().flat_map(|run| run.iter().zip(run.iter().skip(1).chain(run.last())));
            for (from, to) in segments.map(|(from, to)| (place(from), place(to))) {
                let steps =
                    ((to.0 - from.0).abs() * width as f64).max((to.1 - from.1).abs() * height as f64).ceil().max(1.0);
                for share in (0..=steps as usize).map(|step| step as f64 / steps) {
                    let across = cell(from.0 + share * (to.0 - from.0), width);
                    let down = cell(from.1 + share * (to.1 - from.1), height);
                    let (dots, shown) = &mut cells[down / 4 * self.columns + across / 2];
                    (*dots, *shown) = (*dots | DOTS[down % 4][across % 2], colour);
                }
            }
        }
        self.each_cell(|column, row| match cells[row * self.columns + column] {
            (0, _) => " ".into(),
            (dots, colour) => self.painted(char::from_u32(0x2800 + dots).unwrap_or(' '), colour),
        })
    }

    fn legend(&self, lines: &[Line]) -> Vec<String> {
        let room = (self.columns / lines.len()).saturating_sub(4);
        let entry =
            |(line, colour): (&Line, &Rgb)| format!("{} {}  ", self.painted('━', *colour), printable(&line.name, room));
        (lines.len() > 1).then(|| lines.iter().zip(SERIES.iter().cycle()).map(entry).collect()).into_iter().collect()
    }

    fn bars(&self, counts: &[u64], y: &Scale) -> Vec<String> {
        const EIGHTHS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
        self.each_cell(|column, row| {
            let first = column * counts.len() / self.columns;
            let covered = &counts[first..((column + 1) * counts.len() / self.columns).max(first + 1)];
            let count = covered.iter().copied().max().unwrap_or(0);
            let eighths = (y.place(count as f64) * 8.0 * self.rows as f64).ceil() as usize;
            match eighths.saturating_sub(8 * (self.rows - 1 - row)).min(8) {
                0 => " ".into(),
                filled => self.painted(EIGHTHS[filled - 1], SERIES[0]),
            }
        })
    }

    /// One character for two places on a colour scale, one above the other.
    fn shaded(&self, upper: f64, lower: f64) -> String {
        match (shade(upper), shade(lower)) {
            (None, None) => " ".into(),
            _ if !self.has_colour => LEVELS[cell(upper, LEVELS.len())].into(),
            (Some(upper), Some(lower)) => format!("\x1b[48;5;{}m{}", palette(lower), self.painted('▀', upper)),
            (Some(upper), None) => self.painted('▀', upper),
            (None, Some(lower)) => self.painted('▄', lower),
        }
    }

    fn map(&self, raster: &Raster, scale: &Scale) -> Vec<String> {
        let tall = if self.has_colour { 2 } else { 1 };
        let raster = raster.resized(self.columns, tall * self.rows);
        let place = |column: usize, row: usize| scale.place(raster.values[row * self.columns + column]);
        self.each_cell(|column, row| self.shaded(place(column, tall * row), place(column, tall * row + tall - 1)))
    }

    fn colour_bar(&self, scale: &Scale) -> Vec<String> {
        let length = self.columns * 2 / 3;
        let places = (0..length).map(|column| (column as f64 + 0.5) / length as f64);
        let bar: String = places.map(|place| self.shaded(place, place)).collect();
        vec![format!("{bar} {}", printable(&scale.label, self.columns - length - 1)), ruler(scale, length).1]
    }
}
