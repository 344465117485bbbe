//! The data model, the contract that every format implements, and the registry of formats.
//!
//! This crate names no format and opens no file.

mod context;
mod contract;
pub mod cores;
mod error;
pub mod limits;
mod model;
pub mod pipeline;
mod predicate;
mod region;
mod stored;
pub mod values;

pub use arrow;
pub use bytes::Bytes;
pub use inventory;

pub use context::{Context, Observer, parse_size, size_text};
pub use contract::capabilities::{AttributeSupport, Capabilities, Feed, Kind, Structure, Types};
pub use contract::edit::{AttributeEdit, Change, EditFn, Growth};
pub use contract::io::{Blob, Content, Entry, Folder, Input, Output};
pub use contract::options::{OptionDoc, Options, ReadOptions, WriteOptions};
pub use contract::picks::Picks;
pub use contract::registry::{Confidence, CreateFn, OpenFn, Probe, Registration, format_named, formats};
pub use contract::sink::{Commit, Sink};
pub use contract::source::{
    AS_TYPED, Batches, Column, Part, Parts, RECORD, Scan, Source, Statistics, UNREAD, batch_of,
};
pub use error::{Error, ErrorKind, Result, ResultExt, nearest_name};
pub use model::attribute::{Attribute, Attributes, describes_types};
pub use model::columns::COLUMNS_KEY;
pub use model::group::{Group, Link, LinkTarget, RowGroup, join_path, outwards, split_path};
pub use model::layout::{Codec, DEFAULT_FILL, Layout, UNCLEAR_PACKING};
pub use model::table::unique_names;
pub use model::variable::{Dimension, Variable};
pub use predicate::{Comparison, Predicate};
pub use region::{Region, assemble, copy_overlap, leading_block};
pub use stored::{ByteOrder, Member, Padding, StoredType, bytes_to_text, text_to_bytes};
