//! Sorts the rows of a table, and keeps rows with equal keys in their order.

use std::sync::Arc;

use indexmap::IndexMap;
use tabgrid_core::{Column, Context, Error, Group, Result, Scan, Source};
use tabgrid_engine::{Dataset, Query, Written, count_rows, hive};

use super::Destination;
use super::columns::leading;
use super::flow::{computed, mapped, with_rows};
use super::rewrite::{Rewrite, whole_table};
use super::spill::{Order, sorted};
use super::split::{Dealer, Limit, Mould};

/// One column to sort by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SortKey {
    pub column: String,
    pub descending: bool,
}

impl From<&str> for SortKey {
    /// Reads `name`, `name:asc` or `name:desc`.
    fn from(text: &str) -> Self {
        let (column, descending) = match text.rsplit_once(':') {
            Some((column, way)) if way.eq_ignore_ascii_case("desc") => (column, true),
            Some((column, way)) if way.eq_ignore_ascii_case("asc") => (column, false),
            _ => (text, false),
        };
        Self { column: column.into(), descending }
    }
}

/// Sorts by the values of the `by` columns. Nulls and NaNs come last either way, and text goes by code point.
///
/// In place over several files, each keeps its number of rows, and rows stay under their hive keys.
pub fn sort(query: &Query, to: &Destination, by: &[SortKey], context: &Context) -> Result<Vec<Written>> {
    if by.is_empty() {
        return Err(Error::usage("no column to sort by is named").help("name one with `--by`"));
    }
    to.write_table(query, context, |table| in_order(&table.source, by), |files| sort_files(files, by, context))
}

fn in_order(table: &Arc<dyn Source>, by: &[SortKey]) -> Result<Arc<dyn Source>> {
    let keys = by.iter().map(|key| Ok((table.tree().position(&key.column)?, key.descending)));
    let (keys, table) = (keys.collect::<Result<Vec<_>>>()?, table.clone());
    Ok(computed(with_rows(table.tree(), table.tree().rows()), table.has_records(""), move |_, scan| {
        let (mut input, schema) = (scan.clone(), scan.schema(table.tree()));
        let positions = Column::include_in(keys.iter().map(|(at, _)| Column::Value(*at)), &mut input.columns);
        let order = Order(positions.into_iter().zip(keys.iter().map(|(_, descending)| *descending)).collect());
        Ok(mapped(sorted(table.as_ref(), &input, &order)?, move |batch| leading(&batch, &schema)))
    }))
}

fn sort_files(files: &mut Rewrite<'_>, by: &[SortKey], context: &Context) -> Result<()> {
    let all = files.open_all(false)?;
    by.iter().try_for_each(|key| all.tree().position(&key.column).map(drop))?;
    let mut partitions: IndexMap<_, Vec<String>> = IndexMap::new();
    for file in &files.files {
        let folder = file.rsplit_once('/').map_or("", |(folder, _)| folder);
        partitions.entry(hive::keys_in(folder)).or_default().push(file.clone());
    }
    if partitions.len() > 1 {
        context.note("rows are sorted within each `key=value` folder");
    }
    partitions.values().try_for_each(|paths| sort_partition(files, paths, by, context))
}

/// Sorts the rows of some files as one table, and deals them back.
fn sort_partition(files: &mut Rewrite<'_>, paths: &[String], by: &[SortKey], context: &Context) -> Result<()> {
    let open = |paths: &[String]| whole_table(&files.query_of(paths).open(context)?, context);
    let names = |table: &Group| table.variables.iter().map(|column| column.name.clone()).collect::<Vec<_>>();
    let first = open(&paths[..1])?;
    let by: Vec<SortKey> = by.iter().filter(|key| first.tree().position(&key.column).is_ok()).cloned().collect();
    let mut members = Vec::new();
    for path in paths {
        let file = open(std::slice::from_ref(path))?;
        let format = |file: &Dataset| file.format.map(|format| format.name);
        if names(file.tree()) != names(first.tree()) || format(&file) != format(&first) {
            return Err(Error::refused(format!("its columns or format differ from those of {}", first.name))
                .in_file(path)
                .help("rows can move only between files of one kind; write a new output instead"));
        }
        let rows = count_rows(file.source.as_ref(), "", context)?;
        // Only what is known of the file is kept, so that it is closed.
        members.push((file.with(first.source.clone()), file.tree().attributes.clone(), rows));
    }
    if by.is_empty() {
        return Ok(());
    }
    let table = Query { vars: names(first.tree()), ..files.query_of(paths) };
    let table = first.with(in_order(&table.open(context)?.table(context)?.source, &by)?);
    let mould = Mould::of(&table, &files.target_for(&first)?, context)?;
    let dealer = Dealer::new(table.source.scan("", &Scan::new(context, mould.columns.clone()))?, None, context)?;
    for (file, attributes, rows) in members {
        dealer.lock().begin(Limit::Rows(rows));
        let tree = Group { attributes, ..mould.tree.clone() };
        files.replace(&file.with(mould.filled_as(tree, Dealer::rest_of_shard(&dealer, Vec::new()))))?;
    }
    Ok(())
}
