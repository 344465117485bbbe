//! Values of one variable re-encoded for another that already exists: exactly, or not at all.

use arrow::datatypes::DataType;
use tabgrid_core::values::{cast_exact, ticks_of, type_name};
use tabgrid_core::{Error, Kind, Result, StoredType, Variable};

use super::restore::{restore_variable, text_marker};
use super::{record, types};
use crate::Step;
use crate::cf::{DEFAULT_FILL, Encoding, occurs, replace_nulls};

/// The step from the values of `from` to stored values of `to` that mean the same. `to` is as its file has it,
/// with any `tabgrid` attribute still in place. The step refuses a value that `to` cannot hold.
///
/// Numbers without units are taken to be in `to`'s. If they have its stored type, they may be its declared fill,
/// and if they are a bare array, with no attributes or named dimensions, they are taken to be packed like it.
pub fn recode(from: &Variable, to: &Variable) -> Result<Step> {
    let (source, target) = (Encoding::of(from), Encoding::of(to));
    let is_bare = from.attributes.is_empty() && from.dimensions.iter().all(|it| it.anonymous);
    let hides_a_value = to.data_type.is_integer() && to.layout.details.get(DEFAULT_FILL).is_some();
    let is_stored =
        source.is_plain() && source.fills.is_empty() && !from.nullable && (is_bare || source.same_scale(&target));
    step_between(from, to, is_stored && !hides_a_value)
}

/// As [`recode`], for values that mean only what their own attributes say.
pub(crate) fn recode_as_described(from: &Variable, to: &Variable) -> Result<Step> {
    step_between(from, to, false)
}

/// With `is_stored`, values of `to`'s type pass as they are.
fn step_between(from: &Variable, to: &Variable, is_stored: bool) -> Result<Step> {
    let (source, target) = (Encoding::of(from), Encoding::of(to));
    check_labels(from, to)?;
    check_units(from, to, &source, &target)?;
    let (record, mut original) = (record::load(&to.attributes)?.unwrap_or_default(), to.clone());
    restore_variable(&mut original)?;
    let same_fills =
        source.fills.iter().all(|fill| target.fills.contains(fill)) && source.fills.len() == target.fills.len();
    let lacks_last_axis = !from.dimensions.is_empty() && from.dimensions.len() + 1 == to.dimensions.len();
    let spelled = to.stored == Some(StoredType::Char)
        && from.stored != to.stored
        && (record.contains_key("characters") || lacks_last_axis);
    let is_alike = source.same_scale(&target) && same_fills && (!from.nullable || target.fills.is_empty());
    if from.data_type == to.data_type && !record.contains_key("null") && !spelled && (is_stored || is_alike) {
        return Ok(Step::Keep);
    }
    check_kinds(from, &original, &source, &target)?;
    let (marker, stored_type, original_type) =
        (text_marker(&record, &to.data_type), to.data_type.clone(), original.data_type.clone());
    let (as_stored, holds_nulls) = (source.same_scale(&target) && from.data_type == to.data_type, to.nullable);
    let step = Step::convert(move |values| {
        let mut stored = if as_stored {
            target.fill_nulls(&source.mask(values)?)?
        } else if original_type == stored_type {
            target.encode(&source.decode(values)?)?
        } else {
            let real = cast_exact(&source.decode(values)?, &original_type)?;
            let in_ticks = original_type.is_temporal() && stored_type.is_numeric() && target.clock.is_none();
            target.encode(&if in_ticks { ticks_of(&real)? } else { real })?
        };
        if let Some(marker) = &marker {
            if occurs(&stored, marker)? {
                return Err(Error::refused(format!(
                    "the value {} marks nulls here",
                    tabgrid_core::values::to_json(marker, 0)
                )));
            }
            stored = replace_nulls(&stored, marker)?;
        }
        match stored.logical_null_count() {
            nulls if nulls == 0 || holds_nulls => Ok(stored),
            _ if stored_type.is_floating() => replace_nulls(
                &stored,
                &cast_exact(
                    &(std::sync::Arc::new(arrow::array::Float64Array::from(vec![f64::NAN])) as _),
                    &stored_type,
                )?,
            ),
            _ => Err(Error::refused("the new values have missing ones, and the target has no way to mark them").help("give a variable of numbers a `_FillValue` with `tabgrid attr set`, or use a format with nulls, such as Parquet")),
        }
    });
    let width = to.shape().last().copied().filter(|_| spelled);
    Ok(width.map_or(step.clone(), |width| step.then(types::as_characters_step(width as usize))))
}

fn other_attribute(key: &str, here: &str, there: &str) -> Error {
    Error::refused(format!("its `{key}` is `{here}` here and `{there}` in the target or first file"))
}

/// Refuses an enum or CF flags whose numbers stand for other labels in the target.
fn check_labels(from: &Variable, to: &Variable) -> Result<()> {
    for key in ["flag_meanings", "flag_values", "flag_masks"] {
        if let [Some(here), Some(there)] =
            [from, to].map(|it| it.attributes.get(key).map(tabgrid_core::Attribute::to_text))
            && here != there
        {
            return Err(other_attribute(key, &here, &there));
        }
    }
    if let (Some(StoredType::Enum { members: ours, .. }), Some(StoredType::Enum { members: theirs, .. })) =
        (&from.stored, &to.stored)
        && let Some((label, number)) = ours.iter().find(|member| !theirs.contains(member))
    {
        return Err(Error::refused(format!(
            "its enum has `{label}` = {number} here, and not in the target or first file"
        )));
    }
    Ok(())
}

fn check_units(from: &Variable, to: &Variable, source: &Encoding, target: &Encoding) -> Result<()> {
    let differ = |key: &str| {
        let [here, there] = [from, to].map(|it| it.text_attribute(key).unwrap_or("standard"));
        Err(other_attribute(key, here, there))
    };
    match (source.clock, target.clock, from.text_attribute("units").zip(to.text_attribute("units"))) {
        (Some(a), Some(b), _) if a.calendar != b.calendar && !(a.calendar.is_real() && b.calendar.is_real()) => {
            differ("calendar")
        }
        (Some(_), Some(_), _) => Ok(()),
        (.., Some((here, there))) if here.trim() != there.trim() => differ("units"),
        _ => Ok(()),
    }
}

/// Refuses casts that Arrow would make although they change what a value is, such as a date into a number.
fn check_kinds(from: &Variable, to: &Variable, source: &Encoding, target: &Encoding) -> Result<()> {
    let class =
        |data_type: &DataType, encoding: &Encoding| match Kind::of(tabgrid_core::values::plain_type(data_type), None) {
            _ if encoding.clock.is_some() => Kind::Timestamp,
            Kind::Date | Kind::ZonedTimestamp => Kind::Timestamp,
            _ if tabgrid_core::values::plain_type(data_type).is_numeric() => Kind::Float64,
            kind => kind,
        };
    let zoned = |variable: &Variable| {
        if let DataType::Timestamp(_, zone) = &variable.data_type { Some(zone.is_some()) } else { None }
    };
    if to.data_type == DataType::Null && from.data_type != DataType::Null {
        return Err(Error::refused("it had no values when the target was made, so it has no type there")
            .help(format!("give the target's a type with `tabgrid convert --in-place --types {}=TYPE`", to.name)));
    }
    let unlike = match (class(&from.data_type, source), class(&to.data_type, target)) {
        (Kind::Float64, Kind::Timestamp) => target.clock.is_none(),
        (Kind::Timestamp | Kind::Time | Kind::Duration | Kind::Text, Kind::Float64)
        | (Kind::Float64, Kind::Time | Kind::Duration) => true,
        _ => zoned(from).zip(zoned(to)).is_some_and(|(a, b)| a != b),
    };
    if unlike {
        return Err(Error::refused(format!(
            "it is {} here and {} in the target or first file",
            type_name(&from.data_type),
            type_name(&to.data_type)
        ))
        .help(format!("say how to read it with `--types {}=TYPE`", from.name)));
    }
    Ok(())
}
