//! The library call behind `tabgrid plot`.

use std::path::Path;

use tabgrid_core::{Context, Error, Result, ResultExt};
use tabgrid_engine::Query;
use tabgrid_storage::{Staging, display_name};

use crate::{Chart, PlotKind, reduce};

/// What to draw, and where to.
#[derive(Clone, Debug)]
pub struct PlotOptions {
    /// By default a line for one dimension, a map for two, and a histogram for more.
    pub kind: Option<PlotKind>,
    /// The variable along a line's horizontal axis. By default the coordinate, or a table's first column of times.
    pub x: Option<String>,
    /// A `.png` or `.svg` file to write.
    pub out: Option<String>,
    pub overwrite: bool,
    /// The width and height of a picture, in pixels.
    pub size: (u32, u32),
}

impl Default for PlotOptions {
    fn default() -> Self {
        Self { kind: None, x: None, out: None, overwrite: false, size: (960, 540) }
    }
}

/// Charts the decoded values of the query's `vars` in one pass, and writes the picture if `options` name a file.
pub fn plot(query: &Query, options: &PlotOptions, context: &Context) -> Result<Chart> {
    let (width, height) = options.size;
    if !(320..=4096).contains(&width) || !(200..=4096).contains(&height) {
        return Err(
            Error::usage(format!("a picture cannot be {width}x{height}")).help("choose from 320x200 to 4096x4096")
        );
    }
    let Some(out) = &options.out else { return reduce::chart(query, options, context) };
    let extension = Path::new(&display_name(out)).extension().map(|it| it.to_string_lossy().to_lowercase());
    let encode: fn(&Chart) -> Result<Vec<u8>> = match extension.as_deref() {
        Some("png") => Chart::to_png,
        Some("svg") => |chart| chart.to_svg().map(String::into_bytes),
        _ => return Err(Error::usage("a picture's name must end in `.png` or `.svg`").in_file(display_name(out))),
    };
    save(out, options.overwrite, context, || {
        let chart = reduce::chart(query, options, context)?;
        Ok((encode(&chart)?, chart))
    })
}

/// Writes the bytes that `make` gives, whole or not at all. An existing file is refused before `make` is called.
pub(crate) fn save<T>(
    path: &str,
    overwrite: bool,
    context: &Context,
    make: impl FnOnce() -> Result<(Vec<u8>, T)>,
) -> Result<T> {
    let name = display_name(path);
    if Path::new(path).is_dir() {
        return Err(Error::refused("it is a folder").in_file(name).help("write to another path"));
    }
    let staging = Staging::begin(path, overwrite, context).in_file(&name)?;
    let (bytes, made) = make()?;
    std::fs::write(staging.path(), bytes).map_err(Error::from).and_then(|()| staging.commit()).in_file(&name)?;
    Ok(made)
}
