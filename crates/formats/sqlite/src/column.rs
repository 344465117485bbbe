//! Declared column types and stored values, to and from Arrow.

use rusqlite::types::ValueRef;
use tabgrid_core::Result;
use tabgrid_core::arrow::array::{Array, ArrayRef, AsArray, BinaryArray, Float64Array, Int64Array, StringArray};
use tabgrid_core::arrow::compute::cast;
use tabgrid_core::arrow::datatypes::{DataType, TimeUnit};
use tabgrid_core::values::{cast_exact, plain_type};
use tabgrid_infer::{Cell, Printer};

/// What a declared type suggests: the names of booleans and times, then SQLite's rules of affinity in their order.
pub(crate) fn declared_type(declared: &str) -> Option<DataType> {
    let declared = declared.to_ascii_uppercase();
    let names: [(&[&str], DataType); 8] = [
        (&["BOOL"], DataType::Boolean),
        (&["DATETIME", "TIMESTAMP"], DataType::Timestamp(TimeUnit::Microsecond, None)),
        (&["DATE"], DataType::Date32),
        (&["TIME"], DataType::Time64(TimeUnit::Microsecond)),
        (&["INT"], DataType::Int64),
        (&["CHAR", "CLOB", "TEXT"], DataType::Utf8),
        (&["BLOB"], DataType::Binary),
        (&["REAL", "FLOA", "DOUB"], DataType::Float64),
    ];
    names.into_iter().find(|(words, _)| words.iter().any(|word| declared.contains(word))).map(|(_, found)| found)
}

pub(crate) fn declaration(data_type: &DataType) -> &'static str {
    match plain_type(data_type) {
        DataType::Boolean => "BOOLEAN",
        DataType::Date32 | DataType::Date64 => "DATE",
        DataType::Time32(_) | DataType::Time64(_) => "TIME",
        DataType::Timestamp(..) => "TIMESTAMP",
        DataType::Null => "",
        integer if integer.is_integer() => "INTEGER",
        float if float.is_floating() => "REAL",
        bytes if bytes.is_binary() => "BLOB",
        _ => "TEXT",
    }
}

/// Text that is not UTF-8 keeps its bytes.
#[inline]
pub(crate) fn cell(value: ValueRef<'_>) -> Cell<'_> {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(whole) => Cell::Integer(whole),
        ValueRef::Real(real) => Cell::Real(real),
        ValueRef::Text(bytes) => str::from_utf8(bytes).map_or(Cell::Bytes(bytes), Cell::Text),
        ValueRef::Blob(bytes) => Cell::Bytes(bytes),
    }
}

/// A column in one of SQLite's storage classes.
pub(crate) enum Stored {
    Integer(Int64Array),
    Real(Float64Array),
    Text(StringArray),
    Blob(BinaryArray),
}

impl Stored {
    pub fn of(array: &ArrayRef) -> Result<Self> {
        Ok(match declaration(array.data_type()) {
            "BOOLEAN" | "" => Self::Integer(cast(array, &DataType::Int64)?.as_primitive().clone()),
            "INTEGER" => Self::Integer(cast_exact(array, &DataType::Int64)?.as_primitive().clone()),
            "REAL" => Self::Real(cast(array, &DataType::Float64)?.as_primitive().clone()),
            "BLOB" => Self::Blob(cast(array, &DataType::Binary)?.as_binary().clone()),
            "TEXT" => Self::Text(cast(array, &DataType::Utf8)?.as_string().clone()),
            _ => Self::Text(moments(array)?),
        })
    }

    pub fn has_nan(&self) -> bool {
        matches!(self, Self::Real(values) if values.iter().flatten().any(f64::is_nan))
    }

    #[inline]
    pub fn value(&self, row: usize) -> ValueRef<'_> {
        match self {
            Self::Integer(values) if values.is_valid(row) => ValueRef::Integer(values.value(row)),
            Self::Real(values) if values.is_valid(row) => ValueRef::Real(values.value(row)),
            Self::Text(values) if values.is_valid(row) => ValueRef::Text(values.value(row).as_bytes()),
            Self::Blob(values) if values.is_valid(row) => ValueRef::Blob(values.value(row)),
            _ => ValueRef::Null,
        }
    }
}

/// ISO 8601 with a space before the time, as SQLite's own functions write it, so that the two compare.
fn moments(array: &ArrayRef) -> Result<StringArray> {
    let (printer, mut text) = (Printer::new(array)?, Vec::new());
    let print = |row| {
        (!printer.is_null(row)).then(|| {
            text.clear();
            printer.print(row, &mut text);
            String::from_utf8_lossy(&text).replace('T', " ")
        })
    };
    Ok((0..array.len()).map(print).collect())
}
