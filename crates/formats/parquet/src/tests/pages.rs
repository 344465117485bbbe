use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray, UInt64Array,
};
use arrow::compute::{cast, concat_batches, nullif};
use arrow::datatypes::{DataType, Int32Type, TimeUnit};
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterVersion};
use tabgrid_core::{Blob, Bytes, Codec, Column, Content, Input, ReadOptions, Result, Scan};

use super::*;
use crate::footer::Footer;

/// Columns that reach every encoding, and every change of encoding within a chunk.
fn varied(rows: usize, seed: u64) -> RecordBatch {
    let numbers = |make: &dyn Fn(usize, u64) -> i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(noise(seed).take(rows).enumerate().map(|(row, n)| make(row, n))))
    };
    let texts = |make: &dyn Fn(usize, u64) -> String| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(noise(seed + 1).take(rows).enumerate().map(|(row, n)| make(row, n))))
    };
    let as_type = |values: ArrayRef, to: DataType| cast(&values, &to).unwrap();
    let late = rows * 19 / 20;
    let few = texts(&|_, n| "é".repeat(n as usize % 23));
    let columns = vec![
        ("ordered", numbers(&|row, n| 3 * row as i64 + n as i64 % 3)),
        ("jumps", numbers(&|row, _| if row < late { row as i64 } else { (row as i64) << 40 })),
        ("few", numbers(&|_, n| n as i64 % 11 - 5)),
        ("widening", numbers(&|row, n| (n as i64 % 50) << if row < late { 0 } else { 33 })),
        ("runs", numbers(&|row, _| (row as i64 / 77 % 5) << 50)),
        ("extremes", numbers(&|_, n| [i64::MIN, i64::MAX][n as usize % 2])),
        ("code", as_type(numbers(&|_, n| n as i64 % 9_000_000), DataType::Int32)),
        ("wide", as_type(numbers(&|_, n| (n as i32).into()), DataType::Int32)),
        ("small", as_type(numbers(&|_, n| n as i64 % 200), DataType::UInt8)),
        ("unsigned", Arc::new(UInt64Array::from_iter_values(noise(seed).take(rows).map(|n| (1 << 63) - 3 + n % 6)))),
        (
            "time",
            as_type(numbers(&|row, _| row as i64), DataType::Timestamp(TimeUnit::Microsecond, Some("+01:00".into()))),
        ),
        ("floats", Arc::new(Float64Array::from_iter_values(noise(seed).take(rows).map(|n| f64::from_bits(n << 7))))),
        ("rounded", as_type(numbers(&|row, n| if row < late { n as i64 % 999 } else { n as i64 }), DataType::Float32)),
        ("flag", Arc::new(noise(seed).take(rows).map(|n| Some(n % 3 == 0)).collect::<BooleanArray>())),
        ("names", texts(&|row, n| format!("name {}", if row < late { n % 300 } else { n }))),
        ("large", as_type(few.clone(), DataType::LargeUtf8)),
        ("view", as_type(few.clone(), DataType::Utf8View)),
        ("labels", as_type(few, DataType::Dictionary(Box::new(DataType::Int8), Box::new(DataType::Utf8)))),
        ("decimal", as_type(numbers(&|_, n| n as i64 % 1000 - 500), DataType::Decimal128(30, 2))),
        (
            "list",
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(
                noise(seed).take(rows).map(|n| Some((0..n as i32 % 3).map(Some))),
            )),
        ),
    ];
    // Odd seeds have nulls, thick in some columns and thin in others.
    let with_nulls = |(position, (name, values)): (usize, (&'static str, ArrayRef))| {
        let mask: BooleanArray =
            noise(position as u64).take(rows).map(|n| Some(seed % 2 == 1 && n % [2, 90][position % 2] == 0)).collect();
        (name, nullif(&values, &mask).unwrap())
    };
    table(columns.into_iter().enumerate().map(with_nulls).collect())
}

fn zstd() -> Compression {
    Compression::ZSTD(Default::default())
}

#[test]
fn both_readers_read_what_is_written() {
    let codecs = [None, Some(Codec::Zstd(None)), Some(Codec::Snappy), Some(Codec::Lz4), Some(Codec::Gzip(Some(1)))];
    for (seed, rows) in [1, 1, 7, 130, 513, 2049, 76_000, 76_000].into_iter().enumerate() {
        let rows = varied(rows, seed as u64);
        let file = written(std::slice::from_ref(&rows), codecs[seed % codecs.len()].clone());
        assert_same(&read(&file).unwrap(), &rows);
        let mut by_library = read_by_library(&file);
        by_library[19] = cast(&by_library[19], rows.column(19).data_type()).unwrap();
        assert_same(&by_library, &rows);
    }
}

#[test]
fn the_librarys_pages_are_read() {
    let small = || WriterProperties::builder().set_write_batch_size(100).set_data_page_row_count_limit(700);
    let choices = [
        small().set_dictionary_page_size_limit(2000),
        small().set_writer_version(WriterVersion::PARQUET_2_0),
        small().set_writer_version(WriterVersion::PARQUET_2_0).set_dictionary_enabled(false),
    ];
    for (seed, properties) in choices.iter().cycle().take(6).enumerate() {
        let (rows, codec) = (varied(5000, seed as u64), if seed < 3 { Compression::UNCOMPRESSED } else { zstd() });
        assert_same(
            &read(&written_by_library(&rows, properties.clone().set_compression(codec).build())).unwrap(),
            &rows,
        );
    }
}

#[test]
fn each_column_gets_the_encoding_that_suits_it() {
    let metadata = Footer::read(&written(&[varied(20_000, 0)], None)).unwrap().0.metadata().unwrap();
    let encoding =
        |column: usize| metadata.row_group(0).column(column).page_encoding_stats().unwrap().last().unwrap().encoding;
    use Encoding::{DELTA_BINARY_PACKED as DELTA, PLAIN, RLE_DICTIONARY as KEYS};
    assert_eq!([0, 2, 6, 7, 11, 15].map(encoding), [DELTA, KEYS, DELTA, PLAIN, PLAIN, KEYS]);
}

#[test]
fn the_parts_of_a_large_row_group_decode_in_any_order() {
    let rows = varied(6000, 1);
    let properties = WriterProperties::builder().set_write_batch_size(100).set_data_page_row_count_limit(300);
    let source = open(&written_by_library(&rows, properties.set_compression(zstd()).build())).unwrap();
    let scan = Scan { part_bytes: 100_000, ..Scan::all(&context(), source.tree()) };
    let mut parts: Vec<_> = source.scan("", &scan).unwrap().map(|part| part.unwrap()).enumerate().collect();
    assert!(parts.len() > 8 && parts.iter().all(|(_, part)| part.bytes <= scan.part_bytes && part.stored.is_none()));
    parts.sort_by_key(|(position, _)| position % 3);
    let mut decoded: Vec<_> = parts.into_iter().map(|(position, part)| (position, part.collect().unwrap())).collect();
    decoded.sort_by_key(|(position, _)| *position);
    let whole = concat_batches(&scan.schema(source.tree()), decoded.iter().flat_map(|(_, batches)| batches)).unwrap();
    assert_same(whole.columns(), &rows);
}

#[test]
fn row_groups_are_numbered_in_order_however_many_are_described_at_once() {
    let column = |n: i64| Arc::new(arrow::array::Int64Array::from(vec![n])) as ArrayRef;
    let names: Vec<String> = (0..1500).map(|at| format!("c{at}")).collect();
    let groups: Vec<_> = (0..7).map(|n| table(names.iter().map(|name| (name.as_str(), column(n))).collect())).collect();
    let file = written(&groups, None);
    let metadata = Footer::read(&file).unwrap().0.metadata().unwrap();
    assert!(metadata.row_groups().iter().map(|group| group.ordinal()).eq((0..7).map(Some)));
    assert_eq!(metadata.file_metadata().num_rows(), 7);
    assert_same(&read(&file).unwrap(), &concat_batches(&groups[0].schema(), &groups).unwrap());
}

#[test]
fn a_row_group_cut_for_each_thread_gives_the_same_rows() {
    let rows = varied(20_000, 1);
    let source = open(&written(std::slice::from_ref(&rows), None)).unwrap();
    let scan = Scan { part_bytes: 2 << 20, ..Scan::all(&Context { threads: 2, ..context() }, source.tree()) };
    let parts = source.scan("", &scan).unwrap().map(|part| part.unwrap());
    let batches = tabgrid_core::pipeline::map(&scan.context, parts, |part| part.collect()).unwrap().concat();
    assert_same(concat_batches(&batches[0].schema(), &batches).unwrap().columns(), &rows);
}

#[test]
fn a_remote_file_gives_only_the_chunks_asked_for_and_each_byte_once() {
    struct Counted(Bytes, parking_lot::Mutex<usize>);
    impl Blob for Counted {
        fn size(&self) -> u64 {
            self.0.size()
        }
        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
            *self.1.lock() += buffer.len();
            self.0.read_at(offset, buffer)
        }
        fn is_remote(&self) -> bool {
            true
        }
    }
    let rows = varied(30_000, 0).project(&[7, 11]).unwrap();
    let file = Arc::new(Counted(
        written_by_library(&rows, WriterProperties::builder().set_dictionary_enabled(false).build()),
        0.into(),
    ));
    let source = crate::read::open(
        &Input { name: String::new(), content: Content::File(file.clone()) },
        &ReadOptions::new(&context()),
    )
    .unwrap();
    for part_bytes in [40_000, 1 << 20] {
        *file.1.lock() = 0;
        let scan = Scan { part_bytes, ..Scan::new(&context(), vec![Column::Value(1), Column::Value(1)]) };
        let batches: Vec<_> =
            source.scan("", &scan).unwrap().flat_map(|part| part.unwrap().collect().unwrap()).collect();
        assert_same(concat_batches(&batches[0].schema(), &batches).unwrap().columns(), &rows.project(&[1, 1]).unwrap());
        assert_eq!(Some(*file.1.lock() as u64), source.tree().variables[1].layout.stored_bytes);
    }
}

#[test]
fn a_row_group_is_copied_only_under_the_same_codec() {
    let rows = varied(500, 1);
    let source = open(&written(std::slice::from_ref(&rows), Some(Codec::Zstd(None)))).unwrap();
    let part = source.scan("", &Scan::all(&context(), source.tree())).unwrap().next().unwrap().unwrap();
    let folder = tempfile::tempdir().unwrap();
    for (name, codec) in [("a", Codec::Snappy), ("b", Codec::Zstd(Some(9)))] {
        assert!(
            create(&folder.path().join(name), &rows, Some(codec))
                .copy_rows("", &**part.stored.as_ref().unwrap())
                .unwrap()
                .is_none()
        );
    }
    let sink = create(&folder.path().join("c"), &rows, Some(Codec::Zstd(None)));
    (0..2).for_each(|_| sink.copy_rows("", &**part.stored.as_ref().unwrap()).unwrap().unwrap()().unwrap());
    sink.finish().unwrap();
    let copied = std::fs::read(folder.path().join("c")).unwrap().into();
    assert_same(&read(&copied).unwrap(), &concat_batches(&rows.schema(), [&rows, &rows]).unwrap());
}

#[test]
fn types_that_parquet_lacks_come_back() {
    let ticks: ArrayRef = Arc::new(arrow::array::Int32Array::from(vec![Some(5), None, Some(0)]));
    let seconds = DataType::Timestamp(TimeUnit::Second, Some("Europe/Oslo".into()));
    let labels = DataType::Dictionary(Box::new(DataType::UInt8), Box::new(DataType::Float64));
    let types =
        [seconds.clone(), DataType::Time32(TimeUnit::Second), labels, DataType::Float16, DataType::Decimal32(4, 1)];
    let mut columns: Vec<ArrayRef> = types.iter().map(|to| cast(&ticks, to).unwrap()).collect();
    columns.push(cast(&columns[0], &DataType::new_list(seconds, true)).unwrap());
    columns.push(cast(&cast(&ticks, &DataType::Date32).unwrap(), &DataType::Date64).unwrap());
    let rows = table(["a", "b", "c", "d", "e", "f", "g"].into_iter().zip(columns).collect());
    assert_same(&read(&written(std::slice::from_ref(&rows), None)).unwrap(), &rows);
}
