//! Text being put together in memory.

use crate::print::{Printer, ROOM};

/// Text in blocks that are never moved.
#[derive(Default)]
pub struct Page {
    full: Vec<Vec<u8>>,
    block: Vec<u8>,
}

impl Page {
    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        self.with_room(1).push(byte);
    }

    #[inline]
    pub fn extend(&mut self, text: &[u8]) {
        self.with_room(text.len()).extend_from_slice(text);
    }

    /// Adds a value that is not null.
    #[inline(always)]
    pub fn print(&mut self, printer: &Printer, row: usize) {
        printer.print(row, self.with_room(printer.text(row).map_or(ROOM, str::len)));
    }

    /// Puts a line end in place of the byte that was just pushed.
    #[inline(always)]
    pub fn replace_last(&mut self, line_end: &[u8]) {
        self.block.pop();
        line_end.iter().for_each(|byte| self.push(*byte));
    }

    pub fn into_blocks(mut self) -> Vec<Vec<u8>> {
        self.full.push(self.block);
        self.full.retain(|block| !block.is_empty());
        self.full
    }

    #[inline(always)]
    fn with_room(&mut self, wanted: usize) -> &mut Vec<u8> {
        if self.block.capacity() - self.block.len() < wanted {
            self.turn(wanted);
        }
        &mut self.block
    }

    #[cold]
    fn turn(&mut self, wanted: usize) {
        let size = (2 * self.block.capacity()).clamp(4 << 10, 256 << 10).max(wanted);
        self.full.push(std::mem::replace(&mut self.block, Vec::with_capacity(size)));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::StringArray;

    use super::*;

    #[test]
    fn long_values_start_new_blocks_instead_of_growing_one() {
        let (text, mut page) = ("a".repeat(1000), Page::default());
        let printer = Printer::new(&(Arc::new(StringArray::from(vec![text.as_str()])) as _)).unwrap();
        (0..2000).for_each(|_| page.print(&printer, 0));
        let blocks = page.into_blocks();
        assert!(blocks.iter().all(|block| block.capacity() <= 256 << 10));
        assert!(blocks.concat() == text.repeat(2000).as_bytes());
    }
}
