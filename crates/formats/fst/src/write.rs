//! Writes one column after another. Blocks are encoded on any thread, and their index is filled in as they arrive.
//!
//! A factor's levels are known only after its last row, so they follow its codes; the format records both positions.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Int32Type;
use parking_lot::Mutex;
use tabgrid_core::{Codec, Commit, Error, Group, Output, Region, Result, ResultExt, Sink, Variable, WriteOptions};
use tabgrid_rvector::{Class, Encoder, Levels, ORDERED, Storage, writable_text};

use crate::codec::BlockWriter;
use crate::header::{ColumnEntry, Header};
use crate::kinds::ColumnKind;
use crate::numbers::{self, Blocks};
use crate::packing::Packing;
use crate::text;

/// Whole blocks of every type.
const CHUNK_ROWS: u64 = 4096;
const FACTOR_VERSION: u32 = 1;

struct Column {
    variable: Variable,
    encoder: Encoder,
}

struct FstSink {
    columns: Vec<Column>,
    by_name: HashMap<String, usize>,
    state: Mutex<State>,
}

struct State {
    file: File,
    header: Header,
    end: u64,
    /// Where the open column's index counts from, and where its next entry goes.
    base: u64,
    next_entry: u64,
    levels: Levels,
}

pub fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let rows = tree.rows().unwrap_or(0);
    let (mut columns, mut entries) = (Vec::new(), Vec::new());
    for variable in &tree.variables {
        let encoder = Encoder::new(variable, options)?;
        let kind = ColumnKind::of(&encoder.vector, variable.layout.details.get(ORDERED).is_some());
        entries.push(ColumnEntry { name: variable.name.clone(), kind, position: 0 });
        let mut variable = variable.clone();
        // A source's lack of a codec is no request for none: fst's own reader does not report one.
        let unasked = || Some(variable.layout.compression().cloned().unwrap_or(Codec::Lz4));
        variable.layout.codecs = options.compression.clone().unwrap_or_else(unasked).into_iter().collect();
        (variable.layout.chunks, variable.layout.shards) = (Some(vec![CHUNK_ROWS]), None);
        columns.push(Column { variable, encoder });
    }
    let header = Header { rows, columns: entries };
    let (end, file) = (header.to_bytes()?.len() as u64, File::create_new(output.path()?)?);
    let by_name = tree.variables.iter().enumerate().map(|(at, variable)| (variable.name.clone(), at)).collect();
    let state = State { file, header, end, base: 0, next_entry: 0, levels: Levels::default() };
    Ok(Box::new(FstSink { columns, by_name, state: Mutex::new(state) }))
}

impl Column {
    fn codec(&self) -> Option<&Codec> {
        self.variable.layout.compression()
    }

    fn encode(&self, values: &ArrayRef) -> Result<Blocks> {
        let (storage, writer) = (self.encoder.vector.storage, &mut BlockWriter::new(self.codec())?);
        let packing = match (storage, &self.encoder.vector.class) {
            (Storage::Text, _) => return text::encode(&writable_text(values)?, writer),
            (Storage::Logical, _) => Packing::Bits,
            (Storage::Integer, _) => Packing::Planes4,
            // Measured values repeat whole more often than their bytes do.
            (Storage::Double, Class::Plain) => Packing::None,
            _ => Packing::Planes8,
        };
        numbers::encode(&self.encoder.encode(values)?, storage, packing, writer)
    }

    fn encode_codes(&self, codes: &ArrayRef) -> Result<Blocks> {
        let packing = match codes.as_primitive::<Int32Type>().values().iter().fold(0, |most, code| most.max(*code)) {
            ..0x80 => Packing::Bytes,
            0x80..0x8000 => Packing::Shorts,
            _ => Packing::Planes4,
        };
        numbers::encode(codes, Storage::Integer, packing, &mut BlockWriter::new(self.codec())?)
    }
}

impl State {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, self.end)?;
        self.end += bytes.len() as u64;
        Ok(())
    }

    fn begin(&mut self, position: usize, column: &Column) -> Result<()> {
        self.header.columns[position].position = self.end;
        let (vector, rows) = (&column.encoder.vector, self.header.rows);
        let (words, index) = if vector.storage == Storage::Text {
            text::head(rows)
        } else {
            let zone = if let Class::Instant(zone) = &vector.class { Some(zone.as_str()) } else { None };
            self.append(&numbers::annotation_bytes(zone))?;
            numbers::head(vector.storage, rows)
        };
        self.base = self.end;
        self.append(words.map(u32::to_le_bytes).as_flattened())?;
        self.next_entry = self.end;
        self.end += index;
        Ok(())
    }

    fn add(&mut self, blocks: &Blocks) -> Result<()> {
        let index = blocks.index(self.end - self.base);
        self.file.write_all_at(&index, self.next_entry)?;
        self.next_entry += index.len() as u64;
        self.append(&blocks.bytes)
    }

    fn close(&mut self, position: usize, column: &Column) -> Result<()> {
        if column.encoder.vector.storage != Storage::Text {
            self.file.write_all_at(&(self.end - self.base).to_le_bytes(), self.next_entry)?;
        }
        if column.encoder.vector.class == Class::Factor {
            let levels = std::mem::take(&mut self.levels).into_names();
            let codes = std::mem::replace(&mut self.header.columns[position].position, self.end);
            let words = [FACTOR_VERSION, levels.len() as u32].map(u32::to_le_bytes);
            self.append(
                &[words.as_flattened(), &codes.to_le_bytes(), &text::whole_column(&levels, column.codec())?].concat(),
            )?;
        }
        Ok(())
    }
}

impl Sink for FstSink {
    fn stored_as(&self, path: &str) -> Option<&Variable> {
        Some(&self.columns[*self.by_name.get(path)?].variable)
    }

    fn encode_region(&self, path: &str, region: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        let position = *self.by_name.get(path).ok_or_else(|| Error::unknown("column", path, []))?;
        let (column, rows, values) = (&self.columns[position], region[0].clone(), values.clone());
        // Codes wait for the commit, so that the order of the levels does not depend on which thread is first.
        let is_factor = column.encoder.vector.class == Class::Factor;
        let blocks = (!is_factor).then(|| column.encode(&values)).transpose().in_variable(path)?;
        let labels = is_factor.then_some(values);
        Ok(Box::new(move || {
            let state = &mut *self.state.lock();
            if rows.start == 0 {
                state.begin(position, column)?;
            }
            if let Some(labels) = labels {
                let codes = state.levels.codes(&labels).in_variable(&column.variable.name)?;
                state.add(&column.encode_codes(&codes)?)?;
            }
            blocks.iter().try_for_each(|blocks| state.add(blocks))?;
            if rows.end == state.header.rows { state.close(position, column) } else { Ok(()) }
        }))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let mut state = self.state.into_inner();
        if state.header.rows == 0 {
            for (position, column) in self.columns.iter().enumerate() {
                state.begin(position, column)?;
                state.close(position, column)?;
            }
        }
        Ok(state.file.write_all_at(&state.header.to_bytes()?, 0)?)
    }
}
