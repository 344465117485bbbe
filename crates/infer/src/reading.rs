//! How one column's cells become values, and what to say when one does not.

use arrow::datatypes::DataType;
use tabgrid_core::values::{plain_type, ticks_per_second, type_name};
use tabgrid_core::{Error, ErrorKind, ReadOptions};

use crate::{DateOrder, Guess, Spelling};

/// A column's type, with what its parser must know. It comes from a [`Guess`] or from the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub(crate) parser: Parser,
    pub(crate) data_type: DataType,
    pub(crate) forced: bool,
    /// The guess, where a later cell could parse and yet change the type, as `25/03/2021` does after `04/03/2021`.
    pub(crate) open: Option<Guess>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parser {
    Null,
    Bool,
    Integer {
        signed: bool,
        bytes: usize,
        mark: u8,
    },
    Float {
        bytes: usize,
        mark: u8,
    },
    Date {
        order: Option<DateOrder>,
    },
    Time {
        per_second: i64,
    },
    Timestamp {
        order: Option<DateOrder>,
        per_second: i64,
        zoned: bool,
    },
    Text,
    /// Text that Arrow's cast turns into the type.
    Cast,
}

impl Parser {
    pub fn of(data_type: &DataType, mark: u8, order: Option<DateOrder>) -> Self {
        let plain = plain_type(data_type);
        let bytes = plain.primitive_width().unwrap_or(0);
        match plain {
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Bool,
            _ if plain.is_integer() => Self::Integer { signed: plain.is_signed_integer(), bytes, mark },
            _ if plain.is_floating() => Self::Float { bytes, mark },
            DataType::Date32 | DataType::Date64 => Self::Date { order },
            DataType::Time32(unit) | DataType::Time64(unit) => Self::Time { per_second: ticks_per_second(*unit) },
            DataType::Timestamp(unit, zone) => {
                Self::Timestamp { order, per_second: ticks_per_second(*unit), zoned: zone.is_some() }
            }
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Self::Text,
            _ => Self::Cast,
        }
    }
}

impl Reading {
    /// A type that the user chose. `007` and `7.0` then count as integers, and `yes` as a boolean.
    /// The guess supplies only the decimal mark and the order of day and month.
    pub fn forced(data_type: &DataType, guess: Guess, spelling: &Spelling) -> Self {
        let parser = Parser::of(data_type, guess.mark(spelling), guess.order(spelling));
        Self { parser, data_type: data_type.clone(), forced: true, open: None }
    }

    /// The readings of a table's columns: as `options.types` says for those that it names, and else as guessed.
    pub fn of_table(names: &[String], guesses: &[Guess], spelling: &Spelling, options: &ReadOptions) -> Vec<Self> {
        let chosen: std::collections::HashMap<_, _> = options.types.iter().map(|(name, to)| (name, to)).collect();
        let columns = Guess::readings(guesses, spelling).into_iter().zip(guesses).zip(names);
        let choose = |((guessed, guess), name): ((Self, &Guess), _)| {
            chosen.get(name).map_or(guessed, |data_type| Self::forced(data_type, *guess, spelling))
        };
        columns.map(choose).collect()
    }

    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The decimal mark, for a column of floats.
    pub fn decimal_mark(&self) -> Option<u8> {
        if let Parser::Float { mark, .. } = self.parser { Some(mark) } else { None }
    }

    pub fn is_forced(&self) -> bool {
        self.forced
    }

    /// Whether no further cell can change it.
    pub fn is_final(&self) -> bool {
        self.forced || (self.parser == Parser::Text && self.open.is_none())
    }

    /// The error for a cell that a builder did not take: `Provisional` for a guessed type, and a refusal for a
    /// forced one. The caller adds the line and the column.
    pub fn misfit(&self, cell: &[u8]) -> Error {
        const SHOWN: usize = 60;
        let shown = String::from_utf8_lossy(&cell[..cell.len().min(SHOWN)]);
        let more = if cell.len() > SHOWN { "..." } else { "" };
        let cause = format!("`{}{more}` does not fit {}", shown.escape_debug(), type_name(&self.data_type));
        match self.parser {
            _ if !self.forced => Error::new(ErrorKind::Provisional, format!("{cause}, which earlier rows suggested")),
            Parser::Date { .. } | Parser::Timestamp { .. } => Error::refused(cause).help(
                "give the column another type, or the dates' spelling with `--in-opt dates=dmy`, `mdy` or a pattern",
            ),
            _ => Error::refused(cause)
                .help("give the column another type, or mark the cell as missing with `--in-opt na=...`"),
        }
    }
}
