//! Where a data set's values are: in one element, in one compressed stream, or in chunks that a table lists.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow::buffer::Buffer;
use tabgrid_chunked::ChunkGrid;
use tabgrid_core::{Blob, Error, Region, Result, Variable, limits};

use crate::coders::{COMPRESSED, Coder, Compressed};
use crate::elements::{Element, Elements, Fields, Key, unsupported};
use crate::number::default_fill;
use crate::vset::Vdata;

const CHUNKED: u16 = 5;

pub enum Array {
    Unwritten,
    Plain(Arc<dyn Blob>),
    Compressed(Compressed),
    Chunked(Chunks),
    /// Stored in a way that is not read. The file's other data sets still are.
    Unreadable(Error),
}

pub struct Chunks {
    grid: ChunkGrid,
    table: u16,
    /// Each written chunk's element, by its index.
    places: OnceLock<Result<HashMap<Vec<u64>, Key>>>,
}

impl Array {
    /// Also completes `variable`: its layout, and the size of its unlimited dimension.
    pub fn open(elements: &Elements, key: Option<Key>, variable: &mut Variable) -> Result<Self> {
        let stored = variable.stored_type()?;
        let stated =
            variable.attributes.get("_FillValue").and_then(|fill| fill.values()).filter(|fill| fill.len() == 1);
        let fill = stated.and_then(|fill| stored.encode(fill).ok()).unwrap_or_else(|| default_fill(&stored).into());
        variable.layout.fill = Some(stored.decode(fill, 1)?);
        let (array, length) = match key.map(|key| elements.get(key)).transpose()?.flatten() {
            None => (Self::Unwritten, 0),
            Some(Element::Bytes(bytes)) => (Self::Plain(bytes.clone()), bytes.size()),
            Some(Element::Special(COMPRESSED, fields)) => {
                let compressed = Compressed::read(fields)?;
                variable.layout.codecs.extend(compressed.coder.codec());
                let length = compressed.length;
                (Self::Compressed(compressed), length)
            }
            Some(Element::Special(CHUNKED, fields)) => return Chunks::open(fields, variable).map(Self::Chunked),
            Some(Element::Special(kind, _)) => return Ok(Self::Unreadable(unsupported(kind))),
        };
        // Each data set has as many records as its own element holds.
        if let [records, inner @ ..] = &mut variable.dimensions[..]
            && records.unlimited
        {
            let record = inner.iter().map(|it| it.extent()).product::<u64>() * stored.size().unwrap_or(1) as u64;
            records.size = Some(length.checked_div(record).unwrap_or(0));
        }
        limits::check_shape(&variable.shape())?;
        Ok(if length == 0 { Self::Unwritten } else { array })
    }
}

impl Chunks {
    fn open(mut fields: Fields, variable: &mut Variable) -> Result<Self> {
        // The description's length and version come first, and three sizes that the shape implies follow the flags.
        let (_, flags, _) = (fields.bytes(5)?, fields.long()?, fields.bytes(12)?);
        let ((_, table), _, rank) = (fields.key()?, fields.key()?, fields.long()?);
        let mut chunk = Vec::new();
        for dimension in &variable.dimensions {
            let (_distribution, size) = (fields.long()?, fields.long()?);
            if rank != variable.dimensions.len() as u64 || size != dimension.extent() {
                return Err(Error::damaged("its chunks describe another shape"));
            }
            chunk.push(fields.long()?);
        }
        let (stored, length) = (variable.stored_type()?, fields.long()?);
        let fill = fields.bytes(length as usize)?;
        variable.layout.fill = Some(stored.decode(Buffer::from(&fill[..]), 1)?);
        if flags & 0xff == u64::from(COMPRESSED) {
            fields.bytes(6)?;
            variable.layout.codecs.extend(Coder::read(&mut fields)?.codec());
        }
        let grid = ChunkGrid::new(&variable.shape(), &chunk, fill.len(), Some(&fill))?;
        variable.layout.chunks = Some(chunk);
        Ok(Self { grid, table, places: OnceLock::new() })
    }

    fn places(&self, elements: &Elements) -> Result<&HashMap<Vec<u64>, Key>> {
        let read = || {
            let (table, rank) = (Vdata::read(elements, self.table)?, self.grid.shape().len());
            if table.record_bytes != 4 * rank + 4 {
                return Err(Error::damaged("the table of chunks has other fields than it should"));
            }
            let mut records = Fields(table.records(elements)?);
            let count = records.0.len() / table.record_bytes;
            (0..count)
                .map(|_| Ok(((0..rank).map(|_| records.long()).collect::<Result<_>>()?, records.key()?)))
                .collect()
        };
        self.places.get_or_init(read).as_ref().map_err(Error::clone)
    }

    pub fn absent(&self, elements: &Elements) -> Result<u64> {
        Ok(self.grid.chunks().cells().saturating_sub(self.places(elements)?.len() as u64))
    }

    pub fn read(&self, elements: &Elements, region: &Region) -> Result<Buffer> {
        let places = self.places(elements)?;
        self.grid.read(region, |index, out| {
            // The library lists a chunk that it has only looked at under the empty tag.
            let Some(key) = places.get(index).filter(|(tag, _)| *tag > 1) else { return Ok(false) };
            match elements.get(*key)?.ok_or_else(|| Error::damaged("its element is missing"))? {
                Element::Bytes(bytes) => bytes.read_at(0, out)?,
                Element::Special(COMPRESSED, fields) => Compressed::read(fields)?.decode_into(elements, out)?,
                Element::Special(kind, _) => return Err(unsupported(kind)),
            }
            Ok(true)
        })
    }
}
