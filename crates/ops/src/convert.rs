//! Copies a dataset into any format.

use std::path::Path;

use tabgrid_core::{Context, Error, Result, ResultExt};
use tabgrid_engine::{Query, Target, Written};
use tabgrid_storage::Lock;

/// Writes what `query` selects to `target`.
pub fn convert(query: &Query, target: &Target, context: &Context) -> Result<Written> {
    let to_table =
        target.format(None).is_ok_and(|format| format.writer.is_some_and(|(_, holds)| holds.holds_only_tables()));
    // Decoding each file before they are joined lets files of different packing make one table.
    let query = if to_table { query.decoding() } else { query.clone() };
    if target.path == "-" {
        return target.write(&query.open(context)?, context);
    }
    query.run(context, |dataset| target.write(dataset, context))
}

/// Rewrites the query's one file in its own format, with the layout of `target`, whose path is ignored.
/// Small row groups are merged. Other writers wait meanwhile.
pub fn convert_in_place(query: &Query, target: &Target, context: &Context) -> Result<Written> {
    let [path] = &query.inputs[..] else {
        return Err(Error::usage("`--in-place` takes one file").help("name an output to make one file of several"));
    };
    let _lock = Path::new(path).exists().then(|| Lock::acquire(Path::new(path), context)).transpose().in_file(path)?;
    query.check_in_place(context)?;
    query.run(context, |dataset| target.in_place_of(dataset)?.write(dataset, context))
}
