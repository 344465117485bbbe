//! Reads a run of rows from uncompressed flat columns, so that a batch of any size needs little memory.

use std::ops::Range;

use arrow::array::{ArrayData, ArrayRef, OffsetSizeTrait, make_array, new_empty_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Field};
use tabgrid_core::{Blob, Error, Result, ResultExt};

use super::Dictionaries;
use super::batch::{Layout, Selection};

pub fn is_flat(data_type: &DataType) -> bool {
    use DataType as T;
    data_type.is_primitive()
        || matches!(data_type, T::Boolean | T::Utf8 | T::LargeUtf8 | T::Binary | T::LargeBinary | T::Dictionary(..))
}

/// One array per distinct column.
pub fn read(
    selection: &Selection,
    layout: &Layout,
    dictionaries: &Dictionaries,
    rows: &Range<usize>,
) -> Result<Vec<ArrayRef>> {
    let mut buffers = Buffers { file: &*selection.file, ranges: layout.buffers.iter(), rows };
    let columns = selection.fields.iter().zip(&layout.nodes).map(|(field, node)| {
        if node.length() as u64 != layout.rows() {
            return Err(Error::damaged("the column has another length than its batch").in_variable(field.name()));
        }
        buffers.column(field, node.null_count() != 0, dictionaries).in_variable(field.name())
    });
    columns.collect()
}

struct Buffers<'a> {
    file: &'a dyn Blob,
    ranges: std::slice::Iter<'a, Range<u64>>,
    rows: &'a Range<usize>,
}

impl Buffers<'_> {
    /// Some bytes of the next buffer.
    fn next(&mut self, bytes: Range<usize>) -> Result<Buffer> {
        let holds = |range: &&Range<u64>| bytes.start <= bytes.end && bytes.end as u64 <= range.end - range.start;
        let range =
            self.ranges.next().filter(holds).ok_or_else(|| Error::damaged("a buffer is too short for its rows"))?;
        Ok(self.file.read(range.start + bytes.start as u64..range.start + bytes.end as u64)?.into())
    }

    fn bits(&mut self) -> Result<BooleanBuffer> {
        Ok(BooleanBuffer::new(
            self.next(self.rows.start / 8..self.rows.end.div_ceil(8))?,
            self.rows.start % 8,
            self.rows.len(),
        ))
    }

    fn fixed(&mut self, data_type: &DataType) -> Result<Buffer> {
        let width = data_type.primitive_width().unwrap_or(1);
        self.next(self.rows.start.saturating_mul(width)..self.rows.end.saturating_mul(width))
    }

    fn texts<O: OffsetSizeTrait + bytemuck::Pod>(&mut self) -> Result<Vec<Buffer>> {
        let stored = self.next(self.rows.start * size_of::<O>()..(self.rows.end + 1) * size_of::<O>())?;
        let mut offsets: Vec<O> = bytemuck::pod_collect_to_vec(&stored);
        let (first, last) = (offsets[0].as_usize(), offsets[self.rows.len()].as_usize());
        offsets.iter_mut().for_each(|offset| *offset = O::usize_as(offset.as_usize().wrapping_sub(first)));
        Ok(vec![ScalarBuffer::from(offsets).into_inner(), self.next(first..last)?])
    }

    fn column(&mut self, field: &Field, has_nulls: bool, dictionaries: &Dictionaries) -> Result<ArrayRef> {
        let nulls = if has_nulls { Some(NullBuffer::new(self.bits()?)) } else { self.ranges.next().and(None) };
        let data = ArrayData::builder(field.data_type().clone()).len(self.rows.len()).nulls(nulls).align_buffers(true);
        let data = match field.data_type() {
            DataType::Boolean => data.add_buffer(self.bits()?.sliced()),
            DataType::Utf8 | DataType::Binary => data.buffers(self.texts::<i32>()?),
            DataType::LargeUtf8 | DataType::LargeBinary => data.buffers(self.texts::<i64>()?),
            DataType::Dictionary(keys, values) => {
                #[expect(deprecated, reason = "the library's own reader has no other link to a dictionary either")]
                let labels = field.dict_id().and_then(|id| dictionaries.get(&id));
                // A column of nulls alone may come without its dictionary.
                data.add_buffer(self.fixed(keys)?)
                    .add_child_data(labels.map_or_else(|| new_empty_array(values).to_data(), |labels| labels.to_data()))
            }
            fixed => data.add_buffer(self.fixed(fixed)?),
        };
        Ok(make_array(data.build()?))
    }
}
