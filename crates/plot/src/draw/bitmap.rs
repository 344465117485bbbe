//! PNG. The scene is drawn several times too large with the embedded font, and averaged down for smooth edges.

use plotters::coord::Shift;
use plotters::prelude::{
    BitMapBackend, Circle, Color, DrawingArea, IntoDrawingArea, PathElement, RGBColor, Rectangle, TextStyle,
};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontStyle, register_font};
use png::ColorType;
use tabgrid_core::{Error, Result};

use super::Rgb;
use super::scene::{self, Anchor, Frame, Shape};
use crate::Chart;

const FONT: &str = "tabgrid";
/// plotters takes a font's size as the height of its lines.
const LINE_HEIGHT: f64 = 1.164;

impl Chart {
    /// The chart as a PNG file. It needs no font from the system.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| Error::damaged("the font is not valid"))?;
        let (width, height) = (self.size.0 as usize, self.size.1 as usize);
        let zoom = if width * height > 1 << 21 { 2 } else { 3 };
        let mut large = vec![255; 3 * width * height * zoom * zoom];
        let area =
            BitMapBackend::with_buffer(&mut large, ((width * zoom) as u32, (height * zoom) as u32)).into_drawing_area();
        for shape in scene::of(self) {
            paint(&area, &shape, zoom as f64).map_err(|error| Error::from_library(error.as_ref()))?;
        }
        drop(area);
        let mut sums = vec![0u16; 3 * width * height];
        for (row, pixels) in large.chunks(3 * width * zoom).enumerate() {
            for (sum, block) in sums[row / zoom * 3 * width..].chunks_mut(3).zip(pixels.chunks(3 * zoom)) {
                block.iter().enumerate().for_each(|(at, level)| sum[at % 3] += u16::from(*level));
            }
        }
        encode(
            self.size,
            ColorType::Rgb,
            &sums.iter().map(|sum| (sum / (zoom * zoom) as u16) as u8).collect::<Vec<_>>(),
        )
    }
}

pub(super) fn encode((width, height): (u32, u32), colour: ColorType, pixels: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(colour);
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(pixels).and(writer.finish()));
    written.map_err(|error| Error::from_library(&error))?;
    Ok(bytes)
}

fn paint(
    area: &DrawingArea<BitMapBackend<'_>, Shift>,
    shape: &Shape,
    zoom: f64,
) -> Result<(), Box<dyn std::error::Error>> {
    let point = |(x, y): (f64, f64)| ((x * zoom).round() as i32, (y * zoom).round() as i32);
    let ink = |[red, green, blue]: Rgb| RGBColor(red, green, blue);
    let block = |Frame { left, top, width, height }, colour| {
        area.draw(&Rectangle::new([point((left, top)), point((left + width, top + height))], ink(colour).filled()))
    };
    match shape {
        Shape::Block(frame, colour) => block(*frame, *colour)?,
        Shape::Path(points, colour) => {
            // plotters' joints overshoot at sharp turns, which would make a spike look higher than it is.
            for pair in points.windows(2).map(|pair| [point(pair[0]), point(pair[1])]).filter(|[from, to]| from != to) {
                area.draw(&PathElement::new(pair, ink(*colour).stroke_width((1.4 * zoom) as u32)))?;
            }
            let radius = (zoom * if points.len() == 1 { 2.0 } else { 0.7 }) as i32;
            points.iter().try_for_each(|at| area.draw(&Circle::new(point(*at), radius, ink(*colour).filled())))?;
        }
        Shape::Text { text, at, size, anchor, colour } => {
            let side = match anchor {
                Anchor::Start => HPos::Left,
                Anchor::Middle => HPos::Center,
                Anchor::End => HPos::Right,
            };
            let (colour, style) = (ink(*colour), TextStyle::from((FONT, size * zoom * LINE_HEIGHT)));
            area.draw_text(
                text,
                &style.color(&colour).pos(Pos::new(side, VPos::Center)),
                point((at.0, at.1 + size * 0.25)),
            )?;
        }
        Shape::Image(frame, colours) => {
            for (at, colour) in colours.iter().enumerate().filter_map(|(at, colour)| Some((at, (*colour)?))) {
                let (column, row) = (at % frame.width as usize, at / frame.width as usize);
                block(
                    Frame { left: frame.left + column as f64, top: frame.top + row as f64, width: 1.0, height: 1.0 },
                    colour,
                )?;
            }
        }
    }
    Ok(())
}
