//! Each file that this crate writes is read by the `parquet` crate too, and the reverse.

mod damage;
mod edits;
mod pages;
mod statistics;

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::WriterProperties;
use tabgrid_core::{
    Bytes, Codec, Content, Context, Group, Input, Output, ReadOptions, Result, Scan, Sink, Source, WriteOptions,
};

fn context() -> Context {
    Context::with_memory(1 << 30)
}

/// Seeded numbers that look random.
fn noise(seed: u64) -> impl Iterator<Item = u64> {
    (1..).map(move |n: u64| {
        let mixed = (n ^ seed << 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 7
    })
}

fn table(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, values)| (name, values, true))).unwrap()
}

fn feed(sink: Box<dyn Sink>, groups: &[RecordBatch]) -> Result<()> {
    for group in groups {
        let batches: Vec<_> = (0..group.num_rows())
            .step_by(9001)
            .map(|at| Ok(group.slice(at, 9001.min(group.num_rows() - at))))
            .collect();
        sink.encode_rows("", Box::new(batches.into_iter()))?()?;
    }
    sink.finish()
}

fn create(path: &Path, like: &RecordBatch, codec: Option<Codec>) -> Box<dyn Sink> {
    let mut tree = Group::from_schema(&like.schema(), None);
    tree.variables.iter_mut().for_each(|variable| variable.layout.codecs.extend(codec.clone()));
    crate::write::create(
        &Output { name: String::new(), staged: Some(path.into()) },
        &tree,
        &WriteOptions::new(&context()),
    )
    .unwrap()
}

fn written(groups: &[RecordBatch], codec: Option<Codec>) -> Bytes {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a");
    feed(create(&path, &groups[0], codec), groups).unwrap();
    std::fs::read(path).unwrap().into()
}

fn written_by_library(rows: &RecordBatch, properties: WriterProperties) -> Bytes {
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties)).unwrap();
    writer.write(rows).unwrap();
    writer.into_inner().unwrap().into()
}

fn open(file: &Bytes) -> Result<Arc<dyn Source>> {
    crate::read::open(
        &Input { name: String::new(), content: Content::File(Arc::new(file.clone())) },
        &ReadOptions::new(&context()),
    )
}

fn read(file: &Bytes) -> Result<Vec<ArrayRef>> {
    let source = open(file)?;
    let scan = Scan::all(&context(), source.tree());
    let batches = source.scan("", &scan)?.map(|part| part?.collect()).collect::<Result<Vec<_>>>()?.concat();
    Ok(concat_batches(&scan.schema(source.tree()), &batches)?.columns().to_vec())
}

fn read_by_library(file: &Bytes) -> Vec<ArrayRef> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(file.clone()).unwrap();
    let schema = builder.schema().clone();
    concat_batches(&schema, &builder.build().unwrap().map(|batch| batch.unwrap()).collect::<Vec<_>>())
        .unwrap()
        .columns()
        .to_vec()
}

/// Keeps a failure's message short.
#[track_caller]
fn assert_same(found: &[ArrayRef], expected: &RecordBatch) {
    assert_eq!(found.len(), expected.num_columns());
    for ((found, values), field) in found.iter().zip(expected.columns()).zip(expected.schema().fields()) {
        assert!(found == values, "`{}` differs, as {} of {} rows", field.name(), found.data_type(), found.len());
    }
}
