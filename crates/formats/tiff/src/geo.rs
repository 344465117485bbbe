//! GeoTIFF's georeferencing as coordinates and attributes, and back.
//!
//! Coordinates are the centres of pixels. An image that is rotated, or placed by control points, has no coordinate
//! along each axis: it gets pixel positions instead, so that its attributes stay true of any window cut from it.

use std::sync::Arc;

use arrow::array::{AsArray, Float64Array, UInt16Array};
use arrow::datatypes::{DataType, Float64Type};
use tabgrid_core::values::cast_lossy;
use tabgrid_core::{Attribute, Attributes, Result};

use crate::cog::{Tags, Values};
use crate::directory::Directory;
use crate::tag;

pub const CRS: &str = "crs";
const TRANSFORM: &str = "GeoTransform";
const TIE_POINTS: &str = "ModelTiepoint";
const KEYS: &str = "GeoKeyDirectory";
const DOUBLES: &str = "GeoDoubleParams";
const TEXT: &str = "GeoAsciiParams";
/// The attributes that are stored as tags.
pub const ATTRIBUTES: [&str; 5] = [TRANSFORM, TIE_POINTS, KEYS, DOUBLES, TEXT];

const MODEL_KEY: u16 = 1024;
const RASTER_KEY: u16 = 1025;
const GEOGRAPHIC_KEY: u16 = 2048;
const PROJECTED_KEY: u16 = 3072;
const PROJECTED: u16 = 1;
const GEOGRAPHIC: u16 = 2;
const PIXEL_IS_AREA: u16 = 1;
const PIXEL_IS_POINT: u16 = 2;
const USER_DEFINED: u16 = 32767;

/// Evenly spaced coordinates: the outer edge of the first pixel, and the size of a pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    pub edge: f64,
    pub step: f64,
}

impl Axis {
    pub const PIXELS: Self = Self { edge: 0.0, step: 1.0 };

    pub fn centre(self, index: u64) -> f64 {
        self.edge + (index as f64 + 0.5) * self.step
    }

    /// The axis through these `centres`, which are exact to a relative `precision`, if they are evenly spaced.
    /// One cut from the `known` axis keeps its very step.
    pub fn through(centres: &[f64], precision: f64, known: Option<Self>) -> Option<Self> {
        let (first, last) = (*centres.first()?, *centres.last()?);
        let fits = |axis: &Self| {
            let slack = (4.0 * precision * first.abs().max(last.abs())).max(axis.step.abs() * 1e-6);
            axis.step != 0.0 && centres.iter().zip(0..).all(|(centre, at)| (centre - axis.centre(at)).abs() <= slack)
        };
        let window =
            known.map(|Self { edge, step }| Self { edge: edge + ((first - edge) / step - 0.5).round() * step, step });
        let step = if centres.len() > 1 { (last - first) / (centres.len() - 1) as f64 } else { 1.0 };
        window.into_iter().chain([Self { edge: first - step / 2.0, step }]).find(fits)
    }
}

/// As in GDAL: x, then y, each as an origin and what one column and one row add to it.
type Transform = [f64; 6];

fn is_rotated(transform: &Transform) -> bool {
    transform[2] != 0.0 || transform[4] != 0.0
}

/// The same mapping for pixels counted along `x` and `y` of the old ones.
fn along(old: Transform, x: Axis, y: Axis) -> Transform {
    let [across, down] = [0, 3]
        .map(|at| [old[at] + old[at + 1] * x.edge + old[at + 2] * y.edge, old[at + 1] * x.step, old[at + 2] * y.step]);
    [across[0], across[1], across[2], down[0], down[1], down[2]]
}

#[derive(Default)]
pub struct Georeference {
    transform: Option<Transform>,
    /// Control points, six numbers each: column, row, 0, x, y, z.
    tie_points: Vec<f64>,
    keys: Vec<u16>,
    doubles: Vec<f64>,
    text: Option<String>,
}

impl Georeference {
    pub fn read(tags: &Directory) -> Result<Self> {
        let mut geo = Self {
            transform: None,
            tie_points: tags.floats(tag::TIE_POINTS)?,
            keys: tags.integers(tag::GEO_KEYS)?.into_iter().map(|key| key as u16).collect(),
            doubles: tags.floats(tag::GEO_DOUBLES)?,
            text: tags.text(tag::GEO_TEXT)?,
        };
        let (scale, matrix) = (tags.floats(tag::PIXEL_SCALE)?, tags.floats(tag::TRANSFORMATION)?);
        let transform = match (&scale[..], &geo.tie_points[..], &matrix[..]) {
            ([across, down, ..], [column, row, _, x, y, ..], _) if across * down != 0.0 => {
                Some([x - column * across, *across, 0.0, y + row * down, 0.0, -down.abs()])
            }
            (_, _, [a, b, _, x, c, d, _, y, ..]) => Some([*x, *a, *b, *y, *c, *d]),
            _ => None,
        };
        if let Some(transform) = transform {
            let shift = Axis { edge: -geo.raster_offset(), step: 1.0 };
            (geo.transform, geo.tie_points) = (Some(along(transform, shift, shift)), Vec::new());
        }
        Ok(geo)
    }

    fn key(&self, key: u16) -> Option<u16> {
        self.keys.as_chunks::<4>().0.iter().skip(1).find(|entry| entry[..2] == [key, 0]).map(|entry| entry[3])
    }

    /// How far inside the first pixel the tags' origin lies.
    fn raster_offset(&self) -> f64 {
        if self.key(RASTER_KEY) == Some(PIXEL_IS_POINT) { 0.5 } else { 0.0 }
    }

    pub fn is_geographic(&self) -> bool {
        self.key(MODEL_KEY) == Some(GEOGRAPHIC)
    }

    pub fn epsg(&self) -> Option<u16> {
        self.key(if self.is_geographic() { GEOGRAPHIC_KEY } else { PROJECTED_KEY })
            .filter(|code| (1..USER_DEFINED).contains(code))
    }

    pub fn has_crs(&self) -> bool {
        self.key(MODEL_KEY).is_some()
    }

    pub fn set_epsg(&mut self, code: u16, geographic: bool) {
        let (model, key) = if geographic { (GEOGRAPHIC, GEOGRAPHIC_KEY) } else { (PROJECTED, PROJECTED_KEY) };
        self.keys =
            [[1, 1, 0, 3], [MODEL_KEY, 0, 1, model], [RASTER_KEY, 0, 1, PIXEL_IS_AREA], [key, 0, 1, code]].concat();
        (self.doubles, self.text) = (Vec::new(), None);
    }

    /// Whether its coordinates are pixel positions.
    pub fn is_in_pixels(&self) -> bool {
        !self.tie_points.is_empty() || self.transform.as_ref().is_some_and(is_rotated)
    }

    /// The coordinates along x and y, if it has any.
    pub fn axes(&self) -> Option<[Axis; 2]> {
        if self.is_in_pixels() {
            return Some([Axis::PIXELS; 2]);
        }
        self.transform.map(|[x, across, _, y, _, down]| [Axis { edge: x, step: across }, Axis { edge: y, step: down }])
    }

    /// Moves it to an image whose pixels lie along these coordinates, as [`axes`](Self::axes) counts them.
    pub fn place(&mut self, x: Axis, y: Axis) {
        let offset = self.raster_offset();
        for point in self.tie_points.as_chunks_mut::<6>().0 {
            for (position, axis) in point.iter_mut().zip([x, y]) {
                *position = (*position + offset - axis.edge) / axis.step - offset;
            }
        }
        if self.tie_points.is_empty() {
            self.transform =
                Some(along(self.transform.filter(is_rotated).unwrap_or([0.0, 1.0, 0.0, 0.0, 0.0, 1.0]), x, y));
        }
    }

    /// Makes x follow the rows and y the columns.
    pub fn transpose(&mut self) {
        self.transform.iter_mut().for_each(|transform| transform.rotate_left(3));
    }

    /// Keeps the reference system and forgets where the image lies.
    pub fn unplace(&mut self) {
        (self.transform, self.tie_points) = (None, Vec::new());
    }

    pub fn to_attributes(&self, attributes: &mut Attributes) {
        attributes.extend(self.epsg().map(|code| (CRS.into(), Attribute::text(format!("EPSG:{code}")))));
        let transform = self.transform.map(Vec::from).unwrap_or_default();
        for (name, values) in [(TRANSFORM, &transform), (TIE_POINTS, &self.tie_points), (DOUBLES, &self.doubles)] {
            if !values.is_empty() {
                attributes.insert(name.into(), Attribute::list(Arc::new(Float64Array::from(values.clone()))));
            }
        }
        if !self.keys.is_empty() {
            attributes.insert(KEYS.into(), Attribute::list(Arc::new(UInt16Array::from(self.keys.clone()))));
        }
        attributes.extend(self.text.iter().map(|text| (TEXT.into(), Attribute::text(text))));
    }

    pub fn from_attributes(attributes: &Attributes) -> Self {
        Self {
            transform: numbers(attributes, TRANSFORM).try_into().ok(),
            tie_points: numbers(attributes, TIE_POINTS),
            keys: shorts(attributes, KEYS),
            doubles: numbers(attributes, DOUBLES),
            text: attributes.get(TEXT).map(Attribute::to_text),
        }
    }

    pub fn to_tags(&self, tags: &mut Tags) {
        let shift = Axis { edge: self.raster_offset(), step: 1.0 };
        let mut put =
            |tag, values: Vec<f64>| tags.extend((!values.is_empty()).then_some((tag, Values::Doubles(values))));
        match self.transform.map(|transform| along(transform, shift, shift)) {
            Some(transform @ [x, across, _, y, _, down]) if !is_rotated(&transform) && across > 0.0 && down < 0.0 => {
                put(tag::PIXEL_SCALE, vec![across, -down, 0.0]);
                put(tag::TIE_POINTS, vec![0.0, 0.0, 0.0, x, y, 0.0]);
            }
            Some([x, a, b, y, c, d]) => {
                put(tag::TRANSFORMATION, [[a, b, 0.0, x], [c, d, 0.0, y], [0.0; 4], [0.0, 0.0, 0.0, 1.0]].concat());
            }
            None => put(tag::TIE_POINTS, self.tie_points.clone()),
        }
        put(tag::GEO_DOUBLES, self.doubles.clone());
        tags.extend((!self.keys.is_empty()).then(|| (tag::GEO_KEYS, Values::Shorts(self.keys.clone()))));
        tags.extend(self.text.clone().map(|text| (tag::GEO_TEXT, Values::Text(text))));
    }
}

/// The numbers in an attribute; none if it is absent or holds anything else.
fn numbers(attributes: &Attributes, name: &str) -> Vec<f64> {
    let values = attributes.get(name).and_then(Attribute::values).filter(|values| values.data_type().is_numeric());
    let floats = values.and_then(|values| cast_lossy(values, &DataType::Float64).ok());
    floats.map(|floats| floats.as_primitive::<Float64Type>().values().to_vec()).unwrap_or_default()
}

pub fn shorts(attributes: &Attributes, name: &str) -> Vec<u16> {
    numbers(attributes, name).into_iter().map(|number| number as u16).collect()
}

/// The code in `EPSG:4326`, or the one that closes a definition in well-known text.
pub fn epsg_in(text: &str) -> Option<u16> {
    let upper = text.trim().to_uppercase();
    let after = upper.rsplit_once("EPSG")?.1.trim_start_matches([':', '"', ',', ' ']);
    let rest = after.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_outermost = matches!(rest.trim_start_matches('"'), "" | "]]");
    after[..after.len() - rest.len()].parse().ok().filter(|code| is_outermost && *code < USER_DEFINED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_keeps_its_step_and_uneven_coordinates_have_no_axis() {
        let whole = Axis { edge: -180.0, step: 0.1 };
        let window = Axis::through(&[whole.centre(7), whole.centre(8)], f64::EPSILON, Some(whole)).unwrap();
        assert_eq!(window, Axis { edge: -180.0 + 7.0 * 0.1, step: 0.1 });
        assert_eq!(Axis::through(&[5.0, 3.0, 1.0], f64::EPSILON, Some(whole)), Some(Axis { edge: 6.0, step: -2.0 }));
        assert_eq!(Axis::through(&[0.0, 1.0, 2.5], f64::EPSILON, None), None);
    }

    #[test]
    fn only_the_code_of_the_whole_system_counts() {
        assert_eq!(epsg_in("epsg:32611"), Some(32611));
        assert_eq!(epsg_in(r#"GEOGCS["WGS 84",AUTHORITY["EPSG","4326"]]"#), Some(4326));
        assert_eq!(epsg_in(r#"PROJCS["own",UNIT["metre",1,AUTHORITY["EPSG","9001"]]]"#), None);
    }
}
