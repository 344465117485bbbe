//! The classic formats: a header, the variables of fixed size one after another, then the records.
//! All numbers are big-endian. The specification is the appendix "File Format Specifications" of the NetCDF guide.

mod edit;
mod header;
mod parse;
mod read;
mod records;
mod write;

pub(crate) use edit::edit;
pub(crate) use header::Version;
pub(crate) use read::open;
pub(crate) use write::create;
