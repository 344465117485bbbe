//! Strings: finding their end eight bytes at a time, and undoing and making their escapes.

use std::borrow::Cow;

use tabgrid_core::{Error, Result};

/// What stands between the quotes of a string whose escapes are well formed.
#[derive(Clone, Copy)]
pub(crate) struct Quoted<'a> {
    pub raw: &'a str,
    pub escaped: bool,
}

impl<'a> Quoted<'a> {
    #[inline]
    pub fn text(self) -> Result<Cow<'a, str>> {
        if self.escaped { unescape(self.raw).map(Cow::Owned) } else { Ok(Cow::Borrowed(self.raw)) }
    }
}

/// The position of the first quote, backslash or control character from `at` on, or else the end.
#[inline(always)]
pub(crate) fn next_special(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk::<8>) {
        let word = u64::from_le_bytes(*word);
        // Flipping bit 1 makes the quote 0x20, so one test finds it and the controls. Borrows reach only later bytes.
        let low = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21);
        let backslash = (word ^ (ONES * 0x5c)).wrapping_sub(ONES);
        let found = (low | backslash) & !word & (ONES * 0x80);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    next_special_plain(bytes, at)
}

fn next_special_plain(bytes: &[u8], at: usize) -> usize {
    (at..bytes.len()).find(|&at| matches!(bytes[at], b'"' | b'\\' | ..0x20)).unwrap_or(bytes.len())
}

/// The length of the escape that follows a backslash.
pub(crate) fn escape_length(escape: &[u8]) -> Option<usize> {
    match escape.first()? {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Some(1),
        b'u' => escape.get(1..5)?.iter().all(u8::is_ascii_hexdigit).then_some(5),
        _ => None,
    }
}

fn unescape(mut raw: &str) -> Result<String> {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut text = String::with_capacity(raw.len());
    while let Some(at) = memchr::memchr(b'\\', raw.as_bytes()) {
        text.push_str(&raw[..at]);
        raw = &raw[at..];
        let (letter, length) = match raw.as_bytes()[1] {
            b'b' => ('\u{8}', 2),
            b'f' => ('\u{c}', 2),
            b'n' => ('\n', 2),
            b'r' => ('\r', 2),
            b't' => ('\t', 2),
            b'u' => {
                let units = [raw, &raw[6..]].into_iter().map_while(unit);
                let letter = char::decode_utf16(units).next().and_then(|letter| letter.ok()).ok_or_else(|| {
                    Error::damaged(format!("`{}` is half of a surrogate pair, and no character", &raw[..6]))
                })?;
                (letter, 6 * letter.len_utf16())
            }
            itself => (char::from(itself), 2),
        };
        text.push(letter);
        raw = &raw[length..];
    }
    text.push_str(raw);
    Ok(text)
}

/// Adds `text` to `out` as a JSON string, with the fewest escapes.
pub(crate) fn quote(text: &[u8], out: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    out.push(b'"');
    let mut start = 0;
    loop {
        let end = next_special(text, start);
        out.extend_from_slice(&text[start..end]);
        match text.get(end) {
            None => return out.push(b'"'),
            Some(b'\n') => out.extend_from_slice(b"\\n"),
            Some(b'\r') => out.extend_from_slice(b"\\r"),
            Some(b'\t') => out.extend_from_slice(b"\\t"),
            Some(&mark @ (b'"' | b'\\')) => out.extend_from_slice(&[b'\\', mark]),
            Some(&control) => {
                out.extend_from_slice(b"\\u00");
                out.extend_from_slice(&[HEX[usize::from(control >> 4)], HEX[usize::from(control & 15)]]);
            }
        }
        start = end + 1;
    }
}

/// `"key":`
pub(crate) fn key_text(key: &str) -> Vec<u8> {
    let mut text = Vec::with_capacity(key.len() + 3);
    quote(key.as_bytes(), &mut text);
    text.push(b':');
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(2000))]

        #[test]
        fn words_find_what_bytes_find(bytes in proptest::collection::vec(any::<u8>(), 0..40), at in 0..9usize) {
            prop_assert_eq!(next_special(&bytes, at), next_special_plain(&bytes, at));
        }

        #[test]
        fn quoted_text_reads_back(text in "(?s)(.|[\\x00-\\x22\\\\]){0,20}") {
            let mut out = Vec::new();
            quote(text.as_bytes(), &mut out);
            prop_assert_eq!(&serde_json::from_slice::<String>(&out).unwrap(), &text);
            prop_assert_eq!(unescape(str::from_utf8(&out[1..out.len() - 1]).unwrap()).unwrap(), text);
        }
    }

    #[test]
    fn surrogates_come_in_pairs() {
        assert_eq!(unescape(r"\ud83d\ude00\u00e9\u00e9\/").unwrap(), "😀éé/");
        assert_eq!(
            unescape(r"\ud83dx").unwrap_err().cause(),
            r"`\ud83d` is half of a surrogate pair, and no character"
        );
    }
}
