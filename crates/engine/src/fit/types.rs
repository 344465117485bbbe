//! Fitting a variable's type: the nearest one that the format has and that keeps every value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, TimeUnit};
use serde_json::json;
use tabgrid_core::values::{cast_exact, cast_lossy, plain_type, ticks_of, to_text, type_name};
use tabgrid_core::{
    Attribute, ByteOrder, Dimension, Error, Feed, Kind, Padding, Result, Source, StoredType, Types, Variable,
    text_to_bytes,
};

use super::Fit;
use super::nulls::survey;
use super::record::{Record, unlimited};
use super::stand_in::{holds_stored, holds_text, stand_in};
use crate::Step;

impl Fit<'_> {
    /// Fits the variable at `path` in `source`, and returns the step to its fitted values.
    pub(super) fn variable(&mut self, source: &dyn Source, path: &str, variable: &mut Variable) -> Result<Step> {
        let (original, mut record) = (variable.data_type.clone(), Record::new());
        let before: Vec<String> = variable.attributes.keys().cloned().collect();
        self.check_meaning(source, path, variable)?;
        let mut step = self.data_type(path, variable)?;
        if matches!(step, Step::Drop) {
            return Ok(step);
        }
        if !self.holds.nulls {
            step = self.mark_nulls(source, path, variable, step, &mut record)?;
        }
        if variable.data_type.is_string()
            && !self.holds.types.has(Kind::of(&variable.data_type, variable.stored.as_ref()))
        {
            step = self.fixed_text(source, path, variable, step, &mut record)?;
        }
        let renamed = |a: &DataType, b: &DataType| {
            !a.is_nested() && Kind::of(a, None) == Kind::of(b, None) && type_name(a) == type_name(b)
        };
        if original != variable.data_type
            && !renamed(&original, &variable.data_type)
            && !(original.is_nested() && variable.data_type.is_string())
        {
            record.insert("type".into(), original.to_string().into());
            if self.holds.feed == Feed::Regions && self.has_attributes() {
                record.extend(categories(source, path)?.map(|labels| ("categories".into(), labels)));
            }
        }
        if variable.layout.details.get(crate::UNWRITTEN).is_some() {
            // It may be added to a group whose own record stays as it is.
            record.extend(unlimited(&variable.dimensions, self));
        }
        let added: Vec<_> = variable.attributes.keys().filter(|name| !before.contains(name)).cloned().collect();
        if !added.is_empty() {
            record.insert("added".into(), json!(added));
        }
        if !self.has_attributes() {
            variable.attributes.retain(|name, _| before.contains(name));
        }
        self.attributes(path, &mut variable.attributes, record);
        Ok(step)
    }

    fn data_type(&mut self, path: &str, variable: &mut Variable) -> Result<Step> {
        let (from, types) = (variable.data_type.clone(), self.holds.types);
        let kind = Kind::of(&from, variable.stored.as_ref());
        let has_text = holds_text(types);
        // Grid formats' own readers know times by CF, also where the format has a time type.
        let by_convention = self.holds.feed == Feed::Regions && self.has_attributes() && !self.holds.keeps_tables();
        if by_convention
            && plain_type(&from).is_temporal()
            && !(variable.stored.is_some() && types.has(kind))
            && let Some(step) = as_counts(variable, types)
        {
            return Ok(step);
        }
        if !types.has(kind) {
            variable.stored = None;
        }
        let to = match kind {
            Kind::Complex if types.has(kind) => Some(from.clone()),
            _ if plain_type(&from).is_string()
                && has_text
                && !types.has(Kind::Text)
                && !(kind == Kind::Dictionary && types.has(kind)) =>
            {
                Some(DataType::Utf8)
            }
            _ if variable.stored.is_some() && from.is_nested() && holds_stored(&from, self.holds.nested_types) => {
                Some(from.clone())
            }
            _ => stand_in(&from, types, self.holds.nested_types),
        };
        let Some(to) = to else {
            let way_out = format!("leave it out with `--drop {path}`, or choose another format");
            self.lose(path, format!("{} cannot hold {}", self.format, type_name(&from)), &way_out)?;
            variable.retype(DataType::Utf8);
            return Ok(if has_text { Step::convert(as_json_text) } else { Step::Drop });
        };
        let to = if self.holds.feed == Feed::Regions && to.is_string() { DataType::Utf8 } else { to };
        if to == from {
            return Ok(Step::Keep);
        }
        if kind == Kind::Bool && to.is_integer() && self.has_attributes() {
            variable.attributes.entry("dtype".into()).or_insert_with(|| Attribute::text("bool"));
        }
        if kind == Kind::ZonedTimestamp && !self.has_attributes() && !to.is_string() {
            self.notes.push(format!("{} has no time zones, so `{path}` is written in UTC", self.format));
        }
        let (lossy, format, target, context) = (self.lossy, self.format.to_owned(), to.clone(), self.context.clone());
        let (name, noted) = (path.to_owned(), std::sync::Once::new());
        let step = Step::convert(move |values| {
            cast_exact(values, &target).or_else(|error| {
                if !lossy {
                    return Err(error.help(format!("{format} has no wider type; choose another format or kind, or pass `--lossy` to accept the loss")));
                }
                noted.call_once(|| context.note(format!("lost in `{name}`: {}, and such values are rounded or left missing", error.cause())));
                cast_lossy(values, &target)
            })
        });
        variable.nullable |= kind == Kind::Null || (lossy && from.is_integer() && to.is_integer());
        if from.is_numeric() && to.is_numeric() {
            crate::cf::retype_fills(variable, &step, &to)?;
        }
        variable.retype(to);
        Ok(step)
    }

    /// Gives text the width of its longest value, as fixed text or as a further dimension of characters.
    fn fixed_text(
        &mut self,
        source: &dyn Source,
        path: &str,
        variable: &mut Variable,
        step: Step,
        record: &mut Record,
    ) -> Result<Step> {
        let as_characters = !self.holds.types.has(Kind::FixedText);
        let length = |text: &str| if as_characters { text_to_bytes(text).len() } else { text.chars().count() };
        let longest = |values: &ArrayRef| {
            let texts = || values.as_string::<i32>().iter().flatten();
            match texts().find(|text| text.ends_with('\0')) {
                Some(text) => Err(Error::refused(format!("{text:?} ends in a zero, which padded text cannot keep"))),
                None => Ok(texts().map(length).max().unwrap_or(0)),
            }
        };
        let width = survey(source, path, &step, self.context, longest)?.into_iter().fold(1, usize::max);
        variable.layout.fill = None;
        if !as_characters {
            variable.stored = Some(StoredType::Utf32 { chars: width, order: ByteOrder::Little });
            return Ok(step);
        }
        variable.stored = Some(StoredType::Char);
        variable.dimensions.push(Dimension::new(format!("string{width}"), width as u64));
        variable.layout.chunks.iter_mut().for_each(|chunks| chunks.push(width as u64));
        variable.attributes.insert("_Encoding".into(), Attribute::text("utf-8"));
        record.insert("characters".into(), true.into());
        Ok(step.then(as_characters_step(width)))
    }
}

/// The labels of a category of text in their order, unused ones too, if they are few enough for an attribute.
fn categories(source: &dyn Source, path: &str) -> Result<Option<serde_json::Value>> {
    const MOST_BYTES: u64 = 16 << 10;
    let variable = source.tree().variable(path)?;
    if !matches!(&variable.data_type, DataType::Dictionary(_, labels) if labels.is_string()) || variable.cells() == 0 {
        return Ok(None);
    }
    let first = source.read(path, &tabgrid_core::Region::whole(&vec![1; variable.dimensions.len()]))?;
    let labels = cast_exact(first.as_any_dictionary().values(), &DataType::Utf8)?;
    let is_small = tabgrid_core::values::array_bytes(&labels) <= MOST_BYTES;
    Ok(is_small.then(|| labels.as_string::<i32>().iter().flatten().collect()))
}

/// From text to `width` characters for each value.
pub(super) fn as_characters_step(width: usize) -> Step {
    let padded = StoredType::FixedText { bytes: width, padding: Padding::Zeros, utf8: true };
    Step::Split(
        width as u64,
        Arc::new(move |texts| StoredType::Char.decode(padded.encode(texts)?, texts.len() * width)),
    )
}

fn as_json_text(values: &ArrayRef) -> Result<ArrayRef> {
    let nulls = values.logical_nulls();
    let texts =
        (0..values.len()).map(|row| nulls.as_ref().is_none_or(|it| it.is_valid(row)).then(|| to_text(values, row)));
    Ok(Arc::new(texts.collect::<StringArray>()))
}

pub(super) fn unit_word(unit: TimeUnit) -> &'static str {
    match unit {
        TimeUnit::Second => "seconds",
        TimeUnit::Millisecond => "milliseconds",
        TimeUnit::Microsecond => "microseconds",
        TimeUnit::Nanosecond => "nanoseconds",
    }
}

/// Stores times as numbers with CF units.
fn as_counts(variable: &mut Variable, types: Types) -> Option<Step> {
    let plain = plain_type(&variable.data_type).clone();
    let wide = types.has(Kind::Int64);
    let (units, ticks) = match &plain {
        DataType::Date32 => ("days since 1970-01-01".into(), plain.clone()),
        DataType::Date64 => ("milliseconds since 1970-01-01".into(), plain.clone()),
        // A float64 holds today's microseconds exactly, and not its nanoseconds.
        DataType::Timestamp(TimeUnit::Nanosecond, _) if !wide => {
            ("microseconds since 1970-01-01".into(), DataType::Timestamp(TimeUnit::Microsecond, None))
        }
        DataType::Timestamp(unit, _) => (format!("{} since 1970-01-01", unit_word(*unit)), plain.clone()),
        DataType::Duration(unit) | DataType::Time32(unit) | DataType::Time64(unit) => {
            (unit_word(*unit).into(), plain.clone())
        }
        _ => return None,
    };
    let to = match ticks.primitive_width() {
        Some(4) => DataType::Int32,
        _ if wide => DataType::Int64,
        _ => DataType::Float64,
    };
    if str::contains(&units, "since") {
        variable.attributes.insert("calendar".into(), Attribute::text("proleptic_gregorian"));
    }
    variable.attributes.insert("units".into(), Attribute::text(units));
    variable.retype(to.clone());
    Some(Step::convert(move |values| cast_exact(&ticks_of(&cast_exact(values, &ticks)?)?, &to)))
}
