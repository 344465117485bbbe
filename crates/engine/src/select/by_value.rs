//! `--sel`: choosing by the values of a coordinate or column.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Scalar, StringArray};
use arrow::compute::kernels::cmp;
use arrow::compute::{and, or};
use arrow::datatypes::{DataType, Float64Type, TimeUnit};
use chrono::{Months, NaiveDateTime, TimeDelta};
use tabgrid_core::values::{cast_exact, cast_lossy, plain_type, to_text, type_name};
use tabgrid_core::{Comparison, Context, Error, Predicate, Result, ResultExt, Source, Variable};

use super::slice::Axis;
use crate::{Expression, cf, expression, read_all};

/// Alternatives, each a list of comparisons that must all hold.
struct Wanted(Vec<Vec<(Comparison, ArrayRef)>>);

fn entries(text: &str) -> Result<Vec<(&str, &str)>> {
    let wrong =
        |item| Error::usage(format!("`{item}` is not NAME=VALUE")).help("write `--sel time=2020-01..2020-03,lat=48.1`");
    text.split(',')
        .map(|item| item.split_once('=').map(|(name, value)| (name.trim(), value.trim())).ok_or_else(|| wrong(item)))
        .collect()
}

/// The rows whose columns have these values.
pub(crate) fn in_table(source: &Arc<dyn Source>, text: &str) -> Result<Arc<dyn Source>> {
    entries(text)?.into_iter().try_fold(source.clone(), |table, (name, values)| {
        let column = table.tree().position(name)?;
        let wanted = Wanted::parse(values, &table.tree().variables[column]).in_variable(name)?;
        let compare = |(comparison, value): &(Comparison, ArrayRef)| Predicate::Compare {
            column,
            comparison: *comparison,
            value: value.clone(),
        };
        let predicate =
            Predicate::Any(wanted.0.iter().map(|all| Predicate::All(all.iter().map(compare).collect())).collect());
        let evaluate =
            Arc::new(move |batch: &arrow::array::RecordBatch| Ok(Arc::new(wanted.mask(batch.column(0))?) as ArrayRef));
        expression::filter(
            &table,
            Expression { columns: vec![column], data_type: DataType::Boolean, predicate, evaluate },
        )
    })
}

/// The indices at which the grid's coordinates have these values.
pub(crate) fn in_grid(source: &Arc<dyn Source>, text: &str, context: &Context) -> Result<Arc<dyn Source>> {
    let decoded = cf::decode(source, cf::Calendars::AsText)?;
    let all = decoded.tree().all_variables();
    let labels: Vec<_> = all.iter().filter(|(_, variable)| variable.dimensions.len() == 1).collect();
    let mut choices = HashMap::new();
    for (name, values) in entries(text)? {
        let named: Vec<_> = labels.iter().filter(|(path, it)| path == name || it.name == name).collect();
        named.first().ok_or_else(|| {
            let error = Error::unknown("coordinate", name, labels.iter().map(|(path, _)| path.as_str()));
            let is_dimension = all.iter().any(|(_, variable)| variable.axis(name).is_some());
            if is_dimension {
                error.help("this dimension has no values of its own; choose by position with `--slice`")
            } else {
                error
            }
        })?;
        // Each group may have a coordinate of this name.
        let mut own = HashMap::new();
        for (path, coordinate) in named {
            let choice = choose(values, coordinate, &read_all(decoded.as_ref(), path, context)?).in_variable(path)?;
            let dimension = &coordinate.dimensions[0];
            if *own.entry((dimension.name.clone(), dimension.size)).or_insert_with(|| choice.clone()) != choice {
                return Err(Error::refused(format!("its groups have different values of `{name}`"))
                    .help("choose one with `--group`"));
            }
        }
        if let Some((dimension, _)) = own.keys().find(|key| choices.contains_key(*key)) {
            return Err(
                Error::usage(format!("`--sel` chooses twice along `{dimension}`")).help("join the values with `|`")
            );
        }
        choices.extend(own);
    }
    super::window::window(source, &|it| {
        Ok(choices.get(&(it.name.clone(), it.size)).cloned().unwrap_or_else(|| Axis::all(it.extent())))
    })
}

fn choose(text: &str, coordinate: &Variable, values: &ArrayRef) -> Result<Axis> {
    let mut indices = Vec::new();
    for item in text.split('|').map(str::trim) {
        let before = indices.len();
        if coordinate.data_type.is_floating() && !item.contains("..") {
            indices.extend(nearest(item, values)?);
        } else {
            let mask = Wanted::parse(item, coordinate)?.mask(values)?;
            indices.extend(mask.iter().enumerate().filter(|(_, is)| *is == Some(true)).map(|(at, _)| at as u64));
        }
        if indices.len() == before {
            let span = values
                .len()
                .checked_sub(1)
                .map(|last| format!("it runs from {} to {}", to_text(values, 0), to_text(values, last)));
            return Err(
                Error::usage(format!("no value matches `{item}`")).help(span.unwrap_or_else(|| "it is empty".into()))
            );
        }
    }
    indices.sort_unstable();
    indices.dedup();
    // A date such as 2020-01 stands for a period, so its dimension stays however many values fall in it.
    let is_point =
        !text.contains("..") && !text.contains('|') && (!is_time(coordinate) || text.len() >= "2020-01-01T00:00".len());
    Ok(if let ([only], true) = (&indices[..], is_point) { Axis::Point(*only) } else { Axis::of(indices) })
}

/// The index of the nearest value, unless `text` lies more than half a step outside their range.
fn nearest(text: &str, values: &ArrayRef) -> Result<Option<u64>> {
    let wanted =
        cast_lossy(&literal(text, values.data_type())?, &DataType::Float64)?.as_primitive::<Float64Type>().value(0);
    let wide = cast_lossy(values, &DataType::Float64)?;
    let each = wide.as_primitive::<Float64Type>().iter().enumerate();
    let mut sorted: Vec<(f64, usize)> =
        each.filter_map(|(at, value)| Some((value.filter(|it| !it.is_nan())?, at))).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let Some(last) = sorted.len().checked_sub(1) else { return Ok(None) };
    let beyond = |end: usize, next: usize| sorted[end].0 + (sorted[end].0 - sorted[next].0) / 2.0;
    let inside = (beyond(0, last.min(1))..=beyond(last, last.saturating_sub(1))).contains(&wanted);
    let closest = sorted.iter().min_by(|a, b| (a.0 - wanted).abs().total_cmp(&(b.0 - wanted).abs()));
    Ok(closest.filter(|_| inside).map(|(_, at)| *at as u64))
}

fn is_time(variable: &Variable) -> bool {
    matches!(variable.data_type, DataType::Timestamp(..) | DataType::Date32 | DataType::Date64)
        || (variable.data_type.is_string() && variable.attributes.contains_key("calendar"))
}

fn text_value(text: &str) -> ArrayRef {
    Arc::new(StringArray::from(vec![text]))
}

/// `text` in the column's type, or as a float where it lies between that type's integers.
fn literal(text: &str, data_type: &DataType) -> Result<ArrayRef> {
    let as_float =
        |error| if data_type.is_integer() { cast_exact(&text_value(text), &DataType::Float64) } else { Err(error) };
    cast_exact(&text_value(text), data_type)
        .or_else(as_float)
        .map_err(|_| Error::usage(format!("`{text}` is not a value of {}", type_name(data_type))))
}

/// The first instant of the period that a date such as `2020-01` stands for, and the first one after it.
fn period(text: &str, data_type: &DataType) -> Result<[ArrayRef; 2]> {
    const EARLIEST: &str = "0000-01-01T00:00:00";
    let text = text.replacen(' ', "T", 1);
    if data_type.is_string() {
        return Ok([text_value(&text), text_value(&format!("{text}~"))]);
    }
    let padded = format!("{text}{}", EARLIEST.get(text.len()..).unwrap_or(""));
    let Ok(start) = padded.parse::<NaiveDateTime>() else {
        // It has a zone, so it is one instant.
        let instant = literal(&text, data_type)?;
        let ticks = cast_exact(&tabgrid_core::values::ticks_of(&instant)?, &DataType::Int64)?;
        let next = arrow::compute::kernels::numeric::add(&ticks, &arrow::array::Int64Array::new_scalar(1))?;
        return Ok([instant, cast_lossy(&next, data_type)?]);
    };
    let end = match text.len() {
        ..=4 => start.checked_add_months(Months::new(12)),
        5..=7 => start.checked_add_months(Months::new(1)),
        8..=10 => start.checked_add_signed(TimeDelta::days(1)),
        11..=13 => start.checked_add_signed(TimeDelta::hours(1)),
        14..=16 => start.checked_add_signed(TimeDelta::minutes(1)),
        17..=19 => start.checked_add_signed(TimeDelta::seconds(1)),
        digits => start.checked_add_signed(TimeDelta::nanoseconds(10i64.pow(29u32.saturating_sub(digits as u32)))),
    };
    let zone = if let DataType::Timestamp(_, zone) = data_type { zone.clone() } else { None };
    let bound = |time: NaiveDateTime| {
        let text = text_value(&time.format("%Y-%m-%dT%H:%M:%S%.f").to_string());
        let finer = |unit| cast_exact(&text, &DataType::Timestamp(unit, zone.clone()));
        cast_exact(&text, data_type).or_else(|_| finer(TimeUnit::Microsecond)).or_else(|_| finer(TimeUnit::Nanosecond))
    };
    Ok([bound(start)?, bound(end.unwrap_or(start))?])
}

impl Wanted {
    fn parse(text: &str, variable: &Variable) -> Result<Self> {
        let data_type = plain_type(&variable.data_type);
        let alternative = |item: &str| {
            let (mut low, mut high) =
                item.split_once("..").map_or((item.trim(), item.trim()), |(low, high)| (low.trim(), high.trim()));
            let numbers = low.parse::<f64>().ok().zip(high.parse::<f64>().ok()).filter(|_| data_type.is_numeric());
            let later_first = is_time(variable) && !high.is_empty() && low > high && !low.starts_with(high);
            if numbers.is_some_and(|(low, high)| low > high) || later_first {
                (low, high) = (high, low);
            }
            let ends = [(low, 0), (high, 1)].into_iter().filter(|(text, _)| !text.is_empty() || !item.contains(".."));
            let compare = |(text, end): (&str, usize)| {
                if is_time(variable) {
                    return Ok(([Comparison::AtLeast, Comparison::Less][end], period(text, data_type)?[end].clone()));
                }
                Ok(([Comparison::AtLeast, Comparison::AtMost][end], literal(text, data_type)?))
            };
            ends.map(compare).collect()
        };
        text.split('|').map(alternative).collect::<Result<_>>().map(Self)
    }

    fn mask(&self, values: &ArrayRef) -> Result<BooleanArray> {
        let constant = |value: bool| BooleanArray::from(vec![value; values.len()]);
        self.0.iter().try_fold(constant(false), |any, comparisons| {
            let all = comparisons.iter().try_fold(constant(true), |all, (comparison, bound)| {
                let values = cast_lossy(values, bound.data_type())?;
                if bound.data_type().is_floating() {
                    let [values, bound] = [&values, bound].map(|it| cast_lossy(it, &DataType::Float64));
                    let bound = bound?.as_primitive::<Float64Type>().value(0);
                    let holds =
                        |value: f64| if *comparison == Comparison::AtLeast { value >= bound } else { value <= bound };
                    return Ok(and(&all, &BooleanArray::from_unary(values?.as_primitive::<Float64Type>(), holds))?);
                }
                let compare = match comparison {
                    Comparison::AtLeast => cmp::gt_eq,
                    Comparison::Less => cmp::lt,
                    _ => cmp::lt_eq,
                };
                Ok::<_, Error>(and(&all, &compare(&values, &Scalar::new(bound))?)?)
            })?;
            Ok(or(&any, &all)?)
        })
    }
}
