//! Operations on Arrow values that every layer needs.

mod cast;
mod gather;
mod json;
mod names;
pub mod nested;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, make_array};
use arrow::datatypes::{DataType, TimeUnit};
pub use cast::{cast_exact, cast_lossy, first_changed};
pub use gather::{SHORT_BYTES, append_span, check_offset, gather_bytes, take};
pub use json::{from_json, to_json, to_text};
pub use names::{integer_type, parse_type, type_name, unit_name};

use crate::Result;

/// The type of the values themselves, under any dictionary or run-end encoding.
pub fn plain_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => plain_type(values),
        DataType::RunEndEncoded(_, values) => plain_type(values.data_type()),
        plain => plain,
    }
}

/// The arrays, one after another. A dictionary that all of them share stays as it is, with its order and its
/// unused entries; Arrow's own `concat` may rebuild it.
pub fn concat(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    let dictionaries: Vec<_> = arrays.iter().filter_map(|array| array.as_any_dictionary_opt()).collect();
    let (Some(first), true) =
        (dictionaries.first(), dictionaries.windows(2).all(|two| two[0].values() == two[1].values()))
    else {
        return Ok(arrow::compute::concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?);
    };
    let keys = arrow::compute::concat(&dictionaries.iter().map(|dictionary| dictionary.keys()).collect::<Vec<_>>())?;
    let data = keys.to_data().into_builder().data_type(first.data_type().clone());
    Ok(make_array(data.child_data(vec![first.values().to_data()]).build()?))
}

/// The values without the text or the many dictionary entries that only other rows of a larger array use.
pub fn compact(values: &ArrayRef) -> Result<ArrayRef> {
    /// A dictionary this small stays whole, with its order and its unused entries.
    const SMALL: usize = 4096;
    Ok(match (values.data_type(), values.as_any_dictionary_opt()) {
        (DataType::Utf8View, _) => std::sync::Arc::new(values.as_string_view().gc()),
        (DataType::BinaryView, _) => std::sync::Arc::new(values.as_binary_view().gc()),
        (_, Some(dictionary)) if dictionary.values().len() > SMALL.max(2 * values.len()) => {
            arrow::compute::cast(&arrow::compute::cast(values, dictionary.values().data_type())?, values.data_type())?
        }
        _ => values.clone(),
    })
}

/// The same bits under another fixed-width type of the same width.
pub fn reinterpret(values: &ArrayRef, as_type: &DataType) -> Result<ArrayRef> {
    Ok(make_array(values.to_data().into_builder().data_type(as_type.clone()).build()?))
}

/// The signed integers that dates, times or durations are stored as.
pub fn ticks_of(values: &ArrayRef) -> Result<ArrayRef> {
    reinterpret(values, &integer_type(values.data_type().primitive_width().unwrap_or(8), true))
}

pub fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// The bytes that every value of the type takes, even a null. An item of a fixed-size list counts for one at least.
pub fn fixed_bytes(data_type: &DataType) -> u64 {
    match data_type {
        DataType::FixedSizeBinary(bytes) => *bytes as u64,
        DataType::FixedSizeList(item, size) => fixed_bytes(item.data_type()).max(1).saturating_mul(*size as u64),
        DataType::Struct(fields) => fields.iter().map(|it| fixed_bytes(it.data_type())).fold(0, u64::saturating_add),
        other => other.primitive_width().unwrap_or(0) as u64,
    }
}

/// About how many bytes the values take, not counting the rest of a buffer that they are a slice of.
pub fn array_bytes(values: &ArrayRef) -> u64 {
    let bytes = match values.data_type() {
        DataType::Utf8View => 16 * values.len() + values.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => 16 * values.len() + values.as_binary_view().total_buffer_bytes_used(),
        _ => values.to_data().get_slice_memory_size().unwrap_or_else(|_| values.get_buffer_memory_size()),
    };
    bytes as u64
}

pub fn batch_bytes(batch: &RecordBatch) -> u64 {
    batch.columns().iter().map(array_bytes).sum()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{DictionaryArray, Int8Array, StringArray};

    use super::*;

    #[test]
    fn a_shared_dictionary_keeps_its_order_and_unused_entries() {
        let levels = || Arc::new(StringArray::from(vec!["low", "unused", "high"])) as ArrayRef;
        let piece = |key: i8| Arc::new(DictionaryArray::new(Int8Array::from(vec![key]), levels())) as ArrayRef;
        let joined = concat(&[piece(2), piece(0)]).unwrap();
        assert_eq!(joined.as_any_dictionary().values(), &levels());
        assert_eq!(joined.as_any_dictionary().normalized_keys(), [2, 0]);
    }
}
