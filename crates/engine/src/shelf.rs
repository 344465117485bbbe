//! Batches put aside: in memory up to a budget, and past it in unnamed temporary files.
//!
//! A batch is compressed where that halves it: the file cache and the disk then take less time than LZ4 does.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::Buffer;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;
use tabgrid_core::values::{batch_bytes, compact};
use tabgrid_core::{Blob, Context, Error, Result, batch_of};
use tabgrid_storage::TempFile;

/// The system lets one thread at a time write to a file, so a shelf has up to this many.
const MOST_FILES: usize = 4;
/// After a batch that did not compress well, so many are not tried.
const REST: u32 = 31;

/// Shared between threads. Its files go when it is dropped.
pub struct Shelf {
    context: Context,
    room: AtomicU64,
    /// Each with a lock for its writer.
    files: [(OnceLock<Result<TempFile>>, Mutex<()>); MOST_FILES],
    resting: AtomicU32,
}

/// Gets a batch back from its [`Shelf`].
#[derive(Clone)]
pub enum Ticket {
    Held(RecordBatch),
    Stored(Place),
}

/// Where a batch lies.
#[derive(Clone)]
pub struct Place {
    file: usize,
    range: Range<u64>,
    /// Its size before compression, if it is compressed.
    plain_bytes: Option<NonZeroUsize>,
}

impl Shelf {
    /// A shelf that keeps the first `memory` bytes in memory.
    pub fn new(context: &Context, memory: u64) -> Self {
        Self { context: context.clone(), room: memory.into(), files: Default::default(), resting: 0.into() }
    }

    pub fn put(&self, batch: RecordBatch) -> Result<Ticket> {
        let bytes = batch_bytes(&batch);
        if self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(bytes)).is_ok() {
            return Ok(Ticket::Held(batch));
        }
        let batch = batch_of(
            batch.schema_ref(),
            batch.columns().iter().map(compact).collect::<Result<_>>()?,
            batch.num_rows(),
        )?;
        let mut writer = StreamWriter::try_new(Vec::with_capacity(bytes as usize + 4096), batch.schema_ref())?;
        writer.write(&batch)?;
        let plain = writer.into_inner()?;
        let packed = self.packed(&plain);
        let (stored, plain_bytes) = packed.as_ref().map_or((&plain, None), |it| (it, NonZeroUsize::new(plain.len())));
        let free = self.files.iter().enumerate().find_map(|(file, (_, turn))| Some((file, turn.try_lock()?)));
        let (file, _turn) = free.unwrap_or_else(|| (0, self.files[0].1.lock()));
        let start = self.file(file)?.append(stored)?;
        Ok(Ticket::Stored(Place { file, range: start..start + stored.len() as u64, plain_bytes }))
    }

    fn packed(&self, plain: &[u8]) -> Option<Vec<u8>> {
        if self.resting.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).is_ok() {
            return None;
        }
        let packed = Some(lz4_flex::block::compress(plain)).filter(|packed| packed.len() <= plain.len() / 2);
        self.resting.fetch_max(if packed.is_some() { 0 } else { REST }, Ordering::Relaxed);
        packed
    }

    pub fn get(&self, ticket: &Ticket) -> Result<RecordBatch> {
        let Place { file, range, plain_bytes } = match ticket {
            Ticket::Held(batch) => return Ok(batch.clone()),
            Ticket::Stored(place) => place,
        };
        let (stored, damaged) =
            (self.file(*file)?.read(range.clone())?, || Error::damaged("a temporary file is damaged"));
        let mut plain: Buffer = match plain_bytes {
            Some(bytes) => lz4_flex::block::decompress(&stored, bytes.get()).map_err(|_| damaged())?.into(),
            None => stored.into(),
        };
        StreamDecoder::new().decode(&mut plain)?.ok_or_else(damaged)
    }

    pub fn put_array(&self, values: ArrayRef) -> Result<Ticket> {
        self.put(RecordBatch::try_from_iter([("", values)])?)
    }

    pub fn get_array(&self, ticket: &Ticket) -> Result<ArrayRef> {
        Ok(self.get(ticket)?.column(0).clone())
    }

    fn file(&self, number: usize) -> Result<&TempFile> {
        self.files[number].0.get_or_init(|| TempFile::create(&self.context)).as_ref().map_err(Clone::clone)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::UInt64Array;
    use tabgrid_core::pipeline;

    use super::*;

    #[test]
    fn only_what_halves_is_compressed_and_all_comes_back() {
        let context = Context { threads: 6, ..Context::with_memory(1 << 20) };
        for (distinct, compresses) in [(3, true), (u64::MAX, false)] {
            let values = |seed: u64| -> ArrayRef {
                let scatter = |n: u64| (n + seed).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(17) % distinct;
                Arc::new(UInt64Array::from_iter_values((0..5000).map(scatter)))
            };
            let shelf = Shelf::new(&context, 0);
            for (seed, ticket) in
                (0..).zip(pipeline::map(&context, 0..80, |seed| shelf.put_array(values(seed))).unwrap())
            {
                assert!(matches!(&ticket, Ticket::Stored(place) if place.plain_bytes.is_some() == compresses));
                assert_eq!(&shelf.get_array(&ticket).unwrap(), &values(seed));
            }
        }
    }
}
