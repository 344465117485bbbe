//! How the values at one place in the rows are read, and the Arrow type that they get.

use std::sync::Arc;

use tabgrid_core::arrow::datatypes::{DataType, Field, FieldRef, Fields};
use tabgrid_infer::{Reading, Spelling};

use crate::members::Keys;
use crate::shape::Shape;

pub(crate) const DECIMAL_DIGITS: u8 = 38;

#[derive(Clone)]
pub(crate) enum Plan {
    Null,
    Bool,
    Signed,
    Unsigned,
    /// Integers past 64 bits.
    Decimal,
    Float,
    Text,
    /// Strings that are dates or times, or any values as a type that the user chose.
    Parsed(Reading, Spelling),
    /// Values that no other type holds, as text.
    Mixed,
    List(Box<Plan>),
    Struct(Keys),
    /// Objects with no keys, too many or mostly absent ones, with their entries in the order of the keys.
    Map(Box<Plan>),
    /// Values read by the plan and then converted exactly.
    Cast(Box<Plan>, DataType),
}

impl Plan {
    /// The plan for a column that the user wants as the type `to`.
    pub fn chosen(shape: &Shape, to: &DataType, spelling: &Spelling) -> Self {
        match shape.plan(spelling) {
            guessed if guessed.data_type() == *to => guessed,
            guessed @ Self::Signed if to.is_temporal() => Self::Cast(Box::new(guessed), to.clone()),
            guessed if to.is_nested() => Self::Cast(Box::new(guessed), to.clone()),
            _ => Self::Parsed(shape.strings.forced(to, spelling), spelling.clone()),
        }
    }

    /// How many arrays get a value for each row, even when the row lacks the key.
    pub fn arrays(&self) -> usize {
        match self {
            Self::Struct(keys) => keys.values().map(Self::arrays).sum(),
            _ => 1,
        }
    }

    pub fn may_list_objects(&self) -> bool {
        match self {
            Self::List(items) => matches!(**items, Self::Struct(_) | Self::Map(_)) || items.may_list_objects(),
            Self::Struct(keys) => keys.values().any(Self::may_list_objects),
            Self::Map(inner) | Self::Cast(inner, _) => inner.may_list_objects(),
            other => matches!(other, Self::Mixed),
        }
    }

    pub fn data_type(&self) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Bool => DataType::Boolean,
            Self::Signed => DataType::Int64,
            Self::Unsigned => DataType::UInt64,
            Self::Decimal => DataType::Decimal128(DECIMAL_DIGITS, 0),
            Self::Float => DataType::Float64,
            Self::Text | Self::Mixed => DataType::Utf8,
            Self::Parsed(reading, _) => reading.data_type().clone(),
            Self::List(items) => DataType::new_list(items.data_type(), true),
            Self::Struct(keys) => DataType::Struct(member_fields(keys)),
            Self::Map(values) => DataType::Map(entries_field(entry_fields(values.data_type())), false),
            Self::Cast(_, data_type) => data_type.clone(),
        }
    }
}

pub(crate) fn member_fields(keys: &Keys) -> Fields {
    keys.iter().map(|(key, plan)| Field::new(key, plan.data_type(), true)).collect()
}

pub(crate) fn entry_fields(values: DataType) -> Fields {
    vec![Field::new("key", DataType::Utf8, false), Field::new("value", values, true)].into()
}

pub(crate) fn entries_field(entry: Fields) -> FieldRef {
    Arc::new(Field::new("entries", DataType::Struct(entry), false))
}
