//! Running a source's parts through the pipeline.

use arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use tabgrid_core::pipeline::{self, Stream};
use tabgrid_core::values::concat;
use tabgrid_core::{Column, Context, Part, Parts, Region, Result, Scan, Source, assemble};

use crate::plan::read_block;

/// Runs `work` on every part and `commit` on the results in order, under a progress report named `label`.
pub fn drive_parts<U: Send>(
    context: &Context,
    label: &str,
    parts: Parts,
    work: impl Fn(Part) -> Result<U> + Sync,
    mut commit: impl FnMut(U) -> Result<()> + Send,
) -> Result<()> {
    let mut parts = parts.peekable();
    let first = parts.peek().and_then(|part| part.as_ref().ok()).filter(|part| part.share > 0.0);
    let total = first.map(|part| part.bytes as f64 / part.share);
    // A first part with a small share is not the only one. An empty task tells the pipeline so, which would otherwise
    // draw the second part before it starts on the first. From a packed file that takes long.
    let has_more = first.is_some_and(|part| part.share < 0.5);
    let tasks = has_more.then_some(Ok(None)).into_iter().chain(parts.map(|part| part.map(Some)));
    let weighed = |part: Part| {
        let weight = total.map_or(part.bytes, |total| (total * part.share) as u64);
        Ok((weight, work(part)?))
    };
    context.pass(label, total.map(|total| total as u64), || {
        pipeline::run(
            context,
            tasks,
            |task| task.map(weighed).transpose(),
            |done| {
                let Some((weight, result)) = done else { return Ok(()) };
                context.advance(weight);
                commit(result)
            },
        )
    })
}

/// The batches of the parts in order, decoded ahead on all cores, for a consumer that pulls.
pub fn batches_in_order(
    context: &Context,
    parts: Parts,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
    Ok(Stream::map(context, parts, Part::collect)?.flat_map(|batches| match batches {
        Ok(batches) => batches.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}

/// The number of rows of the table at `group`, by a pass over it where its tree does not say.
pub fn count_rows(source: &dyn Source, group: &str, context: &Context) -> Result<u64> {
    if let Some(rows) = source.tree().group(group)?.rows() {
        return Ok(rows);
    }
    let mut total = 0;
    let count = |part: Part| match part.rows {
        Some(rows) => Ok(rows),
        None => part.decode()?.map(|batch| Ok(batch?.num_rows() as u64)).sum(),
    };
    drive_parts(context, "counting rows", source.scan(group, &Scan::new(context, Vec::new()))?, count, |rows| {
        total += rows;
        Ok(())
    })?;
    Ok(total)
}

/// All values of the variable or column at `path`, in memory.
pub fn read_all(source: &dyn Source, path: &str, context: &Context) -> Result<ArrayRef> {
    let (tree, context) = (source.tree(), context.silent());
    let variable = tree.variable(path)?;
    let in_table = tree.locate(path).filter(|(group, _)| tree.group(group).is_ok_and(|group| group.by_rows));
    let Some((group, position)) = in_table else { return read_region(source, path, &variable.region(), &context) };
    let mut pieces = vec![new_empty_array(&variable.data_type)];
    let parts = source.scan(group, &Scan::new(&context, vec![Column::Value(position)]))?;
    drive_parts(&context, "reading", parts, Part::collect, |batches| {
        pieces.extend(batches.iter().map(|batch| batch.column(0).clone()));
        Ok(())
    })?;
    concat(&pieces)
}

/// One region of a variable that is read by regions, decoded on all cores.
pub fn read_region(source: &dyn Source, path: &str, region: &Region, context: &Context) -> Result<ArrayRef> {
    let variable = source.tree().variable(path)?;
    if region.cells() == 0 {
        return Ok(new_empty_array(&variable.data_type));
    }
    let tiles = region.tiles(&read_block(variable, context));
    if tiles.len() == 1 {
        return source.read(path, region);
    }
    assemble(region, &pipeline::map(context, tiles, |tile| source.read(path, &tile).map(|values| (tile, values)))?)
}
