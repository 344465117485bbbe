//! Replacing the files of a dataset, each by one of its own format, in one transaction.
//!
//! Invariant: every file is locked from before it is first read until the commit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tabgrid_core::{Context, Error, Group, Output, Result, ResultExt};
use tabgrid_engine::{Dataset, Query, Target, Written, list_files};
use tabgrid_storage::{Lock, Staging, Transaction};

/// Parquet's copies of the footers of a folder's files, which a rewrite makes untrue.
const SUMMARIES: [&str; 2] = ["_metadata", "_common_metadata"];
const NEW_OUTPUT: &str = "write a new output instead";

pub(super) struct Rewrite<'a> {
    query: &'a Query,
    layout: &'a Target,
    context: &'a Context,
    /// In the dataset's order.
    pub files: Vec<String>,
    summaries: BTreeSet<String>,
    transaction: Option<Transaction>,
    written: Vec<Written>,
    /// Dropped after the transaction.
    _locks: Vec<Lock>,
}

impl<'a> Rewrite<'a> {
    pub fn begin(query: &'a Query, layout: &'a Target, context: &'a Context) -> Result<Self> {
        check_flags(query, layout)?;
        let files = list_files(&query.inputs, context)?;
        let summaries = summaries_of(&files);
        let canonical = |path: &String| Path::new(path).canonicalize().unwrap_or_else(|_| path.into());
        // Every command locks in this order, so that none waits for another that waits for it.
        let mut paths: Vec<PathBuf> = files.iter().chain(&summaries).map(canonical).collect();
        paths.sort();
        if let Some([twice, _]) = paths.array_windows().find(|[a, b]| a == b) {
            return Err(Error::usage("it is among the inputs twice").in_file(twice.display()));
        }
        if let Some(store) = paths.iter().find(|path| paths.len() > 1 && path.is_dir()) {
            return Err(Error::refused("a store is rewritten in place only on its own")
                .in_file(store.display())
                .help(NEW_OUTPUT));
        }
        allow_open_files(paths.len() as u64);
        let _locks = paths.iter().map(|path| Lock::acquire(path, context)).collect::<Result<_>>()?;
        Ok(Self { query, layout, context, files, summaries, transaction: None, written: Vec::new(), _locks })
    }

    /// Whether one rename commits it, and the dataset has no columns but the file's own.
    pub fn is_one_file(&self) -> bool {
        self.files.len() == 1 && self.summaries.is_empty() && self.files == self.query.inputs
    }

    /// The query of some of the locked files.
    pub fn query_of(&self, files: &[String]) -> Query {
        Query { inputs: files.to_vec(), ..self.query.clone() }
    }

    /// The whole dataset, with its hive keys.
    pub fn open_all(&self, settled: bool) -> Result<Dataset> {
        let all = self.query.open_as(settled, self.context)?;
        if all.files != self.files {
            return Err(Error::refused("files came or went meanwhile")
                .in_file(&all.name)
                .help("run the command again"));
        }
        Ok(all)
    }

    /// How the one file that `content` comes from is written.
    pub fn target_for(&self, content: &Dataset) -> Result<Target> {
        self.layout.in_place_of(content)
    }

    /// Prepares `content` to replace the one file that it comes from.
    pub fn replace(&mut self, content: &Dataset) -> Result<()> {
        let target = self.target_for(content)?;
        let staging = Staging::begin(&target.path, true, self.context)?;
        let output = Output { name: target.path.clone(), staged: Some(staging.path().into()) };
        let written = target.write_to(content, target.format(None)?, &output, self.context).in_file(&target.path)?;
        let begin =
            || Transaction::begin_many(&self.files.iter().chain(&self.summaries).collect::<Vec<_>>(), self.context);
        let transaction = self.transaction.take().map_or_else(begin, Ok)?;
        self.transaction.insert(transaction).replace_with(&target.path, staging.path()).in_file(&target.path)?;
        self.written.push(written);
        Ok(())
    }

    pub fn commit(mut self) -> Result<Vec<Written>> {
        let Some(transaction) = self.transaction.take() else { return Ok(Vec::new()) };
        self.summaries.iter().try_for_each(|summary| transaction.remove(summary))?;
        transaction.commit()?;
        self.summaries.iter().for_each(|path| self.context.note(format!("removed {path}, which no longer held true")));
        Ok(self.written)
    }
}

fn check_flags(query: &Query, layout: &Target) -> Result<()> {
    let selections = [
        ("--group", query.group.is_some()),
        ("--vars", !query.vars.is_empty()),
        ("--drop", !query.drop.is_empty()),
        ("--slice", query.slice.is_some()),
        ("--sel", query.sel.is_some()),
        ("--where", query.condition.is_some()),
        ("--row-groups", query.row_groups.is_some()),
        ("--dims", !query.dims.is_empty()),
    ];
    if let Some((flag, _)) = selections.iter().find(|(_, is_given)| *is_given) {
        return Err(Error::refused(format!("in place, whatever `{flag}` leaves out would be deleted")).help(NEW_OUTPUT));
    }
    if layout.to.is_some() {
        return Err(Error::usage("in place, a file keeps its format").help("drop `--to`, or name an output"));
    }
    if query.source.is_some() || query.inputs.iter().any(|input| input == "-") {
        return Err(Error::usage("only files can be changed in place").help(NEW_OUTPUT));
    }
    Ok(())
}

/// The summaries beside the files, or above their `key=value` folders.
fn summaries_of(files: &[String]) -> BTreeSet<String> {
    let is_key = |folder: &&Path| folder.file_name().is_some_and(|name| name.to_string_lossy().contains('='));
    let top = |file: &String| Path::new(file).ancestors().skip(1).find(|folder| !is_key(folder)).map(Path::to_owned);
    let tops: BTreeSet<PathBuf> = files.iter().filter_map(top).collect();
    let paths = tops.iter().flat_map(|top| SUMMARIES.map(|name| top.join(name)));
    let is_parquet = |path: &PathBuf| {
        let mut magic = [0; 4];
        std::fs::File::open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut magic)).is_ok()
            && magic == *b"PAR1"
    };
    let has_parquet = || files.iter().any(|file| Path::new(file).is_file() && is_parquet(&file.into()));
    paths.filter(|path| is_parquet(path) && has_parquet()).map(|path| path.to_string_lossy().into_owned()).collect()
}

/// A lock is an open file, and the usual soft limit on those is 1024. Past the hard limit, locking says so.
fn allow_open_files(locks: u64) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = (2 * locks + 64).min(maximum.unwrap_or(u64::MAX));
    if current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).ok();
    }
}

/// The dataset as a table, if writing that table back loses and changes nothing.
pub(super) fn whole_table(dataset: &Dataset, context: &Context) -> Result<Dataset> {
    let (tree, table) = (dataset.tree(), dataset.table(context)?);
    let outline = |tree: &Group| {
        let each = tree.variables.iter().map(|it| (it.name.clone(), it.data_type.to_string(), it.attributes.len()));
        each.collect::<BTreeSet<_>>()
    };
    let is_flat = tree.groups.is_empty() && tree.links.is_empty() && (tree.by_rows || tree.row_dimension().is_some());
    if !is_flat || outline(tree) != outline(table.tree()) {
        return Err(Error::refused("it is no plain table, and would be replaced by one")
            .in_file(&dataset.name)
            .help(NEW_OUTPUT));
    }
    let Some(own) = tree.row_dimension().filter(|_| !tree.by_rows) else { return Ok(table) };
    let mut named = Group { attributes: tree.attributes.clone(), ..table.tree().clone() };
    named.change_dimensions(&mut |dimension| dimension.clone_from(own));
    Ok(table.with(tabgrid_engine::View::with_tree(&table.source, "", named)?))
}
