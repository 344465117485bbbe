//! From paths to open files.

mod detect;
mod file;
mod list;

pub use detect::{LeftOut, format_of_name};
pub(crate) use detect::{detect, named_format};
pub use file::OpenFile;
pub use list::list_files;
pub(crate) use list::{Found, Pipes, find};
