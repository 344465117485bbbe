//! Evenly spaced parts of a table whose length may be unknown. Only those are decoded.

use std::ops::ControlFlow;
use std::time::Instant;

use arrow::array::RecordBatch;
use tabgrid_core::values::batch_bytes;
use tabgrid_core::{Context, Group, Part, Parts, Result, Scan, Source, batch_of, pipeline};
use tabgrid_engine::{ROW_GROUP_BYTES, chain_small};

/// How many places the sample comes from.
const PLACES: u64 = 16;

/// Runs of a table's rows.
pub(super) struct Rows {
    runs: Vec<Vec<RecordBatch>>,
    /// The rows that the real conversion would put in a row group.
    pub group_rows: u64,
}

pub(super) struct Drawn {
    pub rows: Rows,
    /// How many times larger the table is.
    pub scale: f64,
    /// The share of the table that there was time to reach.
    pub reached: f64,
}

/// One part in every so many, and the weight of all that were passed.
struct Spread {
    parts: Vec<Part>,
    weight: f64,
    reached: f64,
}

pub(super) fn draw(source: &dyn Source, path: &str, bytes: u64, deadline: Instant, context: &Context) -> Result<Drawn> {
    let (start, real) = (Instant::now(), Scan::all(context, source.tree().group(path)?));
    let part_bytes = (bytes / PLACES).max(1);
    let parts = chain_small(source.scan(path, &Scan { part_bytes, ..real.clone() })?, part_bytes, 0);
    let halfway = start + deadline.saturating_duration_since(start) / 2;
    let Spread { parts, weight, reached } = spread(parts, bytes, halfway, context)?;
    let (mut runs, mut taken) = (Vec::new(), 0.0);
    let decode = |part: Part| Ok((part.bytes.max(1) as f64, part.collect()?));
    let wanted = parts.len();
    pipeline::run_until(context, parts.into_iter().map(Ok), decode, |(weight, batches)| {
        taken += weight;
        runs.push(batches);
        Ok(if Instant::now() > deadline { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    let reached = reached * runs.len().max(1) as f64 / wanted.max(1) as f64;
    let rows = Rows { runs, group_rows: 0 };
    let first = chain_small(source.scan(path, &real)?, real.part_bytes.min(ROW_GROUP_BYTES), context.threads).next();
    let group_weight = first.transpose()?.map_or(0, |part| part.bytes) as f64;
    let group_rows = ((group_weight / taken * rows.count() as f64).ceil() as u64).max(1);
    Ok(Drawn { rows: Rows { group_rows, ..rows }, scale: (weight / taken).max(1.0), reached })
}

/// Keeps about `bytes` of the parts. Whenever it holds four times that, it drops every other one.
fn spread(parts: Parts, bytes: u64, deadline: Instant, context: &Context) -> Result<Spread> {
    let (mut kept, mut kept_bytes, mut step) = (Vec::new(), 0u64, 1);
    let (mut weight, mut share, mut reached) = (0.0, 0.0, 1.0);
    let mut parts = parts.enumerate().peekable();
    while let Some((number, part)) = parts.next() {
        let part = context.check().and(part)?;
        (weight, share) = (weight + part.bytes.max(1) as f64, share + part.share);
        if number.is_multiple_of(step) {
            kept_bytes = kept_bytes.saturating_add(part.bytes);
            kept.push(part);
        }
        if kept_bytes / 4 > bytes && kept.len() > 4 {
            (kept, step) = (kept.into_iter().step_by(2).collect(), 2 * step);
            kept_bytes = kept.iter().fold(0, |sum, part| part.bytes.saturating_add(sum));
        }
        if share > 0.0 && Instant::now() > deadline && parts.peek().is_some() {
            reached = f64::min(share, 0.99);
            break;
        }
    }
    let count = kept.len();
    let wanted = ((count as f64 * bytes as f64 / kept_bytes.max(1) as f64) as usize).max(1).min(count);
    let chosen: Vec<usize> = (0..wanted).map(|n| (2 * n + 1) * count / (2 * wanted)).collect();
    let parts = kept.into_iter().enumerate().filter(|(at, _)| chosen.binary_search(at).is_ok());
    Ok(Spread { parts: parts.map(|(_, part)| part).collect(), weight: weight / reached, reached })
}

/// Takes up to `rows` rows off the front of `batches`, which are in reverse order.
fn take_rows(batches: &mut Vec<RecordBatch>, mut rows: usize) -> Vec<RecordBatch> {
    let mut taken = Vec::new();
    while let Some(batch) = batches.pop_if(|_| rows > 0) {
        let count = rows.min(batch.num_rows());
        batches.extend((count < batch.num_rows()).then(|| batch.slice(count, batch.num_rows() - count)));
        taken.push(batch.slice(0, count));
        rows -= count;
    }
    taken
}

impl Rows {
    pub fn count(&self) -> u64 {
        self.runs.iter().flatten().map(|batch| batch.num_rows() as u64).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.runs.iter().flatten().map(batch_bytes).sum()
    }

    /// The first `share` of each run.
    pub fn thinned(&self, share: f64) -> Self {
        let thin = |run: &Vec<RecordBatch>| {
            let rows = run.iter().map(RecordBatch::num_rows).sum::<usize>() as f64 * share;
            take_rows(&mut run.iter().rev().cloned().collect(), rows.ceil() as usize)
        };
        Self { runs: self.runs.iter().map(thin).collect(), group_rows: self.group_rows }
    }

    /// The rows in equal parts of about the size that the real conversion's have.
    pub fn scan(&self, table: &Group, scan: &Scan) -> Result<Parts> {
        let schema = scan.schema(table);
        let project = |batch: &RecordBatch| {
            let columns = scan.columns.iter().filter_map(|column| Some(batch.column(column.position()?).clone()));
            batch_of(&schema, columns.collect(), batch.num_rows())
        };
        let mut batches = self.runs.iter().flatten().rev().map(project).collect::<Result<Vec<_>>>()?;
        let count = (self.count() as f64 / self.group_rows as f64).round() as u64;
        let rows = self.count().div_ceil(count.max(self.bytes() / scan.part_bytes.max(1)).max(1)) as usize;
        // A whole share keeps the writer from joining parts to have work for its threads.
        let next = move || Some(take_rows(&mut batches, rows)).filter(|taken| !taken.is_empty());
        Ok(Box::new(std::iter::from_fn(next).map(|batches| Ok(Part::ready(batches).with_share(1, 1)))))
    }
}
