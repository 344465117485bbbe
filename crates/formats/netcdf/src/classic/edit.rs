//! Edits of a classic file.
//!
//! New records go past the old ones, where no reader looks, and the count in the header commits them.
//! Overwriting values or the header takes the journal. A header that outgrows its space needs a rewrite.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tabgrid_core::{AttributeEdit, Blob, Change, Context, Error, Growth, Result, Sink, WriteOptions};
use tabgrid_storage::{EditedFile, SyncedFile, Transaction};

use super::header::{Header, RECORDS_AT, RawAttribute};
use super::records::{ClassicSink, Store};
use crate::names;

pub(crate) fn edit(
    path: &Path,
    file: SyncedFile,
    change: &Change,
    options: &WriteOptions,
) -> Result<Option<Box<dyn Sink>>> {
    let (before, length) = Header::read(&file)?;
    let header = match change {
        _ if before.streaming => None,
        Change::Write { variables } => grown(&before, variables),
        Change::Attributes { path, edits } => Some(with_attributes(&before, path, edits)?),
        Change::Define { .. } | Change::AppendRows { .. } => None,
    };
    let Some(header) = header else { return Ok(None) };
    let mut store = Edit {
        path: path.to_owned(),
        context: options.context.clone(),
        old_size: file.size(),
        size: header.records_end()?.unwrap_or(0).max(file.size()),
        counts: [before.version.count(before.records)?, header.version.count(header.records)?],
        file,
        journal: None,
        state: State::Open,
    };
    if matches!(change, Change::Attributes { .. }) {
        let mut bytes = header.encode()?;
        if header.variables.iter().any(|entry| entry.begin < bytes.len() as u64) {
            return Ok(None);
        }
        bytes.resize(bytes.len().max(length as usize), 0);
        store.will_overwrite()?;
        store.write_at(0, &bytes)?;
    }
    Ok(Some(Box::new(ClassicSink::new(Box::new(store), &header, Some(&before), &options.context)?)))
}

/// The header once the variables have these shapes, if only the number of records changes.
fn grown(before: &Header, variables: &[Growth]) -> Option<Header> {
    let entry = |growth: &Growth| before.variables.iter().find(|entry| entry.name == growth.path);
    let entries: Vec<_> =
        variables.iter().map(|growth| Some((entry(growth)?, &growth.shape))).collect::<Option<_>>()?;
    let lengths = entries.iter().filter(|(entry, _)| before.has_records(entry)).filter_map(|(_, shape)| shape.first());
    let header = Header { records: lengths.fold(before.records, |most, &length| most.max(length)), ..before.clone() };
    entries.iter().all(|(entry, shape)| header.shape(entry) == **shape).then_some(header)
}

fn with_attributes(before: &Header, path: &str, edits: &[AttributeEdit]) -> Result<Header> {
    let mut header = before.clone();
    let attributes = match header.variables.iter_mut().find(|entry| entry.name == path) {
        Some(entry) => &mut entry.attributes,
        None if path.is_empty() => &mut header.attributes,
        None => return Err(Error::unknown("variable", path, before.variables.iter().map(|entry| entry.name.as_str()))),
    };
    for AttributeEdit { name, value } in edits {
        let value = value.as_ref().map(|value| RawAttribute::new(name, value, before.version)).transpose()?;
        match (attributes.iter().position(|attribute| attribute.name == *name), value) {
            (Some(position), Some(value)) => attributes[position] = value,
            (Some(position), None) => drop(attributes.remove(position)),
            (None, Some(value)) => names::check("attribute", name).map(|_| attributes.push(value))?,
            (None, None) => {}
        }
    }
    Ok(header)
}

#[derive(PartialEq)]
enum State {
    Open,
    /// The new count may be in the file.
    Counting,
    Committed,
}

struct Edit {
    path: PathBuf,
    context: Context,
    file: SyncedFile,
    old_size: u64,
    size: u64,
    /// The number of records before and after, as the header stores it.
    counts: [Vec<u8>; 2],
    /// Takes every write from the first that is over old bytes.
    journal: Option<(Transaction, Arc<EditedFile>)>,
    state: State,
}

impl Store for Edit {
    fn will_overwrite(&mut self) -> Result<()> {
        if self.journal.is_none() {
            if self.file.size() > self.old_size {
                self.file.sync()?;
            }
            let transaction = Transaction::begin(&self.path, &self.context)?;
            let file = transaction.file("")?;
            self.journal = Some((transaction, file));
        }
        Ok(())
    }

    fn file(&self) -> &dyn Blob {
        self.journal.as_ref().map_or(&self.file, |(_, file)| &**file)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.journal
            .as_ref()
            .map_or_else(|| self.file.write_at(offset, bytes), |(_, file)| file.write_at(offset, bytes))
    }

    fn finish(&mut self) -> Result<()> {
        let [old_count, count] = &self.counts;
        // The last record may end in padding.
        if let Some(missing) = self.size.checked_sub(self.file().size()).filter(|&missing| missing > 0) {
            self.write_at(self.size - missing, &vec![0; missing as usize])?;
        }
        if let Some((transaction, file)) = self.journal.take() {
            file.write_at(RECORDS_AT, count)?;
            transaction.commit()?;
        } else if count != old_count {
            self.file.sync()?;
            self.state = State::Counting;
            self.file.write_at(RECORDS_AT, count)?;
            self.file.sync()?;
        }
        self.state = State::Committed;
        Ok(())
    }
}

impl Edit {
    fn undo(&self) -> Result<()> {
        if self.state == State::Counting {
            self.file.write_at(RECORDS_AT, &self.counts[0])?;
            self.file.sync()?;
        }
        if self.size > self.old_size { self.file.set_len(self.old_size) } else { Ok(()) }
    }
}

impl Drop for Edit {
    fn drop(&mut self) {
        self.journal = None;
        if self.state != State::Committed && self.undo().is_err() {
            // What is left is a sound file, with bytes past its last record.
        }
    }
}
