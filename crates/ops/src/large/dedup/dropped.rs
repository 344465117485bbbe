//! The numbers of the rows to drop: lists on a shelf, and a bitmap of as many rows as the budget allows.

use std::ops::Range;

use arrow::array::{AsArray, BooleanBufferBuilder, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::UInt64Type;
use parking_lot::Mutex;
use tabgrid_core::{Context, Result};
use tabgrid_engine::{Shelf, Ticket};

/// All rows are added, in any order and with repeats, before any is asked for.
pub(super) struct Dropped {
    shelf: Shelf,
    /// Each with the rows that it spans.
    lists: Mutex<Vec<(Range<u64>, Ticket)>>,
    /// The first row of the bitmap, and a bit for each row that stays.
    window: Mutex<(u64, BooleanBuffer)>,
    window_rows: u64,
}

impl Dropped {
    pub fn new(context: &Context) -> Self {
        let (shelf, window) = (Shelf::new(context, context.memory / 16), (0, BooleanBuffer::new_set(0)).into());
        Self { shelf, lists: Mutex::default(), window, window_rows: context.memory }
    }

    pub fn add(&self, rows: Vec<u64>) -> Result<()> {
        let (Some(&first), Some(&last)) = (rows.iter().min(), rows.iter().max()) else { return Ok(()) };
        let ticket = self.shelf.put_array(std::sync::Arc::new(UInt64Array::from(rows)))?;
        self.lists.lock().push((first..last + 1, ticket));
        Ok(())
    }

    /// For each of `rows`, whether it stays. Ranges are best asked for in ascending order.
    pub fn others(&self, rows: Range<u64>) -> Result<BooleanBuffer> {
        let (start, kept) = &mut *self.window.lock();
        if rows.start < *start || rows.end > *start + kept.len() as u64 {
            let lists = self.lists.lock();
            let last = lists.iter().map(|(span, _)| span.end).max().unwrap_or(0);
            let window = rows.start..last.min(rows.start + self.window_rows).max(rows.end);
            let mut bits = BooleanBufferBuilder::new(0);
            bits.append_n((window.end - window.start) as usize, true);
            for (_, ticket) in lists.iter().filter(|(span, _)| span.start < window.end && window.start < span.end) {
                let list = self.shelf.get_array(ticket)?;
                let inside = list.as_primitive::<UInt64Type>().values().iter().filter(|row| window.contains(row));
                inside.for_each(|row| bits.set_bit((row - window.start) as usize, false));
            }
            (*start, *kept) = (window.start, bits.finish());
        }
        Ok(kept.slice((rows.start - *start) as usize, (rows.end - rows.start) as usize))
    }

    pub fn count_among(&self, rows: Range<u64>) -> Result<u64> {
        let starts = rows.clone().step_by(self.window_rows.max(1) as usize);
        let each = starts.map(|start| self.others(start..rows.end.min(start + self.window_rows.max(1))));
        each.map(|kept| kept.map(|kept| (kept.len() - kept.count_set_bits()) as u64)).sum()
    }
}
