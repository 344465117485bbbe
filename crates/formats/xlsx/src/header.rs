//! Tells the titles above a table from its row of names.

use crate::cells::Value;
use crate::workbook::Row;

/// How many of a sheet's first rows are looked at.
pub(crate) const TOP_ROWS: usize = 30;

fn is_text(row: &Row<'_>) -> bool {
    row.cells.iter().all(|(_, value)| matches!(value, Value::Text(_)))
}

fn first_column(row: &Row<'_>) -> usize {
    row.cells.first().map_or(0, |(column, _)| *column)
}

/// How many of `top` stand above the table.
///
/// They fill at most half of its width and are followed by a row of text. Since a header may have gaps too, each
/// must also be a lone text, or an empty row must follow them, or the row of text must stand over other values.
pub(crate) fn title_rows(top: &[Row<'_>]) -> usize {
    let widest = top.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let titles = top.iter().take_while(|row| 2 * row.cells.len() <= widest).count();
    let (above, Some(names)) = (&top[..titles], top.get(titles)) else { return 0 };
    let is_lone = |row: &Row<'_>| {
        row.cells.len() == 1 && is_text(row) && (widest > 2 || first_column(row) <= first_column(names))
    };
    let after_gap = above.last().is_some_and(|last| last.number + 1 < names.number);
    let over_values = top.get(titles + 1).is_some_and(|row| !is_text(row));
    let are_titles = match is_text(names) {
        true => above.iter().all(is_lone) || after_gap || over_values,
        false => above.iter().all(is_lone) && after_gap,
    };
    if are_titles { titles } else { 0 }
}

/// Whether a table's first row holds names. Years and dates may be names; fractions and booleans are not.
pub(crate) fn holds_names(row: &Row<'_>) -> bool {
    let is_value =
        |value: &Value<'_>| matches!(value, Value::Bool(_)) || matches!(value, Value::Number(it) if it.fract() != 0.0);
    !row.cells.iter().any(|(_, value)| is_value(value))
}

/// Whether a row looks like the sums under a table.
pub(crate) fn is_total(row: &Row<'_>) -> bool {
    matches!(row.cells.first(), Some((_, Value::Text(text))) if tabgrid_infer::names_a_total(text))
}
