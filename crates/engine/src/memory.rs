//! A dataset whose values are already in memory.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Schema;
use tabgrid_core::values::batch_bytes;
use tabgrid_core::{Error, Group, Part, Parts, Region, Result, Scan, Source, assemble, batch_of};

/// A tree with its values: batches for a table at the root, or one flat array per variable.
pub struct InMemory {
    tree: Group,
    batches: Vec<RecordBatch>,
    arrays: HashMap<String, ArrayRef>,
}

impl InMemory {
    /// A table. The schema's metadata becomes its attributes.
    pub fn table(schema: &Schema, batches: Vec<RecordBatch>) -> Arc<dyn Source> {
        Self::rows(Group::from_schema(schema, None), batches)
    }

    /// The `table` with these rows, whose columns match its variables by position.
    pub fn rows(mut table: Group, batches: Vec<RecordBatch>) -> Arc<dyn Source> {
        table.set_rows(Some(batches.iter().map(|batch| batch.num_rows() as u64).sum()));
        table.variables.iter_mut().for_each(|column| column.as_typed = None);
        Arc::new(Self { tree: table, batches, arrays: HashMap::new() })
    }

    /// A grid, from the values of each variable in the order of [`Group::all_variables`], flat in C order.
    pub fn grid(mut tree: Group, values: Vec<ArrayRef>) -> Result<Arc<dyn Source>> {
        tree.declare_dimensions();
        let mut values = values.into_iter();
        let paired = tree.all_variables().into_iter().map(|(path, variable)| match values.next() {
            Some(array) if array.len() as u64 == variable.cells() && *array.data_type() == variable.data_type => {
                Ok((path, array))
            }
            _ => Err(Error::usage("the values do not have the variable's type and shape").in_variable(&path)),
        });
        let arrays = paired.collect::<Result<_>>()?;
        Ok(Arc::new(Self { tree, batches: Vec::new(), arrays }))
    }
}

impl Source for InMemory {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        let (schema, total) = (scan.schema(&self.tree), self.tree.rows().unwrap_or(0));
        let mut parts = Vec::new();
        for batch in &self.batches {
            let columns = scan.columns.iter().filter_map(|column| column.position());
            let batch =
                batch_of(&schema, columns.map(|position| batch.column(position).clone()).collect(), batch.num_rows())?;
            let pieces = batch_bytes(&batch).div_ceil(scan.part_bytes.clamp(1, 16 << 20)).max(1) as usize;
            let step = batch.num_rows().div_ceil(pieces).max(1);
            for start in (0..batch.num_rows()).step_by(step) {
                let rows = step.min(batch.num_rows() - start);
                parts.push(Ok(Part::ready(vec![batch.slice(start, rows)]).with_share(rows as u64, total)));
            }
        }
        Ok(Box::new(parts.into_iter()))
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let whole = self.tree.variable(path)?.region();
        let values = self.arrays.get(path).ok_or_else(|| Error::usage("a table is read by rows").in_variable(path))?;
        assemble(region, &[(whole, values.clone())])
    }
}
