//! A file's text as UTF-8, whatever its packing and encoding.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr2_iter;
use tabgrid_core::{Blob, Bytes, Context, Error, Input, OptionDoc, Options, Probe, Result};
use tabgrid_storage::{BlobReader, Packing, TempFile, unpacked};

use super::run::larger;
use super::{Fault, Lines};

/// The key among a tree's details of an encoding other than UTF-8.
pub(super) const ENCODING_DETAIL: &str = "lines:encoding";
const BOM: &[u8] = "\u{feff}".as_bytes();
const PIECE: usize = 256 << 10;

/// Offsets count bytes of the UTF-8 text, after any byte-order mark.
#[derive(Clone)]
pub struct TextFile {
    name: Arc<str>,
    stored: Arc<dyn Blob>,
    /// The text itself, where it can be read by position.
    plain: Option<Arc<dyn Blob>>,
    /// `None` is UTF-8.
    encoding: Option<&'static Encoding>,
    has_bom: bool,
}

impl TextFile {
    pub const ENCODING: OptionDoc =
        ("encoding", "such as `windows-1252` or `shift_jis`; UTF-8, or what a byte-order mark says, by default");

    pub fn open(input: &Input, options: &Options) -> Result<Self> {
        let stored = input.file()?.clone();
        let mut first = stored.read(0..stored.size().min(4))?.to_vec();
        let is_packed = Packing::of_bytes(&first).is_some();
        if is_packed {
            first.clear();
            unpacked(stored.clone())?.take(4).read_to_end(&mut first)?;
        }
        let named = options.get("encoding").map(|label| {
            let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
            let unknown =
                || Error::usage(format!("no encoding is named `{label}`")).help("use a name such as `windows-1252`");
            find(label).or_else(|| find(&label.replace(['-', '_'], ""))).ok_or_else(unknown)
        });
        let encoding =
            Encoding::for_bom(&first).map(|(encoding, _)| encoding).or(named.transpose()?).filter(|it| *it != UTF_8);
        let has_bom = first.starts_with(BOM);
        let text = || tabgrid_storage::slice(stored.clone(), if has_bom { BOM.len() as u64 } else { 0 }..stored.size());
        let plain = (!is_packed && encoding.is_none()).then(text).transpose()?;
        Ok(Self { name: input.name.as_str().into(), stored, plain, encoding, has_bom })
    }

    /// A probe's text without a UTF-8 byte-order mark, and whether that is the whole file.
    pub fn probed<'a>(probe: &Probe<'a>) -> (&'a [u8], bool) {
        let is_end = probe.input.file().is_ok_and(|file| file.size() == probe.head.len() as u64);
        (probe.head.strip_prefix(BOM).unwrap_or(probe.head), is_end)
    }

    /// Whether a probe shows a file with hardly any control characters.
    pub fn is_text(probe: &Probe<'_>) -> bool {
        let controls = probe.head.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
        probe.input.file().is_ok() && (controls * 100 <= probe.head.len() || Encoding::for_bom(probe.head).is_some())
    }

    /// The same text, copied to a temporary file if it could otherwise only be read in order.
    pub fn with_random_access(self, context: &Context) -> Result<Self> {
        if self.plain.is_some() {
            return Ok(self);
        }
        let copy = TempFile::create(context)?;
        self.each_piece(u64::MAX, &mut |piece| context.check().and_then(|()| copy.append(piece)).map(drop))?;
        Ok(Self { plain: Some(Arc::new(copy)), ..self })
    }

    /// The file's name in messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it starts with the byte-order mark of UTF-8.
    pub fn has_bom(&self) -> bool {
        self.has_bom
    }

    /// What [`TextOutput::append`](super::TextOutput::append) must find among the details of the file's tree.
    pub fn details(&self) -> Options {
        self.encoding.map(|encoding| (ENCODING_DETAIL, encoding.name())).into_iter().collect()
    }

    /// The size of the text: exact for a plain file, and otherwise a guess.
    pub fn size_hint(&self) -> u64 {
        const USUAL_PACKING: u64 = 3;
        match &self.plain {
            Some(text) => text.size(),
            None => self.stored.size() * if self.encoding.is_some() { 1 } else { USUAL_PACKING },
        }
    }

    pub(super) fn plain(&self) -> Option<&Arc<dyn Blob>> {
        self.plain.as_ref()
    }

    /// Whether a run holds only the chunk being decoded, rather than all of its text.
    pub fn is_read_in_place(&self) -> bool {
        self.plain.as_ref().is_some_and(|text| !text.is_remote())
    }

    /// The text from an offset on.
    pub fn reader(&self, from: u64) -> Result<Box<dyn Read + Send>> {
        if let Some(text) = &self.plain {
            return Ok(Box::new(BlobReader::new(tabgrid_storage::slice(text.clone(), from..text.size())?)));
        }
        let mut decoding = DecodeReaderBytesBuilder::new();
        decoding.encoding(self.encoding).utf8_passthru(true).strip_bom(true);
        let mut reader = decoding.build(unpacked(self.stored.clone())?);
        io::copy(&mut reader.by_ref().take(from), &mut io::sink())?;
        // Asked for under four bytes at its end, the transcoder would give only a part of its last character.
        Ok(if self.encoding.is_some() { Box::new(BufReader::new(reader)) } else { Box::new(reader) })
    }

    /// Up to `size` bytes of text from an offset on, and whether they reach its end.
    pub fn text_at(&self, from: u64, size: usize) -> Result<(Bytes, bool)> {
        if let Some(text) = &self.plain {
            let end = text.size().min(from + size as u64);
            return Ok((text.read(from..end)?, end == text.size()));
        }
        let mut text = Vec::new();
        let length = self.reader(from)?.take(size as u64).read_to_end(&mut text)?;
        Ok((text.into(), length < size))
    }

    /// Shows `look` ever more of the text from an offset on, and whether that is all of it, until it has an answer.
    pub fn examine<T>(&self, from: u64, look: &mut dyn FnMut(&Bytes, bool) -> Result<Option<T>>) -> Result<T> {
        let mut size = 32 << 10;
        loop {
            let (text, is_end) = self.text_at(from, size)?;
            match look(&text, is_end)? {
                Some(answer) => return Ok(answer),
                None if is_end => return Err(Error::damaged("the text is cut short")),
                None => size = larger(self, from, size)?,
            }
        }
    }

    /// The offset that follows the first `count` lines.
    pub fn after_lines(&self, count: u64) -> Result<u64> {
        let Some(last) = (count as usize).checked_sub(1) else { return Ok(0) };
        self.examine(0, &mut |text, is_end| {
            let next = Lines::of(text, is_end).nth(last).map(|(_, next)| next);
            Ok(next.or(is_end.then_some(text.len())).map(|next| next as u64))
        })
    }

    /// The number of the line at an offset, from 1. It reads all the text before, so it is for messages only.
    pub fn line_at(&self, offset: u64) -> Result<u64> {
        let (mut line, mut last) = (1, 0);
        self.each_piece(offset, &mut |piece| {
            let before = |at: usize| at.checked_sub(1).map_or(last, |before| piece[before]);
            line += memchr2_iter(b'\n', b'\r', piece).filter(|&at| [before(at), piece[at]] != *b"\r\n").count() as u64;
            last = before(piece.len());
            Ok(())
        })?;
        Ok(line)
    }

    /// The error of a fault in the text that starts at `offset`, with its line.
    pub fn locate(&self, offset: u64, fault: Fault) -> Error {
        match self.line_at(offset + fault.at as u64) {
            Ok(line) => fault.error.at(format!("line {line}")),
            Err(_) => fault.error,
        }
    }

    fn each_piece(&self, end: u64, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (mut reader, mut piece) = (self.reader(0)?.take(end), vec![0; end.min(PIECE as u64) as usize]);
        loop {
            match reader.read(&mut piece)? {
                0 => return Ok(()),
                length => visit(&piece[..length])?,
            }
        }
    }
}

/// The text, or a fault at its first byte that is not UTF-8.
pub fn as_utf8(text: &[u8]) -> Result<&str, Fault> {
    simdutf8::compat::from_utf8(text).map_err(|wrong| {
        let error = Error::damaged(format!("the byte 0x{:02X} is not UTF-8", text[wrong.valid_up_to()]));
        Fault::new(wrong.valid_up_to(), error.help("name the encoding, as in `--in-opt encoding=windows-1252`"))
    })
}
