//! Encoded tiles, held in a temporary file until their final order is known, and the overviews made from them.
//!
//! Each tile leaves a copy of half its size, of every second pixel, in a second temporary file. Four of those make a
//! tile of the next level, so memory holds a few tiles whatever the size of the image.

use std::fs::File;
use std::io::Write;

use parking_lot::Mutex;
use tabgrid_chunked::{Scratch, codec};
use tabgrid_core::{Blob, Codec, Context, Region, Result, copy_overlap, pipeline};
use tabgrid_storage::TempFile;

use crate::cog::FRAME_BYTES;
use crate::predictor;

const DEFAULT_DEFLATE_LEVEL: i32 = 4;

/// What all tiles of a file share.
pub struct TileFormat {
    pub rows: u64,
    pub columns: u64,
    /// The samples in a pixel of one tile, and the bytes in each.
    pub samples: usize,
    pub width: usize,
    pub codec: Option<Codec>,
    pub differenced: bool,
}

impl TileFormat {
    fn pixel_bytes(&self) -> usize {
        self.samples * self.width
    }

    fn bytes(&self) -> usize {
        (self.rows * self.columns) as usize * self.pixel_bytes()
    }

    /// The tile as stored, in its frame.
    fn encode(&self, tile: &[u8]) -> Result<Vec<u8>> {
        let mut differences = Scratch::new(if self.differenced { tile.len() } else { 0 });
        let row = self.columns as usize * self.pixel_bytes();
        for (row, out) in tile.chunks(row).zip(differences.chunks_mut(row)) {
            predictor::difference(row, self.width, self.samples, out);
        }
        let tile = if self.differenced { &differences[..] } else { tile };
        let compressed = self.codec.as_ref().map(|codec| match codec {
            Codec::Zstd(level) => codec::zstd_encode(tile, level.unwrap_or(0)),
            other => codec::zlib_encode(tile, other.level().unwrap_or(DEFAULT_DEFLATE_LEVEL)),
        });
        let compressed = compressed.transpose()?;
        let stored = compressed.as_deref().unwrap_or(tile);
        Ok([&(stored.len() as u32).to_le_bytes(), stored, &stored[stored.len() - FRAME_BYTES as usize..]].concat())
    }

    fn halve(&self, tile: &[u8], out: &mut [u8]) {
        fn every_second(row: &[u8], out: &mut [u8], pixel: usize) {
            out.chunks_exact_mut(pixel)
                .zip(row.chunks_exact(2 * pixel))
                .for_each(|(out, two)| out.copy_from_slice(&two[..pixel]));
        }
        let row = self.columns as usize * self.pixel_bytes();
        for (row, out) in tile.chunks(row).step_by(2).zip(out.chunks_mut(row / 2)) {
            // A constant size turns each copy into one move.
            match self.pixel_bytes() {
                1 => every_second(row, out, 1),
                2 => every_second(row, out, 2),
                3 => every_second(row, out, 3),
                4 => every_second(row, out, 4),
                8 => every_second(row, out, 8),
                pixel => every_second(row, out, pixel),
            }
        }
    }
}

/// The tiles of one resolution.
pub struct TileSet {
    /// Planes, rows and columns of pixels, and the indices of the tiles along those.
    pub shape: [u64; 3],
    grid: Region,
    spool: TempFile,
    /// Each tile's place and framed length in the spool.
    places: Mutex<Vec<(u64, u64)>>,
    /// The halved tiles, if a level follows.
    halves: Option<TempFile>,
}

impl TileSet {
    pub fn new(shape: [u64; 3], format: &TileFormat, overviews: bool, context: &Context) -> Result<Self> {
        let grid = Region::whole(&shape).blocks(&[1, format.rows, format.columns]);
        let temporary = || TempFile::create(context);
        let halves = (overviews && grid.cells() > shape[0]).then(temporary).transpose()?;
        let places = Mutex::new(vec![(0, 0); grid.cells() as usize]);
        Ok(Self { shape, grid, spool: temporary()?, places, halves })
    }

    /// Takes the tile at `position` in file order, from any thread.
    pub fn put(&self, format: &TileFormat, position: u64, tile: &[u8]) -> Result<()> {
        if let Some(halves) = &self.halves {
            let mut half = Scratch::new(tile.len() / 4);
            format.halve(tile, &mut half);
            halves.write_at(position * half.len() as u64, &half)?;
        }
        let framed = format.encode(tile)?;
        let start = self.spool.append(&framed)?;
        self.places.lock()[position as usize] = (start, framed.len() as u64);
        Ok(())
    }

    /// The next level, once this one has all its tiles.
    pub fn overview(&mut self, format: &TileFormat, context: &Context) -> Result<Option<Self>> {
        let Some(halves) = self.halves.take() else { return Ok(None) };
        let [planes, rows, columns] = self.shape;
        let next = Self::new([planes, rows.div_ceil(2), columns.div_ceil(2)], format, true, context)?;
        let make = |index: Vec<u64>| {
            let (mut tile, mut half) = (Scratch::new(format.bytes()), Scratch::new(format.bytes() / 4));
            tile.fill(0);
            let place = Region::block(&index, &[1, format.rows, format.columns]);
            for source in Region::block(&index, &[1, 2, 2]).overlap(&self.grid).indices() {
                let start = self.grid.position_of(&source) * half.len() as u64;
                halves.read_at(start, &mut half)?;
                let quarter = Region::block(&source, &[1, format.rows / 2, format.columns / 2]);
                copy_overlap(&half, &quarter, &mut tile, &place, format.pixel_bytes());
            }
            next.put(format, next.grid.position_of(&index), &tile)
        };
        pipeline::run(context, next.grid.indices().map(Ok), make, Ok)?;
        Ok(Some(next))
    }

    pub fn lengths(&self) -> Vec<u32> {
        self.places.lock().iter().map(|(_, length)| (length - 2 * FRAME_BYTES) as u32).collect()
    }

    /// Appends the tiles to `out` in file order.
    pub fn copy_to(self, out: &mut File, context: &Context) -> Result<()> {
        for (start, length) in self.places.into_inner() {
            context.check()?;
            let mut framed = Scratch::new(length as usize);
            self.spool.read_at(start, &mut framed)?;
            out.write_all(&framed)?;
        }
        Ok(())
    }
}
