//! Names in statements, and SQLite's errors as ours.

use std::io;

use rusqlite::ErrorCode;
use tabgrid_core::{Error, ErrorKind, Group};

use crate::column::declaration;

/// The key in a group's `details` of its table's name, which may be no valid name for a group.
pub(crate) const TABLE_NAME: &str = "sqlite:table";

pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn create_table(name: &str, table: &Group) -> String {
    let columns = table.variables.iter().map(|it| format!("{} {}", quoted(&it.name), declaration(&it.data_type)));
    format!("CREATE TABLE {} ({})", quoted(name), columns.collect::<Vec<_>>().join(", "))
}

pub(crate) fn failure(error: rusqlite::Error) -> Error {
    let (code, text) = match &error {
        rusqlite::Error::SqlInputError { error, msg, .. } => (Some(error.code), msg.clone()),
        other => (other.sqlite_error_code(), other.to_string()),
    };
    match code {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Error::damaged(text),
        Some(ErrorCode::DiskFull) => Error::new(ErrorKind::Io(io::ErrorKind::StorageFull), text),
        Some(ErrorCode::DatabaseBusy) => Error::new(ErrorKind::Io(io::ErrorKind::ResourceBusy), text)
            .help("try again once the other program has ended its transaction"),
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen | ErrorCode::ReadOnly) => {
            Error::new(ErrorKind::Io(io::ErrorKind::Other), text)
        }
        _ => Error::refused(format!("SQLite: {text}")),
    }
}
