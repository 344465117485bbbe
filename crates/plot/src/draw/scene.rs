//! The layout of a picture, as shapes in pixels from the top left.

use super::{Rgb, SERIES, shade};
use crate::Chart;
use crate::chart::{Line, Marks, printable};
use crate::scale::{Scale, Unit};

const INK: Rgb = [31, 35, 40];
const FAINT_INK: Rgb = [95, 103, 112];
const GRID: Rgb = [230, 233, 237];
const RULE: Rgb = [160, 167, 175];
const SMALL: f64 = 12.0;
/// The width of a usual character of the font, as a share of its size.
const ADVANCE: f64 = 0.62;

/// A rectangle.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

pub(super) enum Shape {
    Block(Frame, Rgb),
    /// A line through the points; one point alone is a dot.
    Path(Vec<(f64, f64)>, Rgb),
    /// `at` is halfway up the text.
    Text {
        text: String,
        at: (f64, f64),
        size: f64,
        anchor: Anchor,
        colour: Rgb,
    },
    /// One colour, or none, for each pixel of the frame, in rows from the top.
    Image(Frame, Vec<Option<Rgb>>),
}

impl Frame {
    /// Where the data goes in a picture of this size.
    pub fn new((width, height): (u32, u32), has_colour_bar: bool) -> Self {
        let (left, top, right, bottom) = (88.0, 84.0, if has_colour_bar { 116.0 } else { 44.0 }, 56.0);
        Self { left, top, width: f64::from(width) - left - right, height: f64::from(height) - top - bottom }
    }

    pub fn right(&self) -> f64 {
        self.left + self.width
    }

    pub fn bottom(&self) -> f64 {
        self.top + self.height
    }

    pub fn x(&self, place: f64) -> f64 {
        self.left + place * self.width
    }

    pub fn y(&self, place: f64) -> f64 {
        self.bottom() - place * self.height
    }
}

struct Scene<'a> {
    chart: &'a Chart,
    frame: Frame,
    shapes: Vec<Shape>,
}

pub(super) fn of(chart: &Chart) -> Vec<Shape> {
    let is_map = matches!(chart.marks, Marks::Map(..));
    let mut scene = Scene { chart, frame: Frame::new(chart.size, is_map), shapes: Vec::new() };
    let room = f64::from(chart.size.0) - 48.0;
    scene.text(&chart.title, (24.0, 26.0), room, 18.0, Anchor::Start, INK);
    scene.text(&chart.subtitle, (24.0, 47.0), room, SMALL, Anchor::Start, FAINT_INK);
    scene.axes(!is_map);
    match &chart.marks {
        Marks::Lines(lines) => scene.lines(lines),
        Marks::Bars(counts) => scene.bars(counts),
        Marks::Map(raster, scale) => {
            let colours = raster.values.iter().map(|value| shade(scale.place(*value))).collect();
            scene.shapes.push(Shape::Image(scene.frame, colours));
            scene.colour_bar(scale);
        }
    }
    scene.shapes
}

impl Scene<'_> {
    /// Text that is cut short where it would pass `room` pixels.
    fn text(&mut self, text: &str, at: (f64, f64), room: f64, size: f64, anchor: Anchor, colour: Rgb) {
        let text = printable(text, (room / (size * ADVANCE)) as usize);
        self.shapes.push(Shape::Text { text, at, size, anchor, colour });
    }

    fn block(&mut self, (left, top): (f64, f64), (width, height): (f64, f64), colour: Rgb) {
        self.shapes.push(Shape::Block(Frame { left: left.floor(), top: top.floor(), width, height }, colour));
    }

    fn axes(&mut self, has_grid: bool) {
        let (Chart { x, y, .. }, frame) = (self.chart, self.frame);
        let pitch = if matches!(x.unit, Unit::Time(_)) { 96.0 } else { 80.0 };
        for (place, label) in x.ticks((frame.width / pitch) as usize) {
            self.block((frame.x(place), frame.bottom()), (1.0, 6.0), RULE);
            self.text(&label, (frame.x(place), frame.bottom() + 17.0), 200.0, SMALL, Anchor::Middle, FAINT_INK);
        }
        for (place, label) in y.ticks((frame.height / 44.0) as usize) {
            if has_grid {
                self.block((frame.left, frame.y(place)), (frame.width, 1.0), GRID);
            }
            self.block((frame.left - 6.0, frame.y(place)), (6.0, 1.0), RULE);
            let size = SMALL.min((frame.left - 12.0) / (ADVANCE * label.len() as f64));
            self.text(&label, (frame.left - 10.0, frame.y(place)), 200.0, size, Anchor::End, FAINT_INK);
        }
        self.block((frame.left - 1.0, frame.bottom()), (frame.width + 1.0, 1.0), RULE);
        self.block((frame.left - 1.0, frame.top), (1.0, frame.height), RULE);
        self.text(&x.label, (frame.x(0.5), frame.bottom() + 39.0), frame.width, SMALL, Anchor::Middle, INK);
        self.text(&y.label, (24.0, frame.top - 14.0), frame.x(0.5), SMALL, Anchor::Start, INK);
    }

    fn lines(&mut self, lines: &[Line]) {
        let (Chart { x, y, .. }, frame) = (self.chart, self.frame);
        let (mut left, room) = (frame.left, frame.width / lines.len() as f64 - 32.0);
        for (line, &colour) in lines.iter().zip(SERIES.iter().cycle()) {
            let point = |point: &(f64, f64)| (frame.x(x.place(point.0)), frame.y(y.place(point.1)));
            self.shapes.extend(line.runs.iter().map(|run| Shape::Path(run.iter().map(point).collect(), colour)));
            if lines.len() > 1 {
                self.block((left, frame.top - 15.0), (14.0, 3.0), colour);
                self.text(&line.name, (left + 19.0, frame.top - 14.0), room, SMALL, Anchor::Start, INK);
                left += 32.0 + room.min(SMALL * ADVANCE * line.name.chars().count() as f64);
            }
        }
    }

    fn bars(&mut self, counts: &[u64]) {
        let frame = self.frame;
        let edge = |bar: usize| frame.x(bar as f64 / counts.len() as f64).round();
        for (bar, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            // One outlier among millions must still show.
            let height = (self.chart.y.place(count as f64) * frame.height).round().max(2.0);
            self.block(
                (edge(bar), frame.bottom() - height),
                ((edge(bar + 1) - edge(bar) - 1.0).max(1.0), height),
                SERIES[0],
            );
        }
    }

    fn colour_bar(&mut self, scale: &Scale) {
        let bar = Frame { left: self.frame.right() + 18.0, width: 14.0, ..self.frame };
        let rows = (0..bar.height as usize).map(|row| shade(1.0 - (row as f64 + 0.5) / bar.height));
        self.shapes.push(Shape::Image(bar, rows.flat_map(|it| std::iter::repeat_n(it, bar.width as usize)).collect()));
        for (place, label) in scale.ticks((bar.height / 44.0) as usize) {
            self.block((bar.right(), bar.y(place)), (4.0, 1.0), RULE);
            self.text(&label, (bar.right() + 8.0, bar.y(place)), 76.0, SMALL, Anchor::Start, FAINT_INK);
        }
        self.text(&scale.label, (bar.right() + 40.0, bar.top - 14.0), bar.right() / 2.0, SMALL, Anchor::End, INK);
    }
}
