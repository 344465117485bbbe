//! Feeding a sink by regions. The parts of consecutive variables share one run of the pipeline.

use tabgrid_core::{Commit, Context, Region, Result, ResultExt, Sink, Source, Variable, pipeline};

use crate::plan::{Restaged, plan};

/// Copying chunks of this size in all, as they are stored, takes about as long as starting a thread.
const LONE_BYTES: u64 = 1 << 20;

/// Where one variable of a source goes in a sink.
#[derive(Clone, Debug)]
pub struct Placement {
    pub from: String,
    pub to: String,
    /// The index in the sink's variable of the source's first cell.
    pub offset: Vec<u64>,
}

/// One variable on its way.
struct Copy<'a> {
    placement: &'a Placement,
    variable: &'a Variable,
    /// How the sink stores it, if its stored chunks may be taken as they are.
    alike: Option<&'a Variable>,
    part: Vec<u64>,
}

impl Copy<'_> {
    fn in_sink(&self, region: &Region) -> Region {
        region.moved_by(&self.placement.offset)
    }

    fn in_source(&self, region: &Region) -> Region {
        region.counted_from(&self.placement.offset)
    }

    /// The size of the chunks that it reaches, if it may be a mere copy of chunks that are known to be at hand.
    fn copied_bytes(&self) -> Option<u64> {
        let chunk = self.variable.layout.stored_bytes.and(self.alike)?.layout.chunks.as_ref()?;
        let chunks = self.in_sink(&self.variable.region()).blocks(chunk).cells();
        chunk.iter().try_fold(chunks, |cells, size| cells.checked_mul(*size))?.checked_mul(self.variable.value_bytes())
    }

    /// Encodes a `part` of the sink's variable, copying stored chunks where both sides agree.
    fn encode<'s>(&self, source: &dyn Source, sink: &'s dyn Sink, part: &Region) -> Result<Vec<Commit<'s>>> {
        let Placement { from, to, .. } = self.placement;
        let decoded = |region: &Region| sink.encode_region(to, region, &source.read(from, &self.in_source(region))?);
        let Some((like, chunks)) = self.alike.and_then(|like| Some((like, like.layout.chunks.as_ref()?))) else {
            return Ok(vec![decoded(part)?]);
        };
        let copied = |chunk: Region| {
            let is_whole = chunk.iter().zip(chunks).zip(like.shape()).all(|((range, size), end)| {
                range.start % size == 0 && (range.end - range.start == *size || range.end >= end)
            });
            let stored = if is_whole { source.stored_chunk(from, &self.in_source(&chunk), like)? } else { None };
            stored
                .map(|bytes| sink.copy_chunk(to, &chunk, bytes))
                .transpose()?
                .flatten()
                .map_or_else(|| decoded(&chunk), Ok)
        };
        part.tiles(chunks).map(copied).collect()
    }
}

/// Copies whole variables of `source`, which is read by regions, to their places in `sink`.
pub fn copy_regions(source: &dyn Source, sink: &dyn Sink, placements: &[Placement], context: &Context) -> Result<()> {
    let mut copies = Vec::new();
    for placement in placements {
        let (variable, stored) = (source.tree().variable(&placement.from)?, sink.stored_as(&placement.to));
        let unit = stored.and_then(|it| it.layout.shards.as_ref().or(it.layout.chunks.as_ref()));
        let mut plan = plan(variable, unit.map(Vec::as_slice), None, context);
        if let Some(unit) = unit {
            // Parts lie on the sink's own grid, however the source is placed in it.
            plan.part = plan.part.iter().zip(unit).map(|(part, unit)| part.next_multiple_of(*unit)).collect();
            plan.block.take_if(|_| placement.offset.iter().zip(unit).any(|(offset, unit)| offset % unit != 0));
        }
        let alike = stored.filter(|stored| variable.same_encoding(stored));
        copies.push((Copy { placement, variable, alike, part: plan.part }, plan.block));
    }
    let total = copies.iter().map(|(copy, _)| copy.variable.cells() * copy.variable.value_bytes()).sum();
    let room = copies.iter().try_fold(LONE_BYTES, |room, (copy, _)| room.checked_sub(copy.copied_bytes()?));
    let lone = room.map(|_| Context { threads: 1, ..context.clone() });
    let context = lone.as_ref().unwrap_or(context);
    context.pass("writing", Some(total), || {
        copies.chunk_by(|(_, a), (_, b)| a.is_none() && b.is_none()).try_for_each(|run| match run {
            [(copy, Some(block))] => copy.variable.region().tiles(block).try_for_each(|block| {
                let restaged =
                    Restaged::read(source, &copy.placement.from, &block, &copy.part, context.memory / 3, context)?;
                let parts = Restaged::parts(&block, &copy.part).map(|part| (copy, part));
                run_parts(parts, context, |copy, part| {
                    Ok(vec![sink.encode_region(&copy.placement.to, &copy.in_sink(part), &restaged.part(part)?)?])
                })
            }),
            direct => {
                let parts = direct.iter().flat_map(|(copy, _)| {
                    copy.in_sink(&copy.variable.region()).tiles(&copy.part).map(move |part| (copy, part))
                });
                run_parts(parts, context, |copy, part| copy.encode(source, sink, part))
            }
        })
    })
}

fn run_parts<'a, 's>(
    parts: impl Iterator<Item = (&'a Copy<'a>, Region)> + Send,
    context: &Context,
    encode: impl Fn(&Copy<'_>, &Region) -> Result<Vec<Commit<'s>>> + Sync,
) -> Result<()> {
    let work = |(copy, part): (&'a Copy<'a>, Region)| {
        Ok((copy, part.cells(), encode(copy, &part).in_variable(&copy.placement.to)?))
    };
    pipeline::run(context, parts.map(Ok), work, |(copy, cells, commits)| {
        context.advance(cells * copy.variable.value_bytes());
        commits.into_iter().try_for_each(|commit| commit()).in_variable(&copy.placement.to)
    })
}
