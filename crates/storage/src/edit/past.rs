//! The data as it was before an unfinished edit, for a reader that may not write and so cannot undo it.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tabgrid_core::{Blob, Entry, Result};

use super::journal::Span;
use super::plan::Plan;
use crate::disk;
use crate::read::file::LocalFile;

/// Empty when there is no such edit, and then it changes nothing.
#[derive(Default)]
pub struct Past {
    edited: HashMap<PathBuf, Arc<Saved>>,
    /// Where each swapped name's old file is now. `None` for a name that is new.
    moved: HashMap<PathBuf, Option<PathBuf>>,
}

struct Saved {
    journal: Arc<File>,
    size: u64,
    spans: Vec<Span>,
}

impl Past {
    pub fn new(plan: Plan, journal: File) -> Self {
        let journal = Arc::new(journal);
        let edited = plan.edits.iter().map(|edit| {
            let saved =
                Saved { journal: Arc::clone(&journal), size: edit.old_size, spans: edit.saved().cloned().collect() };
            (edit.path.clone(), Arc::new(saved))
        });
        let swaps = plan.swaps.into_iter().filter(|swap| swap.old.as_deref().is_none_or(disk::is_taken));
        let moved = swaps.map(|swap| (swap.path, swap.old)).chain(plan.folders.into_iter().map(|path| (path, None)));
        Self { edited: edited.collect(), moved: moved.collect() }
    }

    /// The file that holds what `path` held, if it held anything.
    pub fn stored_at<'a>(&'a self, path: &'a Path) -> Option<&'a Path> {
        self.moved.get(path).map_or(Some(path), Option::as_deref)
    }

    /// Takes the in-place changes out of `now`, the file at `path`.
    pub fn rewind(&self, path: &Path, now: Arc<dyn Blob>) -> Arc<dyn Blob> {
        match self.edited.get(path) {
            Some(saved) => Arc::new(Rewound { now, saved: Arc::clone(saved) }),
            None => now,
        }
    }

    /// The old bytes of a target that is a file, and that is open as `file`.
    pub fn rewind_target(&self, file: Arc<File>, path: PathBuf, metadata: &Metadata) -> Result<Arc<dyn Blob>> {
        if self.is_empty() {
            return Ok(Arc::new(LocalFile::new(file, path, metadata)));
        }
        let path = path.canonicalize()?;
        let stored = self.stored_at(&path).unwrap_or(&path);
        let file = File::open(stored)?;
        let metadata = file.metadata()?;
        Ok(self.rewind(&path, Arc::new(LocalFile::new(file, stored.to_owned(), &metadata))))
    }

    pub fn is_empty(&self) -> bool {
        self.edited.is_empty() && self.moved.is_empty()
    }

    pub fn rewind_listing(&self, folder: &Path, entries: &mut Vec<Entry>) {
        if self.moved.is_empty() {
            return;
        }
        entries.retain(|entry| !self.moved.contains_key(&folder.join(&entry.name)));
        let old = self.moved.iter().filter(|(path, old)| old.is_some() && disk::parent(path) == folder);
        let names = old.filter_map(|(path, _)| path.file_name()?.to_str());
        entries.extend(names.map(|name| Entry { name: name.to_owned(), is_folder: false }));
    }
}

struct Rewound {
    now: Arc<dyn Blob>,
    saved: Arc<Saved>,
}

impl Blob for Rewound {
    fn size(&self) -> u64 {
        self.saved.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        self.check_range(&(offset..end))?;
        if offset < self.now.size() {
            self.now.read_at(offset, &mut buffer[..(end.min(self.now.size()) - offset) as usize])?;
        }
        let spans = &self.saved.spans[self.saved.spans.partition_point(|span| span.range.end <= offset)..];
        for span in spans.iter().take_while(|span| span.range.start < end) {
            let (from, to) = (span.range.start.max(offset), span.range.end.min(end));
            let part = &mut buffer[(from - offset) as usize..(to - offset) as usize];
            self.saved.journal.read_exact_at(part, span.payload + (from - span.range.start))?;
        }
        Ok(())
    }
}
