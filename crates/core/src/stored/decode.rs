//! Stored bytes to Arrow.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, AsArray, BooleanArray, FixedSizeBinaryArray, FixedSizeListArray, Int64Array, StringBuilder,
    StructArray, make_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, MutableBuffer};
use arrow::datatypes::{DataType, Field, Int64Type};
use chrono::NaiveDate;

use super::{ByteOrder, Padding, StoredType, bytes_to_text, fields_of, months_in, time_scale, to_native};
use crate::values::cast_exact;
use crate::{Error, Result};

impl StoredType {
    /// Decodes `count` values of a fixed-size type. Aligned numbers in the machine's byte order are not copied.
    pub fn decode(&self, bytes: Buffer, count: usize) -> Result<ArrayRef> {
        let width = self.fixed_size()?;
        if count.checked_mul(width) != Some(bytes.len()) {
            return Err(Error::damaged(format!("{} bytes cannot hold {count} values of {width} bytes", bytes.len())));
        }
        let cells = || (0..count).map(|cell| &bytes[cell * width..][..width]);
        Ok(match self {
            Self::Bool => Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(count, |at| bytes[at] != 0), None)),
            Self::Int { order, .. } | Self::Float { order, .. } => numbers(self.data_type(), bytes, width, *order)?,
            Self::Complex { order, .. } => Self::complex_parts(width, *order).decode(bytes, count)?,
            Self::Time { unit, span, order } => times(&numbers(DataType::Int64, bytes, width, *order)?, unit, *span)?,
            Self::Char => texts(cells().map(|cell| Ok(bytes_to_text(Padding::Zeros.trim(cell)))))?,
            Self::FixedText { padding, .. } => texts(cells().map(|cell| Ok(bytes_to_text(padding.trim(cell)))))?,
            Self::Utf32 { order, .. } => texts(cells().map(|cell| utf32(cell, *order)))?,
            Self::Opaque { .. } => Arc::new(FixedSizeBinaryArray::try_new_with_len(width as i32, bytes, None, count)?),
            Self::Enum { base, .. } => base.decode(bytes, count)?,
            Self::Compound { members, .. } => {
                let columns = members.iter().map(|member| {
                    let span = member.offset..member.offset + member.stored.fixed_size()?;
                    if span.end > width {
                        return Err(Error::damaged(format!("the member `{}` lies outside its compound", member.name)));
                    }
                    let mut column = MutableBuffer::new(count * span.len());
                    cells().for_each(|cell| column.extend_from_slice(&cell[span.clone()]));
                    member.stored.decode(column.into(), count)
                });
                Arc::new(StructArray::try_new_with_length(
                    fields_of(members),
                    columns.collect::<Result<_>>()?,
                    None,
                    count,
                )?)
            }
            Self::Array { shape, element } => {
                let flat = element.decode(bytes, count * shape.iter().product::<u64>() as usize)?;
                Self::nest(flat, shape, count)?
            }
            Self::Text { .. } | Self::Binary | Self::List { .. } | Self::Reference => unreachable!("they have no size"),
        })
    }

    /// Groups the flat elements of `count` values of a [`StoredType::Array`] of this `shape`.
    pub fn nest(flat: ArrayRef, shape: &[u64], count: usize) -> Result<ArrayRef> {
        (0..shape.len()).rev().try_fold(flat, |inner, axis| {
            let item = Arc::new(Field::new_list_field(inner.data_type().clone(), true));
            let lists = count * shape[..axis].iter().product::<u64>() as usize;
            Ok(Arc::new(FixedSizeListArray::try_new_with_length(item, shape[axis] as i32, inner, None, lists)?)
                as ArrayRef)
        })
    }
}

impl Padding {
    /// The text in a padded field.
    pub fn trim(self, field: &[u8]) -> &[u8] {
        let after_last = |pad: u8| field.iter().rposition(|&byte| byte != pad && byte != 0).map_or(0, |last| last + 1);
        &field[..match self {
            Self::Zeros => after_last(0),
            Self::Spaces => after_last(b' '),
            Self::Terminated => field.iter().position(|&byte| byte == 0).unwrap_or(field.len()),
        }]
    }
}

fn numbers(data_type: DataType, mut bytes: Buffer, width: usize, order: ByteOrder) -> Result<ArrayRef> {
    if !order.is_native() {
        let mut owned = bytes.into_mutable().unwrap_or_else(|shared| shared.to_vec().into());
        to_native(&mut owned, width, order);
        bytes = owned.into();
    }
    let data = ArrayData::builder(data_type).len(bytes.len() / width).add_buffer(bytes).align_buffers(true);
    Ok(make_array(data.build()?))
}

fn times(counts: &ArrayRef, unit: &str, span: bool) -> Result<ArrayRef> {
    let (data_type, ticks) = time_scale(unit, span);
    let first_day = |count: i64| {
        let months = count.checked_mul(months_in(unit))?;
        let year = i32::try_from(1970 + months.div_euclid(12)).ok()?;
        Some(i64::from(NaiveDate::from_ymd_opt(year, months.rem_euclid(12) as u32 + 1, 1)?.to_epoch_days()))
    };
    let scale = |count: i64| {
        let scaled = if ticks == 0 { first_day(count) } else { count.checked_mul(ticks) };
        scaled.ok_or_else(|| Error::refused(format!("the time {count} [{unit}] is out of range")))
    };
    let counts = counts.as_primitive::<Int64Type>().values().iter();
    let scaled: Int64Array =
        counts.map(|&count| (count != i64::MIN).then(|| scale(count)).transpose()).collect::<Result<_>>()?;
    let whole = if data_type == DataType::Date32 { DataType::Int32 } else { DataType::Int64 };
    crate::values::reinterpret(&cast_exact(&(Arc::new(scaled) as ArrayRef), &whole)?, &data_type)
}

fn texts<T: AsRef<str>>(values: impl Iterator<Item = Result<T>>) -> Result<ArrayRef> {
    let mut builder = StringBuilder::new();
    for value in values {
        builder.append_value(value?);
    }
    Ok(Arc::new(builder.finish()))
}

fn utf32(cell: &[u8], order: ByteOrder) -> Result<String> {
    let code =
        |bytes: &[u8; 4]| if order == ByteOrder::Big { u32::from_be_bytes(*bytes) } else { u32::from_le_bytes(*bytes) };
    let character =
        |code: u32| char::from_u32(code).ok_or_else(|| Error::damaged(format!("{code:#x} is not a character")));
    let mut text: String = cell.as_chunks().0.iter().map(code).map(character).collect::<Result<_>>()?;
    text.truncate(text.trim_end_matches('\0').len());
    Ok(text)
}
