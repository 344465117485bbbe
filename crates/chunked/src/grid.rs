//! Regions from chunks, and chunks from regions.
//!
//! A chunk is always whole, in C order, also where it passes the array's edge. One that is a single run of the
//! region's cells is decoded in place, or handed over as a slice, with no copy.

use std::ops::Range;

use tabgrid_core::arrow::buffer::Buffer;
use tabgrid_core::{Blob, Error, Region, Result, copy_overlap, limits};

use crate::fetch::Fetch;
use crate::{Chain, Scratch};

/// An array cut into chunks of one shape.
#[derive(Clone, Debug)]
pub struct ChunkGrid {
    shape: Vec<u64>,
    chunk: Vec<u64>,
    width: usize,
    chunk_bytes: usize,
    /// One value, or empty for zeros.
    fill: Vec<u8>,
}

/// Where a chunk lies in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredChunk {
    pub range: Range<u64>,
    /// The filters that were skipped, as [`Chain::decode`] takes them.
    pub mask: u32,
}

/// The place of an error in the chunk at `index`.
pub fn chunk_name(index: &[u64]) -> String {
    format!("chunk {index:?}")
}

impl ChunkGrid {
    /// `fill` is the stored bytes of one value, `width` of them; `None` is zeros. The limits are checked here.
    pub fn new(shape: &[u64], chunk: &[u64], width: usize, fill: Option<&[u8]>) -> Result<Self> {
        limits::check_shape(shape)?;
        if chunk.len() != shape.len() || chunk.contains(&0) {
            return Err(Error::damaged(format!("chunks of {chunk:?} cannot cover the shape {shape:?}")));
        }
        if fill.is_some_and(|fill| fill.len() != width) {
            return Err(Error::damaged("the fill value does not have the size of one value"));
        }
        let bytes = limits::check_shape(chunk)?.saturating_mul(width as u64);
        let chunk_bytes = limits::check("one chunk", bytes, limits::CHUNK_BYTES)?;
        let fill = fill.filter(|fill| fill.iter().any(|&byte| byte != 0)).unwrap_or_default().to_vec();
        Ok(Self { shape: shape.to_vec(), chunk: chunk.to_vec(), width, chunk_bytes, fill })
    }

    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    pub fn chunk_shape(&self) -> &[u64] {
        &self.chunk
    }

    pub fn chunk_bytes(&self) -> usize {
        self.chunk_bytes
    }

    /// The indices of all its chunks.
    pub fn chunks(&self) -> Region {
        Region::whole(&self.shape).blocks(&self.chunk)
    }

    /// The index of the chunk whose cells inside the array are exactly `region`.
    pub fn chunk_at(&self, region: &Region) -> Option<Vec<u64>> {
        let index = region.blocks(&self.chunk).start();
        (Region::block(&index, &self.chunk).overlap(&Region::whole(&self.shape)) == *region).then_some(index)
    }

    /// Sets every value in `out` to the fill value.
    pub fn fill(&self, out: &mut [u8]) {
        let Some(first) = out.get_mut(..self.width).filter(|_| !self.fill.is_empty()) else { return out.fill(0) };
        first.copy_from_slice(&self.fill);
        let mut done = self.width;
        while done < out.len() {
            let more = done.min(out.len() - done);
            out.copy_within(..more, done);
            done += more;
        }
    }

    /// The bytes of `region`. `decode` is called for each chunk that it touches, in C order, with the chunk's
    /// index and room for the whole chunk. It fills all of that, or returns `false` for an absent chunk.
    pub fn read(&self, region: &Region, mut decode: impl FnMut(&[u64], &mut [u8]) -> Result<bool>) -> Result<Buffer> {
        let mut out = vec![0; region.cells() as usize * self.width];
        for index in region.blocks(&self.chunk).indices() {
            let block = Region::block(&index, &self.chunk);
            let mut decode = |room: &mut [u8]| decode(&index, room).map_err(|error| error.at(chunk_name(&index)));
            if let Some(run) = self.run_of(&block, region) {
                if !decode(&mut out[run.clone()])? {
                    self.fill(&mut out[run]);
                }
                continue;
            }
            let mut chunk = Scratch::new(self.chunk_bytes);
            if decode(&mut chunk)? {
                copy_overlap(&chunk, &block, &mut out, region, self.width);
            } else {
                block.overlap(region).for_each_run(&block, region, |_, at, cells| {
                    self.fill(&mut out[at * self.width..][..cells * self.width]);
                });
            }
        }
        Ok(out.into())
    }

    /// [`read`](Self::read) for chunks that lie in one file, where `locate` says. A remote file is asked for
    /// many at once.
    pub fn read_from(
        &self,
        file: &dyn Blob,
        chain: &Chain,
        region: &Region,
        mut locate: impl FnMut(&[u64]) -> Result<Option<StoredChunk>>,
    ) -> Result<Buffer> {
        let mut locate = |index: &[u64]| {
            let place = locate(index)?;
            place.as_ref().map(|place| file.check_range(&place.range)).transpose()?;
            Ok::<_, Error>(place)
        };
        if !file.is_remote() {
            return self.read(region, |index, out| {
                let Some(StoredChunk { range, mask }) = locate(index)? else { return Ok(false) };
                let size = (range.end - range.start) as usize;
                if chain.0.is_empty() && size == out.len() {
                    return file.read_at(range.start, out).map(|()| true);
                }
                let mut stored = Scratch::new(size);
                file.read_at(range.start, &mut stored)?;
                chain.decode(&stored, mask, out).map(|()| true)
            });
        }
        let named = |index: Vec<u64>| locate(&index).map_err(|error| error.at(chunk_name(&index)));
        let places = region.blocks(&self.chunk).indices().map(named).collect::<Result<Vec<_>>>()?;
        let ranges: Vec<_> = places.iter().flatten().map(|place| place.range.clone()).collect();
        let (mut places, mut fetched) = (places.into_iter(), Fetch::new(file, &ranges));
        self.read(region, |_, out| match places.next().flatten() {
            Some(place) => chain.decode(&fetched.next()?, place.mask, out).map(|()| true),
            None => Ok(false),
        })
    }

    /// Cuts the `bytes` of `region` into whole chunks, and gives each to `emit` with its index, in C order.
    ///
    /// For a chunk with cells inside the array and outside the region, `existing` supplies the old values as
    /// `decode` does in [`read`](Self::read). All other cells are the fill value.
    pub fn cut(
        &self,
        region: &Region,
        bytes: &[u8],
        mut existing: impl FnMut(&[u64], &mut [u8]) -> Result<bool>,
        mut emit: impl FnMut(&[u64], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let whole = Region::whole(&self.shape);
        region.blocks(&self.chunk).indices().try_for_each(|index| {
            let block = Region::block(&index, &self.chunk);
            if let Some(run) = self.run_of(&block, region) {
                return emit(&index, &bytes[run]);
            }
            let (mut chunk, covered) = (Scratch::new(self.chunk_bytes), block.overlap(region));
            let kept = covered != block.overlap(&whole)
                && existing(&index, &mut chunk).map_err(|error| error.at(chunk_name(&index)))?;
            if !kept && covered != block {
                self.fill(&mut chunk);
            }
            copy_overlap(bytes, region, &mut chunk, &block, self.width);
            emit(&index, &chunk)
        })
    }

    /// The bytes of `region` that are `block`, if all of it lies there in one run.
    fn run_of(&self, block: &Region, region: &Region) -> Option<Range<usize>> {
        let axes = || block.iter().zip(region.iter());
        let inside = axes().all(|(block, region)| region.start <= block.start && block.end <= region.end);
        let mut inner = axes().skip_while(|(block, _)| block.end - block.start == 1).skip(1);
        (inside && inner.all(|(block, region)| block == region)).then(|| {
            let start = region.position_of(&block.start()) as usize * self.width;
            start..start + self.chunk_bytes
        })
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;
    use tabgrid_core::Bytes;

    use super::*;
    use crate::Filter;

    /// Bytes that claim to be remote, or not.
    pub(crate) struct Stored(pub Bytes, pub bool);

    impl Blob for Stored {
        fn size(&self) -> u64 {
            self.0.size()
        }

        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
            self.0.read_at(offset, buffer)
        }

        fn is_remote(&self) -> bool {
            self.1
        }
    }

    /// A shape and a region inside it.
    pub(crate) fn window() -> impl Strategy<Value = (Vec<u64>, Region)> {
        prop::collection::vec((1..7u64, 0..7u64, 1..7u64), 0..4).prop_map(|axes| {
            let region = axes.iter().map(|&(size, at, length)| at % size..size.min(at % size + length)).collect();
            (axes.iter().map(|axis| axis.0).collect(), region)
        })
    }

    /// Two bytes for each cell of `region`: its position in an array of this `shape`.
    pub(crate) fn positions(shape: &[u64], region: &Region) -> Vec<u8> {
        region.indices().flat_map(|index| (Region::whole(shape).position_of(&index) as u16).to_le_bytes()).collect()
    }

    #[test]
    fn a_cut_chunk_is_named() {
        let grid = ChunkGrid::new(&[4], &[2], 1, None).unwrap();
        let locate = |index: &[u64]| Ok(Some(StoredChunk { range: 0..2 - index[0], mask: 0 }));
        let error = grid.read_from(&Bytes::from("ab"), &Chain::default(), &Region::rows(0..4), locate).unwrap_err();
        assert_eq!(error.to_string(), "chunk [1]: the data decodes to 1 bytes and should have 2");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_written_reads_back_and_the_rest_is_fill(
            (shape, region) in window(),
            chunk in prop::collection::vec(1..5u64, 3),
            remote: bool,
        ) {
            let grid = ChunkGrid::new(&shape, &chunk[..shape.len()], 2, Some(&[0xff, 0x7f])).unwrap();
            let chain = Chain(vec![Filter::Shuffle { width: 2 }]);
            let (mut file, mut places) = (Vec::new(), HashMap::<Vec<u64>, Range<u64>>::new());
            for piece in region.tiles(&[2, 3, 4][..shape.len()]) {
                let (old_file, old_places) = (file.clone(), places.clone());
                let existing = |index: &[u64], out: &mut [u8]| match old_places.get(index) {
                    Some(at) => chain.decode(&old_file[at.start as usize..at.end as usize], 0, out).map(|()| true),
                    None => Ok(false),
                };
                grid.cut(&piece, &positions(&shape, &piece), existing, |index, chunk| {
                    places.insert(index.to_vec(), file.len() as u64..(file.len() + chunk.len()) as u64);
                    file.extend(chain.encode(chunk)?);
                    Ok(())
                }).unwrap();
            }
            let (file, whole) = (Stored(file.into(), remote), Region::whole(&shape));
            let locate = |index: &[u64]| Ok(places.get(index).map(|at| StoredChunk { range: at.clone(), mask: 0 }));
            let mut expected = [0xff, 0x7f].repeat(whole.cells() as usize);
            copy_overlap(&positions(&shape, &region), &region, &mut expected, &whole, 2);
            prop_assert_eq!(grid.read_from(&file, &chain, &whole, locate).unwrap().to_vec(), expected);
            prop_assert_eq!(grid.read_from(&file, &chain, &region, locate).unwrap().to_vec(), positions(&shape, &region));
        }
    }
}
