//! Finds the buffers of some columns in a record batch, and decodes them whole.
//!
//! The library wants a batch's entire body. It is given a new header, which describes only what was fetched.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::datatypes::{DataType, Fields, Schema, UnionMode};
use arrow::ipc::{self, BodyCompression, BodyCompressionArgs, FieldNode, MetadataVersion, RecordBatchArgs};
use flatbuffers::FlatBufferBuilder;
use tabgrid_core::values::nested::{children, leaves};
use tabgrid_core::{Blob, Error, Picks, Result, limits};

use super::Dictionaries;
use crate::index::Message;

const ALIGNMENT: usize = 64;

/// The columns that a scan asks for.
pub struct Selection {
    pub file: Arc<dyn Blob>,
    all: Fields,
    pub picks: Picks,
    /// One per distinct column.
    pub fields: Fields,
}

/// Where the selected columns lie in one batch.
pub struct Layout {
    message: Message,
    pub nodes: Vec<FieldNode>,
    pub buffers: Vec<Range<u64>>,
    variadic: Vec<i64>,
}

impl Layout {
    pub fn is_compressed(&self) -> bool {
        self.message.data().is_some_and(|batch| batch.compression().is_some())
    }

    pub fn bytes(&self) -> u64 {
        self.buffers.iter().map(|range| range.end - range.start).sum()
    }

    pub fn rows(&self) -> u64 {
        self.message.rows()
    }
}

/// How far into a batch's lists of nodes, buffers and counts of buffers the columns so far reach.
#[derive(Clone, Copy, Default)]
struct Reach {
    nodes: usize,
    buffers: usize,
    variadic: usize,
}

impl Reach {
    fn pass(&mut self, data_type: &DataType, variadic: &[i64], version: MetadataVersion) {
        use DataType as T;
        self.nodes += 1;
        self.buffers += match data_type {
            T::Null | T::RunEndEncoded(..) => 0,
            T::Struct(_) | T::FixedSizeList(..) => 1,
            T::Utf8 | T::LargeUtf8 | T::Binary | T::LargeBinary | T::ListView(_) | T::LargeListView(_) => 3,
            T::Union(_, mode) => {
                1 + usize::from(*mode == UnionMode::Dense) + usize::from(version < MetadataVersion::V5)
            }
            T::Utf8View | T::BinaryView => {
                self.variadic += 1;
                2 + variadic.get(self.variadic - 1).map_or(0, |count| *count as u32 as usize)
            }
            _ => 2,
        };
        children(data_type).into_iter().for_each(|child| self.pass(child.data_type(), variadic, version));
    }
}

impl Selection {
    pub fn new(file: Arc<dyn Blob>, schema: &Schema, picks: Picks) -> Self {
        let fields = picks.distinct.iter().map(|column| schema.fields()[*column].clone()).collect();
        Self { file, all: schema.fields().clone(), picks, fields }
    }

    pub fn locate(&self, message: &Message) -> Result<Layout> {
        let incomplete = || Error::damaged("the batch lacks some of the schema's columns");
        let batch = message.data().ok_or_else(incomplete)?;
        let nodes: Vec<FieldNode> = batch.nodes().into_iter().flatten().copied().collect();
        let buffers =
            batch.buffers().into_iter().flatten().map(|buffer| message.range_of(buffer)).collect::<Result<Vec<_>>>()?;
        let variadic: Vec<i64> = batch.variadicBufferCounts().into_iter().flatten().collect();
        let mut layout =
            Layout { message: message.clone(), nodes: Vec::new(), buffers: Vec::new(), variadic: Vec::new() };
        let mut reach = Reach::default();
        for (column, field) in self.all.iter().enumerate() {
            let from = reach;
            reach.pass(field.data_type(), &variadic, message.header().version());
            if self.picks.distinct.binary_search(&column).is_ok() {
                layout.nodes.extend(nodes.get(from.nodes..reach.nodes).ok_or_else(incomplete)?);
                layout.buffers.extend_from_slice(buffers.get(from.buffers..reach.buffers).ok_or_else(incomplete)?);
                layout.variadic.extend(variadic.get(from.variadic..reach.variadic).ok_or_else(incomplete)?);
            }
        }
        // Overlapping buffers could ask for far more memory than the file has bytes.
        if layout.bytes() > message.body.end - message.body.start {
            return Err(Error::damaged("the batch's buffers overlap"));
        }
        Ok(layout)
    }

    /// Whether any run of the batch's rows can be read without the rest.
    pub fn is_divisible(&self, layout: &Layout) -> bool {
        !layout.is_compressed() && self.fields.iter().all(|field| super::rows::is_flat(field.data_type()))
    }

    /// One column per distinct one.
    pub fn read_whole(&self, layout: &Layout, dictionaries: &Dictionaries) -> Result<RecordBatch> {
        let (mut buffers, mut end) = (Vec::new(), 0);
        for length in layout.buffers.iter().map(|range| (range.end - range.start) as usize) {
            buffers.push(ipc::Buffer::new(end as i64, length as i64));
            end += length.next_multiple_of(ALIGNMENT);
        }
        let mut body = MutableBuffer::from_len_zeroed(end);
        let fetched = self.file.is_remote().then(|| self.file.read_ranges(&layout.buffers)).transpose()?;
        for (position, (buffer, range)) in buffers.iter().zip(&layout.buffers).enumerate() {
            let place = &mut body[buffer.offset() as usize..][..buffer.length() as usize];
            match &fetched {
                Some(fetched) => place.copy_from_slice(&fetched[position]),
                None => self.file.read_at(range.start, place)?,
            }
        }
        let mut builder = FlatBufferBuilder::new();
        let codec = layout.message.data().and_then(|batch| batch.compression()).map(|compression| compression.codec());
        let header = RecordBatchArgs {
            length: layout.rows() as i64,
            nodes: Some(builder.create_vector(&layout.nodes)),
            buffers: Some(builder.create_vector(&buffers)),
            compression: codec.map(|codec| {
                BodyCompression::create(&mut builder, &BodyCompressionArgs { codec, ..Default::default() })
            }),
            variadicBufferCounts: Some(builder.create_vector(&layout.variadic)),
        };
        let header = ipc::RecordBatch::create(&mut builder, &header);
        builder.finish(header, None);
        let header = flatbuffers::root::<ipc::RecordBatch<'_>>(builder.finished_data()).map_err(Error::damaged)?;
        check_sizes(header, &body)?;
        let (schema, version) = (Arc::new(Schema::new(self.fields.clone())), layout.message.header().version());
        Ok(ipc::reader::read_record_batch(&body.into(), header, schema, dictionaries, None, &version)?)
    }

    pub fn read_dictionary(&self, message: &Message, schema: &Schema, dictionaries: &mut Dictionaries) -> Result<()> {
        let header = message.header();
        let (Some(dictionary), Some(data)) = (header.header_as_dictionary_batch(), message.data()) else {
            return Err(Error::damaged("a message is neither a record batch nor a dictionary"));
        };
        if !self.fields.iter().flat_map(|field| leaves(field)).any(|leaf| matches!(leaf, DataType::Dictionary(..))) {
            return Ok(());
        }
        let body = Buffer::from(self.file.read(message.body.clone())?);
        check_sizes(data, &body)?;
        Ok(ipc::reader::read_dictionary(&body, dictionary, schema, dictionaries, &header.version())?)
    }
}

/// A compressed buffer starts with its decoded size, which the library allocates unchecked.
fn check_sizes(batch: ipc::RecordBatch<'_>, body: &[u8]) -> Result<()> {
    for buffer in batch.buffers().filter(|_| batch.compression().is_some()).into_iter().flatten() {
        let stated = body[buffer.offset() as usize..][..buffer.length() as usize]
            .first_chunk()
            .map_or(0, |size| i64::from_le_bytes(*size));
        limits::check("a compressed buffer", stated.max(0) as u64, limits::CHUNK_BYTES)?;
    }
    Ok(())
}
