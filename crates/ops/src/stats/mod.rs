//! Count, nulls, minimum, maximum, mean and standard deviation of each variable, in one pass.

mod moments;
mod summary;

use arrow::array::{Array, ArrayRef, BooleanArray};
use indexmap::IndexMap;
use serde_json::Value;
pub use summary::Stats;
use summary::{Summary, extremes_of};
use tabgrid_core::values::to_json;
use tabgrid_core::{Context, Error, Group, Part, Result, ResultExt, Scan, Source, Statistics, join_path, pipeline};
use tabgrid_engine::{Dataset, Query, drive_parts, read_block};

/// Parts this small are summed while they are still in the cache.
const PART_BYTES: u64 = 8 << 20;

/// The statistics of each variable's decoded values, by path.
pub fn stats(query: &Query, context: &Context) -> Result<IndexMap<String, Stats>> {
    query.decoding().run(context, |dataset| {
        let source = dataset.decoded()?.source;
        let mut summaries: IndexMap<String, Summary> =
            source.tree().all_variables().into_iter().map(|(path, _)| (path, Summary::default())).collect();
        for (path, table) in source.tree().walk().into_iter().filter(|(_, group)| group.by_rows) {
            let names = table.variables.iter().map(|column| join_path(&path, &column.name));
            summaries.extend(names.zip(of_table(source.as_ref(), &path, table, context)?));
        }
        of_grids(source.as_ref(), &mut summaries, context)?;
        summaries.into_iter().map(|(path, summary)| Ok((path, summary.finish()?))).collect()
    })
}

fn of_table(source: &dyn Source, path: &str, table: &Group, context: &Context) -> Result<Vec<Summary>> {
    let empty = || vec![Summary::default(); table.variables.len()];
    let work = |part: Part| {
        let mut summaries = empty();
        for batch in part.decode()? {
            summaries
                .iter_mut()
                .zip(batch?.columns())
                .try_for_each(|(summary, column)| summary.merge(Summary::of(column)?))?;
        }
        Ok(summaries)
    };
    let (mut all, mut scan) = (empty(), Scan::all(context, table));
    if table.row_groups.is_empty() {
        scan.part_bytes = scan.part_bytes.min(PART_BYTES);
    }
    drive_parts(context, "reading", source.scan(path, &scan)?, work, |part: Vec<Summary>| {
        all.iter_mut().zip(part).try_for_each(|(all, part)| all.merge(part))
    })?;
    Ok(all)
}

fn of_grids(source: &dyn Source, summaries: &mut IndexMap<String, Summary>, context: &Context) -> Result<()> {
    let variables = source.tree().grid_variables();
    let total = variables.iter().map(|(_, it)| it.cells() * it.value_bytes()).sum();
    let parts = variables.iter().flat_map(|(path, it)| {
        it.region().tiles(&read_block(it, context)).map(move |tile| Ok((path, it.value_bytes(), tile)))
    });
    context.pass("reading", Some(total), || {
        let work = |(path, bytes, tile): (_, u64, tabgrid_core::Region)| {
            Ok((path, bytes * tile.cells(), Summary::of(&source.read(String::as_str(path), &tile)?)?))
        };
        pipeline::run(context, parts, work, |(path, bytes, summary)| {
            context.advance(bytes);
            summaries[path].merge(summary)
        })
    })
}

/// Count, nulls, minimum and maximum from the statistics that the file stores, without reading a value.
pub fn stats_from_metadata(query: &Query, context: &Context) -> Result<IndexMap<String, Stats>> {
    let dataset: Dataset = query.open_as(false, context)?;
    let mut all = IndexMap::new();
    for (path, table) in dataset.tree().walk().into_iter().filter(|(_, group)| !group.variables.is_empty()) {
        if table.row_groups.is_empty() && table.rows() != Some(0) {
            return Err(Error::refused("it stores no statistics for these rows")
                .in_file(&dataset.name)
                .help("drop `--from-metadata` to compute them"));
        }
        for (position, column) in table.variables.iter().enumerate() {
            let stored = dataset.source.statistics(&path, position)?;
            all.insert(join_path(&path, &column.name), of_stored(table, stored).in_variable(&column.name)?);
        }
    }
    Ok(all)
}

fn of_stored(table: &Group, stored: Option<Statistics>) -> Result<Stats> {
    let mut stats =
        Stats { count: None, nulls: None, min: Value::Null, max: Value::Null, mean: Value::Null, std: None };
    let Some(stored) = stored else { return Ok(stats) };
    let missing: Vec<Option<u64>> =
        stored.nulls.iter().zip(&stored.nans).map(|(nulls, nans)| Some(nulls? + nans.unwrap_or(0))).collect();
    stats.nulls = missing.iter().copied().sum();
    stats.count = stats.nulls.zip(table.rows()).map(|(nulls, rows)| rows.saturating_sub(nulls));
    let bound = |bounds: &ArrayRef, exact: &BooleanArray, end: usize| {
        let has_values = |at: &usize| missing[*at] != Some(table.row_groups[*at].rows);
        let Some(extreme) =
            extremes_of(bounds)?.filter(|_| (0..missing.len()).filter(has_values).all(|at| bounds.is_valid(at)))
        else {
            return Ok(Value::Null);
        };
        let is_a_value = |at: usize| exact.is_valid(at) && exact.value(at) && *bounds.slice(at, 1) == *extreme[end];
        Ok::<_, Error>(
            Some(to_json(&extreme[end], 0))
                .filter(|value| {
                    (0..bounds.len()).any(is_a_value) && (*value != "NaN" || !bounds.data_type().is_floating())
                })
                .unwrap_or_default(),
        )
    };
    Ok(Stats {
        min: bound(&stored.min, &stored.min_exact, 0)?,
        max: bound(&stored.max, &stored.max_exact, 1)?,
        ..stats
    })
}
