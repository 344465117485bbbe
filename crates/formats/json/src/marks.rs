//! Finds the places where a value may end, 64 bytes at a time.
//!
//! A mark is a comma or a closing brace outside strings, or whatever follows a closing quote.
//! Invariant: every string before the last mark is well formed.

use tabgrid_infer::lines::masks::{BLOCK, BlockLoop, Masks, enclosed};

use crate::string::escape_length;

/// Lists the marks of `text` until it has `wanted` or more, and tells whether it met a backslash.
pub(crate) struct Search<'a> {
    pub text: &'a [u8],
    /// The first mark.
    pub from: usize,
    pub wanted: usize,
    pub marks: &'a mut Vec<u32>,
}

impl BlockLoop for Search<'_> {
    type Output = bool;

    #[inline(always)]
    fn run(self, masks: impl Masks) -> bool {
        let Self { text, from, wanted, marks } = self;
        marks.clear();
        marks.push(from as u32);
        let (mut was_inside, mut was_closing, mut was_backslash, mut has_escapes) = (0u64, 0, 0, false);
        for (base, block) in (from + 1..).step_by(BLOCK).zip(text[from + 1..].as_chunks().0) {
            let (mut quotes, backslashes) = (masks.equal(block, b'"'), masks.equal(block, b'\\'));
            if backslashes | was_backslash != 0 {
                let Some(escapes) = escapes_in(&text[base..], backslashes & !was_backslash) else { break };
                quotes &= !(escapes << 1 | was_backslash);
                (was_backslash, has_escapes) = (escapes >> 63, true);
            }
            let inside = enclosed(quotes) ^ was_inside;
            if masks.controls(block) & inside != 0 || marks.len() >= wanted {
                break;
            }
            let (closing, ends) = (quotes & !inside, masks.equal(block, b',') | masks.equal(block, b'}'));
            masks.list(ends & !inside | closing << 1 | was_closing, base as u32, marks);
            (was_inside, was_closing) = ((inside as i64 >> 63) as u64, closing >> 63);
        }
        has_escapes
    }
}

/// Those of the `backslashes` that start an escape, unless one of these is malformed.
#[inline]
fn escapes_in(text: &[u8], mut backslashes: u64) -> Option<u64> {
    let mut escapes = 0;
    while backslashes != 0 {
        let at = backslashes.trailing_zeros();
        escape_length(&text[at as usize + 1..])?;
        escapes |= 1 << at;
        backslashes &= !(3 << at);
    }
    Some(escapes)
}
