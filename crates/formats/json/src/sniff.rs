//! Tells JSON and JSON Lines from other files, and from each other, by their first bytes.

use tabgrid_core::{Confidence, Probe};
use tabgrid_infer::lines::TextFile;

use crate::cursor::Cursor;
use crate::cut::Layout;
use crate::open::{layout_of, text_of};

/// Whether the head of a file is JSON that opens a container, and whether that is one of several on their own lines.
fn looks(probe: &Probe<'_>) -> Option<bool> {
    let head = text_of(TextFile::probed(probe).0);
    let mut cursor = Cursor::new(head);
    let is_json = matches!(cursor.peek(), b'{' | b'[') && (cursor.skip(0).is_ok() || cursor.at + 16 >= head.len());
    let is_json = is_json && matches!(cursor.peek(), 0 | b'{' | b'[');
    is_json.then(|| layout_of(head, false).0 == Layout::Lines && !cursor.is_done())
}

fn confidence(probe: &Probe<'_>, lines: bool) -> Confidence {
    let is_named = ["json", "jsonl", "ndjson"].contains(&probe.extension);
    match looks(probe) {
        Some(found) if found == lines && !is_named => Confidence::Likely,
        _ => Confidence::No,
    }
}

pub(crate) fn json(probe: &Probe<'_>) -> Confidence {
    confidence(probe, false)
}

pub(crate) fn lines(probe: &Probe<'_>) -> Confidence {
    confidence(probe, true)
}
