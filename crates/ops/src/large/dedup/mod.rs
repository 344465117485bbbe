//! Drops repeated rows and keeps the order of the rest.
//!
//! While the distinct keys fit in memory, one pass does it. Past that, the keys go to disk in piles with the
//! numbers of their rows, each pile shows which rows to drop, and a second pass over the input leaves those out.
//! Invariant: a matching hash alone never drops a row; the bytes must match too.

mod dropped;
mod identity;
mod sift;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{BooleanArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use tabgrid_core::{Context, Error, Part, Parts, Result, Scan, Source};
use tabgrid_engine::{Query, Written, count_rows, keep_rows, with_settled_types};

use self::dropped::Dropped;
use self::identity::Identity;
use self::sift::{Sieve, Sifted};
use super::Destination;
use super::columns::{bytes_in, input_scan, leading, streamed_scan};
use super::flow::{Block, Emit, blocks, computed, produced, with_rows};
use super::rewrite::{Rewrite, whole_table};

/// Which of several equal rows stays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keep {
    #[default]
    First,
    Last,
}

#[derive(Clone, Debug, Default)]
pub struct DedupOptions {
    /// The columns that make rows equal; all of them if it is empty.
    pub by: Vec<String>,
    pub keep: Keep,
}

/// What [`dedup`] did.
#[derive(Clone, Debug)]
pub struct Deduplicated {
    /// In place over several files, those that lost rows.
    pub written: Vec<Written>,
    pub kept: u64,
    pub dropped: u64,
}

#[derive(Default)]
struct Counts {
    kept: AtomicU64,
    dropped: AtomicU64,
}

impl Counts {
    fn add(&self, kept: &BooleanBuffer) {
        let count = kept.count_set_bits();
        self.kept.fetch_add(count as u64, Ordering::Relaxed);
        self.dropped.fetch_add((kept.len() - count) as u64, Ordering::Relaxed);
    }
}

/// Drops every row that equals another in the `by` columns, except the first or last of them.
///
/// Delimited text is compared by its unquoted fields, and everything else by value. Nulls are equal, NaNs are
/// equal, and so are the two zeros.
pub fn dedup(query: &Query, to: &Destination, options: &DedupOptions, context: &Context) -> Result<Deduplicated> {
    let (mut counts, in_files) = (Arc::<Counts>::default(), Arc::<Counts>::default());
    let operate = |table: &tabgrid_engine::Dataset| {
        counts = Arc::default();
        let (sieve, counts) =
            (Sieve { identity: Identity::of(table, &options.by)?, keep: options.keep }, counts.clone());
        Ok(computed(with_rows(table.tree(), None), table.source.has_records(""), move |_, scan| {
            let (sieve, scan, counts) = (sieve.clone(), scan.clone(), counts.clone());
            produced(move |emit| emit_survivors(&sieve, &scan, &counts, emit))
        }))
    };
    let written = to.write_table(query, context, operate, |files| dedup_files(files, options, &in_files, context))?;
    let total = |pick: fn(&Counts) -> &AtomicU64| {
        pick(&counts).load(Ordering::Relaxed) + pick(&in_files).load(Ordering::Relaxed)
    };
    Ok(Deduplicated { written, kept: total(|it| &it.kept), dropped: total(|it| &it.dropped) })
}

fn emit_survivors(sieve: &Sieve, scan: &Scan, counts: &Counts, emit: Emit<'_>) -> Result<()> {
    let (source, context) = (sieve.identity.source.as_ref(), &scan.context);
    let (input, schema) = (streamed_scan(scan, scan.columns.clone()), scan.schema(source.tree()));
    let send = |block: Block, kept: BooleanBuffer| {
        counts.add(&kept);
        emit(survivors(block, kept, &schema))
    };
    let (dropped, mut held, mut sent) = (Dropped::new(context), Vec::new(), 0);
    let piles = sieve.in_memory(&input, |Sifted { block, repeats }| {
        if sieve.keep == Keep::Last {
            // Any row may yet be repeated.
            let bytes = bytes_in(&block.batches);
            held.push(block);
            return dropped.add(repeats).map(|()| bytes);
        }
        let mut kept = BooleanBufferBuilder::new(0);
        kept.append_n((block.end() - block.start) as usize, true);
        repeats.iter().for_each(|row| kept.set_bit((row - block.start) as usize, false));
        sent = block.end();
        send(block, kept.finish()).map(|()| 0)
    })?;
    let rest: Box<dyn Iterator<Item = Result<Block>>> = match piles {
        None => Box::new(held.into_iter().map(Ok)),
        Some(piles) => {
            drop(held);
            sieve.on_disk(piles, &dropped, context)?;
            Box::new(blocks(source.scan("", &input)?, 0, context)?)
        }
    };
    for block in rest {
        let block = block?;
        let unsent = sent.clamp(block.start, block.end())..block.end();
        if !unsent.is_empty() {
            let kept = dropped.others(unsent)?;
            send(block, kept)?;
        }
    }
    Ok(())
}

/// The rows that `kept` picks from as many of the block's last rows as it has bits.
fn survivors(block: Block, kept: BooleanBuffer, schema: &SchemaRef) -> Part {
    let (schema, first, rows) = (schema.clone(), block.end() - kept.len() as u64, kept.count_set_bits() as u64);
    let pick = move |batch: arrow::array::RecordBatch, start: u64| {
        let skipped = (first.saturating_sub(start) as usize).min(batch.num_rows());
        let batch = leading(&batch.slice(skipped, batch.num_rows() - skipped), &schema)?;
        let kept = kept.slice(start.saturating_sub(first) as usize, batch.num_rows());
        keep_rows(&batch, &BooleanArray::from(kept))
    };
    block.into_part(pick).with_rows(rows)
}

/// Finds the repeats in all files as one, then rewrites the files that have any.
fn dedup_files(files: &mut Rewrite<'_>, options: &DedupOptions, counts: &Counts, context: &Context) -> Result<()> {
    let (dropped, total) = with_settled_types(|settled| {
        let all = whole_table(&files.open_all(settled)?, context)?;
        let sieve = Sieve { identity: Identity::of(&all, &options.by)?, keep: options.keep };
        let (dropped, mut rows) = (Dropped::new(context), 0);
        let keys_only = input_scan(&Scan::new(context, Vec::new()), Vec::new());
        let piles = sieve.in_memory(&keys_only, |Sifted { block, repeats }| {
            rows = block.end();
            dropped.add(repeats).map(|()| 0)
        })?;
        let rows = piles.map_or(Ok(rows), |piles| sieve.on_disk(piles, &dropped, context))?;
        Ok((Arc::new(dropped), rows))
    })?;
    let mut start = 0;
    for file in files.files.clone() {
        let rows = files.query_of(&[file]).run(context, |file| {
            let table = whole_table(file, context)?;
            let rows = count_rows(table.source.as_ref(), "", context)?;
            if dropped.count_among(start..start + rows)? > 0 {
                files.replace(&table.with(without(&table.source, start, &dropped)))?;
            }
            Ok(rows)
        })?;
        let repeats = dropped.count_among(start..start + rows)?;
        counts.kept.fetch_add(rows - repeats, Ordering::Relaxed);
        counts.dropped.fetch_add(repeats, Ordering::Relaxed);
        start += rows;
    }
    if start != total {
        return Err(
            Error::refused("the files have other rows one by one than together").help("write a new output instead")
        );
    }
    Ok(())
}

/// The table, whose first row has the number `start`, without the dropped rows.
fn without(table: &Arc<dyn Source>, start: u64, dropped: &Arc<Dropped>) -> Arc<dyn Source> {
    let (table, dropped) = (table.clone(), dropped.clone());
    computed(with_rows(table.tree(), None), table.has_records(""), move |_, scan| -> Result<Parts> {
        let (schema, dropped) = (scan.schema(table.tree()), dropped.clone());
        let parts = table.scan("", &input_scan(scan, scan.columns.clone()))?;
        Ok(Box::new(blocks(parts, start, &scan.context)?.map(move |block| {
            let block = block?;
            let kept = dropped.others(block.start..block.end())?;
            Ok(survivors(block, kept, &schema))
        })))
    })
}
