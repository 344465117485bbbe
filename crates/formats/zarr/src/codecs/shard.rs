//! Shards: many chunks under one key, with an index of the offset and length of each.

use std::ops::Range;

use serde::Deserialize;
use tabgrid_core::{Blob, ByteOrder, Bytes, Error, Region, Result, StoredType, limits};

use super::{CodecSpec, Codecs, Heap};
use crate::metadata::array::invalid;

/// Both numbers of an absent chunk's entry.
const ABSENT: u64 = u64::MAX;
const ENTRY_BYTES: usize = 16;

/// How the chunks of an array are grouped.
pub struct Sharding {
    pub chunk: Vec<u64>,
    /// How many chunks a shard has along each dimension.
    pub counts: Vec<u64>,
    index_codecs: Codecs,
    /// The stored size of the index.
    index_bytes: u64,
    index_first: bool,
}

/// The decoded index of one shard.
pub struct ShardIndex(Vec<u8>);

impl Sharding {
    /// The sharding of blocks of this `shape`, and the codecs of the chunks inside.
    pub fn new(spec: &CodecSpec, shape: &[u64]) -> Result<(Self, Vec<CodecSpec>)> {
        let chunk = Vec::<u64>::deserialize(&spec.settings["chunk_shape"]).map_err(invalid)?;
        let divide = |(&shard, &chunk): (&u64, &u64)| shard.checked_div(chunk).filter(|n| *n > 0 && n * chunk == shard);
        let counts =
            shape.iter().zip(&chunk).map(divide).collect::<Option<Vec<_>>>().filter(|_| chunk.len() == shape.len());
        let counts = counts.ok_or_else(|| invalid(format!("chunks of {chunk:?} do not divide shards of {shape:?}")))?;
        let plain_bytes = limits::check_shape(&counts)?.saturating_mul(ENTRY_BYTES as u64);
        limits::check("a shard's index", plain_bytes, limits::HEADER_BYTES)?;

        let specs = CodecSpec::list(&spec.settings["index_codecs"]);
        let added = |spec: &CodecSpec| match spec.name.as_str() {
            "bytes" if spec.settings["endian"] != "big" => Ok(0),
            "transpose" => Ok(0),
            "crc32c" | "crc32" | "adler32" | "fletcher32" => Ok(4),
            name => Err(Error::refused(format!("a shard's index encoded with `{name}` is not supported"))),
        };
        let index_bytes = plain_bytes + specs.iter().map(added).sum::<Result<u64>>()?;
        let number = StoredType::Int { bytes: 8, signed: false, order: ByteOrder::Little };
        let index_codecs = Codecs::new(&specs, &[&counts[..], &[2]].concat(), &number)?;
        let index_first = spec.settings["index_location"] == "start";
        Ok((Self { chunk, counts, index_codecs, index_bytes, index_first }, CodecSpec::list(&spec.settings["codecs"])))
    }

    /// The number of chunks in a shard.
    pub fn capacity(&self) -> usize {
        self.counts.iter().product::<u64>() as usize
    }

    /// The shard that holds the chunk at `index`, and the chunk's position in it.
    pub fn locate(&self, index: &[u64]) -> (Vec<u64>, usize) {
        let shard: Vec<u64> = index.iter().zip(&self.counts).map(|(index, count)| index / count).collect();
        let position = Region::block(&shard, &self.counts).position_of(index);
        (shard, position as usize)
    }

    pub fn read_index(&self, shard: &dyn Blob) -> Result<ShardIndex> {
        let chunk_bytes = shard.size().checked_sub(self.index_bytes);
        let chunk_bytes =
            chunk_bytes.ok_or_else(|| Error::damaged("the shard is cut short: it has no room for its index"))?;
        let start = if self.index_first { 0 } else { chunk_bytes };
        let mut entries = vec![0; self.capacity() * ENTRY_BYTES];
        let stored = shard.read(start..start + self.index_bytes)?;
        self.index_codecs
            .decode(&stored, &mut entries, &Heap::default())
            .map_err(|error| error.at("the shard's index"))?;
        Ok(ShardIndex(entries))
    }

    /// The bytes of a shard with these chunks, in pieces.
    pub fn pieces(&self, chunks: Vec<Option<Bytes>>) -> Result<Vec<Bytes>> {
        let mut offset = if self.index_first { self.index_bytes } else { 0 };
        let mut entries = Vec::with_capacity(chunks.len() * ENTRY_BYTES);
        for length in chunks.iter().map(|chunk| chunk.as_ref().map(Blob::size)) {
            entries.extend(length.map_or([ABSENT; 2], |length| [offset, length]).map(u64::to_le_bytes).as_flattened());
            offset += length.unwrap_or(0);
        }
        let mut pieces: Vec<Bytes> = chunks.into_iter().flatten().collect();
        let index = self.index_codecs.encode(&entries, &Heap::default())?.into();
        pieces.insert(if self.index_first { 0 } else { pieces.len() }, index);
        Ok(pieces)
    }
}

impl ShardIndex {
    /// Where the chunk at `position` lies in the shard; `None` if it is absent.
    pub fn range(&self, position: usize) -> Option<Range<u64>> {
        let numbers = self.0.as_chunks().0;
        let (offset, length) =
            (u64::from_le_bytes(numbers[2 * position]), u64::from_le_bytes(numbers[2 * position + 1]));
        ((offset, length) != (ABSENT, ABSENT)).then(|| offset..offset.saturating_add(length))
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}
