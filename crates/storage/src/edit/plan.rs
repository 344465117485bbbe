//! What a journal says, held against what is on disk: how far the edit got, and how to undo it.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::PathBuf;

use tabgrid_core::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::journal::{Digest, Record, Span, digest};
use super::target::Target;
use crate::disk::{self, PAGE, Writable};

/// How far an edit got. Of several findings, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// Everything is new.
    Complete,
    /// Everything is old or new.
    Partial,
    /// Something is neither: another program has been here.
    Foreign,
}

impl Progress {
    fn of(is_new: bool, is_ours: impl FnOnce() -> io::Result<bool>) -> io::Result<Self> {
        Ok(match is_new {
            true => Self::Complete,
            false if is_ours()? => Self::Partial,
            false => Self::Foreign,
        })
    }
}

pub struct Plan {
    /// The first is the one whose journal this is.
    pub targets: Vec<Target>,
    pub edits: Vec<Edit>,
    pub swaps: Vec<Swap>,
    pub folders: Vec<PathBuf>,
}

/// A file changed in place.
pub struct Edit {
    pub path: PathBuf,
    pub old_size: u64,
    new_size: u64,
    overwritten: Vec<Span>,
    cut: Vec<Span>,
    added: Vec<Span>,
}

/// A file created, replaced or removed whole.
pub struct Swap {
    pub path: PathBuf,
    /// Where its old self is kept, if it had one.
    pub old: Option<PathBuf>,
    new: Option<Digest>,
}

impl Plan {
    pub fn new(leader: &Target, records: Vec<Record>) -> Result<Self> {
        let mut plan =
            Self { targets: vec![leader.clone()], edits: Vec::new(), swaps: Vec::new(), folders: Vec::new() };
        for record in records {
            let target = &plan.targets[plan.targets.len() - 1];
            match (record, plan.edits.last_mut()) {
                (Record::Target(path), _) => plan.targets.push(Target { is_folder: path.is_dir(), path }),
                (Record::Edit { key, old_size, new_size }, _) => {
                    let (overwritten, cut, added) = Default::default();
                    plan.edits.push(Edit { path: target.file(&key)?, old_size, new_size, overwritten, cut, added });
                }
                (Record::Overwrite(span), Some(edit)) => edit.overwritten.push(span),
                (Record::Cut(span), Some(edit)) => edit.cut.push(span),
                (Record::Tail(span), Some(edit)) => edit.added.push(span),
                (Record::Swap { key, number, had_old, new }, _) => {
                    let old = had_old.then(|| target.workshop().join(format!("{number}.old")));
                    plan.swaps.push(Swap { path: target.file(&key)?, old, new });
                }
                (Record::Folder(key), _) => plan.folders.push(target.file(&key)?),
                _ => return Err(Error::damaged("its journal is malformed")),
            }
        }
        Ok(plan)
    }

    pub fn progress(&self, journal: &File) -> io::Result<Progress> {
        let edits = self.edits.iter().map(|edit| edit.progress(journal));
        let mut findings = edits.chain(self.swaps.iter().map(Swap::progress));
        findings.try_fold(Progress::Complete, |worst, found| Ok(worst.max(found?)))
    }

    /// Puts the old data back. Stopped anywhere, it leaves an edit that is still `Partial`.
    pub fn undo(&self, journal: &File) -> io::Result<()> {
        self.edits.iter().try_for_each(|edit| edit.undo(journal))?;
        self.swaps.iter().rev().try_for_each(Swap::undo)?;
        self.sync_names()?;
        for folder in self.folders.iter().rev() {
            disk::remove_empty_folder(folder).ok();
        }
        Ok(())
    }

    /// Makes a complete edit durable, which its killed run may not have lived to do.
    pub fn sync(&self) -> io::Result<()> {
        self.edits.iter().try_for_each(|edit| disk::sync(&edit.path))?;
        self.sync_names()
    }

    fn sync_names(&self) -> io::Result<()> {
        sync_folders_of(self.swaps.iter().map(|swap| &swap.path).chain(&self.folders))
    }
}

pub fn sync_folders_of<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> io::Result<()> {
    let folders: std::collections::BTreeSet<_> = paths.map(|path| disk::parent(path)).collect();
    folders.into_iter().try_for_each(|folder| disk::found(disk::sync(folder)).map(drop))
}

impl Edit {
    /// The spans whose old bytes the journal holds, in order.
    pub fn saved(&self) -> impl Iterator<Item = &Span> {
        self.overwritten.iter().chain(&self.cut)
    }

    fn progress(&self, journal: &File) -> io::Result<Progress> {
        let metadata = disk::found(fs::symlink_metadata(&self.path))?.filter(fs::Metadata::is_file);
        let Some(size) = metadata.map(|metadata| metadata.len()) else { return Ok(Progress::Foreign) };
        let sizes = self.old_size.min(self.new_size)..=self.old_size.max(self.new_size);
        let mut progress = Progress::of(size == self.new_size, || Ok(sizes.contains(&size)))?;
        let file = File::open(&self.path)?;
        let present = |range: &Range<u64>| disk::read(&file, range.start.min(size)..range.end.min(size));
        for span in &self.overwritten {
            let (now, both) =
                (present(&span.range)?, disk::read(journal, span.payload..span.payload + 2 * span.length())?);
            let (old, new) = both.split_at(both.len() / 2);
            let is_ours = || Ok(now.iter().zip(old.iter().zip(new)).all(|(now, (old, new))| now == old || now == new));
            progress = progress.max(Progress::of(now == new, is_ours)?);
        }
        for span in &self.cut {
            let now = present(&span.range)?;
            let is_ours = || Ok(disk::read(journal, span.old_bytes())?.starts_with(&now));
            progress = progress.max(Progress::of(now.is_empty(), is_ours)?);
        }
        for span in &self.added {
            let now = present(&span.range)?;
            let pages: Vec<_> = disk::pieces(span.range.start..span.range.start + now.len() as u64, PAGE).collect();
            let hashes = disk::read(journal, span.payload..span.payload + 8 * pages.len() as u64)?;
            for (page, hash) in pages.iter().zip(hashes.as_chunks().0) {
                let bytes = &now[(page.start - span.range.start) as usize..(page.end - span.range.start) as usize];
                // After a power cut, a page that never reached the disk reads as zeros.
                let is_ours = || Ok(bytes.iter().all(|&byte| byte == 0));
                progress = progress.max(Progress::of(xxh3_64(bytes) == u64::from_le_bytes(*hash), is_ours)?);
            }
        }
        Ok(progress)
    }

    fn undo(&self, journal: &File) -> io::Result<()> {
        let file = Writable::open(&self.path)?;
        disk::announce_edit(&file.file)?;
        // First, since on a full disk the rest may need the room.
        if file.file.metadata()?.len() > self.old_size {
            file.set_len(self.old_size)?;
        }
        for span in self.saved() {
            let old = disk::read(journal, span.old_bytes())?;
            if !disk::read(&file.file, span.range.clone()).is_ok_and(|now| now == old) {
                file.write_at(span.range.start, &old)?;
            }
        }
        file.sync()
    }
}

impl Swap {
    fn progress(&self) -> io::Result<Progress> {
        let now = disk::found(digest(&self.path))?;
        Progress::of(now == self.new, || match &self.old {
            None => Ok(now.is_none()),
            // An old file that has left the workshop was put back by an undo that did not finish.
            Some(old) => Ok(!disk::is_taken(old) || self.is_still(old)? || disk::found(digest(old))? == now),
        })
    }

    /// Whether the file in place is the very one that is linked at `old`.
    fn is_still(&self, old: &PathBuf) -> io::Result<bool> {
        let identity = |path| disk::found(fs::symlink_metadata(path)).map(|found| found.as_ref().map(disk::identity));
        Ok(identity(&self.path)? == identity(old)?)
    }

    fn undo(&self) -> io::Result<()> {
        match &self.old {
            None => disk::remove(&self.path),
            Some(old) if disk::is_taken(old) => disk::rename(old, &self.path),
            Some(_) => Ok(()),
        }
    }
}
