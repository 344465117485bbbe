//! Fill values: the `fill_value` that unwritten cells read as, and the `_FillValue` that marks missing ones.
//!
//! xarray takes a version 2 `fill_value` for `_FillValue`. In version 3 it keeps `_FillValue` as an attribute,
//! with each float as the base64 of its float64 bytes.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use serde_json::{Value, json};
use tabgrid_core::arrow::array::{ArrayRef, AsArray, BinaryArray, Float64Array, StringArray};
use tabgrid_core::arrow::buffer::Buffer;
use tabgrid_core::arrow::datatypes::{DataType, Float64Type};
use tabgrid_core::values::{cast_exact, cast_lossy, from_json, to_json, type_name};
use tabgrid_core::{ByteOrder, Error, Result, StoredType};

use super::json::{quoted_float, unmark};

pub const FILL: &str = "_FillValue";
/// Stands for `_FillValue` on the types for which xarray refuses to open a version 3 array that has one.
pub const OTHER_FILL: &str = "_tabgrid_FillValue";

/// The one value that a `fill_value` spells.
pub fn read(value: &Value, stored: &StoredType) -> Result<ArrayRef> {
    let mut value = value.clone();
    unmark(&mut value);
    let values = match (stored, &value) {
        (StoredType::Text { .. } | StoredType::Utf32 { .. }, Value::String(text)) => {
            Some(Arc::new(StringArray::from(vec![text.as_str()])) as ArrayRef)
        }
        (StoredType::Binary, _) => listed_bytes(&value).map(|bytes| Arc::new(BinaryArray::from_vec(vec![&bytes])) as _),
        _ => stored_bytes(&value, stored).and_then(|bytes| stored.decode(bytes.into(), 1).ok()),
    };
    values.ok_or_else(|| Error::damaged(format!("the fill value {value} is no {}", type_name(&stored.data_type()))))
}

fn listed_bytes(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::String(text) => BASE64.decode(text).ok(),
        _ => serde_json::from_value(value.clone()).ok(),
    }
}

fn stored_bytes(value: &Value, stored: &StoredType) -> Option<Vec<u8>> {
    let size = stored.size()?;
    let encoded = |values: ArrayRef| stored.encode(&values).ok().as_deref().map(<[u8]>::to_vec);
    let ordered = |bits: u64, order: &ByteOrder| match order {
        ByteOrder::Little => bits.to_le_bytes()[..size].to_vec(),
        ByteOrder::Big => bits.to_be_bytes()[8 - size..].to_vec(),
    };
    match (stored, value) {
        (_, zero) if zero.as_u64() == Some(0) => Some(vec![0; size]),
        (StoredType::Bool | StoredType::Int { .. }, Value::Bool(_) | Value::Number(_)) => {
            encoded(from_json(value, Some(&stored.data_type())).ok()?.0)
        }
        (StoredType::Float { order, .. }, Value::String(text)) if text.starts_with("0x") => {
            Some(ordered(u64::from_str_radix(&text[2..], 16).ok()?, order))
        }
        (StoredType::Float { .. }, _) => {
            let number = value.as_f64().or_else(|| value.as_str()?.parse().ok()).or_else(|| unpacked(value))?;
            encoded(cast_lossy(&(Arc::new(Float64Array::from(vec![number])) as _), &stored.data_type()).ok()?)
        }
        (StoredType::Complex { order, .. }, _) => {
            let part = StoredType::Float { bytes: size / 2, order: *order };
            let parts = if value.is_array() { value.clone() } else { json!([value, 0]) };
            Some([stored_bytes(&parts[0], &part)?, stored_bytes(&parts[1], &part)?].concat())
        }
        (StoredType::Time { order, .. }, _) => {
            Some(ordered(value.as_i64().or((value == "NaT").then_some(i64::MIN))?.cast_unsigned(), order))
        }
        (StoredType::Compound { members, .. }, Value::Object(fields)) => {
            let parts = members.iter().map(|member| stored_bytes(fields.get(&member.name)?, &member.stored));
            Some(parts.collect::<Option<Vec<_>>>()?.concat())
        }
        (StoredType::Utf32 { .. }, _) => encoded(from_json(value, Some(&DataType::Utf8)).ok()?.0),
        (StoredType::Bool | StoredType::Int { .. }, _) => None,
        _ => {
            let mut bytes = listed_bytes(value).filter(|bytes| bytes.len() <= size)?;
            bytes.resize(size, 0);
            Some(bytes)
        }
    }
}

fn unpacked(value: &Value) -> Option<f64> {
    Some(f64::from_le_bytes(BASE64.decode(value.as_str()?).ok()?.try_into().ok()?))
}

/// The `fill_value` for one value; for `None`, that of a cell of zero bytes.
pub fn write(value: Option<&ArrayRef>, stored: &StoredType) -> Result<Value> {
    let zero;
    let value = match (value, stored.size()) {
        (Some(value), _) => value,
        (None, _) if stored.is_nullable() => return Ok(i64::MIN.into()),
        (None, None) => return Ok("".into()),
        (None, Some(size)) => {
            zero = stored.decode(Buffer::from(vec![0u8; size]), 1)?;
            &zero
        }
    };
    spell(value, stored, quoted_float)
}

/// The `_FillValue` attribute of a version 3 array, and the name that it goes under.
pub fn write_attribute(value: &ArrayRef, stored: &StoredType) -> Result<(&'static str, Value)> {
    let known = matches!(
        stored,
        StoredType::Bool | StoredType::Int { .. } | StoredType::Float { .. } | StoredType::Complex { .. }
    );
    let packed = |number: f64| BASE64.encode(number.to_le_bytes()).into();
    Ok((if known { FILL } else { OTHER_FILL }, spell(value, stored, packed)?))
}

fn spell(value: &ArrayRef, stored: &StoredType, float: fn(f64) -> Value) -> Result<Value> {
    let number = |value: &ArrayRef| -> Result<Value> {
        Ok(float(cast_lossy(value, &DataType::Float64)?.as_primitive::<Float64Type>().value(0)))
    };
    Ok(match stored {
        StoredType::Float { .. } => number(value)?,
        StoredType::Complex { .. } => value.as_struct().columns().iter().map(number).collect::<Result<_>>()?,
        StoredType::Bool | StoredType::Int { .. } | StoredType::Text { .. } | StoredType::Utf32 { .. } => {
            to_json(value, 0)
        }
        StoredType::Time { order, .. } => {
            let counts = StoredType::Int { bytes: 8, signed: true, order: *order };
            to_json(&counts.decode(stored.encode(value)?, 1)?, 0)
        }
        StoredType::Binary => BASE64.encode(cast_exact(value, &DataType::Binary)?.as_binary::<i32>().value(0)).into(),
        _ => BASE64.encode(stored.encode(value)?.as_slice()).into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respelled(descr: &str, value: Value) -> Value {
        let stored = StoredType::from_numpy(descr).unwrap();
        write(Some(&read(&value, &stored).unwrap()), &stored).unwrap()
    }

    #[test]
    fn each_spelling_gives_its_value() {
        assert_eq!(respelled(">f4", json!("0x3fc00000")), 1.5);
        assert_eq!(respelled("<f4", json!("AAAAAAAA+H8=")), "NaN");
        assert_eq!(respelled("<c8", json!([1, "-Infinity"])), json!([1.0, "-Infinity"]));
        assert_eq!(respelled("<u8", json!(u64::MAX)), u64::MAX);
        assert_eq!(respelled("<M8[h]", json!("NaT")), i64::MIN);
        assert_eq!(respelled("|S3", json!("YQ==")), "YQAA");
        assert!(read(&json!(300), &StoredType::from_numpy("u1").unwrap()).is_err());
    }
}
