//! Shards as files. Small ones are written side by side, one per core; a large one streams, on all cores.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use tabgrid_core::{Batches, Context, Error, Observer, Output, Registration, Result, ResultExt, pipeline};
use tabgrid_engine::{Dataset, Target, Written};
use tabgrid_storage::display_name;

use super::{Dealer, Sharded, Shards, SplitBy, numbered, sized, without_rows};

/// A shard up to this size is one row group, which only one core could encode anyway.
const WHOLE_BYTES: u64 = 40 << 20;

pub(super) struct Folder<'a> {
    root: &'a Path,
    table: &'a Dataset,
    target: &'a Target,
    format: &'static Registration,
    pub shards: Shards,
    /// For writing one shard.
    pub context: Context,
}

enum Shard {
    Whole(String, Vec<RecordBatch>),
    Streamed(Written),
}

impl<'a> Folder<'a> {
    /// Makes the folder `root` and fills it.
    pub fn write(
        root: &'a Path,
        table: &'a Dataset,
        target: &'a Target,
        by: &SplitBy,
        context: &Context,
    ) -> Result<Sharded> {
        let (format, name) = (target.format(None)?, display_name(&target.path));
        let shards = Shards::new(table, target, by, context).in_file(&name)?;
        let observer = context.observer.clone().map(|observer| Arc::new(NewNotes(observer, Mutex::default())) as _);
        let folder = Self { root, table, target, format, shards, context: Context { observer, ..context.clone() } };
        fs::create_dir(root).in_file(&name)?;
        let (mut count, mut rows, mut bytes, mut variables) = (0, 0, 0, 0);
        let mut add = |written: Written| {
            (count, variables) = (count + 1, written.variables);
            (rows, bytes) = (rows + written.rows.unwrap_or(0), bytes + written.bytes.unwrap_or(0));
        };
        let (total, is_empty) = {
            let mut dealer = folder.shards.dealer.lock();
            (dealer.total_bytes, dealer.first_row()?.is_none())
        };
        context.pass("writing", total, || match by {
            _ if is_empty => {
                folder.write_dataset(&folder.file_name(0, 0), &without_rows(table), &folder.context).map(add)
            }
            SplitBy::Size(bytes) => sized::write(&folder, *bytes, &mut add),
            _ => folder.write_all(&mut add),
        })?;
        if !matches!(by, SplitBy::Columns(_)) {
            folder.pad_names(count)?;
        }
        let written = Written { path: name, format: format.name, variables, rows: Some(rows), bytes: Some(bytes) };
        Ok(Sharded { written, shards: count })
    }

    fn write_all(&self, add: &mut (dyn FnMut(Written) + Send)) -> Result<()> {
        let (context, dealer, mut count) = (&self.context, &self.shards.dealer, 0);
        let mut next_shard = || {
            let Some(keys) = self.shards.begin()? else { return Ok(None) };
            let name = if keys.is_empty() { self.file_name(count, 0) } else { self.make_folders(&keys)? };
            count += 1;
            let (first, is_all) = dealer.lock().gather(context.part_bytes().min(WHOLE_BYTES))?;
            if is_all {
                return Ok(Some(Shard::Whole(name, first)));
            }
            let half = Context { memory: context.memory / 2, ..context.clone() };
            self.write_shard(&name, Dealer::rest_of_shard(dealer, first), &half).map(|it| Some(Shard::Streamed(it)))
        };
        let one_core = Context { threads: 1, memory: context.memory / context.threads as u64 * 2, ..context.clone() };
        let write = |shard| match shard {
            Shard::Whole(name, batches) => self.write_shard(&name, Box::new(batches.into_iter().map(Ok)), &one_core),
            Shard::Streamed(written) => Ok(written),
        };
        pipeline::run(context, std::iter::from_fn(|| next_shard().transpose()), write, |written| {
            add(written);
            Ok(())
        })
    }

    /// Returns the path of the file to write in them.
    fn make_folders(&self, keys: &[String]) -> Result<String> {
        let relative = keys.join("/");
        let folder = self.root.join(&relative);
        let made = folder.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::create_dir(&folder));
        made.map_err(|error| match error.kind() {
            std::io::ErrorKind::AlreadyExists => Error::refused("this file system takes two keys for the same name"),
            _ => error.into(),
        })
        .in_file(self.shown(&relative))?;
        Ok(format!("{relative}/{}", self.file_name(0, 0)))
    }

    pub fn file_name(&self, number: u64, count: u64) -> String {
        format!("{}.{}", numbered(number, count), self.format.extensions.first().unwrap_or(&self.format.name))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn shown(&self, name: &str) -> String {
        format!("{}/{name}", display_name(&self.target.path).trim_end_matches('/'))
    }

    pub fn write_shard(&self, name: &str, batches: Batches, context: &Context) -> Result<Written> {
        self.write_dataset(name, &self.table.with(self.shards.mould.filled(batches)), context)
    }

    fn write_dataset(&self, name: &str, dataset: &Dataset, context: &Context) -> Result<Written> {
        let output = Output { name: self.shown(name), staged: Some(self.path(name)) };
        self.target.write_to(dataset, self.format, &output, context).in_file(&output.name)
    }

    /// Only now is it known how many digits the numbers need.
    fn pad_names(&self, count: u64) -> Result<()> {
        let names = (0..count).map(|number| (self.file_name(number, 0), self.file_name(number, count)));
        let mut short = names.take_while(|(written, padded)| written != padded);
        Ok(short.try_for_each(|(written, padded)| fs::rename(self.path(&written), self.path(&padded)))?)
    }
}

/// Passes each note on once, however many shards give it, and none of the shards' own progress.
struct NewNotes(Arc<dyn Observer>, Mutex<HashSet<String>>);

impl Observer for NewNotes {
    fn note(&self, text: &str) {
        if self.1.lock().insert(text.into()) {
            self.0.note(text);
        }
    }
}
