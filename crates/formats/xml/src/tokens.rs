//! A document as openings, text and closings: decoded, with references replaced, and checked to be whole.

use std::io::{BufRead, BufReader, Read, Take};
use std::ops::ControlFlow;

use quick_xml::Reader;
use quick_xml::escape::{EscapeError, unescape_with};
use quick_xml::events::{BytesStart, Event};
use tabgrid_core::{Error, Input, Options, Result, limits};
use tabgrid_infer::lines::{Fault, TextFile};
use tabgrid_storage::unpacked;

use crate::entities::{Entities, unexpanded};

const BUFFER_BYTES: usize = 64 << 10;

/// Receives a document's content in order.
pub(crate) trait Visitor {
    /// An element begins. It `is_empty` if it is written as `<name/>`.
    fn open(&mut self, name: &str, is_empty: bool) -> Result<()>;
    fn attribute(&mut self, name: &str, value: &str) -> Result<()>;
    fn text(&mut self, text: &str) -> Result<()>;
    fn close(&mut self) -> Result<ControlFlow<()>>;
}

/// The file's text, in the encoding that the user, its byte-order mark or its declaration names.
pub(crate) fn open_text(input: &Input, options: &Options) -> Result<TextFile> {
    let mut head = Vec::new();
    unpacked(input.file()?.clone())?.take(1024).read_to_end(&mut head)?;
    let mut options = options.clone();
    if let Ok(Event::Decl(declaration)) = Reader::from_str(&String::from_utf8_lossy(&head)).read_event()
        && let (None, Some(Ok(name))) = (options.get("encoding"), declaration.encoding())
        // Editors save a file as UTF-8 and leave this word, which cannot be true of bytes that read as ASCII.
        && !name.to_lowercase().starts_with("utf-16")
    {
        options.set("encoding", name);
    }
    TextFile::open(input, &options)
}

/// Walks the document until the visitor breaks. True if the end was reached.
pub(crate) fn walk(file: &TextFile, visitor: &mut dyn Visitor) -> Result<bool> {
    let mut reader = Reader::from_reader(BufReader::with_capacity(BUFFER_BYTES, file.reader(0)?).take(0));
    walk_events(&mut reader, visitor).map_err(|error| file.locate(reader.buffer_position(), Fault::new(0, error)))
}

fn malformed(error: quick_xml::Error) -> Error {
    match error {
        quick_xml::Error::Encoding(_) => {
            Error::damaged("the text is not UTF-8").help("name the encoding, as in `--in-opt encoding=windows-1252`")
        }
        quick_xml::Error::Escape(EscapeError::UnrecognizedEntity(_, name)) => unexpanded(&name),
        other => Error::from_library(&other),
    }
}

fn walk_events(reader: &mut Reader<Take<impl BufRead>>, visitor: &mut dyn Visitor) -> Result<bool> {
    let (mut buffer, mut entities, mut depth, mut has_root) = (Vec::new(), Entities::default(), 0, false);
    loop {
        buffer.clear();
        reader.get_mut().set_limit(limits::FIELD_BYTES + 1);
        let event = reader.read_event_into(&mut buffer);
        limits::check("a tag or a text", limits::FIELD_BYTES + 1 - reader.get_ref().limit(), limits::FIELD_BYTES)?;
        let event = event.map_err(malformed)?;
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                if std::mem::replace(&mut has_root, true) && depth == 0 {
                    return Err(Error::damaged("a second root element follows the first"));
                }
                depth += 1;
                limits::check_nesting("elements", depth)?;
                visitor.open(tag.name().0, matches!(event, Event::Empty(_)))?;
                attributes(tag, &entities, visitor)?;
            }
            Event::Text(text) if depth > 0 => visitor.text(&text.xml10_content())?,
            Event::Text(text) if text.trim_ascii().is_empty() => {}
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) if depth == 0 => {
                return Err(Error::damaged("there is text outside the root element"));
            }
            Event::CData(text) => visitor.text(&text.xml10_content())?,
            Event::GeneralRef(reference) => match reference.resolve_char_ref().map_err(malformed)? {
                Some(letter) => visitor.text(letter.encode_utf8(&mut [0; 4]))?,
                None => visitor.text(entities.get(reference).ok_or_else(|| unexpanded(reference))?)?,
            },
            Event::DocType(declarations) => entities.declare(declarations),
            Event::Eof if depth == 0 && has_root => return Ok(true),
            Event::Eof if has_root => return Err(Error::damaged("the text is cut short inside an element")),
            Event::Eof => return Err(Error::damaged("the file is empty or cut short: it has no root element")),
            _ => {}
        }
        if matches!(event, Event::End(_) | Event::Empty(_)) {
            depth -= 1;
            if visitor.close()?.is_break() {
                return Ok(false);
            }
        }
    }
}

fn attributes(tag: &BytesStart<'_>, entities: &Entities, visitor: &mut dyn Visitor) -> Result<()> {
    if tag.attributes_raw().is_empty() {
        return Ok(());
    }
    for attribute in tag.attributes() {
        let attribute = attribute.map_err(Error::damaged)?;
        if attribute.key.as_namespace_binding().is_none() {
            // Line ends and tabs count as spaces, unless they are written as references.
            let spaced = attribute.value.replace("\r\n", " ").replace(['\r', '\n', '\t'], " ");
            let value = unescape_with(&spaced, |name| entities.get(name)).map_err(quick_xml::Error::from);
            visitor.attribute(attribute.key.0, &value.map_err(malformed)?)?;
        }
    }
    Ok(())
}
