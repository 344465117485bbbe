//! A zip archive as a folder. Nothing is extracted by name, so no member reaches outside it.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::bufread::DeflateDecoder;
use parking_lot::Mutex;
use tabgrid_core::{Blob, Bytes, Context, Entry, Error, Folder, Result};
use zip::{CompressionMethod, ZipArchive};

use crate::temp::Spool;
use crate::{BlobReader, disk, slice};

/// A large member's header can be read from this many bytes without inflating the rest.
const HEAD: u64 = 64 << 10;

/// Opens an archive. Listings are in the archive's order; of two members with one name, the later counts.
pub fn zip_folder(blob: Arc<dyn Blob>, context: &Context) -> Result<Arc<dyn Folder>> {
    let damaged = |error: zip::result::ZipError| Error::from_library(&error).at("zip directory");
    let archive = ZipArchive::new(BlobReader::new(Arc::clone(&blob))).map_err(damaged)?;
    let (mut members, mut listings) = (HashMap::new(), HashMap::<String, Vec<Entry>>::new());
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(damaged)?;
        let key = entry.name().map_err(damaged)?.trim_start_matches("./").trim_matches('/').to_owned();
        if entry.is_dir() || key.is_empty() {
            continue;
        }
        tabgrid_core::limits::check_nesting("folders", key.matches('/').count())?;
        let member = Member {
            header: entry.header_start(),
            stored_size: entry.compressed_size(),
            size: entry.size(),
            crc: entry.crc32(),
            method: (!entry.encrypted()).then(|| entry.compression()),
        };
        if members.insert(key.clone(), member).is_none() {
            enlist(&mut listings, &key, false);
        }
    }
    let memory = Arc::new(AtomicU64::new(context.memory / 4));
    Ok(Arc::new(Archive { blob, members, listings, memory, context: context.clone() }))
}

fn enlist(listings: &mut HashMap<String, Vec<Entry>>, key: &str, is_folder: bool) {
    let (folder, name) = key.rsplit_once('/').unwrap_or(("", key));
    if !folder.is_empty() && !listings.contains_key(folder) {
        enlist(listings, folder, true);
    }
    listings.entry(folder.to_owned()).or_default().push(Entry { name: name.to_owned(), is_folder });
}

#[derive(Clone, Copy)]
struct Member {
    header: u64,
    stored_size: u64,
    size: u64,
    crc: u32,
    /// `None` if it is encrypted.
    method: Option<CompressionMethod>,
}

impl Member {
    fn verify(&self, size: u64, crc: u32) -> Result<()> {
        if (size, crc) != (self.size, self.crc) {
            return Err(Error::damaged("a member of the archive does not match its size and checksum"));
        }
        Ok(())
    }
}

struct Archive {
    blob: Arc<dyn Blob>,
    members: HashMap<String, Member>,
    listings: HashMap<String, Vec<Entry>>,
    /// Bytes that inflated members may still take in memory.
    memory: Arc<AtomicU64>,
    context: Context,
}

impl Archive {
    fn stored_bytes(&self, member: &Member) -> Result<Arc<dyn Blob>> {
        let header = self.blob.read(member.header..member.header.saturating_add(30))?;
        if !header.starts_with(b"PK\x03\x04") {
            return Err(Error::damaged("a member of the archive has no header"));
        }
        let length_at = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
        let start = member.header + 30 + length_at(26) + length_at(28);
        slice(Arc::clone(&self.blob), start..start.saturating_add(member.stored_size))
    }
}

impl Folder for Archive {
    fn file(&self, key: &str) -> Result<Option<Arc<dyn Blob>>> {
        /// Deflate cannot pack tighter than this.
        const BEST_RATIO: u64 = 1032;
        let Some(&member) = self.members.get(key) else { return Ok(None) };
        let stored = self.stored_bytes(&member)?;
        match member.method {
            Some(CompressionMethod::STORE) if member.size == member.stored_size => {
                Ok(Some(Arc::new(Plain { stored, member, summed: Mutex::default() })))
            }
            Some(CompressionMethod::DEFLATE) if member.size / BEST_RATIO <= member.stored_size => {
                let (memory, context) = (Arc::clone(&self.memory), self.context.clone());
                Ok(Some(Arc::new(Deflated { stored, member, inflated: Mutex::new(None), memory, context })))
            }
            Some(CompressionMethod::STORE | CompressionMethod::DEFLATE) => {
                Err(Error::damaged(format!("the member `{key}` cannot have the size that it declares")))
            }
            _ => Err(Error::refused(format!("the member `{key}` is encrypted, or packed other than by deflate"))
                .help("unpack the archive first")),
        }
    }

    fn list(&self, prefix: &str) -> Result<Vec<Entry>> {
        Ok(self.listings.get(prefix.trim_end_matches('/')).cloned().unwrap_or_default())
    }

    fn is_remote(&self) -> bool {
        self.blob.is_remote()
    }
}

/// A member that is stored as it is. It is checked by the read that completes an unbroken run over all of it.
struct Plain {
    stored: Arc<dyn Blob>,
    member: Member,
    summed: Mutex<Summed>,
}

#[derive(Default)]
struct Summed {
    end: u64,
    crc: crc32fast::Hasher,
    /// The end and the sum of each read that came before its turn, by its start.
    early: BTreeMap<u64, (u64, crc32fast::Hasher)>,
}

impl Plain {
    fn sum(&self, start: u64, bytes: &[u8]) -> Result<()> {
        /// Reads that are more scattered than this will not cover the member.
        const EARLY_READS: usize = 1024;
        let mut own = crc32fast::Hasher::new();
        own.update(bytes);
        let Summed { end, crc, early } = &mut *self.summed.lock();
        if start == *end || (start > *end && early.len() < EARLY_READS) {
            early.insert(start, (start + bytes.len() as u64, own));
        }
        while let Some((next_end, next)) = early.remove(end) {
            *end = next_end;
            crc.combine(&next);
        }
        if *end == self.member.size { self.member.verify(*end, crc.clone().finalize()) } else { Ok(()) }
    }
}

impl Blob for Plain {
    fn size(&self) -> u64 {
        self.member.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.stored.read_at(offset, buffer)?;
        self.sum(offset, buffer)
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let read = self.stored.read_ranges(ranges)?;
        ranges.iter().zip(&read).try_for_each(|(range, bytes)| self.sum(range.start, bytes))?;
        Ok(read)
    }

    fn is_remote(&self) -> bool {
        self.stored.is_remote()
    }
}

/// A member that is inflated, and checked, by the first read past its head.
struct Deflated {
    stored: Arc<dyn Blob>,
    member: Member,
    inflated: Mutex<Option<Arc<Inflated>>>,
    memory: Arc<AtomicU64>,
    context: Context,
}

struct Inflated {
    bytes: Spool,
    borrowed: u64,
    memory: Arc<AtomicU64>,
}

impl Drop for Inflated {
    fn drop(&mut self) {
        self.memory.fetch_add(self.borrowed, Ordering::Relaxed);
    }
}

impl Deflated {
    fn decoder(&self) -> impl Read {
        DeflateDecoder::new(BlobReader::new(Arc::clone(&self.stored)))
    }

    fn inflated(&self) -> Result<Arc<Inflated>> {
        let mut slot = self.inflated.lock();
        if let Some(inflated) = &*slot {
            return Ok(Arc::clone(inflated));
        }
        let size = self.member.size;
        let fits = self.memory.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |free| free.checked_sub(size));
        let borrowed = if fits.is_ok() { size } else { 0 };
        let inflated =
            Inflated { bytes: Spool::new(borrowed, &self.context), borrowed, memory: Arc::clone(&self.memory) };
        let (mut decoder, mut crc) = (self.decoder(), crc32fast::Hasher::new());
        let mut buffer = vec![0; size.min(disk::PIECE) as usize];
        for Range { start, end } in disk::pieces(0..size, disk::PIECE) {
            self.context.check()?;
            let piece = &mut buffer[..(end - start) as usize];
            decoder.read_exact(piece)?;
            crc.update(piece);
            inflated.bytes.append(piece)?;
        }
        self.member.verify(size + decoder.read(&mut [0])? as u64, crc.finalize())?;
        Ok(Arc::clone(slot.insert(Arc::new(inflated))))
    }
}

impl Blob for Deflated {
    fn size(&self) -> u64 {
        self.member.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        self.check_range(&(offset..end))?;
        if end <= HEAD && self.member.size > 4 * HEAD && self.inflated.lock().is_none() {
            let mut head = vec![0; end as usize];
            self.decoder().read_exact(&mut head)?;
            buffer.copy_from_slice(&head[offset as usize..]);
            return Ok(());
        }
        self.inflated()?.bytes.read_at(offset, buffer)
    }
}
