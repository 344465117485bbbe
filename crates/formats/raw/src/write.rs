//! Writing a new file, and editing one. The file's size is its only count, so every edit takes the journal.

use std::path::Path;
use std::sync::Arc;

use tabgrid_chunked::Contiguous;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{Change, Commit, Error, Group, Output, Region, Result, ResultExt, Sink, StoredType, WriteOptions};
use tabgrid_storage::{EditedFile, FlatSink, Packing, Stream, Transaction};

use crate::read::{FORTRAN, OFFSET, dtype};

pub fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let [variable] = &tree.variables[..] else { return Err(Error::refused("flat binary holds exactly one array")) };
    if options.options.parse::<u64>("offset")?.is_some_and(|offset| offset > 0) {
        return Err(Error::usage("a new file has no bytes before its values").help("drop `--out-opt offset`"));
    }
    let own = variable.stored_type()?.to_numpy().ok_or_else(|| Error::refused("flat binary holds only numbers"))?;
    let stored = dtype(&options.options)?.map_or_else(|| StoredType::from_numpy(&own[1..]), Ok)?;
    let sizes: Vec<String> = variable.shape().iter().map(u64::to_string).collect();
    let shape = if sizes.len() > 1 { format!(" --in-opt shape={}", sizes.join("x")) } else { String::new() };
    let descr = stored.to_numpy().unwrap_or(own);
    options.context.note(format!("read {} back with `--from raw --in-opt 'dtype={descr}'{shape}`", output.name));
    Ok(Box::new(FlatSink { stream: Stream::create(output)?, stored }))
}

struct Editor {
    transaction: Transaction,
    file: Arc<EditedFile>,
    stored: StoredType,
    values: Contiguous,
}

pub fn edit(path: &Path, tree: &Group, change: &Change, options: &WriteOptions) -> Result<Option<Box<dyn Sink>>> {
    let (Change::Write { variables }, [variable]) = (change, &tree.variables[..]) else { return Ok(None) };
    let ([growth], None) = (&variables[..], Packing::of_name(&path.to_string_lossy())) else { return Ok(None) };
    let (stored, details) = (variable.stored_type()?, &variable.layout.details);
    let values = Contiguous::new(details.parse(OFFSET)?.unwrap_or(0), &variable.shape(), stored.size().unwrap_or(1));
    let values = Contiguous { fortran: details.parse(FORTRAN)?.unwrap_or(false), ..values };
    // A rewrite would lose the bytes before the offset, and the order.
    let values = values
        .grown(&growth.shape)
        .ok_or_else(|| Error::refused("flat binary grows only along its slowest dimension"))?;
    let transaction = Transaction::begin(path, &options.context)?;
    let file = transaction.file("")?;
    Ok(Some(Box::new(Editor { transaction, file, stored, values })))
}

impl Sink for Editor {
    fn encode_region(&self, path: &str, region: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        let (bytes, region) = (self.stored.encode(values).in_variable(path)?, region.clone());
        Ok(Box::new(move || self.values.write(&region, &bytes, |offset, run| self.file.write_at(offset, run))))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.set_len(self.values.end()?)?;
        self.transaction.commit()
    }
}
