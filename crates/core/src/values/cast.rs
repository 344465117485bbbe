//! Changing the type of values. Arrow's own cast rounds, truncates and makes nulls without a word.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, GenericListArray, OffsetSizeTrait, StructArray, UInt64Array, make_comparator,
    new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{SortOptions, cast, take};
use arrow::datatypes::{DataType, FieldRef, Float64Type};

use super::{plain_type, reinterpret, to_text, type_name};
use crate::{Error, Result};

/// Converts `values` to `to`, or refuses and names the first value that would change.
///
/// Text is parsed, and takes the nearest float as any reader of text does. A time with no zone counts as UTC
/// when only the zone differs.
pub fn cast_exact(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    convert(values, to, &|values, to| {
        let converted = cast_leaf(values, to)?;
        match first_changed(values, &converted)? {
            None => Ok(converted),
            Some(row) => Err(Error::refused(format!("{} does not fit {}", to_text(values, row), type_name(to)))),
        }
    })
}

/// Converts `values` to `to`. Numbers are rounded, and a value with no counterpart becomes null.
pub fn cast_lossy(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    convert(values, to, &cast_leaf)
}

type Leaf<'a> = &'a dyn Fn(&ArrayRef, &DataType) -> Result<ArrayRef>;

/// Goes into structs, whose members match by name, and into lists. What a null or a slice hides is not converted.
fn convert(values: &ArrayRef, to: &DataType, leaf: Leaf<'_>) -> Result<ArrayRef> {
    match (values.data_type(), to) {
        (from, _) if from == to => Ok(values.clone()),
        _ if values.logical_null_count() == values.len() => Ok(new_null_array(to, values.len())),
        (DataType::Struct(from), DataType::Struct(fields)) => {
            if let Some(extra) = from.iter().find(|member| fields.find(member.name()).is_none()) {
                return Err(Error::refused(format!("{} has no member `{}`", type_name(to), extra.name())));
            }
            let records = values.as_struct();
            let columns = fields.iter().map(|field| match records.column_by_name(field.name()) {
                Some(column) if records.null_count() > 0 && column.data_type() != field.data_type() => {
                    let shown = UInt64Array::new((0..values.len() as u64).collect(), records.nulls().cloned());
                    convert(&take(column, &shown, None)?, field.data_type(), leaf)
                }
                Some(column) => convert(column, field.data_type(), leaf),
                None => Ok(new_null_array(field.data_type(), values.len())),
            });
            let columns = columns.collect::<Result<_>>()?;
            Ok(Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                columns,
                records.nulls().cloned(),
                values.len(),
            )?))
        }
        (DataType::List(_), DataType::List(item)) => convert_lists(values.as_list::<i32>(), item, leaf),
        (DataType::LargeList(_), DataType::LargeList(item)) => convert_lists(values.as_list::<i64>(), item, leaf),
        (from, _) if plain_type(from) != from && plain_type(from) != plain_type(to) => {
            convert(&cast(values, plain_type(from))?, to, leaf)
        }
        (from, _) if plain_type(to) != to && plain_type(from) != plain_type(to) => {
            leaf(&convert(values, plain_type(to), leaf)?, to)
        }
        _ => leaf(values, to),
    }
}

fn convert_lists<O: OffsetSizeTrait>(lists: &GenericListArray<O>, item: &FieldRef, leaf: Leaf<'_>) -> Result<ArrayRef> {
    let start = |row: usize| lists.offsets()[row].as_usize();
    let shown = (0..lists.len()).map(|row| start(row)..start(row + usize::from(lists.is_valid(row))));
    let offsets = OffsetBuffer::<O>::from_lengths(shown.clone().map(|items| items.len()));
    let mut items = lists.values().slice(start(0), start(lists.len()) - start(0));
    if items.len() > offsets[lists.len()].as_usize() {
        items = take(lists.values(), &UInt64Array::from_iter_values(shown.flatten().map(|at| at as u64)), None)?;
    }
    let items = convert(&items, item.data_type(), leaf)?;
    Ok(Arc::new(GenericListArray::try_new(item.clone(), offsets, items, lists.nulls().cloned())?))
}

fn cast_leaf(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let failed =
        |why| Error::refused(format!("{} cannot become {}: {why}", type_name(values.data_type()), type_name(to)));
    match (values.data_type(), to) {
        (DataType::Timestamp(from, _), DataType::Timestamp(unit, _)) => {
            let bare = reinterpret(values, &DataType::Timestamp(*from, None))?;
            reinterpret(&cast(&bare, &DataType::Timestamp(*unit, None)).map_err(failed)?, to)
        }
        _ => cast(values, to).map_err(failed),
    }
}

/// The first row at which `converted`, a cast of `original`, stands for another value.
pub fn first_changed(original: &ArrayRef, converted: &ArrayRef) -> Result<Option<usize>> {
    let (from, to) = (plain_type(original.data_type()), plain_type(converted.data_type()));
    if converted.logical_null_count() > original.logical_null_count() {
        let (before, after) = (original.logical_nulls(), converted.logical_nulls());
        let was_there = |row: &usize| before.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
        // A NaN and a null are both "missing".
        let was_nan = |row: &usize| from.is_floating() && !to.is_floating() && to_text(original, *row) == "NaN";
        let mut lost = (0..original.len()).filter(|row| after.as_ref().is_some_and(|nulls| nulls.is_null(*row)));
        if let Some(row) = lost.find(|row| was_there(row) && !was_nan(row)) {
            return Ok(Some(row));
        }
    }
    let widens = from.is_floating() && to.is_floating() && from.primitive_width() <= to.primitive_width();
    if from == to || widens || (from.is_integer() && to.is_integer()) || to.is_string() {
        return Ok(None);
    }
    let (before, after) = if from.is_string() {
        let Some(finest) = finest_of(to) else { return Ok(None) };
        (cast_leaf(original, &finest)?, cast_leaf(converted, &finest)?)
    } else {
        (original.clone(), cast_leaf(converted, original.data_type())?)
    };
    let skipped = |row: usize| converted.is_null(row) || before.is_null(row);
    if from.is_floating() {
        let (before, after) = (cast(&before, &DataType::Float64)?, cast(&after, &DataType::Float64)?);
        let pairs =
            before.as_primitive::<Float64Type>().values().iter().zip(after.as_primitive::<Float64Type>().values());
        let same = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan());
        return Ok(pairs.enumerate().position(|(row, pair)| !same(pair) && !skipped(row)));
    }
    if before.to_data() == after.to_data() {
        return Ok(None);
    }
    let compare = make_comparator(&before, &after, SortOptions::default())?;
    Ok((0..before.len()).find(|&row| !skipped(row) && compare(row, row).is_ne()))
}

/// A type that shows what parsing text as `to` would cut off.
fn finest_of(to: &DataType) -> Option<DataType> {
    use arrow::datatypes::TimeUnit::Nanosecond;
    match to {
        DataType::Date32 | DataType::Date64 => Some(DataType::Timestamp(Nanosecond, None)),
        DataType::Timestamp(_, zone) => Some(DataType::Timestamp(Nanosecond, zone.clone())),
        DataType::Time32(_) | DataType::Time64(_) => Some(DataType::Time64(Nanosecond)),
        _ if to.is_decimal() => Some(DataType::Decimal256(76, 38)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Float64Array, Int64Array, ListArray, StringArray, TimestampMillisecondArray};

    use arrow::datatypes::Field;

    use super::*;
    use crate::values::nested::map_leaves;
    use crate::values::parse_type;

    /// The values with their leaves as the type `to`, or the error.
    fn outcome(values: impl Array + 'static, to: &str) -> String {
        let leaf = parse_type(to).unwrap();
        let to = map_leaves(&Field::new("", values.data_type().clone(), true), &mut |_| leaf.clone());
        match cast_exact(&(Arc::new(values) as ArrayRef), to.data_type()) {
            Ok(converted) => (0..converted.len()).map(|row| to_text(&converted, row)).collect::<Vec<_>>().join(" "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn values_that_fit_are_converted() {
        assert_eq!(outcome(Float64Array::from(vec![2.0, f64::NAN]), "int8"), "2 null");
        assert_eq!(outcome(Int64Array::from(vec![1 << 53]), "float64"), "9007199254740992.0");
        assert_eq!(outcome(StringArray::from(vec!["2020-01-02"]), "date"), "2020-01-02");
        assert_eq!(outcome(Int64Array::from(vec![7]), "category"), "7");
    }

    #[test]
    fn values_that_a_slice_or_a_null_hides_need_not_fit() {
        let numbers: ArrayRef = Arc::new(Int64Array::from(vec![300, 1, 400, 2, 500]));
        let (item, nulls) = (Field::new("n", DataType::Int64, true), Some(vec![true, true, false, true, true].into()));
        let lists =
            ListArray::new(item.clone().into(), OffsetBuffer::from_lengths([1; 5]), numbers.clone(), nulls.clone());
        assert_eq!(outcome(lists.slice(1, 1), "int8"), "[1]");
        assert_eq!(outcome(lists.slice(1, 3), "int8"), "[1] null [2]");
        assert_eq!(outcome(lists.slice(1, 4), "int8"), "500 does not fit int8");
        let records = StructArray::new(vec![item].into(), vec![numbers], nulls);
        assert_eq!(outcome(records.slice(1, 3), "int8"), r#"{"n":1} null {"n":2}"#);
    }

    #[test]
    fn a_value_that_would_change_is_named() {
        assert_eq!(outcome(Float64Array::from(vec![2.0, 2.5]), "int64"), "2.5 does not fit int64");
        assert_eq!(outcome(Float64Array::from(vec![0.1]), "float32"), "0.1 does not fit float32");
        assert_eq!(outcome(Int64Array::from(vec![(1 << 53) + 1]), "float64"), "9007199254740993 does not fit float64");
        assert_eq!(outcome(Int64Array::from(vec![i64::MAX]), "float64"), "9223372036854775807 does not fit float64");
        assert_eq!(outcome(Int64Array::from(vec![-1]), "uint8"), "-1 does not fit uint8");
        assert_eq!(outcome(Int64Array::from(vec![2]), "bool"), "2 does not fit bool");
        assert_eq!(outcome(StringArray::from(vec!["1.005"]), "decimal(5, 2)"), "1.005 does not fit decimal(5, 2)");
        assert_eq!(
            outcome(TimestampMillisecondArray::from(vec![1500]), "timestamp[s]"),
            "1970-01-01T00:00:01.500 does not fit timestamp[s]"
        );
    }
}
