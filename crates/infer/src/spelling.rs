//! How a file spells its values, where the user or the format says so.

use chrono::format::{Item, StrftimeItems};
use tabgrid_core::{Error, OptionDoc, Options, Result};

/// Which of the first two numbers in `03/04/2021` is the day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// Which cells count as dates.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Dates {
    /// Every usual spelling, where the column itself shows the order of day and month.
    #[default]
    Usual,
    Ordered(DateOrder),
    /// Dates only as in ISO 8601. A time still has any of its usual spellings.
    Iso,
    /// A `strftime` pattern, and ISO 8601.
    Pattern(Vec<Item<'static>>),
    Never,
}

/// The conventions of one file. The default suits any text that a program wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spelling {
    /// The decimal mark. With `None` each column shows whether it is a point or a comma.
    pub decimal: Option<u8>,
    /// The mark between groups of three digits.
    pub thousands: Option<char>,
    /// Cells that are missing in any column, in place of the usual spellings.
    pub missing: Option<Vec<String>>,
    pub dates: Dates,
}

impl Default for Spelling {
    fn default() -> Self {
        Self { decimal: Some(b'.'), thousands: None, missing: None, dates: Dates::Usual }
    }
}

impl Spelling {
    pub const NA: OptionDoc =
        ("na", "the cells that mean missing, such as `-999,?`, in place of NA, null and the like");
    pub const DECIMAL: OptionDoc = ("decimal", "the decimal mark: `.` or `,`");
    pub const THOUSANDS: OptionDoc = ("thousands", "the mark between groups of three digits: `,`, `.`, `'` or `space`");
    pub const DATES: OptionDoc =
        ("dates", "`dmy` or `mdy` for 03/04/2021, a pattern such as `%d.%m.%y`, `iso` or `none`");

    /// Reads the options [`NA`](Self::NA), [`DECIMAL`](Self::DECIMAL), [`THOUSANDS`](Self::THOUSANDS)
    /// and [`DATES`](Self::DATES).
    pub fn from_options(options: &Options) -> Result<Self> {
        let thousands = match options.get("thousands") {
            Some("space") => Some(' '),
            _ => options.parse::<char>("thousands")?,
        };
        let decimal = match options.get("decimal") {
            None if thousands == Some('.') => b',',
            None | Some("." | "point") => b'.',
            Some("," | "comma") => b',',
            Some(other) => return Err(Error::usage(format!("option `decimal={other}`: it must be `.` or `,`"))),
        };
        if thousands.is_some_and(|mark| mark == char::from(decimal) || mark.is_alphanumeric()) {
            return Err(Error::usage("option `thousands` must be a mark other than the decimal one"));
        }
        let missing = options.get("na").map(|list| list.split(',').map(|cell| cell.trim().to_owned()).collect());
        let dates = options.get("dates").map_or(Ok(Dates::Usual), parse_dates)?;
        Ok(Self { decimal: Some(decimal), thousands, missing, dates })
    }

    /// Whether a trimmed cell means missing in a column that is not text.
    pub fn is_missing(&self, cell: &[u8]) -> bool {
        match self.missing {
            Some(_) => cell.is_empty() || self.is_listed(cell),
            None => Self::is_usually_missing(cell),
        }
    }

    /// Whether a trimmed cell is empty or one of the usual spellings of a missing value.
    #[inline]
    #[rustfmt::skip]
    pub fn is_usually_missing(cell: &[u8]) -> bool {
        matches!(
            cell,
            b"" | b"NA" | b"N/A" | b"n/a" | b"NaN" | b"nan" | b"NULL" | b"null" | b"None" | b"#N/A" | b"<NA>" | b"NaT"
                | b"\\N"
        )
    }

    /// Whether a number is just its digits, and is never a mark for missing.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.missing.as_ref().is_none_or(Vec::is_empty) && self.thousands.is_none()
    }

    /// Whether the user named this cell as missing.
    pub(crate) fn is_listed(&self, cell: &[u8]) -> bool {
        self.missing.as_ref().is_some_and(|list| list.iter().any(|listed| listed.as_bytes() == cell))
    }
}

fn parse_dates(text: &str) -> Result<Dates> {
    let wrong = || {
        Error::usage(format!("option `dates={text}` is not understood"))
            .help("give `dmy`, `mdy`, `iso`, `none` or a pattern such as `%d.%m.%y`")
    };
    Ok(match text.to_lowercase().as_str() {
        "dmy" | "dayfirst" | "day-first" => Dates::Ordered(DateOrder::DayFirst),
        "mdy" | "monthfirst" | "month-first" => Dates::Ordered(DateOrder::MonthFirst),
        "iso" | "ymd" => Dates::Iso,
        "none" => Dates::Never,
        _ if text.contains('%') => Dates::Pattern(StrftimeItems::new(text).parse_to_owned().map_err(|_| wrong())?),
        _ => return Err(wrong()),
    })
}

/// Whether a row's first cell says that the row holds the sums of those above.
pub fn names_a_total(text: &str) -> bool {
    ["total", "totals", "sum", "grand total"].iter().any(|it| text.trim().eq_ignore_ascii_case(it))
}
