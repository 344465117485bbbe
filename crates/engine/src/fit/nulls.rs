//! Missing values in formats that have no nulls, and attributes that give values their meaning.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, StringArray, UInt64Array};
use arrow::datatypes::DataType;
use tabgrid_core::values::{cast_exact, to_json, type_name};
use tabgrid_core::{Attribute, Context, Error, Result, Source, StoredType, Variable, pipeline};

use super::Fit;
use super::record::Record;
use crate::cf::{DEFAULT_FILL, Encoding, occurs, replace_nulls};
use crate::{Step, read_block};

/// Calls `look` on all the values, after `step`, of a variable that is read by regions.
pub(super) fn survey<T: Send>(
    source: &dyn Source,
    path: &str,
    step: &Step,
    context: &Context,
    look: impl Fn(&ArrayRef) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let variable = source.tree().variable(path)?;
    pipeline::map(context, variable.region().tiles(&read_block(variable, context)), |tile| {
        look(&step.apply_in(&source.read(path, &tile)?, &tile)?)
    })
}

/// Values that could mark a null, the most usual first.
fn candidates(data_type: &DataType) -> Vec<ArrayRef> {
    const TRIED: u64 = 16;
    let bits = 8 * data_type.primitive_width().unwrap_or(8) as u32;
    let all: ArrayRef = match data_type {
        _ if data_type.is_floating() => {
            Arc::new(Float64Array::from(vec![f64::NAN, 9.969_209_968_386_869e36, -9999.0, -65504.0, f32::MIN.into()]))
        }
        _ if data_type.is_signed_integer() => {
            let (least, most) = (i64::MIN >> (64 - bits), i64::MAX >> (64 - bits));
            Arc::new((0..TRIED as i64 / 2).flat_map(|step| [least + step, most - step]).collect::<Int64Array>())
        }
        _ if data_type.is_integer() => {
            Arc::new((0..TRIED).map(|step| (u64::MAX >> (64 - bits)) - step).collect::<UInt64Array>())
        }
        DataType::Utf8 => Arc::new(StringArray::from(vec!["", "NA", "<null>", "<tabgrid null 5c1f0e7a>"])),
        DataType::Binary => Arc::new(arrow::array::BinaryArray::from_vec(vec![b"", b"<tabgrid null 5c1f0e7a>"])),
        _ => return Vec::new(),
    };
    (0..all.len()).filter_map(|at| cast_exact(&all.slice(at, 1), data_type).ok()).collect()
}

/// NetCDF's default fill for integers that come from elsewhere, among which it is a value like any other.
fn implied_fill(variable: &Variable) -> Option<ArrayRef> {
    let fill = match variable.data_type {
        DataType::Int16 => "-32767",
        DataType::UInt16 => "65535",
        DataType::Int32 => "-2147483647",
        DataType::UInt32 => "4294967295",
        DataType::Int64 => "-9223372036854775806",
        DataType::UInt64 => "18446744073709551614",
        _ => return None,
    };
    let is_settled = variable.attributes.contains_key("_FillValue")
        || [DEFAULT_FILL, crate::UNWRITTEN].iter().any(|key| variable.layout.details.get(key).is_some())
        || matches!(variable.stored, Some(StoredType::Enum { .. }));
    cast_exact(&(Arc::new(StringArray::from(vec![fill])) as ArrayRef), &variable.data_type).ok().filter(|_| !is_settled)
}

impl Fit<'_> {
    /// If the variable has nulls, marks them with a value that it does not otherwise have. So does one that has
    /// the value which the format's readers would take for missing if no other were declared.
    pub(super) fn mark_nulls(
        &mut self,
        source: &dyn Source,
        path: &str,
        variable: &mut Variable,
        mut step: Step,
        record: &mut Record,
    ) -> Result<Step> {
        let implied = implied_fill(variable).filter(|_| DEFAULT_FILL.starts_with(self.format));
        if variable.stored_type().is_ok_and(|stored| stored.is_nullable()) || !(variable.nullable || implied.is_some())
        {
            return Ok(step);
        }
        variable.nullable = false;
        let needs_marker = |values: &ArrayRef| {
            Ok(values.logical_null_count() > 0 || implied.as_ref().map_or(Ok(false), |fill| occurs(values, fill))?)
        };
        if !survey(source, path, &step, self.context, needs_marker)?.contains(&true) {
            return Ok(step);
        }
        let mut widen = |variable: &mut Variable, to: DataType| {
            variable.retype(to.clone());
            step = step.clone().then(Step::convert(move |values| cast_exact(values, &to)));
        };
        if !self.has_attributes() && (variable.data_type.is_integer() || variable.data_type == DataType::Boolean) {
            self.notes.push(format!("{} has no nulls, so `{path}` is written as float64 with NaN", self.format));
            widen(variable, DataType::Float64);
        } else if variable.data_type == DataType::Boolean {
            widen(variable, DataType::Int8);
        }
        let declared = Encoding::of(variable).fills;
        let tried: Vec<ArrayRef> = declared.into_iter().take(1).chain(candidates(&variable.data_type)).collect();
        let taken =
            |values: &ArrayRef| tried.iter().map(|marker| occurs(values, marker)).collect::<Result<Vec<bool>>>();
        let taken = survey(source, path, &step, self.context, taken)?;
        let free = (0..tried.len()).find(|&at| !taken.iter().any(|part| part[at]));
        // With no attribute to name another marker, only NaN and the empty text speak for themselves.
        let marker = match free.filter(|&at| self.has_attributes() || at == 0) {
            Some(at) => tried[at].clone(),
            None if variable.data_type.is_floating() => tried[0].clone(),
            None if variable.data_type.is_integer() && variable.data_type.primitive_width() < Some(8) => {
                let wider =
                    tabgrid_core::values::integer_type(2 * variable.data_type.primitive_width().unwrap_or(4), true);
                variable.retype(wider.clone());
                variable.nullable = true;
                let step = step.then(Step::convert(move |values| cast_exact(values, &wider)));
                return self.mark_nulls(source, path, variable, step, record);
            }
            None if tried.is_empty() => {
                return Err(Error::refused(format!(
                    "it has nulls, which {} cannot mark in {}",
                    self.format,
                    type_name(&variable.data_type)
                ))
                .help(format!("leave it out with `--drop {path}`, or choose a format with nulls, such as Parquet")));
            }
            None => {
                self.lose(
                    path,
                    format!("{} cannot tell its nulls from other values", self.format),
                    "choose a format with nulls, such as Parquet",
                )?;
                tried[0].clone()
            }
        };
        if variable.data_type.is_numeric() {
            variable.attributes.insert("_FillValue".into(), Attribute::scalar(marker.clone()));
            variable.layout.fill = Some(marker.clone());
        } else if matches!(
            variable.stored,
            Some(StoredType::FixedText { .. } | StoredType::Utf32 { .. } | StoredType::Char)
        ) {
            variable.stored = None;
        }
        let spelled = marker.as_binary_opt::<i32>().map(|bytes| String::from_utf8_lossy(bytes.value(0)).into());
        record.insert("null".into(), spelled.unwrap_or_else(|| to_json(&marker, 0)));
        Ok(step.then(Step::convert(move |values| replace_nulls(values, &marker))))
    }

    /// Refuses to drop attributes without which the stored values would mean something else.
    pub(super) fn check_meaning(&mut self, source: &dyn Source, path: &str, variable: &Variable) -> Result<()> {
        let in_table = source
            .tree()
            .locate(path)
            .and_then(|(group, _)| source.tree().group(group).ok())
            .is_some_and(|it| it.by_rows);
        if self.has_attributes() || in_table {
            return Ok(());
        }
        let encoding = Encoding::of(variable);
        let fills: Vec<_> = encoding.fills.iter().filter(|fill| to_json(fill, 0) != "NaN").collect();
        let has_fill = |values: &ArrayRef| fills.iter().try_fold(false, |any, fill| Ok(any || occurs(values, fill)?));
        let what = match () {
            () if encoding.clock.is_some() => "its time units",
            () if !encoding.is_plain() => "its packing",
            () if !fills.is_empty() && survey(source, path, &Step::Keep, self.context, has_fill)?.contains(&true) => {
                "its fill value"
            }
            () => return Ok(()),
        };
        self.lose(
            path,
            format!("{} has no place for {what}, without which the values mean something else", self.format),
            "pass `--decode`",
        )
    }
}
