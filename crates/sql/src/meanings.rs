//! Rewrites a plan or an expression, before DataFusion coerces its types, so that it means what tabgrid's SQL does.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, Projection, cast, lit};
use tabgrid_core::values::plain_type;

use crate::functions::{checked, unless_nan};

/// Holds any sum of 64-bit integers.
const HUGE: DataType = DataType::Decimal128(38, 0);

pub(crate) fn of_plan(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|node| {
        let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
        let node = node.recompute_schema()?;
        let before = node.schema().clone();
        let sums = matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_));
        let node = node.map_expressions(|expression| {
            let name = names.save(&expression);
            Ok(rewrite(expression, &schema)?.update_data(|rewritten| name.restore(rewritten)))
        })?;
        let node = node.data.recompute_schema()?;
        Ok(Transformed::yes(if sums { narrow_sums(node, &before)? } else { node }))
    });
    Ok(rewritten?.data)
}

pub(crate) fn of_expression(expression: Expr, schema: &DFSchema) -> Result<Expr> {
    Ok(rewrite(expression, schema)?.data)
}

/// Casts sums that were taken in [`HUGE`] back to their integer type, which fails if one does not fit.
fn narrow_sums(node: LogicalPlan, before: &DFSchema) -> Result<LogicalPlan> {
    let pairs = || node.schema().iter().zip(before.fields());
    let was_widened = |now: &DataType, before: &DataType| *now == HUGE && before.is_integer();
    if !pairs().any(|((_, now), before)| was_widened(now.data_type(), before.data_type())) {
        return Ok(node);
    }
    let columns = pairs().map(|((table, now), before)| match Expr::Column((table, now).into()) {
        column if was_widened(now.data_type(), before.data_type()) => {
            cast(column, before.data_type().clone()).alias_qualified(table.cloned(), now.name())
        }
        column => column,
    });
    Ok(LogicalPlan::Projection(Projection::try_new(columns.collect(), Arc::new(node))?))
}

fn rewrite(expression: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    // What has no type here is left for DataFusion to report.
    let type_of = |expression: &Expr| expression.get_type(schema).map_or(DataType::Null, |it| plain_type(&it).clone());
    let widen_sum = |name: &str, arguments: &mut [Expr]| {
        if let ("sum", [only]) = (name, arguments)
            && matches!(type_of(only), DataType::Int64 | DataType::UInt64)
        {
            *only = cast(only.clone(), HUGE);
        }
    };
    expression.transform_up(|mut expression| {
        match &mut expression {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Operator::Plus | Operator::Minus | Operator::Multiply),
                right,
            }) => {
                if let Some(wide) = wide_integer([type_of(left), type_of(right)]) {
                    let [left, right] = [left, right].map(|side| cast(side.as_ref().clone(), wide.clone()));
                    expression = if wide == HUGE {
                        datafusion::logical_expr::binary_expr(left, *op, right)
                    } else {
                        checked(*op, left, right, &wide)
                    };
                }
            }
            Expr::Negative(inner) if wide_integer([type_of(inner), DataType::Int64]) == Some(DataType::Int64) => {
                expression = checked(
                    Operator::Minus,
                    lit(0i64),
                    cast(inner.as_ref().clone(), DataType::Int64),
                    &DataType::Int64,
                );
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.negate().is_some() => {
                compared(vec![left, right], &type_of)
            }
            Expr::Between(between) => compared(vec![&mut between.expr, &mut between.low, &mut between.high], &type_of),
            Expr::InList(list) => {
                compared(std::iter::once(list.expr.as_mut()).chain(&mut list.list).collect(), &type_of)
            }
            Expr::AggregateFunction(call) => widen_sum(call.func.name(), &mut call.params.args),
            Expr::WindowFunction(call) => widen_sum(call.fun.name(), &mut call.params.args),
            _ => return Ok(Transformed::no(expression)),
        }
        Ok(Transformed::yes(expression))
    })
}

/// The type that arithmetic on two integers is done in.
fn wide_integer(types: [DataType; 2]) -> Option<DataType> {
    types
        .iter()
        .all(DataType::is_integer)
        .then(|| if types.contains(&DataType::UInt64) { HUGE } else { DataType::Int64 })
}

/// Prepares values that are compared with each other. Columns lose their NaNs when they are read.
fn compared(mut sides: Vec<&mut Expr>, type_of: &dyn Fn(&Expr) -> DataType) {
    let is_literal = |side: &Expr| matches!(side, Expr::Literal(..));
    let narrow = sides
        .iter()
        .filter(|side| !is_literal(side))
        .map(|side| type_of(side))
        .find(|it| matches!(it, DataType::Float16 | DataType::Float32));
    for side in &mut sides {
        match (&**side, &narrow, type_of(side)) {
            (Expr::Literal(value, _), Some(narrow), own) if own.is_numeric() => {
                let is_finite = |it: &ScalarValue| matches!(it.cast_to(&DataType::Float64), Ok(ScalarValue::Float64(Some(x))) if x.is_finite());
                if let Some(rounded) = value.cast_to(narrow).ok().filter(is_finite) {
                    **side = lit(rounded);
                }
            }
            (Expr::Literal(..) | Expr::Column(_) | Expr::OuterReferenceColumn(..) | Expr::ScalarSubquery(_), ..) => {}
            (computed, _, own) if own.is_floating() => **side = unless_nan(computed.clone(), &own),
            _ => {}
        }
    }
}
