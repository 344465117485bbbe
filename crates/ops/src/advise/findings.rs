//! What is poor about the way the input is stored now.

use tabgrid_core::values::type_name;
use tabgrid_core::{Context, Group, Result, size_text};
use tabgrid_engine::{Dataset, Query};

use super::access::Probe;
use super::sample::Sample;
use crate::large::shrink;

/// Below this size, a row group or chunk costs more to find than to decode.
const TINY_BYTES: u64 = 32 << 10;
/// So few tiny pieces do no harm.
const FEW: u64 = 16;
/// A read may decode this many times what better chunks would make it decode.
const TOLERABLE_WASTE: f64 = 4.0;
/// The sample that types are judged by.
const TYPES_BYTES: u64 = 4 << 20;

pub(super) fn of(dataset: &Dataset, sample: &Sample, probe: &Probe, context: &Context) -> Result<Vec<String>> {
    let tables = dataset.tree().walk().into_iter().map(|(_, table)| tiny_row_groups(table));
    let types = wide_types(&sample.reduced(TYPES_BYTES, context)?, context)?;
    Ok(tables.chain([tiny_chunks(probe), chunks_across_the_read(probe), types]).flatten().collect())
}

fn tiny_row_groups(table: &Group) -> Option<String> {
    let count = Some(table.row_groups.len() as u64).filter(|count| *count >= FEW)?;
    let rows = table.rows()? / count;
    let column_bytes =
        table.variables.iter().map(|it| it.value_bytes()).sum::<u64>() / table.variables.len().max(1) as u64;
    (rows.saturating_mul(column_bytes) < TINY_BYTES).then(|| {
        format!("Its {count} row groups are tiny, at {rows} rows on average. `convert --in-place` merges them.")
    })
}

fn tiny_chunks(probe: &Probe) -> Option<String> {
    let (path, main) = probe.main.as_ref()?;
    let cells = main.layout.chunks.as_ref()?.iter().product::<u64>().max(1);
    let bytes = cells.saturating_mul(main.value_bytes());
    (bytes < TINY_BYTES && main.cells() / cells >= FEW).then(|| {
        format!(
            "The chunks of `{path}` are tiny, at {} each. Larger ones compress better and read faster.",
            size_text(bytes)
        )
    })
}

fn chunks_across_the_read(probe: &Probe) -> Option<String> {
    let ((path, main), better) = (probe.main.as_ref()?, probe.chunks()?);
    let (shape, chunks) = (main.shape(), main.layout.chunks.as_ref()?);
    let (now, then) = (probe.decoded_cells(&shape, chunks), probe.decoded_cells(&shape, &better));
    let size = |cells: f64| size_text((cells * main.value_bytes() as f64) as u64);
    (now > TOLERABLE_WASTE * then).then(|| {
        format!(
            "The chunks of `{path}` ({}) lie across the read: {} decodes {}, and with chunks {} only {}.",
            probe.spelled(chunks),
            probe.description(),
            size(now),
            probe.spelled(&better),
            size(then)
        )
    })
}

fn wide_types(sample: &Sample, context: &Context) -> Result<Option<String>> {
    const NAMED: usize = 6;
    let shrunk = shrink(&Query::of(sample.source()), None, context)?;
    let (before, after) = shrunk.bytes();
    let narrowed = shrunk.variables.iter().filter(|it| it.after != it.before);
    let mut names: Vec<String> = narrowed.map(|it| format!("`{}` to {}", it.path, type_name(&it.after))).collect();
    if names.len() > NAMED {
        names.splice(NAMED.., [format!("{} more", names.len() - NAMED)]);
    }
    let saved = 100 * before.saturating_sub(after) / before.max(1);
    let basis = if sample.scale() > 1.0 { "Going by the sample, " } else { "" };
    Ok((saved >= 10)
        .then(|| format!("{basis}`shrink` would save {saved}% of the memory by narrowing {}.", names.join(", "))))
}
