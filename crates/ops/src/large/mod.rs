//! Operations on tables of any size: they keep to `Context::memory`, and spill what does not fit.
//!
//! An operation is a source whose scan runs it. It carries whichever form of the columns the writer asks for,
//! values or text as typed, and parses only its keys. `docs/large-data.md` describes the methods.

mod columns;
mod dedup;
mod destination;
mod flow;
mod join;
mod keys;
mod map;
mod rewrite;
mod shrink;
mod sort;
mod spill;
mod split;
mod table;

pub use dedup::{DedupOptions, Deduplicated, Keep, dedup};
pub use destination::Destination;
pub use join::{How, JoinOptions, Joined, Matches, join};
pub use map::{Pairs, PartSize, map_pairs, map_parts};
pub use shrink::{Narrowed, Shrunk, shrink};
pub use sort::{SortKey, sort};
pub use split::{Sharded, SplitBy, split};

#[cfg(test)]
mod tests;
