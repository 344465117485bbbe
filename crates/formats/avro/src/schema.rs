//! The Avro schema of a new file, and the Arrow types that match it exactly.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use serde_json::{Value, json};
use tabgrid_core::values::nested::map_children;
use tabgrid_core::values::type_name;
use tabgrid_core::{Error, Result, ResultExt};

/// The name with every character that Avro forbids as `_`.
pub fn legal_name(name: &str) -> String {
    let start = if name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') { "" } else { "_" };
    start.chars().chain(name.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' })).collect()
}

/// The type in which values of `data_type` are stored and read back.
pub fn stored_type(data_type: &DataType) -> DataType {
    use DataType as T;
    let stored = |field: &Field| Field::new(field.name(), stored_type(field.data_type()), field.is_nullable());
    match data_type {
        T::LargeUtf8 | T::Utf8View => T::Utf8,
        T::LargeBinary | T::BinaryView => T::Binary,
        T::Decimal32(digits, scale) | T::Decimal64(digits, scale) | T::Decimal256(digits @ ..=38, scale) => {
            T::Decimal128(*digits, *scale)
        }
        T::Date64 => T::Date32,
        T::Duration(_) => T::Int64,
        T::Time32(_) => T::Time32(TimeUnit::Millisecond),
        T::Time64(_) => T::Time64(TimeUnit::Microsecond),
        T::Timestamp(unit, zone) => {
            T::Timestamp(TimeUnit::Millisecond.max(*unit), zone.as_ref().map(|_| "+00:00".into()))
        }
        T::LargeList(item) => T::List(Arc::new(stored(item))),
        other => map_children(other, |_, child| stored(child)),
    }
}

/// The schema of records with these fields, which have [`stored_type`]s.
pub fn to_json(fields: &Fields) -> Result<String> {
    Ok(Names(0).record(fields)?.to_string())
}

/// Counts the types that need a name of their own.
struct Names(usize);

impl Names {
    fn next(&mut self, kind: &str) -> String {
        self.0 += 1;
        format!("{kind}_{}", self.0)
    }

    fn record(&mut self, fields: &Fields) -> Result<Value> {
        let name = self.next("record");
        let member = |field: &Arc<Field>| {
            if legal_name(field.name()) != *field.name() {
                return Err(Error::refused(format!("Avro does not allow the member name `{}`", field.name())));
            }
            Ok(json!({"name": field.name(), "type": self.field(field).in_variable(field.name())?}))
        };
        Ok(json!({"type": "record", "name": name, "fields": fields.iter().map(member).collect::<Result<Vec<_>>>()?}))
    }

    fn field(&mut self, field: &Field) -> Result<Value> {
        let plain = self.plain(field.data_type())?;
        Ok(if field.is_nullable() && !field.data_type().is_null() { json!(["null", plain]) } else { plain })
    }

    fn plain(&mut self, data_type: &DataType) -> Result<Value> {
        use DataType as T;
        let logical = |base: &str, meaning: &str| json!({"type": base, "logicalType": meaning});
        let lacking = || {
            Error::refused(format!("Avro cannot hold {}", type_name(data_type)))
                .help("leave it out with `--drop`, or choose another format")
        };
        Ok(match data_type {
            T::Null => "null".into(),
            T::Boolean => "boolean".into(),
            T::Int32 => "int".into(),
            T::Int64 => "long".into(),
            T::Float32 => "float".into(),
            T::Float64 => "double".into(),
            T::Utf8 => "string".into(),
            T::Binary => "bytes".into(),
            T::FixedSizeBinary(size) => json!({"type": "fixed", "name": self.next("fixed"), "size": size}),
            T::Decimal128(digits, scale @ 0..) | T::Decimal256(digits, scale @ 0..) => {
                json!({"type": "bytes", "logicalType": "decimal", "precision": digits, "scale": scale})
            }
            T::Date32 => logical("int", "date"),
            T::Time32(_) => logical("int", "time-millis"),
            T::Time64(_) => logical("long", "time-micros"),
            T::Timestamp(unit, zone) => {
                let unit = match unit {
                    TimeUnit::Nanosecond => "nanos",
                    TimeUnit::Microsecond => "micros",
                    _ => "millis",
                };
                logical("long", &format!("{}timestamp-{unit}", if zone.is_some() { "" } else { "local-" }))
            }
            T::List(item) => json!({"type": "array", "items": self.field(item)?}),
            T::Struct(fields) => self.record(fields)?,
            T::Map(entries, _) => match entries.data_type() {
                T::Struct(pair) if pair.len() == 2 && pair[0].data_type().is_string() => {
                    json!({"type": "map", "values": self.field(&pair[1])?})
                }
                _ => return Err(lacking()),
            },
            _ => return Err(lacking()),
        })
    }
}
