//! The key of a row as bytes, which are equal where the keys are equal and sort as the keys sort.
//!
//! All NaNs are one value, and so are the two zeros. No key is the start of another from the same columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BinaryViewArray, make_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float16Type, Float32Type, Float64Type};
use arrow::row::{RowConverter, SortField};
use half::f16;
use tabgrid_core::values::plain_type;
use tabgrid_core::{Result, Variable};
use tabgrid_engine::without_nans;
use xxhash_rust::xxh3::xxh3_64;

/// The family of text formats whose fields are the same exactly when their unquoted text is.
pub(super) const DELIMITED: &str = "delimited";

/// The family of text formats that has the column as typed, whatever its dialect.
pub(super) fn family(column: &Variable) -> Option<&'static str> {
    column.as_typed?.split('/').next()
}

/// One byte string per row.
pub(super) enum Keys {
    Packed(BinaryArray),
    Viewed(BinaryViewArray),
}

impl Keys {
    /// The values of a column of text or bytes.
    pub fn of(column: &ArrayRef) -> Result<Self> {
        Ok(match column.data_type() {
            DataType::Utf8View => Self::Viewed(column.as_string_view().clone().to_binary_view()),
            DataType::BinaryView => Self::Viewed(column.as_binary_view().clone()),
            _ => Self::Packed(cast(column, &DataType::Binary)?.as_binary().clone()),
        })
    }

    pub fn array(&self) -> &dyn Array {
        match self {
            Self::Packed(keys) => keys,
            Self::Viewed(keys) => keys,
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u8] {
        match self {
            Self::Packed(keys) => keys.value(row),
            Self::Viewed(keys) => keys.value(row),
        }
    }

    pub fn hashed(self) -> Hashed {
        let hashes = (0..self.array().len()).map(|row| xxh3_64(self.get(row))).collect();
        Hashed { nulls: self.array().nulls().cloned(), keys: self, hashes }
    }
}

/// Keys with their hashes. A null key equals none.
pub(super) struct Hashed {
    pub keys: Keys,
    pub hashes: Vec<u64>,
    nulls: Option<NullBuffer>,
}

impl Hashed {
    /// The rows whose key is not null.
    pub fn present(&self) -> Vec<u32> {
        let all = || (0..self.hashes.len() as u32).collect();
        self.nulls.as_ref().map_or_else(all, |nulls| nulls.valid_indices().map(|row| row as u32).collect())
    }

    /// All rows, shared out among `count` tables by the half of the hash that a table does not use.
    pub fn shared_out(&self, count: usize) -> Vec<Vec<u32>> {
        let mut shares: Vec<_> = (0..count).map(|_| Vec::with_capacity(self.hashes.len() / count * 9 / 8)).collect();
        for (row, hash) in (0..).zip(&self.hashes) {
            shares[((u64::from(*hash as u32) * count as u64) >> 32) as usize].push(row);
        }
        shares
    }

    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }
}

/// Keys for telling whether rows are equal. A null equals a null.
pub(super) fn for_equality(columns: &[ArrayRef]) -> Result<BinaryArray> {
    let plain = columns.iter().map(|column| Ok((canonical(&plain(column)?)?, SortOptions::default())));
    encode(plain.collect::<Result<_>>()?)
}

/// Keys for sorting by columns that each come with whether they descend. Nulls and NaNs are equal, and last.
pub(super) fn for_order<'a>(columns: impl Iterator<Item = (&'a ArrayRef, bool)>) -> Result<BinaryArray> {
    let prepare = |(column, descending)| {
        Ok((without_nans(&canonical(&plain(column)?)?), SortOptions { descending, nulls_first: false }))
    };
    encode(columns.map(prepare).collect::<Result<_>>()?)
}

fn encode(columns: Vec<(ArrayRef, SortOptions)>) -> Result<BinaryArray> {
    let field = |(column, order): &(ArrayRef, _)| SortField::new_with_options(column.data_type().clone(), *order);
    let converter = RowConverter::new(columns.iter().map(field).collect())?;
    let columns: Vec<ArrayRef> = columns.into_iter().map(|(column, _)| column).collect();
    Ok(converter.convert_columns(&columns)?.try_into_binary()?)
}

fn plain(column: &ArrayRef) -> Result<ArrayRef> {
    let plain = plain_type(column.data_type());
    Ok(if plain == column.data_type() { column.clone() } else { cast(column, plain)? })
}

/// The values with one NaN and one zero, at any depth.
fn canonical(values: &ArrayRef) -> Result<ArrayRef> {
    fn each<T: ArrowPrimitiveType>(values: &ArrayRef, change: impl Fn(T::Native) -> T::Native) -> ArrayRef {
        Arc::new(values.as_primitive::<T>().unary::<_, T>(change))
    }
    Ok(match values.data_type() {
        DataType::Float16 => each::<Float16Type>(values, |x| if x.is_nan() { f16::NAN } else { x + f16::ZERO }),
        DataType::Float32 => each::<Float32Type>(values, |x| if x.is_nan() { f32::NAN } else { x + 0.0 }),
        DataType::Float64 => each::<Float64Type>(values, |x| if x.is_nan() { f64::NAN } else { x + 0.0 }),
        other if other.is_nested() || plain_type(other) != other => {
            let data = values.to_data();
            let children = data.child_data().iter().map(|child| Ok(canonical(&make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => values.clone(),
    })
}
