//! A parsed object, whose vectors are still in the file, and the codes of the serialization.

use std::sync::Arc;

use crate::vector::Vector;

/// The low byte of an item's flags.
pub mod code {
    pub const SYMBOL: u8 = 1;
    pub const PAIRS: u8 = 2;
    pub const STRING: u8 = 9;
    pub const LOGICAL: u8 = 10;
    pub const INTEGER: u8 = 13;
    pub const DOUBLE: u8 = 14;
    pub const COMPLEX: u8 = 15;
    pub const TEXT: u8 = 16;
    pub const LIST: u8 = 19;
    pub const RAW: u8 = 24;
    pub const NULL: u8 = 254;
}

/// The other bits of an item's flags.
pub mod flag {
    pub const HAS_CLASS: u32 = 1 << 8;
    pub const HAS_ATTRIBUTES: u32 = 1 << 9;
    pub const HAS_TAG: u32 = 1 << 10;
    pub const BYTES: u32 = 1 << 13;
    pub const LATIN1: u32 = 1 << 14;
    pub const UTF8: u32 = 1 << 15;
    pub const ASCII: u32 = 1 << 18;
}

/// A word that stands for `NA` as a string's length, and announces 64 bits as a vector's.
pub const NO_LENGTH: u32 = u32::MAX;

/// Values with their tags, which may be empty.
pub type Pairs = Vec<(Arc<str>, Object)>;

pub struct Object {
    pub value: Value,
    pub attributes: Pairs,
}

pub enum Value {
    Null,
    Symbol(Arc<str>),
    Vector(Vector),
    List(Vec<Object>),
    Pairs(Pairs),
    /// Something that is not data, as a phrase for messages.
    Other(&'static str),
}

impl Object {
    pub fn attribute(&self, name: &str) -> Option<&Self> {
        self.attributes.iter().find(|(tag, _)| **tag == *name).map(|(_, value)| value)
    }

    pub fn vector(&self) -> Option<&Vector> {
        if let Value::Vector(vector) = &self.value { Some(vector) } else { None }
    }

    /// The elements of a list of either kind.
    pub fn into_elements(self) -> Vec<Self> {
        match self.value {
            Value::List(elements) => elements,
            Value::Pairs(pairs) => pairs.into_iter().map(|(_, element)| element).collect(),
            _ => Vec::new(),
        }
    }
}

impl From<Value> for Object {
    fn from(value: Value) -> Self {
        Self { value, attributes: Vec::new() }
    }
}
