//! SVG. Text stays text, and a map is an embedded PNG, transparent where values are missing.

use base64::prelude::{BASE64_STANDARD, Engine};
use html_escape::encode_text;
use tabgrid_core::Result;

use super::scene::{self, Anchor, Frame, Shape};
use super::{Rgb, bitmap};
use crate::Chart;
use crate::chart::printable;

impl Chart {
    /// The chart as an SVG document that refers to nothing outside itself.
    pub fn to_svg(&self) -> Result<String> {
        let ((width, height), title) = (self.size, printable(&self.title, 200));
        let shapes = scene::of(self).iter().map(element).collect::<Result<Vec<_>>>()?.join("\n");
        Ok(format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img" font-family="DejaVu Sans, Verdana, sans-serif">
<title>{}</title>
<rect width="100%" height="100%" fill="white"/>
{shapes}
</svg>
"#,
            encode_text(&title)
        ))
    }
}

fn hex([red, green, blue]: &Rgb) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn placed(Frame { left, top, width, height }: &Frame) -> String {
    format!(r#"x="{left}" y="{top}" width="{width}" height="{height}""#)
}

fn element(shape: &Shape) -> Result<String> {
    Ok(match shape {
        Shape::Block(frame, colour) => format!(r#"<rect {} fill="{}"/>"#, placed(frame), hex(colour)),
        Shape::Path(points, colour) => match points[..] {
            [(x, y)] => format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="2" fill="{}"/>"#, hex(colour)),
            _ => format!(
                r#"<polyline points="{}" fill="none" stroke="{}" stroke-width="1.4" stroke-linejoin="round"/>"#,
                points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect::<Vec<_>>().join(" "),
                hex(colour)
            ),
        },
        Shape::Text { text, at: (x, y), size, anchor, colour } => {
            let anchor = match anchor {
                Anchor::Start => "start",
                Anchor::Middle => "middle",
                Anchor::End => "end",
            };
            format!(
                r#"<text x="{x:.1}" y="{y:.1}" dy="0.36em" font-size="{size:.1}" text-anchor="{anchor}" fill="{}">{}</text>"#,
                hex(colour),
                encode_text(text)
            )
        }
        Shape::Image(frame, colours) => {
            let pixels = colours.iter().flat_map(|it| it.map_or([0; 4], |[red, green, blue]| [red, green, blue, 255]));
            let size = (frame.width as u32, frame.height as u32);
            let png = BASE64_STANDARD.encode(bitmap::encode(size, png::ColorType::Rgba, &pixels.collect::<Vec<_>>())?);
            format!(
                r#"<image {} style="image-rendering:pixelated" href="data:image/png;base64,{png}"/>"#,
                placed(frame)
            )
        }
    })
}
