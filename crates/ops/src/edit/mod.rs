//! Changing a file in place. Each call is one transaction, under the target's lock.

mod append;
mod attr;
mod below;
mod create;
mod define;
mod locked;
mod put;
mod reparse;
mod rewrite;

pub use append::{AppendOptions, Appended, Appender, Overlap, append};
pub use attr::{Owner, attr_get, attr_remove, attr_set, parse_attribute};
pub use create::{NewVariable, create};
pub use define::add;
pub use put::put;
