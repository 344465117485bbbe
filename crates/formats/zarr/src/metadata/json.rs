//! JSON as Python writes it, with bare `NaN`, `Infinity` and `-Infinity`.
//!
//! In memory each of those is a string that starts with a mark that no real text has.

use serde_json::{Map, Value};
use tabgrid_core::{Error, Result, limits};

pub type Object = Map<String, Value>;

const MARK: &str = "\0\u{ffff}";
const PRINTED_MARK: &str = "\"\\u0000\u{ffff}";
const WORDS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

pub fn parse(key: &str, text: &[u8]) -> Result<Object> {
    limits::check("a metadata document", text.len() as u64, limits::HEADER_BYTES)?;
    serde_json::from_slice(text)
        .or_else(|_| serde_json::from_slice(&mark_words(text)))
        .map_err(|why| Error::damaged(format!("`{key}` is not a JSON object: {why}")))
}

pub fn print(document: &Value) -> Vec<u8> {
    let unmark = |text: String, word: &&str| text.replace(&format!("{PRINTED_MARK}{word}\""), word);
    WORDS.iter().fold(format!("{document:#}\n"), unmark).into_bytes()
}

fn mark_words(mut text: &[u8]) -> Vec<u8> {
    let (mut marked, mut in_string) = (Vec::with_capacity(text.len()), false);
    while let Some(&byte) = text.first() {
        let length = match WORDS.iter().find(|word| !in_string && text.starts_with(word.as_bytes())) {
            Some(word) => {
                marked.extend(format!("{PRINTED_MARK}{word}\"").bytes());
                word.len()
            }
            None => {
                in_string ^= byte == b'"';
                let length = if byte == b'\\' { text.len().min(2) } else { 1 };
                marked.extend(&text[..length]);
                length
            }
        };
        text = &text[length..];
    }
    marked
}

/// A float as a fill value spells it: a number, or one of the three words in quotes.
pub fn quoted_float(number: f64) -> Value {
    match number {
        f64::INFINITY => WORDS[1].into(),
        f64::NEG_INFINITY => WORDS[2].into(),
        _ if number.is_nan() => WORDS[0].into(),
        _ => number.into(),
    }
}

/// A float as an attribute spells it.
pub fn bare_float(number: f64) -> Value {
    match quoted_float(number) {
        Value::String(word) => format!("{MARK}{word}").into(),
        finite => finite,
    }
}

/// Turns the bare words in `value` into plain strings. Returns how many there were, and how many other strings.
pub fn unmark(value: &mut Value) -> (usize, usize) {
    let add = |(words, strings), (more_words, more_strings)| (words + more_words, strings + more_strings);
    match value {
        Value::String(text) if text.starts_with(MARK) => {
            text.drain(..MARK.len());
            (1, 0)
        }
        Value::String(_) => (0, 1),
        Value::Array(items) => items.iter_mut().map(unmark).fold((0, 0), add),
        Value::Object(members) => members.values_mut().map(unmark).fold((0, 0), add),
        _ => (0, 0),
    }
}

/// The members of a value that was written as an object.
pub fn members(value: Value) -> Object {
    match value {
        Value::Object(members) => members,
        _ => Object::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bare_words_come_back_bare_and_quoted_ones_quoted() {
        let text = br#"{"a":[NaN,-Infinity],"b":"NaN \" Infinity"}"#;
        let mut printed = print(&parse("key", text).unwrap().into());
        printed.retain(|byte| !byte.is_ascii_whitespace());
        assert_eq!(printed, br#"{"a":[NaN,-Infinity],"b":"NaN\"Infinity"}"#);
    }
}
