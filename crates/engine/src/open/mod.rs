//! From paths to open files.

mod detect;
mod file;
mod list;

use detect::detect;
pub use detect::{LeftOut, format_of_name, named_format};
pub use file::OpenFile;
pub use list::list_files;
pub(crate) use list::{Found, Pipes, find};
