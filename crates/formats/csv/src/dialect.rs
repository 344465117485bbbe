//! The options of delimited text, and the dialect that a writer follows.

use tabgrid_core::{Error, OptionDoc, Options, Result};
use tabgrid_infer::Spelling;
use tabgrid_infer::lines::{TextFile, Top};

use crate::split::Syntax;

const DELIMITER: OptionDoc = ("delimiter", "one character, or `tab` or `space`");
const QUOTE: OptionDoc = ("quote", "the character that encloses a field, or `none`");

pub(crate) const READ_OPTIONS: &[OptionDoc] = &[
    DELIMITER,
    QUOTE,
    Top::HEADER,
    Top::NAMES,
    Top::SKIP,
    Spelling::NA,
    Spelling::DECIMAL,
    Spelling::THOUSANDS,
    Spelling::DATES,
    TextFile::ENCODING,
];

pub(crate) const WRITE_OPTIONS: &[OptionDoc] = &[
    DELIMITER,
    QUOTE,
    ("header", "`false` leaves out the line of names"),
    ("na", "what to write for a null; nothing by default"),
    Spelling::DECIMAL,
    ("line_end", "`lf`, `crlf` or `cr`"),
    ("bom", "`true` starts with a byte-order mark, by which Excel knows UTF-8"),
    ("header_line", "the line of names as typed; it is used if it names the columns that are written"),
    ("preamble", "lines to put above `header_line`, each with its line end"),
];

const LINE_ENDS: [(&str, &str); 3] = [("lf", "\n"), ("crlf", "\r\n"), ("cr", "\r")];

/// How a file is written.
#[derive(Clone, Debug)]
pub(crate) struct Dialect {
    pub syntax: Syntax,
    pub line_end: &'static str,
    pub decimal: u8,
    pub null: String,
}

impl Dialect {
    pub fn from_options(options: &Options, usual_delimiter: u8) -> Result<Self> {
        let syntax = Syntax {
            delimiter: delimiter(options)?.unwrap_or(usual_delimiter),
            quote: quote(options)?.unwrap_or(Some(b'"')),
            padded: false,
        };
        let name = options.get("line_end").unwrap_or("lf").to_lowercase();
        let line_end = LINE_ENDS.iter().find(|(other, _)| *other == name).map(|(_, end)| *end);
        let line_end = line_end.ok_or_else(|| Error::unknown("line end", &name, LINE_ENDS.map(|(name, _)| name)))?;
        let null = options.get("na").unwrap_or_default().to_owned();
        if null.bytes().any(|byte| syntax.is_special(byte)) {
            return Err(Error::usage(format!("option `na={null}`: it must not hold a delimiter, quote or line end")));
        }
        let decimal = Spelling::from_options(options)?.decimal.unwrap_or(b'.');
        Ok(Self { syntax: syntax.checked()?, line_end, decimal, null })
    }

    /// The options that give this dialect, apart from `null`.
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.set("delimiter", char::from(self.syntax.delimiter));
        options.set("quote", self.syntax.quote.map_or_else(|| "none".into(), |quote| char::from(quote).to_string()));
        options.set("decimal", char::from(self.decimal));
        options.set("line_end", LINE_ENDS.iter().find(|(_, end)| *end == self.line_end).map_or("lf", |(name, _)| name));
        options
    }
}

impl Syntax {
    pub fn checked(self) -> Result<Self> {
        if self.quote == Some(self.delimiter) {
            return Err(Error::usage("the delimiter and the quote must differ"));
        }
        Ok(self)
    }

    /// Whether a field that holds this byte must be quoted.
    #[inline]
    pub fn is_special(self, byte: u8) -> bool {
        self.ends_field(byte) | (Some(byte) == self.quote)
    }
}

pub(crate) fn delimiter(options: &Options) -> Result<Option<u8>> {
    let parse = |text| match text {
        "tab" | "\\t" => Ok(b'\t'),
        "space" => Ok(b' '),
        "comma" => Ok(b','),
        "semicolon" => Ok(b';'),
        "pipe" => Ok(b'|'),
        _ => character("delimiter", text),
    };
    options.get("delimiter").map(parse).transpose()
}

pub(crate) fn quote(options: &Options) -> Result<Option<Option<u8>>> {
    let parse = |text| if matches!(text, "none" | "") { Ok(None) } else { character("quote", text).map(Some) };
    options.get("quote").map(parse).transpose()
}

fn character(key: &str, text: &str) -> Result<u8> {
    match text.as_bytes() {
        [byte] if !byte.is_ascii_alphanumeric() && !matches!(byte, b'\n' | b'\r') => Ok(*byte),
        _ => {
            Err(Error::usage(format!("option `{key}={text}`: it must be one ASCII character, and no letter or digit")))
        }
    }
}
