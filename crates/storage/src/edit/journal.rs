//! The journal's bytes, version 1, as `docs/journal.md` lays them out: a magic line, records, and a checksum.
//!
//! Invariant: nothing that a journal describes happens before all of it is synced. So one whose checksum fails
//! describes nothing that happened.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tabgrid_core::{Error, Result};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::disk::{self, PAGE, PIECE, Writable};

const MAGIC: &[u8] = b"tabgrid journal ";
const VERSION: &[u8] = b"1\n";
/// A tag, three numbers, and the length of the payload.
const HEADER: usize = 1 + 4 * 8;

/// The size and hash of a whole file.
pub type Digest = (u64, u64);

pub fn digest(path: &Path) -> io::Result<Digest> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    Ok((size, hash(&file, size)?))
}

fn hash(file: &File, length: u64) -> io::Result<u64> {
    let mut hasher = Xxh3::new();
    for piece in disk::pieces(0..length, PIECE) {
        hasher.update(&disk::read(file, piece)?);
    }
    Ok(hasher.digest())
}

/// The bytes of a file at `range`, about which the journal holds something at `payload`.
#[derive(Clone)]
pub struct Span {
    pub range: Range<u64>,
    pub payload: u64,
}

impl Span {
    pub fn length(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn old_bytes(&self) -> Range<u64> {
        self.payload..self.payload + self.length()
    }
}

pub enum Record {
    /// The only record beside a further target: the transaction's journal is that of this one.
    Leader(PathBuf),
    /// The records that follow are about this further target.
    Target(PathBuf),
    /// A file is changed in place, as the next records say.
    Edit { key: String, old_size: u64, new_size: u64 },
    /// The payload is the old bytes, then the new.
    Overwrite(Span),
    /// The payload is the old bytes, which the new file no longer reaches.
    Cut(Span),
    /// The payload is a hash for each page of added bytes.
    Tail(Span),
    /// A whole file is created, replaced or removed. Its old self is `{number}.old` in the workshop.
    Swap { key: String, number: u64, had_old: bool, new: Option<Digest> },
    /// A folder is created.
    Folder(String),
}

pub struct JournalWriter {
    file: Writable,
    buffer: Vec<u8>,
    flushed: u64,
    hasher: Xxh3,
}

impl JournalWriter {
    /// Creates the journal and locks it, which tells the readers of this process that it is alive.
    pub fn create(path: &Path, mode: u32) -> Result<Self> {
        loop {
            let file = Writable::create(path, mode)?;
            file.file.lock()?;
            // Until it was locked, a reader may have taken it for a torn one.
            if disk::names(path, &file.file)? {
                return Ok(Self { file, buffer: [MAGIC, VERSION].concat(), flushed: 0, hasher: Xxh3::new() });
            }
        }
    }

    fn push(&mut self, tag: u8, numbers: [u64; 3], payload: &[&[u8]]) -> Result<()> {
        let length = payload.iter().map(|part| part.len() as u64).sum();
        self.buffer.push(tag);
        self.buffer.extend(numbers.into_iter().chain([length]).flat_map(u64::to_le_bytes));
        payload.iter().for_each(|part| self.buffer.extend_from_slice(part));
        if self.buffer.len() as u64 >= PIECE {
            self.hasher.update(&self.buffer);
            self.file.write_at(self.flushed, &self.buffer)?;
            self.flushed += self.buffer.len() as u64;
            self.buffer.clear();
        }
        Ok(())
    }

    /// Adds a record that has no span.
    pub fn add(&mut self, record: &Record) -> Result<()> {
        match record {
            Record::Leader(path) => self.push(b'L', [0; 3], &[path.as_os_str().as_bytes()]),
            Record::Target(path) => self.push(b'T', [0; 3], &[path.as_os_str().as_bytes()]),
            Record::Edit { key, old_size, new_size } => self.push(b'E', [*old_size, *new_size, 0], &[key.as_bytes()]),
            Record::Swap { key, number, had_old, new } => {
                let tag = match (had_old, new) {
                    (false, _) => b'N',
                    (true, Some(_)) => b'R',
                    (true, None) => b'D',
                };
                let (size, hash) = new.unwrap_or_default();
                self.push(tag, [*number, size, hash], &[key.as_bytes()])
            }
            Record::Folder(key) => self.push(b'F', [0; 3], &[key.as_bytes()]),
            Record::Overwrite(_) | Record::Cut(_) | Record::Tail(_) => unreachable!("spans are added with their bytes"),
        }
    }

    pub fn add_overwrite(&mut self, offset: u64, old: &[u8], new: &[u8]) -> Result<()> {
        self.push(b'O', [offset, old.len() as u64, 0], &[old, new])
    }

    pub fn add_cut(&mut self, offset: u64, old: &[u8]) -> Result<()> {
        self.push(b'C', [offset, old.len() as u64, 0], &[old])
    }

    pub fn add_tail(&mut self, offset: u64, new: &[u8]) -> Result<()> {
        let pages = disk::pieces(offset..offset + new.len() as u64, PAGE);
        let hashes = pages.map(|page| xxh3_64(&new[(page.start - offset) as usize..(page.end - offset) as usize]));
        self.push(b'A', [offset, new.len() as u64, 0], &[&hashes.flat_map(u64::to_le_bytes).collect::<Vec<_>>()])
    }

    /// Ends the journal with its checksum, and makes it and its name durable.
    pub fn seal(&mut self) -> Result<()> {
        self.hasher.update(&self.buffer);
        self.buffer.extend(self.hasher.digest().to_le_bytes());
        self.file.write_at(self.flushed, &self.buffer)?;
        self.file.sync()?;
        Ok(disk::sync(disk::parent(&self.file.path))?)
    }

    pub fn file(&self) -> &File {
        &self.file.file
    }
}

/// The records of a journal. A torn one has none.
pub fn parse(file: &File) -> Result<Vec<Record>> {
    let size = file.metadata()?.len();
    let start = (MAGIC.len() + VERSION.len()) as u64;
    let Some(end) = size.checked_sub(8).filter(|&end| end >= start) else { return Ok(Vec::new()) };
    match disk::read(file, 0..start)?.strip_prefix(MAGIC) {
        Some(VERSION) if disk::read(file, end..size)? == hash(file, end)?.to_le_bytes() => {}
        Some(VERSION) | None => return Ok(Vec::new()),
        Some(_) => {
            return Err(Error::refused("a newer tabgrid left an edit of it unfinished")
                .help("open it once with that version, which will recover it"));
        }
    }
    let (mut reader, mut at, mut records) = (BufReader::new(file), start, Vec::new());
    reader.seek(io::SeekFrom::Start(start))?;
    while at < end {
        let mut header = [0; HEADER];
        reader.read_exact(&mut header)?;
        let [a, b, c, length] = std::array::from_fn(|index| u64::from_le_bytes(header[1..].as_chunks().0[index]));
        at += HEADER as u64;
        let malformed = || Error::damaged("its journal is malformed");
        if length > 2 * PIECE || at + length > end {
            return Err(malformed());
        }
        let mut payload = vec![0; length as usize];
        reader.read_exact(&mut payload)?;
        let key = || String::from_utf8(payload.clone()).map_err(|_| malformed());
        let path = || PathBuf::from(OsStr::from_bytes(&payload));
        let range = a..a.saturating_add(b.min(PIECE));
        let span = |expected: u64| {
            (range.end - a == b && length == expected)
                .then(|| Span { range: range.clone(), payload: at })
                .ok_or_else(malformed)
        };
        records.push(match header[0] {
            b'L' => Record::Leader(path()),
            b'T' => Record::Target(path()),
            b'E' => Record::Edit { key: key()?, old_size: a, new_size: b },
            b'O' => Record::Overwrite(span(b.saturating_mul(2))?),
            b'C' => Record::Cut(span(b)?),
            b'A' => Record::Tail(span(8 * disk::pieces(range.clone(), PAGE).count() as u64)?),
            b'N' => Record::Swap { key: key()?, number: a, had_old: false, new: Some((b, c)) },
            b'R' => Record::Swap { key: key()?, number: a, had_old: true, new: Some((b, c)) },
            b'D' => Record::Swap { key: key()?, number: a, had_old: true, new: None },
            b'F' => Record::Folder(key()?),
            _ => return Err(malformed()),
        });
        at += length;
    }
    Ok(records)
}
