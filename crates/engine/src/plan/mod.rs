//! Cuts a variable into parts that cover whole write units and decode each read unit once.
//!
//! Where the two kinds of unit line up within the size of a part, parts are read directly. Where they do not,
//! as from maps to time series, blocks are [restaged](restage). That is all that rechunking is.

mod restage;

use tabgrid_core::{Context, Variable};

pub(crate) use self::restage::Restaged;

/// In a layout's details: the bytes decoded to read one chunk, where a selection has cut the chunk down.
pub(crate) const CHUNK_COST: &str = "tabgrid:chunk_cost";
/// A part of this size is decoded and encoded while it is still in the cache.
const CACHED_BYTES: u64 = 1 << 20;

/// `unit` repeated, along the last dimensions first, until it has about `cells` cells or covers `shape`.
pub fn grow_block(unit: &[u64], shape: &[u64], cells: u64) -> Vec<u64> {
    let mut block: Vec<u64> = unit.iter().zip(shape).map(|(&unit, &size)| unit.min(size).max(1)).collect();
    for axis in (0..block.len()).rev() {
        let (needed, room) = (shape[axis].div_ceil(block[axis]).max(1), (cells / block.iter().product::<u64>()).max(1));
        // Equal steps leave no sliver at the end.
        block[axis] = (block[axis] * needed.div_ceil(needed.div_ceil(room))).min(shape[axis].max(1));
        if room < needed {
            break;
        }
    }
    block
}

/// The bytes that reading one cell costs, on average.
fn cell_cost(variable: &Variable) -> u64 {
    let chunk_cells = variable.layout.chunks.iter().flatten().product::<u64>().max(1);
    let cost = variable.layout.details.parse::<u64>(CHUNK_COST).ok().flatten();
    cost.map_or(0, |cost| cost / chunk_cells).max(variable.value_bytes())
}

fn read_unit(variable: &Variable) -> Vec<u64> {
    let shape = variable.shape();
    grow_block(variable.layout.chunks.as_ref().unwrap_or(&vec![1; shape.len()]), &shape, 1)
}

/// The shape of the parts in which a variable is best read when the order does not matter.
pub fn read_block(variable: &Variable, context: &Context) -> Vec<u64> {
    grow_block(&read_unit(variable), &variable.shape(), CACHED_BYTES.min(context.part_bytes()) / cell_cost(variable))
}

/// How one variable is copied.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    pub part: Vec<u64>,
    /// The blocks to restage, each a whole number of parts.
    pub block: Option<Vec<u64>>,
}

/// Plans for a sink with this write `unit`. With none, parts follow each other in C order.
/// A part has at most about `bytes` bytes, where the units allow.
pub(crate) fn plan(variable: &Variable, unit: Option<&[u64]>, bytes: Option<u64>, context: &Context) -> Plan {
    let (shape, read) = (variable.shape(), read_unit(variable));
    let write = grow_block(unit.unwrap_or(&vec![1; shape.len()]), &shape, 1);
    let mut aligned: Vec<u64> =
        (0..shape.len()).map(|axis| common_step(read[axis], write[axis]).min(shape[axis].max(1))).collect();
    if let Some(first) = aligned.iter().position(|&step| step > 1).filter(|_| unit.is_none()) {
        aligned[first + 1..].copy_from_slice(&shape[first + 1..]);
    }
    // Reading a narrow box from a contiguous array takes many small reads, so its parts are wider.
    let usual = bytes
        .unwrap_or(if variable.layout.chunks.is_some() { CACHED_BYTES } else { 4 * CACHED_BYTES })
        .min(context.part_bytes());
    let (cells, value_bytes) = (|block: &[u64]| block.iter().product::<u64>(), variable.value_bytes());
    let cost = cell_cost(variable);
    let fair_share = (variable.cells().saturating_mul(cost) / (2 * context.threads as u64)).max(usual);
    let direct =
        cells(&aligned) * value_bytes <= context.part_bytes() && cells(&aligned).saturating_mul(cost) <= fair_share;
    let has_chunks = cells(&read) > 1 || cost > value_bytes;
    let can_be_restaged = has_chunks && !(aligned == write && cells(&write) / cells(&read) < 2);
    if direct || !can_be_restaged {
        return Plan { part: grow_block(&aligned, &shape, usual / cost), block: None };
    }
    let block = grow_block(&aligned, &shape, (context.memory / 3).min(32 << 20) / value_bytes);
    let part_bytes = if cells(&block) * value_bytes > context.memory / 3 { context.part_bytes() } else { usual };
    Plan { part: grow_block(&write, &block, part_bytes / value_bytes), block: Some(block) }
}

/// A multiple of `write` that is also one of `read`, or else long enough that few reads are cut.
fn common_step(read: u64, write: u64) -> u64 {
    let (mut divisor, mut rest) = (read, write);
    while rest > 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    (read / divisor).min((8 * read).div_ceil(write)) * write
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::DataType;
    use tabgrid_core::Dimension;

    use super::*;

    fn planned(read: [u64; 3], write: Option<&[u64]>) -> Plan {
        let mut variable = Variable::new("v", DataType::Float32, [1000, 200, 400].map(Dimension::anonymous).into());
        variable.layout.chunks = Some(read.into());
        plan(&variable, write, None, &Context { threads: 2, ..Context::with_memory(2 << 30) })
    }

    #[test]
    fn units_that_line_up_are_read_directly() {
        assert_eq!(planned([1, 200, 400], Some(&[10, 100, 100])), Plan { part: vec![10, 200, 400], block: None });
        assert_eq!(planned([10, 100, 100], None), Plan { part: vec![10, 200, 400], block: None });
    }

    #[test]
    fn a_common_step_is_found_at_once_for_any_size_of_chunk() {
        let steps = [(4, 6), (1 << 40, 1), (101, 100)].map(|(read, write)| common_step(read, write));
        assert_eq!(steps, [12, 1 << 40, 900]);
    }

    #[test]
    fn a_series_cut_from_many_maps_is_read_on_all_cores() {
        let mut series = Variable::new("v", DataType::Float32, vec![Dimension::anonymous(1000)]);
        series.layout.chunks = Some(vec![1]);
        series.layout.details.set(CHUNK_COST, 320_000);
        let context = Context { threads: 2, ..Context::with_memory(2 << 30) };
        assert_eq!(plan(&series, Some(&[1024]), None, &context), Plan { part: vec![1000], block: Some(vec![1000]) });
        assert_eq!(read_block(&series, &context), [3]);
    }

    #[test]
    fn maps_become_series_through_one_restaged_block() {
        assert_eq!(
            planned([1, 200, 400], Some(&[1000, 10, 10])),
            Plan { part: vec![1000, 10, 20], block: Some(vec![1000, 200, 400]) }
        );
    }
}
