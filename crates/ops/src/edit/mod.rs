//! Changing a file in place. Each call is one transaction, under the target's lock.

mod append;
mod attr;
mod define;
mod locked;
mod put;
mod reparse;
mod rewrite;

pub use append::{AppendOptions, Appended, Appender, Overlap, append};
pub use attr::{Owner, attr_get, attr_remove, attr_set, parse_attribute};
pub use define::{NewVariable, add, create};
pub use put::put;
