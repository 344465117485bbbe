//! What all shards of a table have in common: its columns, in the form that their writer takes.

use std::sync::Arc;

use parking_lot::Mutex;
use tabgrid_core::{Batches, Column, Context, Error, Group, Output, Part, Parts, Result, Source};
use tabgrid_engine::{Dataset, Target};
use tabgrid_storage::TempDir;

use crate::large::columns::leading;
use crate::large::flow::{computed, with_rows};

pub(in crate::large) struct Mould {
    pub tree: Group,
    /// What the writer will ask for.
    pub columns: Vec<Column>,
    has_records: bool,
}

impl Mould {
    /// Begins to write the table, as far as the writer's request for rows. What it refuses, it refuses now.
    pub fn of(table: &Dataset, target: &Target, context: &Context) -> Result<Self> {
        let (tree, has_records) = (with_rows(table.tree(), None), table.source.has_records(""));
        let asked = Arc::new(Mutex::new(None));
        let record = asked.clone();
        let source = computed(tree.clone(), has_records, move |_, scan| {
            *record.lock() = Some(scan.columns.clone());
            Err(Error::usage("only the request was wanted"))
        });
        let folder = TempDir::create(context)?;
        let output = Output { name: "shard".into(), staged: Some(folder.path().join("shard")) };
        let outcome = target.write_to(&table.with(source), target.format(None)?, &output, &context.silent());
        let columns = asked.lock().take().map_or_else(|| outcome.map(|_| Vec::new()), Ok)?;
        Ok(Self { tree, columns, has_records })
    }

    /// A table of these batches, which start with the mould's columns. It can be read once.
    pub fn filled(&self, batches: Batches) -> Arc<dyn Source> {
        self.filled_as(self.tree.clone(), batches)
    }

    /// As [`filled`](Self::filled), under a tree with other attributes.
    pub fn filled_as(&self, tree: Group, batches: Batches) -> Arc<dyn Source> {
        let (table, columns, batches) = (tree.clone(), self.columns.clone(), Mutex::new(Some(batches)));
        computed(tree, self.has_records, move |_, scan| {
            let unplanned =
                || Error::refused("the files do not all take their rows in one form").help("write a new output");
            let batches = batches.lock().take().filter(|_| scan.columns == columns).ok_or_else(unplanned)?;
            let schema = scan.schema(&table);
            Ok(Box::new(batches.map(move |batch| Ok(Part::ready(vec![leading(&batch?, &schema)?])))) as Parts)
        })
    }
}
