//! Text written to a new file or added to an existing one, packed where the file is gzip or zstd.
//!
//! Each block is packed as a member of its own, on the thread that encoded it. An append is one journaled
//! transaction that only adds bytes.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tabgrid_core::{Blob, Commit, Context, Error, Group, Output, Result};
use tabgrid_storage::{EditedFile, Packing, Stream, Transaction, packing, unpacked};

use super::file::ENCODING_DETAIL;

/// Where a writer of lines sends them.
pub struct TextOutput {
    packing: Option<Packing>,
    target: Target,
}

enum Target {
    New(Stream),
    Existing { transaction: Transaction, file: Arc<EditedFile>, line_end: &'static str, is_line_open: AtomicBool },
}

impl TextOutput {
    pub fn create(output: &Output) -> Result<Self> {
        let stream = Stream::create(output)?;
        Ok(Self { packing: stream.packing(), target: Target::New(stream) })
    }

    /// Begins to add lines to the file at `path`, whose tree has the [details](super::TextFile::details) of its text.
    /// If its last line has no end, it gets `line_end` first.
    pub fn append(path: &Path, tree: &Group, line_end: &'static str, context: &Context) -> Result<Self> {
        if let Some(encoding) = tree.details.get(ENCODING_DETAIL) {
            let error = Error::refused(format!("the file is in {encoding}, and only UTF-8 is written"));
            return Err(error.help("convert it to a new file, and append to that"));
        }
        let transaction = Transaction::begin(path, context)?;
        let file = transaction.file("")?;
        let packing = packing(&*file)?;
        let last = match packing {
            Some(_) => last_unpacked(file.clone(), context)?,
            None => file.read(file.size().saturating_sub(1)..file.size())?.last().copied(),
        };
        let is_line_open = AtomicBool::new(!matches!(last, None | Some(b'\n' | b'\r')));
        Ok(Self { packing, target: Target::Existing { transaction, file, line_end, is_line_open } })
    }

    pub fn is_packed(&self) -> bool {
        self.packing.is_some()
    }

    /// Packs the blocks now, and returns the commit that writes them.
    pub fn encode(&self, blocks: Vec<Vec<u8>>) -> Result<Commit<'_>> {
        let blocks = blocks.into_iter().filter(|block| !block.is_empty());
        let blocks = blocks.map(|block| self.pack(block)).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(move || self.write(&blocks.iter().map(Vec::as_slice).collect::<Vec<_>>())))
    }

    pub fn finish(self) -> Result<()> {
        match self.target {
            Target::New(stream) => stream.finish(),
            Target::Existing { transaction, .. } => transaction.commit(),
        }
    }

    fn pack(&self, block: Vec<u8>) -> Result<Vec<u8>> {
        match self.packing {
            Some(packing) => packing.pack(&block),
            None => Ok(block),
        }
    }

    fn write(&self, blocks: &[&[u8]]) -> Result<()> {
        match &self.target {
            Target::New(stream) => stream.write_pieces(blocks),
            Target::Existing { file, line_end, is_line_open, .. } => {
                if !blocks.is_empty() && is_line_open.swap(false, Ordering::Relaxed) {
                    file.append(&self.pack(line_end.as_bytes().to_vec())?)?;
                }
                blocks.iter().try_for_each(|block| file.append(block).map(drop))
            }
        }
    }
}

/// Only unpacking all of a file shows its last byte. That also keeps rows from being added behind a cut.
fn last_unpacked(file: Arc<dyn Blob>, context: &Context) -> Result<Option<u8>> {
    let (mut reader, mut last) = (unpacked(file)?, None);
    while let text @ [.., byte] = reader.fill_buf()? {
        let length = text.len();
        last = Some(*byte);
        reader.consume(length);
        context.check()?;
    }
    Ok(last)
}
