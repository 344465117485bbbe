//! Choosing groups, variables, rows and cells.

pub(crate) mod by_value;
mod names;
pub(crate) mod rows;
pub(crate) mod slice;
pub(crate) mod window;

pub(crate) use names::{BROUGHT, expect_variable, group, lone_compound, lone_table, rename, retype, variables};
pub(crate) use slice::Slice;
