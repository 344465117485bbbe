//! A chart as text, or as a scene of shapes that becomes PNG or SVG.

mod bitmap;
mod scene;
mod svg;
mod text;

pub(crate) use scene::Frame;

type Rgb = [u8; 3];

/// The colours of lines. They differ in lightness too, and can be seen on white and on black.
const SERIES: [Rgb; 6] =
    [[41, 113, 205], [230, 126, 34], [26, 158, 119], [204, 74, 138], [133, 104, 214], [128, 128, 128]];

/// The colour of a map at `place` on its scale; `None` for a missing value.
fn shade(place: f64) -> Option<Rgb> {
    let colour = |place: f64| plotters::style::colors::colormaps::ViridisRGB::get_color(place.clamp(0.0, 1.0));
    place.is_finite().then(|| colour(place)).map(|it| [it.0, it.1, it.2])
}
