//! Copies values of any length. Short ones are copied as one fixed block, without a call, and the next value
//! overwrites the excess.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, OffsetSizeTrait, StringArray, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};

use crate::{Error, Result};

/// The size of that block. So many bytes must follow the start of a value for it to be copied so.
pub const SHORT_BYTES: usize = 32;

/// Refuses a batch with more bytes of text than offsets of this type can count.
pub fn check_offset<O: OffsetSizeTrait>(bytes: usize) -> Result<()> {
    if bytes > O::MAX_OFFSET {
        return Err(Error::refused("one batch of rows holds more than 2 GB of text").help("pass a smaller `--memory`"));
    }
    Ok(())
}

/// Appends `text[span]`.
#[inline(always)]
pub fn append_span(out: &mut Vec<u8>, text: &[u8], span: Range<usize>) {
    let (start, length) = (out.len(), span.end.wrapping_sub(span.start));
    match (text[span.start..].first_chunk::<SHORT_BYTES>(), out.spare_capacity_mut().first_chunk_mut::<SHORT_BYTES>()) {
        (Some(block), Some(room)) if length <= SHORT_BYTES => {
            room.write_copy_of_slice(block);
            // SAFETY: at least `length` spare bytes were just initialised.
            unsafe { out.set_len(start + length) };
        }
        _ => out.extend_from_slice(&text[span]),
    }
}

/// Appends the values at `positions` of those that lie end to end in `bytes` to `out`, and their ends to `ends`.
/// It panics on a position or an offset that is out of range.
pub fn gather_bytes<O: OffsetSizeTrait>(
    (offsets, bytes): (&[O], &[u8]),
    positions: &[u32],
    (ends, out): (&mut Vec<O>, &mut Vec<u8>),
) -> Result<()> {
    let (mut end, known) = (out.len(), ends.len());
    ends.extend(positions.iter().map(|position| {
        let span = &offsets[*position as usize..*position as usize + 2];
        end = end.saturating_add(span[1].as_usize().wrapping_sub(span[0].as_usize()));
        O::usize_as(end)
    }));
    check_offset::<O>(end)?;
    let mut at = out.len();
    out.reserve(end - at + SHORT_BYTES);
    for (position, next) in positions.iter().zip(&ends[known..]) {
        let (source, length) = (&bytes[offsets[*position as usize].as_usize()..], next.as_usize() - at);
        // SAFETY: the ends rise to `end`, and the room just reserved reaches a block past that.
        unsafe {
            let to = out.as_mut_ptr().add(at);
            match source.first_chunk::<SHORT_BYTES>() {
                Some(block) if length <= SHORT_BYTES => to.cast::<[u8; SHORT_BYTES]>().write(*block),
                _ => to.copy_from_nonoverlapping(source[..length].as_ptr(), length),
            }
        }
        at += length;
    }
    // SAFETY: the loop has written every byte up to `end`.
    unsafe { out.set_len(end) };
    Ok(())
}

/// Arrow's `take`, which is quicker here for text.
pub fn take(values: &ArrayRef, positions: &UInt32Array) -> Result<ArrayRef> {
    let Some(texts) = values.as_string_opt::<i32>().filter(|_| positions.null_count() == 0) else {
        return Ok(arrow::compute::take(values, positions, None)?);
    };
    let (mut ends, mut bytes, positions) = (vec![0], Vec::new(), positions.values());
    gather_bytes((texts.value_offsets(), texts.value_data()), positions, (&mut ends, &mut bytes))?;
    let nulls =
        texts.nulls().map(|nulls| positions.iter().map(|at| nulls.is_valid(*at as usize)).collect::<NullBuffer>());
    // SAFETY: the offsets rise from zero to the length of the bytes, and each value is a whole one of `texts`.
    Ok(Arc::new(unsafe { StringArray::new_unchecked(OffsetBuffer::new_unchecked(ends.into()), bytes.into(), nulls) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_of_every_length_are_those_that_arrow_takes() {
        let texts: StringArray = (0..70).map(|length| (length % 9 != 4).then(|| "é".repeat(length % 40))).collect();
        let texts = (Arc::new(texts) as ArrayRef).slice(3, 40);
        let positions: UInt32Array = (0..200).map(|n| n * 7 % 40).collect();
        let taken = take(&texts, &positions).unwrap();
        taken.to_data().validate_full().unwrap();
        assert_eq!(&taken, &arrow::compute::take(&texts, &positions, None).unwrap());
    }
}
