use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray, StringArray, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData};
use parquet::file::properties::WriterProperties;
use tabgrid_core::{Bytes, ErrorKind};

use super::*;
use crate::footer::Footer;

fn sample() -> RecordBatch {
    let ordered: ArrayRef = Arc::new(Int64Array::from_iter((0..300).map(|n| (n % 7 > 0).then_some(n))));
    table(vec![
        ("n", ordered),
        ("t", Arc::new(StringArray::from_iter_values((0..300).map(|n| ["é", "", "abc"][n % 3])))),
    ])
}

fn with_byte(file: &Bytes, at: usize, change: u8) -> Bytes {
    let mut bytes = file.to_vec();
    bytes[at] ^= change;
    bytes.into()
}

#[test]
fn a_cut_file_is_damaged() {
    let file = written(&[sample()], None);
    assert!(
        (0..file.len())
            .all(|length| read(&file.slice(..length)).is_err_and(|error| error.kind() == ErrorKind::Damaged))
    );
}

#[test]
fn a_changed_value_fails_its_checksum() {
    let error = read(&with_byte(&written(&[sample()], None), 60, 1)).unwrap_err();
    assert_eq!(error.to_string(), "variable `n`, row group 0: Page CRC checksum mismatch");
}

#[test]
fn a_changed_page_without_a_checksum_gives_valid_arrays_or_an_error() {
    for has_dictionary in [true, false] {
        let properties = WriterProperties::builder().set_dictionary_enabled(has_dictionary);
        let file = written_by_library(
            &sample(),
            properties.set_column_encoding("n".into(), parquet::basic::Encoding::DELTA_BINARY_PACKED).build(),
        );
        let pages_end = 4 + open(&file).unwrap().tree().row_groups[0].stored_bytes.unwrap() as usize;
        let mut refused = 0;
        for (at, change) in (4..pages_end).zip(noise(1)) {
            match read(&with_byte(&file, at, change as u8 | 1)) {
                Ok(columns) => columns.iter().for_each(|values| values.to_data().validate_full().unwrap()),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 20);
    }
}

/// 3,000 nulls in a column that is said to be `width` bytes wide, and to have `values` values.
fn wide_nulls(width: i32, values: i64) -> Bytes {
    let file = written(&[table(vec![("wide", new_null_array(&DataType::FixedSizeBinary(1), 3000))])], None);
    declared_as(&file, DataType::FixedSizeBinary(width), 3000, values)
}

/// The pages of a file of one column, under a footer that says this of them.
fn declared_as(file: &Bytes, data_type: DataType, rows: i64, values: i64) -> Bytes {
    let (footer, stored) = Footer::read(file).unwrap();
    let field = Field::new("wide", data_type, true);
    let (hint, mut properties) = (Schema::new(vec![field]), WriterProperties::default());
    add_encoded_arrow_schema_to_metadata(&hint, &mut properties);
    let schema = Arc::new(ArrowSchemaConverter::new().convert(&hint).unwrap());
    let chunk = footer.metadata().unwrap().row_group(0).column(0).clone().into_builder().set_num_values(values);
    let group =
        RowGroupMetaData::builder(schema.clone()).set_num_rows(rows).add_column_metadata(chunk.build().unwrap());
    let head = FileMetaData::new(1, rows, None, properties.key_value_metadata().cloned(), schema, None);
    let mut bytes = file[..stored.start as usize].to_vec();
    ParquetMetaDataWriter::new(&mut bytes, &ParquetMetaData::new(head, vec![group.build().unwrap()])).finish().unwrap();
    bytes.into()
}

#[test]
fn a_declared_width_takes_no_more_memory_than_one_value_may() {
    let error = read(&wide_nulls(i32::MAX, 3000)).unwrap_err();
    assert!(error.to_string().contains("past the limit"), "{error}");
    for values in [3000, 0] {
        let source = open(&wide_nulls(1 << 27, values)).unwrap();
        assert!(source.statistics("", 0).unwrap().is_none());
        let first = source.scan("", &Scan::all(&context(), source.tree())).unwrap().next().unwrap().unwrap();
        assert_eq!(first.rows, Some(1));
    }
}

/// One list of 3,000 null items, written as the type of width 1 and said to be that of `width`.
fn list_of_wide_nulls(of_width: fn(i32) -> DataType, width: i32) -> Bytes {
    let item = |width| Arc::new(Field::new_list_field(of_width(width), true));
    let (lengths, nulls) = (OffsetBuffer::from_lengths([3000]), new_null_array(&of_width(1), 3000));
    let file = written(&[table(vec![("wide", Arc::new(ListArray::new(item(1), lengths, nulls, None)))])], None);
    declared_as(&file, DataType::List(item(width)), 1, 3000)
}

#[test]
fn null_items_of_a_wide_type_are_refused_before_room_is_made_for_them() {
    let types: [fn(i32) -> DataType; 4] = [
        DataType::FixedSizeBinary,
        |size| DataType::new_fixed_size_list(DataType::Int32, size, true),
        |size| DataType::new_fixed_size_list(DataType::Utf8, size, true),
        |size| {
            DataType::Struct(
                vec![Field::new("a", DataType::new_fixed_size_list(DataType::Int8, size, true), true)].into(),
            )
        },
    ];
    for of_width in types {
        let error = read(&list_of_wide_nulls(of_width, 1 << 27)).unwrap_err();
        assert!(error.to_string().contains("past the limit"), "{error}");
        let lists = read(&list_of_wide_nulls(of_width, 1000)).unwrap().remove(0);
        assert_eq!(lists.as_list::<i32>().values(), &new_null_array(&of_width(1000), 3000));
    }
}

#[test]
fn lists_without_items_take_no_room_however_wide_their_type() {
    let of_width = |size| DataType::new_list(DataType::new_fixed_size_list(DataType::Int32, size, true), true);
    let file = written(&[table(vec![("wide", new_null_array(&of_width(1), 3000))])], None);
    assert_eq!(read(&declared_as(&file, of_width(1 << 24), 3000, 3000)).unwrap()[0].null_count(), 3000);
}
