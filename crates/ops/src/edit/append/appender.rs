//! Many small appends, gathered into few commits.

use arrow::array::RecordBatch;
use tabgrid_core::values::batch_bytes;
use tabgrid_core::{Context, Result};
use tabgrid_engine::{InMemory, Query, Target};

use super::{AppendOptions, Appended, append};

/// About what an array takes beside its values, which is most of a small batch.
const ARRAY_BYTES: u64 = 256;

/// A handle for many small appends to one target.
///
/// It holds no lock between commits, so readers and other writers take their turns. Batches that are pushed
/// wait in memory and go into the file together, as one row group and one set of syncs.
pub struct Appender {
    target: Target,
    options: AppendOptions,
    context: Context,
    waiting: Vec<RecordBatch>,
    waiting_bytes: u64,
}

impl Appender {
    pub fn new(target: Target, options: AppendOptions, context: &Context) -> Self {
        Self { target, options, context: context.clone(), waiting: Vec::new(), waiting_bytes: 0 }
    }

    /// Appends any dataset now, after the batches that wait.
    pub fn append(&mut self, query: &Query) -> Result<Appended> {
        self.commit()?;
        append(query, &self.target, &self.options, &self.context)
    }

    /// Adds rows to the next commit. One is made first if the columns change, and after if a part's worth waits.
    pub fn push(&mut self, rows: RecordBatch) -> Result<()> {
        if self.waiting.first().is_some_and(|first| first.schema() != rows.schema()) {
            self.commit()?;
        }
        self.waiting_bytes += batch_bytes(&rows) + ARRAY_BYTES * rows.num_columns() as u64;
        self.waiting.push(rows);
        if self.waiting_bytes >= self.context.part_bytes() {
            self.commit()?;
        }
        Ok(())
    }

    /// Makes the rows that wait durable. If that fails they go on waiting. Rows that wait when the handle is
    /// dropped are not written.
    pub fn commit(&mut self) -> Result<Appended> {
        let Some(first) = self.waiting.first() else { return Ok(Appended::default()) };
        let rows = Query::of(InMemory::table(first.schema_ref(), self.waiting.clone()));
        let appended = append(&rows, &self.target, &self.options, &self.context)?;
        self.waiting.clear();
        self.waiting_bytes = 0;
        Ok(appended)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array};
    use tabgrid_storage::TempDir;

    use super::*;

    /// How many rows still wait after `pushes` batches of `rows` rows.
    fn waiting(pushes: u64, rows: u64, context: &Context) -> u64 {
        let folder = TempDir::create(context).unwrap();
        let target = Target::new(folder.path().join("log.parquet").to_string_lossy());
        let mut appender = Appender::new(target, AppendOptions::default(), context);
        let values: ArrayRef = Arc::new(Int64Array::from_iter_values(0..rows as i64));
        let batch = RecordBatch::try_from_iter([("n", values)]).unwrap();
        (0..pushes).for_each(|_| appender.push(batch.clone()).unwrap());
        appender.commit().unwrap().added
    }

    #[test]
    fn no_more_than_a_part_waits_whatever_the_size_of_the_batches() {
        let context = Context::with_memory(1 << 20);
        let part = context.part_bytes();
        assert_eq!(waiting(3, 1, &context), 3);
        assert_eq!(waiting(3, part / 16, &context), part / 16);
        assert_eq!(waiting(part.div_ceil(8 + ARRAY_BYTES) + 2, 1, &context), 2);
    }
}
