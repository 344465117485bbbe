//! Hands out a stream of rows one shard at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use tabgrid_core::values::batch_bytes;
use tabgrid_core::{Batches, Context, Parts, Result};

use crate::large::columns::detached;
use crate::large::flow::{blocks, mapped};
use crate::large::spill::Order;

/// What ends a shard.
pub(in crate::large) enum Limit {
    Rows(u64),
    /// A row with another key than this one.
    KeyOf(RecordBatch),
}

pub(in crate::large) struct Dealer {
    batches: Batches,
    /// What the last shard left of a batch; never empty.
    rest: Option<RecordBatch>,
    /// What the rows are sorted by.
    order: Option<Order>,
    limit: Limit,
    /// About how many bytes all rows take.
    pub total_bytes: Option<u64>,
}

impl Dealer {
    /// It advances the progress report of `context`, which the caller begins.
    pub fn new(parts: Parts, order: Option<Order>, context: &Context) -> Result<Arc<Mutex<Self>>> {
        let mut parts = if order.is_some() { parts } else { mapped(parts, detached) }.peekable();
        let first = parts.peek().and_then(|part| part.as_ref().ok()).filter(|part| part.share > 0.0);
        let (total, own) = (first.map(|part| part.bytes as f64 / part.share), context.clone());
        let batches = Box::new(blocks(Box::new(parts), 0, context)?.flat_map(move |block| match block {
            Ok(block) => {
                let bytes = || block.batches.iter().map(batch_bytes).sum();
                own.advance(total.map_or_else(bytes, |total| (total * block.share) as u64));
                block.batches.into_iter().filter(|batch| batch.num_rows() > 0).map(Ok).collect()
            }
            Err(error) => vec![Err(error)],
        }));
        let total_bytes = total.map(|total| total as u64);
        Ok(Arc::new(Mutex::new(Self { batches, rest: None, order, limit: Limit::Rows(0), total_bytes })))
    }

    pub fn begin(&mut self, limit: Limit) {
        self.limit = limit;
    }

    /// The next row of any shard, without handing it out.
    pub fn first_row(&mut self) -> Result<Option<RecordBatch>> {
        if self.rest.is_none() {
            self.rest = self.batches.next().transpose()?;
        }
        Ok(self.rest.as_ref().map(|rest| rest.slice(0, 1)))
    }

    /// The mean size of the next few rows, if there are any.
    pub fn row_bytes(&mut self) -> Result<Option<u64>> {
        self.first_row()?;
        Ok(self.rest.as_ref().map(|rest| batch_bytes(rest).div_ceil(rest.num_rows() as u64).max(1)))
    }

    /// The next rows of the shard that was begun last.
    pub fn next_rows(&mut self) -> Result<Option<RecordBatch>> {
        self.first_row()?;
        let Some(batch) = self.rest.take() else { return Ok(None) };
        let count = match (&mut self.limit, &self.order) {
            (Limit::Rows(left), _) => {
                let count = (*left).min(batch.num_rows() as u64);
                *left -= count;
                count as usize
            }
            (Limit::KeyOf(first), Some(order)) => rows_with_key_of(first, &batch, order)?,
            (Limit::KeyOf(_), None) => batch.num_rows(),
        };
        self.rest = (count < batch.num_rows()).then(|| batch.slice(count, batch.num_rows() - count));
        Ok((count > 0).then(|| batch.slice(0, count)))
    }

    /// The shard's next rows, up to about `bytes`, and whether they are all.
    pub fn gather(&mut self, bytes: u64) -> Result<(Vec<RecordBatch>, bool)> {
        let (mut batches, mut held) = (Vec::new(), 0);
        while held < bytes {
            let Some(batch) = self.next_rows()? else { return Ok((batches, true)) };
            held += batch_bytes(&batch);
            batches.push(batch);
        }
        Ok((batches, false))
    }

    /// `first`, and then the rows that the shard has left.
    pub fn rest_of_shard(dealer: &Arc<Mutex<Self>>, first: Vec<RecordBatch>) -> Batches {
        let dealer = dealer.clone();
        Box::new(first.into_iter().map(Ok).chain(std::iter::from_fn(move || dealer.lock().next_rows().transpose())))
    }
}

/// How many of the sorted batch's first rows have the key of `first`.
fn rows_with_key_of(first: &RecordBatch, batch: &RecordBatch, order: &Order) -> Result<usize> {
    let key = order.keys(first)?;
    let has_key = |row: usize| order.keys(&batch.slice(row, 1)).map(|other| other == key);
    let (mut unknown, mut row) = (0..batch.num_rows(), batch.num_rows() - 1);
    while !unknown.is_empty() {
        unknown = if has_key(row)? { row + 1..unknown.end } else { unknown.start..row };
        row = unknown.start.midpoint(unknown.end);
    }
    Ok(unknown.start)
}
