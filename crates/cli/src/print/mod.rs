//! Results on standard output, and messages on standard error. Text from files is escaped on its way.

mod formats;
mod table;
mod tree;
mod values;

use std::borrow::Cow;
use std::io::{self, Write};

use console::style;
pub(crate) use formats::formats;
use tabgrid::core::size_text;
use tabgrid::{Context, Error, Result, Written};
pub(crate) use table::Table;
pub(crate) use tree::tree;
pub(crate) use values::{previews, stats};

/// `text` with control characters spelled out, so that a file cannot drive the terminal.
pub(crate) fn safe(text: &str) -> Cow<'_, str> {
    let is_control = |character: char| {
        character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_control) {
        return text.into();
    }
    text.chars()
        .map(|it| if is_control(it) { it.escape_default().to_string() } else { it.into() })
        .collect::<String>()
        .into()
}

/// The columns of the terminal; `None` when the output goes elsewhere and should not be cut.
pub(crate) fn terminal_width() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

pub(crate) fn lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    lines.into_iter().try_for_each(|line| writeln!(out, "{}", line.as_ref()))?;
    Ok(out.flush()?)
}

pub(crate) fn json(document: &serde_json::Value) -> Result<()> {
    lines([format!("{document:#}")])
}

fn message(label: impl std::fmt::Display, text: &str) {
    let text: Vec<_> = text.split('\n').map(safe).collect();
    // With standard error closed there is nobody to tell.
    let _ = writeln!(io::stderr(), "{label}{}", text.join("\n"));
}

pub(crate) fn note(text: &str) {
    message("", text);
}

pub(crate) fn error(error: &Error) {
    message(style("error: ").red().bold().for_stderr(), &error.to_string());
}

/// `1 row` or `1,200 rows`.
pub(crate) fn counted(count: u64, thing: &str) -> String {
    format!("{} {thing}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

/// Says what was written, unless it went to standard output.
pub(crate) fn written(written: &Written, context: &Context) {
    let Some(bytes) = written.bytes.filter(|_| written.path != "-") else { return };
    let content = match written.rows {
        Some(rows) => format!("{}, {}", counted(rows, "row"), counted(written.variables as u64, "column")),
        None => counted(written.variables as u64, "variable"),
    };
    context.note(format!("wrote {} ({}): {content}, {}", written.path, written.format, size_text(bytes)));
}
