use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float32Array, Float64Array, StringArray, UInt32Array};
use parquet::basic::{ColumnOrder, Type};
use parquet::file::statistics::Statistics as Stored;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;
use tabgrid_core::Statistics;
use tabgrid_core::values::to_text;

use super::*;
use crate::footer::Footer;
use crate::read::statistics::has_true_bounds;

fn statistics(values: impl Array + 'static) -> Statistics {
    open(&written(&[table(vec![("x", Arc::new(values) as ArrayRef)])], None))
        .unwrap()
        .statistics("", 0)
        .unwrap()
        .unwrap()
}

fn bounds(values: impl Array + 'static) -> [String; 2] {
    let found = statistics(values);
    [to_text(&found.min, 0), to_text(&found.max, 0)]
}

#[test]
fn bounds_follow_the_columns_own_order() {
    assert_eq!(bounds(UInt32Array::from(vec![7, u32::MAX, 2])), ["2", "4294967295"]);
    assert_eq!(bounds(Float32Array::from(vec![-1.5, f32::NAN, -7.25])), ["-7.25", "-1.5"]);
    assert_eq!(bounds(Float64Array::from(vec![0.0, 2.5])), ["0.0", "2.5"]);
    assert_eq!(bounds(BooleanArray::from(vec![Some(true), None])), ["true", "true"]);
    assert_eq!(
        bounds(StringArray::from(vec!["same head b", "é", "same head a", "same head ab"])),
        ["same head a", "é"]
    );
}

#[test]
fn nans_are_counted_and_are_no_bound() {
    let found = statistics(Float64Array::from(vec![Some(f64::NAN), None, Some(-f64::NAN)]));
    assert_eq!((found.min.is_null(0), found.nulls.value(0), found.nans.value(0)), (true, 1, 2));
}

#[test]
fn a_long_bound_is_shortened_and_still_holds() {
    let value = format!("a{}", "é".repeat(400));
    let found = statistics(StringArray::from(vec![value.as_str()]));
    assert!(!found.min_exact.value(0) && !found.max_exact.value(0));
    assert!(value.starts_with(found.min.as_string::<i32>().value(0)));
    assert_eq!(found.max.as_string::<i32>().value(0), format!("a{}ê", "é".repeat(126)));
}

#[test]
fn floats_have_the_order_and_zeros_that_other_readers_expect() {
    let file = written(&[table(vec![("x", Arc::new(Float64Array::from(vec![0.0])) as ArrayRef)])], None);
    let metadata = Footer::read(&file).unwrap().0.metadata().unwrap();
    assert!(matches!(metadata.file_metadata().column_order(0), ColumnOrder::TYPE_DEFINED_ORDER(_)));
    let stored = metadata.row_group(0).column(0).statistics().unwrap();
    assert_eq!(
        (stored.min_bytes_opt().unwrap(), stored.max_bytes_opt().unwrap()),
        (&(-0f64).to_le_bytes()[..], &[0; 8][..])
    );
}

#[test]
fn legacy_bounds_count_only_where_they_were_compared_right() {
    let message = "message m { required int32 a; required int32 b (UINT_32); required binary c (UTF8); }";
    let schema = SchemaDescriptor::new(Arc::new(parse_message_type(message).unwrap()));
    let legacy = |physical| match physical {
        Type::INT32 => Stored::int32(Some(-1), Some(1), None, None, true),
        _ => Stored::byte_array(Some("é".into()), Some("a".into()), None, None, true),
    };
    let trusted = schema.columns().iter().map(|column| has_true_bounds(&legacy(column.physical_type()), column));
    assert_eq!(trusted.collect::<Vec<_>>(), [true, false, false]);
}
