//! Views of a blob: a cursor, and a range.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use tabgrid_core::{Blob, Bytes, Result};

/// Reads a blob as a stream. It reads ahead, further the longer it goes without a seek.
#[derive(Clone)]
pub struct BlobReader {
    blob: Arc<dyn Blob>,
    position: u64,
    buffer: Bytes,
    buffer_start: u64,
}

impl BlobReader {
    pub fn new(blob: Arc<dyn Blob>) -> Self {
        Self { blob, position: 0, buffer: Bytes::new(), buffer_start: 0 }
    }

    fn buffered(&self) -> &[u8] {
        let skipped = self.position.checked_sub(self.buffer_start);
        skipped.and_then(|skipped| self.buffer.get(skipped as usize..)).unwrap_or_default()
    }

    fn next_length(&self) -> u64 {
        let (least, most) = if self.blob.is_remote() { (64 << 10, 8 << 20) } else { (8 << 10, 256 << 10) };
        let held = self.buffer.len() as u64;
        if self.position == self.buffer_start + held { (held * 4).clamp(least, most) } else { least }
    }

    fn remaining(&self) -> u64 {
        self.blob.size().saturating_sub(self.position)
    }
}

impl BufRead for BlobReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.buffered().is_empty() && self.remaining() > 0 {
            self.buffer = self.blob.read(self.position..self.position + self.next_length().min(self.remaining()))?;
            self.buffer_start = self.position;
        }
        Ok(self.buffered())
    }

    fn consume(&mut self, amount: usize) {
        self.position += amount as u64;
    }
}

impl Read for BlobReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut length = (out.len() as u64).min(self.remaining()) as usize;
        if self.buffered().is_empty() && length as u64 >= self.next_length() {
            self.blob.read_at(self.position, &mut out[..length])?;
        } else {
            length = self.fill_buf()?.read(out)?;
        }
        self.consume(length);
        Ok(length)
    }
}

impl Seek for BlobReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(delta) => self.blob.size().checked_add_signed(delta),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
        };
        self.position =
            position.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "an offset lies outside the file"))?;
        Ok(self.position)
    }
}

/// A range of a blob, as a blob.
pub fn slice(whole: Arc<dyn Blob>, range: Range<u64>) -> Result<Arc<dyn Blob>> {
    whole.check_range(&range)?;
    Ok(Arc::new(Slice { whole, range }))
}

struct Slice {
    whole: Arc<dyn Blob>,
    range: Range<u64>,
}

impl Slice {
    fn in_whole(&self, range: &Range<u64>) -> Result<Range<u64>> {
        self.check_range(range)?;
        Ok(self.range.start + range.start..self.range.start + range.end)
    }
}

impl Blob for Slice {
    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.whole.read_at(self.in_whole(&(offset..offset.saturating_add(buffer.len() as u64)))?.start, buffer)
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.whole.read(self.in_whole(&range)?)
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.whole.read_ranges(&ranges.iter().map(|range| self.in_whole(range)).collect::<Result<Vec<_>>>()?)
    }

    fn is_remote(&self) -> bool {
        self.whole.is_remote()
    }
}
