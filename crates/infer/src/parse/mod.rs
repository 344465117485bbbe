//! One cell as one value.

pub(crate) mod moment;
pub(crate) mod number;
pub(crate) mod words;

pub(crate) fn boolean(cell: &[u8]) -> Option<bool> {
    let truth = cell.eq_ignore_ascii_case(b"true");
    (truth || cell.eq_ignore_ascii_case(b"false")).then_some(truth)
}

/// The spellings that count once the user has said that a column is boolean.
pub(crate) fn loose_boolean(cell: &[u8]) -> Option<bool> {
    match &cell.to_ascii_lowercase()[..] {
        b"1" | b"t" | b"y" | b"yes" => Some(true),
        b"0" | b"f" | b"n" | b"no" => Some(false),
        _ => None,
    }
}
