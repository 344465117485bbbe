//! Encodes the columns of one stripe into streams, a batch at a time.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder};
use arrow::compute::{cast, filter};
use arrow::datatypes::{DataType, Decimal128Type, Int8Type, Int64Type};
use tabgrid_core::Result;
use tabgrid_core::values::ticks_of;

use crate::codec::Compression;
use crate::proto::{ColumnEncoding, DATA, Encoding, LENGTH, PRESENT, SECONDARY, Stream, StripeFooter};
use crate::runs::{write_bits, write_bytes, write_integers, write_varint, zigzag};
use crate::schema::inner_columns;
use crate::times;

pub struct Column {
    data_type: DataType,
    present: BooleanBufferBuilder,
    has_nulls: bool,
    booleans: BooleanBufferBuilder,
    data: Vec<u8>,
    /// Lengths, scales or nanoseconds.
    other: Vec<u8>,
    inner: Vec<Column>,
}

impl Column {
    /// `data_type` is one that [`to_types`](crate::schema::to_types) accepts.
    pub fn new(data_type: &DataType) -> Self {
        Self {
            data_type: data_type.clone(),
            present: BooleanBufferBuilder::new(0),
            has_nulls: false,
            booleans: BooleanBufferBuilder::new(0),
            data: Vec::new(),
            other: Vec::new(),
            inner: inner_columns(data_type).into_iter().map(|field| Self::new(field.data_type())).collect(),
        }
    }

    pub fn add(&mut self, values: &ArrayRef) -> Result<()> {
        let Some(nulls) = values.nulls().filter(|nulls| nulls.null_count() > 0) else {
            self.present.append_n(values.len(), true);
            return self.add_dense(values);
        };
        self.present.append_buffer(nulls.inner());
        self.has_nulls = true;
        self.add_dense(&filter(values, &BooleanArray::new(nulls.inner().clone(), None))?)
    }

    /// Writes the lengths, and returns the range that they span.
    fn add_lengths(&mut self, offsets: &[i32]) -> (usize, usize) {
        write_integers(
            &offsets.windows(2).map(|pair| i64::from(pair[1] - pair[0])).collect::<Vec<_>>(),
            false,
            &mut self.other,
        );
        (offsets[0] as usize, (offsets[offsets.len() - 1] - offsets[0]) as usize)
    }

    fn add_inner(&mut self, columns: &[ArrayRef], (start, length): (usize, usize)) -> Result<()> {
        self.inner.iter_mut().zip(columns).try_for_each(|(column, values)| column.add(&values.slice(start, length)))
    }

    fn add_dense(&mut self, values: &ArrayRef) -> Result<()> {
        use DataType as T;
        match values.data_type() {
            T::Boolean => self.booleans.append_buffer(values.as_boolean().values()),
            T::Int8 => write_bytes(values.as_primitive::<Int8Type>().values().inner(), &mut self.data),
            T::Float32 | T::Float64 => self.data.extend_from_slice(&values.to_data().buffers()[0]),
            T::Utf8 | T::Binary => {
                let bytes = cast(values, &T::Binary)?;
                let (start, length) = self.add_lengths(bytes.as_binary::<i32>().value_offsets());
                self.data.extend_from_slice(&bytes.as_binary::<i32>().value_data()[start..][..length]);
            }
            T::Decimal128(_, scale) => {
                values
                    .as_primitive::<Decimal128Type>()
                    .values()
                    .iter()
                    .for_each(|digits| write_varint(zigzag(*digits), &mut self.data));
                write_integers(&vec![(*scale).into(); values.len()], true, &mut self.other);
            }
            T::Timestamp(unit, _) => {
                let ticks = ticks_of(values)?;
                let pairs = ticks.as_primitive::<Int64Type>().values().iter().map(|ticks| times::encode(*ticks, *unit));
                let (seconds, nanos): (Vec<_>, Vec<_>) = pairs.collect::<Result<_>>()?;
                write_integers(&seconds, true, &mut self.data);
                write_integers(&nanos, false, &mut self.other);
            }
            T::List(_) => {
                let span = self.add_lengths(values.as_list::<i32>().value_offsets());
                self.add_inner(std::slice::from_ref(values.as_list::<i32>().values()), span)?;
            }
            T::Map(..) => {
                let span = self.add_lengths(values.as_map().value_offsets());
                self.add_inner(values.as_map().entries().columns(), span)?;
            }
            T::Struct(_) => self.add_inner(values.as_struct().columns(), (0, values.len()))?,
            _ => write_integers(cast(values, &T::Int64)?.as_primitive::<Int64Type>().values(), true, &mut self.data),
        }
        Ok(())
    }

    /// Appends the streams of this column and all inside it to `out`, and lists them in `footer`.
    pub fn finish(mut self, compression: &Compression, footer: &mut StripeFooter, out: &mut Vec<u8>) -> Result<()> {
        use DataType as T;
        let (column, mut present) = (footer.columns.len() as u32, Vec::new());
        let (encoding, data, other) = match self.data_type {
            T::Struct(_) => (Encoding::Direct, None, None),
            T::Boolean | T::Int8 | T::Float32 | T::Float64 => (Encoding::Direct, Some(DATA), None),
            T::Utf8 | T::Binary => (Encoding::DirectV2, Some(DATA), Some(LENGTH)),
            T::List(_) | T::Map(..) => (Encoding::DirectV2, None, Some(LENGTH)),
            T::Decimal128(..) | T::Timestamp(..) => (Encoding::DirectV2, Some(DATA), Some(SECONDARY)),
            _ => (Encoding::DirectV2, Some(DATA), None),
        };
        footer.columns.push(ColumnEncoding { kind: Some(encoding.into()), dictionary_size: None });
        write_bits(&self.present, &mut present);
        write_bits(&self.booleans, &mut self.data);
        for (kind, plain) in [(self.has_nulls.then_some(PRESENT), present), (data, self.data), (other, self.other)] {
            if kind.is_some() {
                let start = out.len();
                compression.compress(&plain, out)?;
                footer.streams.push(Stream { kind, column: Some(column), length: Some((out.len() - start) as u64) });
            }
        }
        self.inner.into_iter().try_for_each(|column| column.finish(compression, footer, out))
    }
}
