//! The names of computed columns.

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawAggregateExpr, RawWindowExpr};

/// DataFusion leaves casts out of a name, and then refuses two sums that differ only by a cast as duplicates.
#[derive(Debug)]
pub(crate) struct CastsInNames;

impl ExprPlanner for CastsInNames {
    fn plan_aggregate(&self, call: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        Ok(PlannerResult::Original(RawAggregateExpr { args: named_in_full(call.args)?, ..call }))
    }

    fn plan_window(&self, call: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        Ok(PlannerResult::Original(RawWindowExpr { args: named_in_full(call.args)?, ..call }))
    }
}

fn named_in_full(arguments: Vec<Expr>) -> Result<Vec<Expr>> {
    let is_cast = |part: &Expr| Ok(matches!(part, Expr::Cast(_) | Expr::TryCast(_)) && part.any_column_refs());
    let named = |it: Expr| Ok(if it.exists(is_cast)? { it.clone().alias(it.to_string()) } else { it });
    arguments.into_iter().map(named).collect()
}

/// The name that DataFusion gives a computed column, without the paths of its tables and the types of its literals.
pub(crate) fn as_written(name: &str, paths: &[String]) -> String {
    let mut name = paths.iter().fold(name.to_owned(), |name, path| name.replace(&format!("{path}."), ""));
    for literal in ["Int64(", "Float64("] {
        while let Some((start, length)) = name.find(literal).and_then(|start| Some((start, name[start..].find(')')?))) {
            name.replace_range(start..=start + length, &name.clone()[start + literal.len()..start + length]);
        }
    }
    name
}
