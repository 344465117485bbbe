//! Feeding a sink by rows, in row groups of a useful or a requested size.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{concat, partition};
use tabgrid_core::values::batch_bytes;
use tabgrid_core::{
    Batches, Capabilities, Column, Commit, Context, Error, Part, Parts, Result, Scan, Sink, Source, pipeline,
};

use super::Target;
use crate::{batches_in_order, drive_parts};

/// The decoded size at which a row group compresses well and is still cheap to read.
pub const ROW_GROUP_BYTES: u64 = 32 << 20;
/// A part that turns out smaller than this waits to be joined by the next.
const CRUMB_BYTES: u64 = 256 << 10;
/// Text is printed and written while it is still in the cache.
const TEXT_PART_BYTES: u64 = 4 << 20;

enum Encoded<'a> {
    Ready(Commit<'a>),
    Crumb(Vec<RecordBatch>),
}

/// Writes the table at `group`, and returns the number of rows.
pub(super) fn copy_rows(
    source: &dyn Source,
    group: &str,
    columns: Vec<Column>,
    sink: &dyn Sink,
    target: &Target,
    holds: &Capabilities,
    context: &Context,
) -> Result<u64> {
    let (table, mut scan) = (source.tree().group(group)?, Scan::new(context, columns));
    if !holds.row_groups && table.row_groups.is_empty() {
        scan.part_bytes = context.part_bytes_for(scan.columns.len(), TEXT_PART_BYTES);
    }
    let group_bytes = context.part_bytes_for(scan.columns.len(), ROW_GROUP_BYTES);
    if holds.row_groups {
        scan.part_bytes = scan.part_bytes.max(group_bytes);
    }
    let exact = target.row_group_rows.is_some() || !target.row_group_by.is_empty();
    let keys = target.row_group_by.iter().map(|name| table.position(name)).collect::<Result<Vec<_>>>()?;
    let mut parts = source.scan(group, &scan)?;
    if exact {
        parts = regroup(parts, target.row_group_rows, keys, context)?;
    } else if holds.row_groups {
        parts = chain_small(parts, group_bytes, context.threads);
    }
    let (rows, crumb_bytes) = (
        Arc::new(AtomicU64::new(0)),
        if holds.row_groups && !exact { CRUMB_BYTES.min(scan.part_bytes / 8) } else { 0 },
    );
    let encode = |mut part: Part| {
        let stored = part.stored.take().zip(part.rows).filter(|_| target.compression.is_none());
        if let Some((commit, count)) = stored
            .map(|(stored, count)| sink.copy_rows(group, stored.as_ref()).map(|it| it.zip(Some(count))))
            .transpose()?
            .flatten()
        {
            rows.fetch_add(count, Ordering::Relaxed);
            return Ok(Encoded::Ready(commit));
        }
        let rows = rows.clone();
        let mut batches = part.decode()?.inspect(move |batch| {
            rows.fetch_add(batch.as_ref().map_or(0, RecordBatch::num_rows) as u64, Ordering::Relaxed);
        });
        let (mut first, mut bytes) = (Vec::new(), 0);
        while bytes < crumb_bytes {
            let Some(batch) = batches.next().transpose()? else { return Ok(Encoded::Crumb(first)) };
            bytes += batch_bytes(&batch);
            first.push(batch);
        }
        sink.encode_rows(group, Box::new(first.into_iter().map(Ok).chain(batches))).map(Encoded::Ready)
    };
    let (mut crumbs, mut waiting) = (Vec::new(), 0);
    let flush = |crumbs: &mut Vec<RecordBatch>| match std::mem::take(crumbs) {
        none if none.iter().all(|batch| batch.num_rows() == 0) => Ok(()),
        batches => sink.encode_rows(group, Box::new(batches.into_iter().map(Ok)))?(),
    };
    drive_parts(context, "writing", parts, encode, |encoded| match encoded {
        Encoded::Ready(commit) => flush(&mut crumbs).and_then(|()| commit()),
        Encoded::Crumb(batches) => {
            waiting = if crumbs.is_empty() { 0 } else { waiting } + batches.iter().map(batch_bytes).sum::<u64>();
            crumbs.extend(batches);
            if waiting >= group_bytes / 4 { flush(&mut crumbs) } else { Ok(()) }
        }
    })?;
    // As a task, it has the other threads' help.
    pipeline::map(context, [crumbs], |mut crumbs| flush(&mut crumbs))?;
    Ok(rows.load(Ordering::Relaxed))
}

/// Joins runs of small parts into parts of about `bytes`, without decoding them, and leaves work for every thread.
pub fn chain_small(parts: Parts, bytes: u64, threads: usize) -> Parts {
    let mut parts = parts.peekable();
    Box::new(std::iter::from_fn(move || {
        let Ok(first) = parts.next_if(Result::is_ok).transpose() else { return None };
        let Some(first) = first else { return parts.next() };
        // Looking at the next part may take as long as unpacking it.
        if first.bytes > bytes / 2 {
            return Some(Ok(first));
        }
        let (mut total, mut share, mut run) = (first.bytes, first.share, vec![first]);
        while total < bytes / 4 * 3 && (total < bytes / 8 || share * 4.0 * (threads as f64) < 1.0) {
            let Some(Ok(next)) = parts.next_if(|next| next.as_ref().is_ok_and(|next| total + next.bytes <= bytes))
            else {
                break;
            };
            (total, share) = (total + next.bytes, share + next.share);
            run.push(next);
        }
        if run.len() == 1 {
            return run.pop().map(Ok);
        }
        let decode = |part: Part| part.decode().unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        let mut joined = Part::new(total, move || Ok(Box::new(run.into_iter().flat_map(decode)) as Batches));
        joined.share = share;
        Some(Ok(joined))
    }))
}

/// Cuts the rows anew: after every `most` rows, and wherever the `keys` columns change.
fn regroup(mut parts: Parts, most: Option<u64>, keys: Vec<usize>, context: &Context) -> Result<Parts> {
    if most == Some(0) {
        return Err(Error::usage("`--row-group-rows` must be at least 1"));
    }
    let first: Vec<_> = parts.by_ref().take(2).collect();
    let is_one_group = |part: &Part| keys.is_empty() && part.rows.is_some_and(|rows| rows > 0 && Some(rows) <= most);
    if matches!(&first[..], [Ok(only)] if is_one_group(only)) {
        return Ok(Box::new(first.into_iter()));
    }
    let parts = Box::new(first.into_iter().chain(parts));
    let (mut batches, mut rest) = (batches_in_order(context, parts)?, None::<RecordBatch>);
    let limit = if most.is_some() { u64::MAX } else { context.part_bytes() * 2 };
    let mut next_group = move || {
        let (mut group, mut room, mut bytes) =
            (Vec::<RecordBatch>::new(), most.map_or(usize::MAX, |rows| rows as usize), 0);
        while room > 0 && bytes < limit {
            let Some(batch) = rest.take().map(Ok).or_else(|| batches.next()).transpose()? else { break };
            let taken = same_key_rows(group.last(), &batch, &keys)?.min(room);
            if taken > 0 {
                group.push(batch.slice(0, taken));
                (room, bytes) = (room - taken, bytes + batch_bytes(&group[group.len() - 1]));
            }
            if taken < batch.num_rows() {
                rest = Some(batch.slice(taken, batch.num_rows() - taken));
                break;
            }
        }
        Ok((!group.is_empty()).then(|| Part::ready(group)))
    };
    Ok(Box::new(std::iter::from_fn(move || next_group().transpose())))
}

/// How many of the first rows of `batch` have the key of the last row of `before`, or else of its own first row.
fn same_key_rows(before: Option<&RecordBatch>, batch: &RecordBatch, keys: &[usize]) -> Result<usize> {
    if keys.is_empty() || batch.num_rows() == 0 {
        return Ok(batch.num_rows());
    }
    let (lead, lead_row) = before.map_or((batch, 0), |before| (before, before.num_rows() - 1));
    // Looking further only while the key holds keeps the cost in step with the rows taken.
    let mut window = 64;
    loop {
        let rows = window.min(batch.num_rows());
        let with_lead =
            |&key: &usize| concat(&[&lead.column(key).slice(lead_row, 1), &batch.column(key).slice(0, rows)]);
        let columns = keys.iter().map(with_lead).collect::<Result<Vec<ArrayRef>, _>>()?;
        let same = partition(&columns)?.ranges()[0].end - 1;
        if same < rows || rows == batch.num_rows() {
            return Ok(same);
        }
        window *= 4;
    }
}
