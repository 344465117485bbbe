//! Replaces a file's footer with new rows and a new footer, so that every moment between shows the old file.
//!
//! 1. Write a trailer past the final size, whose length reaches back to the old footer. It is aligned, so it
//!    lands whole, and readers stop at the footer's own end.
//! 2. Copy the old footer to just before that trailer, then give the trailer its true length.
//! 3. Write the new bytes where the old footer was.
//! 4. Truncate, which commits.
//!
//! Each step is synced before the next. A mark before the copy says where the rows end, so that the next
//! edit reclaims what a killed one left, and never bytes that another writer put there.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::file::metadata::ParquetMetaData;
use tabgrid_core::{Blob, Context, Output, Result};
use tabgrid_storage::{Destination, Spool, Staging, Stream, SyncedFile};

use crate::footer::{Stored, TRAILER_BYTES, trailer};
use crate::read::pages::chunk_range;

/// The most that the first trailer may span. Readers fetch all of it, and its length has 32 bits.
const FARTHEST_REACH: u64 = if cfg!(test) { 4 << 20 } else { 1_000_000_000 };
const MARK_MAGIC: &[u8; 8] = b"tabgrid\x01";
/// The magic bytes, the end of the rows, and a checksum of that and the footer.
const MARK_BYTES: u64 = 20;
const PIECE_BYTES: u64 = 4 << 20;

/// The bytes that will follow the old rows, held back until they are complete.
pub struct NewTail {
    path: PathBuf,
    file: Arc<SyncedFile>,
    old: Stored,
    rows_end: u64,
    bytes: Spool,
    context: Context,
}

fn mark(rows_end: u64, footer: &[u8]) -> Vec<u8> {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(&rows_end.to_le_bytes());
    checksum.update(footer);
    [&MARK_MAGIC[..], &rows_end.to_le_bytes(), &checksum.finalize().to_le_bytes()].concat()
}

fn copy(from: &dyn Blob, length: u64, mut write: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
    (0..length)
        .step_by(PIECE_BYTES as usize)
        .try_for_each(|at| write(at, &from.read(at..length.min(at + PIECE_BYTES))?))
}

impl NewTail {
    pub fn new(
        path: &Path,
        file: Arc<SyncedFile>,
        old: Stored,
        metadata: &ParquetMetaData,
        context: &Context,
    ) -> Result<Self> {
        let before = file.read(old.start.saturating_sub(MARK_BYTES)..old.start)?;
        let marked = before.strip_prefix(MARK_MAGIC).and_then(<[u8]>::first_chunk).map(|end| u64::from_le_bytes(*end));
        let rows_end = marked.filter(|end| *end < old.start && before == mark(*end, &old.bytes)).unwrap_or(old.start);
        for chunk in metadata.row_groups().iter().flat_map(|group| group.columns()) {
            if chunk_range(chunk, &*file)?.end > rows_end {
                return Err(tabgrid_core::Error::damaged("a column chunk runs into the footer"));
            }
        }
        Ok(Self {
            path: path.into(),
            file,
            old,
            rows_end,
            bytes: Spool::new(context.part_bytes(), context),
            context: context.clone(),
        })
    }

    fn write_synced(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_at(offset, bytes)?;
        self.file.sync()
    }

    fn truncate(&self, length: u64) -> Result<()> {
        self.file.set_len(length)?;
        self.file.sync()
    }

    /// Steps 1 and 2.
    fn move_footer_to(&self, end: u64) -> Result<()> {
        let footer = &self.old.bytes[..];
        self.write_synced(end, &trailer(end - self.old.start)?)?;
        self.write_synced(end - footer.len() as u64 - MARK_BYTES, &[&mark(self.rows_end, footer), footer].concat())?;
        self.write_synced(end, &trailer(footer.len() as u64)?)
    }

    /// Puts the old footer back where the rows end. The disk has had room for it there.
    fn move_footer_back(&self) -> Result<()> {
        let tail = [&self.old.bytes[..], &trailer(self.old.bytes.len() as u64)?].concat();
        self.write_synced(self.rows_end, &tail)?;
        self.truncate(self.rows_end + tail.len() as u64)
    }

    fn copy_and_rename(&self) -> Result<()> {
        let name = self.path.to_string_lossy().into_owned();
        let staging = Staging::begin(&name, true, &self.context)?;
        let stream = Stream::create(&Output { name: String::new(), staged: Some(staging.path().into()) })?;
        let write = |_, bytes: &[u8]| self.context.check().and_then(|()| stream.write(bytes));
        copy(&*self.file, self.rows_end, write)?;
        copy(&self.bytes, self.bytes.size(), write)?;
        stream.finish()?;
        staging.commit()
    }
}

impl Destination for NewTail {
    fn position(&self) -> u64 {
        self.rows_end + self.bytes.size()
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        self.bytes.append(bytes).map(drop)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let (old_size, new_size) = (self.file.size(), self.position());
        let far = (old_size.max(new_size) + MARK_BYTES + self.old.bytes.len() as u64).next_multiple_of(TRAILER_BYTES);
        if far - self.old.start > FARTHEST_REACH {
            return self.copy_and_rename();
        }
        self.context.check()?;
        // Where undoing a failed step fails too, the file still reads as the old one.
        self.move_footer_to(far).inspect_err(|_| drop(self.truncate(old_size)))?;
        let write = |at, bytes: &[u8]| self.file.write_at(self.rows_end + at, bytes);
        let written = copy(&self.bytes, self.bytes.size(), write)
            .and_then(|()| self.file.sync())
            .and_then(|()| self.file.set_len(new_size));
        written.inspect_err(|_| drop(self.move_footer_back()))?;
        self.file.sync()
    }
}
