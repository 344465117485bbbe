//! Many ranges of a remote file, in few requests and bounded memory.

use std::ops::Range;

use tabgrid_core::{Blob, Bytes, Error, Result};

/// The most stored bytes that are asked of a remote file at once.
const REMOTE_BATCH_BYTES: u64 = 32 << 20;

/// Hands out ranges of a file in order, asking for a bounded batch at a time.
pub(crate) struct Fetch<'a> {
    file: &'a dyn Blob,
    waiting: &'a [Range<u64>],
    ready: std::vec::IntoIter<Bytes>,
}

impl<'a> Fetch<'a> {
    pub(crate) fn new(file: &'a dyn Blob, ranges: &'a [Range<u64>]) -> Self {
        Self { file, waiting: ranges, ready: Vec::new().into_iter() }
    }

    pub(crate) fn next(&mut self) -> Result<Bytes> {
        if self.ready.len() == 0 {
            let mut bytes = 0;
            let full = self.waiting.iter().position(|range| {
                bytes += range.end - range.start;
                bytes >= REMOTE_BATCH_BYTES
            });
            let (batch, rest) = self.waiting.split_at(full.map_or(self.waiting.len(), |last| last + 1));
            (self.ready, self.waiting) = (self.file.read_ranges(batch)?.into_iter(), rest);
        }
        self.ready.next().ok_or_else(|| Error::damaged("the server gave fewer ranges than it was asked for"))
    }
}
