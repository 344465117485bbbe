//! Many small appends, gathered into few commits.

use arrow::array::RecordBatch;
use tabgrid_core::{Context, Result};
use tabgrid_engine::{InMemory, Query, Target};

use super::{AppendOptions, Appended, append};

/// A handle for many small appends to one target.
///
/// It holds no lock between commits, so readers and other writers take their turns. Batches that are pushed
/// wait in memory and go into the file together, as one row group and one set of syncs.
pub struct Appender {
    target: Target,
    options: AppendOptions,
    context: Context,
    waiting: Vec<RecordBatch>,
}

impl Appender {
    pub fn new(target: Target, options: AppendOptions, context: &Context) -> Self {
        Self { target, options, context: context.clone(), waiting: Vec::new() }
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
        self.waiting.push(rows);
        if self.waiting.len().is_multiple_of(64)
            && self.waiting.iter().map(tabgrid_core::values::batch_bytes).sum::<u64>() >= self.context.part_bytes()
        {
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
        Ok(appended)
    }
}
