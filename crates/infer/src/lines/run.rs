//! A stretch of whole records, read in chunks that stay in cache.

use std::ops::Range;
use std::sync::Arc;

use tabgrid_core::{Blob, Bytes, Error, ErrorKind, Result, limits, size_text};

use super::{Fault, TextFile};

/// Whole records of a [`TextFile`]. Those of a plain file are not read until they are asked for.
pub struct Run {
    file: TextFile,
    /// What is left, as offsets in the file's text.
    range: Range<u64>,
    text: Text,
    /// Its end was found from the middle of the file, and may lie inside a record.
    is_guessed: bool,
}

enum Text {
    /// From the start of the range on.
    Held(Bytes),
    /// With the last chunk, whose memory is used again unless an array points into it.
    Unread(Arc<dyn Blob>, Bytes),
}

/// Text that starts with a record.
pub struct Chunk {
    pub text: Bytes,
    /// Where it starts in the file's text.
    pub offset: u64,
    /// Whether it reaches the end of the run. Otherwise it may end inside a record.
    pub is_end: bool,
}

impl Run {
    pub(super) fn held(file: &TextFile, offset: u64, text: Bytes) -> Self {
        Self {
            file: file.clone(),
            range: offset..offset + text.len() as u64,
            text: Text::Held(text),
            is_guessed: false,
        }
    }

    pub(super) fn unread(file: &TextFile, blob: &Arc<dyn Blob>, range: Range<u64>, is_guessed: bool) -> Self {
        Self { file: file.clone(), range, text: Text::Unread(blob.clone(), Bytes::new()), is_guessed }
    }

    /// The offsets of the text that is still to be read.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// The bytes of text that are still to be read.
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Offers about `size` bytes to `take`, which returns how many of them it took as whole records. While that is
    /// none, it is offered more. Returns the chunk cut to what was taken, or `None` at the end of the run.
    pub fn next_chunk(
        &mut self,
        mut size: usize,
        take: &mut dyn FnMut(&Chunk) -> Result<usize, Fault>,
    ) -> Result<Option<Chunk>> {
        while !self.range.is_empty() {
            let length = self.size().min(size.max(1) as u64);
            let offset = self.range.start;
            let mut chunk = Chunk { text: self.read(length as usize)?, offset, is_end: length == self.size() };
            let taken = take(&chunk).map_err(|fault| match self.is_guessed && chunk.is_end {
                true => Error::new(ErrorKind::Provisional, "the file may have been cut into parts inside a record"),
                false => self.file.locate(offset, fault),
            })?;
            if taken > 0 {
                self.range.start += taken as u64;
                if let Text::Held(text) = &mut self.text {
                    *text = text.slice(taken..);
                }
                chunk.text.truncate(taken);
                return Ok(Some(chunk));
            }
            if chunk.is_end {
                return Err(self.file.locate(offset, Fault::new(0, Error::damaged("the last record is incomplete"))));
            }
            size = larger(&self.file, offset, length as usize)?;
        }
        Ok(None)
    }

    fn read(&mut self, length: usize) -> Result<Bytes> {
        match &mut self.text {
            Text::Held(text) => Ok(text.slice(..length)),
            Text::Unread(blob, _) if blob.is_remote() => {
                self.text = Text::Held(blob.read(self.range.clone())?);
                self.read(length)
            }
            Text::Unread(blob, last) => {
                let mut buffer = std::mem::take(last).try_into_mut().unwrap_or_default();
                buffer.resize(length, 0);
                blob.read_at(self.range.start, &mut buffer)?;
                *last = buffer.freeze();
                Ok(last.clone())
            }
        }
    }
}

/// The next size to try for the record at `offset`, which does not end within `size` bytes.
pub(super) fn larger(file: &TextFile, offset: u64, size: usize) -> Result<usize> {
    if size as u64 >= limits::FIELD_BYTES {
        let error =
            Error::refused(format!("the record is longer than the limit of {}", size_text(limits::FIELD_BYTES)));
        return Err(file.locate(offset, Fault::new(0, error.help("look for a quote that is never closed"))));
    }
    Ok((2 * size).clamp(2, limits::FIELD_BYTES as usize))
}
