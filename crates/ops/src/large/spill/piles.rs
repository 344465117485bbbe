//! Deals rows into piles on disk by the hash of their key, which is their last column.

use std::sync::Arc;

use arrow::array::UInt32Array;
use tabgrid_core::values::batch_bytes;
use tabgrid_core::{Context, Part, Parts, Result};
use tabgrid_engine::{Shelf, Ticket, chain_small, drive_parts};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::large::columns::{concatenated, last, rows_in, taken};
use crate::large::keys::Keys;

/// Rows on a shelf, in their original order.
#[derive(Clone)]
pub(in crate::large) struct Pile {
    shelf: Arc<Shelf>,
    /// With their sizes in memory.
    pieces: Vec<(Ticket, u64)>,
    pub rows: u64,
}

impl Pile {
    pub fn bytes(&self) -> u64 {
        self.pieces.iter().map(|(_, bytes)| bytes).sum()
    }

    pub fn parts(&self, context: &Context) -> Parts {
        let (shelf, total) = (self.shelf.clone(), self.bytes());
        let pieces = self.pieces.clone().into_iter().map(move |(ticket, bytes)| {
            let shelf = shelf.clone();
            Ok(Part::single(bytes, move || shelf.get(&ticket)).with_share(bytes, total))
        });
        chain_small(Box::new(pieces), context.part_bytes() / 2, context.threads)
    }
}

/// How many piles to make so that each takes well under `room`, when `share` of the rows took `bytes`.
/// More than the limit would cut every part into crumbs; such piles are dealt again.
pub(in crate::large) fn piles_for(bytes: u64, share: f64, room: u64, context: &Context) -> usize {
    const SMALLEST_PIECE_BYTES: u64 = 16 << 10;
    const WHEN_UNKNOWN: f64 = 64.0;
    let wanted = if share > 0.0 { 1.5 * bytes as f64 / share / room.max(1) as f64 } else { WHEN_UNKNOWN };
    (wanted.ceil() as u64).clamp(2, (context.part_bytes() / SMALLEST_PIECE_BYTES).max(8)) as usize
}

/// Makes `count` piles. Each `round` deals the same keys differently. Rows with a null key are spread evenly.
pub(in crate::large) fn deal(parts: Parts, count: usize, round: u64, context: &Context) -> Result<Vec<Pile>> {
    let shelf = Arc::new(Shelf::new(context, 0));
    let shelve = |part: Part| {
        let batches = part.collect()?;
        if rows_in(&batches) == 0 {
            return Ok(Vec::new());
        }
        let batch = concatenated(batches)?;
        let keys = Keys::of(last(&batch))?;
        let mut members = vec![Vec::new(); count];
        for row in 0..batch.num_rows() {
            // The seeds differ from that of the hash tables, which would otherwise fill only a part of their slots.
            let hash = if keys.array().is_null(row) { row as u64 } else { xxh3_64_with_seed(keys.get(row), round + 1) };
            members[hash as u32 as usize % count].push(row as u32);
        }
        let filled = members.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
        let pieces = filled.map(|(pile, rows)| {
            let piece = taken(&batch, &UInt32Array::from(rows))?;
            Ok((pile, piece.num_rows() as u64, batch_bytes(&piece), shelf.put(piece)?))
        });
        pieces.collect::<Result<Vec<_>>>()
    };
    let mut piles = vec![Pile { shelf: shelf.clone(), pieces: Vec::new(), rows: 0 }; count];
    drive_parts(context, "spilling", chain_small(parts, context.part_bytes(), context.threads), shelve, |pieces| {
        for (pile, rows, bytes, ticket) in pieces {
            piles[pile].pieces.push((ticket, bytes));
            piles[pile].rows += rows;
        }
        Ok(())
    })?;
    Ok(piles)
}
