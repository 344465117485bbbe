//! An object's attributes: those that give it its class and shape, and the user's own.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use tabgrid_core::values::to_json;
use tabgrid_core::{Attribute, Attributes, Error, Result};
use tabgrid_rvector::{Class, ReadSettings, Storage, VectorType};

use crate::object::Object;
use crate::vector::{Serialized, Vector};

/// What R cannot say of an object: the name of a file's only array, and the dimensions of a vector or data frame.
pub const NAME: &str = "tabgrid.name";
pub const DIMENSIONS: &str = "tabgrid.dimensions";
/// The Arrow type of a time whose unit R does not keep.
pub const TYPE: &str = "tabgrid.type";
/// Goes before a user's attribute whose name means something to R.
pub const ESCAPE: &str = "tabgrid:";
const LONGEST: u64 = 1 << 16;

/// Whether an attribute of this name, on an object that is a time or not, is part of the object's structure.
pub fn is_structural(name: &str, is_time: bool) -> bool {
    let always =
        ["class", "dim", "dimnames", "index", "levels", "names", "row.names", "sorted", "tsp", NAME, DIMENSIONS, TYPE];
    always.contains(&name) || (is_time && ["tzone", "units"].contains(&name))
}

pub struct Describer<'a> {
    pub data: &'a Serialized,
    pub settings: ReadSettings,
}

impl Describer<'_> {
    fn whole(&self, object: &Object, name: &str, as_type: &DataType) -> Result<Option<ArrayRef>> {
        let vector = object.attribute(name).and_then(Object::vector);
        vector.map(|vector| Ok(cast(&self.data.read_whole(vector)?, as_type)?)).transpose()
    }

    pub fn levels(&self, object: &Object) -> Result<ArrayRef> {
        self.whole(object, "levels", &DataType::Utf8)?.ok_or_else(|| Error::damaged("a factor has no levels"))
    }

    /// The strings in an attribute, with `NA` as an empty one.
    pub fn texts(&self, object: &Object, name: &str) -> Result<Vec<String>> {
        let Some(texts) = self.whole(object, name, &DataType::Utf8)? else { return Ok(Vec::new()) };
        Ok(texts.as_string::<i32>().iter().map(|text| text.unwrap_or_default().into()).collect())
    }

    pub fn integers(&self, object: &Object, name: &str) -> Result<Option<Vec<i64>>> {
        Ok(self.whole(object, name, &DataType::Int64)?.map(|all| all.as_primitive::<Int64Type>().values().to_vec()))
    }

    pub fn is(&self, object: &Object, class: &str) -> Result<bool> {
        Ok(self.texts(object, "class")?.iter().any(|other| other == class))
    }

    /// The vector's type, and the vector with the storage that its class gives it.
    pub fn typed(&self, object: &Object, vector: &Vector) -> Result<(VectorType, Vector)> {
        let classes = self.texts(object, "class")?;
        let is = |class: &str| classes.iter().any(|other| other == class);
        let first = |name| Ok::<_, Error>(self.texts(object, name)?.into_iter().next().unwrap_or_default());
        let unit = || match first("units")?.as_str() {
            "secs" => Ok(1.0),
            "mins" => Ok(60.0),
            "hours" => Ok(3600.0),
            "days" => Ok(86_400.0),
            "weeks" => Ok(604_800.0),
            other => Err(Error::damaged(format!("`{other}` is no unit of a difftime"))),
        };
        let class = match () {
            () if is("factor") => Class::Factor,
            () if is("Date") => Class::Date,
            () if is("POSIXct") => Class::Instant(first("tzone")?),
            () if is("ITime") => Class::TimeOfDay(1.0),
            () if is("hms") => Class::TimeOfDay(unit()?),
            () if is("difftime") => Class::Span(unit()?),
            () if is("nanotime") => Class::Ticks(TimeUnit::Nanosecond),
            () => Class::Plain,
        };
        let is_wide = is("integer64") || self.texts(object, ".S3Class")? == ["integer64"];
        let storage = if is_wide && vector.storage == Storage::Double { Storage::Integer64 } else { vector.storage };
        Ok((self.settings.vector(storage, class), Vector { storage, ..vector.clone() }))
    }

    /// The attributes that are short vectors. One with names, such as a list of value labels, becomes an object.
    pub fn own(&self, object: &Object, is_time: bool) -> Result<Attributes> {
        let mut attributes = Attributes::new();
        for (name, value) in
            object.attributes.iter().filter(|(name, _)| !is_structural(name, is_time) && !name.starts_with('.'))
        {
            let Some(vector) = value.vector().filter(|vector| vector.length <= LONGEST) else { continue };
            let (vector_type, vector) = self.typed(value, vector)?;
            let Ok(values) = self.data.read_whole(&vector).and_then(|elements| vector_type.decode(elements)) else {
                continue;
            };
            let attribute = match self.texts(value, "names")? {
                names if !names.is_empty() && names.len() == values.len() => Attribute::Json(
                    names.into_iter().enumerate().map(|(row, name)| (name, to_json(&values, row))).collect(),
                ),
                _ if values.len() == 1 => Attribute::scalar(values),
                _ => Attribute::list(values),
            };
            attributes.insert(name.strip_prefix(ESCAPE).unwrap_or(name).into(), attribute);
        }
        Ok(attributes)
    }
}
