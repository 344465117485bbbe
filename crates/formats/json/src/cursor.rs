//! The tokenizer: a position in valid UTF-8, and a method for each piece of RFC 8259's grammar.
//!
//! `NaN` and `Infinity`, with or without a minus, are the only extension.
//! Invariant: whatever is skipped is checked too, and after an error the position is at the fault.

use tabgrid_core::{Error, Result, limits};

use crate::number::{self, Number};
use crate::string::{self, Quoted};

#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    text: &'a str,
    pub at: usize,
    /// The cells that the wide items of lists have taken so far, absent keys included.
    pub item_cells: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, item_cells: 0 }
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    /// The text from `start` to the position.
    #[inline]
    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    /// Moves over white space and gives the next byte, or 0 at the end.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(&byte) if byte > b' ' => return byte,
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.at += 1,
                other => return other.copied().unwrap_or(0),
            }
        }
    }

    pub fn is_done(&mut self) -> bool {
        self.peek();
        self.at >= self.text.len()
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        // Rust 1.95 miscompiles adding the comparison's result and then returning it (rust-lang/rust#158206).
        if self.peek() != byte {
            return false;
        }
        self.at += 1;
        true
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.unexpected(&format!("`{}`", char::from(byte)))) }
    }

    /// Moves over the bracket at the position, and over `close` if it follows. True if there is an item.
    #[inline]
    pub fn enter(&mut self, close: u8) -> bool {
        self.at += 1;
        !self.eat(close)
    }

    /// After an item: true at a comma, false at `close`.
    #[inline(always)]
    pub fn more(&mut self, close: u8) -> Result<bool> {
        if self.eat(b',') {
            Ok(true)
        } else if self.eat(close) {
            Ok(false)
        } else {
            Err(self.unexpected(if close == b'}' { "`,` or `}`" } else { "`,` or `]`" }))
        }
    }

    /// Calls `item` at each value of the array at the position.
    #[inline]
    pub fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut more = self.enter(b']');
        while more {
            item(self)?;
            more = self.more(b']')?;
        }
        Ok(())
    }

    /// Calls `member` with each key of the object at the position, at that key's value.
    #[inline]
    pub fn members(&mut self, mut member: impl FnMut(&mut Self, Quoted<'a>) -> Result<()>) -> Result<()> {
        let mut more = self.enter(b'}');
        while more {
            let key = self.key()?;
            member(self, key)?;
            more = self.more(b'}')?;
        }
        Ok(())
    }

    /// A key and its colon.
    pub fn key(&mut self) -> Result<Quoted<'a>> {
        if self.peek() != b'"' {
            return Err(self.unexpected("a key in double quotes"));
        }
        let key = self.string()?;
        self.expect(b':')?;
        Ok(key)
    }

    /// The string whose opening quote is at the position.
    #[inline(always)]
    pub fn string(&mut self) -> Result<Quoted<'a>> {
        let (bytes, start) = (self.text.as_bytes(), self.at + 1);
        self.at = string::next_special(bytes, start);
        let escaped = bytes.get(self.at) != Some(&b'"');
        if escaped {
            self.pass_escapes()?;
        }
        let raw = self.since(start);
        self.at += 1;
        Ok(Quoted { raw, escaped })
    }

    fn pass_escapes(&mut self) -> Result<()> {
        loop {
            match self.rest() {
                [b'"', ..] => return Ok(()),
                [] | [b'\\'] => return Err(Error::damaged("the text is cut short inside a string")),
                [b'\\', escape @ ..] => {
                    let length = string::escape_length(escape).ok_or_else(|| {
                        Error::damaged("a backslash in a string starts no escape").help("write a backslash as `\\\\`")
                    })?;
                    self.at = string::next_special(self.text.as_bytes(), self.at + 1 + length);
                }
                [b'\n' | b'\r', ..] => return Err(Error::damaged("a string is not closed at the end of its line")),
                [control, ..] => {
                    return Err(Error::damaged(format!("a string holds the control character {control:#04x}"))
                        .help(format!("write it as `\\u{control:04x}`")));
                }
            }
        }
    }

    /// The number at the position.
    #[inline(always)]
    pub fn number(&mut self) -> Result<Number> {
        match number::scan(self.text.as_bytes(), self.at) {
            Some((number, end)) => {
                self.at = end;
                Ok(number)
            }
            None => Err(self.unexpected("a value")),
        }
    }

    /// Moves over `word`, which the byte at the position promises.
    #[inline(always)]
    pub fn word(&mut self, word: &str) -> Result<()> {
        if !self.rest().starts_with(word.as_bytes()) {
            return Err(self.unexpected("a value"));
        }
        self.at += word.len();
        Ok(())
    }

    /// Moves over `true` or `false`, without a branch on which.
    #[inline(always)]
    pub fn truth(&mut self, truth: bool) -> Result<()> {
        let (skipped, tail) = if truth { (0, b"true") } else { (1, b"alse") };
        if self.rest().get(skipped..).and_then(<[u8]>::first_chunk) != Some(tail) {
            return Err(self.unexpected("a value"));
        }
        self.at += skipped + 4;
        Ok(())
    }

    /// Moves over one value that lies `depth` levels down.
    #[inline(always)]
    pub fn skip(&mut self, depth: usize) -> Result<()> {
        match self.peek() {
            b'"' => self.string().map(drop),
            b'{' | b'[' => self.skip_nested(depth),
            b'n' => self.word("null"),
            first @ (b't' | b'f') => self.truth(first == b't'),
            _ => self.number().map(drop),
        }
    }

    #[inline(never)]
    fn skip_nested(&mut self, depth: usize) -> Result<()> {
        check_depth(depth)?;
        if self.peek() == b'[' {
            self.items(|cursor| cursor.skip(depth + 1))
        } else {
            self.members(|cursor, _| cursor.skip(depth + 1))
        }
    }

    /// One value as it was typed.
    pub fn raw(&mut self, depth: usize) -> Result<&'a str> {
        self.peek();
        let start = self.at;
        self.skip(depth)?;
        Ok(self.since(start))
    }

    #[cold]
    pub fn unexpected(&self, wanted: &str) -> Error {
        let (before, after) = self.text.split_at_checked(self.at).unwrap_or((self.text, ""));
        let found: String = after.chars().take(20).take_while(|letter| !matches!(letter, '\n' | '\r')).collect();
        match after.as_bytes() {
            [] => Error::damaged(format!("the text is cut short where {wanted} should follow")),
            [b'/' | b'#', ..] => Error::damaged("JSON has no comments").help("remove the comment"),
            [b'}' | b']', ..] if before.trim_end().ends_with(',') => {
                Error::damaged("JSON allows no trailing comma after the last item").help("remove the comma")
            }
            _ => Error::damaged(format!("expected {wanted}, found `{}`", found.replace(char::is_control, "\u{fffd}"))),
        }
    }
}

pub(crate) fn check_depth(depth: usize) -> Result<()> {
    limits::check_nesting("JSON values", depth)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn accepts(text: &str) -> bool {
        let mut cursor = Cursor::new(text);
        cursor.skip(0).is_ok() && cursor.is_done()
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(5000))]

        #[test]
        fn the_grammar_is_that_of_serde_json(text in r#"(\[|\]|\{|\}|,|:|"a"|"|\\|u00e9|null|true|-|0|12|\.|e| |\n|é){1,7}"#) {
            prop_assert_eq!(accepts(&text), serde_json::from_str::<&serde_json::value::RawValue>(&text).is_ok());
        }
    }
}
