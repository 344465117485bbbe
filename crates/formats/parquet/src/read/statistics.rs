//! The stored bounds and counts of a column, without the bounds that cannot be trusted.

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::{DataType, Field, Float64Type};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, SortOrder, Type};
use parquet::file::statistics::Statistics as Stored;
use parquet::schema::types::ColumnDescriptor;
use tabgrid_core::values::{cast_lossy, plain_type};
use tabgrid_core::{Result, Statistics};

use super::File;
use crate::footer::fault;

/// The library makes room for 1,024 bounds of the declared width, even if the file has none.
const WIDEST_BOUND: i32 = 4096;

pub fn of_column(file: &File, column: usize) -> Result<Option<Statistics>> {
    let Some((leaf, descriptor)) = file.columns.flat_leaf(column) else { return Ok(None) };
    let groups = file.metadata.row_groups();
    let stored = || groups.iter().map(|group| group.column(leaf).statistics());
    let order = file.metadata.file_metadata().column_orders().and_then(|orders| orders.get(leaf));
    let is_trusted = |stored: &Stored| order != Some(&ColumnOrder::UNKNOWN) && has_true_bounds(stored, &descriptor);

    let field = Field::new("", plain_type(file.columns.decoded[column].data_type()).clone(), true);
    if matches!(field.data_type(), DataType::FixedSizeBinary(width) if *width > WIDEST_BOUND) {
        return Ok(None);
    }
    let converter = StatisticsConverter::from_column_index(leaf, &field, &file.columns.parquet).map_err(fault)?;
    let declared = plain_type(file.columns.declared.field(column).data_type());
    // The library cannot be shown a bound that it would choke on, so row groups without good ones are left out.
    let trusted: Vec<bool> = stored().map(|stored| stored.is_some_and(is_trusted)).collect();
    let kept = || groups.iter().zip(&trusted).filter_map(|(group, trusted)| trusted.then_some(group));
    let mut places = 0..;
    let places: arrow::array::UInt64Array =
        trusted.iter().map(|trusted| trusted.then(|| places.next()).flatten()).collect();
    let spread = |bounds: parquet::errors::Result<ArrayRef>| {
        let bounds = arrow::compute::take(&bounds.map_err(fault)?, &places, None)?;
        cast_lossy(&unsigned_zero(bounds)?, declared)
    };

    // These writers leave a long bound out rather than shorten it, and their older versions do not say so.
    let whole = file.written_by("parquet-cpp") || file.written_by("fastparquet");
    let exact = |flag: fn(&Stored) -> bool| {
        let is_exact = |stored: &Stored| whole || flag(stored) || field.data_type().is_numeric();
        stored().map(|stored| Some(stored.is_some_and(is_exact))).collect::<BooleanArray>()
    };
    let required = (descriptor.max_def_level() == 0).then_some(0);
    Ok(Some(Statistics {
        min: spread(converter.row_group_mins(kept()))?,
        max: spread(converter.row_group_maxes(kept()))?,
        min_exact: exact(Stored::min_is_exact),
        max_exact: exact(Stored::max_is_exact),
        nulls: stored().map(|stored| required.or_else(|| stored?.null_count_opt())).collect(),
        nans: stored().map(|stored| stored?.nan_count_opt()).collect(),
    }))
}

/// Whether the bounds were found in the column's own order, and are values of it.
pub fn has_true_bounds(stored: &Stored, column: &ColumnDescriptor) -> bool {
    let (Some(min), Some(max)) = (stored.min_bytes_opt(), stored.max_bytes_opt()) else { return false };
    let physical = column.physical_type();
    let is_bytes = matches!(physical, Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
    let order = column.sort_order();
    // The legacy fields were compared as signed, whatever the type.
    let legacy_is_right = min == max || physical == Type::BOOLEAN || (!is_bytes && order != SortOrder::UNSIGNED);
    let is_nan = |bound: &[u8]| match (physical, bound) {
        (Type::FLOAT, _) => bound.try_into().is_ok_and(|bits| f32::from_le_bytes(bits).is_nan()),
        (Type::DOUBLE, _) => bound.try_into().is_ok_and(|bits| f64::from_le_bytes(bits).is_nan()),
        (_, &[low, high]) => {
            column.logical_type_ref() == Some(&parquet::basic::LogicalType::Float16)
                && u16::from_le_bytes([low, high]) & 0x7FFF > 0x7C00
        }
        _ => false,
    };
    let fits = |bound: &[u8]| {
        !is_bytes
            || column.type_precision() <= 0
            || (1..=if column.type_precision() > 38 { 32 } else { 16 }).contains(&bound.len())
    };
    physical != Type::INT96
        && order != SortOrder::UNDEFINED
        && (legacy_is_right || !stored.is_min_max_deprecated())
        && [min, max].into_iter().all(|bound| !is_nan(bound) && fits(bound))
}

/// Writers store a least value of zero as `-0.0`, whichever zero the column holds.
fn unsigned_zero(bounds: ArrayRef) -> Result<ArrayRef> {
    if !bounds.data_type().is_floating() {
        return Ok(bounds);
    }
    let wide = cast_lossy(&bounds, &DataType::Float64)?;
    Ok(std::sync::Arc::new(wide.as_primitive::<Float64Type>().unary::<_, Float64Type>(|bound| bound + 0.0)))
}
