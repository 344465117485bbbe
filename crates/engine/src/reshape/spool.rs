//! Tables made readable by regions: one pass puts their columns on a shelf, and learns their length.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use tabgrid_core::values::concat;
use tabgrid_core::{Context, Group, Part, Region, Result, Scan, Source, join_path};

use crate::{Shelf, Ticket, drive_parts};

/// Reading a region decodes whole pieces, so they are kept short.
const PIECE_ROWS: usize = 1 << 17;

struct Spool {
    inner: Arc<dyn Source>,
    tree: Group,
    shelf: Shelf,
    /// By path: the pieces of each column, in order, with their rows.
    columns: HashMap<String, Vec<(Range<u64>, Piece)>>,
}

/// Some values, or only their keys into a dictionary that stays in memory. A column's first dictionary is kept so:
/// most often it is the only one, and it then comes back whole and in its order.
#[derive(Clone)]
struct Piece {
    ticket: Ticket,
    /// An empty array with that dictionary.
    keyed_by: Option<ArrayRef>,
}

impl Piece {
    fn put(values: &ArrayRef, first: &OnceLock<ArrayRef>, shelf: &Shelf) -> Result<Self> {
        let shared = values.as_any_dictionary_opt().and_then(|own| {
            let empty = first.get_or_init(|| values.slice(0, 0));
            let (ours, theirs) = (own.values().to_data(), empty.as_any_dictionary().values().to_data());
            (ours.ptr_eq(&theirs) || ours == theirs).then(|| (make_array(own.keys().to_data()), empty.clone()))
        });
        let (keys, keyed_by) = shared.unzip();
        Ok(Self { ticket: shelf.put_array(keys.unwrap_or_else(|| values.clone()))?, keyed_by })
    }

    fn get(&self, shelf: &Shelf) -> Result<ArrayRef> {
        let stored = shelf.get_array(&self.ticket)?;
        let Some(empty) = &self.keyed_by else { return Ok(stored) };
        let data = stored.to_data().into_builder().data_type(empty.data_type().clone());
        Ok(make_array(data.child_data(empty.to_data().child_data().to_vec()).build()?))
    }
}

/// The dataset with every variable readable by regions and of known size. Tables are read once, now.
pub fn by_regions(source: &Arc<dyn Source>, context: &Context) -> Result<Arc<dyn Source>> {
    if source.tree().walk().iter().all(|(_, group)| !group.by_rows) {
        return Ok(source.clone());
    }
    let (mut tree, shelf, mut columns) =
        (source.tree().clone(), Shelf::new(context, (context.memory / 8).min(256 << 20)), HashMap::new());
    tree.visit_mut(&mut |path, table| {
        if !table.by_rows {
            return Ok(());
        }
        let (mut rows, mut pieces) = (0, vec![Vec::new(); table.variables.len()]);
        let firsts = vec![OnceLock::new(); table.variables.len()];
        let parts = source.scan(path, &Scan::all(context, table))?;
        table.variables.iter_mut().for_each(|column| (column.nullable, column.as_typed) = (false, None));
        drive_parts(
            context,
            "reading",
            parts,
            |part| shelve(part, &firsts, &shelf),
            |runs| {
                for (length, tickets) in runs {
                    for ((column, pieces), (has_nulls, ticket)) in
                        table.variables.iter_mut().zip(&mut pieces).zip(tickets)
                    {
                        column.nullable |= has_nulls;
                        pieces.push((rows..rows + length, ticket));
                    }
                    rows += length;
                }
                Ok(())
            },
        )?;
        columns.extend(table.variables.iter().map(|column| join_path(path, &column.name)).zip(pieces));
        table.set_rows(Some(rows));
        table.by_rows = false;
        Ok(())
    })?;
    Ok(Arc::new(Spool { inner: source.clone(), tree, shelf, columns }))
}

/// Some rows: how many, and for each column whether it has nulls and where it is.
type Run = (u64, Vec<(bool, Piece)>);

fn shelve(part: Part, firsts: &[OnceLock<ArrayRef>], shelf: &Shelf) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for batch in part.decode()? {
        let batch = batch?;
        for start in (0..batch.num_rows()).step_by(PIECE_ROWS) {
            let piece = batch.slice(start, PIECE_ROWS.min(batch.num_rows() - start));
            let tickets = piece
                .columns()
                .iter()
                .zip(firsts)
                .map(|(column, first)| Ok((column.logical_null_count() > 0, Piece::put(column, first, shelf)?)));
            runs.push((piece.num_rows() as u64, tickets.collect::<Result<_>>()?));
        }
    }
    Ok(runs)
}

impl Source for Spool {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let Some(pieces) = self.columns.get(path) else { return self.inner.read(path, region) };
        let wanted = &region[0];
        let touched = pieces[pieces.partition_point(|(rows, _)| rows.end <= wanted.start)..]
            .iter()
            .take_while(|(rows, _)| rows.start < wanted.end);
        let cut = |(rows, piece): &(Range<u64>, Piece)| {
            let (start, end) = (rows.start.max(wanted.start), rows.end.min(wanted.end));
            Ok(piece.get(&self.shelf)?.slice((start - rows.start) as usize, (end - start) as usize))
        };
        let arrays: Vec<ArrayRef> = touched.map(cut).collect::<Result<_>>()?;
        concat(&arrays)
    }
}
