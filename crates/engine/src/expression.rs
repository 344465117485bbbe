//! Conditions and computed columns on a table. The engine runs them; another crate compiles their text.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use tabgrid_core::{
    Column, Context, Error, Group, Part, Parts, Predicate, Result, ResultExt, Scan, Source, Variable, batch_of,
    inventory,
};

use crate::vector::keep_rows;

/// An expression over a table's columns.
#[derive(Clone)]
pub struct Expression {
    /// The positions of the columns that it reads.
    pub columns: Vec<usize>,
    pub data_type: DataType,
    /// For a condition: what stored bounds can tell about it.
    pub predicate: Predicate,
    /// Gives one value per row of a batch of `columns`.
    #[allow(clippy::type_complexity)]
    pub evaluate: Arc<dyn Fn(&RecordBatch) -> Result<ArrayRef> + Send + Sync>,
}

/// Compiles the text of `--where` and `--with`. Submit one with `inventory::submit!`.
pub struct Compiler(pub fn(&str, &Group, &Context) -> Result<Expression>);

inventory::collect!(Compiler);

pub(crate) fn compile(text: &str, table: &Group, context: &Context) -> Result<Expression> {
    let compiler = inventory::iter::<Compiler>().next().ok_or_else(|| {
        Error::refused("this build has no SQL, which `--where` and `--with` need")
            .help("build it with the cargo feature `sql`")
    })?;
    (compiler.0)(text, table, context)
}

impl Expression {
    /// Adds its columns to those that a scan wants, and returns their positions there.
    fn slots(&self, wanted: &mut Vec<Column>) -> Arc<[usize]> {
        Column::include_in(self.columns.iter().copied().map(Column::Value), wanted).into()
    }
}

struct Filtered {
    inner: Arc<dyn Source>,
    tree: Group,
    condition: Expression,
}

/// The rows of the root table for which `condition` is true.
pub fn filter(inner: &Arc<dyn Source>, condition: Expression) -> Result<Arc<dyn Source>> {
    if condition.data_type != DataType::Boolean {
        return Err(Error::usage("the condition is not true or false").help("compare it with something, as in `x > 0`"));
    }
    let mut tree = inner.tree().clone();
    tree.set_rows(None);
    Ok(Arc::new(Filtered { inner: inner.clone(), tree, condition }))
}

impl Source for Filtered {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        let mut inner_scan = scan.clone();
        let inputs = self.condition.slots(&mut inner_scan.columns);
        let conditions = scan.predicate.iter().chain([&self.condition.predicate]);
        inner_scan.predicate = Some(Predicate::All(conditions.cloned().collect()));
        let (outputs, evaluate) = ((0..scan.columns.len()).collect::<Arc<[usize]>>(), self.condition.evaluate.clone());
        Ok(Box::new(self.inner.scan(group, &inner_scan)?.map(move |part| {
            let (inputs, outputs, evaluate) = (inputs.clone(), outputs.clone(), evaluate.clone());
            let mut part: Part = part?.map(move |batch| {
                keep_rows(&batch.project(&outputs)?, evaluate(&batch.project(&inputs)?)?.as_boolean())
            });
            (part.rows, part.row_group) = (None, None);
            Ok(part)
        })))
    }

    fn has_records(&self, group: &str) -> bool {
        self.inner.has_records(group)
    }
}

struct Computed {
    inner: Arc<dyn Source>,
    tree: Group,
    position: usize,
    expression: Expression,
}

/// The root table with the column `name` computed, in place of the one of that name or else last.
pub(crate) fn compute(inner: &Arc<dyn Source>, name: &str, expression: Expression) -> Arc<dyn Source> {
    let mut tree = inner.tree().clone();
    let dimensions = tree.row_dimension().into_iter().cloned().collect();
    let column = Variable { dimensions, ..Variable::column(name, expression.data_type.clone()) };
    let position = tree.position(name).unwrap_or(tree.variables.len());
    tree.variables.splice(position..tree.variables.len().min(position + 1), [column]);
    Arc::new(Computed { inner: inner.clone(), tree, position, expression })
}

impl Source for Computed {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        let computed = Column::Value(self.position);
        let mut columns: Vec<Column> = scan.columns.iter().copied().filter(|column| *column != computed).collect();
        let inputs =
            if columns.len() < scan.columns.len() { self.expression.slots(&mut columns) } else { Arc::default() };
        let predicate = scan.predicate.as_ref().map(|it| it.moved(&|at| (at != self.position).then_some(at)));
        let parts = self.inner.scan(group, &Scan { columns, predicate, ..scan.clone() })?;
        let shared =
            Arc::new((scan.columns.clone(), scan.schema(&self.tree), inputs, self.expression.evaluate.clone()));
        Ok(Box::new(parts.map(move |part| {
            let shared = shared.clone();
            Ok(part?.map(move |batch| {
                let (wanted, schema, inputs, evaluate) = &*shared;
                let mut passed = 0;
                let columns = wanted.iter().zip(schema.fields()).map(|(column, field)| {
                    if *column == computed {
                        return evaluate(&batch.project(inputs)?).in_variable(field.name());
                    }
                    passed += 1;
                    Ok(batch.column(passed - 1).clone())
                });
                batch_of(schema, columns.collect::<Result<_>>()?, batch.num_rows())
            }))
        })))
    }
}
