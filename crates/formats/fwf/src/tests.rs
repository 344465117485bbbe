use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use tabgrid_core::{Bytes, Content, Context, Group, Input, Output, ReadOptions, Result, Scan, WriteOptions};

fn read(text: &str, options: &[(&str, &str)]) -> Result<RecordBatch> {
    let context = Context::with_memory(1 << 30);
    let input = Input { name: "in.fwf".into(), content: Content::File(Arc::new(Bytes::from(text.to_owned()))) };
    let source = crate::read::open(
        &input,
        &ReadOptions { options: options.iter().copied().collect(), ..ReadOptions::new(&context) },
    )?;
    source.scan("", &Scan::all(&context, source.tree()))?.next().unwrap()?.decode()?.next().unwrap()
}

fn write(batch: &RecordBatch) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let output = Output { name: "out.fwf".into(), staged: Some(folder.path().join("out")) };
    let options = WriteOptions::new(&Context::with_memory(1 << 20));
    let sink = crate::write::create(&output, &Group::from_schema(&batch.schema(), None), &options)?;
    sink.encode_rows("", Box::new([Ok(batch.clone())].into_iter()))?()?;
    sink.finish()?;
    Ok(std::fs::read_to_string(output.path()?)?)
}

fn table(name: &str, texts: &[Option<&str>], numbers: &[Option<i64>]) -> RecordBatch {
    let (texts, numbers): (ArrayRef, ArrayRef) =
        (Arc::new(StringArray::from(texts.to_vec())), Arc::new(Int64Array::from(numbers.to_vec())));
    RecordBatch::try_from_iter_with_nullable([(name, texts, true), ("n", numbers, true)]).unwrap()
}

#[test]
fn columns_part_at_gaps_or_widths() {
    let expected = table("who", &[Some("Zoë Li"), Some("Bob Yu")], &[Some(7), Some(120)]);
    assert_eq!(read("who      n\nZoë Li   7\n\nBob Yu 120", &[]).unwrap(), expected);
    assert_eq!(read("Zoë Li  7\r\nBob Yu120\r\n", &[("widths", "6,3"), ("names", "who,n")]).unwrap(), expected);
    let error = read("who   n\nBob Yu120\n", &[("widths", "6,2")]).unwrap_err();
    assert!(error.to_string().starts_with("line 2: the line goes on past the last column"));
}

#[test]
fn a_written_table_reads_back() {
    let plain = table("who", &[Some("Zoë"), None, Some("Al B")], &[Some(7), None, Some(-120)]);
    assert_eq!(write(&plain).unwrap(), "who      n\nZoë      7\n          \nAl B  -120\n");
    let aligned = table("one two", &[Some("Ann Lee")], &[Some(1)]);
    assert_eq!(write(&aligned).unwrap(), "one two   n\n-------  --\nAnn Lee   1\n");
    for batch in [plain, aligned] {
        assert_eq!(read(&write(&batch).unwrap(), &[]).unwrap(), batch);
    }
}

#[test]
fn text_that_would_change_is_refused() {
    for text in ["", "a\nb", " a"] {
        assert!(
            write(&table("who", &[Some(text)], &[None]))
                .unwrap_err()
                .cause()
                .starts_with("fixed-width text cannot hold")
        );
    }
}
