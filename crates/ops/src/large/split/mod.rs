//! Cuts a table into shards: the files of a folder, or the groups of one file.
//!
//! For `--by`, rows are first sorted by key. Shards then follow each other whichever way they are cut, so only
//! as many are open as there are threads, however many keys there are.

mod dealer;
mod folder;
mod groups;
mod mould;
mod sized;

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use parking_lot::Mutex;
use tabgrid_core::values::{plain_type, to_text, type_name};
use tabgrid_core::{Column, Context, Error, Result, ResultExt, Scan, Structure};
use tabgrid_engine::{Dataset, Query, Step, Target, View, Written, format_of_name, hive};

pub(super) use self::dealer::{Dealer, Limit};
use self::folder::Folder;
pub(super) use self::mould::Mould;
use super::columns::{input_scan, positions};
use super::flow::with_rows;
use super::keys::DELIMITED;
use super::spill::{Order, sorted};

/// Where one shard ends and the next begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SplitBy {
    /// One shard for each combination of these columns' values, under hive names, without those columns.
    Columns(Vec<String>),
    /// Shards of so many rows; the last takes the remainder.
    Rows(u64),
    /// Files of at most so many bytes.
    Size(u64),
}

/// What [`split`] did.
#[derive(Clone, Debug)]
pub struct Sharded {
    /// All shards together.
    pub written: Written,
    pub shards: u64,
}

/// Writes the shards as files in the folder `target.path`, in the format `target.to` or else the input's.
/// A path that ends as a format with groups does, such as `.h5`, gets nested groups instead.
pub fn split(query: &Query, target: &Target, by: &SplitBy, context: &Context) -> Result<Sharded> {
    if matches!(by, SplitBy::Rows(0) | SplitBy::Size(0)) || *by == SplitBy::Columns(Vec::new()) {
        return Err(Error::usage("a shard must hold something").help("pass `--by`, or `--rows` or `--size` above 0"));
    }
    if target.path == "-" {
        return Err(Error::usage("shards cannot go to standard output").help("name a folder"));
    }
    let named = format_of_name(&target.path)?;
    let has_groups =
        named.is_some_and(|format| format.writer.is_some_and(|(_, holds)| holds.structure == Structure::Tree));
    query.run(context, |dataset| {
        let table = dataset.table(context)?;
        let to = target.to.clone().or(named.or(table.format).map(|format| format.name.into()));
        let target = Target { to, ..target.clone() };
        let is_one_file = has_groups && named.map(|format| format.name) == Some(target.format(None)?.name);
        if is_one_file {
            return groups::write(&table, &target, by, context);
        }
        let staging = target.stage(&table, context).in_file(tabgrid_storage::display_name(&target.path))?;
        let sharded = Folder::write(staging.path(), &table, &target, by, context)?;
        staging.commit().map(|()| sharded)
    })
}

/// The rows of a table on their way into shards.
struct Shards {
    mould: Mould,
    dealer: Arc<Mutex<Dealer>>,
    /// The names of the key columns, which follow the mould's in each batch.
    keys: Vec<String>,
    rows_each: u64,
}

impl Shards {
    fn new(table: &Dataset, target: &Target, by: &SplitBy, context: &Context) -> Result<Self> {
        let names = if let SplitBy::Columns(names) = by { names.clone() } else { Vec::new() };
        let (tree, keys) = (table.tree(), positions(table.tree(), &names).in_file(&table.name)?);
        for (n, key) in keys.iter().map(|at| &tree.variables[*at]).enumerate() {
            let unfit = || Error::usage(format!("{} cannot name a shard", type_name(&key.data_type)));
            let error = match () {
                () if plain_type(&key.data_type).is_nested() => unfit(),
                () if names[..n].contains(&key.name) => Error::usage("it is named twice in `--by`"),
                () => continue,
            };
            return Err(error.in_variable(&key.name).in_file(&table.name));
        }
        // A file with no columns would lose its rows, so then the keys stay.
        let stays = |name: &String| !names.contains(name) || names.len() == tree.variables.len();
        let own: Vec<usize> = (0..tree.variables.len()).filter(|at| stays(&tree.variables[*at].name)).collect();
        let step =
            &mut |_: &str, it: &mut tabgrid_core::Variable| Ok(if stays(&it.name) { Step::Keep } else { Step::Drop });
        let mould = Mould::of(&table.with(View::map(&table.source, step)?), target, context)?;

        let is_text = mould.columns.iter().any(|column| !matches!(column, Column::Value(_)));
        let key = |&at: &usize| match tree.variables[at].as_typed {
            Some(DELIMITED) if is_text => Column::AsTyped(at),
            _ => Column::Value(at),
        };
        let columns = mould.columns.iter().map(|column| column.moved(|at| own[at])).chain(keys.iter().map(key));
        let scan = input_scan(&Scan::new(context, Vec::new()), columns.collect());
        let order = Order((mould.columns.len()..scan.columns.len()).map(|at| (at, false)).collect());
        let dealer = match by {
            SplitBy::Columns(_) => {
                let scan = Scan { part_bytes: context.part_bytes() / 2, ..scan };
                Dealer::new(sorted(table.source.as_ref(), &scan, &order)?, Some(order), context)?
            }
            _ => Dealer::new(table.source.scan("", &scan)?, None, context)?,
        };
        Ok(Self { mould, dealer, keys: names, rows_each: if let SplitBy::Rows(rows) = by { *rows } else { u64::MAX } })
    }

    /// Begins the next shard, if any rows are left, and gives its hive names from the outside in.
    fn begin(&self) -> Result<Option<Vec<String>>> {
        let mut dealer = self.dealer.lock();
        let Some(first) = dealer.first_row()? else { return Ok(None) };
        dealer.begin(if self.keys.is_empty() { Limit::Rows(self.rows_each) } else { Limit::KeyOf(first.clone()) });
        Ok(Some(self.names_of(&first)))
    }

    fn names_of(&self, row: &RecordBatch) -> Vec<String> {
        let name = |(key, value): (&String, &arrow::array::ArrayRef)| {
            let is_nan = |text: &String| plain_type(value.data_type()).is_floating() && text == "NaN";
            let text = (value.logical_null_count() == 0).then(|| to_text(value, 0)).filter(|text| !is_nan(text));
            hive::folder_name(key, text.as_deref())
        };
        self.keys.iter().zip(&row.columns()[self.mould.columns.len()..]).map(name).collect()
    }
}

/// The columns of `table` with no rows: what is written when there is no shard, so that the columns are known.
fn without_rows(table: &Dataset) -> Dataset {
    table.with(tabgrid_engine::InMemory::rows(with_rows(table.tree(), None), Vec::new()))
}

/// Names that sort as their numbers do.
fn numbered(number: u64, count: u64) -> String {
    format!("part-{number:0width$}", width = count.saturating_sub(1).to_string().len().max(5))
}
