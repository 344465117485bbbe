//! Everything between a format's reader and another's writer.
//!
//! A [`Query`] opens into a [`Dataset`]: the inputs' sources under a stack of layers, each itself a
//! [`Source`](tabgrid_core::Source), that join, select, decode and reshape without reading a value.
//! A [`Target`] fits a dataset to a format, plans the parts and runs them through the pipeline.

pub mod cf;
mod dataset;
mod drive;
mod expression;
mod fit;
mod many;
mod memory;
mod open;
mod plan;
mod query;
mod reshape;
mod resources;
mod select;
mod shelf;
mod vector;
mod view;
mod write;

pub use dataset::Dataset;
pub use drive::{batches_in_order, count_rows, drive_parts, read_all, read_region};
pub use expression::{Compiler, Expression, filter};
pub use fit::pandas::index_columns;
pub use fit::range_index::with_range_index;
pub use fit::recode::recode;
pub use fit::{Fitted, attribute_edits, fit_attribute, restore};
pub use many::hive;
pub use many::types::common_type;
pub use memory::InMemory;
pub use open::{LeftOut, OpenFile, format_of_name, list_files, named_format};
pub use plan::{grow_block, read_block};
pub use query::{Query, with_settled_types};
pub use reshape::records::{as_matrix, as_records};
pub use reshape::spool::by_regions;
pub use resources::{default_context, default_memory};
pub use select::slice::{Axis, Slice};
pub use select::window::window;
pub use shelf::{Shelf, Ticket};
pub use vector::{bits_where, extremes, keep_rows, without_nans};
pub use view::{Convert, Step, View};
pub use write::regions::{Placement, copy_regions};
pub use write::rows::{ROW_GROUP_BYTES, chain_small};
pub use write::{Target, UNWRITTEN, Written, size_on_disk};
