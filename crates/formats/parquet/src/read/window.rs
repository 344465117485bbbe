//! The stored bytes of one column chunk, fetched a few pages at a time as the `parquet` crate asks for them.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use tabgrid_core::{Blob, Bytes, Error, Result};

/// Fetched past the end of a page, so that the next one's header comes with it.
const HEADER_BYTES: u64 = 512;

/// The part of a column chunk that was fetched last.
pub struct Window {
    blob: Arc<dyn Blob>,
    end: u64,
    fetch: u64,
    held: Mutex<(u64, Bytes)>,
    /// The page header that was read last. The library reads nothing else as a stream.
    pub header: Mutex<Vec<u8>>,
}

impl Window {
    /// Over `range`, of which `fetched` is the start. Further reads take at least `fetch` bytes.
    pub fn new(blob: Arc<dyn Blob>, range: Range<u64>, fetched: Bytes, fetch: u64) -> Self {
        Self { blob, end: range.end, fetch, held: Mutex::new((range.start, fetched)), header: Mutex::default() }
    }

    /// At least `length` bytes from `start` on.
    fn from(&self, start: u64, length: usize) -> Result<Bytes> {
        let mut held = self.held.lock();
        let skipped = start.checked_sub(held.0).filter(|skipped| *skipped <= held.1.len() as u64);
        let known = skipped.map_or_else(Bytes::new, |skipped| held.1.slice(skipped as usize..));
        if known.len() >= length {
            return Ok(known);
        }
        if start + length as u64 > self.end {
            return Err(Error::damaged("a page runs past the end of its column chunk"));
        }
        let end = self.end.min(start + self.fetch.max(length as u64 + HEADER_BYTES));
        let bytes = if self.blob.is_remote() {
            [known.clone(), self.blob.read(start + known.len() as u64..end)?].concat().into()
        } else {
            self.blob.read(start..end)?
        };
        *held = (start, bytes);
        Ok(held.1.clone())
    }
}

pub struct Chunk(pub Arc<Window>);

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.0.end
    }
}

impl ChunkReader for Chunk {
    type T = Onwards;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Onwards> {
        Ok(Onwards { window: self.0.clone(), next: start, ready: Bytes::new(), used: 0, earlier: Vec::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let bytes = self.0.from(start, length).map_err(|error| ParquetError::External(Box::new(error)))?;
        if start + length as u64 == self.0.end {
            // Once its last page is decompressed, a chunk needs none of its stored bytes.
            *self.0.held.lock() = (self.0.end, Bytes::new());
        }
        Ok(bytes.slice(..length))
    }
}

/// A stream that leaves what was read from it as the window's header.
pub struct Onwards {
    window: Arc<Window>,
    next: u64,
    ready: Bytes,
    used: usize,
    /// What was read before `ready`.
    earlier: Vec<u8>,
}

impl Read for Onwards {
    #[inline]
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.used == self.ready.len() {
            self.earlier.extend_from_slice(&self.ready);
            (self.ready, self.used) = (self.window.from(self.next, 1)?, 0);
            self.next += self.ready.len() as u64;
        }
        let length = Read::read(&mut &self.ready[self.used..], out)?;
        self.used += length;
        Ok(length)
    }
}

impl Drop for Onwards {
    fn drop(&mut self) {
        // The library also opens streams that it does not read.
        if self.used > 0 {
            *self.window.header.lock() = [&self.earlier, &self.ready[..self.used]].concat();
        }
    }
}
