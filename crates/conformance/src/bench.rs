//! A scratch folder in which one format is written and read, and the comparison of what comes back.

use std::path::Path;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use serde_json::Value;
use tabgrid_core::values::{cast_exact, cast_lossy, plain_type, to_json, type_name};
use tabgrid_core::{
    AttributeSupport, Capabilities, Context, Error, ErrorKind, Kind, Options, Registration, Result, Source, Variable,
    format_named,
};
use tabgrid_engine::{Dataset, Query, Target, read_all};
use tempfile::TempDir;

use crate::samples::Sampler;

pub(crate) struct Bench {
    pub format: &'static Registration,
    pub holds: Capabilities,
    /// So little memory that even samples are cut into several parts.
    pub context: Context,
    pub target: Target,
    folder: TempDir,
}

impl Bench {
    pub fn new(name: &str) -> Result<Self> {
        let (format, context) = (format_named(name)?, Context { threads: 2, ..Context::with_memory(64 << 10) });
        // Numbered names would have one test probe the folder in which another injects faults.
        let folder = TempDir::new()?;
        let path = folder.path().join(format!("sample.{}", format.extensions.first().unwrap_or(&"data")));
        let target = Target { to: Some(name.into()), overwrite: true, ..Target::new(path.to_string_lossy()) };
        Ok(Self { format, holds: format.writer_with(&Options::default())?.1, context, target, folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A small dataset of the format's own structure, in a type that any format has.
    pub fn usual(&self, seed: u64, length: u64) -> Result<Arc<dyn Source>> {
        if self.holds.holds_only_tables() {
            return Sampler::new(seed).table(&[Kind::Int16, Kind::Float64, Kind::Text], length as usize, true);
        }
        Sampler::new(seed).grid(Kind::Float64, &[length, 4, 3][..self.holds.ranks.1.min(2).max(self.holds.ranks.0)])
    }

    pub fn write_with(&self, source: &Arc<dyn Source>, target: &Target) -> Result<()> {
        target.write(&Dataset::new("the sample", source.clone()), &self.context).map(drop)
    }

    pub fn write(&self, source: &Arc<dyn Source>) -> Result<()> {
        self.write_with(source, &self.target)
    }

    /// A query for the file. A format that records no type or shape is told those of `written`.
    pub fn query(&self, written: &dyn Source) -> Query {
        let asks = |key: &str| self.format.read_options.iter().any(|(own, _)| *own == key);
        let mut options = Options::default();
        if let Some(array) = written.tree().variables.first().filter(|_| asks("dtype") && asks("shape")) {
            options.set("dtype", array.stored_type().ok().and_then(|stored| stored.to_numpy()).unwrap_or_default());
            options.set(
                "shape",
                format!("-1{}", array.shape().iter().skip(1).map(|size| format!("x{size}")).collect::<String>()),
            );
        }
        // A format with a signature or an extension must be found without help.
        Query {
            from: self.format.extensions.is_empty().then(|| self.format.name.into()),
            options,
            ..Query::new([&self.target.path])
        }
    }

    /// The values of each variable that the file gives for those of `written`.
    pub fn read(&self, written: &dyn Source) -> Result<Vec<(Variable, ArrayRef)>> {
        let mut dataset = self.query(written).open(&self.context)?;
        if written.tree().by_rows || self.holds.holds_only_tables() {
            dataset = dataset.table(&self.context)?;
        }
        let all = dataset.tree().all_variables();
        let each = written.tree().variables.iter().map(|wanted| {
            let largest = || {
                all.iter()
                    .filter(|_| written.tree().variables.len() == 1)
                    .max_by_key(|(_, it)| (it.cells(), it.dimensions.len(), it.data_type.is_floating()))
            };
            let found = all.iter().find(|(_, it)| it.name == wanted.name).or_else(largest);
            let (path, variable) =
                found.ok_or_else(|| Error::damaged("it did not come back").in_variable(&wanted.name))?;
            Ok(((*variable).clone(), read_all(dataset.source.as_ref(), path, &self.context)?))
        });
        each.collect()
    }

    /// Whether the file has these values, one array per variable of `like`.
    pub fn has_values(&self, like: &dyn Source, expected: &[ArrayRef]) -> Result<bool> {
        Ok(self
            .read(like)?
            .iter()
            .zip(expected)
            .all(|((_, found), expected)| plain(found, expected.data_type()) == plain(expected, expected.data_type())))
    }

    /// Panics unless the file gives back the values of `written`, and whatever else the format declares.
    pub fn assert_holds(&self, written: &dyn Source) -> Result<()> {
        let restores = self.holds.attributes != AttributeSupport::None && self.holds.typed;
        for (wanted, (found, values)) in written.tree().variables.iter().zip(self.read(written)?) {
            let (name, expected) = (&wanted.name, read_all(written, &wanted.name, &self.context)?);
            let (mut values, expected) = (plain(&values, &wanted.data_type), plain(&expected, &wanted.data_type));
            // With no null and no attributes, the empty text marks a gap where no value is empty.
            if !self.holds.nulls && self.holds.attributes == AttributeSupport::None && !expected.contains(&"".into()) {
                values.iter_mut().filter(|value| **value == "").for_each(|value| *value = Value::Null);
            }
            assert_eq!(values, expected, "the values of `{name}`");
            if restores {
                assert_eq!(
                    type_name(plain_type(&found.data_type)),
                    type_name(plain_type(&wanted.data_type)),
                    "the type of `{name}`"
                );
                wanted
                    .attributes
                    .iter()
                    .for_each(|(key, value)| assert_eq!(found.attributes.get(key), Some(value), "`{name}:{key}`"));
            }
            if self.holds.typed && !written.tree().by_rows && !self.holds.holds_only_tables() {
                assert_eq!(found.shape(), wanted.shape(), "the shape of `{name}`");
            }
        }
        Ok(())
    }

    /// Panics unless `outcome` is a refusal that left nothing in the folder.
    pub fn assert_refused<T>(&self, what: &str, outcome: Result<T>) -> Result<()> {
        let kind = outcome.err().map(|error| error.kind());
        assert!(
            matches!(kind, Some(ErrorKind::Refused | ErrorKind::Usage)),
            "{what} must be refused, and gave {kind:?}"
        );
        assert_eq!(self.folder().read_dir()?.count(), 0, "{what} was refused and left a file");
        Ok(())
    }
}

/// The values of each variable of the root.
pub(crate) fn values_of(source: &Arc<dyn Source>, context: &Context) -> Result<Vec<ArrayRef>> {
    source.tree().variables.iter().map(|variable| read_all(source.as_ref(), &variable.name, context)).collect()
}

/// Values as JSON, read as `wanted` where a format gave them another type. A NaN counts as a null.
fn plain(values: &ArrayRef, wanted: &DataType) -> Vec<Value> {
    let wanted = plain_type(wanted);
    let cast = if wanted.is_floating() || wanted.is_decimal() { cast_lossy } else { cast_exact };
    let values = cast(values, wanted).unwrap_or_else(|_| values.clone());
    (0..values.len())
        .map(|row| to_json(&values, row))
        .map(|value| match (value, wanted) {
            // A format that records no type cannot tell a map from a struct.
            (Value::Object(members), DataType::Map(..)) => {
                members.into_iter().map(|(key, value)| serde_json::json!({"key": key, "value": value})).collect()
            }
            // With no null and no attributes, booleans that have gaps are 0, 1 and NaN.
            (value, DataType::Boolean) if value == 0.0 || value == 1.0 => (value == 1.0).into(),
            (value, _) => value,
        })
        .map(|value| if value == "NaN" { Value::Null } else { value })
        .collect()
}
