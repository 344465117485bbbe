//! The tree of a file: a variable for each page, with coordinates and attributes from the first.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, StringArray, UInt16Array};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use tabgrid_core::values::{cast_exact, cast_lossy, concat, parse_type};
use tabgrid_core::{
    Attribute, Attributes, Dimension, Error, Group, Input, ReadOptions, Region, Result, Source, Variable, unique_names,
};

use crate::block::JPEG;
use crate::directory::Directory;
use crate::geo::{Axis, Georeference};
use crate::image::Image;
use crate::metadata::{Metadata, Record};
use crate::tag;

enum Content {
    /// One page, or a stack of them, and the bytes of the fill value.
    Pages(Vec<Image>, Option<Buffer>),
    Axis(Axis),
    Values(ArrayRef),
}

struct Tiff {
    tree: Group,
    /// By variable.
    contents: Vec<Content>,
    stacked: bool,
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let directories = Directory::read_all(input.file()?)?;
    let first = directories.first().ok_or_else(|| Error::damaged("the file holds no image"))?;
    let (mut pages, mut overviews) = (vec![first], Vec::new());
    for tags in &directories[1..] {
        match tags.integer(tag::SUBFILE_TYPE, 0)? & (tag::REDUCED | tag::MASK) {
            tag::REDUCED if pages.len() <= 2 => overviews.push(tags),
            0 | tag::MASK => pages.push(tags),
            _ => {}
        }
    }
    if let Some(level) = options.options.parse::<usize>("overview")?.and_then(|level| level.checked_sub(1)) {
        let absent = || Error::usage(format!("the image has {} overviews", overviews.len()));
        pages = vec![*overviews.get(level).ok_or_else(absent)?];
    }
    check_imagej_stack(first, directories.len())?;
    let mut images = pages.iter().map(|tags| Image::new(tags)).collect::<Result<Vec<_>>>()?;
    let stacked = options.options.parse("stack")?.unwrap_or(false);
    if stacked && images.iter().any(|image| (image.shape, &image.stored) != (images[0].shape, &images[0].stored)) {
        return Err(Error::refused("the pages differ in shape or type").help("drop `--in-opt stack=true`"));
    }
    let others = images.split_off(if stacked { images.len() } else { 1 });
    let mut tiff = Tiff { tree: Group::default(), contents: Vec::new(), stacked };
    tiff.add_first(first, images)?;
    for (tags, image) in pages[1..].iter().zip(others) {
        tiff.add_other(tags, image)?;
    }
    let names = unique_names(tiff.tree.variables.iter().map(|variable| variable.name.clone()));
    tiff.tree.variables.iter_mut().zip(names).for_each(|(variable, name)| variable.name = name);
    tiff.tree.declare_dimensions();
    Ok(Arc::new(tiff))
}

/// ImageJ writes a stack past 4 GB with a directory for its first page alone.
fn check_imagej_stack(first: &Directory, directories: usize) -> Result<()> {
    let description = first.text(tag::DESCRIPTION)?.filter(|text| text.starts_with("ImageJ=")).unwrap_or_default();
    match description.lines().find_map(|line| line.strip_prefix("images=")?.parse::<usize>().ok()) {
        Some(images) if images > directories && !first.has(tag::TILE_WIDTH) && directories == 1 => {
            Err(Error::refused(format!("this ImageJ stack of {images} pages describes only the first"))
                .help("save it as BigTIFF or OME-TIFF, or read it with `--from raw`"))
        }
        _ => Ok(()),
    }
}

/// The variable for `image`, with what its own tags say.
fn describe(name: &str, tags: &Directory, image: &Image, dimensions: Vec<Dimension>) -> Result<Variable> {
    let mut variable = Variable::of_stored(name, image.stored.clone(), dimensions);
    let block = [&[1], &image.block[usize::from(image.shape[0] == 1)..]].concat();
    variable.layout.chunks = image.plain.is_none().then(|| block[block.len() - variable.dimensions.len()..].into());
    variable.layout.codecs.extend(image.encoding.codec());
    variable.layout.stored_bytes = Some(image.stored_bytes());
    if let Some(text) = tags.text(tag::GDAL_NODATA)? {
        // A value that the samples cannot have marks nothing.
        variable.layout.fill = nodata(text.trim(), &variable.data_type);
        variable
            .attributes
            .extend(variable.layout.fill.clone().map(|fill| ("_FillValue".into(), Attribute::scalar(fill))));
    }
    let converted = image.encoding.ycbcr && image.encoding.compression == JPEG;
    let model = if converted { tag::RGB } else { tags.integer(tag::PHOTOMETRIC, tag::GRAY)? };
    if let Some(name) = tag::COLOR_MODELS.get(model as usize).filter(|_| model != tag::GRAY) {
        variable.attributes.insert("photometric".into(), Attribute::text(name));
    }
    for (tag, name) in [(tag::COLOR_MAP, "colormap"), (tag::EXTRA_SAMPLES, "extra_samples")] {
        let values = tags.integers(tag)?;
        if values.iter().any(|value| *value != 0) {
            let shorts = UInt16Array::from_iter_values(values.into_iter().map(|value| value as u16));
            variable.attributes.insert(name.into(), Attribute::list(Arc::new(shorts)));
        }
    }
    Ok(variable)
}

fn nodata(text: &str, data_type: &DataType) -> Option<ArrayRef> {
    let number = || Some(Arc::new(Float64Array::from(vec![text.parse::<f64>().ok()?])) as ArrayRef);
    if data_type.is_floating() {
        return cast_lossy(&number()?, data_type).ok();
    }
    let digits: ArrayRef = Arc::new(StringArray::from(vec![text]));
    let exact = |value: ArrayRef| cast_exact(&value, data_type).ok().filter(|_| data_type.is_integer());
    exact(digits).or_else(|| exact(number()?))
}

fn axis_attributes(geo: &Georeference, is_x: bool) -> Attributes {
    let pairs: &[(&str, [&str; 2])] = match (geo.is_in_pixels(), geo.is_geographic()) {
        (true, _) => &[("long_name", ["pixel row", "pixel column"])],
        (_, true) => &[("standard_name", ["latitude", "longitude"]), ("units", ["degrees_north", "degrees_east"])],
        _ => &[("standard_name", ["projection_y_coordinate", "projection_x_coordinate"])],
    };
    pairs.iter().map(|(name, texts)| ((*name).into(), Attribute::text(texts[usize::from(is_x)]))).collect()
}

impl Tiff {
    fn add(&mut self, variable: Variable, content: Content) {
        self.tree.variables.push(variable);
        self.contents.push(content);
    }

    fn add_pages(&mut self, variable: Variable, images: Vec<Image>) -> Result<()> {
        let fill = variable.layout.fill.as_ref().map(|fill| images[0].stored.encode(fill)).transpose()?;
        self.add(variable, Content::Pages(images, fill));
        Ok(())
    }

    fn add_first(&mut self, tags: &Directory, images: Vec<Image>) -> Result<()> {
        let (image, mut geo) = (&images[0], Georeference::read(tags)?);
        let [bands, rows, columns] = image.shape;
        let (full_columns, full_rows) = (tags.integer(tag::WIDTH, 0)?, tags.integer(tag::HEIGHT, 0)?);
        if let Some([x, y]) = geo.axes().filter(|_| (columns, rows) != (full_columns, full_rows)) {
            let reduced =
                |axis: Axis, full: u64, size: u64| Axis { step: axis.step * full as f64 / size as f64, ..axis };
            geo.place(reduced(x, full_columns, columns), reduced(y, full_rows, rows));
        }
        let metadata = tags.text(tag::GDAL_METADATA)?.map(|xml| Metadata::parse(&xml, bands)).transpose()?;
        let Metadata { file, image: attributes, record } = metadata.unwrap_or_default();
        let ranks = if bands > 1 { 3..=3 } else { 2..=3 };
        let record = record.filter(|record| ranks.contains(&record.dimensions.len())).unwrap_or_else(|| {
            Record::new(
                "image",
                ["band", "y", "x"][3 - ranks.start()..].iter().map(|name| Some((*name).into())).collect(),
            )
        });
        let sizes = record.dimensions.iter().zip(&image.shape[3 - record.dimensions.len()..]);
        let dimensions = sizes
            .map(|(name, &size)| name.as_ref().map_or(Dimension::anonymous(size), |name| Dimension::new(name, size)));
        let page = self.stacked.then(|| Dimension::new("page", images.len() as u64));
        let dimensions: Vec<Dimension> = page.into_iter().chain(dimensions).collect();
        for (back, dimension) in dimensions.iter().rev().enumerate().rev().filter(|(_, it)| !it.anonymous) {
            self.add_coordinate(dimension, back, &geo, &record);
        }
        let is_scalar = |name: &String| !record.dimensions.iter().flatten().any(|other| other == name);
        for (name, scalar) in record.coordinates.iter().filter(|(name, _)| is_scalar(name)) {
            if let Some(value) = scalar.values(1) {
                let variable = Variable::new(name, value.data_type().clone(), Vec::new());
                self.add(Variable { attributes: scalar.attributes(), ..variable }, Content::Values(value));
            }
        }
        let mut variable = describe(&record.name, tags, image, dimensions)?;
        variable.attributes.extend(attributes);
        geo.to_attributes(&mut variable.attributes);
        for (tag, name) in tag::TEXTS {
            self.tree.attributes.extend(tags.text(tag)?.map(|text| (name.into(), Attribute::text(text))));
        }
        self.tree.attributes.extend(file);
        self.add_pages(variable, images)
    }

    /// Adds the coordinate, if there is one, of the dimension `back` places before the last.
    fn add_coordinate(&mut self, dimension: &Dimension, back: usize, geo: &Georeference, record: &Record) {
        let recorded = record.coordinates.get(&dimension.name);
        let data_type = recorded.and_then(|coordinate| parse_type(&coordinate.dtype).ok());
        let listed = recorded.and_then(|coordinate| coordinate.values(dimension.extent()));
        let (data_type, content) = match (listed, geo.axes().and_then(|axes| axes.get(back).copied())) {
            (Some(values), _) => (values.data_type().clone(), Content::Values(values)),
            (_, Some(axis)) => {
                let is_whole = axis.step.fract() == 0.0 && axis.centre(0).fract() == 0.0;
                let fitting = data_type.filter(|it| it.is_floating() || (it.is_integer() && is_whole));
                (fitting.unwrap_or(DataType::Float64), Content::Axis(axis))
            }
            _ => return,
        };
        let attributes = recorded.map_or_else(|| axis_attributes(geo, back == 0), |coordinate| coordinate.attributes());
        self.add(
            Variable { attributes, ..Variable::new(&dimension.name, data_type, vec![dimension.clone()]) },
            content,
        );
    }

    /// A later page shares the first one's dimensions if it has its size and no place of its own.
    fn add_other(&mut self, tags: &Directory, image: Image) -> Result<()> {
        let geo = Georeference::read(tags)?;
        let first = self.tree.variables.iter().find(|variable| variable.dimensions.len() > 1);
        let sizes = &image.shape[usize::from(image.shape[0] == 1)..];
        let shared = first.filter(|first| geo.axes().is_none() && first.shape().ends_with(sizes));
        let dimensions = match shared {
            Some(first) => first.dimensions[first.dimensions.len() - sizes.len()..].to_vec(),
            None => sizes.iter().copied().map(Dimension::anonymous).collect(),
        };
        let name = if tags.integer(tag::SUBFILE_TYPE, 0)? & tag::MASK == 0 { "image" } else { "mask" };
        let mut variable = describe(name, tags, &image, dimensions)?;
        geo.to_attributes(&mut variable.attributes);
        self.add_pages(variable, vec![image])
    }
}

impl Source for Tiff {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let position = self.tree.position(path)?;
        match &self.contents[position] {
            Content::Values(values) => {
                Ok(values.slice(region.first().map_or(0, |run| run.start as usize), region.cells() as usize))
            }
            Content::Axis(axis) => {
                let centres = Float64Array::from_iter_values(region[0].clone().map(|index| axis.centre(index)));
                cast_lossy(&(Arc::new(centres) as ArrayRef), &self.tree.variables[position].data_type)
            }
            Content::Pages(images, fill) => {
                let (pages, inside) =
                    if self.stacked { (region[0].clone(), &region[1..]) } else { (0..1, &region[..]) };
                let inside: Region =
                    std::iter::repeat_n(0..1, 3 - inside.len()).chain(inside.iter().cloned()).collect();
                let read =
                    |image: &Image| image.stored.decode(image.read(&inside, fill.as_deref())?, inside.cells() as usize);
                let pieces =
                    images[pages.start as usize..pages.end as usize].iter().map(read).collect::<Result<Vec<_>>>()?;
                concat(&pieces)
            }
        }
    }

    fn absent_chunks(&self, path: &str) -> Result<u64> {
        Ok(match &self.contents[self.tree.position(path)?] {
            Content::Pages(images, _) => images.iter().map(Image::absent_blocks).sum(),
            _ => 0,
        })
    }
}
