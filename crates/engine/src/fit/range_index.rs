//! A named pandas `RangeIndex` as a column. pandas stores only its start, stop and step, although its numbers
//! label the rows: without the column, they would be lost in another format and wrong after a filter or a sort.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::DataType;
use tabgrid_core::{Column, Group, Part, Parts, Result, Scan, Source, Statistics, Variable, batch_of};

use super::pandas;

struct Numbered {
    inner: Arc<dyn Source>,
    tree: Group,
    start: i64,
    step: i64,
}

/// The root table with its named range index, if it has one, as a last column.
pub fn with_range_index(source: &Arc<dyn Source>) -> Arc<dyn Source> {
    let Some((name, start, step)) = pandas::named_range(source.tree()) else { return source.clone() };
    let mut tree = source.tree().clone();
    pandas::index_by_column(&mut tree, &name);
    let dimensions = tree.row_dimension().into_iter().cloned().collect();
    tree.variables.push(Variable { dimensions, ..Variable::column(name, DataType::Int64) });
    Arc::new(Numbered { inner: source.clone(), tree, start, step })
}

impl Source for Numbered {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        let last = self.tree.variables.len() - 1;
        let columns = scan.columns.iter().copied().filter(|column| *column != Column::Value(last)).collect();
        let predicate = scan.predicate.as_ref().map(|it| it.moved(&|at| (at != last).then_some(at)));
        let parts = self.inner.scan(group, &Scan { columns, predicate, ..scan.clone() })?;
        // Row groups may be pruned, so each counts from its own first row.
        let first_row = |next: &mut u64, rows: u64| Some(std::mem::replace(next, *next + rows));
        let first_rows: Vec<u64> = self.tree.row_groups.iter().map(|it| it.rows).scan(0, first_row).collect();
        let (start, step, mut next) = (self.start, self.step, 0);
        let shared = Arc::new((scan.columns.clone(), scan.schema(&self.tree)));
        Ok(Box::new(parts.map(move |part| {
            let (part, shared) = (part?, shared.clone());
            let (row_group, share) = (part.row_group, part.share);
            let mut part = if part.rows.is_some() { part } else { Part::ready(part.collect()?) };
            (part.row_group, part.share) = (row_group, share);
            let mut row = next.max(row_group.and_then(|at| first_rows.get(at).copied()).unwrap_or(0));
            next = row + part.rows.unwrap_or(0);
            Ok(part.map(move |batch| {
                let (wanted, schema) = &*shared;
                let rows = row..row + batch.num_rows() as u64;
                row = rows.end;
                let labels: ArrayRef =
                    Arc::new(Int64Array::from_iter_values(rows.map(|row| start + step * row as i64)));
                let mut stored = batch.columns().iter();
                let columns = wanted
                    .iter()
                    .filter_map(|it| if *it == Column::Value(last) { Some(&labels) } else { stored.next() });
                batch_of(schema, columns.cloned().collect(), batch.num_rows())
            }))
        })))
    }

    fn statistics(&self, group: &str, column: usize) -> Result<Option<Statistics>> {
        if column + 1 == self.tree.variables.len() { Ok(None) } else { self.inner.statistics(group, column) }
    }
}
