//! The names that NetCDF allows.

use tabgrid_core::{Error, Result, text_to_bytes};

const MOST_BYTES: usize = 256;

/// Refuses a name that breaks the rules of the format's specification. `what` is the sort of thing named.
pub(crate) fn check<'a>(what: &str, name: &'a str) -> Result<&'a str> {
    let why = match name.chars().next() {
        None => "is empty",
        Some(first) if first.is_ascii() && !first.is_ascii_alphanumeric() && first != '_' => {
            "does not start with a letter, a digit or `_`"
        }
        _ if name.contains('/') => "holds a `/`",
        _ if name.contains(|character: char| character.is_ascii_control()) => "holds a control character",
        _ if name.ends_with(' ') => "ends in a space",
        _ if name.len() > MOST_BYTES => "is longer than 256 bytes",
        _ if str::from_utf8(&text_to_bytes(name)).is_err() => "is not UTF-8",
        _ => return Ok(name),
    };
    let way_out =
        if what == "attribute" { "pass `--lossy` to leave it out" } else { "give it another with `--rename`" };
    Err(Error::refused(format!("NetCDF does not allow the {what} name `{name}`, which {why}")).help(way_out))
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn a_forbidden_name_is_refused_with_the_rule() {
        assert_eq!(check("variable", "2 m température").unwrap(), "2 m température");
        let cause = |name| check("variable", name).unwrap_err().cause().rsplit("which ").next().unwrap().to_owned();
        assert_eq!(cause("m/s"), "holds a `/`");
        assert_eq!(cause("%"), "does not start with a letter, a digit or `_`");
        assert_eq!(cause("a "), "ends in a space");
    }
}
