//! One spelling for each JSON value, for columns that no other type holds.
//!
//! Keys are sorted, there is no white space, strings have the fewest escapes, and numbers keep their digits.

use std::borrow::Cow;

use tabgrid_core::{Error, Result};

use crate::cursor::{Cursor, check_depth};
use crate::string::quote;

/// Adds the text that stands for the value at the cursor in a column of mixed types.
///
/// A string loses its quotes unless it would then read as JSON, so unequal values never share a text.
pub(crate) fn mixed_text(cursor: &mut Cursor<'_>, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    if cursor.peek() != b'"' {
        return canonical(cursor, depth, out);
    }
    let text = cursor.string()?.text()?;
    let mut probe = Cursor::new(&text);
    if probe.skip(0).is_ok() && probe.is_done() {
        quote(text.as_bytes(), out);
    } else {
        out.extend_from_slice(text.as_bytes());
    }
    Ok(())
}

pub(crate) fn canonical(cursor: &mut Cursor<'_>, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    check_depth(depth)?;
    match cursor.peek() {
        b'"' => quote(cursor.string()?.text()?.as_bytes(), out),
        b'[' => {
            out.push(b'[');
            cursor.items(|cursor| canonical(cursor, depth + 1, out).map(|()| out.push(b',')))?;
            close(out, b']');
        }
        b'{' => {
            out.push(b'{');
            in_key_order(cursor, depth, &mut |cursor, key| {
                quote(key.as_bytes(), out);
                out.push(b':');
                canonical(cursor, depth + 1, out).map(|()| out.push(b','))
            })?;
            close(out, b'}');
        }
        _ => out.extend_from_slice(cursor.raw(depth)?.as_bytes()),
    }
    Ok(())
}

/// Ends an array or object whose items were each written with a comma after them.
#[inline]
pub(crate) fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

/// Calls `member` at each value of the object at the cursor, in the order of the keys.
pub(crate) fn in_key_order<'a>(
    cursor: &mut Cursor<'a>,
    depth: usize,
    member: &mut dyn FnMut(&mut Cursor<'a>, &str) -> Result<()>,
) -> Result<()> {
    let mut members: Vec<(Cow<'a, str>, usize)> = Vec::new();
    cursor.members(|cursor, key| {
        members.push((key.text()?, cursor.at));
        cursor.skip(depth + 1)
    })?;
    members.sort_unstable();
    if let Some(pair) = members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(repeated_key(&pair[0].0));
    }
    let end = cursor.at;
    for (key, at) in members {
        cursor.at = at;
        member(cursor, &key)?;
    }
    cursor.at = end;
    Ok(())
}

#[cold]
pub(crate) fn repeated_key(key: &str) -> Error {
    Error::refused(format!("an object has the key `{key}` twice, and one of the values would be lost"))
        .help("rename or remove one of them")
}
