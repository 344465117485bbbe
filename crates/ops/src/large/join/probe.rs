//! One pass of the left rows over right rows in memory.
//!
//! Keys are looked up on all cores, and the pairs of row numbers are listed in order. Their values are gathered
//! only when the writer decodes a part, and no part is larger than asked, however many partners a row has.

use arrow::array::{BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use tabgrid_core::values::batch_bytes;
use tabgrid_core::{Part, Parts, Result, pipeline};

use super::build::Built;
use super::plan::{ABSENT, Pairs};
use super::{How, Run};
use crate::large::columns::last;
use crate::large::keys::Keys;

pub(super) struct Probe<'a> {
    run: &'a Run<'a>,
    built: &'a Built,
    /// By left row: it had a partner among earlier right rows.
    earlier: Option<BooleanBuffer>,
    /// The same with these right rows counted, if more are to come.
    so_far: Option<BooleanBufferBuilder>,
    left_rows: usize,
    /// By group of right rows.
    is_matched: Vec<bool>,
    right_row_bytes: u64,
    /// The next part, with its size and its share of this pass.
    pending: (Vec<Pairs>, u64, f64),
    /// Of the whole join.
    share: f64,
}

fn row_bytes(batch: &RecordBatch) -> u64 {
    batch_bytes(batch) / batch.num_rows().max(1) as u64 + 4
}

impl<'a> Probe<'a> {
    pub fn new(run: &'a Run<'a>, built: &'a Built, earlier: Option<BooleanBuffer>, is_last: bool, share: f64) -> Self {
        Self {
            run,
            built,
            earlier,
            so_far: (!is_last).then(|| BooleanBufferBuilder::new(0)),
            left_rows: 0,
            is_matched: vec![false; built.groups],
            right_row_bytes: built.rows.as_ref().map_or(0, row_bytes),
            pending: Default::default(),
            share,
        }
    }

    /// Returns which left rows have had a partner, unless this was the last pass.
    pub fn run(mut self, left: Parts) -> Result<Option<BooleanBuffer>> {
        let table = &self.built.table;
        let look_up = |part: Part| {
            let share = part.share;
            let each = part.decode()?.map(|batch| {
                let batch = batch?;
                Ok((table.find(&Keys::of(last(&batch))?.hashed(), ABSENT), batch))
            });
            Ok((share, each.collect::<Result<Vec<_>>>()?))
        };
        pipeline::run(self.run.context, left, look_up, |(share, batches)| {
            self.pending.2 += share;
            batches.iter().try_for_each(|(groups, batch)| self.pair(batch, groups))?;
            self.flush()
        })?;
        self.lone_right_rows()?;
        Ok(self.so_far.map(|mut partnered| partnered.finish()))
    }

    fn pair(&mut self, batch: &RecordBatch, groups: &[u32]) -> Result<()> {
        let (how, built) = (self.run.request.how, self.built);
        let pair_bytes = row_bytes(batch) + self.right_row_bytes;
        let most = (self.run.request.part_bytes / pair_bytes).max(1) as usize;
        let listed = self.note_partners(groups);
        if built.is_one_to_one() || !how.pairs_rows() {
            for rows in listed.set_indices_u32().collect::<Vec<_>>().chunks(most) {
                let (left_rows, right_rows) = (rows.to_vec(), rows.iter().map(|row| groups[*row as usize]).collect());
                self.add(Pairs { left: Some(batch.clone()), left_rows, right_rows }, pair_bytes)?;
            }
            return Ok(());
        }
        let mut pairs = Pairs::of(Some(batch));
        for (row, group) in listed.set_indices_u32().map(|row| (row, groups[row as usize])) {
            if group == ABSENT {
                pairs.push(row, ABSENT);
                continue;
            }
            for place in built.places(group) {
                if pairs.right_rows.len() >= most {
                    self.add(std::mem::replace(&mut pairs, Pairs::of(Some(batch))), pair_bytes)?;
                }
                pairs.push(row, built.row_at(place));
            }
        }
        self.add(pairs, pair_bytes)
    }

    /// Notes the next left rows' `groups`, and returns which of these rows this pass gives.
    fn note_partners(&mut self, groups: &[u32]) -> BooleanBuffer {
        let (how, rows) = (self.run.request.how, groups.len());
        let found = BooleanBuffer::collect_bool(rows, |row| groups[row] != ABSENT);
        found.set_indices().for_each(|row| self.is_matched[groups[row] as usize] = true);
        let earlier = self.earlier.as_ref().map(|earlier| earlier.slice(self.left_rows, rows));
        let earlier = earlier.unwrap_or_else(|| BooleanBuffer::new_unset(rows));
        let partnered = &found | &earlier;
        self.left_rows += rows;
        let paired = match how {
            How::Semi => &found & &!&earlier,
            How::Anti => BooleanBuffer::new_unset(rows),
            _ => found,
        };
        if let Some(so_far) = &mut self.so_far {
            so_far.append_buffer(&partnered);
            return paired;
        }
        let matched = partnered.count_set_bits();
        self.run.counts.lock()[0].add(matched, rows - matched);
        if how.keeps_lone_left() { &paired | &!&partnered } else { paired }
    }

    fn lone_right_rows(&mut self) -> Result<()> {
        let (built, is_matched) = (self.built, std::mem::take(&mut self.is_matched));
        let lone_groups = (0..).zip(is_matched).filter(|(_, is_matched)| !is_matched);
        let lone: Vec<u32> =
            lone_groups.flat_map(|(group, _)| built.places(group)).map(|at| built.row_at(at)).collect();
        self.run.counts.lock()[1].add(built.rows.as_ref().map_or(0, RecordBatch::num_rows) - lone.len(), lone.len());
        let pair_bytes = self.right_row_bytes + 8 * self.run.request.schema.fields().len() as u64;
        let most = (self.run.request.part_bytes / pair_bytes.max(1)).max(1) as usize;
        for rows in lone.chunks(most).take_while(|_| self.run.request.how.keeps_lone_right()) {
            self.add(Pairs { right_rows: rows.to_vec(), ..Pairs::of(None) }, pair_bytes)?;
        }
        self.flush()
    }

    fn add(&mut self, pairs: Pairs, pair_bytes: u64) -> Result<()> {
        if !pairs.right_rows.is_empty() {
            // The whole left batch stays in memory until the part is decoded.
            self.pending.1 +=
                pair_bytes * pairs.right_rows.len().max(pairs.left.as_ref().map_or(0, |it| it.num_rows())) as u64;
            self.pending.0.push(pairs);
        }
        if self.pending.1 >= self.run.request.part_bytes { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if self.pending.0.is_empty() {
            return Ok(());
        }
        let (all, bytes, share) = std::mem::take(&mut self.pending);
        let rows = all.iter().map(|pairs| pairs.right_rows.len() as u64).sum();
        let (request, right) = (self.run.request.clone(), self.built.rows.clone());
        let batches = all.into_iter().map(move |pairs| request.gather(pairs, right.as_ref()));
        let mut part = Part::new(bytes, || Ok(Box::new(batches))).with_rows(rows);
        part.share = share * self.share;
        (self.run.emit)(part)
    }
}
