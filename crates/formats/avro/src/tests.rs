use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, TimeUnit};
use tabgrid_core::{
    Bytes, Codec, Column, Content, Context, Group, Input, Output, ReadOptions, Result, Scan, WriteOptions,
};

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
