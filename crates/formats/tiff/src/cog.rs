//! The front of a Cloud Optimized GeoTIFF: every directory, and then every tile index, before any pixel.

use std::collections::BTreeMap;

use tabgrid_core::text_to_bytes;

use crate::tag;

/// The bytes before and after a tile: its length, and a repeat of its end.
pub const FRAME_BYTES: u64 = 4;
/// GDAL's statement of the layout, which spares its readers some requests.
const LAYOUT: &str = "LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n\
                      BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n ";

pub type Tags = BTreeMap<u16, Values>;

#[derive(Clone)]
pub enum Values {
    Text(String),
    Shorts(Vec<u16>),
    Longs(Vec<u32>),
    Wide(Vec<u64>),
    Doubles(Vec<f64>),
}

impl Values {
    /// The field type, the count and the bytes.
    fn encode(&self) -> (u16, usize, Vec<u8>) {
        let (field_type, width, bytes): (_, _, Vec<u8>) = match self {
            Self::Text(text) => (2, 1, [&*text_to_bytes(text), &[0]].concat()),
            Self::Shorts(values) => (3, 2, values.iter().flat_map(|value| value.to_le_bytes()).collect()),
            Self::Longs(values) => (4, 4, values.iter().flat_map(|value| value.to_le_bytes()).collect()),
            Self::Doubles(values) => (12, 8, values.iter().flat_map(|value| value.to_le_bytes()).collect()),
            Self::Wide(values) => (16, 8, values.iter().flat_map(|value| value.to_le_bytes()).collect()),
        };
        (field_type, bytes.len() / width, bytes)
    }
}

/// One resolution: its tags, and the length of each tile without its frame.
pub struct Level {
    pub tags: Tags,
    pub lengths: Vec<u32>,
}

/// All that precedes the tiles. They follow it in their frames, from the last level to the first.
pub fn front(levels: &[Level]) -> Vec<u8> {
    let tiles: u64 = levels.iter().map(framed_bytes).sum();
    let is_big = lay_out(levels, false, 0).len() as u64 + tiles > u32::MAX.into();
    lay_out(levels, is_big, lay_out(levels, is_big, 0).len() as u64)
}

fn framed_bytes(level: &Level) -> u64 {
    level.lengths.iter().map(|length| u64::from(*length) + 2 * FRAME_BYTES).sum()
}

fn lay_out(levels: &[Level], is_big: bool, tiles_start: u64) -> Vec<u8> {
    let (word, count_bytes) = if is_big { (8, 8) } else { (4, 2) };
    let mut out = if is_big { b"II+\0\x08\0\0\0".to_vec() } else { b"II*\0".to_vec() };
    // Points the word at `from` to the end of `out`, which TIFF wants even.
    let point_here = |out: &mut Vec<u8>, from: usize| {
        out.resize(out.len().next_multiple_of(2), 0);
        let here = (out.len() as u64).to_le_bytes();
        out[from..from + word].copy_from_slice(&here[..word]);
    };
    let mut link = out.len();
    out.resize(link + word, 0);
    out.extend(format!("GDAL_STRUCTURAL_METADATA_SIZE={:06} bytes\n{LAYOUT}", LAYOUT.len()).bytes());
    let mut indices = Vec::new();
    for (number, level) in levels.iter().enumerate() {
        let start = tiles_start + levels[number + 1..].iter().map(framed_bytes).sum::<u64>();
        let offsets = level.lengths.iter().scan(start + FRAME_BYTES, |next, length| {
            Some(std::mem::replace(next, *next + u64::from(*length) + 2 * FRAME_BYTES))
        });
        let offsets =
            if is_big { Values::Wide(offsets.collect()) } else { Values::Longs(offsets.map(|at| at as u32).collect()) };
        let mut tags = level.tags.clone();
        tags.extend([(tag::TILE_OFFSETS, offsets), (tag::TILE_LENGTHS, Values::Longs(level.lengths.clone()))]);
        point_here(&mut out, link);
        out.extend(&(tags.len() as u64).to_le_bytes()[..count_bytes]);
        let mut outside = Vec::new();
        for (tag, values) in tags {
            let (field_type, count, bytes) = values.encode();
            out.extend([tag, field_type].map(u16::to_le_bytes).as_flattened());
            out.extend(&(count as u64).to_le_bytes()[..word]);
            let field = out.len();
            match tag {
                _ if bytes.len() <= word => out.extend(bytes),
                tag::TILE_OFFSETS | tag::TILE_LENGTHS => indices.push((field, bytes)),
                _ => outside.push((field, bytes)),
            }
            out.resize(field + word, 0);
        }
        link = out.len();
        out.resize(link + word, 0);
        if number + 1 == levels.len() {
            outside.append(&mut indices);
        }
        for (field, bytes) in outside {
            point_here(&mut out, field);
            out.extend(bytes);
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tabgrid_core::{Blob, Bytes};

    use super::*;
    use crate::directory::Directory;

    #[test]
    fn tiles_past_four_gigabytes_make_a_bigtiff() {
        let level = |lengths: &[u32]| Level { tags: Tags::new(), lengths: lengths.into() };
        let front = front(&[level(&[3 << 30, 3 << 30, 9]), level(&[100])]);
        let (end, file): (_, Arc<dyn Blob>) = (front.len() as u64, Arc::new(Bytes::from(front)));
        let directories = Directory::read_all(&file).unwrap();
        assert_eq!(directories[1].integers(tag::TILE_OFFSETS).unwrap(), [end + 4]);
        assert_eq!(directories[0].integers(tag::TILE_OFFSETS).unwrap()[2], end + 108 + (6 << 30) + 20);
    }
}
