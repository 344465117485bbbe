//! Where the result of an operation goes.

use std::sync::Arc;

use tabgrid_core::{Context, Result, Source};
use tabgrid_engine::{Dataset, Query, Target, Written};

use super::rewrite::{self, Rewrite};

/// A new output, or the inputs themselves.
#[derive(Clone, Debug)]
pub enum Destination {
    New(Target),
    /// Each input keeps its place and format; of the target, only the layout counts. All change, or none.
    InPlace(Target),
}

impl From<Target> for Destination {
    fn from(target: Target) -> Self {
        Self::New(target)
    }
}

/// Runs `job` with whether the types of text must be settled, which they must for an output that cannot start again.
pub(super) fn restarting<T>(target: &Target, mut job: impl FnMut(bool) -> Result<T>) -> Result<T> {
    if target.path == "-" { job(true) } else { tabgrid_engine::with_settled_types(job) }
}

impl Destination {
    /// Writes what `operate` makes of the whole input, or has `rewrite_files` replace several files in place.
    pub(super) fn write(
        &self,
        query: &Query,
        context: &Context,
        mut operate: impl FnMut(bool, &Target) -> Result<Dataset>,
        rewrite_files: impl FnOnce(&mut Rewrite<'_>) -> Result<()>,
    ) -> Result<Vec<Written>> {
        match self {
            Self::New(target) => {
                restarting(target, |settled| Ok(vec![target.write(&operate(settled, target)?, context)?]))
            }
            Self::InPlace(layout) => {
                let mut rewrite = Rewrite::begin(query, layout, context)?;
                if rewrite.is_one_file() {
                    return tabgrid_engine::with_settled_types(|settled| {
                        let result = operate(settled, layout)?;
                        Ok(vec![layout.in_place_of(&result)?.write(&result, context)?])
                    });
                }
                rewrite_files(&mut rewrite)?;
                rewrite.commit()
            }
        }
    }

    /// The input as one table. In place, it must be one already.
    pub(super) fn table(&self, query: &Query, settled: bool, context: &Context) -> Result<Dataset> {
        let dataset = query.open_as(settled, context)?;
        match self {
            Self::New(_) => dataset.table(context),
            Self::InPlace(_) => rewrite::whole_table(&dataset, context),
        }
    }

    /// As [`write`](Self::write), for an operation on the input as one table.
    pub(super) fn write_table(
        &self,
        query: &Query,
        context: &Context,
        mut operate: impl FnMut(&Dataset) -> Result<Arc<dyn Source>>,
        rewrite_files: impl FnOnce(&mut Rewrite<'_>) -> Result<()>,
    ) -> Result<Vec<Written>> {
        let on_table = |settled, _: &Target| {
            let table = self.table(query, settled, context)?;
            Ok(table.with(operate(&table).map_err(|error| error.in_file(&table.name))?))
        };
        self.write(query, context, on_table, rewrite_files)
    }
}
