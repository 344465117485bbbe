//! How rows follow each other in a file, and where a stretch of whole rows ends.
//!
//! Only brackets, commas and strings are followed here; the rows' own parser reports anything malformed.

use memchr::{memchr_iter, memmem};
use tabgrid_infer::lines::{Lines, Records};

use crate::string::next_special;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// One row to a line.
    Lines,
    /// Objects one after another, each on several lines, as `jq` prints them.
    Sequence,
    /// The items of one array. A stretch starts after the bracket or after a comma.
    Array,
}

impl Records for Layout {
    fn whole(&self, text: &[u8]) -> usize {
        match self {
            Self::Lines => Lines.whole(text),
            Self::Sequence => last_outer(text, b'}'),
            Self::Array => last_outer(text, b','),
        }
    }

    fn resume(&self, window: &[u8]) -> Option<usize> {
        match self {
            Self::Lines => Lines.resume(window),
            Self::Sequence => memmem::find(window, b"\n{").map(|end| end + 1),
            Self::Array => memchr_iter(b'}', window).find_map(|end| comma_between_objects(window, end)),
        }
    }
}

impl Layout {
    /// Where the whole rows of `text` very probably end, found without reading all of it.
    pub fn probably_whole(self, text: &[u8]) -> Option<usize> {
        let mut ends = memchr_iter(b'}', text).rev();
        (self == Self::Array).then(|| ends.find_map(|end| comma_between_objects(text, end)))?
    }
}

/// The offset after the comma of a `},{"` that starts at `end`.
fn comma_between_objects(text: &[u8], end: usize) -> Option<usize> {
    let rest = text[end + 1..].trim_ascii_start().strip_prefix(b",")?;
    let next = rest.trim_ascii_start().strip_prefix(b"{")?;
    next.trim_ascii_start().starts_with(b"\"").then_some(text.len() - rest.len())
}

/// The offset after the last `mark` that leaves no bracket open, or 0.
fn last_outer(text: &[u8], mark: u8) -> usize {
    let (mut at, mut depth, mut last) = (0, 0i64, 0);
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => loop {
                at = next_special(text, at + 1);
                match text.get(at) {
                    Some(b'\\') => at += 1,
                    Some(b'"') | None => break,
                    Some(_) => {}
                }
            },
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
        if byte == mark && depth == 0 {
            last = at;
        }
    }
    last
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_inner_values_hold_no_boundary() {
        assert_eq!(Layout::Array.whole(br#"{"a":1},{"b":"\\","c":"\"},{","d":[1,2"#), 8);
        assert_eq!(Layout::Array.whole(br#"{"a":1,"b":2}"#), 0);
        assert_eq!(Layout::Sequence.whole(b"{\"a\":{}}\n{\"b\":{\"}}{\\"), 8);
    }
}
