//! Choosing groups, variables, rows and cells.

pub(crate) mod by_value;
mod groups;
mod names;
pub(crate) mod rows;
pub(crate) mod slice;
mod types;
pub(crate) mod window;

pub(crate) use groups::{group, lone_compound, lone_table};
pub(crate) use names::{BROUGHT, expect_variable, rename, variables};
pub(crate) use slice::Slice;
pub(crate) use types::retype;
