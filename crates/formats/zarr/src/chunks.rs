//! How one array's values become chunks under keys, and back.

use tabgrid_chunked::ChunkGrid;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::arrow::buffer::Buffer;
use tabgrid_core::{Bytes, Layout, Region, Result, StoredType, join_path};
use zarrs::array::ChunkKeyEncoding;

use crate::codecs::shard::Sharding;
use crate::codecs::{Codecs, HANDLE_BYTES, Heap, WholeChain};
use crate::metadata::array::Declared;

pub struct Chunks {
    /// The array's own path in the store.
    prefix: String,
    keys: ChunkKeyEncoding,
    pub grid: ChunkGrid,
    pub sharding: Option<Sharding>,
    pub codecs: Codecs,
    /// How a decoded cell is laid out.
    stored: StoredType,
    fill: Option<ArrayRef>,
    /// A cell that holds the fill value.
    fill_cell: Option<Buffer>,
}

impl Chunks {
    pub fn new(prefix: &str, declared: Declared, fill: Option<&ArrayRef>) -> Result<Self> {
        let Declared { shape, block, stored, keys, codecs: specs, v3, .. } = declared;
        let mut stored = stored?;
        let plain = || {
            let (sharding, specs) = match &specs[..] {
                [only] if only.name == "sharding_indexed" => {
                    Sharding::new(only, &block).map(|(it, inner)| (Some(it), inner))?
                }
                _ => (None, specs.clone()),
            };
            let codecs = Codecs::new(&specs, sharding.as_ref().map_or(&block, |it| &it.chunk), &stored)?;
            Ok::<_, tabgrid_core::Error>((sharding, codecs))
        };
        let (sharding, codecs) = match plain() {
            Ok(plain) => plain,
            Err(unsupported) => {
                let chain = v3.and_then(|document| WholeChain::new(&document, &block));
                let native = stored.to_numpy().map(|descr| StoredType::from_numpy(&descr[1..]));
                let (chain, native) = chain.zip(native).ok_or(unsupported)?;
                stored = native?;
                (None, Codecs::whole(chain))
            }
        };
        // Every heap starts with the fill value, so its handle is the same in all.
        let fill_cell = fill.map(|fill| cells_of(&stored, fill, &Heap::default())).transpose()?;
        let chunk = sharding.as_ref().map_or(&block, |sharding| &sharding.chunk);
        let grid = ChunkGrid::new(&shape, chunk, stored.size().unwrap_or(HANDLE_BYTES), fill_cell.as_deref())?;
        Ok(Self { prefix: prefix.into(), keys, grid, sharding, codecs, stored, fill: fill.cloned(), fill_cell })
    }

    /// Records the chunk and shard shapes and the codecs.
    pub fn describe(&self, layout: &mut Layout) {
        let chunk = self.grid.chunk_shape();
        layout.chunks = Some(chunk.to_vec());
        layout.shards =
            self.sharding.as_ref().map(|it| it.counts.iter().zip(chunk).map(|(n, size)| n * size).collect());
        layout.codecs = self.codecs.names(self.stored.size().unwrap_or(1));
    }

    /// The key of the chunk at `index`, or of the shard in a sharded array.
    pub fn key(&self, index: &[u64]) -> String {
        join_path(&self.prefix, self.keys.encode(index).as_str())
    }

    /// The index of the chunk that is exactly `region`, if its stored bytes can be copied as they are.
    pub fn copyable(&self, region: &Region) -> Option<Vec<u64>> {
        self.grid.chunk_at(region).filter(|_| self.sharding.is_none() && self.codecs.is_portable())
    }

    fn heap(&self) -> Result<Heap> {
        let heap = Heap::default();
        self.fill.as_ref().filter(|_| self.stored.size().is_none()).map(|fill| heap.add(fill)).transpose()?;
        Ok(heap)
    }

    /// The values of `region`. `fetch` gives the stored bytes of each chunk that it touches, in C order.
    pub fn decode(&self, region: &Region, mut fetch: impl FnMut(&[u64]) -> Result<Option<Bytes>>) -> Result<ArrayRef> {
        let heap = self.heap()?;
        let cells = self.grid.read(region, |index, cells| self.decode_one(fetch(index)?, cells, &heap))?;
        match self.stored.size() {
            Some(_) => self.stored.decode(cells, region.cells() as usize),
            None => heap.gather(&cells, &self.stored.data_type()),
        }
    }

    fn decode_one(&self, stored: Option<Bytes>, cells: &mut [u8], heap: &Heap) -> Result<bool> {
        stored.map_or(Ok(false), |stored| self.codecs.decode(&stored, cells, heap).map(|()| true))
    }

    /// Gives `emit` the stored bytes of each chunk that `region` touches. `fetch` is asked for those that are covered
    /// in part, and with `sparse` those that hold only the fill value are left out.
    pub fn encode(
        &self,
        region: &Region,
        values: &ArrayRef,
        sparse: bool,
        mut fetch: impl FnMut(&[u64]) -> Result<Option<Bytes>>,
        mut emit: impl FnMut(&[u64], Bytes) -> Result<()>,
    ) -> Result<()> {
        let heap = self.heap()?;
        let existing = |index: &[u64], cells: &mut [u8]| self.decode_one(fetch(index)?, cells, &heap);
        self.grid.cut(region, &cells_of(&self.stored, values, &heap)?, existing, |index, cells| {
            // Cells that start with the fill value, and equal themselves moved by one, all hold it.
            let is_fill = |fill: &Buffer| cells.starts_with(fill) && cells.starts_with(&cells[fill.len()..]);
            if sparse && self.fill_cell.as_ref().is_some_and(is_fill) {
                return Ok(());
            }
            emit(index, self.codecs.encode(cells, &heap)?.into())
        })
    }
}

fn cells_of(stored: &StoredType, values: &ArrayRef, heap: &Heap) -> Result<Buffer> {
    if stored.size().is_some() { stored.encode(values) } else { Ok(heap.add(values)?.into()) }
}
