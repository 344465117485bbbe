//! Appending and overwriting.
//!
//! New records go past the declared end, where no reader looks, and are synced; then one small write of the shape
//! commits. From the first write that touches old values, everything goes through the journal instead.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{Blob, Change, Commit, Context, Group, Region, Result, ResultExt, Sink, WriteOptions};
use tabgrid_storage::{EditedFile, SyncedFile, Transaction};

use crate::Header;

/// A write inside one sector happens whole or not at all.
const SECTOR: usize = 512;

struct Editor {
    path: PathBuf,
    context: Context,
    file: SyncedFile,
    /// With the new shape.
    header: Header,
    old_bytes: Vec<u8>,
    new_bytes: Vec<u8>,
    old_end: u64,
    journal: Mutex<Option<(Transaction, Arc<EditedFile>)>>,
    stage: Stage,
}

#[derive(PartialEq)]
enum Stage {
    Records,
    Shape,
    /// It is committed, or is the journal's to undo.
    Settled,
}

pub fn begin(path: &Path, tree: &Group, change: &Change, options: &WriteOptions) -> Result<Option<Box<dyn Sink>>> {
    let (Change::Write { variables }, [_]) = (change, &tree.variables[..]) else { return Ok(None) };
    let file = SyncedFile::open(path)?;
    let ([growth], None) = (&variables[..], tabgrid_storage::packing(&file)?) else { return Ok(None) };
    let mut header = Header::read(&file, 0)?;
    let (old_end, old_bytes) = (header.values.end()?, file.read(0..header.values.offset)?.to_vec());
    let Some(grown) = header.values.grown(&growth.shape) else { return Ok(None) };
    let is_same = std::mem::replace(&mut header.values, grown) == header.values;
    let Some(new_bytes) = (if is_same { Some(old_bytes.clone()) } else { header.bytes()? }) else { return Ok(None) };
    // What an unfinished append left must not show in cells that this one leaves unwritten.
    if file.size() > old_end && !is_same {
        file.set_len(old_end)?;
    }
    let (path, context, journal) = (path.to_owned(), options.context.clone(), Mutex::default());
    Ok(Some(Box::new(Editor {
        path,
        context,
        file,
        header,
        old_bytes,
        new_bytes,
        old_end,
        journal,
        stage: Stage::Records,
    })))
}

impl Editor {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let mut journal = self.journal.lock();
        if journal.is_none() && offset < self.old_end {
            self.file.sync()?;
            let transaction = Transaction::begin(&self.path, &self.context)?;
            let file = transaction.file("")?;
            *journal = Some((transaction, file));
        }
        match &*journal {
            Some((_, file)) => file.write_at(offset, bytes),
            None => self.file.write_at(offset, bytes),
        }
    }

    /// The bytes of the header that change.
    fn changed(&self) -> Range<usize> {
        let differs = |at: &usize| self.old_bytes[*at] != self.new_bytes[*at];
        let mut places = (0..self.old_bytes.len()).filter(differs);
        places.next().map_or(0..0, |first| first..places.next_back().unwrap_or(first) + 1)
    }
}

impl Sink for Editor {
    fn encode_region(&self, path: &str, region: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        let (bytes, region) = (self.header.stored.encode(values).in_variable(path)?, region.clone());
        Ok(Box::new(move || self.header.values.write(&region, &bytes, |offset, run| self.write_at(offset, run))))
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let (changed, end) = (self.changed(), self.header.values.end()?);
        let is_atomic = changed.start / SECTOR == changed.end.saturating_sub(1) / SECTOR;
        if self.journal.get_mut().is_some() || !is_atomic {
            self.write_at(changed.start as u64, &self.new_bytes[changed.clone()])?;
        }
        if let Some((transaction, file)) = self.journal.get_mut().take() {
            file.set_len(file.size().max(end))?;
            self.stage = Stage::Settled;
            return transaction.commit();
        }
        if self.file.size() < end {
            self.file.set_len(end)?;
        }
        self.file.sync()?;
        self.context.check()?;
        self.stage = Stage::Shape;
        self.file.write_at(changed.start as u64, &self.new_bytes[changed])?;
        self.file.sync()?;
        self.stage = Stage::Settled;
        Ok(())
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let changed = self.changed();
        let has_old_shape = match self.stage {
            Stage::Records => true,
            Stage::Shape => self
                .file
                .write_at(changed.start as u64, &self.old_bytes[changed.clone()])
                .and_then(|()| self.file.sync())
                .is_ok(),
            Stage::Settled => false,
        };
        if has_old_shape && !changed.is_empty() && self.file.size() > self.old_end {
            self.file.set_len(self.old_end).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use tabgrid_core::arrow::array::UInt8Array;
    use tabgrid_core::arrow::datatypes::DataType;
    use tabgrid_core::{Bytes, Dimension, Growth, Variable};
    use tabgrid_storage::Lock;
    use tabgrid_storage::faults::{self, Mode};

    use super::*;

    /// The values in the file, for a reader that knows of no journal.
    fn values(path: &Path) -> Vec<u8> {
        let file = Bytes::from(std::fs::read(path).unwrap());
        let values = Header::read(&file, 0).unwrap().values;
        values.read(&file, &Region::whole(&values.shape)).unwrap().to_vec()
    }

    #[test]
    fn an_edit_that_stops_anywhere_leaves_the_old_values_or_the_new() {
        let (context, old) = (Context::with_memory(1 << 28), [1; 3]);
        let tree = Group::of_variables(vec![Variable::new("data", DataType::UInt8, vec![Dimension::anonymous(3)])]);
        let change = Change::Write { variables: vec![Growth { path: "data".into(), shape: vec![10] }] };
        for (start, mode) in [2, 3].into_iter().flat_map(|start| Mode::ALL.map(|mode| (start, mode))) {
            let new = [&old[..start], &vec![2; 8 - start], &[0; 2]].concat();
            for at in 0.. {
                let folder = tempfile::tempdir().unwrap();
                let path = folder.path().join("a.npy");
                let leftover = [9; 20];
                std::fs::write(&path, [&Header::of(&tree.variables[0]).unwrap().1[..], &old, &leftover].concat())
                    .unwrap();
                let (result, calls) = faults::fail_at(folder.path(), at, mode, || {
                    let _lock = Lock::acquire(&path, &context)?;
                    let sink = begin(&path, &tree, &change, &WriteOptions::new(&context))?.unwrap();
                    let twos: ArrayRef = Arc::new(UInt8Array::from(vec![2; 8 - start]));
                    sink.encode_region("data", &Region::rows(start as u64..8), &twos)?()?;
                    sink.finish()
                });
                if start < old.len() {
                    Lock::acquire(&path, &context).unwrap();
                }
                let seen = values(&path);
                let may_be_new = result.is_ok() || mode != Mode::Error;
                assert!(
                    (seen == new && may_be_new) || (seen == old && result.is_err()),
                    "{mode:?}, call {at}: {seen:?}"
                );
                if calls <= at {
                    break;
                }
            }
        }
    }
}
