//! Compiles the text of `--where` and `--with`.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::DFSchema;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use tabgrid_core::{Context, Error, Group, Result, Scan, batch_of};
use tabgrid_engine::{Expression, without_nans};

use crate::errors::ours;
use crate::{kernels, meanings, pruning, session::session};

pub(crate) fn compile(text: &str, table: &Group, context: &Context) -> Result<Expression> {
    let state = session(context, &context.temp_dir)?.state();
    let whole = Scan::all(context, table).schema(table);
    let compile = || {
        let all = Arc::new(DFSchema::try_from(whole.clone())?);
        let expression = meanings::of_expression(state.create_logical_expr(text, &all)?, &all)?;
        let simplifier =
            ExprSimplifier::new(SimplifyContext::builder().with_schema(all.clone()).with_current_time().build());
        let expression = simplifier.simplify(simplifier.coerce(expression, &all)?)?;
        let mut columns = expression
            .column_refs()
            .into_iter()
            .map(|column| all.index_of_column(column))
            .collect::<Result<Vec<_>, _>>()?;
        columns.sort_unstable();
        let schema = Arc::new(whole.project(&columns)?);
        let predicate = pruning::predicate(&expression, &whole);
        let expression = kernels::in_expression(expression)?.data;
        let physical = state.create_physical_expr(expression, &DFSchema::try_from(schema.clone())?)?;
        Ok((physical.data_type(&schema)?, columns, schema, predicate, physical))
    };
    let place = format!("in `{text}`");
    let (data_type, columns, schema, predicate, physical) = compile().map_err(|error| ours(error).at(&place))?;
    let evaluate = move |batch: &RecordBatch| {
        let batch = batch_of(&schema, batch.columns().iter().map(without_nans).collect(), batch.num_rows())?;
        let values = physical.evaluate(&batch).and_then(|value| value.into_array(batch.num_rows()));
        values.map_err(|error| Error::at(ours(error), &place))
    };
    Ok(Expression { columns, data_type, predicate, evaluate: Arc::new(evaluate) })
}
