//! Decodes the columns of one stripe, a batch at a time.
//!
//! Streams hold only the values that are present, so each column is decoded densely and then spread out.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, BooleanArray, Decimal128Array, Int64Array, StructArray, UInt32Array, UnionArray,
    make_array,
};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::DataType;
use tabgrid_core::values::{cast_exact, integer_type, reinterpret};
use tabgrid_core::{Bytes, Error, Result};

use crate::codec::{Compression, Input};
use crate::proto::{DATA, DICTIONARY_DATA, Encoding, LENGTH, PRESENT, SECONDARY, StripeFooter};
use crate::runs::{Bits, Runs, Scheme, unzigzag};
use crate::schema::inner_columns;
use crate::times::Clock;

/// A stripe's fetched streams, by column and kind.
pub struct Streams {
    pub compression: Compression,
    pub footer: StripeFooter,
    pub stored: HashMap<(usize, i32), Bytes>,
}

enum Values {
    Booleans(Bits),
    Integers(Runs),
    Floats(Input),
    Texts { lengths: Runs, bytes: Input },
    Labels { keys: Runs, labels: ArrayRef },
    Decimals { digits: Input, scales: Runs, scale: i8 },
    Times { seconds: Runs, nanos: Runs, clock: Clock },
    Lists { lengths: Runs },
    Members,
    Cases { tags: Runs },
}

pub struct Column {
    data_type: DataType,
    present: Option<Bits>,
    values: Values,
    inner: Vec<Column>,
}

impl Column {
    /// The column with the id `next`, which is moved past it and all inside it.
    pub fn new(streams: &Streams, next: &mut usize, data_type: &DataType) -> Result<Self> {
        use DataType as T;
        let id = std::mem::replace(next, *next + 1);
        let encoding = streams.footer.columns.get(id).filter(|it| Encoding::is_valid(it.kind.unwrap_or(0)));
        let encoding = encoding.ok_or_else(|| Error::damaged("the stripe gives no known encoding for the column"))?;
        let input = |kind| {
            Input::new(streams.compression.clone(), streams.stored.get(&(id, kind)).cloned().unwrap_or_default())
        };
        let scheme = if matches!(encoding.kind(), Encoding::Direct | Encoding::Dictionary) {
            Scheme::Version1
        } else {
            Scheme::Version2
        };
        let (signed, unsigned) =
            (|kind| Runs::new(input(kind), scheme, true), |kind| Runs::new(input(kind), scheme, false));
        let values = match data_type {
            T::Boolean => Values::Booleans(Bits::new(input(DATA))),
            T::Int8 => Values::Integers(Runs::new(input(DATA), Scheme::Bytes, true)),
            T::Float32 | T::Float64 => Values::Floats(input(DATA)),
            T::Utf8 | T::Binary if matches!(encoding.kind(), Encoding::Dictionary | Encoding::DictionaryV2) => {
                let labels = texts(
                    &mut unsigned(LENGTH),
                    &mut input(DICTIONARY_DATA),
                    encoding.dictionary_size() as usize,
                    data_type,
                )?;
                Values::Labels { keys: unsigned(DATA), labels }
            }
            T::Utf8 | T::Binary => Values::Texts { lengths: unsigned(LENGTH), bytes: input(DATA) },
            T::Decimal128(_, scale) => {
                Values::Decimals { digits: input(DATA), scales: signed(SECONDARY), scale: *scale }
            }
            T::Timestamp(unit, zone) => {
                let clock = Clock::new(*unit, streams.footer.writer_timezone.as_deref().filter(|_| zone.is_none()))?;
                Values::Times { seconds: signed(DATA), nanos: unsigned(SECONDARY), clock }
            }
            T::List(_) | T::Map(..) => Values::Lists { lengths: unsigned(LENGTH) },
            T::Struct(_) => Values::Members,
            T::Union(..) => Values::Cases { tags: Runs::new(input(DATA), Scheme::Bytes, true) },
            _ => Values::Integers(signed(DATA)),
        };
        let present =
            streams.stored.get(&(id, PRESENT)).filter(|bytes| !bytes.is_empty()).map(|_| Bits::new(input(PRESENT)));
        let inner = inner_columns(data_type).into_iter().map(|field| Self::new(streams, next, field.data_type()));
        Ok(Self { data_type: data_type.clone(), present, values, inner: inner.collect::<Result<_>>()? })
    }

    pub fn read(&mut self, rows: usize) -> Result<ArrayRef> {
        let nulls = self.present.as_mut().map(|present| present.take(rows)).transpose()?;
        let nulls = nulls.map(NullBuffer::new).filter(|nulls| nulls.null_count() > 0);
        let count = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
        if let (Values::Cases { tags }, DataType::Union(fields, _)) = (&mut self.values, &self.data_type) {
            let mut tags = tags.take(count)?.into_iter();
            let is_present = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            let tags: Vec<Option<i8>> =
                (0..rows).map(|row| is_present(row).then(|| tags.next().unwrap_or(0) as i8)).collect();
            let case = |(column, case): (&mut Self, i8)| {
                let own: NullBuffer = tags.iter().map(|tag| *tag == Some(case)).collect();
                spread(&column.read(rows - own.null_count())?, own)
            };
            let cases = self.inner.iter_mut().zip(0..).map(case).collect::<Result<_>>()?;
            // A union has no null of its own, so a missing one is a null of the first case.
            return Ok(Arc::new(UnionArray::try_new(
                fields.clone(),
                tags.iter().map(|tag| tag.unwrap_or(0)).collect(),
                None,
                cases,
            )?));
        }
        let dense = self.dense(count)?;
        nulls.map_or_else(|| Ok(dense.clone()), |nulls| spread(&dense, nulls))
    }

    fn dense(&mut self, count: usize) -> Result<ArrayRef> {
        let (data_type, width) = (&self.data_type, self.data_type.primitive_width().unwrap_or(8));
        let integers = |values: Vec<i64>| {
            let narrow = cast_exact(&(Arc::new(Int64Array::from(values)) as ArrayRef), &integer_type(width, true));
            reinterpret(&narrow.map_err(|error| Error::damaged(error.cause()))?, data_type)
        };
        let mut inner = |count| self.inner.iter_mut().map(|column| column.read(count)).collect::<Result<Vec<_>>>();
        let members = |data_type: &DataType, members: Vec<ArrayRef>, count| match data_type {
            DataType::Struct(fields) => {
                Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), members, None, count)?) as ArrayRef)
            }
            _ => Err(Error::damaged("a column's type does not match its streams")),
        };
        let data = ArrayData::builder(data_type.clone()).len(count);
        match &mut self.values {
            Values::Booleans(bits) => Ok(Arc::new(BooleanArray::new(bits.take(count)?, None))),
            Values::Integers(runs) => integers(runs.take(count)?),
            Values::Floats(bytes) => {
                Ok(make_array(data.add_buffer(Buffer::from_slice_ref(bytes.take(count * width)?)).build()?))
            }
            Values::Texts { lengths, bytes } => texts(lengths, bytes, count, data_type),
            Values::Labels { keys, labels } => {
                let keys = keys.take(count)?;
                if keys.iter().any(|key| *key as usize >= labels.len()) {
                    return Err(Error::damaged("a row refers to a value that the dictionary lacks"));
                }
                Ok(take(labels, &Int64Array::from(keys), None)?)
            }
            Values::Decimals { digits, scales, scale } => {
                let values =
                    scales.take(count)?.into_iter().map(|own| rescaled(unzigzag(digits.varint()?), own, *scale));
                Ok(Arc::new(
                    Decimal128Array::from(values.collect::<Result<Vec<_>>>()?).with_data_type(data_type.clone()),
                ))
            }
            Values::Times { seconds, nanos, clock } => {
                let pairs = seconds.take(count)?.into_iter().zip(nanos.take(count)?);
                integers(pairs.map(|(seconds, nanos)| clock.decode(seconds, nanos)).collect::<Result<_>>()?)
            }
            Values::Lists { lengths } => {
                let (offsets, total) = offsets(lengths, count)?;
                let items = match data_type {
                    DataType::Map(entries, _) => members(entries.data_type(), inner(total)?, total)?,
                    _ => inner(total)?.remove(0),
                };
                Ok(make_array(data.add_buffer(offsets).add_child_data(items.to_data()).build()?))
            }
            Values::Members | Values::Cases { .. } => members(data_type, inner(count)?, count),
        }
    }
}

/// Arrow's offsets for the next `count` lengths, and their total.
fn offsets(lengths: &mut Runs, count: usize) -> Result<(Buffer, usize)> {
    let (lengths, mut offsets) = (lengths.take(count)?, vec![0i32]);
    let total = lengths.iter().try_fold(0i32, |end, length| {
        let end = end.checked_add_unsigned(u32::try_from(*length).ok()?)?;
        offsets.push(end);
        Some(end)
    });
    let total = total
        .ok_or_else(|| Error::refused("one batch of rows holds more than 2 GB").help("pass a smaller `--memory`"))?;
    Ok((Buffer::from_vec(offsets), total as usize))
}

fn texts(lengths: &mut Runs, bytes: &mut Input, count: usize, data_type: &DataType) -> Result<ArrayRef> {
    let (offsets, total) = offsets(lengths, count)?;
    let buffers = vec![offsets, Buffer::from_slice_ref(bytes.take(total)?)];
    Ok(make_array(ArrayData::builder(data_type.clone()).len(count).buffers(buffers).build()?))
}

fn rescaled(digits: i128, from: i64, to: i8) -> Result<i128> {
    let factor = u32::try_from(from.abs_diff(to.into())).ok().and_then(|places| 10i128.checked_pow(places));
    let value = factor.and_then(|factor| {
        if from <= to.into() { digits.checked_mul(factor) } else { (digits % factor == 0).then(|| digits / factor) }
    });
    value.ok_or_else(|| Error::refused(format!("the decimal {digits}e-{from} does not fit its column's {to} places")))
}

/// One value per row, from one per row that is not null.
fn spread(dense: &ArrayRef, nulls: NullBuffer) -> Result<ArrayRef> {
    let mut places = vec![0; nulls.len()];
    nulls.valid_indices().zip(0..).for_each(|(row, place)| places[row] = place);
    Ok(take(dense, &UInt32Array::new(places.into(), Some(nulls)), None)?)
}
