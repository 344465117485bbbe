//! Hive's way of naming a folder or group after the values that all of its rows share: `year=2020/state=OH`.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

/// Names and values, outermost first. `None` is a null.
pub type Keys = Vec<(String, Option<String>)>;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// What Hive escapes, and what Windows forbids in a name.
#[rustfmt::skip]
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b'"').add(b'#').add(b'%').add(b'\'').add(b'*').add(b'/').add(b':').add(b'=').add(b'?').add(b'\\')
    .add(b'{').add(b'[').add(b']').add(b'^').add(b'<').add(b'>').add(b'|').add(b' ');

/// The name of the folder for one key. It holds no `/`, and is never `.` or `..`.
pub fn folder_name(key: &str, value: Option<&str>) -> String {
    let value = match value {
        None => NULL.to_owned(),
        Some(NULL) => NULL.replacen('_', "%5F", 1),
        Some(text) => utf8_percent_encode(text, ESCAPED).to_string(),
    };
    let name = format!("{}={value}", utf8_percent_encode(key, ESCAPED));
    name.strip_prefix('.').map_or_else(|| name.clone(), |rest| format!("%2E{rest}"))
}

/// The keys among the names of a path.
pub fn keys_in(path: &str) -> Keys {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = path.split('/').filter_map(|name| name.split_once('=')).filter(|(key, _)| !key.is_empty());
    pairs.map(|(key, value)| (decode(key), (value != NULL).then(|| decode(value)))).collect()
}

/// Where a key is repeated along one path, keeps the innermost.
pub(crate) fn keep_innermost(all: Vec<&mut Keys>) {
    for keys in all {
        let repeated = |at: &usize| keys[at + 1..].iter().any(|(other, _)| *other == keys[*at].0);
        *keys = (0..keys.len()).filter(|at| !repeated(at)).map(|at| keys[at].clone()).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_value_stays_in_one_folder_and_comes_back() {
        for value in [None, Some(""), Some("../x"), Some("a=b%3D"), Some("São Tomé"), Some(NULL)] {
            let name = folder_name("..k/", value);
            assert!(!name.contains('/') && !name.starts_with('.'), "{name}");
            assert_eq!(keys_in(&name), [("..k/".to_owned(), value.map(str::to_owned))]);
        }
    }
}
