use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, TimeUnit};
use tabgrid_core::{
    Bytes, Codec, Content, Context, ErrorKind, Group, Input, Output, ReadOptions, Result, Scan, WriteOptions,
};

use crate::tail::Tail;

/// Its times lie beyond the years that nanoseconds span.
fn sample(rows: i64) -> RecordBatch {
    let numbers: ArrayRef =
        Arc::new(Int64Array::from_iter((0..rows).map(|n| (n % 5 > 0).then_some(n * n + (1 << 35)))));
    let types = [
        ("n", DataType::Int64),
        ("t", DataType::Timestamp(TimeUnit::Second, Some("+02:00".into()))),
        ("s", DataType::LargeUtf8),
    ];
    RecordBatch::try_from_iter_with_nullable(types.map(|(name, to)| (name, cast(&numbers, &to).unwrap(), true)))
        .unwrap()
}

fn two_stripes_of(rows: &RecordBatch) -> Bytes {
    let (folder, mut tree) = (tempfile::tempdir().unwrap(), Group::from_schema(&rows.schema(), None));
    tree.variables[0].layout.codecs.push(Codec::Zstd(None));
    let output = Output { name: String::new(), staged: Some(folder.path().join("a")) };
    let sink = crate::write::create(&output, &tree, &WriteOptions::new(&Context::with_memory(1 << 30))).unwrap();
    (0..2).for_each(|_| sink.encode_rows("", Box::new([Ok(rows.clone())].into_iter())).unwrap()().unwrap());
    sink.finish().unwrap();
    std::fs::read(folder.path().join("a")).unwrap().into()
}

/// Decodes the last part first.
fn read(file: Bytes) -> Result<RecordBatch> {
    let context = Context::with_memory(1 << 20);
    let source = crate::read::open(
        &Input { name: String::new(), content: Content::File(Arc::new(file)) },
        &ReadOptions::new(&context),
    )?;
    let scan = Scan::all(&context, source.tree());
    let mut parts = source.scan("", &scan)?.collect::<Result<Vec<_>>>()?;
    let last = parts.pop().map(|part| part.collect());
    let batches = parts.into_iter().map(|part| part.collect()).chain(last).collect::<Result<Vec<_>>>()?.concat();
    Ok(concat_batches(&scan.schema(source.tree()), &batches)?)
}

#[test]
fn stripes_larger_than_a_part_come_back_with_their_types() {
    let rows = sample(5000);
    assert!(read(two_stripes_of(&rows)).unwrap() == concat_batches(&rows.schema(), [&rows, &rows]).unwrap());
}

#[test]
fn a_cut_file_is_damaged() {
    let file = two_stripes_of(&sample(30));
    assert!(
        (0..file.len()).all(|length| read(file.slice(..length)).is_err_and(|error| error.kind() == ErrorKind::Damaged))
    );
}

#[test]
fn a_type_that_holds_itself_is_damaged() {
    let mut tail = Tail::read(&two_stripes_of(&sample(1))).unwrap();
    tail.footer.types[0].subtypes[0] = 0;
    assert_eq!(
        read(tail.into_bytes().unwrap().into()).unwrap_err().to_string(),
        "the footer's types do not form a tree"
    );
}

#[test]
fn a_changed_byte_gives_valid_arrays_or_an_error() {
    let file = two_stripes_of(&sample(30));
    let outcomes = (0..file.len()).map(|at| read([&file[..at], &[!file[at]], &file[at + 1..]].concat().into()));
    let readable: Vec<RecordBatch> = outcomes.flatten().collect();
    assert!(
        readable.len() < file.len()
            && readable.iter().flat_map(RecordBatch::columns).all(|it| it.to_data().validate_full().is_ok())
    );
}

#[test]
fn times_around_1970_come_back() {
    let clock = crate::times::Clock::new(TimeUnit::Nanosecond, None).unwrap();
    for ticks in
        [0, 1, -1, -500_000_000, -999_999_999, -1_000_000_000, -1_250_000_000, -1_999_999_900, i64::MIN, i64::MAX]
    {
        let (seconds, nanos) = crate::times::encode(ticks, TimeUnit::Nanosecond).unwrap();
        assert_eq!(clock.decode(seconds, nanos).unwrap(), ticks);
    }
}
