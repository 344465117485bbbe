//! An output that is written by position and read back, before anyone else sees it.
//!
//! What is added at its end goes to the kernel in aligned blocks, which that takes faster than other writes:
//! each fills one large page of its cache.
//! Invariant: it reads as everything that was written with success, whatever has failed since.

use std::io::{self, IoSlice};
use std::os::unix::fs::FileExt;
use std::path::Path;

use parking_lot::Mutex;
use tabgrid_core::{Blob, Result};

use super::reserve::Reserve;
use crate::disk::Writable;

const BLOCK_BYTES: u64 = 256 << 10;

/// A staged file. It is whole only after [`finish`](Self::finish).
pub struct PositionedFile {
    file: Writable,
    reserve: Reserve,
    tail: Mutex<Tail>,
}

/// The bytes that follow those on disk, and do not yet reach the end of a block.
struct Tail {
    start: u64,
    bytes: Vec<u8>,
}

impl Tail {
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// The bytes that its block still lacks.
    fn room(&self) -> usize {
        (BLOCK_BYTES - self.end() % BLOCK_BYTES) as usize
    }
}

impl PositionedFile {
    pub fn open(path: &Path, is_new: bool) -> Result<Self> {
        let file = if is_new { Writable::create(path, 0o666) } else { Writable::open(path) }?;
        let tail = Mutex::new(Tail { start: file.file.metadata()?.len(), bytes: Vec::new() });
        Ok(Self { file, reserve: Reserve::default(), tail })
    }

    /// Adds `pieces` at the end. Only what is left over after the last whole block is copied.
    pub fn append(&self, pieces: &[&[u8]]) -> Result<()> {
        Ok(self.extend(&mut self.tail.lock(), pieces)?)
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let tail = &mut *self.tail.lock();
        match offset.saturating_sub(tail.end()) {
            gap if gap < tail.room() as u64 => tail.bytes.resize(tail.bytes.len() + gap as usize, 0),
            _ => {
                self.flush(tail, &[])?;
                self.file.set_len(offset)?;
                tail.start = offset;
            }
        }
        let below = |end: u64| end.saturating_sub(offset).min(bytes.len() as u64) as usize;
        let (written, gathered) = (below(tail.start), below(tail.end()));
        if written > 0 {
            self.file.write_at(offset, &bytes[..written])?;
        }
        tail.bytes[offset.saturating_sub(tail.start) as usize..][..gathered - written]
            .copy_from_slice(&bytes[written..gathered]);
        Ok(self.extend(tail, &[&bytes[gathered..]])?)
    }

    pub fn finish(&self) -> Result<()> {
        let tail = &mut *self.tail.lock();
        self.flush(tail, &[])?;
        Ok(self.reserve.release(&self.file.file, tail.start)?)
    }

    fn extend(&self, tail: &mut Tail, pieces: &[&[u8]]) -> io::Result<()> {
        let (mut waiting, mut room) = (Vec::new(), tail.room());
        for mut piece in pieces.iter().copied() {
            while let Some(head) = piece.split_off(..room) {
                waiting.push(head);
                self.flush(tail, &std::mem::take(&mut waiting))?;
                room = tail.room();
            }
            room -= piece.len();
            waiting.push(piece);
        }
        waiting.into_iter().for_each(|piece| tail.bytes.extend_from_slice(piece));
        Ok(())
    }

    /// Writes the tail and `more`.
    fn flush(&self, tail: &mut Tail, more: &[&[u8]]) -> io::Result<()> {
        let end = tail.end() + more.iter().map(|piece| piece.len() as u64).sum::<u64>();
        let mut pieces: Vec<_> = [&tail.bytes[..]].iter().chain(more).map(|piece| IoSlice::new(piece)).collect();
        self.reserve.cover(&self.file.file, tail.start, end);
        self.file.write_pieces_at(tail.start, &mut pieces)?;
        tail.start = end;
        tail.bytes.clear();
        Ok(())
    }
}

impl Blob for PositionedFile {
    fn size(&self) -> u64 {
        self.tail.lock().end()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.check_range(&(offset..offset.saturating_add(buffer.len() as u64)))?;
        let tail = self.tail.lock();
        let (written, gathered) =
            buffer.split_at_mut(tail.start.saturating_sub(offset).min(buffer.len() as u64) as usize);
        gathered.copy_from_slice(&tail.bytes[offset.saturating_sub(tail.start) as usize..][..gathered.len()]);
        Ok(self.file.file.read_exact_at(written, offset)?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_reads_and_ends_as_a_plain_file_would(writes in vec((-300_000..300_000isize, 1..600_000usize), 1..12)) {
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

    #[test]
    fn pieces_of_any_size_and_number_follow_each_other() {
        let folder = tempfile::tempdir().unwrap();
        let (path, block) = (folder.path().join("out"), BLOCK_BYTES as usize);
        let (file, mut plain) = (PositionedFile::open(&path, true).unwrap(), Vec::new());
        for sizes in [vec![0, block], vec![5], vec![block - 5, 0], vec![100; 6000], vec![3 * block + 1, 7]] {
            let pieces: Vec<_> = sizes.iter().enumerate().map(|(at, size)| vec![(at + size) as u8; *size]).collect();
            file.append(&pieces.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap();
            plain.extend(pieces.concat());
            assert_eq!(path.metadata().unwrap().len(), (plain.len() / block * block) as u64);
        }
        file.finish().unwrap();
        assert!(std::fs::read(&path).unwrap() == plain);
    }

    #[test]
    fn a_failed_write_takes_nothing_from_the_earlier_ones() {
        let (folder, piece) = (tempfile::tempdir().unwrap(), vec![7; 100_000]);
        let root = folder.path().canonicalize().unwrap();
        let file = PositionedFile::open(&root.join("out"), true).unwrap();
        let append = || (0..9).take_while(|_| file.append(&[&piece]).is_ok()).count();
        assert_eq!(crate::faults::fail_at(&root, 1, crate::faults::Mode::Error, append).0, 5);
        assert!(file.read(0..file.size()).unwrap() == piece.repeat(5));
    }
}
