//! A part of a dataset that stands for the whole, in memory.
//!
//! It is made of long runs from all over the input, so that values have their real neighbours and compress as
//! they would in place. Invariant: a dataset that fits is taken whole, and then its scale is exactly 1.

mod grid;
mod table;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::ArrayRef;
use tabgrid_core::values::array_bytes;
use tabgrid_core::{Context, Group, Parts, Region, Result, Scan, Source, assemble};

use self::table::Rows;

#[derive(Clone)]
pub(super) struct Sample {
    held: Arc<Held>,
    /// The decoded size of the dataset that it stands for.
    pub whole_bytes: u64,
    /// The share of the input that there was time to reach.
    pub reached: f64,
}

/// The values of a sample, by the path of their table or variable.
struct Held {
    tree: Group,
    tables: HashMap<String, Rows>,
    arrays: HashMap<String, ArrayRef>,
    bytes: u64,
}

impl Sample {
    /// Takes about `bytes` of decoded values. Past the `deadline`, it makes do with what it has.
    pub fn draw(source: &Arc<dyn Source>, bytes: u64, deadline: Instant, context: &Context) -> Result<Self> {
        let paths: Vec<String> =
            source.tree().walk().into_iter().filter(|(_, group)| group.by_rows).map(|(path, _)| path).collect();
        let each = |path: &String| table::draw(source.as_ref(), path, bytes / paths.len() as u64, deadline, context);
        let drawn = paths.iter().map(each).collect::<Result<Vec<_>>>()?;
        let table_bytes = drawn.iter().map(|it| (it.rows.bytes() as f64 * it.scale) as u64).sum::<u64>();
        let (scale, reached) =
            drawn.iter().fold((1.0, 1.0), |(scale, reached), it| (it.scale.max(scale), it.reached.min(reached)));
        // Each table must have the same share of the sample as of the whole.
        let tables = paths.into_iter().zip(drawn).map(|(path, it)| (path, it.rows.thinned(it.scale / scale))).collect();
        let grid = grid::draw(source.as_ref(), bytes, context)?;
        let whole_bytes = table_bytes + grid.whole_bytes;
        Ok(Self { held: Held::new(grid, tables)?, whole_bytes, reached })
    }

    /// A sample of about `bytes` of the same dataset.
    pub fn reduced(&self, bytes: u64, context: &Context) -> Result<Self> {
        if bytes >= self.bytes() {
            return Ok(self.clone());
        }
        let share = bytes as f64 / self.bytes() as f64;
        let tables = self.held.tables.iter().map(|(path, rows)| (path.clone(), rows.thinned(share))).collect();
        let grid_bytes = grid::nominal_bytes(&self.held.tree) as f64 * share;
        Ok(Self { held: Held::new(grid::draw(self.held.as_ref(), grid_bytes as u64, context)?, tables)?, ..*self })
    }

    pub fn source(&self) -> Arc<dyn Source> {
        self.held.clone()
    }

    pub fn bytes(&self) -> u64 {
        self.held.bytes
    }

    /// How many times larger the whole is.
    pub fn scale(&self) -> f64 {
        (self.whole_bytes as f64 / self.bytes().max(1) as f64).max(1.0)
    }

    /// The rows in a row group of the real conversion.
    pub fn row_group_rows(&self) -> u64 {
        self.held.tables.values().map(|rows| rows.group_rows).max().unwrap_or(0)
    }

    /// A round number of a lone table's rows that take about `bytes`, if it has more than that.
    pub fn rows_in(&self, bytes: u64) -> Option<u64> {
        let rows = self.held.tree.rows().filter(|_| self.whole_bytes > 2 * bytes)?;
        Some((rows * bytes / self.bytes().max(1)).next_power_of_two())
    }
}

impl Held {
    fn new(grid: grid::Drawn, tables: HashMap<String, Rows>) -> Result<Arc<Self>> {
        let grid::Drawn { mut tree, arrays, .. } = grid;
        tree.visit_mut(&mut |path, group| {
            if let Some(rows) = tables.get(path) {
                group.set_rows(Some(rows.count()));
                group.variables.iter_mut().for_each(|column| column.as_typed = None);
            }
            Ok(())
        })?;
        let bytes = tables.values().map(Rows::bytes).chain(arrays.values().map(array_bytes)).sum();
        Ok(Arc::new(Self { tree, tables, arrays, bytes }))
    }
}

impl Source for Held {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        self.tables[group].scan(self.tree.group(group)?, scan)
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        assemble(region, &[(self.tree.variable(path)?.region(), self.arrays[path].clone())])
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use arrow::array::{AsArray, Int64Array, RecordBatch};
    use arrow::datatypes::{DataType, Int64Type};
    use tabgrid_core::{Dimension, Variable};
    use tabgrid_engine::{InMemory, read_all};

    use super::*;

    const COUNT: i64 = 1 << 20;

    fn numbers() -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(0..COUNT))
    }

    fn table() -> Arc<dyn Source> {
        let batch = RecordBatch::try_from_iter([("n", numbers())]).unwrap();
        InMemory::table(&batch.schema(), vec![batch])
    }

    fn grid() -> Arc<dyn Source> {
        let variable = Variable::new("n", DataType::Int64, [1024, 32, 32].map(Dimension::anonymous).into());
        InMemory::grid(Group::of_variables(vec![variable]), vec![numbers()]).unwrap()
    }

    fn drawn(source: &Arc<dyn Source>, bytes: u64) -> (Sample, Vec<i64>) {
        let context = Context::with_memory(1 << 30);
        let sample = Sample::draw(source, bytes, Instant::now() + Duration::from_secs(3600), &context).unwrap();
        let values = read_all(sample.source().as_ref(), "n", &context).unwrap();
        (sample, values.as_primitive::<Int64Type>().values().to_vec())
    }

    #[test]
    fn what_fits_is_taken_whole() {
        for source in [table(), grid()] {
            let (sample, values) = drawn(&source, 9 << 20);
            assert_eq!((sample.scale(), values), (1.0, (0..COUNT).collect()));
        }
    }

    #[test]
    fn a_sample_is_made_of_long_runs_from_every_quarter() {
        for source in [table(), grid()] {
            let (sample, values) = drawn(&source, 1 << 20);
            assert!((0.5..1.5).contains(&(sample.bytes() as f64 / f64::from(1 << 20))));
            assert!(sample.whole_bytes.abs_diff(8 << 20) < 8);
            assert!((0..4).all(|quarter| values.iter().any(|value| value / (COUNT / 4) == quarter)));
            assert!(values.windows(2).filter(|pair| pair[1] != pair[0] + 1).count() <= 32);
        }
    }
}
