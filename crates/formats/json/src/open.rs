//! Finds how a file holds its rows. Both formats read every layout, since extensions often mislead.

use std::sync::Arc;

use tabgrid_core::{Attributes, Bytes, Content, Error, Input, Options, ReadOptions, Result, Source, UNREAD, size_text};
use tabgrid_infer::lines::{Fault, TextFile, as_utf8};

use crate::cursor::Cursor;
use crate::cut::Layout;
use crate::document::restate;
use crate::rows::{RowKind, Rows};
use crate::table::Table;

const HEAD_BYTES: usize = 64 << 10;

pub(crate) fn open_json(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let file = TextFile::open(input, &options.options)?;
    let (mut flavour, mut attributes, mut columns) = (Options::default(), Attributes::new(), Vec::new());
    let mut rows = find_rows(&file, false)?;
    if rows.layout != Layout::Array {
        flavour.set("orient", "lines");
    }
    if let Some(document) = only_object(&rows, options)? {
        let text = as_utf8(&document).map_err(|fault| file.locate(0, fault))?;
        let restated = restate(text, options.options.get("orient"), options.options.get("path"))?;
        if !restated.is_one_row {
            flavour = Options::from_iter([(UNREAD, "the object around its rows")]);
        }
        let lines = Input { name: input.name.clone(), content: Content::File(Arc::new(Bytes::from(restated.lines))) };
        (attributes, columns) = (restated.attributes, restated.columns);
        rows = find_rows(&TextFile::open(&lines, &Options::default())?, true)?;
    }
    Ok(Arc::new(Table::open(rows, columns, options)?.described(attributes, flavour)))
}

pub(crate) fn open_lines(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    Ok(Arc::new(Table::open(find_rows(&TextFile::open(input, &options.options)?, true)?, Vec::new(), options)?))
}

/// The part of `bytes` that is UTF-8. The rows' own reader reports the rest.
pub(crate) fn text_of(bytes: &[u8]) -> &str {
    bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

fn find_rows(file: &TextFile, expects_lines: bool) -> Result<Rows> {
    let (head, is_whole) = file.text_at(0, HEAD_BYTES)?;
    let (layout, kind, start) = layout_of(text_of(&head), expects_lines);
    let fault = |cause| Err(file.locate(0, Fault::new(0, Error::damaged(cause))));
    match head[start..].trim_ascii() {
        [] if is_whole && layout == Layout::Array => fault("the text is cut short inside an array"),
        [] if is_whole && !expects_lines => fault("the file is empty"),
        _ => Ok(Rows { file: file.clone(), start: start as u64, layout, kind }),
    }
}

/// The layout that the start of a file shows, the kind of its rows, and the offset of the first.
pub(crate) fn layout_of(head: &str, expects_lines: bool) -> (Layout, RowKind, usize) {
    let mut cursor = Cursor::new(head);
    let (first, start) = (cursor.peek(), cursor.at);
    let is_followed = cursor.skip(0).is_ok() && cursor.rest().trim_ascii_start().starts_with(b"[");
    let spans_lines = cursor.since(start).trim_end().contains(['\n', '\r']);
    cursor.at = start + 1;
    let item = RowKind::of(cursor.peek());
    let is_line = !spans_lines && (is_followed || (expects_lines && item != RowKind::Objects));
    match first {
        b'[' if !is_line && cursor.peek() == b']' => (Layout::Array, RowKind::Objects, start + 1),
        b'[' if !is_line => (Layout::Array, item, start + 1),
        b'{' if spans_lines => (Layout::Sequence, RowKind::Objects, 0),
        0 => (Layout::Lines, RowKind::Objects, 0),
        _ => (Layout::Lines, RowKind::of(first), 0),
    }
}

/// The file's text, if all of it is one object.
fn only_object(rows: &Rows, options: &ReadOptions) -> Result<Option<Bytes>> {
    if rows.layout == Layout::Array || rows.kind != RowKind::Objects {
        return Ok(None);
    }
    // The text, its rows restated, and the lists of their values are all held at once.
    let (most, mut size) = (options.context.memory / 8, HEAD_BYTES);
    loop {
        let (head, is_whole) = rows.file.text_at(0, size)?;
        let text = if is_whole { as_utf8(&head).map_err(|fault| rows.file.locate(0, fault))? } else { text_of(&head) };
        let mut cursor = Cursor::new(text);
        match cursor.skip(0) {
            Ok(()) if !cursor.is_done() => return Ok(None),
            Ok(()) if is_whole => return Ok(Some(head)),
            // An escape or a word that the head cuts in two fails a few bytes before its end.
            Err(error) if is_whole || cursor.at + 16 < text.len() => {
                return Err(rows.file.locate(0, Fault::new(cursor.at, error)));
            }
            _ if size as u64 >= most => {
                let cause = format!("the file is one object of over {}, which is read in memory", size_text(most));
                return Err(
                    Error::refused(cause).help("raise `--memory`, or store the rows as an array or as JSON Lines")
                );
            }
            _ => size = (size as u64 * 8).max(rows.file.size_hint() + 1).min(most).min(size as u64 * 64) as usize,
        }
    }
}
