use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, TimeUnit};
use serde_json::{Value, json};
use tabgrid_core::{
    Bytes, Codec, Column, Content, Context, Group, Input, Output, ReadOptions, Result, Scan, WriteOptions,
};

use crate::container::{Block, Header, SCHEMA_KEY};

fn sample(rows: i64) -> RecordBatch {
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter((0..rows).map(|n| (n % 5 > 0).then_some(n))));
    let times = cast(&numbers, &DataType::Timestamp(TimeUnit::Second, Some("Europe/Oslo".into()))).unwrap();
    let texts = Arc::new(StringArray::from_iter_values((0..rows).map(|n| format!("row {n:40}"))));
    RecordBatch::try_from_iter_with_nullable([("n", numbers, true), ("seen at", times, true), ("t", texts, true)])
        .unwrap()
}

fn written(rows: &RecordBatch, codec: Option<Codec>) -> Bytes {
    let (folder, mut tree) = (tempfile::tempdir().unwrap(), Group::from_schema(&rows.schema(), None));
    tree.variables[0].layout.codecs.extend(codec);
    let output = Output { name: String::new(), staged: Some(folder.path().join("a")) };
    let sink = crate::write::create(&output, &tree, &WriteOptions::new(&Context::with_memory(1 << 30))).unwrap();
    sink.encode_rows("", Box::new([Ok(rows.clone())].into_iter())).unwrap()().unwrap();
    sink.finish().unwrap();
    std::fs::read(folder.path().join("a")).unwrap().into()
}

fn read(file: Bytes, columns: &[usize]) -> Result<RecordBatch> {
    let context = Context::with_memory(1 << 20);
    let source = crate::read::open(
        &Input { name: String::new(), content: Content::File(Arc::new(file)) },
        &ReadOptions::new(&context),
    )?;
    let scan = Scan::new(&context, columns.iter().copied().map(Column::Value).collect());
    let batches = source.scan("", &scan)?.map(|part| part?.collect()).collect::<Result<Vec<_>>>()?.concat();
    Ok(concat_batches(&scan.schema(source.tree()), &batches)?)
}

#[test]
fn any_columns_of_many_blocks_come_back_with_their_names_and_types() {
    let rows = sample(20_000);
    for codec in [None, Some(Codec::Gzip(Some(1))), Some(Codec::Snappy), Some(Codec::Zstd(None))] {
        for columns in [&[0, 1, 2][..], &[2, 1, 2], &[]] {
            assert!(read(written(&rows, codec.clone()), columns).unwrap() == rows.project(columns).unwrap());
        }
    }
}

#[test]
fn a_cut_is_an_error_anywhere_but_between_blocks() {
    let file = written(&sample(9), Some(Codec::Snappy));
    let readable = (0..file.len()).filter_map(|length| read(file.slice(..length), &[0]).ok());
    assert_eq!(readable.map(|rows| rows.num_rows()).collect::<Vec<_>>(), [0]);
}

#[test]
fn a_block_with_too_low_a_count_is_damaged() {
    let count_at = written(&sample(0), None).len();
    let mut file = written(&sample(9), None).to_vec();
    file[count_at] -= 2;
    assert_eq!(read(file.into(), &[0]).unwrap_err().to_string(), "a block holds more than its records");
}

/// A file with one field of each type, and `rows` rows in which each takes its union's first choice.
fn of_types(types: impl IntoIterator<Item = Value>, rows: usize) -> Bytes {
    let fields: Vec<_> =
        types.into_iter().zip(0..).map(|(it, n)| json!({"name": format!("f{n}"), "type": it})).collect();
    let schema = json!({"type": "record", "name": "row", "fields": fields});
    let header = Header { pairs: vec![(SCHEMA_KEY.into(), schema.to_string())], marker: [7; 16] };
    let mut file = header.to_bytes();
    Block::write(rows, &vec![0; rows * fields.len()], &header.marker, &mut file);
    file.into()
}

/// Records that each hold the one before `uses` times.
fn chain(length: usize, uses: usize) -> Bytes {
    let record = |n: usize| {
        let last = if n == 0 { "int".into() } else { format!("space.r{}", n - 1) };
        let fields: Vec<_> = (0..uses).map(|at| json!({"name": format!("m{at}"), "type": last})).collect();
        json!(["null", {"type": "record", "name": format!("r{n}"), "namespace": "space", "fields": fields}])
    };
    of_types((0..length).map(record), 1)
}

#[test]
fn a_column_is_read_without_the_one_that_names_its_type() {
    let whole = read(chain(5, 2), &[0, 1, 2, 3, 4]).unwrap();
    for columns in [&[4][..], &[3, 1], &[]] {
        assert_eq!(read(chain(5, 2), columns).unwrap(), whole.project(columns).unwrap());
    }
}

#[test]
fn names_that_stand_for_too_many_or_too_deep_types_are_refused() {
    assert!(read(chain(80, 2), &[0]).unwrap_err().to_string().contains("100000 types"));
    assert!(read(chain(200, 1), &[0]).unwrap_err().to_string().contains("100 levels"));
}

#[test]
fn null_fixed_values_count_for_their_declared_size() {
    let nulls = |size: i32| of_types([json!(["null", {"type": "fixed", "name": "wide", "size": size}])], 3);
    assert!(read(nulls(i32::MAX), &[0]).unwrap_err().to_string().contains("past the limit"));
    assert_eq!(batch_lengths(nulls(1 << 20)), [1, 1, 1]);
}

fn batch_lengths(file: Bytes) -> Vec<usize> {
    let context = Context::with_memory(1 << 20);
    let input = Input { name: String::new(), content: Content::File(Arc::new(file)) };
    let source = crate::read::open(&input, &ReadOptions::new(&context)).unwrap();
    let parts = source.scan("", &Scan::all(&context, source.tree())).unwrap();
    let batches = parts.flat_map(|part| part.unwrap().collect().unwrap());
    batches.map(|batch| batch.num_rows()).collect()
}

#[test]
fn null_items_of_a_wide_type_are_refused_before_room_is_made_for_them() {
    let list_of_nulls = |size: i32| {
        let items = json!(["null", {"type": "fixed", "name": "wide", "size": size}]);
        // One run of 60 items, each a null, and the end of the array.
        read(of_items(items, 1, &[&[120][..], &[0; 61]].concat()), &[0])
    };
    assert!(list_of_nulls(1 << 28).unwrap_err().to_string().contains("past the limit"));
    let rows = list_of_nulls(1 << 16).unwrap();
    assert_eq!(rows.column(0).as_list::<i32>().values().null_count(), 60);
}

/// A file of one array of `items`, and one block.
fn of_items(items: Value, rows: usize, stored: &[u8]) -> Bytes {
    let mut file = of_types([json!({"type": "array", "items": items})], 0).to_vec();
    Block::write(rows, stored, &[7; 16], &mut file);
    file.into()
}

#[test]
fn zeros_in_wide_items_are_not_taken_for_nulls() {
    let (wide, zeros) = (json!({"type": "fixed", "name": "wide", "size": 1 << 17}), vec![0; 1 << 17]);
    for (items, value, null) in [(json!(["null", wide]), 2, 0), (json!([wide, "null"]), 0, 2)] {
        let stored = [&[6, value][..], &zeros, &[null, value], &zeros, &[0]].concat();
        let rows = read(of_items(items, 1, &stored), &[0]).unwrap();
        let items = rows.column(0).as_list::<i32>().values().as_fixed_size_binary();
        assert!(items.iter().eq([Some(&zeros[..]), None, Some(&zeros[..])]));
    }
}

#[test]
fn billions_of_empty_values_are_refused_and_a_few_are_read() {
    let empty = json!({"type": "record", "name": "empty", "fields": []});
    for items in [empty.clone(), json!("null"), json!({"type": "fixed", "name": "none", "size": 0})] {
        let error = read(of_items(items, 1, &[0xFE, 0xFF, 0xFF, 0xFF, 0x0F, 0]), &[0]).unwrap_err();
        assert!(error.to_string().contains("67108864 empty values"), "{error}");
    }
    // Two items, then three after their size.
    let rows = read(of_items(empty, 1, &[4, 5, 0, 0]), &[0]).unwrap();
    assert_eq!(rows.column(0).as_list::<i32>().value_length(0), 5);

    let mut file = of_types([json!("null")], 0).to_vec();
    Block::write(1 << 31, &[], &[7; 16], &mut file);
    assert!(read(file.into(), &[0]).unwrap_err().to_string().contains("67108864 empty values"));
}

#[test]
fn a_record_is_walked_past_values_of_every_type() {
    let fixed = |space: &str, size: u8| json!({"type": "fixed", "name": "id", "namespace": space, "size": size});
    let members: [(Value, &[u8]); 10] = [
        (json!("boolean"), &[1]),
        (json!({"type": "int", "logicalType": "date"}), &[0x80, 1]),
        (json!("float"), &[9; 4]),
        (json!("double"), &[9; 8]),
        (json!({"type": "enum", "name": "mood", "symbols": ["a", "b"]}), &[2]),
        (json!({"type": "map", "values": ["null", "long", "string"]}), &[2, 2, b'k', 4, 2, b'v', 0]),
        (fixed("a", 1), &[9]),
        (fixed("b", 3), &[9; 3]),
        (json!("a.id"), &[9]),
        (json!({"type": "array", "items": {"type": "record", "name": "empty", "fields": []}}), &[14, 0]),
    ];
    let mut file = of_types(members.iter().map(|it| it.0.clone()), 0).to_vec();
    Block::write(2, &members.map(|it| it.1).concat().repeat(2), &[7; 16], &mut file);
    let rows = read(file.into(), &[9]).unwrap();
    assert_eq!(rows.column(0).as_list::<i32>().value_offsets(), [0, 7, 14]);
}

#[test]
fn bare_nulls_are_read_at_any_depth() {
    let array = |items: Value| json!({"type": "array", "items": items});
    let record = json!({"type": "record", "name": "r", "fields": [{"name": "n", "type": "null", "default": null}]});
    let members: [(Value, &[u8], Value); 7] = [
        (array(json!("null")), &[4, 0], json!([null, null])),
        (array(array(json!({"type": "null"}))), &[2, 2, 0, 0], json!([[null]])),
        (json!(["null", array(json!("null"))]), &[2, 2, 0], json!([null])),
        (json!(["int", "null", array(json!("null"))]), &[4, 2, 0], json!([null])),
        (json!({"type": "map", "values": "null"}), &[2, 2, b'k', 0], json!([{"key": "k", "value": null}])),
        (record, &[], json!({"n": null})),
        (json!("null"), &[], json!(null)),
    ];
    let mut file = of_types(members.iter().map(|it| it.0.clone()), 0).to_vec();
    Block::write(2, &members.each_ref().map(|it| it.1).concat().repeat(2), &[7; 16], &mut file);
    let whole = read(file.clone().into(), &[0, 1, 2, 3, 4, 5, 6]).unwrap();
    for (column, (schema, _, expected)) in members.iter().enumerate() {
        for values in [whole.column(column), read(file.clone().into(), &[column]).unwrap().column(0)] {
            assert_eq!(tabgrid_core::values::to_json(values, 1), *expected, "{schema}");
        }
    }
}

#[test]
fn a_batch_ends_after_millions_of_null_items() {
    // Two rows of 2^23 items.
    let file = of_items(json!("null"), 2, &[0x80, 0x80, 0x80, 8, 0].repeat(2));
    assert_eq!(batch_lengths(file), [1, 1]);
}
