//! A condition simple enough to hold against stored bounds. It only ever rules rows out.

use arrow::array::{Array, ArrayRef, BooleanArray, Scalar};
use arrow::compute::kernels::cmp;
use arrow::datatypes::DataType;

use crate::values::{cast_exact, cast_lossy};
use crate::{Result, Statistics};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// A condition on a table's columns, by position. A null or NaN matches no comparison.
#[derive(Clone, Debug)]
pub enum Predicate {
    /// `value` is an array of one.
    Compare {
        column: usize,
        comparison: Comparison,
        value: ArrayRef,
    },
    /// With no members it is always true, which also stands for a condition that cannot be expressed.
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
}

impl Predicate {
    pub const UNKNOWN: Self = Self::All(Vec::new());

    /// The same condition over other positions. A column that `to` does not map rules nothing out.
    #[must_use]
    pub fn moved(&self, to: &dyn Fn(usize) -> Option<usize>) -> Self {
        let each = |members: &[Self]| members.iter().map(|member| member.moved(to)).collect();
        match self {
            Self::Compare { column, comparison, value } => to(*column).map_or(Self::UNKNOWN, |column| Self::Compare {
                column,
                comparison: *comparison,
                value: value.clone(),
            }),
            Self::All(members) => Self::All(each(members)),
            Self::Any(members) => Self::Any(each(members)),
        }
    }

    /// For each of `count` blocks of rows, whether any row in it could match.
    pub fn may_match(&self, count: usize, bounds: &dyn Fn(usize) -> Result<Option<Statistics>>) -> Result<Vec<bool>> {
        let (members, all) = match self {
            Self::Compare { column, comparison, value } => {
                let known = bounds(*column)?.and_then(|bounds| ruled_out(&bounds, *comparison, value).ok());
                return Ok(known.map_or_else(|| vec![true; count], |out| out.into_iter().map(|out| !out).collect()));
            }
            Self::All(members) => (members, true),
            Self::Any(members) => (members, false),
        };
        members.iter().try_fold(vec![all; count], |so_far, member| {
            let pairs = so_far.into_iter().zip(member.may_match(count, bounds)?);
            Ok(pairs.map(|(a, b)| if all { a && b } else { a || b }).collect())
        })
    }
}

fn ruled_out(bounds: &Statistics, comparison: Comparison, value: &ArrayRef) -> Result<Vec<bool>> {
    let value = Scalar::new(plain_order(&cast_exact(value, bounds.min.data_type())?)?);
    let (min, max) = (plain_order(&bounds.min)?, plain_order(&bounds.max)?);
    let certain = |answers: BooleanArray| answers.iter().map(|answer| answer == Some(true)).collect::<Vec<_>>();
    let both =
        |a, b, join: fn(bool, bool) -> bool| certain(a).into_iter().zip(certain(b)).map(|(a, b)| join(a, b)).collect();
    Ok(match comparison {
        Comparison::Equal => both(cmp::gt(&min, &value)?, cmp::lt(&max, &value)?, |a, b| a || b),
        Comparison::NotEqual => both(cmp::eq(&min, &value)?, cmp::eq(&max, &value)?, |a, b| a && b),
        Comparison::Less => certain(cmp::gt_eq(&min, &value)?),
        Comparison::AtMost => certain(cmp::gt(&min, &value)?),
        Comparison::Greater => certain(cmp::lt_eq(&max, &value)?),
        Comparison::AtLeast => certain(cmp::lt(&max, &value)?),
    })
}

/// Arrow orders floats totally. Here the two zeros are equal, and a NaN bound says nothing.
fn plain_order(values: &ArrayRef) -> Result<ArrayRef> {
    use arrow::array::AsArray;
    use arrow::datatypes::Float64Type;
    if !values.data_type().is_floating() {
        return Ok(values.clone());
    }
    let wide = cast_lossy(values, &DataType::Float64)?;
    let plain = wide.as_primitive::<Float64Type>().unary_opt::<_, Float64Type>(|x| (!x.is_nan()).then_some(x + 0.0));
    Ok(std::sync::Arc::new(plain))
}

impl Statistics {
    /// The statistics of blocks in each of which the column has one value.
    pub fn of_constants(values: ArrayRef) -> Self {
        let (exact, unknown) =
            (BooleanArray::from(vec![true; values.len()]), arrow::array::UInt64Array::new_null(values.len()));
        Self {
            min: values.clone(),
            max: values,
            min_exact: exact.clone(),
            max_exact: exact,
            nulls: unknown.clone(),
            nans: unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Float64Array, Int64Array};

    use super::*;

    fn kept(values: &[Option<f64>], comparison: Comparison, value: ArrayRef) -> Vec<bool> {
        let bounds = Statistics::of_constants(Arc::new(Float64Array::from(values.to_vec())));
        Predicate::Compare { column: 0, comparison, value }
            .may_match(values.len(), &|_| Ok(Some(bounds.clone())))
            .unwrap()
    }

    #[test]
    fn only_a_known_bound_rules_a_block_out() {
        let values = [Some(-0.0), Some(1.0), Some(f64::NAN), None];
        assert_eq!(kept(&values, Comparison::Equal, Arc::new(Int64Array::from(vec![0]))), [true, false, true, true]);
        assert_eq!(kept(&values, Comparison::Greater, Arc::new(Int64Array::from(vec![0]))), [false, true, true, true]);
    }
}
