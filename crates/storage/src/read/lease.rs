//! Keeps editors waiting while a target is being read, and no longer.
//!
//! A lease is a shared lock that each read renews, and that a background thread gives up once reads pause. So a
//! long conversion outlasts a busy logger, while an idle handle or a stalled pipe blocks nobody and two commands
//! cannot wait for each other. Invariant: no result depends on a lease; a read without one is still checked.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tabgrid_core::{Blob, Bytes, Content, Entry, Folder, Result};

use super::file::Slot;
use crate::edit::lock::Glance;

/// A lease ends after one to two of these with no read.
const PAUSE: Duration = Duration::from_millis(500);

/// The leases that are held, and the process whose thread watches them: a forked child has no such thread.
/// Others only ever try this lock, since a fork may have caught it taken.
static HELD: Mutex<(Vec<Weak<Lease>>, Option<u32>)> = Mutex::new((Vec::new(), None));

pub struct Lease {
    file: Arc<File>,
    identity: (u64, u64),
    process: u32,
    is_held: AtomicBool,
    is_used: AtomicBool,
    _slot: Slot,
}

impl Lease {
    /// Turns the lock that `glance` has on `file` into a lease for `content`.
    pub fn cover(content: Content, file: &Arc<File>, identity: (u64, u64), glance: Glance<'_>) -> Content {
        let Some(slot) = Slot::take().filter(|_| glance.is_between_edits()) else { return content };
        let (file, process, (is_held, is_used)) = (Arc::clone(file), std::process::id(), Default::default());
        let lease = Arc::new(Self { file, identity, process, is_held, is_used, _slot: slot });
        lease.renew();
        if lease.is_held.load(Ordering::Relaxed) {
            std::mem::forget(glance);
        }
        match content {
            Content::File(inner) => Content::File(Arc::new(Leased { inner, lease })),
            Content::Folder(inner) => Content::Folder(Arc::new(Leased { inner, lease })),
            service => service,
        }
    }

    fn renew(self: &Arc<Self>) {
        self.is_used.store(true, Ordering::Relaxed);
        if self.is_held.load(Ordering::Relaxed) || self.process != std::process::id() {
            return;
        }
        let Some(mut held) = HELD.try_lock() else { return };
        if held.1 != Some(self.process) {
            if std::thread::Builder::new().name("tabgrid-leases".into()).spawn(watch).is_err() {
                return;
            }
            *held = (Vec::new(), Some(self.process));
        }
        if self.file.try_lock_shared().is_ok() && !self.is_held.swap(true, Ordering::Relaxed) {
            held.0.push(Arc::downgrade(self));
        }
    }

    fn end(&self) {
        if self.process == std::process::id() && self.is_held.swap(false, Ordering::Relaxed) {
            self.file.unlock().ok();
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.end();
    }
}

fn end_where(leases: &mut Vec<Weak<Lease>>, is_over: impl Fn(&Lease) -> bool) {
    leases.retain(|lease| {
        let Some(lease) = lease.upgrade() else { return false };
        if is_over(&lease) {
            lease.end();
        }
        lease.is_held.load(Ordering::Relaxed)
    });
}

fn watch() {
    loop {
        std::thread::sleep(PAUSE);
        let mut held = HELD.lock();
        end_where(&mut held.0, |lease| !lease.is_used.swap(false, Ordering::Relaxed));
        if held.0.is_empty() {
            held.1 = None;
            return;
        }
    }
}

/// Ends this process's leases on a target that it is about to edit.
pub fn end_own(identity: (u64, u64)) {
    if let Some(mut held) = HELD.try_lock() {
        end_where(&mut held.0, |lease| lease.identity == identity);
    }
}

struct Leased<T: ?Sized> {
    inner: Arc<T>,
    lease: Arc<Lease>,
}

impl<T: ?Sized> Leased<T> {
    fn renewed(&self) -> &T {
        self.lease.renew();
        &self.inner
    }
}

impl Blob for Leased<dyn Blob> {
    fn size(&self) -> u64 {
        self.inner.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.renewed().read_at(offset, buffer)
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.renewed().read(range)
    }

    fn path(&self) -> Option<&Path> {
        self.inner.path()
    }
}

impl Folder for Leased<dyn Folder> {
    fn file(&self, key: &str) -> Result<Option<Arc<dyn Blob>>> {
        let leased = |inner: Arc<dyn Blob>| Arc::new(Leased { inner, lease: Arc::clone(&self.lease) }) as Arc<dyn Blob>;
        Ok(self.renewed().file(key)?.map(leased))
    }

    fn list(&self, prefix: &str) -> Result<Vec<Entry>> {
        self.renewed().list(prefix)
    }
}
