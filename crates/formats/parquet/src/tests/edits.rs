use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, DictionaryArray, Int64Array};
use arrow::compute::concat_batches;
use arrow::datatypes::Int8Type;
use tabgrid_core::{Attribute, AttributeEdit, Bytes, Change, Result, WriteOptions};
use tabgrid_storage::faults::{self, Mode};

use super::*;

fn rows(count: usize, seed: u64) -> RecordBatch {
    table(vec![("n", Arc::new(Int64Array::from_iter_values(noise(seed).take(count).map(|n| n as i64))) as ArrayRef)])
}

fn bytes(path: &Path) -> Bytes {
    std::fs::read(path).unwrap().into()
}

fn edit(path: &Path, change: &Change, groups: &[RecordBatch]) -> Result<()> {
    feed(crate::edit::begin(path, open(&bytes(path))?.tree(), change, &WriteOptions::new(&context()))?.unwrap(), groups)
}

fn append(path: &Path, group: &RecordBatch) -> Result<()> {
    edit(path, &Change::AppendRows { group: String::new() }, std::slice::from_ref(group))
}

#[test]
fn an_append_stopped_at_any_step_leaves_old_or_new_rows_and_later_no_dead_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let (path, [old, lost, next]) = (folder.path().join("a"), [rows(50, 1), rows(3000, 2), rows(9, 3)]);
    let reset = || std::fs::write(&path, written(std::slice::from_ref(&old), None)).unwrap();
    reset();
    let (_, calls) = faults::count(folder.path(), || append(&path, &lost).unwrap());
    for (at, mode) in (0..calls).flat_map(|at| Mode::ALL.map(|mode| (at, mode))) {
        reset();
        let size = bytes(&path).len();
        assert!(faults::fail_at(folder.path(), at, mode, || append(&path, &lost)).0.is_err());
        // Only the last sync comes after the commit.
        let mut groups = if at + 1 == calls { vec![old.clone(), lost.clone()] } else { vec![old.clone()] };
        let expected = concat_batches(&old.schema(), &groups).unwrap();
        assert_same(&read(&bytes(&path)).unwrap(), &expected);
        assert_same(&read_by_library(&bytes(&path)), &expected);
        assert!(mode != Mode::Error || groups.len() == 2 || bytes(&path).len() == size);
        // A second kill, on top of the first.
        assert!(
            faults::fail_at(folder.path(), (at + 3) % (calls - 1), Mode::Killed, || append(&path, &lost)).0.is_err()
        );
        append(&path, &next).unwrap();
        groups.push(next.clone());
        assert!(bytes(&path) == written(&groups, None), "call {at}, {mode:?}");
    }
}

#[test]
fn an_append_too_large_for_a_trailer_replaces_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let (path, groups) = (folder.path().join("a"), [rows(5, 1), rows(600_000, 2)]);
    std::fs::write(&path, written(&groups[..1], None)).unwrap();
    append(&path, &groups[1]).unwrap();
    assert!(bytes(&path) == written(&groups, None));
}

#[test]
fn attributes_change_and_the_rows_stay_where_they_are() {
    let folder = tempfile::tempdir().unwrap();
    let (path, old) = (folder.path().join("a"), written(&[rows(50, 1)], None));
    std::fs::write(&path, &old).unwrap();
    let set = |on: &str, value: Option<&str>| {
        let edits = vec![AttributeEdit { name: "units".into(), value: value.map(Attribute::text) }];
        edit(&path, &Change::Attributes { path: on.into(), edits }, &[]).unwrap();
        open(&bytes(&path)).unwrap().tree().clone()
    };
    assert_eq!(set("", Some("K")).attributes["units"].as_text(), Some("K"));
    assert_eq!(set("n", Some("m")).variables[0].text_attribute("units"), Some("m"));
    set("", None);
    set("n", None);
    assert!(bytes(&path) == old);
}

#[test]
fn keys_widen_when_a_row_group_has_more_labels_than_they_count() {
    let labels = |from: usize| {
        let names: Vec<String> = (from..from + 100).map(|n| n.to_string()).collect();
        table(vec![(
            "c",
            Arc::new(names.iter().map(String::as_str).collect::<DictionaryArray<Int8Type>>()) as ArrayRef,
        )])
    };
    let folder = tempfile::tempdir().unwrap();
    let sink = create(&folder.path().join("a"), &labels(0), None);
    sink.encode_rows("", Box::new([Ok(labels(0)), Ok(labels(100))].into_iter())).unwrap()().unwrap();
    sink.finish().unwrap();
    let found = read(&bytes(&folder.path().join("a"))).unwrap();
    assert!((0..200).all(|row| tabgrid_core::values::to_text(&found[0], row) == row.to_string()));
}
