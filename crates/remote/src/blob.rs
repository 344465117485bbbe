//! A remote file as a blob. Small reads, which walk a header, are widened and kept; the others are merged, cut
//! into pieces and fetched together.
//!
//! Invariant: every reply is of the version that the first one had.

use std::collections::VecDeque;
use std::io::ErrorKind::ResourceBusy;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tabgrid_core::{Blob, Bytes, Context, Error, Result};

use crate::merge::merge;
use crate::object::{Body, Object, Reply, Version, failure, found};
use crate::session::{REQUESTS, run};

/// Headers and footers mostly fit in this many bytes, which are fetched whole.
pub const HEAD: u64 = 64 << 10;
/// A read of up to this many bytes is small, and fetches at least this many.
const BLOCK: u64 = 16 << 10;
const WIDEST_BLOCK: u64 = 128 << 10;
const BLOCKS_KEPT: usize = 32;
/// The most that one request asks for. Several connections carry more than one.
const PIECE: u64 = 4 << 20;

pub struct RemoteBlob {
    origin: Arc<Origin>,
    head: Bytes,
    /// Each with its offset, newest first.
    blocks: Mutex<VecDeque<(u64, Bytes)>>,
}

struct Origin {
    object: Object,
    version: Version,
    /// Set once a server has answered a range with everything.
    whole: OnceLock<Arc<dyn Blob>>,
    context: Context,
}

fn changed() -> Error {
    failure(ResourceBusy, "it changed while it was being read").help("read it again")
}

impl Origin {
    async fn fetch(&self, range: Range<u64>) -> Result<Vec<Bytes>> {
        let (mut parts, mut start) = (Vec::new(), range.start);
        while start < range.end {
            if let Some(whole) = self.whole.get() {
                parts.push(whole.read(start..range.end)?);
                break;
            }
            let reply = found(self.object.fetch(Some(start..range.end), &self.context).await)?;
            match reply.filter(|reply| reply.version == self.version).ok_or_else(changed)?.body {
                Body::Whole(whole) => drop(self.whole.set(whole)),
                Body::Range(bytes) if bytes.is_empty() => return Err(changed()),
                Body::Range(bytes) => {
                    start += bytes.len() as u64;
                    parts.push(bytes);
                }
            }
        }
        Ok(parts)
    }
}

impl RemoteBlob {
    /// The object whose first bytes are in `reply`.
    pub fn of(object: Object, reply: Reply, context: &Context) -> Arc<dyn Blob> {
        match reply.body {
            Body::Whole(whole) => whole,
            Body::Range(head) if head.size() == reply.version.size => Arc::new(head),
            Body::Range(head) => {
                let origin =
                    Origin { object, version: reply.version, whole: OnceLock::new(), context: context.clone() };
                Arc::new(Self { origin: Arc::new(origin), head, blocks: Mutex::default() })
            }
        }
    }

    fn kept(&self, range: &Range<u64>) -> Option<Bytes> {
        let inside = |start: u64, block: &Bytes| {
            let (from, to) = (range.start.checked_sub(start)?, range.end - start);
            (to <= block.size()).then(|| block.slice(from as usize..to as usize))
        };
        let in_blocks = || self.blocks.lock().iter().find_map(|(start, block)| inside(*start, block));
        range.is_empty().then(Bytes::new).or_else(|| inside(0, &self.head)).or_else(in_blocks)
    }

    /// The block to fetch for a small read: the whole footer, or a run that widens while reads follow each other.
    fn block_for(&self, range: &Range<u64>) -> Range<u64> {
        let footer = self.size().saturating_sub(HEAD)..self.size();
        if range.start >= footer.start {
            return footer;
        }
        let blocks = self.blocks.lock();
        let before = blocks.iter().find(|(start, block)| (*start..=start + block.size()).contains(&range.start));
        let length = before.map_or(BLOCK, |(_, block)| (2 * block.size()).clamp(BLOCK, WIDEST_BLOCK));
        range.start..self.size().min(range.start.saturating_add(length))
    }

    /// The bytes of each range, fetched together.
    fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let pieces_of = |range: &Range<u64>| {
            let end = range.end;
            range.clone().step_by(PIECE as usize).map(move |start| start..end.min(start.saturating_add(PIECE)))
        };
        let indexed = ranges.iter().enumerate();
        let pieces: Vec<_> =
            indexed.flat_map(|(index, range)| pieces_of(range).map(move |piece| (index, piece))).collect();
        let origin = Arc::clone(&self.origin);
        let requests = pieces.into_iter().map(move |(index, piece)| {
            let origin = Arc::clone(&origin);
            async move { Ok::<_, Error>((index, origin.fetch(piece).await?)) }
        });
        let replies: Vec<_> = run(&self.origin.context, stream::iter(requests).buffered(REQUESTS).try_collect())?;
        let mut parts = vec![Vec::new(); ranges.len()];
        replies.into_iter().for_each(|(index, bytes)| parts[index].extend(bytes));
        Ok(parts
            .into_iter()
            .map(|mut parts| if parts.len() == 1 { parts.remove(0) } else { parts.concat().into() })
            .collect())
    }
}

impl Blob for RemoteBlob {
    fn size(&self) -> u64 {
        self.origin.version.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        buffer.copy_from_slice(&self.read(offset..offset.saturating_add(buffer.len() as u64))?);
        Ok(())
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let length = self.check_range(&range)?;
        if let Some(bytes) = self.kept(&range) {
            return Ok(bytes);
        }
        if length as u64 > BLOCK {
            return Ok(self.fetch(&[range])?.remove(0));
        }
        let wide = self.block_for(&range);
        let block = self.fetch(std::slice::from_ref(&wide))?.remove(0);
        let mut blocks = self.blocks.lock();
        blocks.truncate(BLOCKS_KEPT - 1);
        blocks.push_front((wide.start, block.clone()));
        block.read(range.start - wide.start..range.end - wide.start)
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let kept = ranges.iter().map(|range| self.check_range(range).map(|_| self.kept(range)));
        let kept = kept.collect::<Result<Vec<_>>>()?;
        let merged = merge(ranges.iter().zip(&kept).filter(|(_, kept)| kept.is_none()).map(|(range, _)| range.clone()));
        let fetched = self.fetch(&merged)?;
        let cut_out = |range: &Range<u64>| {
            let index = merged.partition_point(|outer| outer.end < range.end);
            fetched[index].read(range.start - merged[index].start..range.end - merged[index].start)
        };
        ranges.iter().zip(kept).map(|(range, kept)| kept.map_or_else(|| cut_out(range), Ok)).collect()
    }

    fn is_remote(&self) -> bool {
        true
    }
}
