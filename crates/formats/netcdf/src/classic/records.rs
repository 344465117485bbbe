//! The sink of a classic file, new or edited. Invariant: a new cell that no region covers ends up as the fill value.

use std::collections::HashMap;

use parking_lot::Mutex;
use tabgrid_chunked::Contiguous;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{Blob, ByteOrder, Commit, Context, Error, Region, Result, ResultExt, Sink, StoredType};

use super::header::Header;

/// Records up to this size are patched a window at a time, instead of with one write for each.
const SMALL_RECORD_BYTES: u64 = 8 << 10;
const WINDOW_BYTES: u64 = 1 << 20;

/// Where the values go, and what commits them.
pub(super) trait Store: Send {
    /// Says that the next writes are over values that the file already holds.
    fn will_overwrite(&mut self) -> Result<()>;
    fn file(&self) -> &dyn Blob;
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()>;
    fn finish(&mut self) -> Result<()>;
}

struct Target {
    array: Contiguous,
    stored: StoredType,
    fill: Vec<u8>,
    /// The cells that had values before.
    old: Region,
    unwritten: Mutex<Vec<Region>>,
}

pub(super) struct ClassicSink {
    store: Mutex<Box<dyn Store>>,
    targets: HashMap<String, Target>,
    context: Context,
}

impl ClassicSink {
    /// `header` is as it will be; `before` is as it was, for a file that exists.
    pub fn new(store: Box<dyn Store>, header: &Header, before: Option<&Header>, context: &Context) -> Result<Self> {
        let mut targets = HashMap::new();
        for (entry, array) in header.variables.iter().zip(header.arrays()?) {
            let whole = Region::whole(&array.shape);
            let old = before.map(|before| Region::whole(&before.shape(entry)));
            let unwritten = old.as_ref().map_or_else(|| vec![whole.clone()], |old| without(&whole, old)).into();
            let (stored, fill) = (entry.atomic.stored(ByteOrder::Big), entry.fill());
            let old = old.unwrap_or_else(|| Region::whole(&vec![0; whole.len()]));
            targets.insert(entry.name.clone(), Target { array, stored, fill, old, unwritten });
        }
        Ok(Self { store: Mutex::new(store), targets, context: context.clone() })
    }

    fn put(&self, target: &Target, region: &Region, bytes: &[u8]) -> Result<()> {
        let mut store = self.store.lock();
        if target.old.overlap(region).cells() > 0 {
            store.will_overwrite()?;
        }
        let array = &target.array;
        let Some(stride) = array.record_stride.filter(|&stride| stride <= SMALL_RECORD_BYTES) else {
            return array.write(region, bytes, |offset, run| store.write_at(offset, run));
        };
        let (records, step) = (region[0].clone(), WINDOW_BYTES / stride);
        let per_record = bytes.len() / (records.end - records.start) as usize;
        for (first, bytes) in records.clone().step_by(step as usize).zip(bytes.chunks(step as usize * per_record)) {
            let part = region.with(0, first..records.end.min(first + step));
            let (start, mut end) = (array.offset + first * stride, 0);
            let mut window = vec![0; ((part[0].end - first) * stride) as usize];
            let present = store.file().size().saturating_sub(start).min(window.len() as u64) as usize;
            if present > 0 {
                store.file().read_at(start, &mut window[..present])?;
            }
            array.write(&part, bytes, |offset, run| {
                end = (offset - start) as usize + run.len();
                window[end - run.len()..end].copy_from_slice(run);
                Ok(())
            })?;
            store.write_at(start, &window[..end])?;
        }
        Ok(())
    }

    fn fill(&self, target: &Target, region: &Region) -> Result<()> {
        let tile = tabgrid_core::leading_block(&region.shape(), WINDOW_BYTES);
        region.tiles(&tile).try_for_each(|tile| {
            self.context.check()?;
            self.put(target, &tile, &target.fill.repeat(tile.cells() as usize))
        })
    }
}

/// The cells of `region` outside `hole`, as regions.
fn without(region: &Region, hole: &Region) -> Vec<Region> {
    let (shared, mut rest, mut pieces) = (region.overlap(hole), region.clone(), Vec::new());
    if shared.cells() == 0 {
        return vec![rest];
    }
    for axis in 0..region.len() {
        let sides = [region[axis].start..shared[axis].start, shared[axis].end..region[axis].end];
        pieces.extend(sides.into_iter().filter(|side| !side.is_empty()).map(|side| rest.with(axis, side)));
        rest = rest.with(axis, shared[axis].clone());
    }
    pieces
}

impl Sink for ClassicSink {
    fn encode_region(&self, path: &str, region: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        let unknown = || Error::unknown("variable", path, self.targets.keys().map(String::as_str));
        let target = self.targets.get(path).ok_or_else(unknown)?;
        let (bytes, region) = (target.stored.encode(values).in_variable(path)?, region.clone());
        Ok(Box::new(move || {
            let mut unwritten = target.unwritten.lock();
            *unwritten = unwritten.iter().flat_map(|rest| without(rest, &region)).collect();
            self.put(target, &region, &bytes)
        }))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let mut targets: Vec<&Target> = self.targets.values().collect();
        targets.sort_by_key(|target| target.array.offset);
        for target in targets {
            target.unwritten.lock().iter().try_for_each(|region| self.fill(target, region))?;
        }
        self.store.lock().finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_less_a_hole_keeps_every_other_cell_once() {
        let (whole, hole) = (Region::whole(&[4, 5, 3]), Region(vec![1..3, 0..2, 1..9]));
        let mut left: Vec<_> = without(&whole, &hole).iter().flat_map(Region::indices).collect();
        left.sort();
        let outside = |index: &Vec<u64>| !index.iter().zip(hole.iter()).all(|(at, range)| range.contains(at));
        assert_eq!(left, whole.indices().filter(outside).collect::<Vec<_>>());
    }
}
