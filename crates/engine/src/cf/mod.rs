//! The Climate and Forecast conventions: packing, fill values, `_Unsigned`, times and calendars.

mod calendar;
mod clock;
mod encoding;
mod markers;
mod packing;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringBuilder};
use arrow::datatypes::DataType;
pub use calendar::Calendar;
pub use clock::Clock;
pub use encoding::{Encoding, retype_fills};
pub(crate) use markers::{nulls_for, occurs, replace_nulls};
pub use tabgrid_core::DEFAULT_FILL;
use tabgrid_core::{Group, Result, Source, StoredType, Variable, bytes_to_text, join_path, text_to_bytes};

use crate::{Step, View};

/// The attributes that name other variables which describe this one.
pub const REFERENCES: [&str; 4] = ["coordinates", "bounds", "climatology", "grid_mapping"];

/// What becomes of times in a calendar other than the real one, which no timestamp can hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Calendars {
    Kept,
    AsText,
}

/// The names of the variables that describe `variable`.
pub fn references(variable: &Variable) -> Vec<String> {
    let lists = REFERENCES.iter().filter_map(|key| variable.text_attribute(key));
    lists.flat_map(str::split_whitespace).map(|name| name.trim_end_matches(':').to_owned()).collect()
}

/// By the path of each variable of cell bounds, the coordinate that it bounds.
pub fn bounds_of(tree: &Group) -> HashMap<String, &Variable> {
    let mut found = HashMap::new();
    for (path, group) in tree.walk() {
        for variable in &group.variables {
            let names = ["bounds", "climatology"].iter().filter_map(|key| variable.text_attribute(key));
            found.extend(names.map(|name| (join_path(&path, name.trim()), variable)));
        }
    }
    found
}

/// Gives cell bounds the units and calendar that they share with their coordinate.
pub fn with_inherited_units(variable: &mut Variable, coordinate: Option<&&Variable>) {
    for key in ["units", "calendar"] {
        if let Some(value) = coordinate.filter(|it| Clock::of(it).is_some()).and_then(|it| it.attributes.get(key)) {
            variable.attributes.entry(key.into()).or_insert_with(|| value.clone());
        }
    }
}

/// `variable`, which lies at `path` in `tree`, with the units and calendar of any coordinate that it bounds.
pub fn inheriting(variable: &Variable, path: &str, tree: &Group) -> Variable {
    let mut described = variable.clone();
    if variable.shape().last() == Some(&2) {
        with_inherited_units(&mut described, bounds_of(tree).get(path));
    }
    described
}

/// The grid with the values that its CF attributes stand for, and without those attributes.
/// Missing values become nulls, and arrays of characters become text. Tables stay as they are.
pub fn decode(source: &Arc<dyn Source>, calendars: Calendars) -> Result<Arc<dyn Source>> {
    let tree = source.tree();
    if tree.walk().iter().all(|(_, group)| group.by_rows || group.variables.is_empty()) {
        return Ok(source.clone());
    }
    let bounds = bounds_of(tree);
    let spelled = character_dimensions(tree);
    let mut decoded = tree.clone();
    decoded.visit_mut(&mut |_, group| {
        group.dimensions.retain(|dimension| spelled.get(dimension.name.as_str()) != Some(&true));
        Ok(())
    })?;
    View::map_tree(source, "", decoded, &mut |path, variable| {
        if variable.stored == Some(StoredType::Char) {
            let spells = variable.dimensions.last().is_some_and(|last| spelled.get(last.name.as_str()) == Some(&true));
            return Ok(if spells { join_characters(variable) } else { Step::Keep });
        }
        with_inherited_units(variable, bounds.get(path));
        Ok(Encoding::of(variable).decode_variable(variable, calendars))
    })
}

/// By name, whether a dimension is only ever the last one of arrays of characters, and so a length of text.
fn character_dimensions(tree: &Group) -> HashMap<&str, bool> {
    let mut spelled = HashMap::new();
    for (_, variable) in tree.all_variables() {
        for (axis, dimension) in variable.dimensions.iter().enumerate() {
            let spells = variable.stored == Some(StoredType::Char)
                && axis + 1 == variable.dimensions.len()
                && dimension.extent() > 0;
            *spelled.entry(dimension.name.as_str()).or_insert(true) &= spells;
        }
    }
    spelled
}

/// Turns an array of characters into text without its last dimension.
pub fn join_characters(variable: &mut Variable) -> Step {
    let length = variable.dimensions.pop().map_or(1, |last| last.extent());
    (variable.stored, variable.data_type, variable.layout.fill, variable.layout.shards) =
        (None, DataType::Utf8, None, None);
    variable.layout.chunks = variable.layout.chunks.take().map(|chunks| chunks[..variable.dimensions.len()].to_vec());
    variable.attributes.retain(|key, _| key != "_Encoding" && key != "_FillValue");
    Step::Join(
        length,
        Arc::new(move |characters| {
            let (characters, mut texts, mut bytes) = (characters.as_string::<i32>(), StringBuilder::new(), Vec::new());
            for (at, character) in characters.iter().enumerate() {
                bytes.push(text_to_bytes(character.unwrap_or_default()).first().copied().unwrap_or(0));
                if (at as u64 + 1).is_multiple_of(length) {
                    texts.append_value(bytes_to_text(tabgrid_core::Padding::Zeros.trim(&bytes)));
                    bytes.clear();
                }
            }
            Ok(Arc::new(texts.finish()) as ArrayRef)
        }),
    )
}
