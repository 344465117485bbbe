//! Appending to a folder of shards: one new file, or one in each hive folder that the rows belong to.

use std::path::Path;

use arrow::array::{Array, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use indexmap::{IndexMap, IndexSet};
use tabgrid_core::values::to_text;
use tabgrid_core::{Column, Context, Error, Group, Output, Part, Parts, Result, ResultExt, Scan, Source};
use tabgrid_engine::{Dataset, Query, Shelf, Target, Ticket, drive_parts, hive, named_format};
use tabgrid_storage::{TempDir, Transaction};

use super::overlap::without_overlap;
use super::table::{conform, reread};
use super::{AppendOptions, Appended};

/// The caller holds the folder's lock.
pub(super) fn append(
    query: &Query,
    input: &Dataset,
    target: &Target,
    options: &AppendOptions,
    context: &Context,
) -> Result<Appended> {
    let folder = Path::new(&target.path);
    let is_empty =
        folder.read_dir()?.flatten().all(|entry| entry.file_name().to_string_lossy().starts_with(['.', '_']));
    let open = |settled| Query::new([&target.path]).open_as(settled, &context.silent());
    let old = (!is_empty).then(|| open(false)).transpose()?;
    let known = old.as_ref().and_then(|old| old.format);
    let format = known.or(target.to.as_deref().map(named_format).transpose()?).or(input.format);
    let format = format.ok_or_else(|| Error::usage("the folder shows no format").help("name one with `--to`"))?;
    let holds = format.writer_with(&target.options)?.1;
    let (new, skipped) = match &old {
        Some(old) if !old.tree().by_rows => {
            return Err(Error::refused("it is a folder of grids, which nothing keeps in step")
                .help("write the next file into it with `tabgrid convert`"));
        }
        Some(old) => {
            let new = conform(&reread(query, input, old.tree(), &holds, context)?, old.tree(), &holds, false, context)
                .in_file(&input.name)?;
            without_overlap(
                &new,
                &|settled| Ok(if settled { open(true)?.source } else { old.source.clone() }),
                "",
                options,
                context,
            )?
        }
        None => (input.table(context)?.source, 0),
    };
    let last = old
        .as_ref()
        .and_then(|old| old.files.last())
        .map(|file| Path::new(file).strip_prefix(folder).unwrap_or(Path::new(file)));
    let keys = hive::keys_in(&last.and_then(Path::parent).unwrap_or(Path::new("")).to_string_lossy());
    let keys = keys.iter().map(|(name, _)| new.tree().position(name)).collect::<Result<Vec<_>>>()?;
    let shelf = std::sync::Arc::new(Shelf::new(context, context.memory / 4));
    let (transaction, scratch) = (Transaction::begin(folder, context)?, TempDir::create(context)?);
    let first_name = format!("part-00000.{}", format.extensions.first().unwrap_or(&format.name));
    let mut table = new.tree().clone();
    let others: Vec<usize> = (0..table.variables.len()).filter(|at| !keys.contains(at)).collect();
    table.variables = others.iter().map(|at| table.variables[*at].clone()).collect();
    let typed = (0..others.len()).filter(|at| table.variables[*at].as_typed.is_some()).map(Column::AsTyped);
    let columns: Vec<Column> = (0..others.len()).map(Column::Value).chain(typed).collect();
    let carried: Vec<Column> = columns.iter().map(|column| column.moved(|at| others[at])).collect();
    table.set_rows(None);
    let mut added = 0;
    for (subfolder, tickets) in by_folder(new.as_ref(), &keys, &carried, &shelf, context)? {
        let beside = old
            .iter()
            .flat_map(|old| &old.files)
            .map(Path::new)
            .rfind(|file| file.parent() == Some(&folder.join(&subfolder)));
        let name = beside
            .or(last)
            .and_then(Path::file_name)
            .map_or_else(|| first_name.clone(), |name| name.to_string_lossy().into_owned());
        let mut names = std::iter::successors(Some(name), |name| Some(next_name(name)))
            .map(|name| tabgrid_core::join_path(&subfolder, &name));
        let key = names.find(|key| !folder.join(key).exists()).unwrap_or_default();
        let rows = std::sync::Arc::new(Shelved {
            tree: table.clone(),
            columns: columns.clone(),
            shelf: shelf.clone(),
            tickets,
        });
        let staged = scratch.path().join("shard");
        let shard = old.as_ref().unwrap_or(input).with(rows);
        added += target
            .write_to(&shard, format, &Output { name: key.clone(), staged: Some(staged.clone()) }, context)?
            .rows
            .unwrap_or(0);
        transaction.replace_with(&key, &staged)?;
    }
    if added > 0 && folder.join("_metadata").exists() {
        transaction.remove("_metadata")?;
        context.note("`_metadata` would not list the new rows, so it is removed; readers list the folder instead");
    }
    context.check()?;
    transaction.commit()?;
    Ok(Appended { added, skipped, created: is_empty })
}

/// The next name in natural order: `part-0009.csv` gives `part-0010.csv`, and `data.csv` gives `data_1.csv`.
fn next_name(name: &str) -> String {
    let end = name[..name.rfind('.').unwrap_or(name.len())].rfind(|it: char| it.is_ascii_digit()).map(|at| at + 1);
    let start = end.map(|end| name[..end].trim_end_matches(|it: char| it.is_ascii_digit()).len());
    match start
        .zip(end)
        .and_then(|(start, end)| Some((start, end, name[start..end].parse::<u64>().ok()?.checked_add(1)?)))
    {
        Some((start, end, next)) => format!("{}{next:0width$}{}", &name[..start], &name[end..], width = end - start),
        None => name.split_once('.').map_or_else(|| format!("{name}_1"), |(stem, rest)| format!("{stem}_1.{rest}")),
    }
}

/// The `carried` columns of the rows, by the path of the hive folder that their `keys` name.
fn by_folder(
    new: &dyn Source,
    keys: &[usize],
    carried: &[Column],
    shelf: &Shelf,
    context: &Context,
) -> Result<IndexMap<String, Vec<Ticket>>> {
    let table = new.tree();
    let scan = Scan::new(context, keys.iter().copied().map(Column::Value).chain(carried.iter().copied()).collect());
    let others: Vec<usize> = (keys.len()..scan.columns.len()).collect();
    let sort = |batch: RecordBatch| {
        let mut rows: IndexMap<String, Vec<u32>> = IndexMap::new();
        for row in 0..batch.num_rows() {
            let value = |column: &arrow::array::ArrayRef| column.is_valid(row).then(|| to_text(column, row));
            let names = keys
                .iter()
                .zip(batch.columns())
                .map(|(&key, column)| hive::folder_name(&table.variables[key].name, value(column).as_deref()));
            rows.entry(names.collect::<Vec<_>>().join("/")).or_default().push(row as u32);
        }
        let values = batch.project(&others)?;
        rows.into_iter()
            .map(|(path, rows)| Ok((path, shelf.put(take_record_batch(&values, &UInt32Array::from(rows))?)?)))
            .collect::<Result<Vec<_>>>()
    };
    let mut folders: IndexMap<String, Vec<Ticket>> = IndexMap::new();
    let work = |part: Part| part.decode()?.map(|batch| sort(batch?)).collect::<Result<Vec<_>>>();
    drive_parts(context, "reading", new.scan("", &scan)?, work, |sorted| {
        sorted.into_iter().flatten().for_each(|(path, ticket)| folders.entry(path).or_default().push(ticket));
        Ok(())
    })?;
    Ok(folders)
}

/// One shard's rows.
struct Shelved {
    tree: Group,
    /// What each batch holds: every form that a writer may ask for.
    columns: Vec<Column>,
    shelf: std::sync::Arc<Shelf>,
    tickets: Vec<Ticket>,
}

impl Source for Shelved {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        let places: IndexSet<&Column> = self.columns.iter().collect();
        let wanted: Vec<usize> = scan.columns.iter().filter_map(|column| places.get_index_of(column)).collect();
        let shelf = self.shelf.clone();
        Ok(Box::new(
            self.tickets
                .clone()
                .into_iter()
                .map(move |ticket| Ok(Part::ready(vec![shelf.get(&ticket)?.project(&wanted)?]))),
        ))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_next_name_sorts_last() {
        let next = ["part-0009.csv.gz", "part.9.parquet", "data.h5"].map(super::next_name);
        assert_eq!(next, ["part-0010.csv.gz", "part.10.parquet", "data_1.h5"]);
    }
}
