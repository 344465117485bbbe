//! Converts values to a type that a survey has shown to hold them.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, PrimitiveArray, StringArray, UInt32Array, downcast_integer_array, make_array,
};
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use tabgrid_core::values::{cast_exact, take};
use tabgrid_core::{Error, Result};

use crate::large::keys::{Keys, for_order};
use crate::large::spill::order_by;
use crate::large::table::KeyTable;

/// The way to one variable's new type.
#[derive(Clone)]
pub(super) struct Narrowing {
    pub data_type: DataType,
    texts: Option<Arc<Texts>>,
}

/// The distinct texts of a column, numbered in the order in which they were met.
pub(super) struct Met {
    table: KeyTable,
    texts: ArrayRef,
}

impl Met {
    pub fn new(table: KeyTable) -> Result<Self> {
        let texts = BinaryArray::from_iter_values(table.keys().collect::<Vec<_>>());
        Ok(Self { table, texts: Arc::new(StringArray::try_from_binary(texts)?) })
    }
}

enum Texts {
    /// The column stays text.
    Plain(ArrayRef),
    /// It becomes one dictionary that all batches share. `codes` has each met text's place in `sorted`.
    Categories { table: KeyTable, codes: ArrayRef, sorted: ArrayRef },
}

impl Narrowing {
    pub fn to(data_type: DataType) -> Self {
        Self { data_type, texts: None }
    }

    /// For a column that stays text, and whose held rows may be the numbers of the texts that were `met`.
    pub fn back_to_text(met: Met, data_type: DataType) -> Self {
        Self { data_type, texts: Some(Texts::Plain(met.texts).into()) }
    }

    /// To a dictionary of the texts, in sorted order as pandas has them.
    pub fn to_dictionary(Met { table, texts }: Met, code_type: DataType) -> Result<Self> {
        let order = order_by(&[for_order([(&texts, false)].into_iter())?]);
        let mut places = vec![0; order.len()];
        (0..).zip(order.values()).for_each(|(place, met)| places[*met as usize] = place);
        let codes = resized(&(Arc::new(UInt32Array::from(places)) as ArrayRef), &code_type);
        Ok(Self {
            data_type: DataType::Dictionary(code_type.into(), DataType::Utf8.into()),
            texts: Some(Texts::Categories { table, codes, sorted: take(&texts, &order)? }.into()),
        })
    }

    /// Takes the values as they were read, or as the survey narrowed them.
    pub fn apply(&self, values: &ArrayRef) -> Result<ArrayRef> {
        match (values.data_type(), &self.data_type, self.texts.as_deref()) {
            (from, _, Some(Texts::Categories { table, codes, sorted })) => {
                let numbers = if *from == DataType::UInt32 { values.clone() } else { numbers_in(table, values)? };
                let data =
                    take(codes, numbers.as_primitive())?.to_data().into_builder().data_type(self.data_type.clone());
                Ok(make_array(data.child_data(vec![sorted.to_data()]).build()?))
            }
            (DataType::UInt32, to, Some(Texts::Plain(texts))) => cast_exact(&take(texts, values.as_primitive())?, to),
            (from, to, _) if from == to => Ok(values.clone()),
            (from, to, _) if from.is_integer() && to.is_integer() => Ok(resized(values, to)),
            (DataType::Float64, DataType::Float32, _) => Ok(single(values)),
            (_, to, _) => cast_exact(values, to),
        }
    }
}

/// The number that `table` has for each text.
fn numbers_in(table: &KeyTable, values: &ArrayRef) -> Result<ArrayRef> {
    let texts = Keys::of(&cast(values, &DataType::Utf8)?)?.hashed();
    let mut numbers = table.find(&texts, u32::MAX);
    for (row, number) in numbers.iter_mut().enumerate().filter(|(_, number)| **number == u32::MAX) {
        if !texts.is_null(row) {
            return Err(Error::refused("the input changed while it was being read").help("run the command again"));
        }
        *number = 0;
    }
    Ok(Arc::new(UInt32Array::new(numbers.into(), texts.keys.array().nulls().cloned())))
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
