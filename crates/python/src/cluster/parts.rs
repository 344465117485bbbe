//! A table's parts, by number.

use parking_lot::Mutex;
use tabgrid::core::{Part, Parts, Scan};
use tabgrid::engine::chain_small;
use tabgrid::{Context, Dataset, Error, Result};

use crate::capsule::Unforked;

/// A part's rows, where they are known, and about its decoded bytes.
pub type Outline = (Option<u64>, u64);

fn parts(table: &Dataset, bytes: u64, context: &Context) -> Result<Parts> {
    let scan = Scan { part_bytes: bytes.max(1), ..Scan::all(context, table.tree()) };
    Ok(chain_small(table.source.scan("", &scan)?, scan.part_bytes, 1))
}

pub fn outlines(table: &Dataset, bytes: u64, context: &Context) -> Result<Vec<Outline>> {
    parts(table, bytes, context)?.map(|part| context.check().and(part).map(|it| (it.rows, it.bytes))).collect()
}

/// Where the last search for a part ended, so that parts asked for in order are found in one pass.
#[derive(Default)]
pub struct Cursor(Mutex<Option<Search>>);

struct Search {
    bytes: u64,
    next: usize,
    parts: Unforked<Part>,
}

impl Cursor {
    pub fn part(&self, table: &Dataset, bytes: u64, index: usize, planned: Outline, context: &Context) -> Result<Part> {
        let last = self.0.lock().take().filter(|it| it.bytes == bytes && it.next <= index && !it.parts.is_inherited());
        let mut search = match last {
            Some(search) => search,
            None => Search { bytes, next: 0, parts: Unforked::new(parts(table, bytes, context)?) },
        };
        let part = search
            .parts
            .by_ref()
            .take(index + 1 - search.next)
            .try_fold((search.next, None), |(next, _), it| it.map(|part| (next + 1, Some(part))))?;
        match part {
            (next, Some(part)) if next == index + 1 && (part.rows, part.bytes) == planned => {
                *self.0.lock() = Some(Search { next, ..search });
                Ok(part)
            }
            _ => Err(Error::refused("it has changed since it was cut into parts")
                .in_file(&table.name)
                .help("open it again")),
        }
    }
}
