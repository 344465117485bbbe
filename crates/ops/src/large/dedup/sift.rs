//! Finds the rows whose key another row has, in memory or pile by pile.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::UInt64Type;
use tabgrid_core::{Context, Part, Parts, Result, Scan, pipeline};

use super::Keep;
use super::dropped::Dropped;
use super::identity::Identity;
use crate::large::columns::{detached, input_scan, last, unnamed};
use crate::large::flow::{Block, blocks, mapped};
use crate::large::keys::{Hashed, Keys};
use crate::large::spill::{Pile, deal, piles_for};
use crate::large::table::KeyTable;

/// Only keys that each exceed the budget are still too large after so many rounds of dealing.
const ROUNDS: u64 = 8;
/// The most hash tables. Up to half of the threads fill one each, which keeps pace with reading and writing.
/// More would each get too few rows of a part.
const TABLES: usize = 8;

#[derive(Clone)]
pub(super) struct Sieve {
    pub identity: Identity,
    pub keep: Keep,
}

/// A part, and the rows in or before it that it showed to be dropped.
pub(super) struct Sifted {
    pub block: Block,
    pub repeats: Vec<u64>,
}

/// Sifting ran out of room after it took `bytes` for `share` of the rows.
pub(super) struct Overflow {
    bytes: u64,
    share: f64,
}

fn room(context: &Context) -> u64 {
    context.memory / 3
}

/// The share of the resources with which one of several piles is sifted.
fn per_pile(context: &Context) -> Context {
    Context { threads: 1, memory: context.memory / context.threads as u64, ..context.silent() }
}

impl Sieve {
    /// Sifts the input until it ends or memory does. `each` returns how many bytes it keeps of a part.
    pub fn in_memory(&self, scan: &Scan, each: impl FnMut(Sifted) -> Result<u64> + Send) -> Result<Option<Overflow>> {
        let parts = self.identity.scan(scan)?;
        let parts = if self.keep == Keep::Last { mapped(parts, detached) } else { parts };
        self.sift(parts, false, room(&scan.context), &scan.context, each)
    }

    /// Adds all rows that are to be dropped, and returns the number of rows in the input.
    pub fn on_disk(&self, overflow: Overflow, dropped: &Dropped, context: &Context) -> Result<u64> {
        let keys = self.identity.scan(&input_scan(&Scan::new(context, Vec::new()), Vec::new()))?;
        let number = |batch: RecordBatch, start: u64| {
            let numbers = UInt64Array::from_iter_values(start..start + batch.num_rows() as u64);
            unnamed(vec![Arc::new(numbers), last(&batch).clone()], batch.num_rows())
        };
        let numbered = Box::new(blocks(keys, 0, context)?.map(move |block| Ok(block?.into_part(number))));
        let each = per_pile(context);
        let piles = deal(numbered, piles_for(overflow.bytes, overflow.share, room(&each), context), 0, context)?;
        let (rows, total) = (piles.iter().map(|pile| pile.rows).sum(), piles.iter().map(Pile::bytes).sum());
        context.pass("comparing", Some(total), || {
            pipeline::map(context, piles, |pile| {
                self.sift_pile(&pile, 1, dropped, &each).map(|()| context.advance(pile.bytes()))
            })
        })?;
        Ok(rows)
    }

    fn sift_pile(&self, pile: &Pile, round: u64, dropped: &Dropped, context: &Context) -> Result<()> {
        let room = if round < ROUNDS { room(context) } else { u64::MAX };
        let note = |sifted: Sifted| dropped.add(sifted.repeats).map(|()| 0);
        let Some(Overflow { bytes, share }) = self.sift(pile.parts(context), true, room, context, note)? else {
            return Ok(());
        };
        let piles = deal(pile.parts(context), piles_for(bytes, share, room, context), round, context)?;
        piles.iter().try_for_each(|pile| self.sift_pile(pile, round + 1, dropped, context))
    }

    /// The key is each batch's last column. If it `is_numbered`, its first holds the numbers of its rows.
    fn sift(
        &self,
        parts: Parts,
        is_numbered: bool,
        room: u64,
        context: &Context,
        mut each: impl FnMut(Sifted) -> Result<u64> + Send,
    ) -> Result<Option<Overflow>> {
        let mut tables: Vec<KeyTable> =
            (0..context.threads.div_ceil(2).clamp(1, TABLES)).map(|_| KeyTable::default()).collect();
        let count = tables.len();
        let hash = |part: Part| {
            let share = part.share;
            let keyed = part.decode()?.map(|batch| {
                let batch = batch?;
                let keys = Keys::of(last(&batch))?.hashed();
                let numbers = is_numbered.then(|| batch.column(0).as_primitive::<UInt64Type>().clone());
                Ok((batch, Keyed { rows_by_table: keys.shared_out(count), keys, numbers }))
            });
            Ok((share, keyed.collect::<Result<(Vec<_>, Vec<_>)>>()?))
        };
        let (mut start, mut done, mut held, mut overflow) = (0, 0.0, 0, None);
        pipeline::run_until(context, parts, hash, |(share, (batches, keyed))| {
            let (bytes, is_begun) = (tables.iter().map(KeyTable::bytes).sum(), tables.iter().any(|it| it.count() > 0));
            if is_begun && (bytes + held > room || tables.iter().any(|table| table.exceeds(room))) {
                overflow = Some(Overflow { bytes, share: done });
                return Ok(ControlFlow::Break(()));
            }
            let sift = |(number, table): (usize, &mut KeyTable)| {
                table.expect(table.count(), done, room / count as u64);
                Ok(self.repeats(table, number, &keyed, start))
            };
            let repeats = pipeline::map(context, tables.iter_mut().enumerate(), sift)?.concat();
            let block = Block { start, batches, share };
            (start, done) = (block.end(), done + share);
            held += each(Sifted { block, repeats })?;
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(overflow)
    }

    /// Adds one table's share of a part that begins with row `start`, and returns the rows that it shows to go.
    fn repeats(&self, table: &mut KeyTable, number: usize, part: &[Keyed], mut start: u64) -> Vec<u64> {
        let mut repeats = Vec::new();
        for Keyed { keys, rows_by_table, numbers } in part {
            table.update(keys, &rows_by_table[number], |row, earlier| {
                let this = numbers.as_ref().map_or(start + row as u64, |numbers| numbers.value(row));
                let Some(earlier) = earlier else { return this };
                let (stays, goes) = if self.keep == Keep::First { (earlier, this) } else { (this, earlier) };
                repeats.push(goes);
                stays
            });
            start += keys.hashes.len() as u64;
        }
        repeats
    }
}

/// The keys of one batch.
struct Keyed {
    keys: Hashed,
    rows_by_table: Vec<Vec<u32>>,
    numbers: Option<UInt64Array>,
}
