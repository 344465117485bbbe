//! Keys and whole rows as bytes that are equal exactly when their values are.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type};
use arrow::row::{RowConverter, Rows, SortField};
use tabgrid_core::values::{cast_exact, plain_type, to_text};
use tabgrid_core::{Context, Error, Result};

/// Encodes columns of fixed types. The bytes also sort as the values do.
pub(super) struct Encoder {
    converter: RowConverter,
    types: Vec<DataType>,
}

impl Encoder {
    pub fn new<'a>(types: impl IntoIterator<Item = &'a DataType>) -> Result<Self> {
        let plain =
            |it: &DataType| if plain_type(it).is_floating() { DataType::Float64 } else { plain_type(it).clone() };
        let types: Vec<DataType> = types.into_iter().map(plain).collect();
        Ok(Self { converter: RowConverter::new(types.iter().cloned().map(SortField::new).collect())?, types })
    }

    pub fn encode(&self, columns: &[ArrayRef]) -> Result<Rows> {
        let plain = columns.iter().zip(&self.types).map(|(column, data_type)| {
            let values = cast_exact(column, data_type)?;
            // One zero and one kind of missing.
            let floats = values
                .as_primitive_opt::<Float64Type>()
                .map(|it| it.unary_opt::<_, Float64Type>(|x| (!x.is_nan()).then_some(x + 0.0)));
            Ok(floats.map_or(values.clone(), |floats| std::sync::Arc::new(floats) as ArrayRef))
        });
        Ok(self.converter.convert_columns(&plain.collect::<Result<Vec<_>>>()?)?)
    }

    /// An encoded key as `time = 2020-01-01, site = 4`.
    pub fn describe(&self, names: &[String], key: &[u8]) -> String {
        let values = self.decode(key).unwrap_or_default();
        names
            .iter()
            .zip(&values)
            .map(|(name, value)| format!("{name} = {}", to_text(value, 0)))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// One array of one value per column.
    pub fn decode(&self, key: &[u8]) -> Result<Vec<ArrayRef>> {
        Ok(self.converter.convert_rows([self.converter.parser().parse(key)])?)
    }
}

pub(super) fn already_there(key: &str) -> Error {
    Error::refused(format!("it already has {key}"))
        .help("pass `--on-overlap skip` to add only what is new, or `--on-overlap allow` to keep both")
}

pub(super) fn other_values(key: &str) -> Error {
    Error::refused(format!("it already has {key}, with other values"))
        .help("correct the input, or pass `--on-overlap allow` to keep both")
}

pub(super) fn note_backwards(key: &str, context: &Context) {
    context.note(format!("the keys go backwards at {key}; `tabgrid sort --in-place` puts a table in order"));
}
