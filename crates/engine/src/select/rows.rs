//! A table with only some rows or row groups, by position.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, UInt64Array};
use arrow::compute::{filter, take_record_batch};
use tabgrid_core::{Context, Dimension, Error, Group, Part, Parts, Result, Scan, Source, Statistics};

use super::slice::{Axis, Slice};
use crate::{batches_in_order, by_regions, count_rows, reshape};

struct RowGroups {
    inner: Arc<dyn Source>,
    tree: Group,
    wanted: Arc<[bool]>,
}

/// The row groups that any entry of `slice` picks, in their own order.
pub(crate) fn row_groups(source: &Arc<dyn Source>, slice: &Slice) -> Result<Arc<dyn Source>> {
    let mut tree = source.tree().clone();
    if tree.row_groups.is_empty() {
        return Err(Error::usage("it has no row groups").help("choose rows with `--slice`"));
    }
    let mut wanted = vec![false; tree.row_groups.len()];
    for choice in slice.each("the row groups", wanted.len() as u64)? {
        (0..choice.count()).for_each(|n| wanted[choice.at(n) as usize] = true);
    }
    let kept: Vec<_> =
        tree.row_groups.iter().zip(&wanted).filter(|(_, wanted)| **wanted).map(|(group, _)| group.clone()).collect();
    tree.set_rows(Some(kept.iter().map(|group| group.rows).sum()));
    tree.row_groups = kept;
    tree.variables.iter_mut().for_each(|column| column.layout.stored_bytes = None);
    Ok(Arc::new(RowGroups { inner: source.clone(), tree, wanted: wanted.into() }))
}

impl Source for RowGroups {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        let rank = |kept: &mut usize, wanted: &bool| Some(wanted.then(|| std::mem::replace(kept, *kept + 1)));
        let ranks: Vec<Option<usize>> = self.wanted.iter().scan(0, rank).collect();
        let total = self.tree.rows().unwrap_or(0);
        Ok(Box::new(self.inner.scan(group, scan)?.filter_map(move |part| {
            let Ok(mut part) = part else { return Some(part) };
            part.row_group = Some(ranks[part.row_group?]?);
            let rows = part.rows.unwrap_or(0);
            Some(Ok(part.with_share(rows, total)))
        })))
    }

    fn statistics(&self, group: &str, column: usize) -> Result<Option<Statistics>> {
        use arrow::array::AsArray;
        let Some(all) = self.inner.statistics(group, column)? else { return Ok(None) };
        let wanted = BooleanArray::from(self.wanted.to_vec());
        Ok(Some(Statistics {
            min: filter(&all.min, &wanted)?,
            max: filter(&all.max, &wanted)?,
            min_exact: filter(&all.min_exact, &wanted)?.as_boolean().clone(),
            max_exact: filter(&all.max_exact, &wanted)?.as_boolean().clone(),
            nulls: filter(&all.nulls, &wanted)?.as_primitive().clone(),
            nans: filter(&all.nans, &wanted)?.as_primitive().clone(),
        }))
    }
}

struct Rows {
    inner: Arc<dyn Source>,
    tree: Group,
    pick: Pick,
}

/// Every `step`th row of `start..end`.
#[derive(Clone, Copy)]
struct Pick {
    start: u64,
    end: u64,
    step: u64,
}

impl Pick {
    /// Those among `rows` rows from row `first`, counted from `first`.
    fn among(self, first: u64, rows: u64) -> std::iter::StepBy<std::ops::Range<usize>> {
        let start = self.start.saturating_add(first.saturating_sub(self.start).next_multiple_of(self.step));
        ((start - first) as usize..self.end.saturating_sub(first).min(rows) as usize).step_by(self.step as usize)
    }

    /// Picks from a batch that starts at `next`, and moves that on.
    fn from(self, batch: &RecordBatch, next: &mut u64) -> Result<RecordBatch> {
        let mut picked = self.among(std::mem::replace(next, *next + batch.num_rows() as u64), batch.num_rows() as u64);
        if self.step == 1 || batch.num_columns() == 0 {
            let count = picked.len();
            return Ok(batch.slice(picked.next().unwrap_or(0), count));
        }
        Ok(take_record_batch(batch, &picked.map(|row| row as u64).collect::<UInt64Array>())?)
    }
}

/// The rows of the root table that `slice` picks. Rows are counted first only if a bound counts from the end.
pub(crate) fn slice(source: &Arc<dyn Source>, slice: &Slice, context: &Context) -> Result<Arc<dyn Source>> {
    let mut tree = source.tree().clone();
    let name = tree.row_dimension().map_or("row", |dimension| &dimension.name).to_owned();
    if let Some(other) = slice.names().find(|other| *other != name) {
        return Err(
            Error::unknown("dimension", other, [name.as_str()]).help("a table is sliced by row, as in `--slice 0:10`")
        );
    }
    let rows = if slice.counts_from_start() { tree.rows() } else { Some(count_rows(source.as_ref(), "", context)?) };
    let choice = slice.resolve(&[Dimension::new(name, rows.unwrap_or(i64::MAX as u64))], false)?.remove(0);
    let step = match choice {
        Axis::Steps { step: ..0, .. } => {
            let reversed = super::window::slice(&by_regions(source, context)?, slice)?;
            return reshape::as_table(&reversed, context);
        }
        Axis::Steps { step, .. } => step.unsigned_abs(),
        _ => 1,
    };
    let start = choice.at(0);
    tree.set_rows(rows.map(|_| choice.count()));
    let end = choice.count().checked_sub(1).map_or(start, |last| choice.at(last) + 1);
    Ok(Arc::new(Rows { inner: source.clone(), tree, pick: Pick { start, end, step } }))
}

impl Source for Rows {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        let (pick, counted) = (self.pick, self.inner.tree().rows().is_some());
        let few = pick.end.saturating_mul(1000).max(1 << 18);
        // Skipping parts by a predicate would shift the rows.
        let scan = Scan {
            predicate: None,
            part_bytes: scan.part_bytes.min(if counted { u64::MAX } else { few }),
            ..scan.clone()
        };
        let mut parts = self.inner.scan(group, &scan)?;
        if !counted {
            parts = Box::new(batches_in_order(&scan.context, parts)?.map(|batch| Ok(Part::ready(vec![batch?]))));
        }
        let (mut next, total) = (0, self.tree.rows().unwrap_or(0));
        let mut draw = move || {
            while next < pick.end {
                let Some(part) = parts.next().transpose()? else { break };
                let part = if part.rows.is_some() { part } else { Part::ready(part.collect()?) };
                let (mut row, rows) = (next, part.rows.unwrap_or(0));
                next += rows;
                let picked = pick.among(row, rows).len() as u64;
                if picked == 0 {
                    continue;
                }
                let mut part = if picked == rows {
                    part
                } else {
                    let mut part = part.wrap(move |batches| {
                        let mut batches = batches?;
                        Ok(Box::new(std::iter::from_fn(move || {
                            (row < pick.end).then(|| batches.next())?.map(|batch| pick.from(&batch?, &mut row))
                        })))
                    });
                    part.stored = None;
                    part
                };
                part.row_group = None;
                return Ok(Some(part.with_rows(picked).with_share(picked.min(total), total)));
            }
            Ok(None)
        };
        Ok(Box::new(std::iter::from_fn(move || draw().transpose())))
    }

    fn has_records(&self, group: &str) -> bool {
        self.inner.has_records(group)
    }
}
