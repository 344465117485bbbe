//! Opens a database for reading without changing it or anything beside it.
//!
//! Even to read, SQLite creates `-wal` and `-shm` files for a database in WAL mode, and must write to undo a
//! killed writer's journal. So it is given the file itself only where it needs neither, and otherwise the file
//! as immutable or a private copy with its log.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, ffi};
use tabgrid_core::{Blob, Context, Error, ErrorKind, Result};
use tabgrid_storage::{LocalCopy, TempDir};

use crate::sql::failure;

const HEADER_BYTES: u64 = 100;

pub(crate) struct Database {
    path: PathBuf,
    access: Access,
    /// Closing any handle of a file would drop this process's SQLite locks on it.
    _held: (Arc<dyn Blob>, LocalCopy),
}

enum Access {
    /// Under SQLite's own locks.
    Shared,
    /// With no locks, so the time of the last change must stay this.
    Immutable(SystemTime),
    Copied(#[expect(dead_code, reason = "dropping it removes the copy")] TempDir),
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn has_bytes(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.len() > 0)
}

impl Database {
    pub fn open(blob: &Arc<dyn Blob>, context: &Context) -> Result<Self> {
        let header = blob.read(0..HEADER_BYTES)?;
        let local = LocalCopy::of(blob, context)?;
        let path = fs::canonicalize(local.path())?;
        let has_log = has_bytes(&beside(&path, "-wal"));
        if !has_log && !has_bytes(&beside(&path, "-journal")) {
            check_length(&header, blob.size())?;
        }
        let in_use = ["-wal", "-shm"].iter().all(|suffix| beside(&path, suffix).exists());
        let uses_log = header[19] == 2 || has_log;
        let access = match uses_log && !in_use {
            true => Access::Immutable(fs::metadata(&path)?.modified()?),
            false => Access::Shared,
        };
        let database = Self { path, access, _held: (blob.clone(), local) };
        if has_log && !in_use {
            return database.copied("-wal", context);
        }
        match database.begin() {
            Err(error)
                if error.sqlite_error().is_some_and(|it| it.extended_code.get() == ffi::SQLITE_READONLY_ROLLBACK) =>
            {
                database.copied("-journal", context)
            }
            begun => begun.map(drop).map_err(failure).map(|()| database),
        }
    }

    fn copied(self, log: &str, context: &Context) -> Result<Self> {
        let folder = TempDir::create(context)?;
        let path = std::path::absolute(folder.path().join("copy"))?;
        for suffix in [log, ""] {
            // Unlike `fs::copy`, this leaves a read-only file's permissions behind.
            std::io::copy(
                &mut fs::File::open(beside(&self.path, suffix))?,
                &mut fs::File::create(beside(&path, suffix))?,
            )?;
        }
        Ok(Self { path, access: Access::Copied(folder), ..self })
    }

    /// Runs `read` on one unchanging state of the database.
    pub fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let outcome = read(&self.begin().map_err(failure)?);
        match self.access {
            Access::Immutable(opened) if fs::metadata(&self.path)?.modified()? != opened => Err(changed()),
            _ => outcome,
        }
    }

    fn begin(&self) -> rusqlite::Result<Connection> {
        let (mode, query) = match self.access {
            Access::Shared => (OpenFlags::SQLITE_OPEN_READ_ONLY, ""),
            Access::Immutable(_) => (OpenFlags::SQLITE_OPEN_READ_ONLY, "?immutable=1"),
            Access::Copied(_) => (OpenFlags::SQLITE_OPEN_READ_WRITE, ""),
        };
        let uri = format!("file:{}{query}", percent_encode(self.path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
        let connection =
            Connection::open_with_flags(uri, mode | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
        connection.execute_batch("PRAGMA cell_size_check = ON; BEGIN")?;
        connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
        Ok(connection)
    }
}

pub(crate) fn changed() -> Error {
    Error::new(ErrorKind::Io(std::io::ErrorKind::ResourceBusy), "the database changed while it was being read")
        .help("try again")
}

/// SQLite reads the missing end of a last page as zeros.
fn check_length(header: &[u8], size: u64) -> Result<()> {
    let number = |bytes: &[u8]| bytes.iter().fold(0u64, |sum, byte| sum << 8 | u64::from(*byte));
    let page = match number(&header[16..18]) {
        1 => 1 << 16,
        page => page,
    };
    if !header.starts_with(b"SQLite format 3\0") || !page.is_power_of_two() {
        return Err(Error::damaged("this is not a SQLite 3 database, or it is encrypted"));
    }
    // Writers before 3.7 did not keep the count of pages, and then these two counters differ.
    let is_counted = header[24..28] == header[92..96] && number(&header[28..32]) > 0;
    let needed = if is_counted { number(&header[28..32]) * page } else { size.next_multiple_of(page) };
    if size < needed {
        return Err(Error::damaged(format!("the file is cut short: it has {size} of {needed} bytes")));
    }
    Ok(())
}
