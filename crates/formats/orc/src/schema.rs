//! ORC's list of types, in which parents come before their children, and Arrow's types for it.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, TimeUnit, UnionFields, UnionMode};
use tabgrid_core::values::nested::{children, map_children};
use tabgrid_core::values::type_name;
use tabgrid_core::{Error, Result, ResultExt, limits};

use crate::proto::{Kind, Type};

/// The type in which values of `data_type` are encoded and decoded.
pub fn stored_type(data_type: &DataType) -> DataType {
    use DataType as T;
    let stored = |field: &Field| field.clone().with_data_type(stored_type(field.data_type()));
    match data_type {
        T::LargeUtf8 | T::Utf8View => T::Utf8,
        T::LargeBinary | T::BinaryView => T::Binary,
        T::Date64 => T::Date32,
        T::Duration(_) => T::Int64,
        T::Decimal32(digits, scale) | T::Decimal64(digits, scale) | T::Decimal256(digits @ ..=38, scale) => {
            T::Decimal128(*digits, *scale)
        }
        T::LargeList(item) => T::List(Arc::new(stored(item))),
        other => map_children(other, |_, child| stored(child)),
    }
}

/// The fields that are columns inside this one. A map has its keys and values, with no struct between.
pub fn inner_columns(data_type: &DataType) -> Vec<&Arc<Field>> {
    match data_type {
        DataType::Map(entries, _) => children(entries.data_type()),
        other => children(other),
    }
}

/// The list for a [`stored_type`].
pub fn to_types(data_type: &DataType) -> Result<Vec<Type>> {
    let mut types = Vec::new();
    add_type(data_type, &mut types).map(|()| types)
}

fn add_type(data_type: &DataType, types: &mut Vec<Type>) -> Result<()> {
    use DataType as T;
    let (id, mut node) = (types.len(), Type::default());
    let kind = match data_type {
        T::Boolean => Kind::Boolean,
        T::Int8 => Kind::Byte,
        T::Int16 => Kind::Short,
        T::Int32 => Kind::Int,
        T::Int64 => Kind::Long,
        T::Float32 => Kind::Float,
        T::Float64 => Kind::Double,
        T::Utf8 => Kind::String,
        T::Binary => Kind::Binary,
        T::Date32 => Kind::Date,
        T::Timestamp(_, None) => Kind::Timestamp,
        T::Timestamp(_, Some(_)) => Kind::Instant,
        T::Decimal128(digits, scale @ 0..) => {
            (node.precision, node.scale) = (Some((*digits).into()), Some(*scale as u32));
            Kind::Decimal
        }
        T::List(_) => Kind::List,
        T::Map(..) => Kind::Map,
        T::Struct(fields) => {
            node.field_names = fields.iter().map(|field| field.name().clone()).collect();
            Kind::Struct
        }
        other => {
            return Err(Error::refused(format!("ORC cannot hold {}", type_name(other)))
                .help("leave it out with `--drop`, or choose another format"));
        }
    };
    node.set_kind(kind);
    types.push(node);
    for field in inner_columns(data_type) {
        let child = types.len() as u32;
        types[id].subtypes.push(child);
        add_type(field.data_type(), types).in_variable(field.name())?;
    }
    Ok(())
}

/// The table's columns, each with the id of its type. A file of bare values has one column.
pub fn columns(types: &[Type], unit: TimeUnit) -> Result<(Fields, Vec<usize>)> {
    let mut next = 0;
    Ok(match read_type(types, &mut next, unit, 0)? {
        DataType::Struct(fields) => (fields, types[0].subtypes.iter().map(|id| *id as usize).collect()),
        bare => (vec![Field::new("value", bare, true)].into(), vec![0]),
    })
}

fn read_type(types: &[Type], next: &mut usize, unit: TimeUnit, depth: usize) -> Result<DataType> {
    use DataType as T;
    limits::check_nesting("the columns' types", depth)?;
    let garbled = || Error::damaged("the footer's types do not form a tree");
    let node = types.get(*next).ok_or_else(garbled)?;
    *next += 1;
    let child = |id: &u32| if *id as usize == *next { read_type(types, next, unit, depth + 1) } else { Err(garbled()) };
    let inner = node.subtypes.iter().map(child).collect::<Result<Vec<_>>>()?;
    let kind = Kind::try_from(node.kind.unwrap_or(0))
        .map_err(|why| Error::refused(format!("a column's type is not supported: {why}")))?;
    Ok(match (kind, &inner[..]) {
        (Kind::Boolean, []) => T::Boolean,
        (Kind::Byte, []) => T::Int8,
        (Kind::Short, []) => T::Int16,
        (Kind::Int, []) => T::Int32,
        (Kind::Long, []) => T::Int64,
        (Kind::Float, []) => T::Float32,
        (Kind::Double, []) => T::Float64,
        (Kind::String | Kind::Varchar | Kind::Char, []) => T::Utf8,
        (Kind::Binary, []) => T::Binary,
        (Kind::Date, []) => T::Date32,
        (Kind::Timestamp, []) => T::Timestamp(unit, None),
        (Kind::Instant, []) => T::Timestamp(unit, Some("UTC".into())),
        // Hive 0.11 stated no precision. Other readers then take this one.
        (Kind::Decimal, []) if node.precision() == 0 => T::Decimal128(38, 6),
        (Kind::Decimal, []) if node.precision() <= 38 && node.scale() <= node.precision() => {
            T::Decimal128(node.precision() as u8, node.scale() as i8)
        }
        (Kind::List, [item]) => T::new_list(item.clone(), true),
        (Kind::Map, [key, value]) => {
            let (key, value) = (Field::new("key", key.clone(), false), Field::new("value", value.clone(), true));
            Field::new_map("", "entries", key, value, false, true).data_type().clone()
        }
        (Kind::Struct, members) if members.len() == node.field_names.len() => {
            T::Struct(node.field_names.iter().zip(inner).map(|(name, member)| Field::new(name, member, true)).collect())
        }
        (Kind::Union, cases) if (1..=127).contains(&cases.len()) => {
            let cases = inner
                .into_iter()
                .zip(0i8..)
                .map(|(case, tag)| (tag, Arc::new(Field::new(format!("_union_{tag}"), case, true))));
            T::Union(cases.collect::<UnionFields>(), UnionMode::Sparse)
        }
        _ => return Err(garbled()),
    })
}
