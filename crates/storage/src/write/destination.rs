//! Lets one writer serve a new file and an append.

use tabgrid_core::Result;

use crate::Stream;

/// Takes the bytes at the end of a file, in order.
pub trait Destination: Send + Sync {
    /// Where in the file the next bytes will lie.
    fn position(&self) -> u64;
    fn write(&self, bytes: &[u8]) -> Result<()>;
    fn write_pieces(&self, pieces: &[&[u8]]) -> Result<()> {
        pieces.iter().try_for_each(|piece| self.write(piece))
    }
    fn finish(self: Box<Self>) -> Result<()>;
}

impl Destination for Stream {
    fn position(&self) -> u64 {
        Stream::position(self)
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        Stream::write(self, bytes)
    }

    fn write_pieces(&self, pieces: &[&[u8]]) -> Result<()> {
        Stream::write_pieces(self, pieces)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Stream::finish(*self)
    }
}
