//! Values and rows as they were typed, as views into the block that they were read from.

use std::sync::Arc;

use tabgrid_core::Bytes;
use tabgrid_core::arrow::array::{ArrayRef, StringViewArray, make_view};
use tabgrid_core::arrow::buffer::Buffer;

use crate::column::validity;
use crate::cursor::Cursor;

pub(crate) struct Views {
    views: Vec<u128>,
    nulls: Vec<usize>,
}

impl Views {
    pub fn new(rows: usize) -> Self {
        Self { views: Vec::with_capacity(rows), nulls: Vec::new() }
    }

    /// Adds the text from `start` to the cursor.
    #[inline]
    pub fn push(&mut self, cursor: &Cursor<'_>, start: usize) {
        self.views.push(make_view(cursor.since(start).as_bytes(), 0, start as u32));
    }

    pub fn push_null(&mut self) {
        self.nulls.push(self.views.len());
        self.views.push(0);
    }

    /// # Safety
    /// `block` must be the text of every cursor given to [`push`](Self::push), and be shorter than 4 GiB.
    pub unsafe fn finish(self, block: &Bytes) -> ArrayRef {
        let nulls = validity(&self.nulls, self.views.len());
        let buffers = vec![Buffer::from(block.clone())];
        // SAFETY: each view is empty, or was made from a `str` inside `block` and that string's offset.
        Arc::new(unsafe { StringViewArray::new_unchecked(self.views.into(), buffers.into(), nulls) })
    }
}
