//! Merges sorted runs on all cores.
//!
//! Rows are ordered by key, then by the rank of their piece, which follows the input. The pieces' first rows cut
//! that order into ranges of even size, even within one key. A part is one range: it takes its rows from the
//! pieces that start in it and from the latest earlier piece of each run, and sorts them.
//! Invariant: a piece is read once, and freed with the last part that needs it.

use std::sync::{Arc, OnceLock};

use arrow::array::{BinaryArray, RecordBatch};
use tabgrid_core::{Batches, Part, Parts, Result};

use super::runs::{Order, Piece, ROW_OVERHEAD, Run, in_order};

struct Ranked {
    piece: Piece,
    run: usize,
    rank: usize,
}

struct Open {
    ranked: Ranked,
    loaded: OnceLock<Result<(RecordBatch, BinaryArray)>>,
}

/// A key and a rank: a place in the order of all rows.
type Bound = (Box<[u8]>, usize);

/// The rows of all runs in order, in parts that take at most about `part_bytes` to make.
pub(super) fn merged(runs: Vec<Run>, order: &Order, part_bytes: u64, threads: usize) -> Parts {
    const SMALL_BYTES: u64 = 4 << 20;
    let mut latest: Vec<Option<Arc<Open>>> = vec![None; runs.len()];
    let pieces = runs.into_iter().enumerate().flat_map(|(run, pieces)| pieces.into_iter().map(move |it| (run, it)));
    let mut waiting: Vec<_> = pieces.enumerate().map(|(rank, (run, piece))| Ranked { piece, run, rank }).collect();
    // Last first, so that the list shrinks from its end.
    waiting.sort_unstable_by(|a, b| (&b.piece.first_key, b.rank).cmp(&(&a.piece.first_key, a.rank)));
    let cost_of = |ranked: &Ranked| ranked.piece.bytes + ROW_OVERHEAD * ranked.piece.rows;
    let total: u64 = waiting.iter().map(cost_of).sum();
    let limit = part_bytes.min((total / (4 * threads as u64)).max(SMALL_BYTES));
    let (order, mut from) = (order.clone(), None::<Bound>);
    Box::new(std::iter::from_fn(move || {
        waiting.last()?;
        let mut sources: Vec<Arc<Open>> = latest.iter().flatten().cloned().collect();
        let (mut cost, mut bytes, mut to) = (0, 0, None);
        while let Some(ranked) = waiting.pop() {
            (cost, bytes) = (cost + cost_of(&ranked), bytes + ranked.piece.bytes);
            let open = Arc::new(Open { ranked, loaded: OnceLock::new() });
            latest[open.ranked.run] = Some(open.clone());
            let key_after = |count: usize| waiting.len().checked_sub(count).map(|at| &waiting[at].piece.first_key);
            // A part that holds only one key needs no sorting.
            let frequent_key_starts =
                key_after(1) != Some(&open.ranked.piece.first_key) && key_after(1) == key_after(4);
            sources.push(open);
            if cost >= limit || (frequent_key_starts && cost >= limit / 16) {
                to = waiting
                    .last()
                    .map(|it| (it.piece.first_key.clone(), if frequent_key_starts { 0 } else { it.rank }));
                break;
            }
        }
        let (from, order) = (std::mem::replace(&mut from, to.clone()), order.clone());
        Some(Ok(Part::new(bytes, move || between(sources, from, to, &order)).with_share(cost, total)))
    }))
}

fn between(mut sources: Vec<Arc<Open>>, from: Option<Bound>, to: Option<Bound>, order: &Order) -> Result<Batches> {
    sources.sort_unstable_by_key(|open| open.ranked.rank);
    let (mut batches, mut all_keys, mut is_sorted) = (Vec::new(), Vec::<BinaryArray>::new(), true);
    for open in sources {
        let Ranked { piece, rank, .. } = &open.ranked;
        let load = || piece.shelf.get(&piece.ticket).and_then(|batch| order.keys(&batch).map(|keys| (batch, keys)));
        let (batch, keys) = open.loaded.get_or_init(load).as_ref().map_err(Clone::clone)?;
        let rows_before = |(key, bound_rank): &Bound| {
            let mut range = 0..batch.num_rows();
            while !range.is_empty() {
                let middle = range.start.midpoint(range.end);
                let is_before = (keys.value(middle), rank) < (&**key, bound_rank);
                range = if is_before { middle + 1..range.end } else { range.start..middle };
            }
            range.start
        };
        let (start, end) = (from.as_ref().map_or(0, rows_before), to.as_ref().map_or(batch.num_rows(), rows_before));
        if start < end {
            let last_key = all_keys.last().and_then(|keys| keys.iter().next_back()?);
            is_sorted &= last_key <= Some(keys.value(start));
            batches.push(batch.slice(start, end - start));
            all_keys.push(keys.slice(start, end - start));
        }
    }
    let batches = if is_sorted { batches } else { vec![in_order(batches, all_keys)?] };
    Ok(Box::new(batches.into_iter().map(Ok)))
}
