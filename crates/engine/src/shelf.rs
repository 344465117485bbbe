//! Batches put aside: in memory up to a budget, and past it in one unnamed temporary file.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::MutableBuffer;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;
use tabgrid_core::values::{batch_bytes, compact};
use tabgrid_core::{Blob, Context, Error, Result, batch_of};
use tabgrid_storage::TempFile;

/// Shared between threads. Its file goes when it is dropped.
pub struct Shelf {
    context: Context,
    room: AtomicU64,
    file: Mutex<Option<Arc<TempFile>>>,
}

/// Gets a batch back from its [`Shelf`].
#[derive(Clone)]
pub enum Ticket {
    Held(RecordBatch),
    Stored(Range<u64>),
}

impl Shelf {
    /// A shelf that keeps the first `memory` bytes in memory.
    pub fn new(context: &Context, memory: u64) -> Self {
        Self { context: context.clone(), room: memory.into(), file: Mutex::new(None) }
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
        let encoded = writer.into_inner()?;
        let start = self.file()?.append(&encoded)?;
        Ok(Ticket::Stored(start..start + encoded.len() as u64))
    }

    pub fn get(&self, ticket: &Ticket) -> Result<RecordBatch> {
        let range = match ticket {
            Ticket::Held(batch) => return Ok(batch.clone()),
            Ticket::Stored(range) => range,
        };
        let mut encoded = MutableBuffer::from_len_zeroed((range.end - range.start) as usize);
        self.file()?.read_at(range.start, &mut encoded)?;
        StreamDecoder::new().decode(&mut encoded.into())?.ok_or_else(|| Error::damaged("a temporary file is cut short"))
    }

    pub fn put_array(&self, values: ArrayRef) -> Result<Ticket> {
        self.put(RecordBatch::try_from_iter([("", values)])?)
    }

    pub fn get_array(&self, ticket: &Ticket) -> Result<ArrayRef> {
        Ok(self.get(ticket)?.column(0).clone())
    }

    fn file(&self) -> Result<Arc<TempFile>> {
        let mut file = self.file.lock();
        let open = file.take().map_or_else(|| TempFile::create(&self.context).map(Arc::new), Ok)?;
        Ok(file.insert(open).clone())
    }
}
