//! Finds a file's or a stream's schema and messages, without reading a message's body.

use std::ops::Range;

use arrow::datatypes::Schema;
use arrow::ipc::{self, Block, Endianness, MessageHeader, MetadataVersion};
use flatbuffers::VerifierOptions;
use tabgrid_core::{Blob, Bytes, Confidence, Error, Probe, Result, limits};

pub const MAGIC: &[u8] = b"ARROW1";
pub const FEATHER_1: &[u8] = b"FEA1";
/// Starts every message since Arrow 0.15.
const CONTINUATION: [u8; 4] = [0xFF; 4];
pub const END_OF_STREAM: [u8; 8] = [0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0];
const TRAILER_BYTES: u64 = 10;

/// A dictionary or a record batch.
#[derive(Clone)]
pub struct Message {
    pub start: u64,
    /// A verified flatbuffer.
    header: Bytes,
    pub body: Range<u64>,
}

pub struct Index {
    pub schema: Schema,
    pub version: MetadataVersion,
    /// Each dictionary comes before the batches that use it.
    pub messages: Vec<Message>,
    /// `None` for a stream.
    pub footer: Option<Footer>,
}

#[derive(Clone, Default)]
pub struct Footer {
    pub batches: Vec<Block>,
    pub metadata: arrow::datatypes::Metadata,
}

fn verifier(bytes: &[u8]) -> VerifierOptions {
    VerifierOptions {
        max_depth: limits::NESTING + 8,
        max_tables: bytes.len().max(1 << 10),
        ..VerifierOptions::default()
    }
}

fn garbled(what: &str) -> Error {
    Error::damaged(format!("{what} is damaged"))
}

/// The flatbuffer's offset and length within a message that starts with `prefix`.
fn framing(prefix: &[u8]) -> Result<(u64, u64)> {
    let (skipped, rest) = prefix.strip_prefix(&CONTINUATION).map_or((4, prefix), |rest| (8, rest));
    let length = rest.first_chunk().ok_or_else(|| Error::damaged("the file is cut short inside a message"))?;
    Ok((skipped, u32::from_le_bytes(*length).into()))
}

impl Message {
    fn new(start: u64, header: Bytes, body_start: u64, file: &dyn Blob) -> Result<Self> {
        let parsed =
            ipc::root_as_message_with_opts(&verifier(&header), &header).map_err(|_| garbled("a message's header"))?;
        let body = body_start..body_start.saturating_add(parsed.bodyLength() as u64);
        file.check_range(&body)?;
        let message = Self { start, header, body };
        if let Some(batch) = message.data() {
            limits::check_shape(&[batch.length() as u64])?;
            batch.buffers().into_iter().flatten().try_for_each(|buffer| message.range_of(buffer).map(drop))?;
        }
        Ok(message)
    }

    pub fn header(&self) -> ipc::Message<'_> {
        // SAFETY: `new` has verified these bytes.
        unsafe { ipc::root_as_message_unchecked(&self.header) }
    }

    /// The arrays of a record batch or of a dictionary.
    pub fn data(&self) -> Option<ipc::RecordBatch<'_>> {
        self.header().header_as_record_batch().or_else(|| self.header().header_as_dictionary_batch()?.data())
    }

    pub fn is_batch(&self) -> bool {
        self.header().header_type() == MessageHeader::RecordBatch
    }

    pub fn rows(&self) -> u64 {
        self.data().map_or(0, |batch| batch.length() as u64)
    }

    /// Where one of its buffers lies in the file.
    pub fn range_of(&self, buffer: &ipc::Buffer) -> Result<Range<u64>> {
        let start = self.body.start.saturating_add(buffer.offset() as u64);
        let range = start..start.saturating_add(buffer.length() as u64);
        if range.end > self.body.end { Err(Error::damaged("a buffer lies outside its message")) } else { Ok(range) }
    }
}

pub fn sniff_stream(probe: &Probe<'_>) -> Confidence {
    let header = probe.head.strip_prefix(&CONTINUATION).and_then(|rest| rest.split_first_chunk());
    match header.map(|(length, rest)| (u32::from_le_bytes(*length) as usize, rest)) {
        Some((length, rest)) if length <= rest.len() => match ipc::root_as_message(&rest[..length]) {
            Ok(message) if message.header_type() == MessageHeader::Schema => Confidence::Certain,
            _ => Confidence::No,
        },
        Some((length, _)) if length % 8 == 0 && length < 1 << 28 => Confidence::Maybe,
        _ => Confidence::No,
    }
}

fn schema_of(schema: Option<ipc::Schema<'_>>) -> Result<Schema> {
    let schema = schema.ok_or_else(|| Error::damaged("there is no schema"))?;
    if schema.endianness() != Endianness::Little {
        return Err(
            Error::refused("the values are big-endian").help("write the file again with pyarrow, which swaps them")
        );
    }
    Ok(ipc::convert::try_fb_to_schema(schema)?)
}

impl Index {
    pub fn read(file: &dyn Blob) -> Result<Self> {
        match file.read(0..file.size().min(8))? {
            head if head.starts_with(MAGIC) => Self::of_file(file),
            head if head.starts_with(FEATHER_1) => {
                Err(Error::refused("this is Feather 1, which predates Arrow's file format")
                    .help("read it with `pyarrow.feather`, and write it again"))
            }
            _ => Self::of_stream(file),
        }
    }

    pub fn batches(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.messages.iter().filter(|message| message.is_batch())
    }

    fn of_file(file: &dyn Blob) -> Result<Self> {
        let footer_end = file.size().saturating_sub(TRAILER_BYTES);
        let trailer = file.read(footer_end..file.size())?;
        let length =
            trailer.strip_suffix(MAGIC).and_then(<[u8]>::first_chunk).map(|length| u32::from_le_bytes(*length));
        let start = length.and_then(|length| footer_end.checked_sub(length.into()));
        let start = start.ok_or_else(|| {
            Error::damaged("the file does not end with an Arrow footer: it is cut short or unfinished")
        })?;
        limits::check("the footer", footer_end - start, limits::HEADER_BYTES)?;
        let bytes = file.read(start..footer_end)?;
        let footer = ipc::root_as_footer_with_opts(&verifier(&bytes), &bytes).map_err(|_| garbled("the footer"))?;
        let batches: Vec<Block> = footer.recordBatches().into_iter().flatten().copied().collect();
        let range = |block: &Block| {
            block.offset() as u64..(block.offset() as u64).saturating_add(block.metaDataLength() as u64)
        };
        let ranges: Vec<_> = footer.dictionaries().into_iter().flatten().chain(&batches).map(range).collect();
        let header_bytes = ranges.iter().fold(0u64, |sum, range| sum.saturating_add(range.end - range.start));
        if header_bytes > file.size() {
            return Err(garbled("the footer"));
        }
        let message = |(range, bytes): (&Range<u64>, Bytes)| {
            Message::new(range.start, bytes.slice(framing(&bytes)?.0 as usize..), range.end, file)
        };
        let messages = ranges.iter().zip(file.read_ranges(&ranges)?).map(message).collect::<Result<Vec<_>>>()?;
        if messages[messages.len() - batches.len()..].iter().any(|message| !message.is_batch()) {
            return Err(garbled("the footer"));
        }
        let pairs = footer.custom_metadata().into_iter().flatten().filter_map(|pair| pair.key().zip(pair.value()));
        let (schema, version) = (schema_of(footer.schema())?, footer.version());
        Ok(Self { schema, version, messages, footer: Some(Footer { batches, metadata: pairs.collect() }) })
    }

    /// A stream may end after any message, with or without its end mark.
    fn of_stream(file: &dyn Blob) -> Result<Self> {
        let (mut messages, mut end) = (Vec::new(), 0);
        while end < file.size() {
            let (skipped, length) = framing(&file.read(end..file.size().min(end + 8))?)?;
            if length == 0 {
                break;
            }
            let header = end + skipped..end + skipped + length;
            file.check_range(&header)?;
            limits::check("a message's header", length, limits::HEADER_BYTES)?;
            let message = Message::new(end, file.read(header.clone())?, header.end, file)?;
            end = message.body.end;
            messages.push(message);
        }
        let first = messages.first().map(Message::header);
        let schema = schema_of(first.and_then(|first| first.header_as_schema()))?;
        let version = first.map_or(MetadataVersion::V5, |first| first.version());
        messages.remove(0);
        Ok(Self { schema, version, messages, footer: None })
    }
}
