//! The functions that stand in for DataFusion's own operators where those mean something else.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Datum};
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{ColumnarValue, Expr, Operator, Volatility, create_udf};
use tabgrid_core::Error;
use tabgrid_engine::without_nans;

use crate::errors::theirs;

/// `value`, of this float type, or null where it is NaN.
pub(crate) fn unless_nan(value: Expr, data_type: &DataType) -> Expr {
    let body = |arguments: &[ColumnarValue]| Ok(without_nans(&ColumnarValue::values_to_arrays(arguments)?[0]).into());
    create_udf("unless_nan", vec![data_type.clone()], data_type.clone(), Volatility::Immutable, Arc::new(body))
        .call(vec![value])
}

/// `left operator right` on two values of the integer type `wide`, or an error where the result does not fit it.
pub(crate) fn checked(operator: Operator, left: Expr, right: Expr, wide: &DataType) -> Expr {
    type Kernel = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, datafusion::arrow::error::ArrowError>;
    let (name, kernel): (_, Kernel) = match operator {
        Operator::Plus => ("checked_add", numeric::add),
        Operator::Minus => ("checked_sub", numeric::sub),
        _ => ("checked_mul", numeric::mul),
    };
    let body = move |arguments: &[ColumnarValue]| {
        let arrays = ColumnarValue::values_to_arrays(arguments)?;
        let overflow = |why| theirs(Error::refused(why).help("cast one side to DOUBLE or DECIMAL(38, 0)"));
        kernel(&arrays[0], &arrays[1]).map(ColumnarValue::from).map_err(overflow)
    };
    create_udf(name, vec![wide.clone(); 2], wide.clone(), Volatility::Immutable, Arc::new(body)).call(vec![left, right])
}
