//! Comparisons of a column with a constant on vector instructions. Arrow's own are built for the oldest processors,
//! and order NaN and the two zeros first, which columns here do not need.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{ArrowPrimitiveType, Float64Type, Int64Type};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, ColumnarValue, Expr, LogicalPlan, Operator, Volatility, create_udf};
use tabgrid_engine::bits_where;

/// Rewrites the filters that stand right on a table, whose floats hold no NaN. The plan is already optimised,
/// so its scans keep the conditions in the form that they prune by.
pub(crate) fn in_filters(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up(|node| match &node {
        LogicalPlan::Filter(filter) if matches!(filter.input.as_ref(), LogicalPlan::TableScan(_)) => {
            node.map_expressions(in_expression)
        }
        _ => Ok(Transformed::no(node)),
    });
    Ok(rewritten?.data)
}

/// Rewrites an expression whose columns hold no NaN.
pub(crate) fn in_expression(expression: Expr) -> Result<Transformed<Expr>> {
    expression.transform_up(|part| Ok(replacement(&part).map_or(Transformed::no(part), Transformed::yes)))
}

fn replacement(part: &Expr) -> Option<Expr> {
    let Expr::BinaryExpr(BinaryExpr {
        left,
        op: op @ (Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq),
        right,
    }) = part
    else {
        return None;
    };
    match (left.as_ref(), right.as_ref()) {
        (Expr::Column(_), Expr::Literal(ScalarValue::Int64(Some(bound)), _)) => {
            Some(call::<Int64Type>(left, *op, *bound))
        }
        (Expr::Column(_), Expr::Literal(ScalarValue::Float64(Some(bound)), _)) if !bound.is_nan() => {
            Some(call::<Float64Type>(left, *op, *bound))
        }
        _ => None,
    }
}

fn call<T: ArrowPrimitiveType>(column: &Expr, operator: Operator, bound: T::Native) -> Expr {
    let body = move |arguments: &[ColumnarValue]| {
        let values = ColumnarValue::values_to_arrays(arguments)?.remove(0);
        let answers =
            BooleanArray::new(compare(values.as_primitive::<T>().values(), operator, bound), values.nulls().cloned());
        Ok(ColumnarValue::from(Arc::new(answers) as ArrayRef))
    };
    let (name, answer) = (format!("is {operator} {bound:?}"), datafusion::arrow::datatypes::DataType::Boolean);
    create_udf(&name, vec![T::DATA_TYPE], answer, Volatility::Immutable, Arc::new(body)).call(vec![column.clone()])
}

fn compare<T: Copy + PartialOrd>(values: &[T], operator: Operator, bound: T) -> BooleanBuffer {
    match operator {
        Operator::Lt => bits_where(values, move |value| value < bound),
        Operator::LtEq => bits_where(values, move |value| value <= bound),
        Operator::Gt => bits_where(values, move |value| value > bound),
        _ => bits_where(values, move |value| value >= bound),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bit_is_the_plain_comparison() {
        let plain = [
            (Operator::Lt, f64::lt as fn(&f64, &f64) -> bool),
            (Operator::LtEq, f64::le),
            (Operator::Gt, f64::gt),
            (Operator::GtEq, f64::ge),
        ];
        for (length, (operator, holds)) in [1, 63, 64, 200].into_iter().flat_map(|length| plain.map(|it| (length, it)))
        {
            let values: Vec<f64> = (0..length).map(|at| -f64::from(at * 7 % 5 - 2)).collect();
            let bits = compare(&values, operator, 0.0);
            assert!(bits.iter().eq(values.iter().map(|value| holds(value, &0.0))), "{operator} on {length} values");
        }
    }
}
