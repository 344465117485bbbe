//! A new file, written front to back.

use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{Commit, Error, Group, Output, Region, Result, ResultExt, Sink, StoredType, WriteOptions};
use tabgrid_storage::Stream;

use crate::Header;

struct Writer {
    stream: Stream,
    stored: StoredType,
}

pub fn create(output: &Output, tree: &Group, _options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let [variable] = &tree.variables[..] else { return Err(Error::refused("an npy file holds exactly one array")) };
    let (header, bytes) = Header::of(variable).in_variable(&variable.name)?;
    let stream = Stream::create(output)?;
    stream.write(&stream.pack(bytes)?)?;
    Ok(Box::new(Writer { stream, stored: header.stored }))
}

impl Sink for Writer {
    fn encode_region(&self, path: &str, _region: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        self.stream.next(self.stored.encode(values).in_variable(path)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.stream.finish()
    }
}
