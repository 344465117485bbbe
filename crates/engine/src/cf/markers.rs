//! Single values that mark a missing one, and nulls in their place.

use arrow::array::{Array, ArrayRef, BooleanArray, Scalar, downcast_primitive_array, make_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::{cmp, zip::zip};
use tabgrid_core::Result;

use crate::vector::bits_where;

/// Whether any of `values` that is not null equals the single value `wanted`.
pub(crate) fn occurs(values: &ArrayRef, wanted: &ArrayRef) -> Result<bool> {
    Ok((!&differs_from(values, wanted)?).set_indices().any(|row| values.is_valid(row)))
}

/// `values` with nulls in place of the single value `marker`.
pub(crate) fn nulls_for(values: &ArrayRef, marker: &ArrayRef) -> Result<ArrayRef> {
    let nulls = NullBuffer::union(values.nulls(), Some(&NullBuffer::new(differs_from(values, marker)?)));
    match nulls.filter(|nulls| nulls.null_count() > values.null_count()) {
        Some(nulls) => Ok(make_array(values.to_data().into_builder().nulls(Some(nulls)).build()?)),
        None => Ok(values.clone()),
    }
}

/// `values` with the single value `marker` in place of each null.
pub(crate) fn replace_nulls(values: &ArrayRef, marker: &ArrayRef) -> Result<ArrayRef> {
    let Some(nulls) = values.logical_nulls().filter(|nulls| nulls.null_count() > 0) else { return Ok(values.clone()) };
    Ok(zip(&BooleanArray::new(nulls.into_inner(), None), values, &Scalar::new(marker))?)
}

fn differs_from(values: &ArrayRef, fill: &ArrayRef) -> Result<BooleanBuffer> {
    /// Every NaN equals every other, and the two zeros are equal.
    #[allow(clippy::eq_op)]
    fn differ<T: PartialEq + Copy>(values: &[T], fill: T) -> BooleanBuffer {
        if fill == fill {
            bits_where(values, |value| value != fill)
        } else {
            bits_where(values, |value| value == value)
        }
    }
    let (all, one) = (values.as_ref(), fill.as_ref());
    Ok(downcast_primitive_array!(
        (all, one) => differ(all.values(), one.value(0)),
        _ => cmp::neq(values, &Scalar::new(fill))?.values().clone()
    ))
}
