//! Shards as the nested groups of one file. The tree has to be known first, so the rows wait on a shelf.

use std::collections::HashMap;
use std::sync::Arc;

use tabgrid_core::values::batch_bytes;
use tabgrid_core::{Context, Error, Group, Part, Parts, Result, batch_of};
use tabgrid_engine::{Dataset, Shelf, Target, Ticket};

use super::{Sharded, Shards, SplitBy, numbered, without_rows};
use crate::large::flow::{computed, with_rows};

struct Shard {
    /// The names of its groups, from the outside in.
    names: Vec<String>,
    rows: u64,
    /// With their sizes.
    pieces: Vec<(Ticket, u64)>,
}

pub(super) fn write(table: &Dataset, target: &Target, by: &SplitBy, context: &Context) -> Result<Sharded> {
    if matches!(by, SplitBy::Size(_)) {
        return Err(
            Error::usage("`--size` is the size of a file, and groups have none").help("use `--rows`, or name a folder")
        );
    }
    // An output that is in the way is refused before any work.
    drop(target.stage(table, context)?);
    let (shards, shelf) = (Shards::new(table, target, by, context)?, Arc::new(Shelf::new(context, context.memory / 8)));
    let total = shards.dealer.lock().total_bytes;
    let all = context.pass("splitting", total, || shelve(&shards, &shelf))?;
    let (count, rows) = (all.len() as u64, all.iter().map(|shard| shard.rows).sum());
    if count == 0 {
        return Ok(Sharded { written: target.write(&without_rows(table), context)?, shards: 0 });
    }
    let columns = Group { attributes: Default::default(), ..shards.mould.tree };
    let (mut tree, mut pieces) =
        (Group { attributes: table.tree().attributes.clone(), ..Group::default() }, HashMap::new());
    for (number, mut shard) in (0..).zip(all) {
        let name = shard.names.pop().unwrap_or_else(|| numbered(number, count));
        let parent = shard.names.join("/");
        pieces.insert(tabgrid_core::join_path(&parent, &name), shard.pieces);
        tree.make_group(&parent).groups.push(Group { name, ..with_rows(&columns, Some(shard.rows)) });
    }
    let variables = columns.variables.len();
    let source = computed(tree, false, move |group, scan| {
        let (schema, wanted) = (scan.schema(&columns), scan.columns.clone());
        let shelf = shelf.clone();
        Ok(Box::new(pieces.get(group).cloned().into_iter().flatten().map(move |(ticket, bytes)| {
            let (shelf, schema, wanted) = (shelf.clone(), schema.clone(), wanted.clone());
            Ok(Part::single(bytes, move || {
                let batch = shelf.get(&ticket)?;
                let own = wanted.iter().filter_map(|column| Some(batch.column(column.position()?).clone()));
                batch_of(&schema, own.collect(), batch.num_rows())
            }))
        })) as Parts)
    });
    let written = target.write(&table.with(source), context)?;
    Ok(Sharded { written: tabgrid_engine::Written { rows: Some(rows), variables, ..written }, shards: count })
}

fn shelve(shards: &Shards, shelf: &Shelf) -> Result<Vec<Shard>> {
    let mut all = Vec::new();
    while let Some(names) = shards.begin()? {
        let (mut shard, mut dealer) = (Shard { names, rows: 0, pieces: Vec::new() }, shards.dealer.lock());
        while let Some(batch) = dealer.next_rows()? {
            let bytes = batch_bytes(&batch);
            shard.rows += batch.num_rows() as u64;
            shard.pieces.push((shelf.put(batch)?, bytes));
        }
        all.push(shard);
    }
    Ok(all)
}
