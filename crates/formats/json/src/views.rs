//! Values and rows as they were typed, as views into the block that they were read from.

use std::ops::Range;
use std::sync::Arc;

use tabgrid_core::Bytes;
use tabgrid_core::arrow::array::{ArrayRef, StringViewArray};
use tabgrid_core::arrow::buffer::Buffer;
use tabgrid_infer::lines::view_of;

use crate::column::validity;

pub(crate) struct Views {
    views: Vec<u128>,
    nulls: Vec<usize>,
}

impl Views {
    pub fn new(rows: usize) -> Self {
        Self { views: Vec::with_capacity(rows), nulls: Vec::new() }
    }

    /// Adds `block[span]`.
    #[inline]
    pub fn push(&mut self, block: &str, span: Range<usize>) {
        assert!(block.get(span.clone()).is_some(), "a value starts and ends between characters");
        self.views.push(view_of(block.as_bytes(), span));
    }

    pub fn push_null(&mut self) {
        self.nulls.push(self.views.len());
        self.views.push(0);
    }

    /// # Safety
    /// `block` must be the one that was given to every [`push`](Self::push), and be shorter than 4 GiB.
    pub unsafe fn finish(self, block: &Bytes) -> ArrayRef {
        let nulls = validity(&self.nulls, self.views.len());
        let buffers = vec![Buffer::from(block.clone())];
        // SAFETY: each view is empty, or was made from a `str` inside `block` and that string's offset.
        Arc::new(unsafe { StringViewArray::new_unchecked(self.views.into(), buffers.into(), nulls) })
    }
}
