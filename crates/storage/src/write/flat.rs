//! The sink of a file that is one array's stored bytes, front to back.

use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{Commit, Region, Result, ResultExt, Sink, StoredType};

use crate::Stream;

/// Adds the values to whatever `stream` already holds.
pub struct FlatSink {
    pub stream: Stream,
    pub stored: StoredType,
}

impl Sink for FlatSink {
    fn encode_region(&self, path: &str, _region: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        self.stream.next(self.stored.encode(values).in_variable(path)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.stream.finish()
    }
}
