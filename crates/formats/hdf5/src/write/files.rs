//! The two kinds of file that libhdf5 writes to: one that nobody sees yet, and one inside a transaction.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use tabgrid_core::{Blob, Result};
use tabgrid_storage::EditedFile;

use crate::library::medium::Writable;

pub(super) struct Staged {
    file: File,
    size: AtomicU64,
}

impl Staged {
    pub fn open(path: &Path, new: bool) -> Result<Self> {
        let file = OpenOptions::new().read(true).write(true).create_new(new).open(path)?;
        Ok(Self { size: file.metadata()?.len().into(), file })
    }
}

impl Blob for Staged {
    fn size(&self) -> u64 {
        self.size.load(Ordering::Relaxed)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        Ok(self.file.read_exact_at(buffer, offset)?)
    }
}

impl Writable for Staged {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, offset)?;
        self.size.fetch_max(offset + bytes.len() as u64, Ordering::Relaxed);
        Ok(())
    }
}

impl Writable for EditedFile {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        Self::write_at(self, offset, bytes)
    }
}
