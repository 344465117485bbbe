//! Appends batches in place: they take the place of whatever followed the last one, under the journal.

use std::path::Path;
use std::sync::Arc;

use arrow::ipc::MetadataVersion;
use tabgrid_core::{Blob, Change, Group, Result, Scan, Sink, Source, WriteOptions};
use tabgrid_storage::{Destination, EditedFile, Transaction};

use crate::read::Reader;
use crate::write::{Labels, Writer};

pub fn begin(path: &Path, tree: &Group, change: &Change, options: &WriteOptions) -> Result<Option<Box<dyn Sink>>> {
    let Change::AppendRows { .. } = change else { return Ok(None) };
    let transaction = Transaction::begin(path, &options.context)?;
    let file = transaction.file("")?;
    let reader = Reader::new(file.clone())?;
    let index = &reader.index;
    let mut labels = Labels::new(&index.schema)?;
    // A stream's later dictionaries would have to use the ids that its writer chose.
    let is_out_of_reach = index.version != MetadataVersion::V5 || (index.footer.is_none() && !labels.is_empty());
    let Some(last) = index.batches().map(|batch| batch.body.end).max().filter(|_| !is_out_of_reach) else {
        return Ok(None);
    };
    if !labels.is_empty() {
        // Any one row comes with the file's whole dictionaries.
        let scan = Scan::all(&options.context, tree);
        let Some(part) = reader.scan("", &scan)?.next().transpose()? else { return Ok(None) };
        labels.add(part.decode()?.next().transpose()?.as_slice())?;
    }
    let kept = || tree.variables.iter().find_map(|variable| variable.layout.compression()).cloned();
    let codec = options.compression.clone().unwrap_or_else(kept);
    file.set_len(last)?;
    let tail = Box::new(Tail { transaction, file });
    Ok(Some(Box::new(Writer::new(Arc::new(index.schema.clone()), codec.as_ref(), labels, index.footer.clone(), tail)?)))
}

struct Tail {
    transaction: Transaction,
    file: Arc<EditedFile>,
}

impl Destination for Tail {
    fn position(&self) -> u64 {
        self.file.size()
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        self.file.append(bytes).map(drop)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.transaction.commit()
    }
}
