//! Fitting attributes. One that a format cannot type is stored as JSON text, with its type in the record.

use arrow::datatypes::DataType;
use serde_json::Value;
use tabgrid_core::values::cast_exact;
use tabgrid_core::{Attribute, AttributeEdit, AttributeSupport, Attributes, Capabilities, Kind, Result};

use super::Fit;
use super::record::{self, Record};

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

/// The type to record for an attribute that would not be read back as it is.
fn lost_type(name: &str, attribute: &Attribute, fitted: &Attribute, holds: &Capabilities) -> Option<Value> {
    let same = match holds.attributes {
        // A format gives a fill value its variable's type by itself.
        AttributeSupport::Json => name == "_FillValue" || Attribute::from_json(fitted.to_json()) == *attribute,
        _ => fitted == attribute,
    };
    (!same).then(|| attribute.values().map_or_else(|| "json".into(), |it| it.data_type().to_string()).into())
}

/// The edits that set or remove one attribute among those `stored` in a file, and keep its record true.
pub fn attribute_edits(
    stored: &Attributes,
    name: &str,
    value: Option<&Attribute>,
    holds: &Capabilities,
) -> Result<Vec<AttributeEdit>> {
    let fitted = value.map(|value| fit_attribute(value, holds));
    let before = record::load(stored)?.unwrap_or_default();
    let mut record = before.clone();
    let mut types = record.shift_remove("attributes").and_then(|types| types.as_object().cloned()).unwrap_or_default();
    types.shift_remove(name);
    // A whole number that a format stores in fewer bits is still that number.
    let changed = value
        .zip(fitted.as_ref())
        .filter(|(value, fitted)| value.to_json() != fitted.to_json() || holds.attributes == AttributeSupport::Json);
    types.extend(
        changed.and_then(|(value, fitted)| lost_type(name, value, fitted, holds)).map(|lost| (name.to_owned(), lost)),
    );
    record.extend((!types.is_empty()).then(|| ("attributes".to_owned(), Value::Object(types))));
    if let Some(added) = record.get_mut("added").and_then(Value::as_array_mut) {
        added.retain(|other| other != name);
    }
    let mut edits = vec![AttributeEdit { name: name.into(), value: fitted }];
    if record != before {
        let mut holder = Attributes::new();
        record.shift_remove("version");
        record::store(record, &mut holder);
        edits.push(AttributeEdit { name: record::KEY.into(), value: holder.into_values().next() });
    }
    Ok(edits)
}

impl Fit<'_> {
    /// Fits the attributes of the object at `path`, and adds its record to them.
    pub(super) fn attributes(&mut self, path: &str, attributes: &mut Attributes, mut record: Record) {
        if !self.has_attributes() {
            let names = attributes.drain(..).map(|(name, _)| name).filter(|name| !tabgrid_core::describes_types(name));
            self.dropped_attributes
                .extend(names.map(|name| if path.is_empty() { name } else { format!("{path}:{name}") }));
            return;
        }
        let mut types = Record::new();
        for (name, attribute) in attributes.iter_mut() {
            let fitted = fit_attribute(attribute, self.holds);
            types.extend(lost_type(name, attribute, &fitted, self.holds).map(|lost| (name.clone(), lost)));
            *attribute = fitted;
        }
        if !types.is_empty() {
            record.insert("attributes".into(), Value::Object(types));
        }
        record::store(record, attributes);
    }
}
