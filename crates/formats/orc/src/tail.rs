//! The end of a file: the footer, the postscript that says how it is compressed, and the postscript's length.

use prost::Message;
use tabgrid_core::{Blob, Confidence, Error, Probe, Result};

use crate::codec::Compression;
use crate::proto::{Footer, PostScript};

pub const MAGIC: &str = "ORC";
/// Read at once from the end, in the hope that it holds the footer too.
const TAIL_BYTES: u64 = 16 << 10;

/// Text may start with these three letters too, but then has no control characters.
pub fn sniff(probe: &Probe<'_>) -> Confidence {
    let is_binary = probe.head.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    if probe.head.starts_with(MAGIC.as_bytes()) && is_binary { Confidence::Certain } else { Confidence::No }
}

pub struct Tail {
    pub footer: Footer,
    pub postscript: PostScript,
    pub compression: Compression,
}

impl Tail {
    pub fn read(file: &dyn Blob) -> Result<Self> {
        let unfinished = || Error::damaged("the file does not end with an ORC footer: it is cut short or unfinished");
        let last = file.read(file.size().saturating_sub(TAIL_BYTES)..file.size())?;
        let (length, rest) = last.split_last().ok_or_else(unfinished)?;
        let before = rest.len().checked_sub(usize::from(*length)).ok_or_else(unfinished)?;
        // The oldest files have the magic only at their start.
        let is_sound =
            |it: &PostScript| it.footer_length.is_some() && it.magic.as_deref().is_none_or(|magic| magic == MAGIC);
        let postscript = PostScript::decode(&rest[before..]).ok().filter(is_sound).ok_or_else(unfinished)?;
        let end = file.size() - 1 - u64::from(*length);
        let stored = match (before as u64).checked_sub(postscript.footer_length()) {
            Some(start) => last.slice(start as usize..before),
            None => file.read(end.checked_sub(postscript.footer_length()).ok_or_else(unfinished)?..end)?,
        };
        let compression = Compression::of(&postscript)?;
        let footer = Footer::decode(&compression.decompress_all(stored)?[..])
            .map_err(|_| Error::damaged("the footer is damaged"))?;
        if footer.encryption.is_some() {
            return Err(Error::refused("the file is encrypted").help("decrypt it with the tool that wrote it"));
        }
        Ok(Self { footer, postscript, compression })
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let (Self { footer, mut postscript, compression }, mut bytes) = (self, Vec::new());
        compression.compress(&footer.encode_to_vec(), &mut bytes)?;
        (postscript.footer_length, postscript.metadata_length) = (Some(bytes.len() as u64), Some(0));
        bytes.extend(postscript.encode_to_vec());
        bytes.push(postscript.encoded_len() as u8);
        Ok(bytes)
    }
}
