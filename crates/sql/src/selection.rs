//! A query that only picks rows and columns of one text table is run as a selection, so that it keeps values as typed.

use datafusion::logical_expr::{Expr, FetchType, LogicalPlan};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use tabgrid_core::Context;
use tabgrid_engine::{Dataset, Query};

/// The `SELECT` of a query over one table.
fn single_select(statement: &Statement) -> Option<&ast::Select> {
    let Statement::Statement(statement) = statement else { return None };
    let ast::Statement::Query(query) = statement.as_ref() else { return None };
    query.body.as_select().filter(|it| matches!(&it.from[..], [only] if only.joins.is_empty()))
}

/// The columns that a query over one table groups by.
pub(crate) fn grouped_by(statement: &Statement) -> Vec<String> {
    let Some(ast::GroupByExpr::Expressions(keys, _)) = single_select(statement).map(|it| &it.group_by) else {
        return Vec::new();
    };
    let name = |key: &ast::Expr| if let ast::Expr::Identifier(name) = key { Some(name.value.clone()) } else { None };
    keys.iter().filter_map(name).collect()
}

/// The result of `plan` as a selection from `table`, if it is one.
pub(crate) fn as_selection(
    statement: &Statement,
    plan: &LogicalPlan,
    table: &Dataset,
    context: &Context,
) -> Option<Dataset> {
    let condition = single_select(statement)?.selection.as_ref().map(ToString::to_string);
    let (plan, slice) = match plan {
        LogicalPlan::Limit(limit) if limit.skip.is_none() => {
            let Ok(FetchType::Literal(rows)) = limit.get_fetch_type() else { return None };
            (limit.input.as_ref(), rows.map(|rows| format!(":{rows}")))
        }
        plan => (plan, None),
    };
    let LogicalPlan::Projection(projection) = plan else { return None };
    let read =
        if let LogicalPlan::Filter(filter) = projection.input.as_ref() { &filter.input } else { &projection.input };
    if !matches!(read.as_ref(), LogicalPlan::TableScan(_))
        || table.tree().variables.iter().all(|it| it.as_typed.is_none())
    {
        return None;
    }
    let vars = projection
        .expr
        .iter()
        .map(|it| Expr::try_as_col(it).map(|column| column.name.clone()))
        .collect::<Option<_>>()?;
    // A condition with a subquery, or with its table's name, does not compile on its own.
    let chosen = Query { vars, condition, ..Query::of(table.source.clone()) }.open(context).ok()?;
    Some(table.with(Query { slice, ..Query::of(chosen.source) }.open(context).ok()?.source))
}
