//! Reads runs of blocks as parts. Only a block's frame is read to find the next.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use arrow_avro::reader::{Decoder, DecoderMode, ReaderBuilder};
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};
use serde_json::{Value, json};
use tabgrid_core::values::cast_exact;
use tabgrid_core::{
    Attribute, Blob, Bytes, Codec, Error, Group, Input, Part, Parts, Picks, ReadOptions, Result, Scan, Source, Variable,
};

use crate::container::{Block, CODEC_KEY, Header, Marker, RESERVED, SCHEMA_KEY};
use crate::extent::{Extent, Tally};
use crate::{codec, nulls, schema};

const BATCH_ROWS: u64 = 8192;
/// The stored bytes of a part, unless the budget asks for fewer.
const PART_BYTES: u64 = 2 << 20;
/// A batch ends once its null items take this much room.
const NULL_BYTES: u64 = 8 << 20;
/// A guess at how many bytes one stored byte decodes to.
const EXPANSION: u64 = 8;

struct File {
    blob: Arc<dyn Blob>,
    schema: AvroSchema,
    codec: Option<Codec>,
    marker: Marker,
    first_block: u64,
    batch_rows: usize,
    extent: Arc<Extent>,
    /// Whether the schema refers to a type by name.
    has_references: bool,
    /// Whether `schema` has stand-ins for nulls.
    has_stand_ins: bool,
}

struct Reader {
    file: Arc<File>,
    tree: Group,
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let blob = input.file()?.clone();
    let (header, first_block) = Header::read(&blob)?;
    let json = header.get(SCHEMA_KEY).ok_or_else(|| Error::damaged("the header has no schema"))?;
    let parsed: Value =
        serde_json::from_str(json).map_err(|why| Error::damaged(format!("the schema is not JSON: {why}")))?;
    // A record of one field is stored as that field alone would be.
    let record = if parsed["type"] == "record" {
        parsed
    } else {
        json!({"type": "record", "name": "row", "fields": [{"name": "value", "type": parsed}]})
    };
    let codec = codec::named(header.get(CODEC_KEY).unwrap_or("null"))?;
    let (extent, has_references) = Extent::of(&record, json.len())?;
    let batch_rows = (options.context.part_bytes() / extent.width.max(1)).clamp(1, BATCH_ROWS) as usize;
    let schema = AvroSchema::new(record.to_string());
    let mut file = File {
        blob,
        schema,
        codec,
        marker: header.marker,
        first_block,
        batch_rows,
        extent,
        has_references,
        has_stand_ins: false,
    };

    let mut tree = Group::from_schema(&file.decoder(None)?.schema(), None);
    if let Some(readable) = nulls::stand_ins(&record) {
        (file.schema, file.has_stand_ins) = (AvroSchema::new(readable.to_string()), true);
        tree.variables.iter_mut().for_each(|column| column.data_type = nulls::allowed_in(&column.data_type));
    }
    let pairs = header.pairs.iter().filter(|(key, _)| !key.starts_with(RESERVED));
    tree.attributes = pairs.map(|(key, value)| (key.clone(), Attribute::text(value))).collect();
    for variable in &mut tree.variables {
        variable.attributes.retain(|key, _| {
            !key.starts_with(RESERVED) && !["logicalType", "precision", "scale", "size"].contains(&key.as_str())
        });
        variable.layout.codecs.extend(file.codec.clone());
    }
    tree.restore_columns(&|name, data_type: &DataType, column: &Variable| {
        column.name.starts_with(&schema::legal_name(name))
            && schema::stored_type(data_type).equals_datatype(&column.data_type)
    });
    Ok(Arc::new(Reader { file: Arc::new(file), tree }))
}

impl File {
    fn decoder(&self, columns: Option<&[usize]>) -> Result<Decoder> {
        let mut store = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
        store.set(Fingerprint::Id(0), self.schema.clone())?;
        let builder = ReaderBuilder::new()
            .with_batch_size(self.batch_rows)
            .with_decoder_mode(DecoderMode::UnframedDatum)
            .with_writer_schema_store(store);
        Ok(columns
            .into_iter()
            .fold(builder, |builder, columns| builder.with_projection(columns.to_vec()))
            .build_decoder()?)
    }

    /// The blocks from `start` on that take about `bytes`, and those of their bytes that were fetched to find them.
    fn blocks(&self, start: u64, bytes: u64) -> Result<(Vec<Block>, Bytes)> {
        let end = self.blob.size().min(start + bytes);
        let fetched = if self.blob.is_remote() { self.blob.read(start..end)? } else { Bytes::new() };
        let (mut blocks, mut at) = (Vec::new(), start);
        while at < end {
            let block = Block::at(at, fetched.get((at - start) as usize..).unwrap_or_default(), &*self.blob)?;
            at = block.end();
            blocks.push(block);
        }
        Ok((blocks, fetched))
    }
}

impl Source for Reader {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        let picks = Picks::new(scan, &self.tree)?;
        let columns: Vec<Variable> = picks.distinct.iter().map(|column| self.tree.variables[*column].clone()).collect();
        // With a column, the library would leave out the types that it names, which another may refer to.
        let is_whole = columns.len() == self.tree.variables.len() || (self.file.has_references && !columns.is_empty());
        let request = Arc::new(Request { file: self.file.clone(), picks, columns, is_whole });
        let (size, part_bytes) = (self.file.blob.size(), (scan.part_bytes / EXPANSION).clamp(1, PART_BYTES));
        let mut next = self.file.first_block;
        Ok(Box::new(std::iter::from_fn(move || {
            let (request, start) =
                (request.clone(), Some(std::mem::replace(&mut next, size)).filter(|start| *start < size)?);
            Some(request.file.blocks(start, part_bytes).map(|(blocks, fetched)| {
                next = blocks.last().map_or(size, Block::end);
                let (end, rows) = (next, blocks.iter().map(|block| block.rows).sum());
                let part = Part::new((end - start) * EXPANSION, move || {
                    let rest = request.file.blob.read(start + fetched.len() as u64..end)?;
                    let stored = if fetched.is_empty() { rest } else { [fetched, rest].concat().into() };
                    let decoder = request.file.decoder((!request.is_whole).then_some(&request.picks.distinct))?;
                    let mut run = Run {
                        request,
                        decoder,
                        start,
                        stored,
                        blocks: blocks.into_iter(),
                        records: Bytes::new(),
                        left: 0,
                        tally: Tally::default(),
                    };
                    Ok(Box::new(std::iter::from_fn(move || run.next_batch().transpose())))
                });
                part.with_rows(rows).with_share(end - start, size)
            }))
        })))
    }
}

struct Request {
    file: Arc<File>,
    picks: Picks,
    /// One per distinct pick.
    columns: Vec<Variable>,
    /// Every column is decoded, whichever are picked.
    is_whole: bool,
}

/// The blocks of one part, as they are decoded.
struct Run {
    request: Arc<Request>,
    decoder: Decoder,
    /// Where `stored` lies in the file.
    start: u64,
    stored: Bytes,
    blocks: std::vec::IntoIter<Block>,
    /// The unread bytes and the number of unread records of the current block.
    records: Bytes,
    left: u64,
    tally: Tally,
}

impl Run {
    fn next_block(&mut self) -> Result<bool> {
        if !self.records.is_empty() {
            return Err(Error::damaged("a block holds more than its records"));
        }
        let Some(block) = self.blocks.next() else { return Ok(false) };
        let [first, last, end] =
            [block.bytes.start, block.bytes.end, block.end()].map(|offset| (offset - self.start) as usize);
        let place = |error: Error| error.at(format!("the block at byte {}", block.bytes.start));
        if self.stored[last..end] != self.request.file.marker {
            return Err(place(Error::damaged("it does not end with the file's marker")));
        }
        self.records =
            codec::decompress(self.request.file.codec.as_ref(), self.stored.slice(first..last)).map_err(place)?;
        self.left = block.rows;
        self.tally = self.request.file.extent.begin_block(block.rows).map_err(place)?;
        Ok(true)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (mut rows, mut null_bytes, file) = (0, 0, self.request.file.clone());
        while rows < file.batch_rows && null_bytes < NULL_BYTES && (self.left > 0 || self.next_block()?) {
            let (most, mut count, mut at) = (self.left.min((file.batch_rows - rows) as u64), 0, 0);
            while count < most && null_bytes < NULL_BYTES {
                null_bytes += file.extent.null_bytes_in(&self.records[at..], &mut self.tally)?;
                at += self.decoder.decode(&self.records[at..]).map_err(Error::damaged)?;
                count += 1;
            }
            (self.records, self.left, rows) = (self.records.slice(at..), self.left - count, rows + count as usize);
        }
        if rows == 0 {
            return Ok(None);
        }
        let Request { picks, columns, is_whole, .. } = &*self.request;
        if columns.is_empty() {
            // The library cannot make a batch of no columns, nor go on without making one.
            self.decoder = self.request.file.decoder(Some(&[]))?;
            return picks.batch(&[], rows).map(Some);
        }
        let batch = self
            .decoder
            .flush()
            .map_err(Error::damaged)?
            .ok_or_else(|| Error::damaged("a block's records were lost"))?;
        let batch = if *is_whole { batch.project(&picks.distinct)? } else { batch };
        let declared = |(values, column): (&ArrayRef, &Variable)| {
            let values = if file.has_stand_ins { nulls::restored(values, &column.data_type)? } else { values.clone() };
            cast_exact(&values, &column.data_type).map_err(|error| error.in_variable(&column.name))
        };
        picks.batch(&batch.columns().iter().zip(columns).map(declared).collect::<Result<Vec<_>>>()?, rows).map(Some)
    }
}
