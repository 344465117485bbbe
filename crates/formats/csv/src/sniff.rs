//! Tells delimited text from other files by its first lines.

use tabgrid_core::{Confidence, Probe};
use tabgrid_infer::lines::TextFile;

use crate::heading::Heading;
use crate::split::Syntax;

pub(crate) fn csv(probe: &Probe<'_>) -> Confidence {
    match delimiter(probe) {
        Some(delimiter) if delimiter != b'\t' || probe.extension == "csv" => Confidence::Likely,
        _ if TextFile::is_text(probe) => Confidence::Maybe,
        _ => Confidence::No,
    }
}

pub(crate) fn tsv(probe: &Probe<'_>) -> Confidence {
    let is_named = matches!(probe.extension, "tsv" | "tab");
    match delimiter(probe) {
        Some(delimiter) if delimiter == b'\t' || is_named => Confidence::Likely,
        _ if is_named && TextFile::is_text(probe) => Confidence::Maybe,
        _ => Confidence::No,
    }
}

/// The delimiter that gives two or more lines the same number of fields.
fn delimiter(probe: &Probe<'_>) -> Option<u8> {
    let (text, is_end) = TextFile::probed(probe);
    // Lines of JSON or XML have regular commas too.
    if !TextFile::is_text(probe) || matches!(text.trim_ascii_start(), [b'{' | b'[' | b'<', ..]) {
        return None;
    }
    let heading = Heading::best(text, is_end, Syntax { delimiter: b',', quote: Some(b'"'), padded: false }, false);
    (heading.rows.len() > 1 && heading.width() > 1 && heading.percent_alike() == 100)
        .then_some(heading.syntax.delimiter)
}
