//! Stores as a server gives them: what is fetched, and what shows while an edit is under way.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tabgrid_core::arrow::array::{ArrayRef, AsArray, UInt64Array};
use tabgrid_core::arrow::datatypes::{DataType, UInt64Type};
use tabgrid_core::{
    Blob, Bytes, Change, Content, Context, Dimension, Entry, Error, Folder, Group, Growth, Input, Output, ReadOptions,
    Region, Result, Source, Variable, WriteOptions,
};
use tabgrid_storage::Lock;
use tabgrid_storage::faults::{self, Mode};

/// Its name sorts after `zarr.json`, so its chunks come first only if the edit puts them first.
const NAME: &str = "zz";

/// A folder that cannot be listed, knows of no journal, and counts the bytes read.
struct Served(PathBuf, Arc<AtomicUsize>);
struct Counted(Bytes, Arc<AtomicUsize>);

impl Folder for Served {
    fn file(&self, key: &str) -> Result<Option<Arc<dyn Blob>>> {
        Ok(std::fs::read(self.0.join(key)).ok().map(|bytes| Arc::new(Counted(bytes.into(), self.1.clone())) as _))
    }

    fn list(&self, _prefix: &str) -> Result<Vec<Entry>> {
        Err(Error::refused("no listings"))
    }

    fn is_remote(&self) -> bool {
        true
    }
}

impl Blob for Counted {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.1.fetch_add(buffer.len(), Ordering::Relaxed);
        self.0.read_at(offset, buffer)
    }
}

fn context() -> Context {
    Context::with_memory(1 << 28)
}

fn counting(rows: Range<u64>) -> ArrayRef {
    Arc::new(UInt64Array::from_iter_values(rows))
}

/// An array of `size` cells in chunks of 4, of which the first `written` hold their index.
fn create(path: &Path, size: u64, written: u64, option: (&str, &str)) {
    let mut variable = Variable::new(NAME, DataType::UInt64, vec![Dimension::new("x", size)]);
    variable.layout.chunks = Some(vec![4]);
    let output = Output { name: "store".into(), staged: Some(path.into()) };
    let options = WriteOptions { options: [option].into_iter().collect(), ..WriteOptions::new(&context()) };
    let sink = crate::write::create(&output, &Group::of_variables(vec![variable]), &options).unwrap();
    sink.encode_region(NAME, &Region::rows(0..written), &counting(0..written)).unwrap()().unwrap();
    sink.finish().unwrap();
}

fn served(path: &Path, bytes: &Arc<AtomicUsize>) -> Result<Arc<dyn Source>> {
    let input = Input { name: "store".into(), content: Content::Folder(Arc::new(Served(path.into(), bytes.clone()))) };
    crate::read::open(&input, &ReadOptions::new(&context()))
}

fn values(source: &dyn Source) -> Vec<u64> {
    let region = source.tree().variables[0].region();
    source.read(NAME, &region).unwrap().as_primitive::<UInt64Type>().values().to_vec()
}

#[test]
fn a_read_fetches_only_its_chunks_and_each_index_once() {
    let (folder, bytes) = (tempfile::tempdir().unwrap(), Arc::default());
    create(&folder.path().join("a"), 100, 80, ("shards", "40"));
    let source = served(&folder.path().join("a"), &bytes).unwrap();
    bytes.store(0, Ordering::Relaxed);
    for rows in [1..6, 37..39] {
        assert_eq!(&source.read(NAME, &Region::rows(rows.clone())).unwrap(), &counting(rows));
    }
    assert_eq!(bytes.load(Ordering::Relaxed), (10 * 16 + 4) + 3 * 32);
    assert_eq!(source.absent_chunks(NAME).unwrap(), 5);
}

#[test]
fn a_store_that_cannot_be_listed_needs_consolidated_metadata() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a");
    create(&path, 6, 6, ("version", "2"));
    std::fs::remove_file(path.join(".zmetadata")).unwrap();
    assert!(served(&path, &Arc::default()).err().unwrap().way_out().unwrap().contains("consolidated"));
}

#[test]
fn an_append_that_stops_anywhere_shows_the_old_data_or_the_new() {
    let append = |path: &Path| {
        let _lock = Lock::acquire(path, &context())?;
        let change = Change::Write { variables: vec![Growth { path: NAME.into(), shape: vec![13] }] };
        let sink = crate::edit::begin(path, &Group::default(), &change, &WriteOptions::new(&context()))?.unwrap();
        sink.encode_region(NAME, &Region::rows(6..13), &counting(6..13))?()?;
        sink.finish()
    };
    let (old, new): (Vec<u64>, Vec<u64>) = ((0..6).collect(), (0..13).collect());
    for (option, mode) in
        [(("version", "2"), Mode::Killed), (("version", "3"), Mode::Killed), (("shards", "8"), Mode::Error)]
    {
        for at in 0.. {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("a");
            create(&path, 6, 6, option);
            let (result, calls) = faults::fail_at(folder.path(), at, mode, || append(&path));
            let seen = values(&*served(&path, &Arc::default()).unwrap());
            assert!(seen == new || (seen == old && result.is_err()), "{option:?}, call {at}: {seen:?}");
            let recovered = tabgrid_storage::open(path.to_str().unwrap(), &context()).unwrap();
            assert_eq!(values(&*crate::read::open(&recovered, &ReadOptions::new(&context())).unwrap()), seen);
            if calls <= at {
                break;
            }
        }
    }
}

/// The error from reading the first cell of a version 2 array that declares this type.
fn refusal(dtype: serde_json::Value) -> String {
    let folder = tempfile::tempdir().unwrap();
    let document = serde_json::json!({
        "zarr_format": 2, "shape": [1], "chunks": [1], "dtype": dtype, "order": "C", "fill_value": 0,
        "filters": null, "compressor": null,
    });
    std::fs::write(folder.path().join(".zarray"), document.to_string()).unwrap();
    served(folder.path(), &Arc::default()).unwrap().read("data", &Region::rows(0..1)).unwrap_err().to_string()
}

#[test]
fn a_value_past_the_limit_is_refused_whatever_it_is_made_of() {
    for dtype in ["<U268435456".into(), serde_json::json!([["a", "|S268435456"], ["b", "|S268435456"]])] {
        assert!(refusal(dtype).contains("one value takes"));
    }
}
