//! Types and values from text, and values as text, for every format that stores text.
//!
//! A [`Guess`] looks at a column's cells and gives a [`Reading`]; a [`Builder`] parses cells by that reading
//! into an Arrow array; a [`Printer`] goes the other way. [`lines`] reads and writes whole files of such cells.

mod builder;
mod calendar;
mod cells;
mod guess;
pub mod lines;
mod parse;
mod print;
mod reading;
mod spelling;

pub use builder::{Builder, Misfit, typed_column};
pub use cells::{Cell, CellBatches, CellGuess, CellReading, StringGuess, table_position, tree_of_tables};
pub use guess::Guess;
pub use parse::number::{EXACT_INTEGERS, float as nearest_float};
pub use parse::words::{LANES, Words, strays, value_of};
pub use print::{Class, Printer, Shorts, TEXT_TYPES};
pub use reading::Reading;
pub use spelling::{DateOrder, Dates, Spelling, names_a_total};

#[cfg(test)]
mod tests;
