use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tabgrid_core::arrow::array::{ArrayRef, Int32Array};
use tabgrid_core::arrow::datatypes::DataType;
use tabgrid_core::{
    Blob, Bytes, Change, Codec, Content, Context, Dimension, Error, ErrorKind, Group, Growth, Input, Output,
    ReadOptions, Region, Result, Sink, Source, Variable, WriteOptions,
};
use tabgrid_storage::Lock;
use tabgrid_storage::faults::{self, Mode};

use crate::library::file::File;
use crate::library::medium::Writable;
use crate::library::{attribute, group};
use crate::{read, write};

const COLUMNS: u64 = 3000;

fn context() -> Context {
    Context::with_memory(1 << 28)
}

fn rows(range: std::ops::Range<u64>) -> Region {
    Region(vec![range, 0..COLUMNS])
}

/// Each cell of the test array holds its position.
fn values(region: &Region) -> ArrayRef {
    Arc::new(Int32Array::from_iter_values(region.indices().map(|at| (at[0] * COLUMNS + at[1]) as i32)))
}

fn put(sink: Box<dyn Sink>, region: &Region) -> Result<()> {
    sink.encode_region("x", region, &values(region))?()?;
    sink.finish()
}

/// A file whose variable `x` has this many rows and can grow, of which `written` are written.
fn sample(folder: &Path, length: u64, written: &Region, codecs: &[Codec]) -> PathBuf {
    let dimensions = vec![Dimension { unlimited: true, ..Dimension::new("t", length) }, Dimension::anonymous(COLUMNS)];
    let mut variable = Variable::new("x", DataType::Int32, dimensions);
    (variable.layout.chunks, variable.layout.codecs) = (Some(vec![2, COLUMNS]), codecs.to_vec());
    variable.layout.fill = Some(Arc::new(Int32Array::from(vec![-1])));
    let path = folder.join("sample.h5");
    let output = Output { name: String::new(), staged: Some(path.clone()) };
    let sink = write::create(&output, &Group::of_variables(vec![variable]), &WriteOptions::new(&context()));
    put(sink.unwrap(), written).unwrap();
    path
}

fn open_blob(blob: Arc<dyn Blob>) -> Result<Arc<dyn Source>> {
    read::open(&Input { name: String::new(), content: Content::File(blob) }, &ReadOptions::new(&context()))
}

fn open(path: &Path) -> Arc<dyn Source> {
    open_blob(tabgrid_storage::open(path.to_str().unwrap(), &context()).unwrap().file().unwrap().clone()).unwrap()
}

#[test]
fn a_chunk_that_was_never_written_is_the_fill_value() {
    let folder = tempfile::tempdir().unwrap();
    let source = open(&sample(folder.path(), 6, &rows(2..4), &[Codec::Shuffle, Codec::Gzip(None)]));
    let expected: ArrayRef = Arc::new(Int32Array::from(vec![-1, -1, 6001, 9001, -1, -1]));
    assert_eq!(&source.read("x", &Region(vec![0..6, 1..2])).unwrap(), &expected);
    assert_eq!(source.absent_chunks("x").unwrap(), 2);
}

#[test]
fn a_column_is_picked_from_large_chunks_that_have_no_filter() {
    let folder = tempfile::tempdir().unwrap();
    let source = open(&sample(folder.path(), 5, &rows(2..5), &[]));
    let expected: ArrayRef = Arc::new(Int32Array::from(vec![-1, 6007, 9007, 12007]));
    assert_eq!(&source.read("x", &Region(vec![1..5, 7..8])).unwrap(), &expected);
}

#[test]
fn more_files_can_be_read_than_are_kept_open() {
    let folder = tempfile::tempdir().unwrap();
    let path = sample(folder.path(), 2, &rows(0..2), &[]);
    let sources: Vec<_> = (0..40).map(|_| open(&path)).collect();
    assert!(sources.iter().all(|source| source.read("x", &rows(1..2)).unwrap() == values(&rows(1..2))));
}

#[test]
fn a_file_opens_again_however_often_it_has_rested() {
    let folder = tempfile::tempdir().unwrap();
    let path = sample(folder.path(), 2, &rows(0..2), &[]);
    let file = File::reading(crate::library::file::open_linked(&path).unwrap());
    // Other tests' files must not come between.
    let _lock = crate::lock();
    for _ in 0..40 {
        assert!(group::has(&file.object("").unwrap(), "x").unwrap());
        file.rest();
    }
}

#[test]
fn one_step_of_a_remote_file_fetches_little_more_than_its_chunk() {
    struct Remote(Bytes, AtomicU64);
    impl Blob for Remote {
        fn size(&self) -> u64 {
            self.0.size()
        }
        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
            self.1.fetch_add(buffer.len() as u64, Ordering::Relaxed);
            self.0.read_at(offset, buffer)
        }
        fn is_remote(&self) -> bool {
            true
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let bytes = std::fs::read(sample(folder.path(), 600, &rows(0..600), &[])).unwrap();
    let remote = Arc::new(Remote(bytes.into(), AtomicU64::new(0)));
    assert_eq!(&open_blob(remote.clone()).unwrap().read("x", &rows(400..401)).unwrap(), &values(&rows(400..401)));
    assert!(remote.1.load(Ordering::Relaxed) < remote.size() / 50);
}

#[test]
fn a_cut_file_is_refused_when_it_is_opened() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = Bytes::from(std::fs::read(sample(folder.path(), 2, &rows(0..2), &[])).unwrap());
    for length in [5, 60, 3000, bytes.len() - 1] {
        assert_eq!(
            open_blob(Arc::new(bytes.slice(..length))).err().map(|error| error.kind()),
            Some(ErrorKind::Damaged)
        );
    }
}

#[test]
fn a_full_disk_is_reported_when_the_file_closes() {
    struct Full;
    impl Blob for Full {
        fn size(&self) -> u64 {
            0
        }
        fn read_at(&self, _: u64, _: &mut [u8]) -> Result<()> {
            Err(Error::damaged("there is nothing to read"))
        }
    }
    impl Writable for Full {
        fn write_at(&self, _: u64, _: &[u8]) -> Result<()> {
            Err(std::io::Error::from(std::io::ErrorKind::StorageFull).into())
        }
    }
    let file = File::create(Arc::new(Full)).unwrap();
    assert!(attribute::names(&group::create(&file.object("").unwrap(), "g").unwrap()).unwrap().is_empty());
    assert_eq!(file.close().unwrap_err().kind(), ErrorKind::Io(std::io::ErrorKind::StorageFull));
}

#[test]
fn an_append_that_fails_at_any_step_leaves_the_old_rows_or_the_new() {
    let append = |path: &Path| {
        let (_lock, options) = (Lock::acquire(path, &context())?, WriteOptions::new(&context()));
        let change = Change::Write { variables: vec![Growth { path: "x".into(), shape: vec![6, COLUMNS] }] };
        put(write::edit(path, &Group::default(), &change, &options)?.unwrap(), &rows(3..6))
    };
    for mode in Mode::ALL {
        for step in 0.. {
            let folder = tempfile::tempdir().unwrap();
            let path = sample(folder.path(), 3, &rows(0..3), &[Codec::Gzip(Some(1))]);
            let (outcome, steps) = faults::fail_at(folder.path(), step, mode, || append(&path));
            let source = open(&path);
            let whole = source.tree().variable("x").unwrap().region();
            assert!(whole == rows(0..6) || (whole == rows(0..3) && outcome.is_err()), "{mode:?} at {step}");
            assert_eq!(&source.read("x", &whole).unwrap(), &values(&whole));
            if steps <= step {
                break;
            }
        }
    }
}
