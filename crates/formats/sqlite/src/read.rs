//! A database's tables as a [`Source`].
//!
//! Any column may hold any value, so types come from a table's first rows and are verified on the rest.

use std::ops::ControlFlow;
use std::sync::Arc;

use rusqlite::Connection;
use tabgrid_core::pipeline::Stream;
use tabgrid_core::{
    Error, Group, Input, Options, Part, Parts, ReadOptions, Result, Scan, Source, UNREAD, Variable, unique_names,
};
use tabgrid_infer::{CellBatches, CellGuess, CellReading, Dates, Spelling, table_position, tree_of_tables};

use crate::column::{cell, declared_type};
use crate::database::{Database, changed};
use crate::sql::{TABLE_NAME, create_table, failure, quoted};

const SAMPLE_ROWS: u64 = 4096;

struct Tables {
    database: Arc<Database>,
    tree: Group,
    tables: Vec<Arc<Table>>,
    /// Writing these tables would give the same schema.
    is_plain: bool,
}

struct Table {
    name: String,
    /// As SQLite names them, which may be blank.
    columns: Vec<String>,
    readings: Vec<CellReading>,
    group: Group,
}

fn spelling() -> Spelling {
    Spelling { dates: Dates::Iso, ..Spelling::default() }
}

pub(crate) fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let database = Database::open(input.file()?, &options.context)?;
    let (tables, schema) = database.read(|connection| {
        let names = table_names(connection, options)?;
        let survey =
            |name: &String| Table::survey(connection, name, options).map_err(|it| it.at(format!("table `{name}`")));
        let tables = names.iter().map(|name| survey(name).map(Arc::new)).collect::<Result<Vec<_>>>()?;
        let schema = "SELECT group_concat(sql, '' ORDER BY rowid) FROM sqlite_schema";
        Ok((tables, connection.query_row(schema, [], |row| row.get::<_, Option<String>>(0)).map_err(failure)?))
    })?;
    let tree = tree_of_tables(tables.iter().map(|table| (table.name.clone(), table.group.clone())).collect());
    let is_plain =
        schema.unwrap_or_default() == tables.iter().map(|it| create_table(&it.name, &it.group)).collect::<String>();
    Ok(Arc::new(Tables { database: Arc::new(database), tree, tables, is_plain }))
}

/// The one table or view that was asked for, or else all tables. A view is a query, and may never end.
fn table_names(connection: &Connection, options: &ReadOptions) -> Result<Vec<String>> {
    const LISTING: &str = r"SELECT name, type = 'view', sql LIKE 'CREATE VIRTUAL %' FROM sqlite_schema
        WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY rowid";
    let mut listing = connection.prepare(LISTING).map_err(failure)?;
    let listed = listing.query_map([], |row| row.try_into()).and_then(Iterator::collect);
    let listed: Vec<(String, bool, bool)> = listed.map_err(failure)?;
    if let Some(wanted) = options.options.get("table") {
        let names = || listed.iter().map(|(name, ..)| name.as_str());
        let found = names().find(|name| name.eq_ignore_ascii_case(wanted));
        return Ok(vec![found.ok_or_else(|| Error::unknown("table", wanted, names()))?.to_owned()]);
    }
    let mut names = Vec::new();
    for (name, is_view, is_virtual) in listed {
        if is_view {
            options.context.note(format!("the view `{name}` is read only with `--in-opt table={name}`"));
        } else if is_virtual && connection.prepare(&format!("SELECT * FROM {}", quoted(&name))).is_err() {
            options.context.note(format!("the virtual table `{name}` needs a SQLite extension, and is left out"));
        } else {
            names.push(name);
        }
    }
    Ok(names)
}

/// `NOT INDEXED` keeps the table's own order where an index covers the columns.
fn select(columns: &str, table: &str) -> String {
    format!("SELECT {columns} FROM {} NOT INDEXED", quoted(table))
}

impl Table {
    fn survey(connection: &Connection, name: &str, options: &ReadOptions) -> Result<Self> {
        let mut statement = connection.prepare(&select("*", name)).map_err(failure)?;
        let columns: Vec<String> = statement.column_names().map(str::to_owned).collect();
        let declared = statement.columns().map(|column| column.decl_type().and_then(declared_type));
        let mut guesses: Vec<CellGuess> = declared.map(CellGuess::declared).collect();
        let (mut rows, mut count, spelling) = (statement.raw_query(), Some(0), spelling());
        while let Some(row) = rows.next().map_err(failure)? {
            options.context.check()?;
            count = count.map(|count| count + 1).filter(|count| options.settle_types || *count <= SAMPLE_ROWS);
            if count.is_none() {
                break;
            }
            for (position, guess) in guesses.iter_mut().enumerate() {
                guess.observe(cell(row.get_ref(position).map_err(failure)?), &spelling);
            }
        }
        let names = unique_names(columns.clone());
        let read = |(name, guess): (&String, _)| CellReading::new(name, guess, &spelling, options);
        let readings: Vec<_> = names.iter().zip(guesses).map(read).collect();
        let variables = names.iter().zip(&readings).map(|(name, it)| Variable::column(name, it.data_type().clone()));
        let mut group = Group::table(variables.collect(), count);
        group.details.set(TABLE_NAME, name);
        Ok(Self { name: name.into(), columns, readings, group })
    }

    fn send_rows(&self, connection: &Connection, scan: &Scan, send: &dyn Fn(Part) -> ControlFlow<()>) -> Result<()> {
        let mut listed = vec![String::from("NULL"); self.columns.len()];
        for position in scan.columns.iter().filter_map(|column| column.position()) {
            listed[position] = format!("{}.{}", quoted(&self.name), quoted(&self.columns[position]));
        }
        let mut statement = connection.prepare(&select(&listed.join(", "), &self.name)).map_err(failure)?;
        let mut batches = CellBatches::new(&self.group, &self.readings, &spelling(), scan);
        let (mut rows, mut count) = (statement.raw_query(), 0);
        while let Some(row) = rows.next().map_err(failure)? {
            count += 1;
            let part = batches.push(|position| row.get_ref(position).map(cell).map_err(failure));
            if part.map_err(|error| error.at(format!("row {count}")))?.is_some_and(|part| send(part).is_break()) {
                return Ok(());
            }
        }
        if self.group.rows().is_some_and(|expected| expected != count) {
            return Err(changed());
        }
        batches.rest()?.map(send);
        Ok(())
    }
}

impl Source for Tables {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        let Some(table) = self.tables.get(table_position(&self.tree, group)).cloned() else {
            return Ok(Box::new(std::iter::empty()));
        };
        let (database, scan) = (self.database.clone(), scan.clone());
        Ok(Box::new(Stream::spawn(move |send| {
            let sent = database.read(|connection| table.send_rows(connection, &scan, send));
            sent.map_err(|error| error.at(format!("table `{}`", table.name)))
        })?))
    }

    fn flavour(&self) -> Options {
        let unread = (!self.is_plain).then_some((UNREAD, "its declared types, keys, indexes, views and triggers"));
        self.tree.details.get(TABLE_NAME).map(|name| ("table", name)).into_iter().chain(unread).collect()
    }

    fn is_provisional(&self) -> bool {
        self.tables.iter().any(|table| table.group.rows().is_none())
    }
}
