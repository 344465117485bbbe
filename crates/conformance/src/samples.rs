//! Seeded values of every kind, and datasets made of them.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, FixedSizeListArray, Float32Array, Float64Array, Int64Array, ListArray,
    MapArray, NullArray, StringArray, StructArray, UInt64Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::nullif;
use arrow::datatypes::{DataType, Field, TimeUnit};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use tabgrid_core::values::{cast_exact, cast_lossy, integer_type, parse_type, reinterpret};
use tabgrid_core::{Attribute, Capabilities, Dimension, Group, Kind, Result, Source, Variable, batch_of};
use tabgrid_engine::InMemory;

const WORDS: [&str; 8] = ["oak", "São Tomé", "a,b;c", "say \"so\"", "=1+1", "<x&y>", "雪", "back\\slash"];
const AXES: [&str; 4] = ["t", "y", "x", "w"];

/// The kinds that [`Sampler::values`] makes. The others only come from files.
pub(crate) fn sampled(kind: Kind) -> bool {
    !matches!(kind, Kind::Complex | Kind::FixedText | Kind::Char | Kind::Interval | Kind::Union)
}

/// The kinds that a format declares and that come back as they were written.
pub(crate) fn held_kinds(holds: &Capabilities) -> Vec<Kind> {
    holds.types.kinds().filter(|kind| sampled(*kind) && *kind != Kind::Null).collect()
}

pub(crate) struct Sampler(TestRng);

impl Sampler {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.0.next_u64() % bound.max(1) as u64) as usize
    }

    fn ticks(&mut self, count: usize, span: u64, step: i64, data_type: &DataType) -> Result<ArrayRef> {
        let ticks: ArrayRef =
            Arc::new((0..count).map(|_| (self.0.next_u64() % span) as i64 * step).collect::<Int64Array>());
        reinterpret(&cast_exact(&ticks, &integer_type(data_type.primitive_width().unwrap_or(8), true))?, data_type)
    }

    /// Values over the whole range of an integer type, with all digits of a float, and awkward text.
    pub fn values(&mut self, kind: Kind, count: usize) -> Result<ArrayRef> {
        let item = |values: &ArrayRef| Arc::new(Field::new_list_field(values.data_type().clone(), true));
        let mut bits = || (0..count).map(|_| self.0.next_u64()).collect::<Vec<_>>().into_iter();
        let fraction = |bits: u64| (bits >> 11) as f64 / (1u64 << 43) as f64 - 500.0;
        Ok(match kind {
            Kind::Null => Arc::new(NullArray::new(count)),
            Kind::Bool => Arc::new(bits().map(|bits| Some(bits & 1 == 1)).collect::<BooleanArray>()),
            Kind::Int8
            | Kind::Int16
            | Kind::Int32
            | Kind::Int64
            | Kind::UInt8
            | Kind::UInt16
            | Kind::UInt32
            | Kind::UInt64 => {
                let data_type = parse_type(&format!("{kind:?}"))?;
                let width = data_type.primitive_width().unwrap_or(8);
                let unsigned: ArrayRef = Arc::new(bits().map(|bits| bits >> (64 - 8 * width)).collect::<UInt64Array>());
                reinterpret(&cast_exact(&unsigned, &integer_type(width, false))?, &data_type)?
            }
            Kind::Float16 => cast_lossy(
                &(Arc::new(bits().map(|bits| (bits % 512) as f64 / 4.0).collect::<Float64Array>()) as ArrayRef),
                &DataType::Float16,
            )?,
            Kind::Float32 => Arc::new(bits().map(|bits| fraction(bits) as f32).collect::<Float32Array>()),
            Kind::Float64 => Arc::new(bits().map(fraction).collect::<Float64Array>()),
            Kind::Decimal => {
                let cents: ArrayRef = Arc::new(
                    bits().map(|bits| Some(format!("{}.{:02}", bits % 9999, bits % 97))).collect::<StringArray>(),
                );
                cast_exact(&cents, &parse_type("decimal(9, 2)")?)?
            }
            Kind::Binary | Kind::FixedBinary => {
                let bytes: ArrayRef =
                    Arc::new(BinaryArray::from_iter_values(bits().map(|bits| (bits | 1 << 63).to_le_bytes())));
                cast_exact(&bytes, &if kind == Kind::Binary { DataType::Binary } else { DataType::FixedSizeBinary(8) })?
            }
            Kind::Date => self.ticks(count, 20_000, 1, &DataType::Date32)?,
            Kind::Time => self.ticks(count, 86_400, 1_000_000, &DataType::Time64(TimeUnit::Microsecond))?,
            Kind::Timestamp => self.ticks(count, 1 << 40, 1000, &parse_type("timestamp[us]")?)?,
            Kind::ZonedTimestamp => self.ticks(count, 1 << 40, 1000, &parse_type("timestamp[us, Europe/Paris]")?)?,
            Kind::Duration => self.ticks(count, 1 << 20, 1000, &parse_type("duration[ms]")?)?,
            Kind::Dictionary => cast_exact(&self.values(Kind::Text, count)?, &parse_type("category")?)?,
            Kind::RunEnds => {
                let fields =
                    [Field::new("run_ends", DataType::Int32, false), Field::new("values", DataType::Int16, true)]
                        .map(Arc::new);
                cast_exact(
                    &self.values(Kind::Int16, count)?,
                    &DataType::RunEndEncoded(fields[0].clone(), fields[1].clone()),
                )?
            }
            Kind::List => {
                let lengths: Vec<usize> = (0..count).map(|row| (row + 1) % 3).collect();
                let items = self.values(Kind::Int32, lengths.iter().sum())?;
                Arc::new(ListArray::try_new(item(&items), OffsetBuffer::from_lengths(lengths), items, None)?)
            }
            Kind::FixedList => {
                let items = self.values(Kind::Int32, 2 * count)?;
                Arc::new(FixedSizeListArray::try_new(item(&items), 2, items, None)?)
            }
            Kind::Struct => {
                let members = vec![self.values(Kind::Int32, count)?, self.values(Kind::Float64, count)?];
                let fields = ["n", "x"]
                    .into_iter()
                    .zip(&members)
                    .map(|(name, values)| Field::new(name, values.data_type().clone(), true));
                Arc::new(StructArray::try_new(fields.collect(), members, None)?)
            }
            Kind::Map => {
                let offsets: Vec<u32> = (0..=count as u32).collect();
                Arc::new(MapArray::new_from_strings(
                    std::iter::repeat_n("key", count),
                    &self.values(Kind::Int32, count)?,
                    &offsets,
                )?)
            }
            _ => Arc::new(bits().map(|bits| Some(WORDS[bits as usize % WORDS.len()])).collect::<StringArray>()),
        })
    }

    /// A table with one column of each kind. With `nulls`, some values of each flat column are missing.
    pub fn table(&mut self, kinds: &[Kind], rows: usize, nulls: bool) -> Result<Arc<dyn Source>> {
        let (mut columns, mut arrays) = (Vec::new(), Vec::new());
        for (number, &kind) in kinds.iter().enumerate() {
            let mut values = self.values(kind, rows)?;
            // The first column stays full, since a row with nothing in it is a blank line to some formats.
            if nulls && number > 0 && !values.data_type().is_nested() && !matches!(kind, Kind::Null | Kind::RunEnds) {
                values = nullif(&values, &(0..rows).map(|row| Some(row > 0 && self.below(4) == 0)).collect())?;
            }
            columns.push(Variable::column(format!("{kind:?}{number}").to_lowercase(), values.data_type().clone()));
            arrays.push(values);
        }
        let table = Group::table(columns, None);
        let batch = batch_of(&table.schema(), arrays, rows)?;
        Ok(InMemory::rows(table, vec![batch.slice(0, rows / 2), batch.slice(rows / 2, rows - rows / 2)]))
    }

    /// One variable `v` on named dimensions, the first of them unlimited, with a few attributes.
    pub fn grid(&mut self, kind: Kind, shape: &[u64]) -> Result<Arc<dyn Source>> {
        let dimension =
            |(axis, &size): (usize, &u64)| Dimension { unlimited: axis == 0, ..Dimension::new(AXES[axis], size) };
        let values = self.values(kind, shape.iter().product::<u64>() as usize)?;
        let mut variable =
            Variable::new("v", values.data_type().clone(), shape.iter().enumerate().map(dimension).collect());
        variable.attributes.insert("note".into(), Attribute::text(WORDS.join(" ")));
        variable.attributes.insert("range".into(), Attribute::list(self.values(Kind::Float32, 2)?));
        InMemory::grid(Group::of_variables(vec![variable]), vec![values])
    }
}
