//! Getting the stored bytes of chunks: only those asked for, and from a remote store many at once.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tabgrid_core::{Blob, Bytes, Context, Folder, Region, Result, pipeline};

use crate::chunks::Chunks;
use crate::codecs::shard::{ShardIndex, Sharding};

/// Requests that one read keeps in flight.
const REQUESTS: usize = 32;
/// The most chunks that are fetched together.
const BATCH: usize = 1024;

pub struct Fetcher {
    pub folder: Arc<dyn Folder>,
    context: Context,
    shards: Mutex<KnownShards>,
}

/// The shards seen lately, so that an index is read once and not once per part.
#[derive(Default)]
struct KnownShards {
    by_key: HashMap<String, Shard<Option<Arc<dyn Blob>>>>,
    bytes: u64,
}

/// A known shard keeps only a remote file: local ones would use up the limit on open files.
#[derive(Clone)]
struct Shard<File = Arc<dyn Blob>> {
    file: File,
    index: Arc<ShardIndex>,
}

impl Fetcher {
    pub fn new(folder: Arc<dyn Folder>, context: &Context) -> Self {
        Self { folder, context: context.silent(), shards: Mutex::default() }
    }

    /// A function that gives the stored bytes of the chunks at `indices`, one per call, in C order.
    pub fn each<'a>(&'a self, chunks: &'a Chunks, indices: &Region) -> impl FnMut() -> Result<Option<Bytes>> + use<'a> {
        let batch_bytes = match (self.folder.is_remote(), &chunks.sharding) {
            (true, _) => self.context.part_bytes() as usize,
            (false, Some(_)) => 1 << 20,
            (false, None) => 0,
        };
        let batch = (batch_bytes / chunks.grid.chunk_bytes().max(1)).clamp(1, BATCH);
        let (mut waiting, mut ready) = (indices.indices(), Vec::new().into_iter());
        move || {
            if ready.len() == 0 {
                self.context.check()?;
                ready = self.many(chunks, &waiting.by_ref().take(batch).collect::<Vec<_>>())?.into_iter();
            }
            ready.next().unwrap_or(Ok(None))
        }
    }

    pub fn one(&self, chunks: &Chunks, index: &[u64]) -> Result<Option<Bytes>> {
        self.many(chunks, &[index.to_vec()])?.pop().unwrap_or(Ok(None))
    }

    /// Each chunk has its own result, so that a failure is reported at the chunk that it belongs to.
    fn many(&self, chunks: &Chunks, indices: &[Vec<u64>]) -> Result<Vec<Result<Option<Bytes>>>> {
        let Some(sharding) = &chunks.sharding else {
            return self.side_by_side(indices, |index| self.folder.get(&chunks.key(index)));
        };
        let mut wanted: BTreeMap<Vec<u64>, (Vec<usize>, Vec<usize>)> = BTreeMap::new();
        for (slot, index) in indices.iter().enumerate() {
            let (shard, position) = sharding.locate(index);
            let (slots, positions) = wanted.entry(shard).or_default();
            slots.push(slot);
            positions.push(position);
        }
        let wanted: Vec<_> = wanted.into_iter().collect();
        let read =
            self.side_by_side(&wanted, |(shard, (_, positions))| self.in_shard(chunks, sharding, shard, positions))?;
        let mut found = vec![Ok(None); indices.len()];
        for ((_, (slots, _)), read) in wanted.iter().zip(read) {
            for (number, &slot) in slots.iter().enumerate() {
                found[slot] = read.as_ref().map(|chunks| chunks[number].clone()).map_err(Clone::clone);
            }
        }
        Ok(found)
    }

    fn side_by_side<T: Sync, U: Send>(&self, items: &[T], fetch: impl Fn(&T) -> U + Sync) -> Result<Vec<U>> {
        if !self.folder.is_remote() || items.len() == 1 {
            return Ok(items.iter().map(fetch).collect());
        }
        let waiting = Context { threads: items.len().min(REQUESTS), ..self.context.clone() };
        pipeline::map(&waiting, items, |item| Ok(fetch(item)))
    }

    /// The stored bytes of the chunks at these positions in one shard.
    pub fn in_shard(
        &self,
        chunks: &Chunks,
        sharding: &Sharding,
        shard: &[u64],
        positions: &[usize],
    ) -> Result<Vec<Option<Bytes>>> {
        let Some(Shard { file, index }) = self.shard(&chunks.key(shard), sharding)? else {
            return Ok(vec![None; positions.len()]);
        };
        let ranges: Vec<_> = positions.iter().filter_map(|&position| index.range(position)).collect();
        ranges.iter().try_for_each(|range| file.check_range(range).map(drop))?;
        let mut read = file.read_ranges(&ranges)?.into_iter();
        Ok(positions.iter().map(|&position| index.range(position).and_then(|_| read.next())).collect())
    }

    fn shard(&self, key: &str, sharding: &Sharding) -> Result<Option<Shard>> {
        let known = self.shards.lock().by_key.get(key).cloned();
        let kept_file = known.as_ref().and_then(|shard| shard.file.clone());
        let Some(file) = kept_file.map_or_else(|| self.folder.file(key), |file| Ok(Some(file)))? else {
            return Ok(None);
        };
        if let Some(Shard { index, .. }) = known {
            return Ok(Some(Shard { file, index }));
        }
        let index = Arc::new(sharding.read_index(&*file)?);
        let mut shards = self.shards.lock();
        if shards.bytes > self.context.part_bytes() || shards.by_key.len() >= BATCH {
            *shards = KnownShards::default();
        }
        shards.bytes += index.bytes() as u64;
        shards.by_key.insert(key.into(), Shard { file: file.is_remote().then(|| file.clone()), index: index.clone() });
        Ok(Some(Shard { file, index }))
    }

    /// How many of the array's chunks are not stored.
    pub fn absent(&self, chunks: &Chunks) -> Result<u64> {
        let all = chunks.grid.chunks();
        let present = |block: &Vec<u64>| -> Result<u64> {
            let Some(sharding) = &chunks.sharding else {
                return Ok(self.folder.file(&chunks.key(block))?.is_some().into());
            };
            let Some(Shard { index, .. }) = self.shard(&chunks.key(block), sharding)? else { return Ok(0) };
            let inside = Region::block(block, &sharding.counts).overlap(&all).indices();
            Ok(inside.filter(|chunk| index.range(sharding.locate(chunk).1).is_some()).count() as u64)
        };
        let mut blocks =
            chunks.sharding.as_ref().map_or(all.clone(), |sharding| all.blocks(&sharding.counts)).indices();
        let mut absent = all.cells();
        while blocks.len() > 0 {
            self.context.check()?;
            let batch: Vec<_> = blocks.by_ref().take(BATCH).collect();
            absent -= self.side_by_side(&batch, present)?.into_iter().sum::<Result<u64>>()?;
        }
        Ok(absent)
    }
}
