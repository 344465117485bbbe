//! An output written front to back.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;

use parking_lot::Mutex;
use tabgrid_core::arrow::buffer::Buffer;
use tabgrid_core::{Commit, Output, Result};

use super::reserve::Reserve;
use crate::Packing;
use crate::disk::Writable;

/// The staged file, or standard output.
pub struct Stream {
    packing: Option<Packing>,
    state: Mutex<(BufWriter<Drain>, u64)>,
}

enum Drain {
    Staged(Writable, u64, Reserve),
    /// Not `io::Stdout`, which would search every write for a line end.
    Standard(File),
}

impl Write for Drain {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Staged(file, end, reserve) => {
                reserve.cover(&file.file, *end, *end + bytes.len() as u64);
                file.write_at(*end, bytes)?;
                *end += bytes.len() as u64;
                Ok(bytes.len())
            }
            Self::Standard(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Staged(file, end, reserve) => reserve.release(&file.file, *end),
            Self::Standard(_) => Ok(()),
        }
    }
}

impl Stream {
    pub fn create(output: &Output) -> Result<Self> {
        let drain = match &output.staged {
            Some(path) => Drain::Staged(Writable::create(path, 0o666)?, 0, Reserve::default()),
            None => {
                io::stdout().flush()?;
                Drain::Standard(io::stdout().as_fd().try_clone_to_owned()?.into())
            }
        };
        let state = Mutex::new((BufWriter::with_capacity(32 << 10, drain), 0));
        Ok(Self { packing: Packing::of_name(&output.name), state })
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
        let (writer, position) = &mut *self.state.lock();
        writer.write_all(bytes)?;
        *position += bytes.len() as u64;
        Ok(())
    }

    /// Packs `bytes` on the calling thread, if the output is packed, and returns the commit that adds them.
    pub fn next(&self, bytes: Buffer) -> Result<Commit<'_>> {
        let bytes = if self.packing.is_some() { self.pack(bytes.to_vec())?.into() } else { bytes };
        Ok(Box::new(move || self.write(&bytes)))
    }

    /// The number of bytes written.
    pub fn position(&self) -> u64 {
        self.state.lock().1
    }

    pub fn finish(self) -> Result<()> {
        // An empty file is not valid gzip or zstd.
        if let Some(packing) = self.packing.filter(|_| self.position() == 0) {
            self.write(&packing.pack(&[])?)?;
        }
        Ok(self.state.into_inner().0.flush()?)
    }
}
