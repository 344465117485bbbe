//! Sorts rows in runs, each on one core, and shelves each run in short pieces whose first keys stay in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, BinaryArray, RecordBatch, UInt32Array};
use arrow::compute::take;
use tabgrid_core::values::batch_bytes;
use tabgrid_core::{Context, Part, Parts, Result, Scan, Source};
use tabgrid_engine::{Shelf, Ticket, chain_small, drive_parts};
use xxhash_rust::xxh3::xxh3_64;

use super::merge::merged;
use super::radix::order_of;
use crate::large::columns::gathered;
use crate::large::keys;

/// What sorting takes for each row, beside the row itself.
pub(super) const ROW_OVERHEAD: u64 = 56;
/// Up to this much is merged and gathered at once, and half of it makes a run.
const AMPLE_BYTES: u64 = 40 << 20;

/// The columns of a batch to sort by, each with whether it descends.
#[derive(Clone)]
pub(in crate::large) struct Order(pub Arc<[(usize, bool)]>);

impl Order {
    pub fn keys(&self, batch: &RecordBatch) -> Result<BinaryArray> {
        keys::for_order(self.0.iter().map(|&(at, descending)| (batch.column(at), descending)))
    }

    fn keys_at(&self, batch: &RecordBatch, rows: &UInt32Array) -> Result<BinaryArray> {
        let columns =
            self.0.iter().map(|(at, _)| take(batch.column(*at), rows, None)).collect::<Result<Vec<_>, _>>()?;
        keys::for_order(columns.iter().zip(self.0.iter().map(|(_, descending)| *descending)))
    }
}

/// Some rows of a run, at least one.
pub(super) struct Piece {
    pub first_key: Box<[u8]>,
    pub rows: u64,
    pub bytes: u64,
    pub shelf: Arc<Shelf>,
    pub ticket: Ticket,
}

pub(super) type Run = Vec<Piece>;

/// The positions of the `keys`, counted through all arrays, in a stable ascending order.
pub(in crate::large) fn order_by(keys: &[BinaryArray]) -> UInt32Array {
    let mut each = Vec::with_capacity(keys.iter().map(Array::len).sum());
    keys.iter().for_each(|keys| each.extend((0..keys.len()).map(|row| keys.value(row))));
    order_of(&each).into()
}

/// The rows of `batches` in the order of their `keys`.
pub(super) fn in_order(batches: Vec<RecordBatch>, keys: Vec<BinaryArray>) -> Result<RecordBatch> {
    let order = order_by(&keys);
    drop(keys);
    gathered(batches, &order)
}

/// The rows of the root table of `source` in a stable order. All of them are read before this returns.
pub(in crate::large) fn sorted(source: &dyn Source, scan: &Scan, order: &Order) -> Result<Parts> {
    let (context, memory, threads) = (&scan.context, scan.context.memory, scan.context.threads as u64);
    let ample_bytes = AMPLE_BYTES.max(context.part_bytes_for(scan.columns.len(), AMPLE_BYTES));
    let run_bytes = (memory / (6 * threads)).min(ample_bytes / 2);
    let resident = (memory / 4 * 3).saturating_sub(threads * 4 * ample_bytes).max(memory / 8);
    // Each piece on disk repeats the schema.
    let piece_bytes = (memory / 2048).min(256 << 10).max(1024 * scan.columns.len().max(1) as u64);
    let mut cutter = Cutter { order, piece_bytes, resident: resident.into(), shelf: Arc::new(Shelf::new(context, 0)) };

    let parts = source.scan("", &Scan { part_bytes: run_bytes, ..Scan::new(context, scan.columns.clone()) })?;
    let mut runs = Vec::new();
    let sort = |part: Part| cutter.runs_of(part, run_bytes);
    drive_parts(context, "sorting", chain_small(parts, run_bytes, context.threads), sort, |more| {
        runs.extend(more);
        Ok(())
    })?;

    // A merge holds one piece of each run.
    let at_once = (memory / 4 / piece_bytes).max(4) as usize;
    while runs.len() > at_once {
        (cutter.shelf, cutter.resident) = (Arc::new(Shelf::new(context, 0)), 0.into());
        let (per_merge, mut short) = (runs.len().div_ceil(runs.len().div_ceil(at_once)), runs.into_iter().peekable());
        runs = Vec::new();
        while short.peek().is_some() {
            runs.push(cutter.one_run_of(short.by_ref().take(per_merge).collect(), context)?);
        }
    }
    Ok(merged(runs, order, scan.part_bytes.min(ample_bytes), context.threads))
}

struct Cutter<'a> {
    order: &'a Order,
    piece_bytes: u64,
    /// The room for runs in memory. A run stays whole or not at all, since one piece would keep all of it.
    resident: AtomicU64,
    shelf: Arc<Shelf>,
}

impl Cutter<'_> {
    fn runs_of(&self, part: Part, run_bytes: u64) -> Result<Vec<Run>> {
        let (mut runs, mut rest) = (Vec::new(), part.decode()?.peekable());
        while rest.peek().is_some() {
            let (mut batches, mut keys, mut cost) = (Vec::new(), Vec::new(), 0);
            // The last batches of a part join the run before them where that is not too much.
            while cost < run_bytes + run_bytes / 4
                && let Some(batch) = rest.next().transpose()?
            {
                cost += batch_bytes(&batch) + ROW_OVERHEAD * batch.num_rows() as u64;
                if batch.num_rows() > 0 {
                    keys.push(self.order.keys(&batch)?);
                    batches.push(batch);
                }
            }
            if let Some(first) = keys.first() {
                let lot = xxh3_64(first.value(0));
                runs.push(self.cut(&in_order(batches, keys)?, lot)?);
            }
        }
        Ok(runs)
    }

    fn one_run_of(&self, runs: Vec<Run>, context: &Context) -> Result<Run> {
        let (parts, mut run) = (merged(runs, self.order, context.part_bytes(), context.threads), Run::new());
        let cut = |part: Part| part.decode()?.map(|batch| self.cut(&batch?, 0)).collect::<Result<Vec<_>>>();
        drive_parts(context, "merging", parts, cut, |pieces| {
            run.extend(pieces.into_iter().flatten());
            Ok(())
        })?;
        Ok(run)
    }

    /// The first piece is shortened by `lot`. Otherwise the pieces of all runs would start at about the same keys,
    /// and tell nothing of the rows between those.
    fn cut(&self, batch: &RecordBatch, lot: u64) -> Result<Run> {
        let (rows, bytes) = (batch.num_rows(), batch_bytes(batch));
        let stays =
            self.resident.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(bytes)).is_ok();
        let step = (self.piece_bytes * rows as u64 / bytes.max(rows as u64).max(1)).max(1) as usize;
        let later = (step - (lot % step as u64) as usize..rows).step_by(step);
        let starts: Vec<usize> = (0..rows.min(1)).chain(later).collect();
        let keys = self.order.keys_at(batch, &starts.iter().map(|start| *start as u32).collect())?;
        let piece = |(at, &start): (usize, &usize)| {
            let piece = batch.slice(start, starts.get(at + 1).unwrap_or(&rows) - start);
            let (rows, bytes, shelf) = (piece.num_rows() as u64, batch_bytes(&piece), self.shelf.clone());
            let ticket = if stays { Ticket::Held(piece) } else { shelf.put(piece)? };
            Ok(Piece { first_key: keys.value(at).into(), rows, bytes, ticket, shelf })
        };
        starts.iter().enumerate().map(piece).collect()
    }
}
