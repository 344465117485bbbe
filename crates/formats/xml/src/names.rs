//! Any column name as an XML name, and back.
//!
//! A character that XML does not allow becomes `_xHHHH_`, as in SQL/XML and .NET's `XmlConvert`.
//! Invariant: `unescape(escape(name)) == name`, because an underscore before an `x` is escaped too.

use std::fmt::Write;

pub(crate) fn escape(name: &str) -> String {
    let mut escaped = String::new();
    for (at, letter) in name.char_indices() {
        let allowed = match letter {
            '_' => !name[at..].starts_with("_x"),
            '0'..='9' | '-' | '.' => at > 0,
            _ => is_letter(letter),
        };
        if allowed {
            escaped.push(letter);
        } else {
            let width = 4 * letter.len_utf16();
            // Writing to a string cannot fail.
            let _ = write!(escaped, "_x{:0width$X}_", u32::from(letter));
        }
    }
    escaped
}

/// Common letters that every edition of XML 1.0 allows in a name. Expat still follows the older, narrower ones.
fn is_letter(letter: char) -> bool {
    matches!(letter, 'a'..='z' | 'A'..='Z' | 'À'..='Ö' | 'Ø'..='ö' | 'ø'..='ı' | 'Ł'..='ň' | 'Ŋ'..='ž')
        || matches!(letter, 'Α'..='Ρ' | 'Σ'..='ώ' | 'А'..='я' | 'ぁ'..='ゔ' | 'ァ'..='ヺ' | '一'..='龥' | '가'..='힣')
}

pub(crate) fn unescape(mut name: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = name.split_once("_x") {
        plain.push_str(before);
        let decoded = after.split_once('_').and_then(|(hex, rest)| {
            let is_code = matches!(hex.len(), 4 | 6 | 8) && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
            Some((char::from_u32(u32::from_str_radix(hex, 16).ok().filter(|_| is_code)?)?, rest))
        });
        match decoded {
            Some((letter, _)) => plain.push(letter),
            None => plain.push_str("_x"),
        }
        name = decoded.map_or(after, |(_, rest)| rest);
    }
    plain + name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_comes_back() {
        assert_eq!(escape("2 m:größe"), "_x0032__x0020_m_x003A_größe");
        for name in ["a b", "_x0020_", "_x0020 ", "pos_x", "<&>", "😀", "-", "_", "__x_x"] {
            assert_eq!(unescape(&escape(name)), name);
        }
    }
}
