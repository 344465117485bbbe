//! Adds an empty variable to a file, or makes a file of one.

use std::path::Path;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use tabgrid_core::{
    Attribute, Context, Dimension, Error, Group, Region, Result, ResultExt, Source, Variable, split_path,
};
use tabgrid_engine::{Dataset, Query, Target, UNWRITTEN};

use super::attr::parse_attribute;
use super::below::below;
use super::define::{define, visible};
use super::rewrite::filled;

/// An empty variable, for [`create`].
#[derive(Clone, Debug)]
pub struct NewVariable {
    /// Its name, after the path of any groups.
    pub path: String,
    /// `time=0,x=100` or `0,100`, where 0 is unlimited and a bare name is a dimension that exists. `None` is a scalar.
    pub shape: Option<String>,
    pub data_type: DataType,
    /// What its cells read as until they are written, as JSON or text.
    pub fill: Option<String>,
}

/// Adds an empty variable to `target`, which is created if it is missing.
pub fn create(target: &Target, new: &NewVariable, context: &Context) -> Result<()> {
    let make = || {
        let exists = Path::new(&target.path).exists();
        let present = exists.then(|| Query::new([&target.path]).open_as(false, &context.silent())).transpose()?;
        let (group, name) = split_path(new.path.trim_matches('/'));
        let sizes = new
            .shape
            .iter()
            .flat_map(|shape| shape.split(|it| it == ',' || (it == 'x' && shape.starts_with(char::is_numeric))));
        let dimensions = sizes
            .map(|text| dimension(text.trim(), present.as_ref().map(Dataset::tree), group))
            .collect::<Result<_>>()?;
        let mut variable = Variable::new(name, new.data_type.clone(), dimensions);
        tabgrid_core::limits::check_shape(&variable.shape())?;
        variable.layout.details.set(UNWRITTEN, true);
        if let Some(fill) = &new.fill {
            variable.layout.fill =
                parse_attribute(fill, Some(&new.data_type))?.values().filter(|values| values.len() == 1).cloned();
            let fill = variable
                .layout
                .fill
                .clone()
                .ok_or_else(|| Error::usage(format!("the fill `{fill}` is not one value")))?;
            variable.attributes.insert("_FillValue".into(), Attribute::scalar(fill));
        }
        let empty = below(&(Arc::new(Empty(Group::of_variables(vec![variable]))) as Arc<dyn Source>), group)?;
        if exists {
            define(&empty, target, context).map(drop)
        } else {
            target.write(&Dataset::new(&target.path, empty), context).map(drop)
        }
    };
    make().in_file(tabgrid_storage::display_name(&target.path))
}

fn dimension(text: &str, present: Option<&Group>, group: &str) -> Result<Dimension> {
    let (name, size) = text.split_once('=').map_or_else(
        || if text.parse::<u64>().is_ok() { ("", Some(text)) } else { (text, None) },
        |(name, size)| (name.trim(), Some(size)),
    );
    let size = size
        .map(|size| size.trim().parse::<u64>().map_err(|_| Error::usage(format!("`{text}` is not a size"))))
        .transpose()?;
    match (size, present.and_then(|tree| visible(tree, group, name))) {
        (None, Some(known)) => Ok(known.clone()),
        (Some(0), Some(known)) if known.unlimited => Ok(known.clone()),
        (Some(size), _) => {
            Ok(Dimension { unlimited: size == 0, anonymous: name.is_empty(), ..Dimension::new(name, size) })
        }
        (None, None) => Err(Error::usage(format!("the dimension `{name}` needs a size"))
            .help(format!("write `--shape {name}=100`, or `{name}=0` for unlimited"))),
    }
}

/// Variables whose every cell is the fill.
struct Empty(Group);

impl Source for Empty {
    fn tree(&self) -> &Group {
        &self.0
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        filled(self.0.variable(path)?, region.cells() as usize)
    }
}
