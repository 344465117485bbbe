//! Text being put together in memory.

use crate::{Printer, ROOM, Slot};

/// Text in blocks that are never moved. Values are printed straight into the last.
#[derive(Default)]
pub struct Page {
    full: Vec<Vec<u8>>,
    /// Initialised to its end, and filled up to `length`.
    block: Vec<u8>,
    length: usize,
}

impl Page {
    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        self.room::<1>()[0] = byte;
        self.length += 1;
    }

    #[inline]
    pub fn extend(&mut self, text: &[u8]) {
        if text.is_empty() {
            return;
        }
        if self.block.len() - self.length < text.len() {
            self.turn(text.len());
        }
        self.block[self.length..][..text.len()].copy_from_slice(text);
        self.length += text.len();
    }

    /// Adds a value that is not null.
    #[inline(always)]
    pub fn print(&mut self, printer: &Printer, row: usize) {
        match printer.print_short(row, self.room::<ROOM>()) {
            Some(length) => self.length += length,
            None => self.extend(printer.text(row).unwrap_or_default().as_bytes()),
        }
    }

    /// Adds slots up to the first that is vacant, each followed by `separator`, and returns how many it added.
    #[inline]
    pub fn paste(&mut self, slots: &[Slot], separator: u8) -> usize {
        if self.block.len() - self.length < slots.len() * (ROOM + 1) {
            self.turn(4 * slots.len() * (ROOM + 1));
        }
        let (room, mut at, mut added) = (&mut self.block[self.length..], 0, 0);
        for slot in slots {
            let Some(length) = slot.length else { break };
            room[at..at + ROOM].copy_from_slice(&slot.bytes);
            at += usize::from(length) + 1;
            room[at - 1] = separator;
            added += 1;
        }
        self.length += at;
        added
    }

    /// Puts a line end in place of the byte that was just pushed.
    #[inline(always)]
    pub fn replace_last(&mut self, line_end: &[u8]) {
        self.length -= 1;
        line_end.iter().for_each(|byte| self.push(*byte));
    }

    pub fn into_blocks(mut self) -> Vec<Vec<u8>> {
        self.close();
        self.full
    }

    #[inline(always)]
    fn room<const N: usize>(&mut self) -> &mut [u8; N] {
        if self.length + N > self.block.len() {
            self.turn(N);
        }
        self.block[self.length..].first_chunk_mut().expect("a new block has room")
    }

    #[cold]
    fn turn(&mut self, wanted: usize) {
        let size = (2 * self.block.len()).clamp(4 << 10, 256 << 10).max(wanted);
        self.close();
        self.block = vec![0; size];
    }

    fn close(&mut self) {
        self.block.truncate(std::mem::take(&mut self.length));
        self.full.extend(Some(std::mem::take(&mut self.block)).filter(|block| !block.is_empty()));
    }
}
