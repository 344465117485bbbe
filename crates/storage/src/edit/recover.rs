//! Finds what a killed run left at a target, and settles it.
//!
//! A complete edit stays. A partial one is undone. Invariant: nothing is written unless every byte that the
//! journal covers is still old or new, so another program's later work is never undone.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use tabgrid_core::{Context, Error, ErrorKind, Result};

use super::journal::{self, Record};
use super::lock::{self, Glance};
use super::past::Past;
use super::plan::{Plan, Progress};
use super::target::Target;
use crate::disk;
use crate::scratch::GAPS;
use crate::write::staging;

/// Removes the staging that killed runs left for `path`, and settles their edit of it. What live runs are
/// doing is left alone, and is not waited for.
pub fn clean_up(path: &Path, context: &Context) -> Result<()> {
    let target = Target::resolve(path, path.is_dir())?;
    staging::sweep(&target, GAPS);
    if !disk::is_taken(&target.journal()) && !disk::is_taken(&target.workshop()) {
        return Ok(());
    }
    let Some(file) = disk::found(File::open(path))? else { return settle(&target, true, context).map(drop) };
    let glance = Glance::attempt(&file)?;
    if glance.as_ref().is_some_and(Glance::is_between_edits) && disk::names(path, &file)? {
        settle(&target, true, context)?;
    }
    Ok(())
}

pub fn before_editing(target: &Target, context: &Context) -> Result<()> {
    staging::sweep(target, GAPS);
    settle_for_writing(target, true, context)
}

pub fn settle_for_writing(target: &Target, is_idle: bool, context: &Context) -> Result<()> {
    if settle(target, is_idle, context)?.is_empty() {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Io(PermissionDenied), "an edit of it is unfinished, and this user may not undo that"))
}

/// `is_idle` says that no edit of the target is under way.
pub fn before_reading(target: &Target, is_idle: bool, context: &Context) -> Result<Past> {
    staging::sweep(target, 1);
    // A folder may be one array of a store whose edit was killed.
    let outer = target.path.ancestors().skip(1).take_while(|_| target.is_folder);
    for outer in outer.map(|path| Target { path: path.to_owned(), is_folder: true }) {
        if fs::symlink_metadata(outer.journal()).is_ok_and(|journal| is_trusted(&outer, &journal)) {
            let past = settle(&outer, false, context)?;
            if !past.is_empty() {
                return Ok(past);
            }
        }
    }
    settle(target, is_idle, context)
}

/// In a folder such as `/tmp`, anyone can leave a file beside a target that they may not change.
fn is_trusted(target: &Target, journal: &fs::Metadata) -> bool {
    const STICKY: u32 = 0o1000;
    let is_shared = fs::metadata(disk::parent(&target.journal())).is_ok_and(|folder| folder.mode() & STICKY != 0);
    let owners = [0, rustix::process::geteuid().as_raw(), fs::metadata(&target.path).map_or(0, |target| target.uid())];
    journal.is_file() && (!is_shared || owners.contains(&journal.uid()))
}

fn open_journal(target: &Target) -> Result<Option<File>> {
    let path = target.journal();
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let at_journal = |error| Error::from(error).at(path.display());
    let opened = disk::found(rustix::fs::open(&path, flags, Mode::empty()).map_err(Into::into)).map_err(at_journal)?;
    let Some(file) = opened.map(File::from) else { return Ok(None) };
    if !is_trusted(target, &file.metadata()?) {
        return Err(Error::refused(format!("another user left the journal {}", path.display()))
            .help("have them open the file with tabgrid, which recovers it, or remove the journal"));
    }
    Ok(Some(file))
}

/// The target's journal, once nobody else is writing or settling it.
fn claim_journal(target: &Target, context: &Context) -> Result<Option<File>> {
    lock::wait(&target.path, context, || {
        let Some(file) = open_journal(target)? else { return Ok(Some(None)) };
        let is_busy = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        Ok((!is_busy && disk::names(&target.journal(), &file)?).then_some(Some(file)))
    })
}

fn leader_of(records: &[Record]) -> Option<Target> {
    match records {
        [Record::Leader(path)] => Some(Target { path: path.clone(), is_folder: path.is_dir() }),
        _ => None,
    }
}

fn follows(target: &Target, leader: &Target) -> Result<bool> {
    let Some(pointer) = open_journal(target)? else { return Ok(false) };
    Ok(leader_of(&journal::parse(&pointer)?).is_some_and(|named| named.path == leader.path))
}

/// Returns the old data's view if the edit has to be undone and this user may not write.
fn settle(target: &Target, is_idle: bool, context: &Context) -> Result<Past> {
    let mut past = Past::default();
    if let Some(file) = claim_journal(target, context)? {
        let records = journal::parse(&file)?;
        match leader_of(&records) {
            None => past = settle_journal(target, file, records, context)?,
            Some(leader) => {
                drop(file);
                if let Some(file) = claim_journal(&leader, context)? {
                    let records = journal::parse(&file)?;
                    if leader_of(&records).is_none() {
                        past = settle_journal(&leader, file, records, context)?;
                    }
                }
            }
        }
        if past.is_empty() && is_idle {
            unless_forbidden(disk::remove(&target.journal()))?;
        }
    }
    if past.is_empty() && is_idle {
        disk::remove(&target.workshop()).ok();
    }
    Ok(past)
}

fn settle_journal(leader: &Target, file: File, records: Vec<Record>, context: &Context) -> Result<Past> {
    let is_torn = records.is_empty();
    // Followers know their leader by its canonical name.
    let leader = &Target::canonical(&leader.path).unwrap_or_else(|_| leader.clone());
    let mut plan = Plan::new(leader, records)?;
    // A journal has power over a further target only if that target's own journal says so.
    let mut is_whole = true;
    for follower in plan.targets.split_off(1) {
        if follows(&follower, leader)? {
            plan.targets.push(follower);
        } else {
            is_whole = false;
        }
    }
    let name = leader.path.display();
    match if is_whole { plan.progress(&file)? } else { Progress::Foreign } {
        Progress::Complete => plan.sync()?,
        Progress::Partial => {
            if unless_forbidden(plan.undo(&file))?.is_none() {
                context.note(format!("{name} has an unfinished edit; reading the data from before it"));
                file.unlock()?;
                return Ok(Past::new(plan, file));
            }
            context.note(format!("undid an unfinished edit of {name}"));
        }
        Progress::Foreign => context.note(format!(
            "an edit of {name} was interrupted, and another program has changed it since; \
             it is left as it is, and may hold part of that edit"
        )),
    }
    // A torn journal may be one that a live transaction has only just created, along with its workshop.
    unless_forbidden(if is_torn { disk::remove(&leader.journal()) } else { discard(&plan.targets) })?;
    Ok(Past::default())
}

/// Removes a transaction's private files. The leader's journal goes first: that ends the transaction.
pub fn discard(targets: &[Target]) -> std::io::Result<()> {
    targets.iter().try_for_each(|target| disk::remove(&target.journal()))?;
    targets.iter().try_for_each(|target| disk::remove(&target.workshop()))
}

fn unless_forbidden(result: std::io::Result<()>) -> Result<Option<()>> {
    match result {
        Err(error) if matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem) => Ok(None),
        result => Ok(Some(result?)),
    }
}
