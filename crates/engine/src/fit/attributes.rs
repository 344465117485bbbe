//! Fitting attributes. One that a format cannot type is stored as JSON text, with its type in the record.

use arrow::datatypes::DataType;
use serde_json::Value;
use tabgrid_core::values::cast_exact;
use tabgrid_core::{Attribute, AttributeSupport, Attributes, Capabilities, Kind};

use super::record::{self, Record};
use super::{Fit, pandas};

/// The attribute in the nearest form that a format with these capabilities holds.
pub fn fit_attribute(attribute: &Attribute, holds: &Capabilities) -> Attribute {
    let as_text = || Attribute::text(attribute.to_text());
    let Attribute::Array { values, shape, stored } = attribute else {
        return if holds.attributes == AttributeSupport::Json { attribute.clone() } else { as_text() };
    };
    let even = holds.attributes == AttributeSupport::Arrays || shape.len() <= 1;
    let kind = Kind::of(values.data_type(), stored.as_ref());
    let narrower = || cast_exact(values, &DataType::Int32).ok().filter(|_| values.data_type().is_integer() && even);
    match holds.attributes {
        _ if attribute.as_text().is_some() => attribute.clone(),
        AttributeSupport::None | AttributeSupport::Text => as_text(),
        AttributeSupport::Json => attribute.clone(),
        _ if values.null_count() > 0 || (values.data_type().is_temporal() && stored.is_none()) => as_text(),
        _ if even && (holds.types.has(kind) || (values.data_type().is_string() && holds.types.has(Kind::Text))) => {
            attribute.clone()
        }
        _ => narrower().map_or_else(as_text, |values| Attribute::Array { values, shape: shape.clone(), stored: None }),
    }
}

impl Fit<'_> {
    /// Fits the attributes of the object at `path`, and adds its record to them.
    pub(super) fn attributes(&mut self, path: &str, attributes: &mut Attributes, mut record: Record) {
        if !self.has_attributes() {
            let of_types =
                |name: &String| name == pandas::KEY || name.starts_with("ARROW:") || name.starts_with("PARQUET:");
            let names = attributes.drain(..).map(|(name, _)| name).filter(|name| !of_types(name));
            self.dropped_attributes
                .extend(names.map(|name| if path.is_empty() { name } else { format!("{path}:{name}") }));
            return;
        }
        let mut types = Record::new();
        for (name, attribute) in attributes.iter_mut() {
            let fitted = fit_attribute(attribute, self.holds);
            let as_json = self.holds.attributes == AttributeSupport::Json;
            // A format gives a fill value its variable's type by itself.
            let same = if as_json {
                name == "_FillValue" || Attribute::from_json(fitted.to_json()) == *attribute
            } else {
                fitted == *attribute
            };
            if !same {
                types.insert(
                    name.clone(),
                    attribute.values().map_or_else(|| "json".into(), |it| it.data_type().to_string()).into(),
                );
            }
            *attribute = fitted;
        }
        if !types.is_empty() {
            record.insert("attributes".into(), Value::Object(types));
        }
        record::store(record, attributes);
    }
}
