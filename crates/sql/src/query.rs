//! Plans a whole query over the paths in its `FROM` clauses, and gives its result as a table.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{SQLOptions, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::StreamExt;
use tabgrid_core::pipeline::Stream;
use tabgrid_core::values::{cast_exact, parse_type, plain_type};
use tabgrid_core::{Context, Error, Group, Part, Parts, Result, Scan, Source, Variable, batch_of};
use tabgrid_engine::{Dataset, Query, Target, Written, with_settled_types};
use tabgrid_storage::TempDir;

use crate::errors::ours;
use crate::naming::as_written;
use crate::selection::{as_selection, grouped_by};
use crate::table::Table;
use crate::{meanings, session::session};

/// Runs a query and writes its result. Each path in it is read with the flags of `reading`, whose inputs are ignored.
pub fn sql(text: &str, reading: &Query, target: &Target, context: &Context) -> Result<Written> {
    with_settled_types(|settled| target.write(&plan(text, reading, settled || target.path == "-", context)?, context))
}

/// The result of a query as a table, which is computed each time that it is scanned.
pub fn open_sql(text: &str, reading: &Query, context: &Context) -> Result<Dataset> {
    plan(text, reading, true, context)
}

fn plan(text: &str, reading: &Query, settled: bool, context: &Context) -> Result<Dataset> {
    let spill = Arc::new(TempDir::create(context)?);
    let (session, in_order) = (session(context, spill.path())?, Arc::new(AtomicBool::new(true)));
    let state = session.state();
    let statement = state.sql_to_statement(text, &state.config().options().sql_parser.dialect).map_err(ours)?;
    let is_query = |it: &ast::Statement| matches!(it, ast::Statement::Query(_));
    if !matches!(&statement, Statement::Explain(_)) && !matches!(&statement, Statement::Statement(it) if is_query(it)) {
        return Err(not_a_query());
    }
    let (references, mut tables) = (state.resolve_table_references(&statement).map_err(ours)?, Vec::new());
    let paths: Vec<String> = references.iter().map(|it| it.table().to_owned()).collect();
    let keys = grouped_by(&statement);
    let scanning = Context { memory: context.memory / 2 / references.len().max(1) as u64, ..context.clone() };
    for reference in references.into_iter().filter(|it| !state.table_functions().contains_key(it.table())) {
        if reference.schema().is_some() {
            return Err(Error::usage(format!("`{reference}` is not a table"))
                .help(format!("put a path in quotes: FROM '{reference}'")));
        }
        let table = open_table(reference.table(), text, &keys, reading, settled, &scanning)?;
        tables.push(table.clone());
        let table = Table { source: table.source, context: scanning.clone(), in_order: in_order.clone() };
        session.register_table(reference, Arc::new(table)).map_err(ours)?;
    }
    let plan = futures::executor::block_on(session.state().statement_to_plan(statement.clone())).map_err(ours)?;
    let only_reads = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    only_reads.verify_plan(&plan).map_err(|_| not_a_query())?;
    if let Some(selection) = tables.first().and_then(|table| as_selection(&statement, &plan, table, context)) {
        return Ok(selection);
    }
    let files = tables.into_iter().flat_map(|table| table.files).collect();
    in_order.store(keeps_order(&plan), Ordering::Relaxed);
    let optimised = meanings::of_plan(plan).and_then(|plan| session.state().optimize(&plan));
    let plan = optimised.and_then(crate::kernels::in_filters).map_err(ours)?;
    let names = tabgrid_core::unique_names(plan.schema().fields().iter().map(|field| as_written(field.name(), &paths)));
    let types = plan.schema().fields().iter().map(|field| field.data_type());
    let plain = |it: &datafusion::arrow::datatypes::DataType| {
        if it.is_string() || (!keys.is_empty() && plain_type(it).is_string()) {
            datafusion::arrow::datatypes::DataType::Utf8
        } else {
            it.clone()
        }
    };
    let tree =
        Group::table(names.into_iter().zip(types).map(|(name, it)| Variable::column(name, plain(it))).collect(), None);
    Ok(Dataset { files, ..Dataset::new("the query", Arc::new(Answer { tree, session, plan, spill })) })
}

fn not_a_query() -> Error {
    Error::usage("only a query can be run").help("write the result with `--out`")
}

/// The table at `path`. Where a grid's variables do not make one table, those that the query names may.
fn open_table(
    path: &str,
    text: &str,
    keys: &[String],
    reading: &Query,
    settled: bool,
    context: &Context,
) -> Result<Dataset> {
    let query = Query { inputs: vec![path.into()], source: None, ..reading.decoding() };
    let mut dataset = query.open_as(settled, context)?;
    // Text that is stored in under a few bytes a row repeats, and is grouped faster by its dictionary's keys.
    let repeats = |it: &&Variable| {
        it.data_type.is_string()
            && it
                .layout
                .stored_bytes
                .zip(dataset.tree().rows())
                .is_some_and(|(bytes, rows)| rows > 1 << 16 && bytes < 3 * rows)
    };
    let keyed = keys
        .iter()
        .filter(|_| dataset.tree().by_rows && query.rename.is_empty() && query.types.is_empty())
        .filter_map(|name| dataset.tree().find_variable(name).filter(repeats));
    let types = keyed.map(|it| Ok((it.name.clone(), parse_type("category")?))).collect::<Result<Vec<_>>>()?;
    if !types.is_empty() {
        dataset = Query { types, ..query }.open_as(settled, context)?;
    }
    let words: Vec<&str> = text.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
    let all = dataset.tree().all_variables();
    let named =
        all.iter().filter(|(_, it)| words.contains(&it.name.as_str()) || text.contains(&format!("\"{}\"", it.name)));
    let vars: Vec<String> = named.map(|(path, _)| path.clone()).collect();
    dataset.table(context).or_else(|error| match vars.is_empty() {
        true => Err(error),
        false => dataset.with(Query { vars, ..Query::of(dataset.source.clone()) }.open(context)?.source).table(context),
    })
}

/// Whether the order of the input's rows can show in the result.
fn keeps_order(plan: &LogicalPlan) -> bool {
    let (mut forgets, mut depends) = (false, false);
    let _ = plan.apply_with_subqueries(|node| {
        forgets |= matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Join(_) | LogicalPlan::Sort(_));
        depends |= matches!(node, LogicalPlan::Window(_)) || (forgets && matches!(node, LogicalPlan::Limit(_)));
        let by_order = |text: String| {
            ["first_value", "last_value", "array_agg", "string_agg"].iter().any(|name| text.contains(name))
        };
        depends |= matches!(node, LogicalPlan::Aggregate(it) if it.aggr_expr.iter().any(|it| by_order(it.to_string())));
        Ok(TreeNodeRecursion::Continue)
    });
    depends || !forgets
}

struct Answer {
    tree: Group,
    session: SessionContext,
    plan: LogicalPlan,
    spill: Arc<TempDir>,
}

impl Source for Answer {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        let (state, plan, spill) = (self.session.state(), self.plan.clone(), self.spill.clone());
        let (scan, schema) = (scan.clone(), scan.schema(&self.tree));
        Ok(Box::new(Stream::spawn(move |send| {
            let _spill = spill;
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(scan.context.threads)
                .thread_stack_size(16 << 20)
                .build()?;
            runtime.block_on(async {
                let physical = state.query_planner().create_physical_plan(&plan, &state).await;
                let physical = physical.and_then(crate::grouping::by_numbers).map_err(ours)?;
                let mut batches =
                    datafusion::physical_plan::execute_stream(physical, state.task_ctx()).map_err(ours)?;
                while let Some(batch) =
                    batches.next().await.transpose().map_err(|error| ours(error).in_file("the query"))?
                {
                    scan.context.check()?;
                    let positions = scan.columns.iter().filter_map(|column| column.position());
                    let columns = positions
                        .zip(schema.fields())
                        .map(|(at, field)| cast_exact(batch.column(at), field.data_type()));
                    if send(Part::ready(vec![batch_of(&schema, columns.collect::<Result<_>>()?, batch.num_rows())?]))
                        .is_break()
                    {
                        break;
                    }
                }
                Ok(())
            })
        })?))
    }
}
