use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tabgrid_core::arrow::array::{ArrayRef, AsArray, Int16Array};
use tabgrid_core::arrow::datatypes::{DataType, Int16Type};
use tabgrid_core::{
    Attribute, Bytes, Change, Content, Context, Dimension, Group, Growth, Input, Output, ReadOptions, Region, Result,
    Sink, Source, Variable, WriteOptions,
};
use tabgrid_storage::Lock;
use tabgrid_storage::faults::{self, Mode};

use crate::dispatch;

const KINDS: [&str; 5] = ["netcdf4", "netcdf4-classic", "classic", "64bit-offset", "cdf5"];
const FILL: i16 = -32767;

fn context() -> Context {
    Context::with_memory(1 << 28)
}

/// Writes `first`, `first + 1`, ... to these records of `a`, and nothing to `b`.
fn put(sink: Box<dyn Sink>, records: Range<u64>, first: i16) -> Result<()> {
    let values: ArrayRef = Arc::new(Int16Array::from_iter_values((first..).take(records.clone().count())));
    sink.encode_region("a", &Region::rows(records), &values)?()?;
    sink.finish()
}

/// A file with three records of `a` and `b`.
fn sample(folder: &Path, kind: &str) -> PathBuf {
    let variable =
        |name| Variable::new(name, DataType::Int16, vec![Dimension { unlimited: true, ..Dimension::new("t", 3) }]);
    let mut tree = Group::of_variables(vec![variable("a"), variable("b")]);
    tree.attributes.insert("title".into(), Attribute::text("démo"));
    let options = WriteOptions { options: [("kind", kind)].into_iter().collect(), ..WriteOptions::new(&context()) };
    let output = Output { name: String::new(), staged: Some(folder.join(format!("{kind}.nc"))) };
    put(dispatch::create(&output, &tree, &options).unwrap(), 0..3, 0).unwrap();
    output.staged.unwrap()
}

fn open_bytes(bytes: Vec<u8>) -> Result<Arc<dyn Source>> {
    let input = Input { name: String::new(), content: Content::File(Arc::new(Bytes::from(bytes))) };
    dispatch::open(&input, &ReadOptions::new(&context()))
}

fn open(path: &Path) -> Arc<dyn Source> {
    let input = tabgrid_storage::open(path.to_str().unwrap(), &context()).unwrap();
    dispatch::open(&input, &ReadOptions::new(&context())).unwrap()
}

fn column(source: &dyn Source, name: &str) -> Vec<i16> {
    let values = source.read(name, &source.tree().variable(name).unwrap().region()).unwrap();
    values.as_primitive::<Int16Type>().values().to_vec()
}

#[test]
fn every_kind_comes_back_with_unwritten_cells_missing() {
    let folder = tempfile::tempdir().unwrap();
    for kind in KINDS {
        let source = open(&sample(folder.path(), kind));
        assert_eq!(source.flavour().get("kind"), Some(kind));
        assert_eq!(source.tree().attributes["title"], Attribute::text("démo"));
        assert_eq!([column(&*source, "a"), column(&*source, "b")], [[0, 1, 2], [FILL; 3]]);
        assert_eq!(source.tree().variables[1].layout.details.get("netcdf:default_fill"), Some("true"));
    }
}

#[test]
fn a_classic_file_is_refused_wherever_it_is_cut() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = std::fs::read(sample(folder.path(), "classic")).unwrap();
    // The last two bytes are padding.
    for length in 0..bytes.len() - 2 {
        assert!(open_bytes(bytes[..length].to_vec()).err().unwrap().cause().contains("cut short"), "{length}");
    }
}

#[test]
fn no_byte_of_a_classic_header_can_make_a_read_fail_after_opening() {
    let folder = tempfile::tempdir().unwrap();
    for kind in ["classic", "cdf5"] {
        let bytes = std::fs::read(sample(folder.path(), kind)).unwrap();
        for (at, byte) in (0..bytes.len()).flat_map(|at| [0, 1, 0x7f, 0xff].map(|byte| (at, byte))) {
            let Ok(source) = open_bytes([&bytes[..at], &[byte], &bytes[at + 1..]].concat()) else { continue };
            for variable in source.tree().variables.iter().filter(|variable| variable.cells() > 0) {
                assert_eq!(source.read(&variable.name, &variable.region()).unwrap().len() as u64, variable.cells());
            }
        }
    }
}

#[test]
fn an_edit_that_fails_at_any_step_leaves_the_old_records_or_the_new() {
    let edit = |path: &Path, records: Range<u64>| {
        let (_lock, options) = (Lock::acquire(path, &context())?, WriteOptions::new(&context()));
        let variables = ["a", "b"].map(|name| Growth { path: name.into(), shape: vec![5] }).to_vec();
        put(dispatch::edit(path, &Group::default(), &Change::Write { variables }, &options)?.unwrap(), records, 7)
    };
    let cases = [(3..5, [0, 1, 2, 7, 8]), (2..4, [0, 1, 7, 8, FILL])];
    for ((records, new), kind) in cases.iter().flat_map(|case| ["classic", "netcdf4"].map(|kind| (case, kind))) {
        for mode in Mode::ALL {
            for step in 0.. {
                let folder = tempfile::tempdir().unwrap();
                let path = sample(folder.path(), kind);
                let (outcome, steps) = faults::fail_at(folder.path(), step, mode, || edit(&path, records.clone()));
                let source = open(&path);
                let found = column(&*source, "a");
                assert!(
                    found == new || (found == [0, 1, 2] && outcome.is_err()),
                    "{kind}, {mode:?} at {step}: {found:?}"
                );
                assert_eq!(column(&*source, "b"), vec![FILL; found.len()]);
                if steps <= step {
                    break;
                }
            }
        }
    }
}
