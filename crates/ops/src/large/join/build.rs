//! Right rows in memory, grouped by key.

use std::ops::Range;

use arrow::array::RecordBatch;
use tabgrid_core::Result;

use crate::large::columns::{bytes_in, concatenated, last, rows_in};
use crate::large::flow::Block;
use crate::large::keys::Keys;
use crate::large::table::KeyTable;

pub(super) struct Built {
    /// From a key to its group. Each row with a null key is a group of its own, which no key leads to.
    pub table: KeyTable,
    /// Without the key; `None` if there are no rows.
    pub rows: Option<RecordBatch>,
    pub groups: usize,
    /// Where each group starts in the rows listed by group, and that list. `None` if group `n` is just row `n`.
    members: Option<(Vec<u32>, Vec<u32>)>,
    /// The most memory that it took.
    pub bytes: u64,
    /// Of all right rows.
    pub share: f64,
}

impl Built {
    /// One column of text holds 2 GiB, and rows are counted twice.
    pub const MOST_BYTES: u64 = 3 << 30;

    /// Takes blocks until they end or fill `room`, but at least one.
    pub fn from(blocks: &mut impl Iterator<Item = Result<Block>>, room: u64) -> Result<Self> {
        const NO_GROUP: u32 = u32::MAX;
        let (mut table, mut batches, mut group_of) = (KeyTable::default(), Vec::new(), Vec::<u32>::new());
        let (mut groups, mut bytes, mut share) = (0, 0, 0.0);
        while (group_of.is_empty() || !table.exceeds(room.min(Self::MOST_BYTES).saturating_sub(bytes)))
            && let Some(block) = blocks.next().transpose()?
        {
            let before = batches.len();
            table.expect(table.count() + rows_in(&block.batches), share + block.share, room);
            for mut batch in block.batches.into_iter().filter(|batch| batch.num_rows() > 0) {
                let (keys, start) = (Keys::of(last(&batch))?.hashed(), group_of.len());
                group_of.resize(start + batch.num_rows(), NO_GROUP);
                table.update(&keys, &keys.present(), |row, group| {
                    group_of[start + row] = group.map_or_else(|| take_next(&mut groups), |group| group as u32);
                    group_of[start + row].into()
                });
                let null_keys = group_of[start..].iter_mut().filter(|group| **group == NO_GROUP);
                null_keys.for_each(|group| *group = take_next(&mut groups));
                batch.remove_column(batch.num_columns() - 1);
                bytes += 16 * batch.num_rows() as u64;
                batches.push(batch);
            }
            // Joining the batches copies them.
            (bytes, share) = (bytes + 2 * bytes_in(&batches[before..]), share + block.share);
        }
        let is_one_to_one = group_of.iter().enumerate().all(|(row, group)| row == *group as usize);
        let members = (!is_one_to_one).then(|| list_by_group(&group_of, groups as usize));
        let rows = (!batches.is_empty()).then(|| concatenated(batches)).transpose()?;
        Ok(Self { bytes: bytes + table.bytes(), table, rows, groups: groups as usize, members, share })
    }

    /// Whether group `n` is just row `n`.
    pub fn is_one_to_one(&self) -> bool {
        self.members.is_none()
    }

    /// The places of a group's rows, for [`row_at`](Self::row_at).
    #[inline]
    pub fn places(&self, group: u32) -> Range<u32> {
        let of_many = |(starts, _): &(Vec<u32>, _)| starts[group as usize]..starts[group as usize + 1];
        self.members.as_ref().map_or(group..group + 1, of_many)
    }

    #[inline]
    pub fn row_at(&self, place: u32) -> u32 {
        self.members.as_ref().map_or(place, |(_, rows)| rows[place as usize])
    }
}

fn take_next(counter: &mut u32) -> u32 {
    *counter += 1;
    *counter - 1
}

fn list_by_group(group_of: &[u32], groups: usize) -> (Vec<u32>, Vec<u32>) {
    let (mut starts, mut rows) = (vec![0; groups + 2], vec![0; group_of.len()]);
    group_of.iter().for_each(|group| starts[*group as usize + 2] += 1);
    (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
    // Filling a group moves its start on to that of the next, which puts all of them in place.
    for (row, group) in group_of.iter().enumerate() {
        rows[take_next(&mut starts[*group as usize + 1]) as usize] = row as u32;
    }
    (starts, rows)
}
