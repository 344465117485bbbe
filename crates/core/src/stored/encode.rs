//! Arrow to stored bytes.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::datatypes::{DataType, Int64Type};
use chrono::{Datelike, NaiveDate};

use super::{ByteOrder, Padding, StoredType, months_in, text_to_bytes, time_scale, to_native};
use crate::values::{cast_exact, ticks_of, to_text};
use crate::{Error, Result};

impl StoredType {
    /// The bytes of `values` in a fixed-size type. A value that it cannot hold is refused, a null too.
    /// Numbers in the machine's byte order are not copied.
    pub fn encode(&self, values: &ArrayRef) -> Result<Buffer> {
        let width = self.fixed_size()?;
        if values.logical_null_count() > 0 && !self.is_nullable() {
            return Err(Error::refused("this format has no way to mark a missing value here")
                .help("fill or drop the missing values, or choose a format that has nulls, such as Parquet"));
        }
        match self {
            Self::Complex { order, .. } => Self::complex_parts(width, *order).encode(values),
            Self::Enum { base, .. } => base.encode(values),
            Self::Compound { members, .. } => {
                let columns = values.as_struct_opt().filter(|records| records.num_columns() == members.len());
                let columns =
                    columns.ok_or_else(|| Error::refused("the values do not have the members of the compound"))?;
                let mut records = MutableBuffer::from_len_zeroed(values.len() * width);
                for (member, column) in members.iter().zip(columns.columns()) {
                    let size = member.stored.fixed_size()?.max(1);
                    let bytes =
                        member.stored.encode(column).map_err(|error| error.at(format!("member `{}`", member.name)))?;
                    for (record, value) in records.chunks_exact_mut(width.max(1)).zip(bytes.chunks_exact(size)) {
                        record[member.offset..][..size].copy_from_slice(value);
                    }
                }
                Ok(records.into())
            }
            Self::Array { shape, element } => element.encode(&Self::flatten(values, shape.len())?),
            _ => self.encode_plain(&cast_exact(values, &self.data_type())?, width),
        }
    }

    /// The flat elements of values of a [`StoredType::Array`] with `rank` dimensions.
    pub fn flatten(values: &ArrayRef, rank: usize) -> Result<ArrayRef> {
        (0..rank).try_fold(values.clone(), |outer, _| {
            let lists = outer.as_fixed_size_list_opt().filter(|lists| lists.null_count() == 0);
            Ok(lists.ok_or_else(|| Error::refused("the values are not all lists of one length"))?.values().clone())
        })
    }

    fn encode_plain(&self, values: &ArrayRef, width: usize) -> Result<Buffer> {
        let own_bytes = || {
            let data = values.to_data();
            data.buffers()[0].slice_with_length(data.offset() * width, values.len() * width)
        };
        let too_long = |text: &str, room: String| Error::refused(format!("`{text}` does not fit text of {room}"));
        match self {
            Self::Bool => Ok(values.as_boolean().values().iter().map(u8::from).collect::<Vec<_>>().into()),
            Self::Int { order, .. } | Self::Float { order, .. } => Ok(ordered(own_bytes(), width, *order)),
            Self::Time { unit, span, order } => Ok(ordered(counts(values, unit, *span)?.into(), width, *order)),
            Self::Char | Self::FixedText { .. } => fields(values, width, |text, field| {
                let bytes = text_to_bytes(text);
                if matches!(self, Self::FixedText { padding: Padding::Spaces, .. }) {
                    field.fill(b' ');
                }
                field
                    .get_mut(..bytes.len())
                    .ok_or_else(|| too_long(text, format!("{width} bytes")))?
                    .copy_from_slice(&bytes);
                Ok(())
            }),
            Self::Utf32 { chars, order } => {
                let native = fields(values, width, |text, field| {
                    let mut slots = field.as_chunks_mut().0.iter_mut();
                    text.chars().try_for_each(|character| {
                        *slots.next().ok_or_else(|| too_long(text, format!("{chars} characters")))? =
                            u32::from(character).to_ne_bytes();
                        Ok(())
                    })
                })?;
                Ok(ordered(native, 4, *order))
            }
            _ => Ok(own_bytes()),
        }
    }
}

fn ordered(native: Buffer, width: usize, order: ByteOrder) -> Buffer {
    if order.is_native() {
        return native;
    }
    let mut bytes = native.to_vec();
    to_native(&mut bytes, width, order);
    bytes.into()
}

fn fields(values: &ArrayRef, width: usize, write: impl Fn(&str, &mut [u8]) -> Result<()>) -> Result<Buffer> {
    let mut bytes = vec![0; values.len() * width];
    for (row, text) in values.as_string::<i32>().iter().enumerate() {
        write(text.unwrap_or_default(), &mut bytes[row * width..][..width])?;
    }
    Ok(bytes.into())
}

fn counts(values: &ArrayRef, unit: &str, span: bool) -> Result<Vec<i64>> {
    let per_unit = time_scale(unit, span).1;
    let whole_months = |days: i64| {
        let date = NaiveDate::from_epoch_days(i32::try_from(days).ok()?).filter(|date| date.day() == 1)?;
        Some(i64::from(date.year() - 1970) * 12 + i64::from(date.month0()))
    };
    let count = |tick: i64| {
        let (amount, step) = if per_unit == 0 { (whole_months(tick)?, months_in(unit)) } else { (tick, per_unit) };
        (amount % step == 0).then_some(amount / step)
    };
    let ticks = cast_exact(&ticks_of(values)?, &DataType::Int64)?;
    let each = ticks.as_primitive::<Int64Type>().iter().enumerate().map(|(row, tick)| {
        let uneven = || Error::refused(format!("{} is not a whole number of the unit `{unit}`", to_text(values, row)));
        tick.map_or(Ok(i64::MIN), |tick| count(tick).ok_or_else(uneven))
    });
    each.collect()
}
