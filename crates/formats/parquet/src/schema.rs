//! The Arrow types of a file's columns, from its Parquet schema and the Arrow schema that its writer left.

use std::mem::discriminant;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, parquet_to_arrow_schema};
use parquet::basic::Type;
use parquet::file::metadata::KeyValue;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};
use tabgrid_core::values::nested::{children, map_children, map_leaves};
use tabgrid_core::values::{fixed_bytes, plain_type};
use tabgrid_core::{Error, Result, ResultExt, limits};

use crate::footer::{Footer, fault};

/// Spark's timestamps are whole microseconds, and may lie outside the years that nanoseconds span.
const SPARK_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

/// The top-level columns of a file.
pub struct Columns {
    pub parquet: Arc<SchemaDescriptor>,
    /// What users see.
    pub declared: Schema,
    /// What the pages decode to. It differs where Parquet lacks a type, such as seconds.
    pub decoded: Fields,
    /// The column chunks of each.
    pub leaves: Vec<Range<usize>>,
}

impl Columns {
    pub fn new(parquet: Arc<SchemaDescriptor>, footer: &Footer, int96: Option<TimeUnit>) -> Result<Self> {
        let pair = |text: &str| vec![KeyValue::new(ARROW_SCHEMA_META_KEY.into(), text.to_owned())];
        let hinted = footer.get(ARROW_SCHEMA_META_KEY).map(|text| parquet_to_arrow_schema(&parquet, Some(&pair(text))));
        // Tools that change the columns may pass the old Arrow schema along.
        let (read, hint) = match hinted {
            Some(Ok(read)) => (read, footer.hint()),
            _ => (parquet_to_arrow_schema(&parquet, None).map_err(fault)?, None),
        };
        let leaves = leaves_of(&parquet);
        if read.fields().len() != leaves.len() {
            return Err(Error::refused("a column is a group with nothing in it"));
        }
        let by_spark = footer.get(SPARK_KEY).map(|_| TimeUnit::Microsecond);
        let mut physical = parquet.columns().iter().map(|leaf| leaf.physical_type());
        let mut decodable = |leaf: &DataType| match (physical.next(), plain_type(leaf)) {
            (Some(Type::INT96), DataType::Timestamp(unit, zone)) => {
                DataType::Timestamp(int96.or(by_spark).unwrap_or(*unit), zone.clone())
            }
            (_, DataType::Utf8 | DataType::LargeUtf8 | DataType::Binary | DataType::LargeBinary) => leaf.clone(),
            (_, plain) => plain.clone(),
        };
        let decoded: Fields = read.fields().iter().map(|field| map_leaves(field, &mut decodable)).collect();
        for field in &decoded {
            limits::check("each value", fixed_bytes(field.data_type()), limits::FIELD_BYTES)
                .in_variable(field.name())?;
        }
        let declare = |(position, field): (usize, &Arc<Field>)| match hint
            .as_ref()
            .and_then(|hint| hint.fields().get(position))
        {
            Some(hinted) => {
                Arc::new(Field::clone(field).with_data_type(restored(field.data_type(), hinted.data_type())))
            }
            None => field.clone(),
        };
        let fields: Fields = decoded.iter().enumerate().map(declare).collect();
        Ok(Self { declared: Schema::new_with_metadata(fields, read.metadata), parquet, decoded, leaves })
    }

    /// Decodes text columns that are wanted as categories straight into dictionaries.
    pub fn keep_keys(&mut self, wanted: &[(String, DataType)]) {
        let category = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
        let keyed = |field: &Arc<Field>| {
            let is_wanted = wanted.iter().any(|(name, it)| name == field.name() && *it == category);
            if is_wanted && field.data_type().is_string() {
                Arc::new(Field::clone(field).with_data_type(category.clone()))
            } else {
                field.clone()
            }
        };
        self.decoded = self.decoded.iter().map(keyed).collect();
        self.declared.fields = self.declared.fields.iter().map(keyed).collect();
    }

    /// The one column chunk of a column that is not nested.
    pub fn flat_leaf(&self, column: usize) -> Option<(usize, ColumnDescPtr)> {
        let leaf = self.leaves[column].start;
        children(self.decoded[column].data_type()).is_empty().then(|| (leaf, self.parquet.column(leaf)))
    }
}

fn leaves_of(parquet: &SchemaDescriptor) -> Vec<Range<usize>> {
    let mut leaves = vec![0..0; parquet.root_schema().get_fields().len()];
    for leaf in 0..parquet.num_columns() {
        let range = &mut leaves[parquet.get_column_root_idx(leaf)];
        *range = if range.end == 0 { leaf } else { range.start }..leaf + 1;
    }
    leaves
}

/// The type that was written, where `decoded` is only how Parquet holds it.
fn restored(decoded: &DataType, hint: &DataType) -> DataType {
    use DataType as T;
    use TimeUnit::{Millisecond, Second};
    match (decoded, hint) {
        (T::Dictionary(..), _) => decoded.clone(),
        (_, T::Dictionary(_, labels)) => match restored(decoded, labels) {
            plain if plain == **labels && plain.is_primitive() && plain != T::Float16 => hint.clone(),
            plain => plain,
        },
        (T::Timestamp(Millisecond, zone), T::Timestamp(Second, hinted)) if zone.is_some() == hinted.is_some() => {
            hint.clone()
        }
        (T::Timestamp(unit, Some(_)), T::Timestamp(_, Some(zone))) => T::Timestamp(*unit, Some(zone.clone())),
        (T::Time32(Millisecond), T::Time32(Second)) => hint.clone(),
        _ if discriminant(decoded) == discriminant(hint) && children(decoded).len() == children(hint).len() => {
            let hints = children(hint);
            map_children(decoded, |position, child| {
                let hinted = hints[position];
                child.clone().with_name(hinted.name()).with_data_type(restored(child.data_type(), hinted.data_type()))
            })
        }
        _ => decoded.clone(),
    }
}

/// The Parquet schema for a new file, in the types and inner names that every reader knows.
pub fn parquet_schema(schema: &Schema) -> Result<Arc<SchemaDescriptor>> {
    let mut known = |leaf: &DataType| match plain_type(leaf) {
        DataType::Timestamp(TimeUnit::Second, zone) => DataType::Timestamp(TimeUnit::Millisecond, zone.clone()),
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        plain => plain.clone(),
    };
    let fields: Fields = schema.fields().iter().map(|field| map_leaves(field, &mut known)).collect();
    let converted =
        ArrowSchemaConverter::new().with_coerce_types(true).schema_root("schema").convert(&Schema::new(fields));
    converted.map(Arc::new).map_err(|why| Error::refused(fault(why).cause()))
}
