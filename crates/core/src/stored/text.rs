//! Stored text that is not UTF-8, carried through Arrow's UTF-8 strings without loss.
//!
//! Each stray byte becomes the private-use character U+10FF00 plus the byte, and is written back as that byte.

use std::borrow::Cow;

const ESCAPES: u32 = 0x10_FF00;
/// The first byte of every escape in UTF-8.
const ESCAPE_LEAD: u8 = 0xF4;

fn escaped_byte(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(ESCAPES)?).ok().filter(|byte| !byte.is_ascii())
}

/// Stored bytes as text that [`text_to_bytes`] turns back into the same bytes.
pub fn bytes_to_text(bytes: &[u8]) -> Cow<'_, str> {
    if let Some(text) = str::from_utf8(bytes).ok().filter(|_| !bytes.contains(&ESCAPE_LEAD)) {
        return text.into();
    }
    let escape = |byte: &u8| char::from_u32(ESCAPES + u32::from(*byte));
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match escaped_byte(character) {
                Some(_) => text.extend(character.encode_utf8(&mut [0; 4]).as_bytes().iter().filter_map(escape)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escape));
    }
    text.into()
}

pub fn text_to_bytes(text: &str) -> Cow<'_, [u8]> {
    if !text.as_bytes().contains(&ESCAPE_LEAD) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes.into()
}
