//! Data types: NumPy's type strings in version 2, and names in version 3.

use serde_json::{Value, json};
use tabgrid_core::values::type_name;
use tabgrid_core::{ByteOrder, Error, Result, StoredType, limits};

use super::Version;

/// The version 3 names that stand for one NumPy type each.
const NAMES: [(&str, &str); 14] = [
    ("bool", "b1"),
    ("int8", "i1"),
    ("int16", "i2"),
    ("int32", "i4"),
    ("int64", "i8"),
    ("uint8", "u1"),
    ("uint16", "u2"),
    ("uint32", "u4"),
    ("uint64", "u8"),
    ("float16", "f2"),
    ("float32", "f4"),
    ("float64", "f8"),
    ("complex64", "c8"),
    ("complex128", "c16"),
];

fn unknown(dtype: &Value) -> Error {
    Error::refused(format!("the data type {dtype} is not supported"))
}

/// Single bytes of text are characters, as they are for xarray.
fn from_numpy(descr: &str) -> Result<StoredType> {
    Ok(match StoredType::from_numpy(descr)? {
        StoredType::FixedText { bytes: 1, .. } => StoredType::Char,
        stored => stored,
    })
}

/// A type of fixed size: a type string, or a list of `[name, type]` and `[name, type, shape]`.
pub fn read_v2(dtype: &Value) -> Result<StoredType> {
    let member = |field: &Value| {
        let (name, mut stored) = (field[0].as_str().ok_or_else(|| unknown(dtype))?, read_v2(&field[1])?);
        if let Some(shape) = field.get(2) {
            let shape: Vec<u64> = serde_json::from_value(shape.clone()).map_err(|_| unknown(dtype))?;
            let bytes = limits::check_shape(&shape)?.saturating_mul(stored.size().unwrap_or(0) as u64);
            limits::check("one value", bytes, limits::FIELD_BYTES)?;
            stored = StoredType::Array { shape, element: Box::new(stored) };
        }
        Ok((name.to_owned(), stored))
    };
    match dtype {
        Value::String(descr) => from_numpy(descr),
        Value::Array(fields) => Ok(StoredType::packed(fields.iter().map(member).collect::<Result<Vec<_>>>()?)),
        _ => Err(unknown(dtype)),
    }
}

/// In version 3 the byte order belongs to a codec, so the caller supplies it.
pub fn read_v3(dtype: &Value, order: ByteOrder) -> Result<StoredType> {
    let (name, settings) = (dtype.as_str().or(dtype["name"].as_str()).unwrap_or_default(), &dtype["configuration"]);
    let length = || settings["length_bytes"].as_u64().ok_or_else(|| unknown(dtype));
    let unit = || match (settings["unit"].as_str().unwrap_or_default(), settings["scale_factor"].as_u64()) {
        ("generic", _) => String::new(),
        (unit, None | Some(1)) => format!("[{}]", unit.replace('μ', "u")),
        (unit, Some(scale)) => format!("[{scale}{}]", unit.replace('μ', "u")),
    };
    let member = |field: &Value| {
        let (name, inner) =
            if field.is_array() { (&field[0], &field[1]) } else { (&field["name"], &field["data_type"]) };
        let stored = Some(read_v3(inner, order)?).filter(|stored| stored.size().is_some());
        name.as_str().map(str::to_owned).zip(stored).ok_or_else(|| unknown(dtype))
    };
    let code = match name {
        "string" => return Ok(StoredType::Text { utf8: true }),
        "bytes" | "variable_length_bytes" => return Ok(StoredType::Binary),
        "structured" | "struct" => {
            let fields = settings["fields"].as_array().ok_or_else(|| unknown(dtype))?;
            return Ok(StoredType::packed(fields.iter().map(member).collect::<Result<Vec<_>>>()?));
        }
        "numpy.datetime64" => format!("M8{}", unit()),
        "numpy.timedelta64" => format!("m8{}", unit()),
        "null_terminated_bytes" => format!("S{}", length()?),
        "fixed_length_utf32" => format!("U{}", length()? / 4),
        "raw_bytes" => format!("V{}", length()?),
        _ => {
            let bits = name.strip_prefix('r').and_then(|bits| bits.parse::<u64>().ok()).filter(|bits| bits % 8 == 0);
            let named = NAMES.iter().find(|(known, _)| *known == name).map(|(_, code)| (*code).to_owned());
            named.or(bits.map(|bits| format!("V{}", bits / 8))).ok_or_else(|| unknown(dtype))?
        }
    };
    from_numpy(&format!("{}{code}", if order == ByteOrder::Big { '>' } else { '<' }))
}

/// The type that holds the values of `stored`. A compound loses its gaps.
pub fn write(stored: &StoredType, version: Version) -> Result<Value> {
    let unfit = || Error::refused(format!("Zarr has no type for {}", type_name(&stored.data_type())));
    let descr = match (stored, version) {
        (StoredType::Text { .. } | StoredType::Reference | StoredType::Binary, Version::V2) => return Ok("|O".into()),
        (StoredType::Text { .. } | StoredType::Reference, Version::V3) => return Ok("string".into()),
        (StoredType::Binary, Version::V3) => return Ok("variable_length_bytes".into()),
        (StoredType::Compound { members, .. }, _) if stored.size().is_some() => {
            let fields = members.iter().map(|member| Ok(json!([member.name, write(&member.stored, version)?])));
            let fields = fields.collect::<Result<Value>>()?;
            return Ok(if version == Version::V2 { fields } else { named("structured", json!({"fields": fields})) });
        }
        _ => stored.to_numpy().ok_or_else(unfit)?,
    };
    let sized = |name| named(name, json!({"length_bytes": stored.size()}));
    Ok(match stored {
        _ if version == Version::V2 => descr.into(),
        StoredType::Char | StoredType::FixedText { .. } => sized("null_terminated_bytes"),
        StoredType::Utf32 { .. } => sized("fixed_length_utf32"),
        StoredType::Opaque { .. } => sized("raw_bytes"),
        StoredType::Time { unit, span, .. } => {
            let name = unit.trim_start_matches(|digit: char| digit.is_ascii_digit());
            let scale: u64 = unit[..unit.len() - name.len()].parse().unwrap_or(1);
            let settings = json!({"unit": if name.is_empty() { "generic" } else { name }, "scale_factor": scale});
            named(if *span { "numpy.timedelta64" } else { "numpy.datetime64" }, settings)
        }
        _ => NAMES.iter().find(|(_, code)| *code == &descr[1..]).ok_or_else(unfit)?.0.into(),
    })
}

/// An extension point of version 3.
pub fn named(name: &str, configuration: Value) -> Value {
    json!({"name": name, "configuration": configuration})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_comes_back_from_both_versions() {
        let simple = ["|b1", "<i2", "|u1", "<f2", "<c16", "<M8[ns]", "<m8[10s]", "|S1", "|S7", "<U3", "|V5"];
        for dtype in simple.map(Value::from).into_iter().chain([json!([["a", "<i4"], ["b", "|S2"]])]) {
            let stored = read_v2(&dtype).unwrap();
            assert_eq!(write(&stored, Version::V2).unwrap(), dtype);
            assert_eq!(read_v3(&write(&stored, Version::V3).unwrap(), ByteOrder::Little).unwrap(), stored);
        }
    }
}
