//! One image's pixels, as an array of bands, rows and columns. Only the blocks that a region touches are fetched.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::Buffer;
use tabgrid_chunked::{ChunkGrid, Contiguous, Scratch, transpose};
use tabgrid_core::{Blob, ByteOrder, Error, Region, Result, StoredType, limits};

use crate::block::{Encoding, JPEG, UNCOMPRESSED};
use crate::directory::Directory;
use crate::{predictor, tag};

pub struct Image {
    file: Arc<dyn Blob>,
    /// Bands, rows and columns: of the image, and of a block.
    pub shape: [u64; 3],
    pub block: [u64; 3],
    /// A decoded sample.
    pub stored: StoredType,
    pub encoding: Encoding,
    /// Each block's bytes. A block that was never written has none.
    blocks: Vec<Range<u64>>,
    /// The position of the pixels, if they lie in the file as one plain array.
    pub plain: Option<u64>,
}

fn sample_type(format: u64, bits: u64) -> Result<StoredType> {
    let (order, bytes) = (ByteOrder::Little, (bits.min(128).div_ceil(8) as usize).next_power_of_two());
    let half = StoredType::Int { bytes: bytes / 2, signed: true, order };
    Ok(match (format, bits) {
        (1 | 4, 1) => StoredType::Bool,
        (1 | 2 | 4, 2..=32 | 64) => StoredType::Int { bytes, signed: format == 2, order },
        (3, 16 | 32 | 64) => StoredType::Float { bytes, order },
        (5, 32 | 64) => StoredType::packed([("real".into(), half.clone()), ("imag".into(), half)]),
        (6, 64 | 128) => StoredType::Complex { bytes, order },
        _ => return Err(Error::refused(format!("samples of format {format} with {bits} bits are not supported"))),
    })
}

impl Image {
    pub fn new(tags: &Directory) -> Result<Self> {
        let shape =
            [tags.integer(tag::SAMPLES_PER_PIXEL, 1)?, tags.integer(tag::HEIGHT, 0)?, tags.integer(tag::WIDTH, 0)?];
        let together = if tags.integer(tag::PLANAR, 1)? == 2 { 1 } else { shape[0] };
        let block = match tags.has(tag::TILE_WIDTH) {
            true => [together, tags.integer(tag::TILE_HEIGHT, 0)?, tags.integer(tag::TILE_WIDTH, 0)?],
            false => [together, tags.integer(tag::ROWS_PER_STRIP, u64::MAX)?.min(shape[1]), shape[2]],
        };
        if limits::check_shape(&shape)? == 0 || limits::check_shape(&block)? == 0 || shape[0] > u16::MAX.into() {
            return Err(Error::damaged(format!("no image has the shape {shape:?} in blocks of {block:?}")));
        }
        if tags.integer(tag::IMAGE_DEPTH, 1)? != 1 {
            return Err(Error::refused("images with a depth are not supported"));
        }
        let (format, bits) = (tags.integer(tag::SAMPLE_FORMAT, 1)?, tags.integer(tag::BITS_PER_SAMPLE, 1)?);
        let (stored, parts) = (sample_type(format, bits)?, if format >= 5 { 2 } else { 1 });
        let compression = tags.integer(tag::COMPRESSION, UNCOMPRESSED)?;
        let encoding = Encoding {
            compression,
            predictor: match compression {
                UNCOMPRESSED | JPEG => predictor::NONE,
                _ => tags.integer(tag::PREDICTOR, predictor::NONE)?,
            },
            order: tags.order,
            lowest_bit_first: tags.integer(tag::FILL_ORDER, 1)? == 2,
            columns: block[2] as usize,
            samples: together as usize * parts,
            bits: bits as usize / parts,
            width: stored.size().unwrap_or(1) / parts,
            signed: format == 2,
            jpeg_tables: tags.bytes(tag::JPEG_TABLES)?,
            ycbcr: tags.integer(tag::PHOTOMETRIC, tag::GRAY)? == tag::YCBCR && together == 3,
        };
        let whole_samples = parts == 1 && encoding.bits == 8 * encoding.width;
        if encoding.predictor > if whole_samples { predictor::FLOATING } else { predictor::NONE } {
            return Err(Error::refused(format!("predictor {} is not supported on these samples", encoding.predictor)));
        }
        if encoding.ycbcr && compression != JPEG && tags.integers(tag::SUBSAMPLING)? != [1, 1] {
            return Err(Error::refused("subsampled YCbCr is supported only with JPEG compression"));
        }
        let mut image =
            Self { file: tags.file.clone(), shape, block, stored, encoding, blocks: Vec::new(), plain: None };
        image.blocks = image.block_ranges(tags)?;
        image.plain = image.plain_start();
        Ok(image)
    }

    fn grid(&self) -> Region {
        Region::whole(&self.shape).blocks(&self.block)
    }

    fn width(&self) -> usize {
        self.stored.size().unwrap_or(1)
    }

    fn block_ranges(&self, tags: &Directory) -> Result<Vec<Range<u64>>> {
        let either = |tile, strip| tags.integers(if tags.has(tile) { tile } else { strip });
        let offsets = either(tag::TILE_OFFSETS, tag::STRIP_OFFSETS)?;
        let (lengths, count) = (either(tag::TILE_LENGTHS, tag::STRIP_LENGTHS)?, self.grid().cells() as usize);
        if offsets.len().min(lengths.len()) < count {
            return Err(Error::damaged(format!("the image has {count} blocks, and does not locate all of them")));
        }
        let ranges = offsets.into_iter().zip(lengths).take(count).map(|(start, length)| {
            let range = if length == 0 { 0..0 } else { start..start.saturating_add(length) };
            self.file.check_range(&range).map(|_| range)
        });
        ranges.collect()
    }

    fn plain_start(&self) -> Option<u64> {
        let length = |range: &Range<u64>| range.end - range.start;
        let bytes = |index: Vec<u64>| {
            Region::block(&index, &self.block).overlap(&Region::whole(&self.shape)).cells() * self.width() as u64
        };
        let is_plain = self.encoding.is_plain()
            && self.block[2] == self.shape[2]
            && self.blocks.windows(2).all(|pair| pair[0].end == pair[1].start)
            && self.blocks.iter().map(length).eq(self.grid().indices().map(bytes));
        is_plain.then(|| self.blocks[0].start)
    }

    pub fn stored_bytes(&self) -> u64 {
        self.blocks.iter().map(|range| range.end - range.start).sum()
    }

    pub fn absent_blocks(&self) -> u64 {
        self.blocks.iter().filter(|range| range.is_empty()).count() as u64
    }

    /// The samples in `region`. Blocks that were never written read as `fill`.
    pub fn read(&self, region: &Region, fill: Option<&[u8]>) -> Result<Buffer> {
        let interleaved = self.block[0] > 1;
        let axes = if interleaved { [1, 2, 0] } else { [0, 1, 2] };
        let (shape, width) = (axes.map(|axis| self.shape[axis]), self.width());
        let wanted: Region = axes.iter().map(|&axis| region[axis].clone()).collect();
        let samples = match self.plain {
            Some(start) => self.little_endian(Contiguous::new(start, &shape, width).read(&*self.file, &wanted)?),
            None => {
                let grid = ChunkGrid::new(&shape, &axes.map(|axis| self.block[axis]), width, fill)?;
                self.read_blocks(&grid, &wanted, if interleaved { 0 } else { 1 })?
            }
        };
        if !interleaved || wanted.shape()[2] == 1 {
            return Ok(samples);
        }
        let mut bands = vec![0; samples.len()];
        transpose(&samples, &wanted.shape(), &[2, 0, 1], width, &mut bands);
        Ok(bands.into())
    }

    fn little_endian(&self, samples: Buffer) -> Buffer {
        if self.encoding.order == ByteOrder::Little {
            return samples;
        }
        let mut owned = samples.into_vec::<u8>().unwrap_or_else(|shared| shared.to_vec());
        predictor::swap_bytes(&mut owned, self.encoding.width);
        owned.into()
    }

    fn read_blocks(&self, grid: &ChunkGrid, region: &Region, row_axis: usize) -> Result<Buffer> {
        let all = grid.chunks();
        let range_of = |index: &[u64]| self.blocks[all.position_of(index) as usize].clone();
        let mut fetched = Vec::new().into_iter();
        if self.file.is_remote() {
            let ranges = region.blocks(grid.chunk_shape()).indices().map(|index| range_of(&index));
            fetched = self.file.read_ranges(&ranges.filter(|range| !range.is_empty()).collect::<Vec<_>>())?.into_iter();
        }
        grid.read(region, |index, out| {
            let range = range_of(index);
            if range.is_empty() {
                return Ok(false);
            }
            let mut stored = Scratch::new((range.end - range.start) as usize);
            match fetched.next() {
                Some(bytes) => stored.copy_from_slice(&bytes),
                None => self.file.read_at(range.start, &mut stored)?,
            }
            let rows = self.block[1].min(self.shape[1] - index[row_axis] * self.block[1]);
            self.encoding.decode(&mut stored, rows as usize, out).map(|()| true)
        })
    }
}
