//! Reading the `tabgrid` attribute: the types, nulls, order and attributes that fitting stood in for.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::DataType;
use serde_json::Value;
use tabgrid_core::values::{cast_exact, from_json, integer_type, parse_type, plain_type, reinterpret};
use tabgrid_core::{Attribute, Attributes, Group, Result, Source, StoredType, Variable};

use super::record::{self, Record};
use super::types::unit_word;
use crate::cf::{self, DEFAULT_FILL, Encoding};
use crate::{Step, View};

/// The dataset as it was before it was fitted to its format.
pub fn restore(source: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
    let marked = |group: &Group| {
        group.attributes.contains_key(record::KEY)
            || group.variables.iter().any(|it| it.attributes.contains_key(record::KEY))
    };
    if !source.tree().walk().iter().any(|(_, group)| marked(group)) {
        return Ok(source.clone());
    }
    let mut tree = source.tree().clone();
    tree.visit_mut(&mut |_, group| restore_group(group))?;
    View::map_tree(source, "", tree, &mut |_, variable| restore_variable(variable))
}

fn take_record(attributes: &mut Attributes) -> Result<Record> {
    let Some(record) = record::load(attributes)? else { return Ok(Record::new()) };
    attributes.shift_remove(record::KEY);
    for (name, type_text) in record.get("attributes").and_then(Value::as_object).into_iter().flatten() {
        if let Some(attribute) = attributes.get_mut(name) {
            // Another tool may have given the attribute a new value since.
            *attribute =
                retyped(attribute, type_text.as_str().unwrap_or_default()).unwrap_or_else(|| attribute.clone());
        }
    }
    Ok(record)
}

fn retyped(attribute: &Attribute, type_text: &str) -> Option<Attribute> {
    let value =
        attribute.as_text().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| attribute.to_json());
    if type_text == "json" {
        return Some(Attribute::Json(value));
    }
    let (values, shape) = from_json(&value, Some(&parse_type(type_text).ok()?)).ok()?;
    Some(Attribute::Array { values, shape, stored: None })
}

fn restore_group(group: &mut Group) -> Result<()> {
    let record = take_record(&mut group.attributes)?;
    let own: Vec<Record> =
        group.variables.iter().filter_map(|it| record::load(&it.attributes).transpose()).collect::<Result<_>>()?;
    let unlimited: Vec<&str> = own.iter().chain([&record]).flat_map(|it| record::texts(it, "unlimited")).collect();
    let columns = record::texts(&record, "columns");
    let ranks: std::collections::HashMap<&str, usize> = columns.iter().copied().zip(0..).collect();
    group.variables.sort_by_key(|variable| ranks.get(variable.name.as_str()).copied().unwrap_or(usize::MAX));
    group.change_dimensions(&mut |dimension| dimension.unlimited |= unlimited.contains(&dimension.name.as_str()));
    for variable in &mut group.variables {
        let fill = record
            .get("default_fills")
            .and_then(|fills| from_json(fills.get(&variable.name)?, Some(&variable.data_type)).ok());
        if let Some((fill, _)) = fill {
            variable.layout.fill = Some(fill);
            variable.layout.details.set(DEFAULT_FILL, true);
        }
    }
    let spelled = group
        .variables
        .iter()
        .filter(|it| record::load(&it.attributes).is_ok_and(|it| it.is_some_and(|it| it.contains_key("characters"))));
    let lengths: Vec<String> = spelled.filter_map(|it| Some(it.dimensions.last()?.name.clone())).collect();
    group.dimensions.retain(|dimension| !lengths.contains(&dimension.name));
    Ok(())
}

/// The value that stands for null in a variable of text or bytes.
pub(super) fn text_marker(record: &Record, data_type: &DataType) -> Option<ArrayRef> {
    let text: ArrayRef = Arc::new(StringArray::from(vec![record.get("null")?.as_str()?]));
    cast_exact(&text, data_type).ok().filter(|_| !data_type.is_numeric())
}

/// Gives `variable` the type and attributes that it had before it was fitted, and returns the step to its values.
pub(super) fn restore_variable(variable: &mut Variable) -> Result<Step> {
    let record = take_record(&mut variable.attributes)?;
    let mut step = Step::Keep;
    if record.contains_key("characters")
        && variable.stored == Some(StoredType::Char)
        && variable.shape().last() > Some(&0)
    {
        step = cf::join_characters(variable);
    }
    let encoding = Encoding::of(variable);
    if let Some(marker) = text_marker(&record, &variable.data_type) {
        variable.nullable = true;
        step = step.then(Step::convert(move |values| cf::nulls_for(values, &marker)));
    }
    let original = record.get("type").and_then(Value::as_str).map(parse_type).transpose()?;
    let counts = variable.data_type.is_numeric() && original.as_ref().is_some_and(|it| plain_type(it).is_temporal());
    let in_ticks = |unit| variable.text_attribute("units") == Some(unit_word(unit));
    let is_span = match original.as_ref().map(plain_type) {
        Some(DataType::Duration(unit) | DataType::Time32(unit) | DataType::Time64(unit)) => in_ticks(*unit),
        _ => false,
    };
    if counts && !is_span && encoding.clock.is_none_or(|clock| !clock.calendar.is_real()) {
        // Another tool has changed the units since.
        return Ok(step);
    }
    if variable.data_type.is_numeric() && (counts || record.contains_key("null")) {
        variable.nullable |= record.contains_key("null");
        variable.layout.fill = None;
        step = step
            .then(Step::convert(move |values| if counts { encoding.decode(values) } else { encoding.mask(values) }));
    }
    variable.attributes.retain(|name, _| !record::texts(&record, "added").contains(&name.as_str()));
    let original = match original {
        None => return Ok(step),
        // Appends may have brought more labels than narrow keys can number.
        Some(DataType::Dictionary(keys, labels)) if keys.primitive_width() < Some(4) => {
            DataType::Dictionary(Box::new(DataType::Int32), labels)
        }
        Some(original) => original,
    };
    let (plain, to) = (plain_type(&original).clone(), original.clone());
    let labels: ArrayRef = Arc::new(StringArray::from(record::texts(&record, "categories")));
    let cast = Step::convert(move |values| {
        if !labels.is_empty() {
            // A dictionary lists its labels in the order in which they first appear.
            let led = tabgrid_core::values::concat(&[labels.clone(), cast_exact(values, labels.data_type())?])?;
            return Ok(cast_exact(&led, &to)?.slice(labels.len(), values.len()));
        }
        let ticks =
            || reinterpret(&cast_exact(values, &integer_type(plain.primitive_width().unwrap_or(8), true))?, &plain);
        cast_exact(&if counts && is_span { ticks()? } else { values.clone() }, &to)
    });
    if variable.data_type.is_numeric() && original.is_numeric() {
        cf::retype_fills(variable, &cast, &original)?;
    }
    variable.retype(original);
    Ok(step.then(cast))
}
