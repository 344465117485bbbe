//! A file as a transaction sees it: the old bytes, under writes that are held back until the commit.

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;
use tabgrid_core::{Blob, Context, Error, Result};

use super::journal::{JournalWriter, Record};
use crate::disk::{self, PIECE, Writable};
use crate::read::file::Stamp;
use crate::temp::Spool;

/// A file inside a [`Transaction`](crate::Transaction). Reads see the edit's own writes; nobody else does.
pub struct EditedFile {
    file: Writable,
    opened_as: Stamp,
    old_size: u64,
    written: Arc<Spool>,
    state: RwLock<State>,
}

struct State {
    size: u64,
    /// Old bytes from here on were cut off, and read as zeros if the file grows again.
    kept: u64,
    /// By start. They never overlap.
    extents: BTreeMap<u64, Extent>,
}

#[derive(Clone, Copy)]
struct Extent {
    end: u64,
    spooled_at: u64,
}

impl State {
    /// Forgets what was written to `range`.
    fn clear(&mut self, range: Range<u64>) {
        while let Some((&start, &extent)) = self.extents.range(..range.end).next_back() {
            if extent.end <= range.start {
                break;
            }
            self.extents.remove(&start);
            if extent.end > range.end {
                self.extents
                    .insert(range.end, Extent { spooled_at: extent.spooled_at + (range.end - start), ..extent });
            }
            if start < range.start {
                self.extents.insert(start, Extent { end: range.start, ..extent });
            }
        }
    }

    fn record(&mut self, range: Range<u64>, spooled_at: u64) {
        self.clear(range.clone());
        self.size = self.size.max(range.end);
        match self.extents.range_mut(..range.start).next_back() {
            Some((start, last)) if last.end == range.start && last.spooled_at + (last.end - start) == spooled_at => {
                last.end = range.end;
            }
            _ => drop(self.extents.insert(range.start, Extent { end: range.end, spooled_at })),
        }
    }
}

impl EditedFile {
    pub(super) fn open(path: &Path, written: Arc<Spool>) -> Result<Self> {
        let file = Writable::open(path)?;
        let metadata = file.file.metadata()?;
        let state = State { size: metadata.len(), kept: metadata.len(), extents: BTreeMap::new() };
        Ok(Self { file, opened_as: Stamp::of(&metadata), old_size: metadata.len(), written, state: RwLock::new(state) })
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            let end = offset.checked_add(bytes.len() as u64).ok_or_else(|| Error::damaged("an offset is too large"))?;
            let spooled_at = self.written.append(bytes)?;
            self.state.write().record(offset..end, spooled_at);
        }
        Ok(())
    }

    /// Adds `bytes` at the end and returns their offset.
    pub fn append(&self, bytes: &[u8]) -> Result<u64> {
        let mut state = self.state.write();
        let offset = state.size;
        if !bytes.is_empty() {
            state.record(offset..offset + bytes.len() as u64, self.written.append(bytes)?);
        }
        Ok(offset)
    }

    pub fn set_len(&self, length: u64) -> Result<()> {
        let mut state = self.state.write();
        state.clear(length..u64::MAX);
        state.kept = state.kept.min(length);
        state.size = length;
        Ok(())
    }

    pub(super) fn is_changed(&self) -> bool {
        let state = self.state.read();
        !state.extents.is_empty() || state.size != self.old_size || state.kept != self.old_size
    }

    /// The ranges that the old and the new file share, and that may differ. In order, none longer than a piece.
    fn overwritten(&self) -> Vec<Range<u64>> {
        let state = self.state.read();
        let written = state.extents.range(..state.kept).map(|(&start, extent)| start..extent.end.min(state.kept));
        let regrown = state.kept..state.size.min(self.old_size);
        let mut merged: Vec<Range<u64>> = Vec::new();
        for range in written.chain([regrown]) {
            match merged.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => merged.push(range),
            }
        }
        merged.into_iter().flat_map(|range| disk::pieces(range, PIECE)).collect()
    }

    /// Writes down all that is needed to recognise this edit and to undo it.
    pub(super) fn describe(&self, key: &str, journal: &mut JournalWriter, context: &Context) -> Result<()> {
        if Stamp::of(&self.file.file.metadata()?) != self.opened_as || !disk::names(&self.file.path, &self.file.file)? {
            return Err(Error::refused("another program changed it during the edit").help("run the command again"));
        }
        let (old_size, new_size) = (self.old_size, self.size());
        // The limit would cut a write in mid-page, where recovery could not tell it from another program's.
        if rustix::process::getrlimit(rustix::process::Resource::Fsize).current.is_some_and(|limit| new_size > limit) {
            return Err(std::io::Error::from(rustix::io::Errno::FBIG).into());
        }
        journal.add(&Record::Edit { key: key.to_owned(), old_size, new_size })?;
        let old_bytes = |range: &Range<u64>| {
            let mut old = vec![0; (range.end - range.start) as usize];
            context.check()?;
            self.file.file.read_exact_at(&mut old, range.start)?;
            Result::<_>::Ok(old)
        };
        for range in self.overwritten() {
            journal.add_overwrite(range.start, &old_bytes(&range)?, &self.read(range)?)?;
        }
        for range in disk::pieces(new_size..old_size, PIECE) {
            journal.add_cut(range.start, &old_bytes(&range)?)?;
        }
        disk::pieces(old_size..new_size, PIECE).try_for_each(|range| {
            context.check()?;
            journal.add_tail(range.start, &self.read(range)?)
        })
    }

    /// Makes the edit. The tail goes first, so that a full disk is met before any old byte is touched.
    pub(super) fn apply(&self) -> Result<()> {
        disk::announce_edit(&self.file.file)?;
        let new_size = self.size();
        for range in disk::pieces(self.old_size..new_size, PIECE).chain(self.overwritten()) {
            self.file.write_at(range.start, &self.read(range)?)?;
        }
        if new_size < self.old_size {
            self.file.set_len(new_size)?;
        }
        Ok(self.file.sync()?)
    }
}

impl Blob for EditedFile {
    fn size(&self) -> u64 {
        self.state.read().size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        self.check_range(&(offset..end))?;
        let state = self.state.read();
        let unwritten = |range: Range<u64>, buffer: &mut [u8]| {
            let gap = &mut buffer[(range.start - offset) as usize..(range.end - offset) as usize];
            let (old, zeros) = gap.split_at_mut((state.kept.clamp(range.start, range.end) - range.start) as usize);
            zeros.fill(0);
            self.file.file.read_exact_at(old, range.start)
        };
        let mut filled_from = end;
        for (&start, extent) in state.extents.range(..end).rev().take_while(|(_, extent)| extent.end > offset) {
            let (from, to) = (start.max(offset), extent.end.min(end));
            unwritten(to..filled_from, buffer)?;
            let part = &mut buffer[(from - offset) as usize..(to - offset) as usize];
            self.written.read_at(extent.spooled_at + (from - start), part)?;
            filled_from = from;
        }
        Ok(unwritten(offset..filled_from, buffer)?)
    }
}
