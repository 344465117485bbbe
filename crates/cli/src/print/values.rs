//! `show` and `stats` for a person.

use console::style;
use serde_json::Value;
use tabgrid::arrow::array::Array;
use tabgrid::core::values::{plain_type, to_json};
use tabgrid::{Preview, Result, Stats};

use super::{Table, counted, lines, safe};

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "·".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub(crate) fn previews(previews: &[Preview]) -> Result<()> {
    let mut out = Vec::new();
    for Preview { title, headings, columns, rows } in previews {
        out.extend((!out.is_empty()).then(String::new));
        out.extend(title.iter().map(|title| style(safe(title)).cyan().bold().to_string()));
        let numeric = columns.iter().map(|column| plain_type(column.data_type()).is_numeric());
        let mut table = Table::new(headings.iter().map(|[name, _]| name))
            .with_header(headings.iter().map(|[_, kind]| kind))
            .aligned_right(numeric);
        let shown = columns.first().map_or(0, |column| column.len());
        (0..shown).for_each(|row| table.push(columns.iter().map(|column| cell(&to_json(column, row)))));
        out.extend(table.lines(""));
        let footer = match rows {
            Some(rows) if *rows > shown as u64 => format!("{shown} of {}", counted(*rows, "row")),
            Some(rows) => counted(*rows, "row"),
            None => format!("{} shown", counted(shown as u64, "row")),
        };
        out.push(style(footer).dim().to_string());
    }
    lines(out)
}

/// Six significant digits, which is what the eye can compare.
fn rounded(value: &Value) -> String {
    let short = value.as_f64().and_then(|number| format!("{number:.5e}").parse::<f64>().ok());
    cell(&short.map_or_else(|| value.clone(), Value::from))
}

pub(crate) fn stats<'a>(all: impl IntoIterator<Item = (&'a String, &'a Stats)>) -> Result<()> {
    let mut table = Table::new(["variable", "count", "nulls", "min", "max", "mean", "std"])
        .aligned_right((0..7).map(|column| column > 0));
    for (path, it) in all {
        table.push([
            path.clone(),
            cell(&it.count.into()),
            cell(&it.nulls.into()),
            cell(&it.min),
            cell(&it.max),
            rounded(&it.mean),
            rounded(&it.std.into()),
        ]);
    }
    lines(table.lines(""))
}
