//! Tells the user why a column that looks like numbers or dates was left as text.

use arrow::datatypes::DataType;
use tabgrid_core::Context;

use super::survey::Survey;
use super::{Chunk, Grid, Outline, unquote};
use crate::parse::number;
use crate::{Guess, Reading};

/// The cell that is to blame.
#[derive(Clone, Debug)]
pub(super) struct Oddity {
    offset: u64,
    cell: String,
    /// The mark that seems to stand between its thousands.
    thousands: Option<char>,
}

/// The chunk in which a column turned out to be text.
pub(super) struct Witness<'a> {
    pub outline: &'a Outline,
    pub chunk: &'a Chunk,
    pub grid: &'a Grid,
    pub column: usize,
}

impl Witness<'_> {
    /// `None` if the column is ordinary text, or codes with leading zeros.
    pub fn oddity(&self, before: Guess) -> Option<Oddity> {
        const ENOUGH: usize = 50;
        let (spelling, mut scratch) = (&self.outline.spelling, Vec::new());
        let (mut first, mut values, mut others) = (None, 0, 0);
        for span in self.grid.column(self.column) {
            let cell = &self.chunk.text[span.clone()];
            let cell = unquote(cell, self.outline.splitter.quote(), &mut scratch).unwrap_or(cell).trim_ascii();
            let mut alone = Guess::default();
            alone.observe(cell, spelling);
            let thousands = thousands_mark(cell).filter(|_| alone.is_text());
            if alone.is_text() && first.is_none() {
                if number::is_code(cell) || number::integer(cell).is_some() {
                    return None;
                }
                let shown = String::from_utf8_lossy(cell).chars().take(40).flat_map(char::escape_debug).collect();
                first = Some(Oddity { offset: self.chunk.offset + span.start as u64, cell: shown, thousands });
            }
            let is_other = alone.is_text() && thousands.is_none() && !has_unit(cell);
            (values, others) = (values + usize::from(!is_other && !alone.is_empty()), others + usize::from(is_other));
            if first.is_some() && values + others >= ENOUGH {
                break;
            }
        }
        first.filter(|_| !before.is_empty() || values > others)
    }
}

/// Whether a cell is an amount such as `$12.50`, `7%` or `3 kg`.
fn has_unit(cell: &[u8]) -> bool {
    let Ok(cell) = str::from_utf8(cell) else { return false };
    let bare = cell.trim_matches(['$', '€', '£', '¥', '%', ' ']);
    let bare = bare.split_once(' ').filter(|(_, unit)| unit.chars().count() <= 3).map_or(bare, |(amount, _)| amount);
    number::float(bare.replace(',', "").as_bytes()).is_some()
}

fn thousands_mark(cell: &[u8]) -> Option<char> {
    [',', '.', ' ', '\''].into_iter().find(|mark| {
        let bare = number::ungrouped(cell, Some(*mark));
        let is_number = |decimal| number::with_point(&bare, decimal).and_then(|it| number::float(&it)).is_some();
        bare.len() < cell.len() && (is_number(b'.') || is_number(b','))
    })
}

pub(super) fn report(outline: &Outline, survey: &Survey, readings: &[Reading], context: &Context) {
    const MOST: usize = 5;
    let reason = |column: usize| {
        let guess = survey.guesses[column];
        Some(match &survey.oddities[column] {
            Some(Oddity { cell, thousands: Some(mark), .. }) => {
                format!("it has numbers such as `{cell}`; `--in-opt \"thousands={mark}\"` reads them")
            }
            Some(Oddity { offset, cell, .. }) => format!("line {} has `{cell}`", outline.file.line_at(*offset).ok()?),
            None if guess.is_ambiguous_date() => {
                "day and month cannot be told apart; pass `--in-opt dates=dmy` or `dates=mdy`".into()
            }
            None if guess.is_number() => {
                "its mark may be decimal or stand between thousands; pass `--in-opt decimal=` or `thousands=`".into()
            }
            None => return None,
        })
    };
    let is_text = |column: &usize| readings[*column].data_type() == &DataType::Utf8 && !readings[*column].is_forced();
    let columns = (0..readings.len()).filter(|_| context.observer.is_some()).filter(is_text);
    for (column, reason) in columns.filter_map(|column| Some((column, reason(column)?))).take(MOST) {
        context.note(format!("{}: column `{}` is read as text: {reason}", outline.file.name(), outline.names[column]));
    }
}
