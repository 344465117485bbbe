//! The end of a file: the footer, the postscript that says how it is compressed, and the postscript's length.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use orc_rust::compression::Decompressor;
use orc_rust::proto::{CompressionKind, Footer, PostScript, Type, r#type::Kind};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use prost::Message;
use tabgrid_core::{Blob, Bytes, Confidence, Error, Probe, Result, limits, pipeline};
use tabgrid_storage::BlobReader;

pub const MAGIC: &str = "ORC";
const BLOCK_BYTES: u64 = 256 << 10;

/// Text may start with these three letters too, but then has no control characters.
pub fn sniff(probe: &Probe<'_>) -> Confidence {
    let is_binary = probe.head.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    if probe.head.starts_with(MAGIC.as_bytes()) && is_binary { Confidence::Certain } else { Confidence::No }
}

pub fn fault(error: orc_rust::error::OrcError) -> Error {
    Error::from_library(&error)
}

/// A file as the library reads it.
#[derive(Clone)]
pub struct Chunks(pub Arc<dyn Blob>);

impl ChunkReader for Chunks {
    type T = BlobReader;

    fn len(&self) -> u64 {
        self.0.size()
    }

    fn get_read(&self, offset: u64) -> io::Result<BlobReader> {
        let mut reader = BlobReader::new(self.0.clone());
        reader.seek(SeekFrom::Start(offset))?;
        Ok(reader)
    }

    fn get_bytes(&self, offset: u64, length: u64) -> io::Result<Bytes> {
        Ok(self.0.read(offset..offset.saturating_add(length))?)
    }
}

pub struct Tail {
    pub footer: Footer,
    pub postscript: PostScript,
}

impl Tail {
    /// Reads the tail, and checks what the library would take on trust.
    pub fn read(file: &dyn Blob) -> Result<Self> {
        let unfinished = || Error::damaged("the file does not end with an ORC footer: it is cut short or unfinished");
        let last = file.read(file.size().saturating_sub(256)..file.size())?;
        let (length, rest) = last.split_last().ok_or_else(unfinished)?;
        let postscript =
            rest.len().checked_sub(usize::from(*length)).and_then(|start| PostScript::decode(&rest[start..]).ok());
        // The oldest files have the magic only at their start.
        let is_sound =
            |it: &PostScript| it.footer_length.is_some() && it.magic.as_deref().is_none_or(|magic| magic == MAGIC);
        let postscript = postscript.filter(is_sound).ok_or_else(unfinished)?;
        let end = file.size() - 1 - u64::from(*length);
        if postscript.footer_length().saturating_add(postscript.metadata_length()) > end {
            return Err(unfinished());
        }
        limits::check("a compressed block", postscript.compression_block_size(), 1 << 24)?;
        let stored = file.read(end - postscript.footer_length()..end)?;

        // The library hands out its codec only with a file's metadata, so it is given an empty file.
        let root = Type { kind: Some(Kind::Struct.into()), ..Type::default() };
        let empty = Self { footer: Footer { types: vec![root], ..Footer::default() }, postscript: postscript.clone() };
        let compression = read_metadata(&mut Bytes::from(empty.into_bytes())).map_err(fault)?.compression();
        let mut plain = Vec::new();
        pipeline::guard(|| {
            Ok(Decompressor::new(stored, compression, Vec::new()).take(limits::HEADER_BYTES).read_to_end(&mut plain)?)
        })?;
        let footer = Footer::decode(&plain[..]).map_err(|_| Error::damaged("the footer is damaged"))?;
        if footer.encryption.is_some() {
            return Err(Error::refused("the file is encrypted").help("decrypt it with the tool that wrote it"));
        }
        check_types(&footer.types)?;
        Ok(Self { footer, postscript })
    }

    pub fn metadata(file: &Arc<dyn Blob>) -> Result<FileMetadata> {
        pipeline::guard(|| read_metadata(&mut Chunks(file.clone())).map_err(fault))
    }

    /// The footer is small, so under any codec it is stored in blocks marked as not compressed.
    pub fn into_bytes(self) -> Vec<u8> {
        let Self { footer, mut postscript } = self;
        let mut bytes = footer.encode_to_vec();
        if postscript.compression() != CompressionKind::None {
            let blocks = bytes.chunks(postscript.compression_block_size.unwrap_or(BLOCK_BYTES).max(1) as usize);
            bytes =
                blocks.flat_map(|block| [&(2 * block.len() as u32 + 1).to_le_bytes()[..3], block].concat()).collect();
        }
        (postscript.footer_length, postscript.metadata_length) = (Some(bytes.len() as u64), Some(0));
        bytes.extend(postscript.encode_to_vec());
        bytes.push(postscript.encoded_len() as u8);
        bytes
    }
}

/// The types must form a tree, listed parents first, since the library follows them by recursion.
fn check_types(types: &[Type]) -> Result<()> {
    let mut depths = vec![0; types.len()];
    for (parent, node) in types.iter().enumerate() {
        limits::check_nesting("the columns' types", depths[parent])?;
        for child in node.subtypes.iter().map(|child| *child as usize) {
            if child <= parent || depths.get(child) != Some(&0) {
                return Err(Error::damaged("the footer's types do not form a tree"));
            }
            depths[child] = depths[parent] + 1;
        }
    }
    if types.first().is_some_and(|root| root.kind() != Kind::Struct) {
        return Err(Error::refused("the file holds bare values, not rows of named columns"));
    }
    Ok(())
}
