//! What stored bounds can tell about a condition whose types DataFusion has already coerced.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use tabgrid_core::values::plain_type;
use tabgrid_core::{Comparison, Predicate};
use tabgrid_engine::common_type;

/// A predicate on the columns of `schema` that every row which meets `condition` meets too.
pub(crate) fn predicate(condition: &Expr, schema: &Schema) -> Predicate {
    let compare = |left: &Expr, operator: Operator, right: &Expr| {
        let either_way =
            comparison(left, operator, right, schema).or_else(|| comparison(right, operator.swap()?, left, schema));
        either_way.unwrap_or(Predicate::UNKNOWN)
    };
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            Predicate::All(vec![predicate(left, schema), predicate(right, schema)])
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Predicate::Any(vec![predicate(left, schema), predicate(right, schema)])
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => compare(left, *op, right),
        Expr::Between(it) if !it.negated => Predicate::All(vec![
            compare(&it.expr, Operator::GtEq, &it.low),
            compare(&it.expr, Operator::LtEq, &it.high),
        ]),
        Expr::InList(it) if it.negated => {
            Predicate::All(it.list.iter().map(|item| compare(&it.expr, Operator::NotEq, item)).collect())
        }
        Expr::InList(it) => Predicate::Any(it.list.iter().map(|item| compare(&it.expr, Operator::Eq, item)).collect()),
        Expr::Column(_) => compare(condition, Operator::Eq, &datafusion::logical_expr::lit(true)),
        _ => Predicate::UNKNOWN,
    }
}

fn comparison(column: &Expr, operator: Operator, value: &Expr, schema: &Schema) -> Option<Predicate> {
    let (column, seen_as) = match column {
        Expr::Cast(cast) => (cast.expr.as_ref(), Some(cast.field.data_type())),
        plain => (plain, None),
    };
    let (Expr::Column(column), Expr::Literal(value, _)) = (column, value) else { return None };
    let (column, field) = schema.column_with_name(&column.name)?;
    // Only a cast that widens keeps the order and the identity of values.
    let widens = |to: &DataType| {
        common_type(plain_type(field.data_type()), plain_type(to))
            .is_some_and(|common| common == *plain_type(to) || (common.is_string() && plain_type(to).is_string()))
    };
    let comparison = match operator {
        Operator::Eq => Comparison::Equal,
        Operator::NotEq => Comparison::NotEqual,
        Operator::Lt => Comparison::Less,
        Operator::LtEq => Comparison::AtMost,
        Operator::Gt => Comparison::Greater,
        Operator::GtEq => Comparison::AtLeast,
        _ => return None,
    };
    seen_as.is_none_or(widens).then_some(Predicate::Compare { column, comparison, value: value.to_array().ok()? })
}
