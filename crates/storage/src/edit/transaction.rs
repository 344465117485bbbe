//! Edits that no single write can commit.
//!
//! Nothing in the target changes until `commit`, which writes and syncs a journal, makes the changes, syncs them
//! and removes the journal. Invariant: from the first change to the last, the journal can undo them all.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use tabgrid_core::{Context, Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::edited::EditedFile;
use super::journal::{self, Digest, JournalWriter, Record};
use super::plan::{Plan, sync_folders_of};
use super::recover;
use super::synced::{ensure_folder, missing_folders, write_successor};
use super::target::Target;
use crate::disk;
use crate::temp::Spool;

/// Changes to a file, a folder or several of them, that all happen or all do not. Any thread may add to it.
/// Dropping it leaves the old data.
pub struct Transaction {
    targets: Vec<Target>,
    /// The index of each target by the name that the caller gave, when there are several.
    named: BTreeMap<PathBuf, usize>,
    /// By target and key.
    changes: Mutex<BTreeMap<(usize, String), Change>>,
    written: Arc<Spool>,
    numbers: AtomicU64,
    /// Set while a journal on disk needs the workshops.
    is_journaled: AtomicBool,
    context: Context,
}

enum Change {
    Edit(Arc<EditedFile>),
    /// The new content, if there is any, is `{number}.new` in the workshop.
    Swap {
        number: u64,
        new: Option<Digest>,
    },
}

impl Transaction {
    /// Begins on a file or folder whose [`Lock`](crate::Lock) the caller holds.
    /// Keys name files inside the folder; "" is a target that is itself a file.
    pub fn begin(path: &Path, context: &Context) -> Result<Self> {
        Self::on(vec![Target::canonical(path)?], BTreeMap::new(), context)
    }

    /// Begins on several files, wherever they are. The caller holds the lock of each.
    /// A key is one of these paths, spelled as it is here.
    pub fn begin_many(paths: &[impl AsRef<Path>], context: &Context) -> Result<Self> {
        let (mut targets, mut named, mut seen) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
        for path in paths.iter().map(AsRef::as_ref) {
            let target = Target::canonical(path)?;
            let index = *seen.entry(target.path.clone()).or_insert(targets.len());
            if index == targets.len() {
                targets.push(target);
            }
            named.insert(path.to_owned(), index);
        }
        Self::on(targets, named, context)
    }

    fn on(targets: Vec<Target>, named: BTreeMap<PathBuf, usize>, context: &Context) -> Result<Self> {
        targets.iter().try_for_each(|target| recover::settle_for_writing(target, true, context))?;
        let written = Arc::new(Spool::new((context.memory / 8).min(64 << 20), context));
        let (changes, numbers, is_journaled) = Default::default();
        Ok(Self { targets, named, changes, written, numbers, is_journaled, context: context.clone() })
    }

    fn locate(&self, key: &str) -> Result<((usize, String), PathBuf)> {
        let (index, key) = match self.named.get(Path::new(key)) {
            Some(&index) => (index, ""),
            None if self.named.is_empty() && !self.targets.is_empty() => (0, key),
            None => return Err(Error::usage(format!("`{key}` is no part of this edit"))),
        };
        Ok(((index, key.to_owned()), self.targets[index].file(key)?))
    }

    /// An existing file, to be changed in place.
    pub fn file(&self, key: &str) -> Result<Arc<EditedFile>> {
        let (place, path) = self.locate(key)?;
        let mut changes = self.changes.lock();
        match changes.get(&place) {
            Some(Change::Edit(file)) => Ok(Arc::clone(file)),
            Some(Change::Swap { .. }) => Err(Error::usage(format!("`{key}` is already replaced by this edit"))),
            None if path.is_symlink() => {
                Err(Error::refused(format!("`{key}` is a link")).help("edit it where it is stored"))
            }
            None => {
                let file = Arc::new(EditedFile::open(&path, Arc::clone(&self.written))?);
                changes.insert(place, Change::Edit(Arc::clone(&file)));
                Ok(file)
            }
        }
    }

    /// Creates or replaces a whole file, and any missing folders above it. Files appear in the order of the calls.
    pub fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        self.swap(key, |new, old| {
            write_successor(new, old, bytes)?;
            Ok(Some((bytes.len() as u64, xxh3_64(bytes))))
        })
    }

    /// As [`put`](Self::put), with the content of the file at `staged`, which is moved away.
    pub fn replace_with(&self, key: &str, staged: &Path) -> Result<()> {
        self.swap(key, |new, old| {
            match disk::rename(staged, new) {
                Err(error) if error.kind() == std::io::ErrorKind::CrossesDevices => drop(fs::copy(staged, new)?),
                result => result?,
            }
            if let Some(old) = disk::found(fs::metadata(old))? {
                disk::inherit(new, &old)?;
            }
            disk::sync(new)?;
            Ok(Some(journal::digest(new)?))
        })
    }

    /// Removes a file, if it is there.
    pub fn remove(&self, key: &str) -> Result<()> {
        self.swap(key, |_, _| Ok(None))
    }

    fn swap(&self, key: &str, prepare: impl FnOnce(&Path, &Path) -> Result<Option<Digest>>) -> Result<()> {
        let (place, path) = self.locate(key)?;
        if path.is_dir() {
            return Err(Error::refused(format!("`{key}` is a folder, where a file should be")));
        }
        let (workshop, number) = (self.targets[place.0].workshop(), self.numbers.fetch_add(1, Ordering::Relaxed));
        ensure_folder(&workshop, 0o777)?;
        let new = prepare(&workshop.join(format!("{number}.new")), &path)?;
        self.changes.lock().insert(place, Change::Swap { number, new });
        Ok(())
    }

    /// Makes all the changes durable. On failure, the old data is back.
    pub fn commit(self) -> Result<()> {
        self.commit_shared()
    }

    /// As [`commit`](Self::commit), for a transaction that is shared. Nothing may be added afterwards.
    pub fn commit_shared(&self) -> Result<()> {
        let mut changes = std::mem::take(&mut *self.changes.lock());
        changes.retain(|(index, key), change| match change {
            Change::Edit(file) => file.is_changed(),
            Change::Swap { new, .. } => {
                new.is_some() || self.targets[*index].file(key).is_ok_and(|path| disk::is_taken(&path))
            }
        });
        let mut involved: Vec<usize> = changes.keys().map(|(index, _)| *index).collect();
        involved.dedup();
        let targets: Vec<Target> = involved.iter().map(|&index| self.targets[index].clone()).collect();
        let Some(leader) = targets.first() else { return Ok(()) };
        self.context.check()?;

        let (journal, steps) = self.prepare(&targets, &changes).inspect_err(|_| drop(recover::discard(&targets)))?;
        self.is_journaled.store(true, Ordering::Relaxed);
        let applied = steps.apply(&targets);
        if applied.is_err() {
            // If this fails too, the journal stays for the next command.
            Plan::new(leader, journal::parse(journal.file())?)?.undo(journal.file())?;
        }
        // The outcome is settled. Whoever finds the journal still here will see that, and remove it.
        self.is_journaled.store(recover::discard(&targets).is_err(), Ordering::Relaxed);
        applied
    }

    /// Writes the journal, and everything that it refers to.
    fn prepare(
        &self,
        targets: &[Target],
        changes: &BTreeMap<(usize, String), Change>,
    ) -> Result<(JournalWriter, Steps)> {
        // The journal holds the target's bytes, so it is no more readable than they are.
        let create =
            |target: &Target| JournalWriter::create(&target.journal(), fs::metadata(&target.path)?.mode() & 0o666);
        for follower in &targets[1..] {
            let mut pointer = create(follower)?;
            pointer.add(&Record::Leader(targets[0].path.clone()))?;
            pointer.seal()?;
        }
        let (mut journal, mut steps, mut current) = (create(&targets[0])?, Steps::default(), &targets[0]);
        let mut workshops = BTreeSet::new();
        let mut in_order: Vec<_> = changes.iter().collect();
        in_order.sort_by_key(|((index, _), change)| match change {
            Change::Edit(_) => (*index, 0),
            Change::Swap { number, .. } => (*index, *number),
        });
        for ((index, key), change) in in_order {
            let target = &self.targets[*index];
            if std::mem::replace(&mut current, target) != target {
                journal.add(&Record::Target(target.path.clone()))?;
            }
            match change {
                Change::Edit(file) => {
                    file.describe(key, &mut journal, &self.context)?;
                    steps.edits.push(Arc::clone(file));
                }
                &Change::Swap { number, new } => {
                    let (path, workshop) = (target.file(key)?, target.workshop());
                    for folder in missing_folders(&path) {
                        if steps.folders.insert(folder.to_owned()) {
                            let key = folder.strip_prefix(&target.path).unwrap_or(folder);
                            journal.add(&Record::Folder(key.to_string_lossy().into_owned()))?;
                        }
                    }
                    let had_old = disk::is_taken(&path);
                    if had_old {
                        keep(&path, &workshop.join(format!("{number}.old")))?;
                    }
                    journal.add(&Record::Swap { key: key.clone(), number, had_old, new })?;
                    steps.swaps.push((new.map(|_| workshop.join(format!("{number}.new"))), path));
                    workshops.insert(workshop);
                }
            }
        }
        workshops.iter().try_for_each(|workshop| disk::sync(workshop))?;
        journal.seal()?;
        self.context.check()?;
        Ok((journal, steps))
    }
}

/// Gives `path` a second name, or a copy where the file system has no links.
fn keep(path: &Path, kept: &Path) -> std::io::Result<()> {
    disk::link(path, kept).or_else(|error| match error.kind() {
        std::io::ErrorKind::StorageFull => Err(error),
        _ => fs::copy(path, kept).and_then(|_| disk::sync(kept)),
    })
}

/// The changes that a sealed journal covers.
#[derive(Default)]
struct Steps {
    folders: BTreeSet<PathBuf>,
    edits: Vec<Arc<EditedFile>>,
    /// The new content, if any, and its place.
    swaps: Vec<(Option<PathBuf>, PathBuf)>,
}

impl Steps {
    fn apply(&self, targets: &[Target]) -> Result<()> {
        for folder in targets.iter().filter(|target| target.is_folder) {
            disk::announce_edit(&File::open(&folder.path)?)?;
        }
        self.folders.iter().try_for_each(|folder| disk::create_folder(folder, 0o777))?;
        self.edits.iter().try_for_each(|file| file.apply())?;
        for (new, path) in &self.swaps {
            new.as_ref().map_or_else(|| disk::remove(path), |new| disk::rename(new, path))?;
        }
        Ok(sync_folders_of(self.swaps.iter().map(|(_, path)| path).chain(&self.folders))?)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if *self.numbers.get_mut() > 0 && !*self.is_journaled.get_mut() {
            for target in &self.targets {
                disk::remove(&target.workshop()).ok();
            }
        }
    }
}
