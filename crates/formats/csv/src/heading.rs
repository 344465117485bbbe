//! Finds, in a file's first lines, the delimiter and the row at which the table starts.
//!
//! A line is passed over only if it plainly is no part of the table: it is blank, a `#` comment, or a lone title
//! above a row of names. Anything else of another width is left to fail as a ragged row.

use std::cmp::Reverse;
use std::ops::Range;

use tabgrid_infer::lines::unquote;
use tabgrid_infer::{Guess, Spelling};

use crate::split::Syntax;

pub(crate) const DELIMITERS: [u8; 4] = *b",\t;|";

/// One of the first records.
#[derive(Debug)]
pub(crate) struct Row {
    /// With its line end.
    pub span: Range<usize>,
    pub cells: Vec<Cell>,
}

#[derive(Debug)]
pub(crate) struct Cell {
    /// Without quotes, or else trimmed.
    pub text: Vec<u8>,
    pub is_quoted: bool,
}

/// The top of a file, as one syntax reads it.
#[derive(Debug)]
pub(crate) struct Heading {
    pub syntax: Syntax,
    /// From the table's first row on, without blank lines.
    pub rows: Vec<Row>,
    /// The text has a fault after these rows.
    pub is_broken: bool,
}

impl Cell {
    fn guess(&self) -> Guess {
        let mut guess = Guess::default();
        guess.observe(&self.text, &Spelling { decimal: None, ..Spelling::default() });
        guess
    }

    pub fn is_number(&self) -> bool {
        !self.is_quoted && self.guess().is_number()
    }

    fn is_value(&self) -> bool {
        let guess = self.guess();
        !guess.is_text() && !guess.is_empty()
    }
}

impl Row {
    fn is_blank(&self) -> bool {
        matches!(&self.cells[..], [only] if only.text.is_empty() && !only.is_quoted)
    }

    pub fn is_comment(&self, text: &[u8]) -> bool {
        text[self.span.start] == b'#'
    }

    /// In a table of one column nothing tells a title from the header, and `#id` may be its name.
    fn is_remark(&self, text: &[u8]) -> bool {
        self.is_blank() || text[self.span.start..].starts_with(b"# ")
    }

    /// Whether nothing but its first cell is filled.
    fn is_title(&self) -> bool {
        self.cells[1..].iter().all(|cell| cell.text.is_empty()) && !self.cells[0].is_value()
    }

    /// Whether it reads as names for the rows below: words throughout, over a column of numbers or dates.
    pub fn names(&self, below: &[Row]) -> bool {
        let is_word = |cell: &Cell| !cell.text.is_empty() && !cell.is_value();
        let has_value = |row: &Row| row.cells.len() == self.cells.len() && row.cells.iter().any(Cell::is_value);
        self.cells.len() > 1
            && self.cells[1..].iter().all(is_word)
            && !self.cells[0].is_value()
            && below.iter().take(3).any(has_value)
    }
}

impl Heading {
    /// Whether every field is quoted, numbers too.
    pub fn quotes_all(&self) -> bool {
        let mut values = self.rows.iter().skip(1).flat_map(|row| &row.cells);
        values.clone().all(|cell| cell.is_quoted) && values.any(|cell| cell.guess().is_number())
    }

    /// Reads the first records of `text`. With `keep_all`, only blank lines are passed over.
    pub fn of(text: &[u8], is_end: bool, syntax: Syntax, keep_all: bool) -> Self {
        let (mut rows, is_broken) = first_rows(text, is_end, syntax);
        let start = if keep_all { 0 } else { table_start(text, &rows) };
        rows.drain(..start);
        rows.retain(|row| !row.is_blank());
        let heading = Self { syntax, rows, is_broken };
        if heading.has_padding(text) {
            Self::of(text, is_end, Syntax { padded: true, ..syntax }, keep_all)
        } else {
            heading
        }
    }

    /// The reading under which most rows have the width of the first. `usual` wins unless another is clearly better.
    pub fn best(text: &[u8], is_end: bool, usual: Syntax, keep_all: bool) -> Self {
        let others = DELIMITERS.into_iter().filter(|other| *other != usual.delimiter && text.contains(other));
        let others = others.map(|delimiter| Self::of(text, is_end, Syntax { delimiter, ..usual }, keep_all));
        let rank = |it: &Self| Reverse((it.width() > 1, it.percent_alike(), it.width()));
        let usual = Self::of(text, is_end, usual, keep_all);
        let best = others.filter(|it| it.width() > 1 && it.percent_alike() > 50).min_by_key(rank);
        best.filter(|other| rank(other) < rank(&usual)).unwrap_or(usual)
    }

    pub fn width(&self) -> usize {
        self.rows.first().map_or(0, |row| row.cells.len())
    }

    pub fn percent_alike(&self) -> usize {
        let alike = self.rows.iter().filter(|row| row.cells.len() == self.width()).count();
        100 * alike / (self.rows.len() + usize::from(self.is_broken)).max(1)
    }

    /// Whether a space follows every delimiter of the first row, as in `id, name, price`.
    fn has_padding(&self, text: &[u8]) -> bool {
        let Some(first) = self.rows.first().filter(|_| !self.syntax.padded && self.width() > 1) else { return false };
        text[first.span.clone()].split(|byte| *byte == self.syntax.delimiter).skip(1).all(|rest| rest.starts_with(b" "))
    }
}

/// The first records, and whether a fault follows them. Blank lines in a row count as one. Past `ENOUGH_COMMENTS`
/// rows, a comment takes the place of those just above it, since only the last can be the header.
fn first_rows(text: &[u8], is_end: bool, syntax: Syntax) -> (Vec<Row>, bool) {
    const ENOUGH_ROWS: usize = 40;
    const ENOUGH_COMMENTS: usize = 1000;
    const ENOUGH_CELLS: usize = 20_000;
    let (mut rows, mut spans, mut scratch) = (Vec::<Row>::new(), Vec::new(), Vec::new());
    let (mut at, mut counted, mut cells, mut lasting, mut only_remarks) = (0, 0, 0, 0, true);
    while counted < ENOUGH_ROWS && (counted < 5 || cells < ENOUGH_CELLS) {
        let next = match syntax.record(text, at, is_end, &mut spans) {
            Ok(Some(next)) => next,
            outcome => return (rows, outcome.is_err()),
        };
        let cell = |span: &Range<usize>| {
            let content = unquote(&text[span.clone()], syntax.quote, &mut scratch);
            Cell { is_quoted: content.is_some(), text: content.unwrap_or(text[span.clone()].trim_ascii()).to_vec() }
        };
        let row = Row { span: at..next, cells: spans.iter().map(cell).collect() };
        (at, cells) = (next, cells + spans.len());
        if row.is_blank() {
            at += text[at..].iter().take_while(|byte| matches!(byte, b'\n' | b'\r')).count();
            if !rows.last().is_some_and(Row::is_blank) {
                rows.push(row);
            }
            continue;
        }
        let (is_comment, is_remark) = (row.is_comment(text), row.is_remark(text));
        if is_comment {
            rows.truncate(lasting);
        }
        rows.push(row);
        if !is_comment || rows.len() <= ENOUGH_COMMENTS || (only_remarks && !is_remark) {
            lasting = rows.len();
        }
        (counted, only_remarks) = (counted + usize::from(!is_comment), only_remarks && is_remark);
    }
    (rows, false)
}

/// The position of the table's first row.
fn table_start(text: &[u8], rows: &[Row]) -> usize {
    let is_comment = |row: &Row| row.is_comment(text);
    let past_remarks = rows.iter().position(|row| !row.is_remark(text)).unwrap_or(0);
    let Some(first) = rows.iter().position(|row| !is_comment(row) && !row.is_title()) else { return past_remarks };
    let (width, is_header) = (rows[first].cells.len(), rows[first].names(&rows[first + 1..]));
    let Some(above) = rows[..first].iter().rposition(|row| !row.is_blank()) else { return first };
    let is_apart = above + 1 < first && rows[above].cells.len() < width;
    match &rows[above] {
        // `#chrom,start,end` is the header itself.
        row if is_comment(row) && row.cells.len() == width && !is_header && !row.is_title() => above,
        _ if is_header || is_apart || rows[..first].iter().all(|row| is_comment(row) || row.is_blank()) => first,
        _ => past_remarks,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blank_lines_and_comments_take_bounded_room() {
        let syntax = Syntax { delimiter: b',', quote: Some(b'"'), padded: false };
        for (above, kept) in [("\n", 1), (" \r\n", 1), ("#\n", 1001), ("# a\n\n", 1002)] {
            let text = format!("{}a,b\n1,2\n", above.repeat(20_000));
            assert_eq!(first_rows(text.as_bytes(), true, syntax).0.len(), kept + 2, "{above:?}");
        }
    }
}
