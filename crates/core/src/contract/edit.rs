//! Changing a file in place.

use std::path::Path;

use crate::{Attribute, Group, Result, Sink, WriteOptions};

/// Begins one transaction on the file or folder at the path, which the caller has locked and recovered.
/// The group is the target's tree, as the format's own reader gives it.
///
/// The sink is fed the change's values in the target's own types, and its `finish` commits. Until then,
/// and after a kill at any moment, the target holds its old data or can be recovered to it.
/// `None` means that this file cannot take this change in place; the engine then rewrites it.
pub type EditFn = fn(&Path, &Group, &Change, &WriteOptions) -> Result<Option<Box<dyn Sink>>>;

/// One edit.
#[expect(clippy::large_enum_variant, reason = "there is one per transaction")]
#[derive(Clone, Debug)]
pub enum Change {
    /// Rows will be added to the table at this path.
    AppendRows { group: String },
    /// Regions of these variables will be written, once each has the shape given.
    Write { variables: Vec<Growth> },
    /// The variables, dimensions and groups of `tree`, a root, are added to those of the target's root.
    /// Groups and dimensions that exist are shared. Regions of the new variables may follow.
    Define { tree: Group },
    /// Attributes of the group or variable at `path` are set or removed.
    Attributes { path: String, edits: Vec<AttributeEdit> },
}

/// A variable's shape after an edit: no smaller than before along any dimension.
/// When a dimension grows, every variable that has it is listed. Cells left unwritten read as the fill value.
#[derive(Clone, Debug)]
pub struct Growth {
    pub path: String,
    pub shape: Vec<u64>,
}

#[derive(Clone, Debug)]
pub struct AttributeEdit {
    pub name: String,
    /// `None` removes it.
    pub value: Option<Attribute>,
}
