//! Writes a new database, or adds rows to a table of an existing one, in one transaction.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Once;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tabgrid_core::arrow::datatypes::DataType;
use tabgrid_core::{Batches, Change, Commit, Context, Error, Group, Output, Result, ResultExt, Sink, WriteOptions};

use crate::column::{Stored, declared_type};
use crate::sql::{TABLE_NAME, create_table, failure, quoted};

/// Several rows go into one statement, up to about this many values.
const VALUES_AT_ONCE: usize = 256;

struct Writer {
    connection: Mutex<Connection>,
    /// By the path of their group.
    tables: HashMap<String, Target>,
    context: Context,
    noted_nan: Once,
}

struct Target {
    name: String,
    /// Each name, and whether SQLite would turn text that looks like a number into one.
    columns: Vec<(String, bool)>,
}

fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    // SQLite takes a relative path that starts with `file:` for a URI.
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(std::path::absolute(path)?, flags).map_err(failure)
}

pub(crate) fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let connection = connect(output.path()?, OpenFlags::SQLITE_OPEN_CREATE)?;
    // The file is staged, so it needs no journal. Setting the version writes the header even with no table.
    let setup = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; PRAGMA user_version = 0";
    connection.execute_batch(setup).map_err(failure)?;
    let stem = Path::new(&output.name).file_stem().map(|stem| stem.to_string_lossy());
    let stem = stem.filter(|stem| !stem.to_lowercase().starts_with("sqlite_")).unwrap_or("data".into());
    let mut tables = HashMap::new();
    for (path, table) in tree.walk().into_iter().filter(|(_, group)| !group.variables.is_empty()) {
        let name = if path.is_empty() { options.options.get("table").unwrap_or(&stem) } else { &path }.to_owned();
        let statement = create_table(&name, table);
        let created = match statement.contains('\0') {
            true => Err(Error::refused("a name holds a NUL character")),
            false => connection.execute(&statement, []).map_err(failure),
        };
        let help = "SQLite holds up to 2000 columns, and ignores the case of names: use `--rename` or `--vars`";
        created.map_err(|error| error.at(format!("table `{name}`")).help(help))?;
        tables.insert(
            path,
            Target { name, columns: table.variables.iter().map(|it| (it.name.clone(), false)).collect() },
        );
    }
    Ok(Writer::boxed(connection, tables, options))
}

pub(crate) fn edit(
    path: &Path,
    tree: &Group,
    change: &Change,
    options: &WriteOptions,
) -> Result<Option<Box<dyn Sink>>> {
    let Change::AppendRows { group } = change else {
        return Err(Error::refused(
            "a SQLite database can only be appended to: a rewrite would lose its indexes and views",
        ));
    };
    let name = tree.group(group)?.details.get(TABLE_NAME).map(str::to_owned);
    let name = name.ok_or_else(|| Error::usage("the database has several tables").help("name one with `--into`"))?;
    let connection = connect(path, OpenFlags::empty())?;
    connection.busy_timeout(Duration::from_secs(60)).map_err(failure)?;
    connection.execute_batch("PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE").map_err(failure)?;
    let statement = connection.prepare(&format!("SELECT * FROM {}", quoted(&name))).map_err(failure)?;
    let converts = |declared: &str| !matches!(declared_type(declared), Some(DataType::Utf8 | DataType::Binary));
    let columns = statement.columns().map(|it| (it.name().to_owned(), it.decl_type().is_some_and(converts))).collect();
    drop(statement);
    Ok(Some(Writer::boxed(connection, HashMap::from([(group.clone(), Target { name, columns })]), options)))
}

impl Target {
    /// `OR ABORT` overrides a table's own `ON CONFLICT` clause, which could drop or replace rows unseen.
    fn insert(&self, rows: usize) -> String {
        let names: Vec<String> = self.columns.iter().map(|(name, _)| quoted(name)).collect();
        let row = format!("({})", vec!["?"; names.len()].join(","));
        format!(
            "INSERT OR ABORT INTO {} ({}) VALUES {}",
            quoted(&self.name),
            names.join(","),
            vec![row; rows].join(",")
        )
    }

    fn write(&self, connection: &Connection, batches: &[(Vec<Stored>, usize)]) -> rusqlite::Result<()> {
        let at_once = (VALUES_AT_ONCE / self.columns.len()).max(1);
        let (mut many, mut one) = (connection.prepare(&self.insert(at_once))?, connection.prepare(&self.insert(1))?);
        for (columns, rows) in batches {
            let mut start = 0;
            while start < *rows {
                let (statement, count) = if rows - start >= at_once { (&mut many, at_once) } else { (&mut one, 1) };
                let values = (start..start + count).flat_map(|row| columns.iter().map(move |column| column.value(row)));
                for (position, value) in values.enumerate() {
                    statement.raw_bind_parameter(position + 1, value)?;
                }
                statement.raw_execute()?;
                start += count;
            }
        }
        Ok(())
    }
}

impl Writer {
    fn boxed(connection: Connection, tables: HashMap<String, Target>, options: &WriteOptions) -> Box<dyn Sink> {
        let context = options.context.clone();
        Box::new(Self { connection: Mutex::new(connection), tables, context, noted_nan: Once::new() })
    }

    fn check(&self, stored: Stored, converts_text: bool) -> Result<Stored> {
        if stored.has_nan() {
            self.noted_nan.call_once(|| self.context.note("SQLite has one missing value: NaN is written as NULL"));
        }
        let changes = |text: &&str| {
            let is_plain_integer = text.parse::<i64>().is_ok_and(|whole| whole.to_string() == *text);
            !is_plain_integer && text.contains(char::is_numeric) && text.trim().parse::<f64>().is_ok()
        };
        if let (Stored::Text(texts), true) = (&stored, converts_text)
            && let Some(text) = texts.iter().flatten().find(changes)
        {
            return Err(Error::refused(format!(
                "the column's declared type would turn the text `{text}` into a number"
            )));
        }
        Ok(stored)
    }
}

impl Sink for Writer {
    fn encode_rows(&self, group: &str, batches: Batches) -> Result<Commit<'_>> {
        let Some(table) = self.tables.get(group) else { return Err(Error::refused("a SQLite table needs a column")) };
        let mut encoded = Vec::new();
        for batch in batches {
            let batch = batch?;
            let columns = batch.columns().iter().zip(&table.columns).map(|(array, (name, converts_text))| {
                Stored::of(array).and_then(|stored| self.check(stored, *converts_text)).in_variable(name)
            });
            encoded.push((columns.collect::<Result<_>>()?, batch.num_rows()));
        }
        Ok(Box::new(move || table.write(&self.connection.lock(), &encoded).map_err(failure)))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let connection = self.connection.into_inner();
        connection.execute_batch("COMMIT").map_err(failure)?;
        connection.close().map_err(|(_, error)| failure(error))
    }
}
