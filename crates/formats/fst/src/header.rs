//! The records before the columns. Each starts with an XXH64 hash of the rest of it.
//!
//! In order: the table, its sort keys if any, the column types, a record before the names, the names as a text
//! column, the index of row chunks (of which there is one), and that chunk's column positions.

use arrow::array::{AsArray, StringArray};
use tabgrid_core::{Blob, Bytes, Confidence, Error, Probe, Result, limits};
use tabgrid_rvector::Charset;
use xxhash_rust::xxh64::xxh64;

use crate::kinds::ColumnKind;
use crate::text::{self, TextColumn};

const SEED: u64 = 912_824_571;
const VERSION: u32 = 1;
const MAGIC: u32 = 0x5041_4150;
const LITTLE_ENDIAN: u32 = 1;
const TABLE: usize = 48;
const TYPES: usize = 80;
const NAMES: usize = 24;
const CHUNKS: usize = 96;
const POSITIONS: usize = 24;

pub struct ColumnEntry {
    pub name: String,
    pub kind: ColumnKind,
    pub position: u64,
}

pub struct Header {
    pub rows: u64,
    pub columns: Vec<ColumnEntry>,
}

/// The little-endian number of `N` bytes at `at`.
pub fn number<const N: usize>(bytes: &[u8], at: usize) -> u64 {
    let mut wide = [0; 8];
    wide[..N].copy_from_slice(&bytes[at..at + N]);
    u64::from_le_bytes(wide)
}

/// Reads `length` bytes at `position`, both of which come from the file.
pub fn read_at(file: &dyn Blob, position: u64, length: u64) -> Result<Bytes> {
    file.read(position..position.saturating_add(length))
}

fn is_intact(record: &[u8]) -> bool {
    number::<8>(record, 0) == xxh64(&record[8..], SEED)
}

/// Early versions have no magic number, so the first hash is the signature.
pub fn sniff(probe: &Probe<'_>) -> Confidence {
    if probe.head.get(..TABLE).is_some_and(is_intact) { Confidence::Certain } else { Confidence::No }
}

fn record(file: &dyn Blob, position: &mut u64, length: usize, what: &str) -> Result<Bytes> {
    limits::check(what, length as u64, limits::HEADER_BYTES)?;
    let bytes = read_at(file, *position, length as u64)?;
    *position += length as u64;
    if !is_intact(&bytes) {
        return Err(Error::damaged(format!("{what} does not match its checksum")));
    }
    Ok(bytes)
}

/// A record of `length` bytes with these fields at these offsets.
fn sealed(length: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut record = vec![0; length];
    record[8..12].copy_from_slice(&VERSION.to_le_bytes());
    fields.iter().for_each(|(at, bytes)| record[*at..][..bytes.len()].copy_from_slice(bytes));
    let hash = xxh64(&record[8..], SEED);
    record[..8].copy_from_slice(&hash.to_le_bytes());
    record
}

impl Header {
    pub fn read(file: &dyn Blob, unmarked: Charset) -> Result<Self> {
        let position = &mut 0;
        let table = record(file, position, TABLE, "the fst header")?;
        if number::<4>(&table, 24) > u64::from(VERSION) {
            return Err(Error::refused("the file needs a newer version of the fst format than 0.1"));
        }
        let (count, keys) = (number::<4>(&table, 28) as usize, number::<4>(&table, 40) as usize);
        if keys > 0 {
            record(file, position, 8 + 4 * keys.next_multiple_of(2), "the list of keys")?;
        }
        let types = record(file, position, TYPES + 8 * count, "the list of column types")?;
        record(file, position, NAMES, "the header of the names")?;
        let stored_names = TextColumn::open(file, *position, count as u64, unmarked)?;
        let names = stored_names.read(file, 0..count as u64)?;
        *position = stored_names.end(file)?;
        record(file, position, CHUNKS, "the chunk index")?;
        let positions = record(file, position, POSITIONS + 8 * count, "the list of column positions")?;
        let columns = names.as_string::<i32>().iter().enumerate().map(|(column, name)| {
            let field = |list: usize| number::<2>(&types, TYPES + 2 * (list * count + column)) as u16;
            ColumnEntry {
                name: name.unwrap_or_default().into(),
                kind: ColumnKind { class: field(0), layout: field(1), scale: field(3) },
                position: number::<8>(&positions, POSITIONS + 8 * column),
            }
        });
        Ok(Self { rows: limits::check_shape(&[number::<8>(&types, 64)])?, columns: columns.collect() })
    }

    /// The length depends only on the names.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (count, rows) = (self.columns.len(), self.rows.to_le_bytes());
        let count_field = (count as u32).to_le_bytes();
        let mut bytes = sealed(
            TABLE,
            &[
                (12, &LITTLE_ENDIAN.to_le_bytes()),
                (24, &VERSION.to_le_bytes()),
                (28, &count_field),
                (32, &(TABLE as u64).to_le_bytes()),
                (44, &MAGIC.to_le_bytes()),
            ],
        );
        let fields: [fn(ColumnKind) -> u16; 4] =
            [|kind| kind.class, |kind| kind.layout, ColumnKind::base, |kind| kind.scale];
        let lists =
            fields.iter().flat_map(|field| self.columns.iter().flat_map(|column| field(column.kind).to_le_bytes()));
        bytes
            .extend(sealed(TYPES + 8 * count, &[(64, &rows), (72, &count_field), (TYPES, &lists.collect::<Vec<_>>())]));
        bytes.extend(sealed(NAMES, &[]));
        let names = StringArray::from_iter_values(self.columns.iter().map(|column| &column.name));
        bytes.extend(text::whole_column(&names, None)?);
        let chunk = (bytes.len() + CHUNKS) as u64;
        bytes.extend(sealed(CHUNKS, &[(24, &[4]), (32, &chunk.to_le_bytes()), (64, &rows)]));
        let positions: Vec<u8> = self.columns.iter().flat_map(|column| column.position.to_le_bytes()).collect();
        bytes.extend(sealed(POSITIONS + 8 * count, &[(POSITIONS, &positions)]));
        Ok(bytes)
    }
}
