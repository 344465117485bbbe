//! The words of the protocol's three text responses: structure, attributes and errors.

use std::borrow::Cow;

use tabgrid_core::{Error, Result};

const MARKS: &str = "{}[];,=:";

pub struct Tokens<'a> {
    rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').unwrap_or_default().1.trim_start();
        }
    }

    pub fn unexpected(&self, wanted: &str) -> Error {
        let found: String = self.rest.chars().take(30).flat_map(char::escape_debug).collect();
        Error::damaged(format!("the server's answer has `{found}` where {wanted} should be"))
    }

    /// Takes `mark` if it is next.
    pub fn take(&mut self, mark: char) -> bool {
        self.skip_space();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, mark: char) -> Result<()> {
        if self.take(mark) { Ok(()) } else { Err(self.unexpected(&format!("`{mark}`"))) }
    }

    /// A run of characters up to a space or one of `marks`, or the content of a quoted string.
    fn word_before(&mut self, marks: &str) -> Result<Cow<'a, str>> {
        if self.take('"') {
            return self.rest_of_string().map(Cow::Owned);
        }
        let end = self.rest.find(|next: char| next.is_whitespace() || marks.contains(next)).unwrap_or(self.rest.len());
        if end == 0 {
            return Err(self.unexpected("a word"));
        }
        let word;
        (word, self.rest) = self.rest.split_at(end);
        Ok(word.into())
    }

    pub fn word(&mut self) -> Result<Cow<'a, str>> {
        self.word_before(MARKS)
    }

    /// A word among attributes, where names and bare values may hold the other marks.
    pub fn loose_word(&mut self) -> Result<Cow<'a, str>> {
        self.word_before("{};,")
    }

    pub fn keyword(&mut self, keyword: &str) -> Result<()> {
        let before = Self::new(self.rest.trim_start());
        let is_there = self.word().is_ok_and(|word| word.eq_ignore_ascii_case(keyword));
        if is_there { Ok(()) } else { Err(before.unexpected(&format!("`{keyword}`"))) }
    }

    /// Skips past the next `mark`.
    pub fn skip_past(&mut self, mark: char) -> Result<()> {
        self.rest = self.rest.split_once(mark).ok_or_else(|| self.unexpected(&format!("`{mark}`")))?.1;
        Ok(())
    }

    fn rest_of_string(&mut self) -> Result<String> {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        while let Some(next) = characters.next() {
            match next {
                '"' => {
                    self.rest = characters.as_str();
                    return Ok(text);
                }
                '\\' if characters.as_str().starts_with(['"', '\\']) => text.extend(characters.next()),
                other => text.push(other),
            }
        }
        Err(self.unexpected("a string with its closing quote"))
    }
}

/// A name with its `%` escapes undone.
pub fn unescape(name: &str) -> String {
    tabgrid_core::bytes_to_text(&Cow::from(percent_encoding::percent_decode_str(name))).into_owned()
}

/// The refusal in `text`, if that is an error response.
pub fn server_error(text: &str) -> Option<Error> {
    let mut tokens = Tokens::new(text);
    tokens.keyword("Error").and_then(|()| tokens.expect('{')).ok()?;
    let message = text.split_once("message").and_then(|(_, rest)| {
        let mut tokens = Tokens::new(rest);
        tokens.expect('=').and_then(|()| tokens.word()).ok()
    });
    Some(Error::refused(format!("the server refused: {}", message.unwrap_or_default().escape_debug())))
}
