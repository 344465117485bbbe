//! The bytes under an open HDF5 file: local or remote, read-only, new, or inside a transaction.
//!
//! libhdf5 cannot close a file once a write has failed. So it is never told: the first failure is kept for the
//! caller to [`check`](Medium::check), and later writes stay in memory, where the library can read them back.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tabgrid_core::{Blob, Bytes, Error, Result};

/// Metadata lies in small pieces between the chunks, so it is read in blocks of this size.
const BLOCK_BYTES: u64 = 16 << 10;
const LOCAL_BLOCKS_KEPT: usize = 16;
const REMOTE_BLOCKS_KEPT: usize = 1024;

/// A file that can be written by position, and that reads back what was written.
pub(crate) trait Writable: Blob {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()>;
}

pub(crate) struct Medium {
    pub blob: Arc<dyn Blob>,
    writer: Option<Arc<dyn Writable>>,
    blocks: Mutex<HashMap<u64, Bytes>>,
    stopped: Mutex<Option<Stopped>>,
}

/// Why nothing more reaches the file, and what has been written since.
struct Stopped {
    cause: Error,
    held: Vec<(u64, Vec<u8>)>,
}

impl Medium {
    pub fn reading(blob: Arc<dyn Blob>) -> Self {
        Self { blob, writer: None, blocks: Mutex::default(), stopped: Mutex::default() }
    }

    pub fn writing(file: Arc<dyn Writable>) -> Self {
        Self { writer: Some(file.clone()), ..Self::reading(file) }
    }

    pub fn is_writable(&self) -> bool {
        self.writer.is_some()
    }

    /// Reads zeros past the end, as the library expects. It finds a cut file from its superblock.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let inside = self.blob.size().saturating_sub(offset).min(buffer.len() as u64);
        let (stored, past) = buffer.split_at_mut(inside as usize);
        past.fill(0);
        match inside {
            0 => {}
            ..=BLOCK_BYTES if !self.is_writable() => self.read_blocks(offset, stored)?,
            _ => self.blob.read_at(offset, stored)?,
        }
        for (at, bytes) in self.stopped.lock().iter().flat_map(|stopped| &stopped.held) {
            copy_shared(bytes, *at, buffer, offset);
        }
        Ok(())
    }

    fn read_blocks(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let mut blocks = self.blocks.lock();
        if blocks.len() > if self.blob.is_remote() { REMOTE_BLOCKS_KEPT } else { LOCAL_BLOCKS_KEPT } {
            blocks.clear();
        }
        let end = offset + buffer.len() as u64;
        for start in (offset - offset % BLOCK_BYTES..end).step_by(BLOCK_BYTES as usize) {
            let block = match blocks.get(&start) {
                Some(block) => block.clone(),
                None => self.blob.read(start..self.blob.size().min(start + BLOCK_BYTES))?,
            };
            copy_shared(&block, start, buffer, offset);
            blocks.insert(start, block);
        }
        Ok(())
    }

    /// Frees the blocks, if they are cheap to read again.
    pub fn rest(&self) {
        if !self.blob.is_remote() {
            self.blocks.lock().clear();
        }
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) {
        let mut stopped = self.stopped.lock();
        if let (None, Some(writer)) = (&*stopped, &self.writer) {
            *stopped = writer.write_at(offset, bytes).err().map(|cause| Stopped { cause, held: Vec::new() });
        }
        if let Some(stopped) = &mut *stopped {
            stopped.held.push((offset, bytes.to_vec()));
        }
    }

    /// Makes the file at least `size` bytes long.
    pub fn reach(&self, size: u64) {
        if size > self.blob.size() && self.check().is_ok() {
            self.write(size - 1, &[0]);
        }
    }

    /// Keeps all later writes from the file.
    pub fn abandon(&self) {
        let cause = Error::usage("the write was abandoned");
        self.stopped.lock().get_or_insert(Stopped { cause, held: Vec::new() });
    }

    /// Fails if any write has.
    pub fn check(&self) -> Result<()> {
        self.stopped.lock().as_ref().map_or(Ok(()), |stopped| Err(stopped.cause.clone()))
    }
}

/// Copies the bytes that two pieces of a file share, given where each starts.
fn copy_shared(from: &[u8], from_start: u64, to: &mut [u8], to_start: u64) {
    let start = from_start.max(to_start);
    let end = (from_start + from.len() as u64).min(to_start + to.len() as u64);
    if let Some(length) = end.checked_sub(start).map(|length| length as usize) {
        to[(start - to_start) as usize..][..length].copy_from_slice(&from[(start - from_start) as usize..][..length]);
    }
}
