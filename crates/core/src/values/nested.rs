//! Walks the leaves of nested types and arrays, depth first. A dictionary is a leaf.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, make_array};
use arrow::datatypes::{DataType, Field, FieldRef};

use crate::Result;

/// The fields directly inside a type, in the order of an array's child data.
pub fn children(data_type: &DataType) -> Vec<&FieldRef> {
    use DataType as T;
    match data_type {
        T::Struct(fields) => fields.iter().collect(),
        T::Union(fields, _) => fields.iter().map(|(_, field)| field).collect(),
        T::List(item) | T::LargeList(item) | T::ListView(item) | T::LargeListView(item) => vec![item],
        T::FixedSizeList(item, _) | T::Map(item, _) => vec![item],
        T::RunEndEncoded(ends, values) => vec![ends, values],
        _ => Vec::new(),
    }
}

/// The type with each of its [`children`] replaced.
pub fn map_children(data_type: &DataType, mut change: impl FnMut(usize, &Field) -> Field) -> DataType {
    use DataType as T;
    let mut at = |position, field: &FieldRef| Arc::new(change(position, field));
    match data_type {
        T::Struct(fields) => {
            T::Struct(fields.iter().enumerate().map(|(position, field)| at(position, field)).collect())
        }
        T::Union(fields, mode) => T::Union(
            fields.iter().enumerate().map(|(position, (id, field))| (id, at(position, field))).collect(),
            *mode,
        ),
        T::List(item) => T::List(at(0, item)),
        T::LargeList(item) => T::LargeList(at(0, item)),
        T::ListView(item) => T::ListView(at(0, item)),
        T::LargeListView(item) => T::LargeListView(at(0, item)),
        T::FixedSizeList(item, size) => T::FixedSizeList(at(0, item), *size),
        T::Map(entries, sorted) => T::Map(at(0, entries), *sorted),
        T::RunEndEncoded(ends, values) => T::RunEndEncoded(at(0, ends), at(1, values)),
        leaf => leaf.clone(),
    }
}

/// The field with the type of each leaf replaced.
pub fn map_leaves(field: &Field, change: &mut dyn FnMut(&DataType) -> DataType) -> Field {
    let data_type = match field.data_type() {
        leaf if children(leaf).is_empty() => change(leaf),
        nested => map_children(nested, |_, child| map_leaves(child, change)),
    };
    field.clone().with_data_type(data_type)
}

/// The types of a field's leaves.
pub fn leaves(field: &Field) -> Vec<DataType> {
    let mut found = Vec::new();
    map_leaves(field, &mut |leaf| {
        found.push(leaf.clone());
        leaf.clone()
    });
    found
}

pub type Leaf<'a> = &'a mut dyn FnMut(&ArrayRef, &DataType) -> Result<ArrayRef>;

/// The values under the inner fields of `like`, a type of the same nesting, with each leaf passed through
/// `leaf` beside its type in `like`.
pub fn convert(values: &ArrayRef, like: &DataType, leaf: Leaf<'_>) -> Result<ArrayRef> {
    let fields = children(like);
    if fields.is_empty() {
        return leaf(values, like);
    }
    let data = values.to_data();
    let inner = data.child_data().iter().zip(fields);
    let inner = inner.map(|(child, field)| Ok(convert(&make_array(child.clone()), field.data_type(), leaf)?.to_data()));
    let inner = inner.collect::<Result<Vec<_>>>()?;
    let data_type =
        map_children(like, |position, field| field.clone().with_data_type(inner[position].data_type().clone()));
    if data_type == *values.data_type() && inner.iter().zip(data.child_data()).all(|(new, old)| new.ptr_eq(old)) {
        return Ok(values.clone());
    }
    Ok(make_array(data.into_builder().data_type(data_type).child_data(inner).build()?))
}
