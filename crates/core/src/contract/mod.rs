//! What a format declares and implements.

pub(crate) mod capabilities;
pub(crate) mod edit;
pub(crate) mod io;
pub(crate) mod options;
pub(crate) mod picks;
pub(crate) mod registry;
pub(crate) mod sink;
pub(crate) mod source;
