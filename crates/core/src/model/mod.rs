//! The tree of a dataset: groups, variables, dimensions, attributes and row groups. It holds no values.

pub(crate) mod attribute;
pub(crate) mod columns;
pub(crate) mod group;
pub(crate) mod layout;
pub(crate) mod table;
pub(crate) mod variable;
