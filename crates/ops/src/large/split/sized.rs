//! Files of a greatest size. Only writing one shows how large it is, so it is written again with fewer or more
//! rows until it is nearly full. The last shard's bytes per row make the next guess, which mostly holds.

use std::collections::VecDeque;
use std::fs;
use std::sync::Arc;

use tabgrid_core::{Batches, Error, Result, size_text};
use tabgrid_engine::{Shelf, Ticket, Written};

use super::folder::Folder;

/// The shares of the greatest size that a guess aims at, and that is full enough.
const AIM: f64 = 0.985;
const ENOUGH: f64 = 0.93;

/// Rows that have been read and are in no shard yet.
#[derive(Clone)]
struct Waiting {
    shelf: Arc<Shelf>,
    ticket: Ticket,
    rows: std::ops::Range<usize>,
}

pub(super) fn write(folder: &Folder<'_>, most: u64, add: &mut dyn FnMut(Written)) -> Result<()> {
    let (context, mut dealer) = (&folder.context, folder.shards.dealer.lock());
    let (mut waiting, mut available) = (VecDeque::<Waiting>::new(), 0);
    let row_bytes = dealer.row_bytes()?.unwrap_or(1);
    let mut guess = (most / row_bytes).max(1);
    dealer.begin(super::Limit::Rows(u64::MAX));
    for number in 0.. {
        let (name, shelf) = (folder.file_name(number, 0), Arc::new(Shelf::new(context, context.memory / 8)));
        // So many rows are known to fit, and so many not to.
        let (mut fits, mut too_many, mut tries) = (0, u64::MAX, 0);
        loop {
            while available <= guess
                && let Some(batch) = dealer.next_rows()?
            {
                available += batch.num_rows() as u64;
                waiting.push_back(Waiting {
                    rows: 0..batch.num_rows(),
                    ticket: shelf.put(batch)?,
                    shelf: shelf.clone(),
                });
            }
            if available == 0 {
                return Ok(());
            }
            let rows = guess.min(available);
            let written = folder.write_shard(&name, first_rows(&waiting, rows), context)?;
            let size = written.bytes.unwrap_or(0);
            guess = ((rows as f64 * AIM * most as f64 / size.max(1) as f64) as u64).max(1);
            if size <= most && (size as f64 >= ENOUGH * most as f64 || rows == available || rows + 1 == too_many) {
                add(written);
                discard(&mut waiting, rows);
                available -= rows;
                break;
            }
            if size > most && rows == 1 {
                let cause = format!("one row alone makes a file of {}", size_text(size));
                return Err(Error::refused(cause).in_file(folder.shown(&name)).help("choose a larger `--size`"));
            }
            (fits, too_many) = if size <= most { (rows, too_many) } else { (fits.min(rows - 1), rows) };
            tries += 1;
            // Where size is far from proportional to rows, halving ends the search.
            let next = if tries > 3 && too_many < u64::MAX {
                fits.midpoint(too_many)
            } else {
                guess.max(fits + fits * (tries / 4))
            };
            guess = next.max(fits + 1).min(too_many - 1);
            let path = folder.path(&name);
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
        }
    }
    Ok(())
}

fn first_rows(waiting: &VecDeque<Waiting>, mut rows: u64) -> Batches {
    let wanted = waiting.iter().map_while(|next| {
        let count = rows.min(next.rows.len() as u64);
        rows -= count;
        (count > 0).then(|| (next.clone(), count as usize))
    });
    let wanted: Vec<_> = wanted.collect();
    Box::new(wanted.into_iter().map(|(next, count)| Ok(next.shelf.get(&next.ticket)?.slice(next.rows.start, count))))
}

fn discard(waiting: &mut VecDeque<Waiting>, mut rows: u64) {
    while let Some(whole) = waiting.pop_front_if(|next| next.rows.len() as u64 <= rows) {
        rows -= whole.rows.len() as u64;
    }
    if let Some(next) = waiting.front_mut() {
        next.rows.start += rows as usize;
    }
}
