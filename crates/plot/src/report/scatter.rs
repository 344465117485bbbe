//! Every candidate by its size and its read, on logarithmic axes, as inline SVG that the page's style colours.

use tabgrid_core::size_text;
use tabgrid_ops::{Advice, Candidate, seconds_text};

use super::{class, text};
use crate::draw::Frame;
use crate::scale::{Scale, Unit};

const FRAME: Frame = Frame { left: 70.0, top: 10.0, width: 950.0, height: 340.0 };

/// A scale over the logarithms of the values.
fn scale(values: impl Iterator<Item = f64>) -> Scale {
    let (low, high) = values.map(logarithm).fold((f64::MAX, f64::MIN), |(low, high), it| (it.min(low), it.max(high)));
    Scale::new(String::new(), (low - 0.05, high + 0.1), Unit::Real).padded()
}

fn logarithm(value: f64) -> f64 {
    value.max(1e-6).log10()
}

/// Round values with their places: 1, 2 and 5 of each decade, or only 1 where there are many.
fn ticks(scale: &Scale) -> impl Iterator<Item = (f64, f64)> {
    let (low, high) = scale.ends;
    let digits: &[f64] = if high - low > 3.5 { &[1.0] } else { &[1.0, 2.0, 5.0] };
    let values =
        (low.floor() as i32..=high as i32).flat_map(move |power| digits.iter().map(move |it| it * 10f64.powi(power)));
    values.map(|value| (value, scale.place(logarithm(value)))).filter(|(_, place)| (0.0..=1.0).contains(place))
}

pub(super) fn of(advice: &Advice) -> String {
    let sizes = scale(advice.candidates.iter().map(|it| it.measures.disk_bytes as f64));
    let times = scale(advice.candidates.iter().map(|it| it.measures.access_seconds));
    let (Frame { left, top, .. }, right, bottom) = (FRAME, FRAME.right(), FRAME.bottom());
    let mut shapes = Vec::new();
    for (size, x) in ticks(&sizes).map(|(bytes, place)| (size_text(bytes as u64), FRAME.x(place))) {
        shapes.push(format!(r#"<path d="M{x:.0} {top}V{bottom}"/>"#));
        shapes.push(format!(r#"<text x="{x:.0}" y="{}" text-anchor="middle">{size}</text>"#, bottom + 16.0));
    }
    for (time, y) in ticks(&times).map(|(seconds, place)| (seconds_text(seconds), FRAME.y(place))) {
        shapes.push(format!(r#"<path d="M{left} {y:.0}H{right}"/>"#));
        shapes.push(format!(r#"<text x="{}" y="{y:.0}" text-anchor="end">{time}</text>"#, left - 8.0));
    }
    let point = |it: &Candidate| {
        let (size, time) = (logarithm(it.measures.disk_bytes as f64), logarithm(it.measures.access_seconds));
        (FRAME.x(sizes.place(size)), FRAME.y(times.place(time)))
    };
    for candidate in advice.candidates.iter().rev() {
        let ((x, y), class, label) = (point(candidate), class(advice, candidate), text(&candidate.label()));
        let radius = if class == "chosen" { 7 } else { 4 };
        shapes.push(format!(
            r#"<circle class="{class}" cx="{x:.0}" cy="{y:.0}" r="{radius}"><title>{label}</title></circle>"#
        ));
    }
    let mut named: Vec<(f64, f64)> = Vec::new();
    for candidate in advice.best_of_each_format() {
        let (x, y) = point(candidate);
        let is_free = |y: &f64| named.iter().all(|other| (other.0 - x).abs() > 52.0 || (other.1 - y).abs() > 12.0);
        if let Some(y) = [y, y - 10.0, y + 10.0].into_iter().find(is_free) {
            named.push((x, y));
            shapes.push(format!(
                r#"<text class="name" x="{:.0}" y="{y:.0}">{}</text>"#,
                x + 10.0,
                text(candidate.format)
            ));
        }
    }
    format!(
        r#"<div class="wide"><svg viewBox="0 0 1060 380" role="img" aria-label="Size on disk against read time">{}</svg></div>"#,
        shapes.join("\n")
    )
}
