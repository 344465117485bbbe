//! A new file, written front to back.

use tabgrid_core::{Error, Group, Output, Result, ResultExt, Sink, WriteOptions};
use tabgrid_storage::{FlatSink, Stream};

use crate::Header;

pub fn create(output: &Output, tree: &Group, _options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let [variable] = &tree.variables[..] else { return Err(Error::refused("an npy file holds exactly one array")) };
    let (header, bytes) = Header::of(variable).in_variable(&variable.name)?;
    let stream = Stream::create(output)?;
    stream.write(&stream.pack(bytes)?)?;
    Ok(Box::new(FlatSink { stream, stored: header.stored }))
}
