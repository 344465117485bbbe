//! An output that is written by position and read back, before anyone else sees it.
//!
//! Small writes at its end are gathered, since the kernel takes large ones in less than half the time.
//! Invariant: it reads as everything that was written with success, whatever has failed since.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use parking_lot::Mutex;
use tabgrid_core::{Blob, Result};

use super::reserve::Reserve;

const GATHERED_BYTES: u64 = 512 << 10;

/// A staged file. It is whole only after [`finish`](Self::finish).
pub struct PositionedFile {
    file: File,
    reserve: Reserve,
    tail: Mutex<Tail>,
}

/// The bytes that follow those on disk.
struct Tail {
    start: u64,
    bytes: Vec<u8>,
}

impl PositionedFile {
    pub fn open(path: &Path, is_new: bool) -> Result<Self> {
        let file = OpenOptions::new().read(true).write(true).create_new(is_new).open(path)?;
        let tail = Mutex::new(Tail { start: file.metadata()?.len(), bytes: Vec::new() });
        Ok(Self { file, reserve: Reserve::default(), tail })
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let (tail, end) = (&mut *self.tail.lock(), offset + bytes.len() as u64);
        let is_small = bytes.len() as u64 <= GATHERED_BYTES / 2;
        let joins = |tail: &Tail| is_small && offset >= tail.start && end <= tail.start + GATHERED_BYTES;
        if end > tail.start && !joins(tail) {
            self.flush(tail)?;
        }
        if joins(tail) {
            let inside = (offset - tail.start) as usize..(end - tail.start) as usize;
            tail.bytes.resize(tail.bytes.len().max(inside.end), 0);
            tail.bytes[inside].copy_from_slice(bytes);
        } else {
            self.write_through(offset, bytes)?;
            tail.start = tail.start.max(end);
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        let tail = &mut *self.tail.lock();
        self.flush(tail)?;
        Ok(self.reserve.release(&self.file, tail.start)?)
    }

    fn flush(&self, tail: &mut Tail) -> io::Result<()> {
        self.write_through(tail.start, &tail.bytes)?;
        tail.start += tail.bytes.len() as u64;
        tail.bytes.clear();
        Ok(())
    }

    fn write_through(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.reserve.cover(&self.file, offset, offset + bytes.len() as u64);
        self.file.write_all_at(bytes, offset)
    }
}

impl Blob for PositionedFile {
    fn size(&self) -> u64 {
        let tail = self.tail.lock();
        tail.start + tail.bytes.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.check_range(&(offset..offset.saturating_add(buffer.len() as u64)))?;
        let tail = self.tail.lock();
        let (written, gathered) =
            buffer.split_at_mut(tail.start.saturating_sub(offset).min(buffer.len() as u64) as usize);
        gathered.copy_from_slice(&tail.bytes[offset.saturating_sub(tail.start) as usize..][..gathered.len()]);
        Ok(self.file.read_exact_at(written, offset)?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_reads_and_ends_as_a_plain_file_would(writes in vec((-300_000..100_000isize, 1..300_000usize), 1..12)) {
            let folder = tempfile::tempdir().unwrap();
            let (path, mut plain) = (folder.path().join("out"), Vec::new());
            let file = PositionedFile::open(&path, true).unwrap();
            for ((from_end, length), byte) in writes.into_iter().zip(1..) {
                let (offset, bytes) = (plain.len().saturating_add_signed(from_end), vec![byte; length]);
                file.write_at(offset as u64, &bytes).unwrap();
                plain.resize(plain.len().max(offset + length), 0);
                plain[offset..offset + length].copy_from_slice(&bytes);
                assert!(file.read(offset as u64 / 2..file.size()).unwrap() == plain[offset / 2..]);
            }
            file.finish().unwrap();
            assert!(std::fs::read(&path).unwrap() == plain);
        }
    }
}
