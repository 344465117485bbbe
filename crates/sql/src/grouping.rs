//! The first stage of a `GROUP BY` on keys that a [`Numbering`] takes. DataFusion's accumulators do the sums, and
//! its final stage merges what this one emits, so groups can be emitted at any time.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::aggregates::group_values::new_group_values;
use datafusion::physical_plan::aggregates::order::GroupClustering;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties};
use futures::{StreamExt, TryStreamExt};
use tabgrid_engine::keep_rows;

use crate::errors::theirs;
use crate::numbering::{Numbering, can_be_numbered};

/// A partition's groups are emitted once they take this much, which a thread's share of any budget affords.
const MOST_BYTES: usize = 4 << 20;

/// The plan with a [`Grouping`] in place of each first stage that it can stand for.
pub(crate) fn by_numbers(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let replace = |node: Arc<dyn ExecutionPlan>| match node.downcast_ref::<AggregateExec>().filter(|it| suits(it)) {
        Some(stage) => Ok(Transformed::yes(Arc::new(Grouping(Arc::new(stage.clone()))) as _)),
        None => Ok(Transformed::no(node)),
    };
    Ok(plan.transform_up(replace)?.data)
}

fn suits(stage: &AggregateExec) -> bool {
    let (keys, input) = (stage.group_expr(), stage.input().schema());
    let has_type = |it: &Arc<dyn PhysicalExpr>, test: fn(&_) -> bool| it.data_type(&input).is_ok_and(|it| test(&it));
    let has_fixed_state = |it: &Arc<AggregateFunctionExpr>| {
        let takes_numbers = || it.expressions().iter().all(|it| has_type(it, |it| it.is_primitive()));
        let name = it.fun().name();
        (name == "count" || (["sum", "avg", "min", "max"].contains(&name) && takes_numbers()))
            && !it.is_distinct()
            && it.order_bys().is_empty()
            && it.groups_accumulator_supported()
    };
    *stage.mode() == AggregateMode::Partial
        && keys.is_single()
        && !keys.expr().is_empty()
        && keys.expr().iter().all(|(key, _)| has_type(key, can_be_numbered))
        && stage.aggr_expr().iter().all(has_fixed_state)
        && stage.filter_expr().iter().all(Option::is_none)
        && stage.limit_options().is_none()
        && stage.input().output_ordering().is_none()
}

/// Stands for this stage of DataFusion's, which describes the work.
#[derive(Debug)]
struct Grouping(Arc<AggregateExec>);

impl DisplayAs for Grouping {
    fn fmt_as(&self, kind: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt_as(kind, out)
    }
}

impl ExecutionPlan for Grouping {
    fn name(&self) -> &str {
        "Grouping"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.0.children()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.0.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        #[allow(deprecated, reason = "the trait still requires it")]
        by_numbers(self.0.clone().with_new_children(children)?)
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (stage, input) = (self.0.clone(), rows_of(self.0.input(), partition, task)?);
        let groups = new_group_values(stage.group_expr().group_schema(&input.schema())?, &GroupClustering::None)?;
        let sums = stage.aggr_expr().iter().map(|it| it.create_groups_accumulator()).collect::<Result<_>>()?;
        let numbering = Numbering::new(groups);
        let tally = Tally { stage, numbering, sums, numbers: Vec::new(), rows: 0, is_futile: false };
        let batches = futures::stream::try_unfold(Some((input, tally)), async |state| {
            let Some((mut input, mut tally)) = state else { return Ok(None) };
            while let Some(batch) = input.try_next().await? {
                if let Some(full) = tally.add(&batch)? {
                    return Ok(Some((full, Some((input, tally)))));
                }
            }
            Ok((tally.rows > 0).then(|| tally.emit()).transpose()?.map(|last| (last, None)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.0.schema(), batches)))
    }
}

/// Runs `input`. A filter's rows are taken as they come, where DataFusion would copy them again into full batches.
fn rows_of(
    input: &Arc<dyn ExecutionPlan>,
    partition: usize,
    task: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let Some(filter) = input.downcast_ref::<FilterExec>().filter(|it| it.fetch().is_none()) else {
        return input.execute(partition, task);
    };
    let (condition, columns) = (filter.predicate().clone(), filter.projection().clone());
    let batches = filter.input().execute(partition, task)?.map(move |batch| {
        let batch = batch?;
        let mask = condition.evaluate(&batch)?.into_array(batch.num_rows())?;
        let batch = columns.as_ref().map(|columns| batch.project(columns)).unwrap_or(Ok(batch))?;
        keep_rows(&batch, mask.as_boolean()).map_err(theirs)
    });
    Ok(Box::pin(RecordBatchStreamAdapter::new(input.schema(), batches)))
}

/// The groups of one partition since they were last emitted.
struct Tally {
    stage: Arc<AggregateExec>,
    numbering: Numbering,
    sums: Vec<Box<dyn GroupsAccumulator>>,
    numbers: Vec<usize>,
    rows: usize,
    /// Nearly every row was a group of its own, so rows now pass straight on.
    is_futile: bool,
}

fn evaluate(expressions: &[Arc<dyn PhysicalExpr>], batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    expressions.iter().map(|it| it.evaluate(batch)?.into_array(batch.num_rows())).collect()
}

impl Tally {
    /// Returns any groups that are to be emitted now.
    fn add(&mut self, batch: &RecordBatch) -> Result<Option<RecordBatch>> {
        if batch.num_rows() == 0 {
            return Ok(None);
        }
        let mut columns = evaluate(&self.stage.group_expr().input_exprs(), batch)?;
        let arguments = self.stage.aggr_expr().iter().map(|it| evaluate(&it.expressions(), batch));
        if self.is_futile {
            for (sum, arguments) in self.sums.iter().zip(arguments) {
                columns.extend(sum.convert_to_state(&arguments?, None)?);
            }
            return Ok(Some(RecordBatch::try_new(self.stage.schema(), columns)?));
        }
        self.numbering.number(&columns, &mut self.numbers)?;
        let groups = self.numbering.count();
        for (sum, arguments) in self.sums.iter_mut().zip(arguments) {
            sum.update_batch(&arguments?, &self.numbers, None, groups)?;
        }
        self.rows += batch.num_rows();
        let is_full = self.numbering.bytes() + self.sums.iter().map(|sum| sum.size()).sum::<usize>() >= MOST_BYTES;
        self.is_futile = is_full && groups > self.rows / 5 * 4;
        is_full.then(|| self.emit()).transpose()
    }

    fn emit(&mut self) -> Result<RecordBatch> {
        let mut columns = self.numbering.emit()?;
        for sum in &mut self.sums {
            columns.extend(sum.state(EmitTo::All)?);
        }
        self.rows = 0;
        Ok(RecordBatch::try_new(self.stage.schema(), columns)?)
    }
}
