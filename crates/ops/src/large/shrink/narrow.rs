//! Converts values to a type that a survey has shown to hold them.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, PrimitiveArray, StringArray, UInt32Array, downcast_integer_array, make_array,
};
use arrow::compute::{cast, sort_to_indices, take};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use tabgrid_core::values::cast_exact;
use tabgrid_core::{Error, Result};

use crate::large::keys::Keys;
use crate::large::table::KeyTable;

/// The way to one variable's new type.
#[derive(Clone)]
pub(super) struct Narrowing {
    pub data_type: DataType,
    categories: Option<Arc<Categories>>,
}

/// The one dictionary that all batches of a column share.
struct Categories {
    /// From a text to the order in which it was met.
    table: KeyTable,
    /// By that order, its place in `sorted`.
    codes: UInt32Array,
    sorted: ArrayRef,
}

impl Narrowing {
    pub fn to(data_type: DataType) -> Self {
        Self { data_type, categories: None }
    }

    /// To a dictionary of the texts in `table`, in sorted order as pandas has them.
    pub fn to_dictionary(table: KeyTable, codes: DataType) -> Result<Self> {
        let texts = StringArray::try_from_binary(arrow::array::BinaryArray::from_iter_values(
            table.keys().collect::<Vec<_>>(),
        ))?;
        let order = sort_to_indices(&texts, None, None)?;
        let mut places = vec![0; order.len()];
        (0..).zip(order.values()).for_each(|(place, met)| places[*met as usize] = place);
        let categories = Categories { table, codes: places.into(), sorted: take(&texts, &order, None)? };
        Ok(Self {
            data_type: DataType::Dictionary(codes.into(), DataType::Utf8.into()),
            categories: Some(categories.into()),
        })
    }

    /// Takes the values as they were read, or as the survey narrowed them.
    pub fn apply(&self, values: &ArrayRef) -> Result<ArrayRef> {
        match (values.data_type(), &self.data_type, &self.categories) {
            (_, DataType::Dictionary(codes, _), Some(categories)) => {
                let data =
                    categories.codes_of(values, codes)?.to_data().into_builder().data_type(self.data_type.clone());
                Ok(make_array(data.child_data(vec![categories.sorted.to_data()]).build()?))
            }
            (from, to, _) if from == to => Ok(values.clone()),
            (from, to, _) if from.is_integer() && to.is_integer() => Ok(resized(values, to)),
            (DataType::Float64, DataType::Float32, _) => Ok(single(values)),
            (_, to, _) => cast_exact(values, to),
        }
    }
}

impl Categories {
    fn codes_of(&self, values: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
        if let Some(own) = values.as_any_dictionary_opt() {
            return Ok(take(&self.codes_of(own.values(), data_type)?, own.keys(), None)?);
        }
        let texts = Keys::of(&cast(values, &DataType::Utf8)?)?.hashed();
        let mut met = self.table.find(&texts, u32::MAX);
        for (row, _) in met.iter().enumerate().filter(|(_, met)| **met == u32::MAX) {
            if !texts.is_null(row) {
                return Err(Error::refused("the input changed while it was being read").help("run the command again"));
            }
        }
        met.iter_mut().for_each(|met| *met = if *met == u32::MAX { 0 } else { *met });
        let codes = take(&self.codes, &UInt32Array::new(met.into(), texts.keys.array().nulls().cloned()), None)?;
        Ok(resized(&codes, data_type))
    }
}

pub(super) fn single(doubles: &ArrayRef) -> ArrayRef {
    Arc::new(doubles.as_primitive::<Float64Type>().unary::<_, Float32Type>(|value| value as f32))
}

/// Integers as other integers that are known to hold them.
pub(super) fn resized(values: &ArrayRef, to: &DataType) -> ArrayRef {
    fn each<T: ArrowPrimitiveType<Native: Into<i128>>>(values: &PrimitiveArray<T>, to: &DataType) -> ArrayRef {
        match to {
            DataType::Int8 => Arc::new(values.unary::<_, Int8Type>(|value| value.into() as _)),
            DataType::Int16 => Arc::new(values.unary::<_, Int16Type>(|value| value.into() as _)),
            DataType::Int32 => Arc::new(values.unary::<_, Int32Type>(|value| value.into() as _)),
            DataType::UInt8 => Arc::new(values.unary::<_, UInt8Type>(|value| value.into() as _)),
            DataType::UInt16 => Arc::new(values.unary::<_, UInt16Type>(|value| value.into() as _)),
            DataType::UInt32 => Arc::new(values.unary::<_, UInt32Type>(|value| value.into() as _)),
            DataType::UInt64 => Arc::new(values.unary::<_, UInt64Type>(|value| value.into() as _)),
            _ => Arc::new(values.unary::<_, Int64Type>(|value| value.into() as _)),
        }
    }
    let integers = values.as_ref();
    downcast_integer_array!(integers => each(integers, to), _ => values.clone())
}
