//! A caller's own function over the parts of a table, or over each pair of them, on all cores.

use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use tabgrid_core::values::{batch_bytes, cast_exact};
use tabgrid_core::{Context, Error, Group, Part, Parts, Result, ResultExt, Scan, Source, Variable, batch_of};
use tabgrid_engine::{Dataset, Query, Shelf, Written, drive_parts};

use super::Destination;
use super::columns::concatenated;
use super::flow::{computed, mapped, with_rows};
use super::rewrite::{Rewrite, whole_table};
use super::split::{Dealer, Limit};

/// How much of a table one call gets. The last part takes the remainder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartSize {
    Rows(u64),
    /// About so many bytes in memory.
    Bytes(u64),
}

/// Which pairs of different parts [`map_pairs`] visits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pairs {
    /// Each pair once, the earlier part first.
    #[default]
    Unordered,
    /// Each pair both ways round.
    Ordered,
}

/// Writes what `function` makes of each part, in the order of the parts.
///
/// The first result decides the columns; later ones are converted to its types without loss, or refused. A table
/// with no rows is one empty part. In place over several files, each is cut into parts on its own.
pub fn map_parts(
    query: &Query,
    to: &Destination,
    size: PartSize,
    function: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
    context: &Context,
) -> Result<Vec<Written>> {
    let function = Arc::new(function);
    let operate = |table: &Dataset| {
        let function = function.clone();
        result_of(table, mapped(cut(table, size, context)?, move |part| function(part)))
    };
    let each_file = |files: &mut Rewrite<'_>| {
        files.files.clone().into_iter().try_for_each(|file| {
            let table = whole_table(&files.query_of(&[file]).open(context)?, context)?;
            files.replace(&operate(&table)?)
        })
    };
    // With the types settled, no part is given to the function twice.
    to.write(query, context, |_, _| operate(&to.table(query, true, context)?), each_file)
}

/// Writes what `function` makes of each pair of parts, ordered by the first part and then by the second.
///
/// The input is read once, and its parts wait in memory or on disk. A table of only one part has no pairs, and
/// is refused. Results are treated as by [`map_parts`]. In place, the input must be one file.
pub fn map_pairs(
    query: &Query,
    to: &Destination,
    size: PartSize,
    pairs: Pairs,
    function: impl Fn(&RecordBatch, &RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
    context: &Context,
) -> Result<Vec<Written>> {
    let function = Arc::new(function);
    let operate = |_, _: &_| {
        let (table, shelf, mut parts) =
            (to.table(query, true, context)?, Shelf::new(context, context.memory / 4), Vec::new());
        let shelve = |part: Part| Ok((part.bytes, shelf.put(concatenated(part.collect()?)?)?));
        drive_parts(context, "reading", cut(&table, size, context)?, shelve, |part| {
            parts.push(part);
            Ok(())
        })?;
        let count = parts.len();
        if count < 2 {
            return Err(Error::refused("it makes only one part, and so no pair")
                .in_file(&table.name)
                .help("choose smaller parts"));
        }
        let total = (count * (count - 1) / if pairs == Pairs::Ordered { 1 } else { 2 }) as u64;
        let is_wanted = move |&(a, b): &(usize, usize)| a < b || (a > b && pairs == Pairs::Ordered);
        let all = (0..count).flat_map(move |a| (0..count).map(move |b| (a, b))).filter(is_wanted);
        let shared = Arc::new((shelf, parts, function.clone()));
        let results = all.map(move |(a, b)| {
            let (shared, bytes) = (shared.clone(), shared.1[a].0 + shared.1[b].0);
            let call = move || {
                let (shelf, parts, function) = &*shared;
                function(&shelf.get(&parts[a].1)?, &shelf.get(&parts[b].1)?)
            };
            Ok(Part::single(bytes, call).with_share(1, total))
        });
        result_of(&table, Box::new(results))
    };
    let refuse = |_: &mut Rewrite<'_>| {
        Err(Error::usage("the results of pairs belong to no one file").help("write a new output"))
    };
    to.write(query, context, operate, refuse)
}

/// One or more parts of one batch each.
fn cut(table: &Dataset, size: PartSize, context: &Context) -> Result<Parts> {
    if matches!(size, PartSize::Rows(0) | PartSize::Bytes(0)) {
        return Err(Error::usage("the size of a part must be above 0"));
    }
    let scan = Scan { part_bytes: context.part_bytes() / 2, ..Scan::all(context, table.tree()) };
    let dealer = Dealer::new(table.source.scan("", &scan)?, None, &context.silent())?;
    let mut empty = Some(RecordBatch::new_empty(scan.schema(table.tree())));
    let mut next_part = move || {
        let mut dealer = dealer.lock();
        let (mut batches, mut bytes) = (Vec::new(), 0);
        match size {
            PartSize::Rows(rows) => {
                dealer.begin(Limit::Rows(rows));
                batches = dealer.gather(u64::MAX)?.0;
            }
            PartSize::Bytes(most) => {
                while let Some(row_bytes) = dealer.row_bytes()?.filter(|row| bytes == 0 || bytes + row <= most) {
                    dealer.begin(Limit::Rows(((most - bytes) / row_bytes).max(1)));
                    batches.extend(dealer.next_rows()?.inspect(|batch| bytes += row_bytes * batch.num_rows() as u64));
                }
            }
        }
        let only = empty.take().filter(|_| batches.is_empty());
        batches.extend(only);
        let (bytes, total) = (batches.iter().map(batch_bytes).sum(), dealer.total_bytes.unwrap_or(u64::MAX));
        Ok((!batches.is_empty()).then(|| Part::single(bytes, || concatenated(batches)).with_share(bytes, total)))
    };
    Ok(Box::new(std::iter::from_fn(move || next_part().transpose())))
}

/// The results as a table. Columns that keep their name and type keep their attributes too.
fn result_of(input: &Dataset, mut results: Parts) -> Result<Dataset> {
    let head = results.next().ok_or_else(|| Error::usage("there is nothing to write"))??;
    let (share, first) = (head.share, concatenated(head.collect()?)?);
    let mut tree = Group::from_schema(first.schema_ref(), None);
    for column in &mut tree.variables {
        let same = input.tree().find_variable(&column.name).filter(|it| it.data_type == column.data_type);
        let attributes = std::mem::take(&mut column.attributes);
        let dimensions = column.dimensions.clone();
        *column = Variable { dimensions, nullable: true, as_typed: None, ..same.unwrap_or(column).clone() };
        column.attributes.extend(attributes);
    }
    tree.attributes = input.tree().attributes.clone().into_iter().chain(tree.attributes).collect();
    let (model, mut first) = (first.schema(), Part::ready(vec![first]));
    first.share = share;
    let (table, results) = (with_rows(&tree, None), Mutex::new(Some(std::iter::once(Ok(first)).chain(results))));
    let source: Arc<dyn Source> = computed(table.clone(), false, move |_, scan| {
        let results = results.lock().take().ok_or_else(|| Error::usage("the results can be read only once"))?;
        let (schema, model, columns) = (scan.schema(&table), model.clone(), scan.columns.clone());
        Ok(mapped(Box::new(results), move |batch| {
            if !batch.schema_ref().fields().iter().map(|it| it.name()).eq(model.fields().iter().map(|it| it.name())) {
                return Err(Error::refused("the function gave other columns than for the first part"));
            }
            let wanted = columns.iter().filter_map(|column| column.position()).zip(schema.fields());
            let each =
                wanted.map(|(at, field)| cast_exact(batch.column(at), field.data_type()).in_variable(field.name()));
            batch_of(&schema, each.collect::<Result<_>>()?, batch.num_rows())
        }))
    });
    Ok(input.with(source))
}
