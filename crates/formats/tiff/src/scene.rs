//! Finds the one image in a tree, and turns its coordinates and attributes into tags.

use std::collections::HashMap;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type};
use serde_json::Value;
use tabgrid_core::values::{cast_lossy, to_json, to_text, type_name};
use tabgrid_core::{Attribute, Attributes, Error, Group, Result, Variable, WriteOptions};

use crate::cog::{Tags, Values};
use crate::geo::{self, Axis, Georeference};
use crate::metadata::{Coordinate, Metadata, Record};
use crate::tag;

/// The CF attributes that name cell bounds and auxiliary coordinates.
const DESCRIBERS: [&str; 3] = ["bounds", "climatology", "coordinates"];
const WGS84: u16 = 4326;
/// Geographic systems that are common enough to be known without a database.
const GEOGRAPHIC_CODES: [u16; 5] = [WGS84, 4258, 4267, 4269, 4283];

pub struct Scene {
    pub image: Variable,
    /// The image's axes that are its bands (if it has three), rows and columns.
    pub axes: Vec<usize>,
    /// The image's coordinates, and scalars such as its time or its reference system.
    others: Vec<Variable>,
    attributes: Attributes,
}

fn is_longitude(variable: &Variable) -> bool {
    let units = variable.text_attribute("units").unwrap_or_default().to_lowercase();
    (units.starts_with("degree") && (units.ends_with("east") || units.ends_with("_e")))
        || ["lon", "longitude"].contains(&variable.name.to_lowercase().as_str())
}

impl Scene {
    pub fn find(tree: &Group, options: &WriteOptions) -> Result<Self> {
        let (others, arrays): (Vec<_>, Vec<_>) =
            tree.variables.iter().cloned().partition(|it| it.is_coordinate() || it.dimensions.is_empty());
        let lists = tree.variables.iter().flat_map(|it| DESCRIBERS.map(|name| it.text_attribute(name))).flatten();
        let describers: Vec<&str> = lists.flat_map(str::split_whitespace).collect();
        let (left_out, images): (Vec<_>, Vec<_>) = arrays.into_iter().partition(|it| describers.contains(&&*it.name));
        if !left_out.is_empty() {
            let names: Vec<&str> = left_out.iter().map(|it| it.name.as_str()).collect();
            options.context.note(format!("tiff has no place for the coordinates {}", names.join(", ")));
        }
        let [image] = <[Variable; 1]>::try_from(images).map_err(|images| {
            let names: Vec<&str> = images.iter().take(30).map(|image| image.name.as_str()).collect();
            Error::refused(format!("a TIFF file holds one image, and there are {} arrays", images.len()))
                .help(format!("choose one with `--vars`: {}", names.join(", ")))
        })?;
        let refuse = |cause: String, help: &str| Err(Error::refused(cause).in_variable(&image.name).help(help));
        let axes = match (image.dimensions.len(), options.options.get("bands").unwrap_or("first")) {
            (2, "first" | "last") => vec![0, 1],
            (3, "first") => vec![0, 1, 2],
            (3, "last") => vec![2, 0, 1],
            (2 | 3, other) => return Err(Error::unknown("choice of `bands`", other, ["first", "last"])),
            (rank, _) => {
                let cause = format!("an image has 2 or 3 dimensions, and this has {rank}");
                return refuse(cause, "fix the others with `--slice`, or make a grid of a table with `--dims`");
            }
        };
        if let Some(stray) = others.iter().find(|other| other.is_coordinate() && image.axis(&other.name).is_none()) {
            return refuse(format!("`{}` is no coordinate of the image", stray.name), "choose the image with `--vars`");
        }
        let scene = Self { image: image.clone(), axes, others, attributes: tree.attributes.clone() };
        let [bands, rows, columns] = scene.shape();
        if image.cells() == 0 || bands > u16::MAX.into() || rows.max(columns) > u32::MAX.into() {
            let cause = format!("TIFF cannot hold {bands} bands of {rows} by {columns} pixels");
            return refuse(cause, "choose another format");
        }
        Ok(scene)
    }

    /// Bands, rows and columns.
    pub fn shape(&self) -> [u64; 3] {
        let size =
            |back: usize| self.axes.iter().rev().nth(back).map_or(1, |&axis| self.image.dimensions[axis].extent());
        [size(2), size(1), size(0)]
    }

    /// The coordinate of the columns (0), the rows (1) or the bands (2).
    fn coordinate(&self, back: usize) -> Option<&Variable> {
        let dimension = &self.image.dimensions[*self.axes.iter().rev().nth(back)?];
        self.others.iter().find(|other| other.is_coordinate() && other.name == dimension.name)
    }

    /// Whether [`place_tags`](Self::place_tags) needs the values of this variable.
    pub fn records(&self, name: &str) -> bool {
        self.others.iter().any(|other| other.name == name)
    }

    /// The tags that overviews repeat: how to show the samples, and which value is missing.
    pub fn sample_tags(&self) -> Tags {
        let (attributes, bands, mut tags) = (&self.image.attributes, self.shape()[0] as usize, Tags::new());
        let colormap = geo::shorts(attributes, "colormap");
        let levels = [(DataType::UInt8, 1 << 8), (DataType::UInt16, 1 << 16)];
        let has_palette = levels.contains(&(self.image.data_type.clone(), colormap.len() / 3));
        let (model, colors) = match self.image.text_attribute("photometric") {
            Some(model @ "rgb") if bands >= 3 => (model, 3),
            Some(model @ "separated") if bands >= 4 => (model, 4),
            Some(model @ "palette") if has_palette => (model, 1),
            Some(model @ "miniswhite") => (model, 1),
            _ => ("minisblack", 1),
        };
        let number = tag::COLOR_MODELS.iter().position(|other| *other == model).unwrap_or(1);
        tags.insert(tag::PHOTOMETRIC, Values::Shorts(vec![number as u16]));
        tags.extend((model == "palette").then_some((tag::COLOR_MAP, Values::Shorts(colormap))));
        if bands > colors {
            let known = Some(geo::shorts(attributes, "extra_samples")).filter(|extra| extra.len() == bands - colors);
            tags.insert(tag::EXTRA_SAMPLES, Values::Shorts(known.unwrap_or_else(|| vec![0; bands - colors])));
        }
        let fill = ["_FillValue", "missing_value"].iter().find_map(|name| attributes.get(*name)?.values());
        if let Some(fill) = fill.filter(|fill| fill.len() == 1 && fill.data_type().is_numeric()) {
            // Readers parse it as a double, so a float32 needs all the digits of one.
            let wide = cast_lossy(fill, &DataType::Float64).ok().filter(|_| fill.data_type().is_floating());
            let text = to_text(wide.as_ref().unwrap_or(fill), 0).to_lowercase().replace("infinity", "inf");
            tags.insert(tag::GDAL_NODATA, Values::Text(text));
        }
        tags
    }

    /// The tags of the full image alone, given the `values` of its coordinates.
    pub fn place_tags(&self, values: &HashMap<String, ArrayRef>, options: &WriteOptions) -> Result<Tags> {
        let (mut tags, mut geo) = (Tags::new(), Georeference::from_attributes(&self.image.attributes));
        self.set_crs(&mut geo, options);
        let placed = self.place(&mut geo, values, options)?;
        geo.to_tags(&mut tags);
        let dimensions = self.axes.iter().map(|&axis| &self.image.dimensions[axis]);
        let mut record =
            Record::new(&self.image.name, dimensions.map(|it| (!it.anonymous).then(|| it.name.clone())).collect());
        for coordinate in &self.others {
            let is_implied =
                placed && (0..2).filter_map(|back| self.coordinate(back)).any(|it| it.name == coordinate.name);
            let listed = values.get(&coordinate.name).filter(|_| !is_implied);
            let listed =
                listed.map_or(Value::Null, |values| (0..values.len()).map(|row| to_json(values, row)).collect());
            let recorded = Coordinate::new(type_name(&coordinate.data_type), listed, &coordinate.attributes);
            record.coordinates.insert(coordinate.name.clone(), recorded);
        }
        let mut image = self.image.attributes.clone();
        let in_tags = ["_FillValue", "photometric", "colormap", "extra_samples"];
        image.retain(|name, _| !in_tags.contains(&name.as_str()) && !geo::ATTRIBUTES.contains(&name.as_str()));
        if geo.epsg().is_some() {
            image.shift_remove(geo::CRS);
        }
        let metadata = Metadata { file: self.attributes.clone(), image, record: Some(record) };
        tags.insert(tag::GDAL_METADATA, Values::Text(metadata.into_xml(self.shape()[0])?));
        Ok(tags)
    }

    fn set_crs(&self, geo: &mut Georeference, options: &WriteOptions) {
        let mappings = self.others.iter().filter(|other| other.dimensions.is_empty());
        let holders: Vec<&Attributes> = std::iter::once(&self.image).chain(mappings).map(|it| &it.attributes).collect();
        let names = [geo::CRS, "crs_wkt", "spatial_ref", "epsg_code", "grid_mapping_name"];
        let stated = holders.iter().flat_map(|holder| names.iter().filter_map(|name| holder.get(*name)));
        let stated: Vec<String> = stated.map(Attribute::to_text).collect();
        let has_longitude = (0..2).filter_map(|back| self.coordinate(back)).any(is_longitude);
        match stated.iter().find_map(|text| Some((geo::epsg_in(text)?, text))) {
            Some((code, _)) if geo.epsg() == Some(code) => {}
            Some((code, text)) => {
                geo.set_epsg(code, has_longitude || text.starts_with("GEOG") || GEOGRAPHIC_CODES.contains(&code))
            }
            None if geo.has_crs() => {}
            None if has_longitude && stated.iter().all(|text| text == "latitude_longitude") => {
                options.context.note("longitude and latitude name no datum, and are written as WGS 84");
                geo.set_epsg(WGS84, true);
            }
            None if stated.is_empty() => {}
            None => options.context.note("the reference system has no EPSG code, and is left out of the GeoTIFF tags"),
        }
    }

    /// Whether the georeferencing now gives the coordinates back.
    fn place(
        &self,
        geo: &mut Georeference,
        values: &HashMap<String, ArrayRef>,
        options: &WriteOptions,
    ) -> Result<bool> {
        let (Some(x), Some(y)) = (self.coordinate(0), self.coordinate(1)) else {
            // Nothing tells whether the image is still the window that its attributes describe.
            if geo.axes().is_some() {
                options.context.note("the image has no coordinates, and is written without its place");
            }
            geo.unplace();
            return Ok(false);
        };
        let axis = |coordinate: &Variable, back: usize| {
            let centres = cast_lossy(values.get(&coordinate.name)?, &DataType::Float64).ok()?;
            let precision = if coordinate.data_type == DataType::Float32 { f32::EPSILON.into() } else { f64::EPSILON };
            Axis::through(centres.as_primitive::<Float64Type>().values(), precision, geo.axes().map(|axes| axes[back]))
        };
        match (axis(x, 0), axis(y, 1)) {
            (Some(across), Some(down)) => {
                geo.place(across, down);
                let transposed = is_longitude(y) || (y.name == "x" && x.name == "y");
                if transposed {
                    geo.transpose();
                }
                Ok(!transposed)
            }
            (across, _) => {
                let name = if across.is_none() { &x.name } else { &y.name };
                let cause = format!("`{name}` is not evenly spaced, so GeoTIFF cannot place the image");
                if !options.lossy {
                    return Err(Error::refused(cause).help("pass `--lossy` to write it without georeferencing"));
                }
                options.context.note(cause);
                geo.unplace();
                Ok(false)
            }
        }
    }
}
