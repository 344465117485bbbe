//! The two kinds of file that libhdf5 writes to: one that nobody sees yet, and one inside a transaction.

use tabgrid_core::Result;
use tabgrid_storage::{EditedFile, PositionedFile};

use crate::library::medium::Writable;

impl Writable for PositionedFile {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        Self::write_at(self, offset, bytes)
    }
}

impl Writable for EditedFile {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        Self::write_at(self, offset, bytes)
    }
}
