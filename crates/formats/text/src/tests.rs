use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array};
use tabgrid_core::{Bytes, Change, Content, Context, Growth, Input, ReadOptions, Region, Result, Source, WriteOptions};

fn open(text: &str) -> Result<Arc<dyn Source>> {
    let content = Content::File(Arc::new(Bytes::from(text.to_owned())));
    crate::read::open(&Input { name: "in.txt".into(), content }, &ReadOptions::new(&Context::with_memory(1 << 20)))
}

#[test]
fn a_region_is_read_from_the_middle_of_a_matrix() {
    let lines: String = (0..5000).map(|row| format!("  {row}\t{} -1 # row\n\n", row * 2)).collect();
    let source = open(&format!("# x y z\n{lines}")).unwrap();
    assert_eq!(source.tree().variables[0].shape(), [5000, 3]);
    let expected = Int64Array::from_iter_values((1000..3000).map(|row| row * 2));
    assert_eq!(*source.read("data", &Region(vec![1000..3000, 1..2])).unwrap(), expected);
}

#[test]
fn one_column_is_a_vector_and_any_number_is_a_float() {
    let source = open("01\ninf\n2").unwrap();
    assert_eq!(source.tree().variables[0].shape(), [3]);
    assert_eq!(*source.read("data", &Region::rows(0..3)).unwrap(), Float64Array::from(vec![1.0, f64::INFINITY, 2.0]));
}

#[test]
fn words_and_ragged_lines_are_refused() {
    let error = |text| open(text).err().unwrap().to_string();
    assert!(error("1 2\n3\n").starts_with("line 2: the first line has 2 numbers, and this one 1"));
    assert!(error("x y\n1 2\n").starts_with("line 1, column `data`: `x` does not fit float64"));
}

#[test]
fn rows_are_appended_after_an_open_line() {
    let (folder, old) = (tempfile::tempdir().unwrap(), "1.50 2\r\n3 4");
    let path = folder.path().join("log.txt");
    std::fs::write(&path, old).unwrap();
    let change = Change::Write { variables: vec![Growth { path: "data".into(), shape: vec![3, 2] }] };
    let options = WriteOptions::new(&Context::with_memory(1 << 20));
    let sink = crate::write::edit(&path, open(old).unwrap().tree(), &change, &options).unwrap().unwrap();
    let values: ArrayRef = Arc::new(Float64Array::from(vec![5.0, 0.1]));
    sink.encode_region("data", &Region(vec![2..3, 0..2]), &values).unwrap()().unwrap();
    sink.finish().unwrap();
    assert_eq!(std::fs::read_to_string(path).unwrap(), "1.50 2\r\n3 4\r\n5.0 0.1\r\n");
}
