//! Writes one image as a Cloud Optimized GeoTIFF. Tiles are encoded on any thread, and put in order at the end.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;

use arrow::array::ArrayRef;
use parking_lot::Mutex;
use tabgrid_chunked::{ChunkGrid, Scratch, transpose};
use tabgrid_core::{
    Codec, Commit, Error, Group, Output, Region, Result, Sink, StoredType, Variable, WriteOptions, assemble,
};

use crate::block::{DEFLATE, UNCOMPRESSED, ZSTD};
use crate::cog::{self, Level, Tags, Values};
use crate::scene::Scene;
use crate::tiles::{TileFormat, TileSet};
use crate::{predictor, tag};

const DEFAULT_TILE: u64 = 512;
const LARGEST_TILE: u64 = 4096;
/// TIFF wants the sides of a tile to be multiples of this.
const TILE_STEP: u64 = 16;
/// Up to this many bands share their tiles, as viewers expect of colours. More would make every read fetch them all.
const INTERLEAVED_BANDS: u64 = 4;

struct CogSink {
    file: File,
    scene: Scene,
    stored: StoredType,
    /// Over the image's own axes.
    grid: ChunkGrid,
    format: TileFormat,
    tiles: TileSet,
    /// The pieces of the coordinates, by name.
    coordinates: Mutex<HashMap<String, Vec<(Region, ArrayRef)>>>,
    tree: Group,
    options: WriteOptions,
}

pub fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let mut scene = Scene::find(tree, options)?;
    let side = options.options.parse("tile")?.unwrap_or(DEFAULT_TILE);
    if side % TILE_STEP != 0 || !(TILE_STEP..=LARGEST_TILE).contains(&side) {
        return Err(Error::usage(format!("`tile` must be a multiple of {TILE_STEP}, up to {LARGEST_TILE}")));
    }
    let [bands, rows, columns] = scene.shape();
    let together = if bands <= INTERLEAVED_BANDS { bands } else { 1 };
    // Readers of overviews expect square tiles.
    let side = side.min(rows.max(columns).next_multiple_of(TILE_STEP));
    let stored = match scene.image.stored_type()? {
        StoredType::Complex { bytes, .. } => StoredType::Complex { bytes, order: tabgrid_core::ByteOrder::Little },
        _ => StoredType::of(&scene.image.data_type)?,
    };
    let (width, codec) = (stored.size().unwrap_or(1), scene.image.layout.compression().cloned());
    // Some readers lack the predictor for floats, and the one for 64-bit integers.
    let differenced = codec.is_some() && scene.image.data_type.is_integer() && width <= 4;
    let mut chunk = vec![0; scene.axes.len()];
    scene.axes.iter().rev().zip([side, side, together]).for_each(|(&axis, size)| chunk[axis] = size);
    let grid = ChunkGrid::new(&scene.image.shape(), &chunk, width, None)?;
    let layout = &mut scene.image.layout;
    (layout.chunks, layout.shards, layout.codecs) = (Some(chunk), None, codec.iter().cloned().collect());
    let format = TileFormat { rows: side, columns: side, samples: together as usize, width, codec, differenced };
    let overviews = options.options.parse("overviews")?.unwrap_or(true);
    let tiles = TileSet::new([bands / together, rows, columns], &format, overviews, &options.context)?;
    let (file, coordinates) = (File::create_new(output.path()?)?, Mutex::default());
    Ok(Box::new(CogSink {
        file,
        scene,
        stored,
        grid,
        format,
        tiles,
        coordinates,
        tree: tree.clone(),
        options: options.clone(),
    }))
}

/// The tags that say how any level is stored.
fn storage_tags(format: &TileFormat, stored: &StoredType, bands: u64) -> Tags {
    let compression = match format.codec {
        None => UNCOMPRESSED,
        Some(Codec::Zstd(_)) => ZSTD,
        Some(_) => DEFLATE,
    };
    let sample_format = match stored {
        StoredType::Int { signed, .. } => 1 + u64::from(*signed),
        StoredType::Complex { .. } => 6,
        _ => 3,
    };
    let shorts = [
        (tag::BITS_PER_SAMPLE, 8 * format.width as u64, bands),
        (tag::COMPRESSION, compression, 1),
        (tag::SAMPLES_PER_PIXEL, bands, 1),
        (tag::PLANAR, if format.samples as u64 == bands { 1 } else { 2 }, 1),
        (tag::PREDICTOR, predictor::HORIZONTAL, u64::from(format.differenced)),
        (tag::TILE_WIDTH, format.columns, 1),
        (tag::TILE_HEIGHT, format.rows, 1),
        (tag::SAMPLE_FORMAT, sample_format, bands),
    ];
    let present = shorts.into_iter().filter(|(_, _, count)| *count > 0);
    present.map(|(tag, value, count)| (tag, Values::Shorts(vec![value as u16; count as usize]))).collect()
}

impl CogSink {
    fn put(&self, index: &[u64], chunk: &[u8]) -> Result<()> {
        let (all, axes) = (self.grid.chunks(), &self.scene.axes);
        let position = axes.iter().fold(0, |position, &axis| position * all[axis].end + index[axis]);
        if self.format.samples == 1 || axes[0] != 0 {
            return self.tiles.put(&self.format, position, chunk);
        }
        let mut pixels = Scratch::new(chunk.len());
        transpose(chunk, self.grid.chunk_shape(), &[1, 2, 0], self.format.width, &mut pixels);
        self.tiles.put(&self.format, position, &pixels)
    }
}

impl Sink for CogSink {
    fn stored_as(&self, path: &str) -> Option<&Variable> {
        Some(&self.scene.image).filter(|image| image.name == path)
    }

    fn encode_region(&self, path: &str, region: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        if path == self.scene.image.name {
            self.grid.cut(
                region,
                &self.stored.encode(values)?,
                |_, _| Ok(false),
                |index, chunk| self.put(index, chunk),
            )?;
        } else if self.scene.records(path) {
            self.coordinates.lock().entry(path.into()).or_default().push((region.clone(), values.clone()));
        }
        Ok(Box::new(|| Ok(())))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let Self { mut file, scene, stored, format, tiles, coordinates, tree, options, .. } = *self;
        let whole =
            |(name, pieces): (String, Vec<_>)| Ok((name.clone(), assemble(&tree.variable(&name)?.region(), &pieces)?));
        let coordinates = coordinates.into_inner().into_iter().map(whole).collect::<Result<_>>()?;
        let mut own = scene.place_tags(&coordinates, &options)?;
        let mut shared = storage_tags(&format, &stored, scene.shape()[0]);
        shared.extend(scene.sample_tags());
        let (mut sets, mut levels, mut next) = (Vec::new(), Vec::new(), Some(tiles));
        while let Some(mut set) = next {
            let long = |value: u64| Values::Longs(vec![value as u32]);
            let mut tags = std::mem::replace(&mut own, Tags::from([(tag::SUBFILE_TYPE, long(tag::REDUCED))]));
            tags.extend(
                shared.clone().into_iter().chain([(tag::HEIGHT, long(set.shape[1])), (tag::WIDTH, long(set.shape[2]))]),
            );
            levels.push(Level { tags, lengths: set.lengths() });
            next = set.overview(&format, &options.context)?;
            sets.push(set);
        }
        file.write_all(&cog::front(&levels))?;
        sets.into_iter().rev().try_for_each(|set| set.copy_to(&mut file, &options.context))
    }
}
