use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use parquet::file::properties::WriterProperties;
use tabgrid_core::{Bytes, ErrorKind};

use super::*;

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
