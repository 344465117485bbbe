use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, DictionaryArray, Int64Array, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Int16Type};
use arrow::ipc::reader::{FileReader, StreamReader};
use tabgrid_core::{Bytes, Change, Codec, Column, Context, Group, Output, Result, Scan, Sink, Source, WriteOptions};
use tabgrid_storage::faults::{self, Mode};

use crate::read::Reader;

/// Each `start` gives other labels.
fn sample(start: i64, rows: i64) -> RecordBatch {
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter((start..start + rows).map(|n| (n % 5 > 0).then_some(n))));
    let words: Vec<String> = (0..rows).map(|n| format!("label {}", (start + n) % (7 + start))).collect();
    let labels: ArrayRef = Arc::new(words.iter().map(String::as_str).collect::<DictionaryArray<Int16Type>>());
    let flags = Arc::new((0..rows).map(|n| Some(n % 3 == 0)).collect::<BooleanArray>());
    let lists = cast(&labels, &DataType::new_list(labels.data_type().clone(), true)).unwrap();
    let [texts, views] = [DataType::Utf8, DataType::Utf8View].map(|to| cast(&numbers, &to).unwrap());
    let columns = [("v", views), ("n", numbers), ("l", lists), ("f", flags), ("t", texts), ("c", labels)];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, values)| (name, values, true))).unwrap()
}

fn options() -> WriteOptions {
    WriteOptions::new(&Context::with_memory(1 << 30))
}

fn feed(sink: Box<dyn Sink>, groups: &[RecordBatch]) -> Result<()> {
    for rows in groups {
        sink.encode_rows("", Box::new([Ok(rows.slice(0, 1)), Ok(rows.slice(1, rows.num_rows() - 1))].into_iter()))?()?;
    }
    sink.finish()
}

fn write(path: &Path, groups: &[RecordBatch], codec: Option<Codec>) -> Bytes {
    let mut tree = Group::from_schema(&groups[0].schema(), None);
    tree.variables[0].layout.codecs.extend(codec);
    let output = Output { name: path.display().to_string(), staged: Some(path.into()) };
    feed(crate::write::create(&output, &tree, &options()).unwrap(), groups).unwrap();
    std::fs::read(path).unwrap().into()
}

fn read(file: Bytes, columns: &[usize]) -> Result<RecordBatch> {
    let source = Reader::new(Arc::new(file))?;
    let scan = Scan {
        part_bytes: 5000,
        ..Scan::new(&options().context, columns.iter().copied().map(Column::Value).collect())
    };
    let batches = source.scan("", &scan)?.map(|part| part?.collect()).collect::<Result<Vec<_>>>()?.concat();
    Ok(concat_batches(&scan.schema(source.tree()), &batches)?)
}

fn joined(groups: &[RecordBatch]) -> RecordBatch {
    concat_batches(&groups[0].schema(), groups).unwrap()
}

#[test]
fn batches_whose_dictionaries_differ_make_a_valid_file_and_stream() {
    let (folder, groups) = (tempfile::tempdir().unwrap(), [sample(0, 20), sample(9, 30), sample(0, 5)]);
    let file = FileReader::try_new(Cursor::new(write(&folder.path().join("a.arrow"), &groups, None)), None).unwrap();
    assert_eq!(file.map(|batch| batch.unwrap()).collect::<Vec<_>>(), groups);
    let stream =
        StreamReader::try_new(Cursor::new(write(&folder.path().join("a.arrows"), &groups, None)), None).unwrap();
    assert_eq!(stream.map(|batch| batch.unwrap()).collect::<Vec<_>>(), groups);
}

#[test]
fn any_columns_are_read_whole_or_in_runs_of_rows() {
    let (folder, groups) = (tempfile::tempdir().unwrap(), [sample(0, 1003), sample(9, 30)]);
    for (name, codec) in
        [("a.arrow", None), ("b.arrows", None), ("c.arrow", Some(Codec::Lz4)), ("d.arrows", Some(Codec::Zstd(Some(1))))]
    {
        let file = write(&folder.path().join(name), &groups, codec);
        for columns in [&[0, 1, 2, 3, 4, 5][..], &[5, 4, 3, 1, 4], &[2], &[]] {
            assert!(
                read(file.clone(), columns).unwrap() == joined(&groups).project(columns).unwrap(),
                "{name} {columns:?}"
            );
        }
    }
}

#[test]
fn a_cut_file_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let file = write(&folder.path().join("a.arrow"), &[sample(0, 5)], None);
    assert!((0..file.len()).all(|length| read(file.slice(..length), &[1]).is_err()));
}

#[test]
fn an_append_stopped_at_any_step_is_recovered_to_old_or_new_rows() {
    let (folder, groups) = (tempfile::tempdir().unwrap(), [sample(0, 20), sample(9, 300)]);
    let (path, context) = (folder.path().join("a.arrow"), options().context);
    let (old, tree) = (write(&path, &groups[..1], None), Group::from_schema(&groups[0].schema(), None));
    let append = || {
        let _lock = tabgrid_storage::Lock::acquire(&path, &context)?;
        feed(
            crate::edit::begin(&path, &tree, &Change::AppendRows { group: String::new() }, &options())?.unwrap(),
            &groups[1..],
        )
    };
    let (_, calls) = faults::count(folder.path(), || append().unwrap());
    let new = std::fs::read(&path).unwrap();
    assert!(new == write(&folder.path().join("at once.arrow"), &groups, None));
    for (at, mode) in (0..calls).flat_map(|at| Mode::ALL.map(|mode| (at, mode))) {
        std::fs::write(&path, &old).unwrap();
        let (outcome, _) = faults::fail_at(folder.path(), at, mode, append);
        drop(tabgrid_storage::Lock::acquire(&path, &context).unwrap());
        let found = std::fs::read(&path).unwrap();
        assert!(found == new || (found == old && outcome.is_err()), "call {at}, {mode:?}");
    }
}
