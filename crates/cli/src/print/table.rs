//! Aligned columns, fitted to the terminal.

use console::{Alignment, measure_text_width, pad_str, style};

use super::{safe, terminal_width};

const GAP: &str = "  ";
/// A column is cut down to this width before any is left out.
const NARROWEST: usize = 16;

/// Rows of text under one or more header rows.
#[derive(Default)]
pub(crate) struct Table {
    headers: usize,
    rows: Vec<Vec<String>>,
    /// By column: it holds numbers, which line up on the right.
    right: Vec<bool>,
}

impl Table {
    pub fn new<T: AsRef<str>>(header: impl IntoIterator<Item = T>) -> Self {
        Self::default().with_header(header)
    }

    #[must_use]
    pub fn with_header<T: AsRef<str>>(mut self, header: impl IntoIterator<Item = T>) -> Self {
        self.push(header);
        self.headers += 1;
        self
    }

    #[must_use]
    pub fn aligned_right(self, right: impl IntoIterator<Item = bool>) -> Self {
        Self { right: right.into_iter().collect(), ..self }
    }

    pub fn push<T: AsRef<str>>(&mut self, row: impl IntoIterator<Item = T>) {
        self.rows.push(row.into_iter().map(|cell| safe(cell.as_ref()).into_owned()).collect());
    }

    /// The lines, after `indent`. On a terminal, wide columns are cut and those that still do not fit are left out.
    pub fn lines(&self, indent: &str) -> Vec<String> {
        let count = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|cell: &String| measure_text_width(cell))
                .max()
                .unwrap_or(0)
        };
        let widths =
            fit((0..count).map(widest).collect(), terminal_width().map(|width| width.saturating_sub(indent.len())));
        let line = |(at, row): (usize, &Vec<String>)| {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                let alignment = if self.right.get(column) == Some(&true) { Alignment::Right } else { Alignment::Left };
                pad_str(cell, width, alignment, (measure_text_width(cell) > width).then_some("…"))
            });
            let text = cells.collect::<Vec<_>>().join(GAP).trim_end().to_owned();
            let text = style(text);
            format!(
                "{indent}{}",
                if at >= self.headers {
                    text
                } else if at == 0 {
                    text.bold()
                } else {
                    text.dim()
                }
            )
        };
        let mut lines: Vec<String> = self.rows.iter().enumerate().map(line).collect();
        if widths.len() < count {
            lines.push(format!("{indent}{}", style(format!("… and {} more columns", count - widths.len())).dim()));
        }
        lines
    }
}

/// The widths of the columns that fit in `room`.
fn fit(widths: Vec<usize>, room: Option<usize>) -> Vec<usize> {
    let Some(room) = room else { return widths };
    let total = |widths: &[usize], cap: usize| {
        widths.iter().map(|width| width.min(&cap) + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
    };
    let shown =
        (1..=widths.len()).take_while(|&count| count == 1 || total(&widths[..count], NARROWEST) <= room).count();
    let cap = (NARROWEST..=room).rfind(|&cap| total(&widths[..shown], cap) <= room).unwrap_or(room.min(NARROWEST));
    widths[..shown].iter().map(|&width| width.min(cap)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_columns_are_cut_before_any_is_left_out() {
        assert_eq!(fit(vec![4, 90, 6], Some(40)), [4, 26, 6]);
        assert_eq!(fit(vec![30, 30, 30], Some(40)), [19, 19]);
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(safe("a\x1b[2J\n"), "a\\u{1b}[2J\\n");
    }
}
