//! Writing. A sink encodes on any thread, and commits in order.

use std::any::Any;

use arrow::array::ArrayRef;
use bytes::Bytes;

use crate::{Batches, Error, Region, Result, Variable};

/// The serial half of a write. Commits run one at a time, in the order of the data.
pub type Commit<'a> = Box<dyn FnOnce() -> Result<()> + Send + 'a>;

/// A dataset being written. It was made from a tree that the engine fitted to the format's capabilities,
/// and it is fed as `Capabilities::feed` says. Dropping it unfinished abandons the write.
pub trait Sink: Send + Sync {
    /// Encodes the next rows of the table at `group`, as one row group where the format has them.
    /// There may be none. Tables come one after another, in tree order.
    ///
    /// Columns match the table's variables by position. Where the capabilities name an `as_typed` family,
    /// a field marked [`AS_TYPED`](crate::AS_TYPED) holds its variable's text, and one marked
    /// [`RECORD`](crate::RECORD) holds the text of several.
    fn encode_rows(&self, _group: &str, _batches: Batches) -> Result<Commit<'_>> {
        Err(Error::usage("this format is not written by rows"))
    }

    /// Copies a part's [`stored`](crate::Part::stored) rows, if it knows them and they need no change.
    fn copy_rows(&self, _group: &str, _stored: &(dyn Any + Send + Sync)) -> Result<Option<Commit<'_>>> {
        Ok(None)
    }

    /// The variable at `path` with the chunks, shards, codecs and stored type that it really has here.
    /// `None` means contiguous.
    fn stored_as(&self, _path: &str) -> Option<&Variable> {
        None
    }

    /// Encodes `values`, flat in C order, as a non-empty `region` of the variable at `path`.
    ///
    /// Variables come one after another, in tree order. Two regions never share a chunk or shard, and only
    /// an edit gives one that covers part of a chunk. The regions of a new contiguous variable follow each
    /// other in C order, so their bytes can be streamed.
    fn encode_region(&self, _path: &str, _region: &Region, _values: &ArrayRef) -> Result<Commit<'_>> {
        Err(Error::usage("this format is not written by regions"))
    }

    /// Takes the chunk at `region`, already encoded as [`stored_as`](Self::stored_as) says.
    fn copy_chunk(&self, _path: &str, _region: &Region, _chunk: Bytes) -> Result<Option<Commit<'_>>> {
        Ok(None)
    }

    /// Writes what remains and closes the file. For an edit, this is the commit.
    fn finish(self: Box<Self>) -> Result<()>;
}
