//! An output written front to back.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;

use parking_lot::Mutex;
use tabgrid_core::arrow::buffer::Buffer;
use tabgrid_core::{Blob, Commit, Output, Result};

use crate::{Packing, PositionedFile};

/// The staged file, or standard output.
pub struct Stream {
    packing: Option<Packing>,
    drain: Drain,
}

enum Drain {
    Staged(PositionedFile),
    /// With the number of bytes written. Not `io::Stdout`, which would search every write for a line end.
    Standard(Mutex<(BufWriter<File>, u64)>),
}

impl Stream {
    pub fn create(output: &Output) -> Result<Self> {
        let drain = match &output.staged {
            Some(path) => Drain::Staged(PositionedFile::open(path, true)?),
            None => {
                io::stdout().flush()?;
                let file = io::stdout().as_fd().try_clone_to_owned()?.into();
                Drain::Standard(Mutex::new((BufWriter::with_capacity(32 << 10, file), 0)))
            }
        };
        Ok(Self { packing: Packing::of_name(&output.name), drain })
    }

    /// The packing that the output's name asks for.
    pub fn packing(&self) -> Option<Packing> {
        self.packing
    }

    /// Readies `bytes` for [`write`](Self::write), on any thread: one member if the output is packed.
    pub fn pack(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        match self.packing {
            Some(packing) if !bytes.is_empty() => packing.pack(&bytes),
            _ => Ok(bytes),
        }
    }

    /// Adds `bytes` as they are.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.write_pieces(&[bytes])
    }

    /// Adds `pieces` as they are, with less copying than one at a time.
    pub fn write_pieces(&self, pieces: &[&[u8]]) -> Result<()> {
        match &self.drain {
            Drain::Staged(file) => file.append(pieces),
            Drain::Standard(state) => {
                let (writer, position) = &mut *state.lock();
                Ok(pieces
                    .iter()
                    .try_for_each(|piece| writer.write_all(piece).map(|()| *position += piece.len() as u64))?)
            }
        }
    }

    /// Packs `bytes` on the calling thread, if the output is packed, and returns the commit that adds them.
    pub fn next(&self, bytes: Buffer) -> Result<Commit<'_>> {
        let bytes = if self.packing.is_some() { self.pack(bytes.to_vec())?.into() } else { bytes };
        Ok(Box::new(move || self.write(&bytes)))
    }

    /// The number of bytes written.
    pub fn position(&self) -> u64 {
        match &self.drain {
            Drain::Staged(file) => file.size(),
            Drain::Standard(state) => state.lock().1,
        }
    }

    pub fn finish(self) -> Result<()> {
        // An empty file is not valid gzip or zstd.
        if let Some(packing) = self.packing.filter(|_| self.position() == 0) {
            self.write(&packing.pack(&[])?)?;
        }
        match self.drain {
            Drain::Staged(file) => file.finish(),
            Drain::Standard(state) => Ok(state.into_inner().0.flush()?),
        }
    }
}
